// The gradient of pooling, and of a rectifier before it, on a GPU. Each pixel gathers from the windows that hold it, so
// no sum is atomic. The CPU has cpu/pool_gradient.cc instead.
#pragma once

#include "gpu/staging.h"

namespace nnconv::NNCONV_TARGET {

// Pooling windows along one axis.
struct PoolAxis {
  int size, outputs, kernel, stride, pad;
  Divisor by_stride;

  explicit PoolAxis(const Slide& s)
      : size(s.size), outputs(s.outputs), kernel(s.kernel), stride(s.stride), pad(s.pad), by_stride(stride) {}

  NNCONV_INLINE int first_window(int pixel) const {
    return by_stride.quotient(greater(pixel + pad - kernel + stride, 0));
  }
  NNCONV_INLINE int last_window(int pixel) const { return lesser(by_stride.quotient(pixel + pad), outputs - 1); }
  NNCONV_INLINE int first_pixel(int window) const { return greater(window * stride - pad, 0); }
  NNCONV_INLINE int end_pixel(int window) const { return lesser(window * stride - pad + kernel, size); }
};

// A thread takes one pixel of kPlanes consecutive planes, which share its windows.
struct PoolGradKernel {
  static constexpr int kPlanes = 4;

  PoolGrad problem;
  PoolAxis down, across;
  Divisor by_plane, by_row;

  // Whether the pixel (row, column) of the plane x is the first in the window (i, j) that equals y.
  NNCONV_INLINE bool wins(const float* x, float y, int row, int column, int i, int j) const {
    if (x[row * across.size + column] != y) return false;
    for (int r = down.first_pixel(i); r <= row; ++r) {
      for (int c = across.first_pixel(j), end = r < row ? across.end_pixel(j) : column; c < end; ++c) {
        if (x[r * across.size + c] == y) return false;
      }
    }
    return true;
  }

  NNCONV_INLINE void gather(int64_t plane, int pixel) const {
    const int pixels = down.size * across.size, outputs = down.outputs * across.outputs;
    const int row = by_row.quotient(pixel), column = pixel - row * across.size;
    const int last = static_cast<int>(lesser<int64_t>(kPlanes, problem.planes - plane)) - 1;
    const int64_t pooled = plane * outputs, first = plane * pixels;
    float sums[kPlanes] = {};
    // Planes past the last repeat it, so that no read waits for a test.
    const auto add = [&](auto part_of) {
      for (int i = down.first_window(row); i <= down.last_window(row); ++i) {
        NNCONV_ROLLED
        for (int j = across.first_window(column); j <= across.last_window(column); ++j) {
          NNCONV_UNROLL
          for (int k = 0; k < kPlanes; ++k) {
            const int64_t window = pooled + (lesser(k, last) * outputs + i * across.outputs + j);
            sums[k] += part_of(problem.dy[window], window, lesser(k, last), i, j);
          }
        }
      }
    };
    if (const float* shares = problem.pooling.shares) {
      add([&](float dy, int64_t, int, int i, int j) { return dy * shares[i * across.outputs + j]; });
    } else if (problem.winners) {
      add([&](float dy, int64_t window, int, int, int) {
        return same_bits<int>(problem.winners[window]) == pixel ? dy : 0;
      });
    } else {
      add([&](float dy, int64_t window, int k, int i, int j) {
        return wins(problem.x + first + k * pixels, problem.y[window], row, column, i, j) ? dy : 0;
      });
    }
    if (problem.pooling.rectified && problem.x) {
      NNCONV_UNROLL
      for (int k = 0; k < kPlanes; ++k)
        sums[k] = problem.x[first + (lesser(k, last) * pixels + pixel)] > 0 ? sums[k] : 0;
    }
    NNCONV_UNROLL
    for (int k = 0; k < kPlanes; ++k) {
      if (k <= last) problem.dx[first + (k * pixels + pixel)] = sums[k];
    }
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    const int pixels = down.size * across.size;
    const int64_t first = task * kBlockThreads, stack = first / pixels;
    const int start = static_cast<int>(first - stack * pixels);
    team.each(0, kBlockThreads, [&](float, int i) {
      const int further = by_plane.quotient(start + i);
      if ((stack + further) * kPlanes < problem.planes)
        gather((stack + further) * kPlanes, start + i - further * pixels);
    });
  }
};

template <class Device>
void launch(const Device& device, const PoolGrad& problem) {
  const PoolAxis down(problem.pooling.down), across(problem.pooling.across);
  const int pixels = down.size * across.size;
  device.run(PoolGradKernel{problem, down, across, Divisor(pixels), Divisor(across.size)},
             Plan{divide_up(divide_up(problem.planes, PoolGradKernel::kPlanes) * pixels, kBlockThreads), 0,
                  64 * kBlockThreads});
}

}  // namespace nnconv::NNCONV_TARGET
