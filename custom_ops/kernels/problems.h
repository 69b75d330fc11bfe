// What an op asks of a backend. These are plain data, shared by code that is compiled for different processors.
#pragma once

#include <cstdint>

#include "kernels/formula_problem.h"

namespace nnconv {

// The most channels, rows or columns. Offsets into a tensor are 64-bit; those within a tile fit 32 bits.
constexpr int kMaxSide = 1 << 20;

// The least distance that holds `floats` and is an odd number of cache lines, which spreads rows over the cache's sets.
constexpr int64_t skewed(int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }

struct Images {
  int64_t batch;
  int channels, height, width;
};

enum class NormWindow { kChannels, kChannelBlocks, kPixels, kContrast };

// y = x * (bias + scale * sum)^-power
struct NormSettings {
  NormWindow window;
  int size;
  float scale, power, bias;
};

// `out` is y, or dx when there is a dy.
struct Norm {
  NormSettings settings;
  Images shape;
  const float *x, *dy;
  float* out;
};

// Forward, `in` is full and `out` is sampled; backward, the reverse, and only the nails are written.
struct Nailbed {
  Images full, sampled;
  int start, stride;
  bool backward;
  const float* in;
  float* out;
};

// A window's travel along one image axis. Output i starts at pixel i * stride - pad.
struct Slide {
  int64_t size, outputs, kernel, stride, pad;
  int64_t dilation = 1;  // Only a convolution has another.
};

struct LocalGeometry {
  int64_t batch, groups;
  int64_t channels, filters;  // In each group.
  Slide down, across;
};

struct LocalConv {
  LocalGeometry geometry;
  const float *x, *w;
  float* y;
};

struct LocalConvInputGrad {
  LocalGeometry geometry;
  const float *dy, *w;
  float* dx;
};

struct LocalConvWeightGrad {
  LocalGeometry geometry;
  const float *x, *dy;
  float* dw;
};

// The same sizes, for filters that all positions share.
struct ConvGeometry : LocalGeometry {
  int64_t pixels() const { return down.size * across.size; }
  int64_t positions() const { return down.outputs * across.outputs; }
  int64_t taps() const { return down.kernel * across.kernel; }
  int64_t depth() const { return channels * taps(); }
  int64_t routed_filters() const { return (filters + 15) / 16 * 16; }  // Whole vectors of any width.
};

// Perhaps a rectifier, then each window's maximum or, given `shares`, its sum times its share.
struct Pooling {
  Slide down, across;
  bool rectified;
  const float* shares;

  int64_t outputs() const { return down.outputs * across.outputs; }
  int64_t routes() const { return !shares ? outputs() : rectified ? down.size * across.size : 0; }  // Of one map.
};

// A sum needs no y, and x only behind a rectifier. On a GPU, a block's winners may stand in for a maximum's x and y.
struct PoolGrad {
  Pooling pooling;
  int64_t planes;
  const float *x, *y, *dy;
  float* dx;
  const float* winners = nullptr;
};

struct ConvBlock {
  ConvGeometry geometry;
  Pooling pooling;
  const float *x, *w, *bias;
  float *y, *routes;
};

// dx and dw may be null.
struct ConvBlockGrad {
  ConvGeometry geometry;
  Pooling pooling;
  const float *x, *w, *dy, *routes;
  float *dx, *dw, *dbias;
};

// The weights are words (kh, kw, channels / kSignBits, filters), rounded up to whole words and kSignFilters filters.
constexpr int kSignBits = 32, kSignFilters = 8;

struct SignConv {
  ConvGeometry geometry;
  const float *x, *w;
  float* y;
};

// A label outside -classes to classes - 1 gives NaN.
struct LabelLoss {
  int64_t rows;
  int classes;
  const float *scores, *labels;
  float *log_probabilities, *slopes, *better, *tied;
};

struct Binarize {
  float low;  // The result unless x > 0.
};

struct FixedPoint {
  float delta, bottom, top;
};

struct PowerOfTwo {
  float least, most;
  float pruned;  // A magnitude that is below this, and rounds below `least`, gives zero.
  bool sign;
  float negative;  // The result for x < 0 without `sign`.
};

template <class Rule>
struct Elementwise {
  Rule rule;
  int64_t count;
  const float* x;
  float* y;
};

// dx = 0 where x < lower or x > upper, else gain * dy
struct StraightThrough {
  float lower, upper, gain;
  int64_t count;
  const float *x, *dy;
  float* dx;
};

struct Zero {
  int64_t count;
  float* out;
};

struct Chain;  // In chain/chain.h.

// Each of these has a `launch`, under gpu/ or among the headers that kernels/all.h lists.
#define NNCONV_PROBLEMS(X)   \
  X(Chain)                   \
  X(ConvBlock)               \
  X(ConvBlockGrad)           \
  X(LabelLoss)               \
  X(SignConv)                \
  X(Norm)                    \
  X(Nailbed)                 \
  X(LocalConv)               \
  X(LocalConvInputGrad)      \
  X(LocalConvWeightGrad)     \
  X(Elementwise<Binarize>)   \
  X(Elementwise<FixedPoint>) \
  X(Elementwise<PowerOfTwo>) \
  X(StraightThrough)         \
  X(PoolGrad)                \
  X(Formulas)                \
  X(Zero)

}  // namespace nnconv
