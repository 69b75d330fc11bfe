// A chain on a GPU: the layers between two convolutions, in one pass over memory.
//
// Its stages follow one another and have no matrix product. A task takes a tile, which is some whole rows of some
// channels of one image, through all of them in shared memory. It computes the neighbours that later stages need too.
#pragma once

#include "chain/elements.h"
#include "gpu/staging.h"

namespace nnconv::NNCONV_TARGET {

// A stage along the channels, the rows or the columns.
struct TileAxis {
  int size = 1, kernel = 1, stride = 1, pad = 0, dilation = 1;
  int held = 1;  // In a tile.

  TileAxis() = default;
  explicit TileAxis(const Slide& s)
      : size(s.outputs), kernel(s.kernel), stride(s.stride), pad(s.pad), dilation(s.dilation) {}

  int64_t reach() const { return int64_t{held - 1} * stride + int64_t{kernel - 1} * dilation + 1; }

  NNCONV_INLINE int first_tap(int index) const { return index * stride - pad; }

  // A tile never reaches outside the image: at the edge it overlaps its neighbour instead.
  NNCONV_INLINE int fitted(int first) const { return greater(lesser(first, size - held), 0); }
};

struct TileStage {
  StageKind kind;
  TileAxis channels, down, across;
  Divisor by_row{1};
  int first_step, steps;
  const float* weights;
  Response response{NormSettings{}};

  NNCONV_INLINE int plane() const { return down.held * across.size; }
};

// A tile's first channel and row.
struct Corner {
  int channel, row;
};

struct TileKernel {
  static constexpr int kStages = 9, kSteps = 24;

  TileStage stages[kStages];
  Step steps[kSteps];
  int count;
  int channel_tiles, row_tiles, buffer;
  const float *x, *constants;
  float* y;

  // Of a stage, given the last stage's.
  NNCONV_INLINE Corner corner_of(int index, Corner corner) const {
    for (int i = count - 1; i > index; --i) {
      corner = {stages[i - 1].channels.fitted(stages[i].channels.first_tap(corner.channel)),
                stages[i - 1].down.fitted(stages[i].down.first_tap(corner.row))};
    }
    return corner;
  }

  NNCONV_INLINE float finish(const TileStage& stage, int channel, int pixel, float value) const {
    for (int i = stage.first_step; i < stage.first_step + stage.steps; ++i) {
      const Step& step = steps[i];
      const int place = channel + (step.operand_kind == OperandKind::kImage ? pixel * stage.channels.size : 0);
      const float operand = step.operand_kind == OperandKind::kNone ? 0 : constants[step.operand + place];
      with_step(step, [&](auto change) { value = change(value, operand); });
    }
    return value;
  }

  // `own` is where the pixel (0, 0) of the output's channel would lie in `tile`.
  template <class Reduction>
  static NNCONV_INLINE float reduce(const Reduction& reduction, const TileStage& stage, const TileStage& source,
                                    const float* tile, int own, int channel, int row, int column) {
    const int width = source.across.size;
    float total = reduction.start();
    for (int k = -stage.channels.pad; k < stage.channels.kernel - stage.channels.pad; ++k) {
      if (channel + k < 0 || channel + k >= stage.channels.size) continue;
      for (int i = 0, r = stage.down.first_tap(row); i < stage.down.kernel; ++i, r += stage.down.dilation) {
        if (r < 0 || r >= source.down.size) continue;
        const int line = own + k * source.plane() + r * width;
        for (int j = 0, c = stage.across.first_tap(column); j < stage.across.kernel; ++j, c += stage.across.dilation) {
          const int tap = (i * stage.across.kernel + j) * stage.channels.size + channel;
          if (c >= 0 && c < width) total = reduction.add(total, tile[line + c], tap);
        }
      }
    }
    return reduction.end(total, own + row * width + column);
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    const TileStage& last = stages[count - 1];
    const int64_t strip = task / row_tiles, image = strip / channel_tiles;
    const Corner result{last.channels.fitted(static_cast<int>(strip - image * channel_tiles) * last.channels.held),
                        last.down.fitted(static_cast<int>(task - strip * row_tiles) * last.down.held)};
    for (int index = 0; index < count; ++index) {
      const TileStage& stage = stages[index];
      const Corner corner = corner_of(index, result);
      const int pixels = stage.down.size * stage.across.size, first = corner.row * stage.across.size;
      const int64_t start = (image * stage.channels.size + corner.channel) * pixels + first;
      float* const to = index == count - 1 ? y + start : team.scratch + index % 2 * buffer;
      const int pitch = index == count - 1 ? pixels : stage.plane();
      const auto put = [&](int c, int i, float value) {
        to[c * pitch + i] = finish(stage, corner.channel + c, first + i, value);
      };
      if (index == 0) {
        team.gather(stage.channels.held, stage.plane(), [&](int c, int i) { return x[start + (c * pixels + i)]; }, put);
        continue;
      }
      const TileStage& source = stages[index - 1];
      const Corner from = corner_of(index - 1, result);
      const float* const tile = team.scratch + (index - 1) % 2 * buffer;
      const auto each = [&](auto reduction) {
        team.grid(stage.channels.held, stage.plane(), [&](float, int c, int i) {
          const int channel = corner.channel + c, row = stage.by_row.quotient(i);
          const int own = (channel - from.channel) * source.plane() - from.row * source.across.size;
          put(c, i,
              reduce(reduction, stage, source, tile, own, channel, corner.row + row, i - row * stage.across.size));
        });
      };
      if (stage.kind == StageKind::kMaxPool) {
        each(Largest{});
      } else if (stage.kind == StageKind::kSumPool) {
        each(Summed{});
      } else if (stage.kind == StageKind::kDepthwise) {
        each(Weighted{{}, stage.weights});
      } else {
        each(Normalised{{}, stage.response, tile});
      }
    }
  }

