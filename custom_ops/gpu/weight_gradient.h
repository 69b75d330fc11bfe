// The gradients of the weights and biases of a convolution at stride 1.
//
// A *line* is one row of a filter, in one channel. A task sums some lines of some filters over a band of some images,
// which is its *part*, and a second kernel adds up the parts. A thread takes one line of kRun filters. Where that
// leaves threads idle, they split the band's rows among them.
#pragma once

#include "gpu/staging.h"

namespace nnconv::NNCONV_TARGET {

struct WeightSums : ConvSizes {
  int map_height, map_width;
  int lines;  // Those that are wanted: all of a filter's, or one where only the biases matter.
  const float *x, *dy;
  float* parts;  // Each holds all filters' lines, then all biases.
};

// What one task takes.
struct WeightTile {
  int lines, octets, rows, splits;
  int64_t images;
  int chunk;  // Images that are in shared memory at a time.
};

template <int kWidth>
struct WeightSumsKernel {
  static constexpr int kResidentBlocks = 2;

  WeightSums p;
  WeightTile tile;

  NNCONV_INLINE int runs() const { return parts_of(p.map_width, kRun); }
  NNCONV_INLINE int pitch() const { return pitch_of(runs()); }
  NNCONV_INLINE int held_filters() const { return tile.octets * kRun; }
  NNCONV_INLINE int held_channels() const { return lesser(parts_of(tile.lines - 1, p.kernel_height) + 1, p.channels); }
  // Rounded so that consecutive lines lie in different memory banks, from one channel to the next too.
  NNCONV_INLINE int input_plane() const {
    return p.kernel_height * pitch() + parts_of((tile.rows - 1) * pitch(), 32) * 32;
  }
  NNCONV_INLINE int inputs() const { return held_channels() * input_plane(); }
  // dy is held run by run, each with its pixels for all the tile's filters.
  NNCONV_INLINE int cell() const { return (held_filters() + 1) * kRun; }
  NNCONV_INLINE int image() const { return inputs() + tile.rows * runs() * cell(); }
  NNCONV_INLINE int results() const { return held_filters() * tile.lines * kWidth; }
  NNCONV_INLINE int line_tiles() const { return parts_of(p.lines, tile.lines); }
  NNCONV_INLINE int filter_tiles() const { return parts_of(p.filters, held_filters()); }
  NNCONV_INLINE int bands() const { return parts_of(p.map_height, tile.rows); }
  NNCONV_INLINE int weights() const { return p.groups * p.filters * p.lines * kWidth; }
  NNCONV_INLINE int part_floats() const { return weights() + p.groups * p.filters; }

  // Where a task begins, and how much of its tile exists.
  struct Task {
    int64_t part, image;
    int group, filter, line, row, images, filters, lines, rows;
  };

  NNCONV_INLINE Task locate(int64_t index) const {
    const int each = p.groups * filter_tiles() * line_tiles(), rest = static_cast<int>(index % each);
    const int64_t part = index / each, image = part / bands() * tile.images;
    const int line = rest % line_tiles() * tile.lines, strip = rest / line_tiles();
    const int filter = strip % filter_tiles() * held_filters(), row = static_cast<int>(part % bands()) * tile.rows;
    return {part,
            image,
            strip / filter_tiles(),
            filter,
            line,
            row,
            static_cast<int>(lesser(tile.images, p.batch - image)),
            lesser(held_filters(), p.filters - filter),
            lesser(tile.lines, p.lines - line),
            lesser(tile.rows, p.map_height - row)};
  }

  // A thread's place in the tile, and its sums.
  struct Item {
    int line, filter, split;
    float sums[kRun][kWidth], bias;
  };

