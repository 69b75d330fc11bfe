// The attributes and shapes of convolution and pooling on images.
#pragma once

#include "ort/node.h"

namespace nnconv {

// A window's strides, pads and perhaps dilations, under attribute names that begin with `prefix`.
class Sliding {
 public:
  // A cropping window may have negative end pads, which leave pixels unread.
  enum Kind { kPlain, kDilated, kCropping };

  Sliding(const Attributes& attributes, const std::string& prefix, Kind kind);

  Slide slide(int axis, int64_t size, int64_t kernel) const;

 private:
  Shape strides_, pads_, dilations_;
};

class Convolution {
 public:
  explicit Convolution(const Attributes& attributes);

  // From shapes that Call::images has accepted.
  ConvGeometry geometry(const Shape& x, const Shape& w) const;

 private:
  Sliding window_;
  int64_t groups_;
};

class PoolSettings {
 public:
  explicit PoolSettings(const Attributes& attributes);

  // `shares` is null for a maximum.
  Pooling pooling(int64_t height, int64_t width, const Tensor* shares) const;

 private:
  Sliding window_;
  Shape kernel_;
  bool rectified_;
};

}  // namespace nnconv
