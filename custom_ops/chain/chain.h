// Layers with constant weights, as one problem. Plain data, like kernels/problems.h.
//
// A *stage* makes new images from those of earlier stages. Its *steps* then change each element in place, while it is
// still in the first-level cache. On the CPU, a stage's images are channels-last with a whole number of vectors a
// pixel. Images of one pixel are vectors, which like the chain's input may also be read as NCHW *planes* of any shape.
#pragma once

#include "kernels/problems.h"

namespace nnconv {

// The most floats in one image and in one filter, so that offsets among a few images fit 32 bits.
constexpr int64_t kMaxChainFloats = 1 << 26;

constexpr int kSignsInWord = 16;

// In place of a stage's index.
constexpr int kChainInput = -1;

enum class StepKind {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kClip,
  kLeaky,
  kMagnitude,
  kTanh,
  kLogistic,
  kBinarize,
  kFixed,
  kPower
};

// One pixel or one image among the constants, or an earlier stage's images.
enum class OperandKind { kNone, kPixel, kImage, kStage };

struct Step {
  StepKind kind;
  OperandKind operand_kind = OperandKind::kNone;
  int64_t operand = 0;  // Where it starts among the constants, or the stage.
  union {
    float limits[2] = {};
    float slope;
    Binarize binarize;
    FixedPoint fixed;
    PowerOfTwo power;
  };
};

enum class StageKind {
  kImport,  // From planes.
  kExport,  // To planes: a vector, or an output of the chain.
  kGather,  // The pieces, one after another, and zeros after them.
  kConv,
  kLocal,
  kSigns,     // One bit for each element, set where it is positive.
  kSignConv,  // Of those signs, with weights that are signs.
  kDepthwise,
  kMaxPool,
  kSumPool,
  kChannelNorm,
  kPixelNorm,
  kSoftmax,  // Over the channels.
};

// Consecutive channels of a stage.
struct Piece {
  int source;
  int64_t first, count;
};

struct Stage {
  StageKind kind;
  ConvGeometry geometry;  // Its batch is not used.
  int64_t pitch;          // Floats or words for each pixel of the result.
  int64_t cost;           // For each image, in the units of Plan.
  int source = kChainInput;
  bool reads_planes = false;
  int output = -1;      // The chain's output that it writes, if any.
  int64_t place = 0;    // Else where its result lies, in floats for each image in the working memory.
  int64_t weights = 0;  // Where they start among the constants.
  NormSettings norm = {};
  int first_step = 0, steps = 0, first_piece = 0, pieces = 0;

  int64_t channels() const { return geometry.groups * geometry.channels; }
  int64_t maps() const { return geometry.groups * geometry.filters; }
  int64_t floats() const { return geometry.positions() * pitch; }
};

struct Chain {
  const Stage* stages;
  int count;
  const Step* steps;
  const Piece* pieces;
  int threads;
  int64_t batch;
  int64_t input_floats, memory_floats;  // For each image.
  const float *x, *constants;
  int64_t constant_count;
  float* const* outputs;
};

}  // namespace nnconv