  // Sets every stage's tile from the last one's. Returns the floats of the largest.
  int64_t hold(int channels, int rows) {
    int64_t largest = 0, wanted_channels = channels, wanted_rows = rows;
    for (TileStage* stage = stages + count; stage-- != stages;) {
      stage->channels.held = static_cast<int>(lesser<int64_t>(wanted_channels, stage->channels.size));
      stage->down.held = static_cast<int>(lesser<int64_t>(wanted_rows, stage->down.size));
      wanted_channels = stage->channels.reach(), wanted_rows = stage->down.reach();
      largest = greater(largest, int64_t{stage->channels.held} * stage->plane());
    }
    channel_tiles = static_cast<int>(divide_up(stages[0].channels.size, channels));
    row_tiles = static_cast<int>(divide_up(stages[count - 1].down.size, rows));
    return largest;
  }

  // Picks the tile of at most `floats` that repeats the least work, or else the smallest.
  void choose_tile(int64_t floats) {
    const int channels = stages[0].channels.size, rows = stages[count - 1].down.size;
    int best_channels = 1, best_rows = 1;
    int64_t least = INT64_MAX;
    for (int some_rows = 1; some_rows <= rows && hold(1, some_rows) <= floats; ++some_rows) {
      int low = 1, high = channels;
      while (low < high) {
        const int middle = (low + high + 1) / 2;
        hold(middle, some_rows) <= floats ? low = middle : high = middle - 1;
      }
      const int some_channels = static_cast<int>(divide_up(channels, divide_up(channels, low)));
      const int64_t each = hold(some_channels, some_rows) + kBlockThreads, work = each * channel_tiles * row_tiles;
      if (work < least) least = work, best_channels = some_channels, best_rows = some_rows;
    }
    buffer = static_cast<int>(hold(best_channels, best_rows));
  }
};

static_assert(sizeof(TileKernel) < 4000);

inline TileStage tile_stage(const Chain& chain, int index) {
  const Stage& stage = chain.stages[index];
  const bool is_norm = stage.kind == StageKind::kChannelNorm || stage.kind == StageKind::kPixelNorm;
  const bool is_window = is_norm || stage.kind == StageKind::kDepthwise || stage.kind == StageKind::kMaxPool ||
                         stage.kind == StageKind::kSumPool;
  const auto fits = [](const Slide& s) { return s.outputs * s.stride + s.kernel * s.dilation < 1 << 30; };
  if (stage.source != index - 1 || !(index ? is_window : stage.kind == StageKind::kImport) ||
      !fits(stage.geometry.down) || !fits(stage.geometry.across)) {
    refuse("a GPU has no kernel for these stages");
  }
  const int size = stage.kind == StageKind::kChannelNorm ? stage.norm.size : 1;
  return {stage.kind,
          TileAxis({stage.maps(), stage.maps(), size, 1, size / 2}),
          TileAxis(stage.geometry.down),
          TileAxis(stage.geometry.across),
          Divisor(static_cast<int>(stage.geometry.across.outputs)),
          stage.first_step,
          stage.steps,
          chain.constants + stage.weights,
          Response(stage.norm)};
}

template <class Device>
void launch(const Device& device, const Chain& chain) {
  const Stage& exported = chain.stages[chain.count - 1];
  if (chain.count < 2 || chain.count > TileKernel::kStages + 1 || exported.first_step > TileKernel::kSteps ||
      exported.output != 0 || exported.source != chain.count - 2) {
    refuse("a GPU has no kernel for these stages");
  }
  TileKernel kernel{};
  kernel.count = chain.count - 1, kernel.x = chain.x, kernel.constants = chain.constants, kernel.y = chain.outputs[0];
  for (int i = 0; i < kernel.count; ++i) kernel.stages[i] = tile_stage(chain, i);
  for (int i = 0; i < exported.first_step; ++i) {
    kernel.steps[i] = chain.steps[i];
    if (chain.steps[i].operand_kind == OperandKind::kStage) refuse("a GPU has no kernel for these steps");
  }
  // A small batch gets smaller tiles, to keep more multiprocessors busy.
  kernel.choose_tile(lesser<int64_t>(greater<int64_t>(chain.batch * chain.input_floats / 256, 1024), Device::kTile));
  device.executor.workspace(0);
  device.run(kernel, Plan{chain.batch * kernel.channel_tiles * kernel.row_tiles,
                          lesser(kernel.count - 1, 2) * int64_t{kernel.buffer}, 16 * int64_t{kernel.buffer}});
}

}  // namespace nnconv::NNCONV_TARGET