  template <class Threads>
  NNCONV_INLINE void load(const Task& task, int thread, int first, float* buffer) const {
    const int images = lesser(tile.chunk, task.images - first), channel = task.line / p.kernel_height;
    const int pixels = p.height * p.width, outputs = p.map_height * p.map_width;
    const int64_t strip = (task.image + first) * p.groups + task.group;
    const Band band(p.height, p.width, task.row - p.top, -p.left, task.rows + p.kernel_height - 1, pitch());
    stage<Threads>(thread, buffer, p.x + (strip * p.channels + channel) * pixels,
                   {images, image(), int64_t{p.groups} * p.channels * pixels},
                   {(task.line + task.lines - 1) / p.kernel_height + 1 - channel, input_plane(), pixels},
                   band.positions(), band);
    stage<Threads>(thread, buffer + inputs(),
                   p.dy + (strip * p.filters + task.filter) * outputs + task.row * p.map_width,
                   {images, image(), int64_t{p.groups} * p.filters * outputs}, {task.filters, kRun, outputs},
                   task.rows * p.map_width, [&](int i) {
                     const int row = i / p.map_width, column = i - row * p.map_width;
                     return Place{(row * runs() + column / kRun) * cell() + column % kRun, i};
                   });
  }

  NNCONV_INLINE void accumulate(const Task& task, Item& item, int images, const float* buffer) const {
    const int line = task.line % p.kernel_height + item.line;
    const float* x = buffer + line / p.kernel_height * input_plane() + line % p.kernel_height * pitch();
    const float* dy = buffer + inputs() + item.filter * kRun;
    for (int n = 0; n < images; ++n, x += image(), dy += image()) {
      for (int row = item.split; row < task.rows; row += tile.splits) {
        NNCONV_ROLLED
        for (int run = 0; run < runs(); ++run) {
          const auto pixels = Floats<kRun + 4>::read(x + row * pitch() + run * kRun);
          NNCONV_UNROLL
          for (int f = 0; f < kRun; ++f) {
            const auto gradients = Floats<kRun>::read(dy + (row * runs() + run) * cell() + f * kRun);
            NNCONV_UNROLL
            for (int k = 0; k < kRun; ++k) {
              NNCONV_UNROLL
              for (int tap = 0; tap < kWidth; ++tap) item.sums[f][tap] += gradients.at[k] * pixels.at[k + tap];
            }
          }
        }
      }
    }
  }

  // The threads take the filters in turn, and those of one filter its runs.
  NNCONV_INLINE float sum_gradients(const Task& task, int thread, int images, const float* buffer) const {
    const float* dy = buffer + inputs() + thread % held_filters() * kRun;
    float sum = 0;
    for (int n = 0; n < images; ++n, dy += image()) {
      for (int run = thread / held_filters(); run < task.rows * runs(); run += kBlockThreads / held_filters()) {
        const auto gradients = Floats<kRun>::read(dy + run * cell());
        NNCONV_UNROLL
        for (int k = 0; k < kRun; ++k) sum += gradients.at[k];
      }
    }
    return sum;
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t index) const {
    using Threads = typename Team::Threads;
    const Task task = locate(index);
    typename Threads::template Private<Item> items;
    Threads::all([&](int thread) {
      const int octet = thread / tile.lines;
      items[thread] = {thread % tile.lines, octet % tile.octets * kRun, octet / tile.octets, {}, 0};
    });
    pipeline(
        team, parts_of(task.images, tile.chunk), tile.chunk * image(),
        [&](int thread, int chunk, float* to) { load<Threads>(task, thread, chunk * tile.chunk, to); },
        [&](int thread, int chunk, const float* from) {
          Item& item = items[thread];
          const int images = lesser(tile.chunk, task.images - chunk * tile.chunk);
          if (item.split < tile.splits && item.line < task.lines) accumulate(task, item, images, from);
          if (task.line == 0) item.bias += sum_gradients(task, thread, images, from);
        });

    float* const biases = team.scratch + tile.splits * results();
    Threads::all([&](int thread) {
      const Item& item = items[thread];
      biases[thread] = item.bias;
      if (item.split >= tile.splits) return;
      float* to = team.scratch + item.split * results() + (item.filter * tile.lines + item.line) * kWidth;
      NNCONV_UNROLL
      for (int f = 0; f < kRun; ++f) {
        NNCONV_UNROLL
        for (int tap = 0; tap < kWidth; ++tap) to[f * tile.lines * kWidth + tap] = item.sums[f][tap];
      }
    });
    add_splits(team, tile.splits, results());
    float* const part = p.parts + task.part * part_floats();
    const int filter = task.group * p.filters + task.filter;
    team.grid(task.filters, task.lines * kWidth, [&](float, int f, int i) {
      part[((filter + f) * p.lines + task.line) * kWidth + i] = team.scratch[f * tile.lines * kWidth + i];
    });
    team.each(0, task.line == 0 ? task.filters : 0, [&](float, int f) {
      float sum = 0;
      for (int i = f; i < kBlockThreads; i += held_filters()) sum += biases[i];
      part[weights() + filter + f] = sum;
    });
  }

