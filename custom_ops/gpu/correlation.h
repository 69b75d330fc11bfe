// A convolution at stride 1 with what follows it in a block; with the filters turned round, also its input's gradient.
//
// A task makes a band of the maps of some filters and images in shared memory, and pools it there. A thread sums one
// run of pixels for kRun filters. Where that leaves threads idle, they split the rows of the filters among them.
#pragma once

#include "gpu/pool_gradient.h"
#include "gpu/staging.h"

namespace nnconv::NNCONV_TARGET {

struct Correlation : ConvSizes {
  bool turned;  // The weights are (channels, filters, kh, kw), and are read from their last tap to their first.
  PoolAxis down, across;  // Their sizes are those of the maps.
  bool is_maximum, rectified;
  const float *shares, *x, *w, *bias;  // The shares and the bias may be null.
  float *y, *routes;
};

// What one task takes.
struct CorrelationTile {
  int images, octets, pooled_rows, rows, splits;
  int chunk;  // Channels that are in shared memory at a time.
};

template <int kWidth>
struct CorrelationKernel {
  static constexpr int kResidentBlocks = 2;

  Correlation p;
  CorrelationTile tile;

  NNCONV_INLINE int runs() const { return parts_of(p.across.size, kRun); }
  NNCONV_INLINE int pitch() const { return pitch_of(runs()); }
  NNCONV_INLINE int taps() const { return p.kernel_height * kWidth; }
  NNCONV_INLINE int bands() const { return parts_of(p.down.outputs, tile.pooled_rows); }
  NNCONV_INLINE int filter_tiles() const { return parts_of(p.filters, tile.octets * kRun); }
  NNCONV_INLINE int input_plane() const { return (tile.rows + p.kernel_height - 1) * pitch(); }
  NNCONV_INLINE int inputs() const { return tile.images * tile.chunk * input_plane(); }
  NNCONV_INLINE int buffer() const { return inputs() + tile.chunk * taps() * pitch_of(tile.octets); }
  NNCONV_INLINE int map() const { return tile.rows * pitch(); }
  NNCONV_INLINE int maps() const { return tile.images * tile.octets * kRun * map(); }

  // Where a task begins, and how much of its tile exists.
  struct Task {
    int64_t image;
    int group, filter, pooled_row, row, images, filters;
  };

  NNCONV_INLINE Task locate(int64_t index) const {
    const int each = p.groups * filter_tiles() * bands(), rest = static_cast<int>(index % each);
    const int64_t image = index / each * tile.images;
    const int filter = rest % filter_tiles() * tile.octets * kRun, strip = rest / filter_tiles();
    const int pooled_row = strip % bands() * tile.pooled_rows;
    return {image,
            strip / bands(),
            filter,
            pooled_row,
            p.down.first_pixel(pooled_row),
            static_cast<int>(lesser<int64_t>(tile.images, p.batch - image)),
            lesser(tile.octets * kRun, p.filters - filter)};
  }

  // A thread's place in the tile, and its sums.
  struct Item {
    int pixel, image, filter, split;
    Floats<kRun> sums[kRun];
  };

  NNCONV_INLINE Item item_of(int thread) const {
    const int strip = thread / tile.rows, plane = strip / runs(), octet = plane / tile.images;
    return {thread % tile.rows * pitch() + strip % runs() * kRun,
            plane % tile.images,
            octet % tile.octets * kRun,
            octet / tile.octets,
            {}};
  }

  template <class Threads>
  NNCONV_INLINE void load(const Task& task, int thread, int first, float* buffer) const {
    const int channels = lesser(tile.chunk, p.channels - first), pixels = p.height * p.width;
    const int64_t image = int64_t{p.groups} * p.channels * pixels;
    const Band band(p.height, p.width, task.row - p.top, -p.left, tile.rows + p.kernel_height - 1, pitch());
    stage<Threads>(thread, buffer, p.x + task.image * image + int64_t{task.group * p.channels + first} * pixels,
                   {task.images, tile.chunk * input_plane(), image}, {channels, input_plane(), pixels},
                   band.positions(), band);

    const int by_filter = (p.turned ? 1 : p.channels) * taps(), by_channel = (p.turned ? p.filters : 1) * taps();
    const float* w =
        p.w + (task.group * p.channels * p.filters * taps() + task.filter * by_filter + first * by_channel);
    stage<Threads>(
        thread, buffer + inputs(), w, {1, 0, 0}, {task.filters, 1, by_filter}, channels * taps(), [&](int i) {
          const int channel = i / taps(), tap = i - channel * taps();
          return Place{i * pitch_of(tile.octets), channel * by_channel + (p.turned ? taps() - 1 - tap : tap)};
        });
  }

