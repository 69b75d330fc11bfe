#include <algorithm>
#include <map>
#include <mutex>

#include "cudnn/gradient.h"
#include "ops/convolution.h"
#include "ops/ops.h"

namespace nnconv {
namespace {

// A node's gradients, by the shapes of x and w. The first run makes them, and onnxruntime captures only a later one.
class Prepared {
 public:
  Prepared(bool of_weights, bool tf32) : of_weights_(of_weights), tf32_(tf32) {}

  const cudnn::Gradient& find(const ConvGeometry& geometry, const Shape& x, const Shape& w) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return gradients_.try_emplace({x, w}, geometry, of_weights_, tf32_).first->second;
  }

 private:
  bool of_weights_, tf32_;
  std::mutex mutex_;
  std::map<std::pair<Shape, Shape>, cudnn::Gradient> gradients_;
};

// From dy, x and w.
template <bool kOfWeights>
Kernel conv_gradient(const Attributes& attributes) {
  const Shape pads = attributes.integers("pads", 4, 0, kMaxSide);
  if (pads[0] != pads[2] || pads[1] != pads[3]) reject("the pads must be equal at both ends, not " + describe(pads));
  const auto prepared = std::make_shared<Prepared>(kOfWeights, attributes.integer("tf32", 0, 1));
  return [convolution = Convolution(attributes), prepared](const Call& call) {
    const Tensor dy = call.input(0), x = call.images(1), w = call.images(2);
    const ConvGeometry g = convolution.geometry(x.shape, w.shape);
    expect_shape("the output's gradient", dy, {g.batch, w.shape[0], g.down.outputs, g.across.outputs});
    if (std::max({dy.count(), x.count(), w.count()}) > INT32_MAX) reject("cuDNN takes no tensor this large");
    float* result = call.output(kOfWeights ? w.shape : x.shape);
    if (g.batch > 0) {
      prepared->find(g, x.shape, w.shape).run(call.executor(), dy.data, kOfWeights ? x.data : w.data, result);
    } else if (kOfWeights) {
      call.run(Zero{w.count(), result});
    }
  };
}

}  // namespace

std::vector<Op> conv_gradient_ops() {
  return {{"ConvInputGrad", 3, conv_gradient<false>, 2, Devices::kGpu},
          {"ConvWeightGrad", 3, conv_gradient<true>, 2, Devices::kGpu}};
}

}  // namespace nnconv
