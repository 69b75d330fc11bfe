// What the convolution kernels share: how a block's threads divide planes among them, and copy them to shared memory.
#pragma once

#include "devices/backend.h"
#include "kernels/lanes.h"

namespace nnconv::NNCONV_TARGET {

constexpr int kBlockThreads = 256;

// A thread's arithmetic takes this many neighbours in a row, for as many filters.
constexpr int kRun = 8;

// Floats for one block, of which a multiprocessor then holds two.
constexpr int64_t kHalfOfShared = 28000;

// A row of runs has four more floats, which the widest kernel reads and which spread the rows over the memory banks.
NNCONV_INLINE int pitch_of(int runs) { return runs * kRun + 4; }

NNCONV_INLINE int parts_of(int count, int step) { return (count + step - 1) / step; }

// The least count above `parts` that leaves smaller parts.
inline int next_parts(int count, int parts) {
  return parts < count ? parts_of(count, parts_of(count, parts) - 1) : count + 1;
}

// Of a convolution's input and filters, and the pads before its first row and column.
struct ConvSizes {
  int64_t batch;
  int groups, channels, filters;  // In each group.
  int height, width, kernel_height, top, left;
};

// Floats that move between shared memory and registers four at a time.
template <int kCount>
struct alignas(16) Floats {
  float at[kCount];

  static NNCONV_INLINE Floats read(const float* from) { return *reinterpret_cast<const Floats*>(from); }
  NNCONV_INLINE void write(float* to) const { *reinterpret_cast<Floats*>(to) = *this; }
};

template <class Team>
NNCONV_INLINE void clear_scratch(Team& team, int floats) {
  team.each(0, floats / 4, [&](float, int i) { Floats<4>{}.write(team.scratch + 4 * i); });
}

// Calls visit(position, plane, step), which is to take that position of every step-th plane from `plane` on. So what
// depends on the position alone is worked out once.
template <class Visit>
NNCONV_INLINE void spread(int thread, int positions, Visit visit) {
  if (positions <= 0) return;
  const int step = greater(kBlockThreads / positions, 1), plane = thread / positions;
  if (plane >= step) return;
  for (int position = thread - plane * positions; position < positions; position += kBlockThreads) {
    visit(position, plane, step);
  }
}

// Along one axis of a copy.
struct Stride {
  int count, to;
  int64_t from;
};

struct Place {
  int to, from;
};

// Starts to copy planes of several images. They have arrived after Threads::await_copies() and the next barrier.
template <class Threads, class Locate>
NNCONV_INLINE void stage(int thread, float* to, const float* from, Stride images, Stride planes, int positions,
                         Locate locate) {
  spread(thread, positions, [&](int position, int first, int step) {
    const Place place = locate(position);
    NNCONV_ROLLED
    for (int image = 0; image < images.count; ++image) {
      float* target = to + (image * images.to + first * planes.to + place.to);
      const float* source = from + (image * images.from + first * planes.from + place.from);
      const auto next = [&] {
        Threads::copy(target, source);
        target += step * planes.to, source += step * planes.from;
      };
      int plane = first;
      for (; plane + 3 * step < planes.count; plane += 4 * step) next(), next(), next(), next();
      NNCONV_ROLLED
      for (; plane < planes.count; plane += step) next();
    }
  });
}

// The rows of an input that a band of a correlation's output reads, as they lie in shared memory among zeros.
struct Band {
  int rows, columns, pitch, width, to, from;

  // The band's first window starts at the pixel (top, left), which may lie outside the image.
  NNCONV_INLINE Band(int height, int image_width, int top, int left, int held_rows, int held_pitch)
      : rows(greater(lesser(top + held_rows, height) - greater(top, 0), 0)),
        columns(greater(lesser(left + held_pitch, image_width) - greater(left, 0), 0)),
        pitch(held_pitch),
        width(image_width),
        to(greater(-top, 0) * pitch + greater(-left, 0)),
        from(greater(top, 0) * width + greater(left, 0)) {}

  NNCONV_INLINE int positions() const { return rows * columns; }

  NNCONV_INLINE Place operator()(int position) const {
    const int row = position / columns, column = position - row * columns;
    return {to + row * pitch + column, from + row * width + column};
  }
};

// Calls load(thread, chunk, buffer) for the next chunk while use(thread, chunk, buffer) works on this one.
template <class Team, class Load, class Use>
NNCONV_INLINE void pipeline(Team& team, int chunks, int buffer, Load load, Use use) {
  clear_scratch(team, lesser(chunks, 2) * buffer);
  for (int chunk = -1; chunk < chunks; ++chunk) {
    Team::Threads::all([&](int thread) {
      if (chunk + 1 < chunks) load(thread, chunk + 1, team.scratch + (chunk + 1) % 2 * buffer);
      if (chunk >= 0) use(thread, chunk, team.scratch + chunk % 2 * buffer);
      Team::Threads::await_copies();
    });
  }
}

// Adds `count` arrays of `floats` each into the first.
template <class Team>
NNCONV_INLINE void add_splits(Team& team, int count, int floats) {
  if (count == 1) return;
  team.each(0, floats / 4, [&](float, int i) {
    auto sums = Floats<4>::read(team.scratch + 4 * i);
    for (int split = 1; split < count; ++split) {
      const auto more = Floats<4>::read(team.scratch + split * floats + 4 * i);
      NNCONV_UNROLL
      for (int k = 0; k < 4; ++k) sums.at[k] += more.at[k];
    }
    sums.write(team.scratch + 4 * i);
  });
}

// A rough time for tasks of that many instructions a thread. A block that is alone hides less latency.
inline int64_t time_of(int64_t tasks, int64_t instructions, int processors) {
  const int64_t each = divide_up(tasks, processors);
  return instructions * (each == 1 ? 9 : 8 * each);
}

}  // namespace nnconv::NNCONV_TARGET