  int64_t parts() const { return divide_up(p.batch, tile.images) * bands(); }
  int64_t tasks() const { return parts() * p.groups * filter_tiles() * line_tiles(); }
  int scratch() const { return greater(2 * tile.chunk * image(), tile.splits * results() + kBlockThreads); }

  // For one thread of a task, roughly.
  int64_t instructions() const {
    const int64_t copies = 6 * image() / kBlockThreads;
    const int64_t sums = parts_of(tile.rows, tile.splits) * (runs() * (kRun * kRun * kWidth + 25) + 15);
    return tile.images * (sums + copies) + divide_up(tile.images, tile.chunk) * 250 + 2 * tile.chunk * copies + 1200;
  }

  // Picks the quickest tile that fits `room` floats. False if none does.
  bool choose_tile(int room, int processors) {
    constexpr int kLongestSum = 1 << 12;  // A thread's, which rounds at each term.
    WeightTile best{};
    int64_t least = INT64_MAX;
    for (int count = 1; count <= p.map_height; count = next_parts(p.map_height, count)) {
      for (int octets = 1; octets <= 8 && (octets - 1) * kRun < p.filters; octets *= 2) {
        for (int lines = 8; lines * octets <= kBlockThreads && (lines == 8 || lines < 2 * p.lines); lines *= 2) {
          const int rows = parts_of(p.map_height, count);
          tile = {lines, octets, rows, lesser(kBlockThreads / (lines * octets), rows), p.batch, 1};
          if (scratch() > room) continue;
          const int64_t tasks_each = tasks(), terms = parts_of(rows, tile.splits) * p.map_width;
          for (int resident = 1; resident <= 2; ++resident) {
            tile.images = divide_up(p.batch, greater<int64_t>(resident * processors / tasks_each, 1));
            tile.images = lesser(tile.images, greater<int64_t>(kLongestSum / terms, 1));
            tile.chunk = static_cast<int>(lesser<int64_t>(room / 2 / image(), divide_up(tile.images, 4)));
            const int64_t time = time_of(tasks(), instructions(), processors);
            if (time < least) least = time, best = tile;
          }
        }
      }
    }
    tile = best;
    return least < INT64_MAX;
  }
};

// Adds up the parts. A task takes kColumns numbers, each with several threads.
struct PartSumsKernel {
  static constexpr int kColumns = 32, kLanes = kBlockThreads / kColumns;

  const float* parts;
  int64_t count;
  int weights, floats;
  float *dw, *dbias;  // dw may be null.

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    const int first = static_cast<int>(task) * kColumns, columns = lesser(kColumns, floats - first);
    team.each(0, kBlockThreads, [&](float, int i) {
      float sum = 0;
      if (i % kColumns < columns) {
        for (int64_t part = i / kColumns; part < count; part += kLanes)
          sum += parts[part * floats + first + i % kColumns];
      }
      team.scratch[i] = sum;
    });
    team.each(0, columns, [&](float, int i) {
      float sum = 0;
      for (int lane = 0; lane < kLanes; ++lane) sum += team.scratch[lane * kColumns + i];
      if (first + i >= weights) dbias[first + i - weights] = sum;
      if (first + i < weights && dw) dw[first + i] = sum;
    });
  }
};

}  // namespace nnconv::NNCONV_TARGET
