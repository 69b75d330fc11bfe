// Arithmetic that reads the same for one float (a CUDA thread) and for a CPU vector. V stands for either.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define NNCONV_INLINE __host__ __device__ __forceinline__
#else
#define NNCONV_INLINE inline
#endif

#ifdef __GNUC__
#define NNCONV_FLATTEN __attribute__((flatten))
#define NNCONV_NOINLINE __attribute__((noinline))
#else
#define NNCONV_FLATTEN
#define NNCONV_NOINLINE
#endif

#ifdef __CUDA_ARCH__
#define NNCONV_UNROLL _Pragma("unroll")
#elif defined(__GNUC__) && !defined(__CUDACC__)
#define NNCONV_UNROLL _Pragma("GCC unroll 16")
#else
#define NNCONV_UNROLL
#endif

#ifdef __CUDA_ARCH__
#define NNCONV_ROLLED _Pragma("unroll 1")
#else
#define NNCONV_ROLLED
#endif

namespace nnconv::NNCONV_TARGET {

template <class V>
struct Lanes {
  using Int = int32_t;
};

#if NNCONV_LANES > 1
using Vector = float __attribute__((vector_size(4 * NNCONV_LANES)));
using IntVector = int32_t __attribute__((vector_size(4 * NNCONV_LANES)));
template <>
struct Lanes<Vector> {
  using Int = IntVector;
};
#else
using Vector = float;
#endif

template <class V>
using Int = typename Lanes<V>::Int;

template <class V>
constexpr int kLanes = sizeof(V) / sizeof(float);

constexpr int kBlock = kLanes<Vector>;  // Channels or columns that the CPU's kernels take at once.

template <class V>
NNCONV_INLINE V splat(float value) {
  return value - V{};  // Unlike a sum, this keeps the sign of zero.
}

template <class V>
NNCONV_INLINE V load(const float* from) {
  if constexpr (kLanes<V> == 1) {
    return *from;
  } else {
    V value;
    memcpy(&value, from, sizeof value);
    return value;
  }
}

template <class V>
NNCONV_INLINE void store(float* to, V value) {
  if constexpr (kLanes<V> == 1) {
    *to = value;
  } else {
    memcpy(to, &value, sizeof value);
  }
}

// Zero where `mask` is false. A vector reads all of its lanes regardless.
template <class V, class Mask>
NNCONV_INLINE V load_where(Mask mask, const float* from) {
  return mask ? load<V>(from) : V{};
}

template <class To, class From>
NNCONV_INLINE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Between floats and integers by value, rounding towards zero.
template <class To, class From>
NNCONV_INLINE To convert(From from) {
#if NNCONV_LANES > 1
  if constexpr (sizeof(From) > sizeof(float)) {
    return __builtin_convertvector(from, To);
  } else
#endif
    return static_cast<To>(from);
}

template <class V, class Function>
NNCONV_INLINE V each_lane(V value, Function function) {
  if constexpr (kLanes<V> == 1) {
    return function(value);
  } else {
    V result{};
    for (int lane = 0; lane < kLanes<V>; ++lane) result[lane] = function(value[lane]);
    return result;
  }
}

template <class V>
NNCONV_INLINE V square_root(V value) {
  return each_lane(value, [](float lane) { return sqrtf(lane); });  // Compiles to one instruction.
}

template <class V>
NNCONV_INLINE V magnitude(V value) {
  return same_bits<V>(same_bits<Int<V>>(value) & 0x7fffffff);
}

// Both give `a` if it is NaN.
template <class T>
NNCONV_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
NNCONV_INLINE T greater(T a, T b) {
  return b > a ? b : a;
}

NNCONV_INLINE int64_t divide_up(int64_t count, int64_t step) { return (count + step - 1) / step; }

// Division by a constant, as a multiplication. Dividends lie below 2^31 for one lane and below kLimit for a vector.
class Divisor {
 public:
  static constexpr int kLimit = 1 << 22;

  explicit Divisor(int value) : value_(value), inverse_(1.0f / static_cast<float>(value)) {
    while ((int64_t{1} << shift_) < value) ++shift_;
    multiplier_ = static_cast<uint32_t>((((uint64_t{1} << shift_) - value) << 32) / value + 1);
    int32_t lanes[kLanes<Vector>];
    for (int lane = 0; lane < kLanes<Vector>; ++lane) lanes[lane] = lane % value;
    memcpy(&lane_remainders_, lanes, sizeof lanes);
  }

  template <class I>
  NNCONV_INLINE I quotient(I dividend) const {
    if constexpr (kLanes<I> == 1) {
      const auto bits = static_cast<uint32_t>(dividend);
      return static_cast<I>((static_cast<uint32_t>(uint64_t{bits} * multiplier_ >> 32) + bits) >> shift_);
    } else {
      return convert<I>((convert<Vector>(dividend) + 0.5f) * inverse_);
    }
  }

  NNCONV_INLINE int remainder(int dividend) const { return dividend - quotient(dividend) * value_; }

  // Of first, first + 1, ...
  template <class V>
  NNCONV_INLINE Int<V> remainders(int first) const {
    if constexpr (kLanes<V> == 1) {
      return remainder(first);
    } else {
      const Int<V> sums = lane_remainders_ + remainder(first);
      return sums - ((sums >= value_) & value_);
    }
  }

 private:
  Int<Vector> lane_remainders_;
  int value_;
  float inverse_;
  uint32_t multiplier_ = 0, shift_ = 0;
};

// Part of a matrix. Pitch is int for one in scratch memory.
template <class Pitch>
struct Rows {
  const float* data;
  Pitch pitch;

  template <class V>
  NNCONV_INLINE V at(int row, int column) const {
    return load<V>(data + (row * pitch + column));
  }
};

}  // namespace nnconv::NNCONV_TARGET
