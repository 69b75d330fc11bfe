// The smooth neurons, to a few units in the last place. A NaN passes through.
#pragma once

#include "kernels/power.h"

namespace nnconv::NNCONV_TARGET {

// For a value of at most 0. Below -87 it gives zero instead of a subnormal number.
template <class V>
NNCONV_INLINE V exponential(V value) {
  const V x = greater(value, splat<V>(-88));
  const V shifted = x * 1.44269504f + kRounder, whole = shifted - kRounder;
  // ln 2 comes in two parts, of which the first is short enough for its product to be exact.
  const V rest = (x - whole * 0.693359375f) + whole * 2.12194440e-4f;
  return binary_exponential(rest * 1.44269504f) * two_to(shifted);
}

template <class V>
NNCONV_INLINE V logistic(V x) {
  const V small = exponential(-magnitude(x));
  return (x < 0.0f ? small : splat<V>(1)) / (1.0f + small);
}

template <class V>
NNCONV_INLINE V hyperbolic_tangent(V x) {
  const V size = magnitude(x), xx = x * x, small = exponential(-2.0f * size);
  const V far = (1.0f - small) / (1.0f + small);
  // Near zero that difference would cancel, so the Taylor series takes over.
  const V series = -1.0f / 3 + xx * (2.0f / 15 + xx * (-17.0f / 315 + xx * (62.0f / 2835 - xx * (1382.0f / 155925))));
  return size < 0.35f ? x + x * xx * series : x < 0.0f ? -far : far;
}

}  // namespace nnconv::NNCONV_TARGET
