// The stages that reduce a window without a matrix product: pools, depthwise convolution, the norms and softmax.
#pragma once

#include "chain/part.h"

namespace nnconv::NNCONV_TARGET {

// Neighbouring outputs in a row that have the same taps on the image. Distances are in floats.
struct Stretch {
  const float* x;  // The first output's first tap,
  int64_t w, own;  // that tap's weights, and the output's own pixel in x.
  float* y;
  int64_t count, x_step, pitch;
  int64_t rows, columns, x_row, x_column, w_row;  // Of the taps.
};

template <int kPixels, int kBlocks, class Reduction>
void reduce_tile(const Reduction& reduction, const Stretch& s, int64_t first, int64_t channel) {
  Vector totals[kPixels * kBlocks];
  NNCONV_UNROLL
  for (int k = 0; k < kPixels * kBlocks; ++k) totals[k] = reduction.start();
  for (int64_t i = 0; i < s.rows; ++i) {
    const float* x = s.x + first * s.x_step + i * s.x_row + channel;
    for (int64_t j = 0, tap = s.w + i * s.w_row + channel; j < s.columns; ++j, tap += s.pitch) {
      NNCONV_UNROLL
      for (int k = 0; k < kPixels * kBlocks; ++k) {
        const int c = k % kBlocks * kBlock;
        totals[k] = reduction.add(totals[k], load<Vector>(x + j * s.x_column + k / kBlocks * s.x_step + c), tap + c);
      }
    }
  }
  NNCONV_UNROLL
  for (int k = 0; k < kPixels * kBlocks; ++k) {
    const int64_t at = (first + k / kBlocks) * s.pitch + channel + k % kBlocks * kBlock;
    store(s.y + at, reduction.end(totals[k], s.own + at));
  }
}

// From `channel` on, kBlocks vectors at a time for as long as they fit, then fewer.
template <int kBlocks, class Reduction>
void reduce_stretch(const Reduction& reduction, const Stretch& s, int64_t channel) {
  constexpr int kPixels = 8 / kBlocks;
  for (; channel + kBlocks * kBlock <= s.pitch; channel += kBlocks * kBlock) {
    int64_t i = 0;
    for (; i + kPixels <= s.count; i += kPixels) reduce_tile<kPixels, kBlocks>(reduction, s, i, channel);
    if (i > 0 && i + 1 < s.count) reduce_tile<kPixels, kBlocks>(reduction, s, s.count - kPixels, channel), i = s.count;
    for (; i < s.count; ++i) reduce_tile<1, kBlocks>(reduction, s, i, channel);
  }
  if constexpr (kBlocks > 1) reduce_stretch<kBlocks / 2>(reduction, s, channel);
}

// A run of outputs along a row that have the same taps.
struct Run {
  Range columns, taps;
};

inline int64_t window_scratch(const Stage& stage) {
  return stage.geometry.across.outputs * sizeof(Run) / sizeof(float);
}

template <class Reduction>
NNCONV_NOINLINE NNCONV_FLATTEN void reduce_windows(const Part& part, const Reduction reduction) {
  const Slide down = part.stage.geometry.down, across = part.stage.geometry.across;
  const int64_t pitch = part.stage.pitch;
  Run *const runs = reinterpret_cast<Run*>(part.scratch), *last = runs;
  each_run(across, [&](Range columns, Range taps) { *last++ = {columns, taps}; });
  each_row(part, [&](int64_t image, int64_t row) {
    const Range rows = taps_of(down, row);
    for (const Run* run = runs; run != last; ++run) {
      const int64_t column = run->columns.begin, start = image * part.x.image;
      const int64_t first = first_pixel(down, row, rows) * across.size + first_pixel(across, column, run->taps);
      const Stretch stretch{part.x.data + start + first * pitch,
                            (rows.begin * across.kernel + run->taps.begin) * pitch,
                            start + (row * across.size + column) * pitch,
                            part.y + part.result(image, row, column),
                            run->columns.end - column,
                            across.stride * pitch,
                            pitch,
                            rows.end - rows.begin,
                            run->taps.end - run->taps.begin,
                            down.dilation * across.size * pitch,
                            across.dilation * pitch,
                            across.kernel * pitch};
      reduce_stretch<4>(reduction, stretch, 0);
    }
  });
}

// The squares of a few pixels, each with zeros on both sides. Writing several first lets the stores settle before
// they are read back at other alignments.
constexpr int kSquaredPixels = 4;

inline int64_t squares_pitch(const Stage& stage) {
  return stage.pitch + divide_up(lesser<int64_t>(stage.norm.size / 2, stage.channels()) + 1, kBlock) * kBlock;
}

inline int64_t channel_norm_scratch(const Stage& stage) { return (kSquaredPixels + 1) * squares_pitch(stage); }

NNCONV_NOINLINE NNCONV_FLATTEN inline void normalise_channels(const Part& part) {
  const Stage& stage = part.stage;
  const Response response(stage.norm);
  const int64_t channels = stage.channels(), pitch = stage.pitch, width = stage.geometry.across.outputs;
  const int64_t before = lesser<int64_t>(stage.norm.size / 2, channels), spacing = squares_pitch(stage);
  const int64_t size = before + 1 + lesser<int64_t>((stage.norm.size - 1) / 2, channels);
  memset(part.scratch, 0, channel_norm_scratch(stage) * sizeof(float));
  float* const squares = part.scratch + spacing - pitch;
  each_row(part, [&](int64_t image, int64_t row) {
    for (int64_t column = 0; column < width; column += kSquaredPixels) {
      const int64_t count = lesser<int64_t>(kSquaredPixels, width - column);
      const float* x = part.x.data + image * part.x.image + (row * width + column) * pitch;
      float* y = part.y + part.result(image, row, column);
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t c = 0; c < pitch; c += kBlock)
          store(squares + i * spacing + c, Squared{}(load<Vector>(x + i * pitch + c)));
        if (channels < pitch) store(squares + i * spacing + channels, Vector{});
      }
      for (int64_t i = 0; i < count; ++i) {
        for (int64_t c = 0; c < pitch; c += kBlock) {
          const float* window = squares + i * spacing + c - before;
          Vector sum = load<Vector>(window);
          for (int64_t k = 1; k < size; ++k) sum += load<Vector>(window + k);
          store(y + i * pitch + c, response.forward(load<Vector>(x + i * pitch + c), sum));
        }
      }
    }
  });
}

inline void take_softmax(const Part& part) {
  const int64_t channels = part.stage.channels(), pitch = part.stage.pitch, width = part.stage.geometry.across.outputs;
  each_row(part, [&](int64_t image, int64_t row) {
    const float* x = part.x.data + image * part.x.image + row * width * pitch;
    for (float *y = part.y + part.result(image, row, 0), *end = y + width * pitch; y != end; x += pitch, y += pitch) {
      float largest = x[0];
      for (int64_t c = 1; c < channels; ++c) largest = greater(largest, x[c]);
      for (int64_t c = 0; c < pitch; c += kBlock) store(y + c, exponential(-magnitude(load<Vector>(x + c) - largest)));
      double sum = 0;
      for (int64_t c = 0; c < channels; ++c) sum += y[c];
      for (int64_t c = 0; c < pitch; c += kBlock) store(y + c, load<Vector>(y + c) / static_cast<float>(sum));
    }
  });
}

}  // namespace nnconv::NNCONV_TARGET
