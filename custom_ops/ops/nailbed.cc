#include "ops/ops.h"

namespace nnconv {
namespace {

struct Nails {
  int start, stride;

  explicit Nails(const Attributes& attributes)
      : start(static_cast<int>(attributes.integer("start", 0, kMaxSide))),
        stride(static_cast<int>(attributes.integer("stride", 1, kMaxSide))) {}

  Shape sampled(const Shape& full) const {
    if (start >= full[2] || start >= full[3]) {
      reject("start " + std::to_string(start) + " lies outside images of shape " + describe(full));
    }
    return {full[0], full[1], (full[2] - start - 1) / stride + 1, (full[3] - start - 1) / stride + 1};
  }
};

Kernel nailbed(const Attributes& attributes) {
  return [nails = Nails(attributes)](const Call& call) {
    const Tensor x = call.images(0);
    const Shape sampled = nails.sampled(x.shape);
    float* y = call.output(sampled);
    if (x.count() == 0) return;
    call.run(Nailbed{as_images(x.shape), as_images(sampled), nails.start, nails.stride, false, x.data, y});
  };
}

Kernel nailbed_gradient(const Attributes& attributes) {
  return [nails = Nails(attributes), image = attributes.integers("image_shape", 2, 1, kMaxSide)](const Call& call) {
    const Tensor dy = call.images(0);
    const Shape full{dy.shape[0], dy.shape[1], image[0], image[1]};
    expect_shape("the output's gradient", dy, nails.sampled(full));
    float* dx = call.output(full);
    if (dy.count() == 0) return;
    call.run(Zero{Tensor{dx, full}.count(), dx});
    call.run(Nailbed{as_images(full), as_images(dy.shape), nails.start, nails.stride, true, dy.data, dx});
  };
}

}  // namespace

std::vector<Op> nailbed_ops() { return {{"Nailbed", 1, nailbed}, {"NailbedGrad", 1, nailbed_gradient}}; }

}  // namespace nnconv
