// Images with one channel in each lane of a vector, and the copies between them and NCHW.
#pragma once

#include "kernels/lanes.h"
#include "kernels/problems.h"

namespace nnconv::NNCONV_TARGET {

inline int count_blocks(int64_t channels) { return static_cast<int>(divide_up(channels, kBlock)); }

inline void clear(float* floats, int64_t count) { memset(floats, 0, count * sizeof(float)); }

// (blocks, images, pixels, kBlock), with distances in floats.
struct Planes {
  float* data;
  int image_step, block_step;

  float* at(int block, int image) const { return data + (block * block_step + image * image_step); }

  // Of a channel from the start of its pixel in the first block.
  int offset(int channel) const { return channel / kBlock * block_step + channel % kBlock; }
};

// Hands out consecutive parts of a task's scratch memory. Without any memory it only counts them.
class Arena {
 public:
  explicit Arena(float* memory = nullptr) : memory_(memory) {}

  template <class T = float>
  T* take(int64_t count) {
    T* part = memory_ ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += skewed(count * (sizeof(T) / sizeof(float)));
    return part;
  }

  Planes planes(int64_t channels, int images, int64_t pixels) {
    const int64_t image_step = skewed(pixels * kBlock), block_step = skewed(images * image_step);
    return {take(count_blocks(channels) * block_step), static_cast<int>(image_step), static_cast<int>(block_step)};
  }

  int64_t used() const { return used_; }

 private:
  float* memory_;
  int64_t used_ = 0;
};

// Swaps the runs of kRun lanes that lie off the diagonal of two rows.
template <int kRun, int... kLane>
void swap_runs(Vector& a, Vector& b) {
  if constexpr (sizeof...(kLane) < kBlock) {
    swap_runs<kRun, kLane..., sizeof...(kLane)>(a, b);
  } else {
#ifdef __clang__
    const Vector upper{(kLane & kRun ? b : a)[kLane & ~kRun]...};
    b = Vector{(kLane & kRun ? b : a)[kLane | kRun]...};
    a = upper;
#elif NNCONV_LANES > 1
    const Vector upper = __builtin_shuffle(a, b, IntVector{(kLane & kRun ? kBlock + kLane - kRun : kLane)...});
    b = __builtin_shuffle(a, b, IntVector{(kLane & kRun ? kBlock + kLane : kLane + kRun)...});
    a = upper;
#endif
  }
}

template <int kRun = kBlock / 2>
void transpose(Vector (&rows)[kBlock]) {
  if constexpr (kRun > 0) {
    NNCONV_UNROLL
    for (int i = 0; i < kBlock; ++i) {
      if (!(i & kRun)) swap_runs<kRun>(rows[i], rows[i + kRun]);
    }
    transpose<kRun / 2>(rows);
  }
}

// From up to kBlock planes, `pitch` apart, to one vector for each pixel, `step` apart. Spare lanes get zeros.
inline void to_lanes(const float* from, int64_t pitch, int64_t planes, int64_t pixels, float* to, int64_t step) {
  if (pixels < kBlock) {
    for (int pixel = 0; pixel < pixels; ++pixel) {
      for (int i = 0; i < kBlock; ++i) to[pixel * step + i] = i < planes ? from[i * pitch + pixel] : 0;
    }
    return;
  }
  for (int64_t next = 0; next < pixels; next += kBlock) {
    const int64_t first = lesser(next, pixels - kBlock);
    Vector rows[kBlock];
    NNCONV_UNROLL
    for (int i = 0; i < kBlock; ++i) rows[i] = i < planes ? load<Vector>(from + i * pitch + first) : Vector{};
    transpose(rows);
    NNCONV_UNROLL
    for (int i = 0; i < kBlock; ++i) store(to + (first + i) * step, rows[i]);
  }
}

inline void to_lanes(const float* from, int64_t planes, int64_t pixels, float* to, int64_t step = kBlock) {
  to_lanes(from, pixels, planes, pixels, to, step);
}

// The reverse of to_lanes.
inline void from_lanes(const float* from, int64_t step, int64_t planes, int64_t pixels, float* to, int64_t pitch) {
  if (pixels < kBlock) {
    for (int i = 0; i < lesser<int64_t>(planes, kBlock); ++i) {
      for (int pixel = 0; pixel < pixels; ++pixel) to[i * pitch + pixel] = from[pixel * step + i];
    }
    return;
  }
  for (int64_t next = 0; next < pixels; next += kBlock) {
    const int64_t first = lesser(next, pixels - kBlock);
    Vector rows[kBlock];
    NNCONV_UNROLL
    for (int i = 0; i < kBlock; ++i) rows[i] = load<Vector>(from + (first + i) * step);
    transpose(rows);
    NNCONV_UNROLL
    for (int i = 0; i < kBlock; ++i) {
      if (i < planes) store(to + i * pitch + first, rows[i]);
    }
  }
}

inline void from_lanes(const float* from, int64_t planes, int64_t pixels, float* to, int64_t step = kBlock) {
  from_lanes(from, step, planes, pixels, to, pixels);
}

}  // namespace nnconv::NNCONV_TARGET