  NNCONV_INLINE void accumulate(Item& item, int channels, const float* buffer) const {
    const int height = p.kernel_height, tap_step = pitch_of(tile.octets);
    const int skipped = input_plane() - height * pitch();  // From a filter's last row to the next channel's first.
    const int row_step = tile.splits % height, x_step = tile.splits * pitch() + tile.splits / height * skipped;
    int row = item.split % height;
    const float* x = buffer + item.image * tile.chunk * input_plane() + item.pixel;
    x += item.split * pitch() + item.split / height * skipped;
    const float* w = buffer + inputs() + item.filter + item.split * kWidth * tap_step;
    for (int i = item.split; i < channels * height; i += tile.splits) {
      const auto pixels = Floats<kRun + 4>::read(x);
      NNCONV_UNROLL
      for (int tap = 0; tap < kWidth; ++tap) {
        const auto weights = Floats<kRun>::read(w + tap * tap_step);
        NNCONV_UNROLL
        for (int f = 0; f < kRun; ++f) {
          NNCONV_UNROLL
          for (int k = 0; k < kRun; ++k) item.sums[f].at[k] += weights.at[f] * pixels.at[k + tap];
        }
      }
      w += tile.splits * kWidth * tap_step, x += x_step, row += row_step;
      if (row >= height) row -= height, x += skipped;
    }
  }

  // Consecutive maps of one image, which a thread finishes together. Those from `count` on do not exist.
  static constexpr int kStack = 4;
  struct Stack {
    const float* held;
    int64_t index;  // Among all maps of the batch.
    int count;
    float biases[kStack];
  };

  // Calls visit(stack) for those that `spread` gives a thread.
  template <class Visit>
  NNCONV_INLINE void each_stack(const Task& task, const float* held, int first, int step, Visit visit) const {
    NNCONV_ROLLED
    for (int f = first * kStack; f < task.filters; f += step * kStack) {
      const int filter = task.group * p.filters + task.filter + f;
      Stack stack{held + f * map(), task.image * p.groups * p.filters + filter, task.filters - f, {}};
      NNCONV_UNROLL
      for (int k = 0; k < kStack; ++k) stack.biases[k] = p.bias && k < stack.count ? p.bias[filter + k] : 0;
      NNCONV_ROLLED
      for (int image = 0; image < task.images; ++image) {
        visit(stack);
        stack.held += tile.octets * kRun * map(), stack.index += p.groups * p.filters;
      }
    }
  }

  NNCONV_INLINE float value(const Stack& stack, int k, int place) const {
    return stack.held[k * map() + place] + stack.biases[k];
  }

  template <class Get>
  static NNCONV_INLINE void write(const Stack& stack, float* to, int floats, int place, Get get) {
    to += stack.index * floats + place;
    NNCONV_UNROLL
    for (int k = 0; k < kStack; ++k) {
      if (k < stack.count) to[k * floats] = get(k);
    }
  }

  NNCONV_INLINE void write_maps(const Task& task, int thread, const float* held, float* to) const {
    const int width = p.across.size;
    const float floor = p.rectified ? 0 : -INFINITY;
    spread(thread, lesser(tile.rows, p.down.size - task.row) * width, [&](int i, int first, int step) {
      const int place = i / width * pitch() + i % width;
      each_stack(task, held, first, step, [&](const Stack& stack) {
        write(stack, to, p.down.size * width, task.row * width + i,
              [&](int k) { return greater(value(stack, k, place), floor); });
      });
    });
  }

