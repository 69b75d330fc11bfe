// A convolution of signs with signs on a GPU: one kernel packs 32 channels into a word, and another counts the bits
// that differ. Taps on padding are left out, so the sums are exact.
#pragma once

#include "gpu/staging.h"

namespace nnconv::NNCONV_TARGET {

NNCONV_INLINE int count_bits(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  int count = 0;
  for (; bits; bits &= bits - 1) ++count;
  return count;
#endif
}

// The words are (word, image, pixel). A thread makes one.
struct SignPackKernel {
  const float* x;
  float* words;
  int64_t places;  // Pixels of all images.
  int channels, pixels;

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    const int64_t first = task * kBlockThreads, count = places * parts_of(channels, kSignBits);
    team.each(0, static_cast<int>(lesser<int64_t>(kBlockThreads, count - first)), [&](float, int i) {
      const int64_t word = (first + i) / places, place = first + i - word * places, image = place / pixels;
      const float* from = x + (image * channels + word * kSignBits) * pixels + (place - image * pixels);
      const int last = static_cast<int>(lesser<int64_t>(kSignBits, channels - word * kSignBits)) - 1;
      uint32_t bits = 0;
      NNCONV_UNROLL
      for (int k = 0; k < kSignBits; ++k) bits |= uint32_t{from[int64_t{lesser(k, last)} * pixels] > 0} << k;
      words[first + i] = same_bits<float>(bits & ~uint32_t{0} >> (kSignBits - 1 - last));
    });
  }
};

// A thread takes one position for kSignFilters filters.
struct SignConvKernel {
  SignConv p;
  const float* words;

  NNCONV_INLINE void convolve(int64_t filter, int64_t place) const {
    const Slide &down = p.geometry.down, &across = p.geometry.across;
    const int64_t positions = down.outputs * across.outputs, pixels = down.size * across.size,
                  image = place / positions;
    const int position = static_cast<int>(place - image * positions), width = static_cast<int>(across.outputs);
    const int depth = parts_of(static_cast<int>(p.geometry.channels), kSignBits);
    const int64_t pitch = divide_up(p.geometry.filters, kSignFilters) * kSignFilters;
    int taps = 0, differing[kSignFilters] = {};
    for (int i = 0; i < down.kernel; ++i) {
      for (int j = 0; j < across.kernel; ++j) {
        const int64_t row = position / width * down.stride - down.pad + i * down.dilation;
        const int64_t column = position % width * across.stride - across.pad + j * across.dilation;
        if (row < 0 || row >= down.size || column < 0 || column >= across.size) continue;
        const float* x = words + image * pixels + row * across.size + column;
        const float* w = p.w + (i * across.kernel + j) * depth * pitch + filter;
        ++taps;
        for (int word = 0; word < depth; ++word, x += p.geometry.batch * pixels, w += pitch) {
          const auto weights = Floats<kSignFilters>::read(w);
          NNCONV_UNROLL
          for (int k = 0; k < kSignFilters; ++k)
            differing[k] += count_bits(same_bits<uint32_t>(*x) ^ same_bits<uint32_t>(weights.at[k]));
        }
      }
    }
    float* y = p.y + (image * p.geometry.filters + filter) * positions + position;
    NNCONV_UNROLL
    for (int k = 0; k < kSignFilters; ++k) {
      if (filter + k < p.geometry.filters)
        y[k * positions] = static_cast<float>(taps * static_cast<int>(p.geometry.channels) - 2 * differing[k]);
    }
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    const int64_t places = p.geometry.batch * p.geometry.down.outputs * p.geometry.across.outputs;
    team.each(0, kBlockThreads, [&](float, int i) {
      const int64_t index = task * kBlockThreads + i, filter = index / places * kSignFilters;
      if (filter < p.geometry.filters) convolve(filter, index % places);
    });
  }
};

template <class Device>
void launch(const Device& device, const SignConv& problem) {
  const ConvGeometry& g = problem.geometry;
  const int64_t places = g.batch * g.pixels(), depth = divide_up(g.channels, kSignBits);
  float* const words = device.executor.workspace(places * depth);
  device.run(SignPackKernel{problem.x, words, places, static_cast<int>(g.channels), static_cast<int>(g.pixels())},
             Plan{divide_up(places * depth, kBlockThreads), 0, kBlockThreads * kSignBits});
  device.run(SignConvKernel{problem, words},
             Plan{divide_up(g.batch * g.positions() * divide_up(g.filters, kSignFilters), kBlockThreads), 0,
                  kBlockThreads * g.taps() * depth * kSignFilters});
}

}  // namespace nnconv::NNCONV_TARGET
