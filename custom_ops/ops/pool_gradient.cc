#include "ops/convolution.h"
#include "ops/ops.h"

namespace nnconv {
namespace {

constexpr int64_t kMostPixels = 1 << 26;

// A maximum takes dy, x and y. A sum takes dy, the shares and, if rectified, x.
template <bool kSum>
Kernel pool_gradient(const Attributes& attributes) {
  return [settings = PoolSettings(attributes),
          image = attributes.integers("image_shape", 2, 1, kMaxSide)](const Call& call) {
    const Tensor dy = call.images(0), shares = kSum ? call.input(1) : Tensor{}, y = kSum ? Tensor{} : call.input(2);
    const Pooling pooling = settings.pooling(image[0], image[1], kSum ? &shares : nullptr);
    if (image[0] * image[1] > kMostPixels || pooling.outputs() > kMostPixels) reject("the images are too large");
    expect_shape("the output's gradient", dy, {dy.shape[0], dy.shape[1], pooling.down.outputs, pooling.across.outputs});
    if (!kSum) expect_shape("the output", y, dy.shape);
    const Shape shape{dy.shape[0], dy.shape[1], image[0], image[1]};
    const Tensor x = !kSum || pooling.rectified ? call.input(kSum ? 2 : 1) : Tensor{nullptr, shape};
    expect_shape("the input", x, shape);
    float* dx = call.output(shape);
    if (dy.count() > 0) call.run(PoolGrad{pooling, shape[0] * shape[1], x.data, y.data, dy.data, dx});
  };
}

}  // namespace

std::vector<Op> pool_gradient_ops() {
  return {{"MaxPoolGrad", 3, pool_gradient<false>}, {"SumPoolGrad", kAnyNumber, pool_gradient<true>}};
}

}  // namespace nnconv
