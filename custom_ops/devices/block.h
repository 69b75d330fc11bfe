// A GPU as a device, apart from how its threads are started: cuda.cu does that, and emulated_cuda.cc imitates it.
#pragma once

#include "gpu/chain.h"
#include "gpu/conv_block.h"
#include "gpu/label_loss.h"
#include "gpu/product.h"
#include "gpu/signs.h"

namespace nnconv::NNCONV_TARGET {

// One block of threads. kernels/all.h describes the methods. `Threads::all(f)` calls f(thread) on every thread and then
// waits for them all; `Threads::Private<T>` is a T for each thread that lasts from one such call to the next.
// `Threads::copy(to, from)` starts to copy a float to shared memory, and `await_copies()` waits for the thread's own.
template <class BlockThreads>
struct BlockTeam {
  using Threads = BlockThreads;
  static constexpr bool kCopiesToCache = true;
  static constexpr int kInFlight = 8;  // Reads by each thread. One alone leaves most of the memory's bandwidth idle.

  float* scratch;

  // A thread's way through a grid, kBlockThreads cells at a time, without a division for each.
  struct Cursor {
    int row, column, row_step, column_step, columns;

    NNCONV_INLINE Cursor(int thread, int width)
        : row(thread / width),
          column(thread % width),
          row_step(kBlockThreads / width),
          column_step(kBlockThreads % width),
          columns(width) {}

    NNCONV_INLINE void advance() {
      column += column_step;
      const bool wraps = column >= columns;
      row += row_step + wraps;
      column -= wraps ? columns : 0;
    }
  };

  template <class Step>
  NNCONV_INLINE void each(int begin, int end, Step step) const {
    Threads::all([&](int thread) {
      for (int i = begin + thread; i < end; i += kBlockThreads) step(0.0f, i);
    });
  }

  template <class Step>
  NNCONV_INLINE void grid(int rows, int columns, Step step) const {
    Threads::all([&](int thread) {
      for (Cursor at(thread, columns); at.row < rows; at.advance()) step(0.0f, at.row, at.column);
    });
  }

  template <class Get, class Put>
  NNCONV_INLINE void move(int begin, int end, Get get, Put put) const {
    Threads::all([&](int thread) {
      for (int first = begin + thread; first < end; first += kInFlight * kBlockThreads) {
        float values[kInFlight];
        NNCONV_UNROLL
        for (int k = 0, i = first; k < kInFlight; ++k, i += kBlockThreads) values[k] = i < end ? get(0.0f, i) : 0.0f;
        NNCONV_UNROLL
        for (int k = 0, i = first; k < kInFlight; ++k, i += kBlockThreads) {
          if (i < end) put(i, values[k]);
        }
      }
    });
  }

  template <class Get, class Put>
  NNCONV_INLINE void gather(int rows, int columns, Get get, Put put) const {
    Threads::all([&](int thread) {
      for (Cursor to(thread, columns); to.row < rows;) {
        Cursor from = to;
        float values[kInFlight];
        NNCONV_UNROLL
        for (int k = 0; k < kInFlight; ++k, from.advance())
          values[k] = from.row < rows ? get(from.row, from.column) : 0.0f;
        NNCONV_UNROLL
        for (int k = 0; k < kInFlight; ++k, to.advance()) {
          if (to.row < rows) put(to.row, to.column, values[k]);
        }
      }
    });
  }

  NNCONV_INLINE Rows<int> cache(Rows<int64_t> rows, int count, int columns, float* to) const {
    gather(
        count, columns, [&](int row, int column) { return rows.at<float>(row, column); },
        [&](int row, int column, float value) { to[row * columns + column] = value; });
    return {to, columns};
  }
};

// `Launcher` has Threads, scratch_limit(), processors() and start<Team>(executor, kernel, plan).
template <class Launcher>
struct Gpu {
  using Team = BlockTeam<typename Launcher::Threads>;
  // Tiles that leave room for six or more blocks on a multiprocessor, so that some read while others compute.
  static constexpr int kTile = 4096;
  static constexpr int kChannelTile = 8192;
  static constexpr int kPixelRun = 64;

  const Executor& executor;

  int64_t scratch_limit() const { return Launcher::scratch_limit(); }
  int processors() const { return Launcher::processors(); }

  template <class Kernel>
  void run(const Kernel& kernel, const Plan& plan) const {
    if (plan.scratch > scratch_limit()) refuse_window();
    if (plan.tasks > 0) Launcher::template start<Team>(executor, kernel, plan);
  }

  template <class Problem>
  void multiply(const Problem& problem, const ProductSizes& sizes) const {
    const BlockProducts<Problem> kernel(problem, sizes);
    run(kernel, kernel.plan());
  }
};

}  // namespace nnconv::NNCONV_TARGET
