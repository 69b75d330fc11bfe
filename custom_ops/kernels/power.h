// base^-power for a fixed power, with the special cases of C's pow.
#pragma once

#include "kernels/lanes.h"

namespace nnconv::NNCONV_TARGET {

// For a positive, normal value.
template <class V>
NNCONV_INLINE V binary_logarithm(V value) {
  const Int<V> bits = same_bits<Int<V>>(value) - 0x3f3504f3;
  const V mantissa = same_bits<V>((bits & 0x7fffff) + 0x3f3504f3);  // Between the roots of 1/2 and 2.
  const V z = (mantissa - 1.0f) / (mantissa + 1.0f), zz = z * z;    // ln m = 2 atanh z
  const V series = (2.88539008f + zz * 0.961796694f) + zz * zz * (0.577078016f + zz * (0.412198583f + zz * 0.3333f));
  return convert<V>(bits >> 23) + z * series;
}

constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.

// Two to that integer. Any other bits, such as a NaN's, give some number.
template <class V>
NNCONV_INLINE V two_to(V shifted) {
  return same_bits<V>((((same_bits<Int<V>>(shifted) & 0xff) + 127) & 0xff) << 23);
}

// For a value between -127 and 127. The lowest give zero instead of a subnormal number.
template <class V>
NNCONV_INLINE V binary_exponential(V value) {
  const V shifted = value + kRounder, f = value - (shifted - kRounder), ff = f * f;
  const V high = (9.61812911e-3f + f * 1.33335581e-3f) + ff * (1.54035304e-4f + f * 1.52527338e-5f);
  const V rest = f * 0.693147181f + ff * ((0.240226507f + f * 5.55041087e-2f) + ff * high);
  const V whole = two_to(shifted);
  return whole + whole * rest;
}

class InversePower {
 public:
  // No base that is a number lies below `least_base`.
  InversePower(float power, float least_base)
      : power_(power), ordinary_(least_base >= 0x1p-126f && power > 0 && powf(least_base, -power) <= 0x1p126f) {}

  template <class V>
  NNCONV_INLINE V operator()(V base) const {
    if (!ordinary_) {
      return each_lane(base, [&](float value) { return powf(value, -power_); });
    }
#ifdef __CUDA_ARCH__
    return exp2f(-power_ * __log2f(base));  // One instruction each.
#else
    if (power_ == 0.75f) {  // Nearly every trained net's.
      const V root = square_root(base);
      return 1.0f / (root * square_root(root));
    }
    if (power_ == 0.5f) return 1.0f / square_root(base);
    if (power_ == 1.0f) return 1.0f / base;
    const V result = binary_exponential(greater(-power_ * binary_logarithm(base), splat<V>(-127)));
    return base < INFINITY ? result : base == INFINITY ? V{} : base;
#endif
  }

 private:
  float power_;
  bool ordinary_;  // Every base is normal and positive, and no result overflows.
};

}  // namespace nnconv::NNCONV_TARGET