  template <bool kMaximum>
  NNCONV_INLINE void pool(const Task& task, int thread, const float* held) const {
    const int width = p.across.outputs, outputs = p.down.outputs * width;
    const float floor = p.rectified ? 0 : -INFINITY;
    spread(thread, lesser(tile.pooled_rows, p.down.outputs - task.pooled_row) * width, [&](int i, int first, int step) {
      const int row = task.pooled_row + i / width, column = i % width, output = row * width + column;
      const int top = p.down.first_pixel(row), bottom = p.down.end_pixel(row);
      const int left = p.across.first_pixel(column), right = p.across.end_pixel(column);
      const float share = kMaximum ? 1 : p.shares[output];
      each_stack(task, held, first, step, [&](const Stack& stack) {
        float results[kStack];
        int winners[kStack];
        NNCONV_UNROLL
        for (int k = 0; k < kStack; ++k) results[k] = kMaximum ? floor : 0, winners[k] = -1;
        NNCONV_ROLLED
        for (int r = top; r < bottom; ++r) {
          NNCONV_ROLLED
          for (int c = left; c < right; ++c) {
            NNCONV_UNROLL
            for (int k = 0; k < kStack; ++k) {
              const float v = value(stack, k, (r - task.row) * pitch() + c);
              if (!kMaximum) results[k] += greater(v, floor);
              if (kMaximum && (v > results[k] || v != v)) results[k] = v, winners[k] = r * p.across.size + c;
            }
          }
        }
        write(stack, p.y, outputs, output, [&](int k) { return results[k] * share; });
        if (kMaximum) write(stack, p.routes, outputs, output, [&](int k) { return same_bits<float>(winners[k]); });
      });
    });
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t index) const {
    using Threads = typename Team::Threads;
    const Task task = locate(index);
    typename Threads::template Private<Item> items;
    Threads::all([&](int thread) { items[thread] = item_of(thread); });
    pipeline(
        team, parts_of(p.channels, tile.chunk), buffer(),
        [&](int thread, int chunk, float* to) { load<Threads>(task, thread, chunk * tile.chunk, to); },
        [&](int thread, int chunk, const float* from) {
          if (items[thread].split >= tile.splits) return;
          accumulate(items[thread], lesser(tile.chunk, p.channels - chunk * tile.chunk), from);
        });
    Threads::all([&](int thread) {
      const Item& item = items[thread];
      if (item.split >= tile.splits) return;
      float* to = team.scratch + item.split * maps() + (item.image * tile.octets * kRun + item.filter) * map();
      NNCONV_UNROLL
      for (int f = 0; f < kRun; ++f) item.sums[f].write(to + f * map() + item.pixel);
    });
    add_splits(team, tile.splits, maps());
    Threads::all([&](int thread) {
      if (p.is_maximum) return pool<true>(task, thread, team.scratch);
      p.shares ? pool<false>(task, thread, team.scratch) : write_maps(task, thread, team.scratch, p.y);
      if (p.rectified) write_maps(task, thread, team.scratch, p.routes);
    });
  }

  int64_t tasks() const { return divide_up(p.batch, tile.images) * p.groups * filter_tiles() * bands(); }
  int scratch() const { return greater(lesser(parts_of(p.channels, tile.chunk), 2) * buffer(), tile.splits * maps()); }

  // For one thread of a task, roughly.
  int64_t instructions() const {
    const int64_t chunks = parts_of(p.channels, tile.chunk), copies = 6 * buffer() / kBlockThreads;
    const int64_t sums = parts_of(tile.chunk * p.kernel_height, tile.splits) * (kRun * kRun * kWidth + 30);
    const int pooled = tile.images * tile.octets * kRun * tile.pooled_rows * p.across.outputs;
    return chunks * (sums + copies + 250) + 2 * copies + 800 +
           parts_of(pooled, kBlockThreads) * (8 * p.down.kernel * p.across.kernel + 10);
  }

  // Picks the quickest tile that fits `room` floats. False if none does.
  bool choose_tile(int room, int processors) {
    CorrelationTile best{};
    int64_t least = INT64_MAX;
    for (int count = 1; count <= p.down.outputs; count = next_parts(p.down.outputs, count)) {
      const int pooled_rows = parts_of(p.down.outputs, count);
      const int rows = lesser((pooled_rows - 1) * p.down.stride + p.down.kernel, p.down.size);
      for (int octets = 1; (octets - 1) * kRun < p.filters; octets *= 2) {
        for (int images = 1; images <= p.batch && images * octets * rows * runs() <= kBlockThreads; images *= 2) {
          tile = {images, octets, pooled_rows, rows, 1, 1};
          const int most = lesser(room / 2 / buffer(), p.channels);
          if (most == 0 || maps() > room) continue;
          for (tile.chunk = parts_of(p.channels, parts_of(p.channels, most));; tile.chunk = parts_of(tile.chunk, 2)) {
            tile.splits = lesser(kBlockThreads / (images * octets * rows * runs()), room / maps());
            tile.splits = lesser(tile.splits, tile.chunk * p.kernel_height);
            const int64_t time = time_of(tasks(), instructions(), processors);
            if (time < least) least = time, best = tile;
            if (tile.chunk <= 4) break;
          }
        }
      }
    }
    tile = best;
    return least < INT64_MAX;
  }
};

}  // namespace nnconv::NNCONV_TARGET
