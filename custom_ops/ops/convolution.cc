#include "ops/convolution.h"

namespace nnconv {

Sliding::Sliding(const Attributes& attributes, const std::string& prefix, Kind kind)
    : strides_(attributes.integers((prefix + "strides").c_str(), 2, 1, kMaxSide)),
      pads_(attributes.integers((prefix + "pads").c_str(), 4, kind == kCropping ? -kMaxSide : 0, kMaxSide)),
      dilations_(kind == kDilated ? attributes.integers("dilations", 2, 1, kMaxSide) : Shape{1, 1}) {
  if (pads_[0] < 0 || pads_[1] < 0) reject("only the end pads may be negative: " + describe(pads_));
}

Slide Sliding::slide(int axis, int64_t size, int64_t kernel) const {
  const int64_t room = size + pads_[axis] + pads_[axis + 2] - (kernel - 1) * dilations_[axis] - 1;
  if (kernel < 1 || size < 1 || room < 0 || room / strides_[axis] >= kMaxSide) {
    reject("a kernel of " + std::to_string(kernel) + " does not fit a side of " + std::to_string(size) + " with pads " +
           describe(pads_));
  }
  return {size, room / strides_[axis] + 1, kernel, strides_[axis], pads_[axis], dilations_[axis]};
}

Convolution::Convolution(const Attributes& attributes)
    : window_(attributes, "", Sliding::kDilated), groups_(attributes.integer("groups", 1, kMaxSide)) {}

ConvGeometry Convolution::geometry(const Shape& x, const Shape& w) const {
  if (w[0] < 1 || w[0] > kMaxSide || w[0] % groups_ || w[1] < 1 || w[1] * groups_ != x[1]) {
    reject("weights of shape " + describe(w) + " in " + std::to_string(groups_) +
           " groups do not fit an input of shape " + describe(x));
  }
  return {{x[0], groups_, w[1], w[0] / groups_, window_.slide(0, x[2], w[2]), window_.slide(1, x[3], w[3])}};
}

PoolSettings::PoolSettings(const Attributes& attributes)
    : window_(attributes, "pool_", Sliding::kPlain),
      kernel_(attributes.integers("pool_shape", 2, 1, kMaxSide)),
      rectified_(attributes.integer("rectified", 0, 1)) {}

Pooling PoolSettings::pooling(int64_t height, int64_t width, const Tensor* shares) const {
  const Slide down = window_.slide(0, height, kernel_[0]), across = window_.slide(1, width, kernel_[1]);
  if (shares) expect_shape("the shares", *shares, {down.outputs, across.outputs});
  return {down, across, rectified_, shares ? shares->data : nullptr};
}

}  // namespace nnconv
