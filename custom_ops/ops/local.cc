#include <algorithm>

#include "ops/convolution.h"
#include "ops/ops.h"

namespace nnconv {
namespace {

struct Windows {
  Sliding window;
  int64_t groups;

  explicit Windows(const Attributes& attributes)
      : window(attributes, "", Sliding::kCropping), groups(attributes.integer("groups", 1, kMaxSide)) {}

  LocalGeometry geometry(const Shape& x, int64_t kernel_height, int64_t kernel_width, int64_t filters) const {
    if (x[1] < 1 || x[1] > kMaxSide || filters < 1 || filters > kMaxSide || x[1] % groups || filters % groups) {
      reject(std::to_string(x[1]) + " channels and " + std::to_string(filters) + " filters cannot form " +
             std::to_string(groups) + " groups");
    }
    return {x[0],
            groups,
            x[1] / groups,
            filters / groups,
            window.slide(0, x[2], kernel_height),
            window.slide(1, x[3], kernel_width)};
  }
};

Shape weight_shape(const LocalGeometry& g) {
  return {g.down.outputs, g.across.outputs, g.channels, g.down.kernel, g.across.kernel, g.groups * g.filters};
}

Shape output_shape(const LocalGeometry& g) { return {g.batch, g.groups * g.filters, g.down.outputs, g.across.outputs}; }

Tensor weights(const Call& call) {
  Tensor w = call.input(1);
  if (w.shape.size() != 6 || *std::max_element(w.shape.begin(), w.shape.end()) > kMaxSide) {
    reject("the weights must be (OH, OW, C / groups, kh, kw, F), not " + describe(w.shape));
  }
  return w;
}

Kernel local(const Attributes& attributes) {
  return [windows = Windows(attributes)](const Call& call) {
    const Tensor x = call.images(0), w = weights(call);
    const LocalGeometry geometry = windows.geometry(x.shape, w.shape[3], w.shape[4], w.shape[5]);
    expect_shape("the weights", w, weight_shape(geometry));
    float* y = call.output(output_shape(geometry));
    if (geometry.batch > 0) call.run(LocalConv{geometry, x.data, w.data, y});
  };
}

Kernel input_gradient(const Attributes& attributes) {
  return [windows = Windows(attributes), image = attributes.integers("image_shape", 2, 1, kMaxSide)](const Call& call) {
    const Tensor dy = call.images(0), w = weights(call);
    const Shape x{dy.shape[0], w.shape[2] * windows.groups, image[0], image[1]};
    const LocalGeometry geometry = windows.geometry(x, w.shape[3], w.shape[4], w.shape[5]);
    expect_shape("the weights", w, weight_shape(geometry));
    expect_shape("the output's gradient", dy, output_shape(geometry));
    float* dx = call.output(x);
    if (geometry.batch > 0) call.run(LocalConvInputGrad{geometry, dy.data, w.data, dx});
  };
}

Kernel weight_gradient(const Attributes& attributes) {
  return
      [windows = Windows(attributes), kernel = attributes.integers("kernel_shape", 2, 1, kMaxSide)](const Call& call) {
        const Tensor x = call.images(0), dy = call.images(1);
        const LocalGeometry geometry = windows.geometry(x.shape, kernel[0], kernel[1], dy.shape[1]);
        expect_shape("the output's gradient", dy, output_shape(geometry));
        const Shape shape = weight_shape(geometry);
        float* dw = call.output(shape);
        if (geometry.batch == 0) return call.run(Zero{Tensor{dw, shape}.count(), dw});
        call.run(LocalConvWeightGrad{geometry, x.data, dy.data, dw});
      };
}

}  // namespace

std::vector<Op> local_ops() {
  return {
      {"LocalConv", 2, local}, {"LocalConvInputGrad", 2, input_gradient}, {"LocalConvWeightGrad", 2, weight_gradient}};
}

}  // namespace nnconv
