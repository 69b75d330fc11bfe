// What one thread does of a stage, and the steps that finish its results.
#pragma once

#include "chain/elements.h"
#include "cpu/direct.h"

namespace nnconv::NNCONV_TARGET {

constexpr int kPixelsAtOnce = 96;      // No part has more images.
constexpr int kFinishedFloats = 2048;  // So many stay in the first-level cache from one step to the next.

// Images in any layout, with distances in floats.
struct Source {
  const float* data;
  int64_t image, pixel, channel;
};

// Some images on their way through a chain.
struct Turn {
  const Chain& chain;
  Range images;
  float* memory;
  int64_t capacity;  // Images that the memory has room for.

  float* result(const Stage& stage) const { return memory + stage.place * capacity; }

  Source source(int index) const {
    if (index == kChainInput) return {chain.x + images.begin * chain.input_floats, chain.input_floats, 0, 1};
    const Stage& stage = chain.stages[index];
    return {result(stage), skewed(stage.floats()), stage.pitch, 1};
  }
};

struct Part {
  const Turn& turn;
  const Stage& stage;
  Source x;
  float* y;
  int64_t y_image;
  int64_t images;
  Range rows, blocks;  // Of the result.
  float* scratch;

  // All of the stage.
  Part(const Turn& of, const Stage& whole, float* own)
      : turn(of),
        stage(whole),
        x(turn.source(stage.source)),
        y(turn.result(stage)),
        y_image(skewed(stage.floats())),
        images(turn.images.end - turn.images.begin),
        rows{0, stage.geometry.down.outputs},
        blocks{0, count_blocks(stage.maps())},
        scratch(own) {
    if (stage.reads_planes) x.pixel = 1, x.channel = stage.geometry.pixels();
    if (stage.output < 0) return;
    y_image = stage.maps();
    y = turn.chain.outputs[stage.output] + turn.images.begin * y_image;
  }

  const float* weights() const { return turn.chain.constants + stage.weights; }

  int64_t result(int64_t image, int64_t row, int64_t column) const {
    return image * y_image + (row * stage.geometry.across.outputs + column) * stage.pitch;
  }
};

// y = change(y, operand) at the pixels whose offsets are the second of each pair.
template <class Change>
void change_each(const Part& part, const Step& step, List pixels, Range blocks, Change change) {
  const Pair* const end = pixels.pairs + pixels.count;
  const bool of_stage = step.operand_kind == OperandKind::kStage;
  const float* const operand =
      of_stage ? part.turn.source(static_cast<int>(step.operand)).data : part.turn.chain.constants + step.operand;
  if (of_stage || step.operand_kind == OperandKind::kImage || blocks.end - blocks.begin >= 8) {
    for (const Pair* p = pixels.pairs; p != end; ++p) {
      float* const y = part.y + p->second;
      const float* const own = of_stage                                   ? operand + p->second
                               : step.operand_kind == OperandKind::kImage ? operand + p->second % part.y_image
                               : step.operand_kind == OperandKind::kPixel ? operand
                                                                          : y;
      for (int64_t c = blocks.begin * kBlock; c < blocks.end * kBlock; c += kBlock) {
        store(y + c, change(load<Vector>(y + c), load<Vector>(own + c)));
      }
    }
    return;
  }
  for (int64_t c = blocks.begin * kBlock; c < blocks.end * kBlock; c += kBlock) {
    float* const y = part.y + c;
    const Vector shared = step.operand_kind == OperandKind::kPixel ? load<Vector>(operand + c) : Vector{};
    for (const Pair* p = pixels.pairs; p != end; ++p) {
      float* const at = y + p->second;
      store(at, change(load<Vector>(at), shared));
    }
  }
}

NNCONV_NOINLINE NNCONV_FLATTEN inline void finish(const Part& part, List pixels, Range blocks) {
  const int at_once = static_cast<int>(divide_up(kFinishedFloats / kBlock, blocks.end - blocks.begin));
  for (int first = 0; first < pixels.count; first += at_once) {
    const List some{pixels.pairs + first, lesser(at_once, pixels.count - first)};
    for (int i = 0; i < part.stage.steps; ++i) {
      const Step& step = part.turn.chain.steps[part.stage.first_step + i];
      with_step(step, [&](auto change) { change_each(part, step, some, blocks, change); });
    }
  }
}

// Calls make(image, row) for each row of the part, and finishes it.
template <class Make>
void each_row(const Part& part, Make make) {
  const int64_t width = part.stage.geometry.across.outputs;
  const int at_once = static_cast<int>(lesser<int64_t>(divide_up(kFinishedFloats, part.stage.pitch), kPixelsAtOnce));
  Pair pairs[kPixelsAtOnce];
  List pixels{pairs};
  for (int64_t image = 0; image < part.images; ++image) {
    for (int64_t row = part.rows.begin; row < part.rows.end; ++row) {
      make(image, row);
      for (int64_t column = 0; part.stage.steps && column < width; ++column) {
        pixels.add(0, part.result(image, row, column));
        if (pixels.count == at_once) finish(part, pixels, part.blocks), pixels.count = 0;
      }
    }
  }
  if (pixels.count) finish(part, pixels, part.blocks);
}

}  // namespace nnconv::NNCONV_TARGET
