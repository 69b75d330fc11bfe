// Scattered matrix products on a GPU. A block makes one square tile of c, gathering a and b through shared memory.
#pragma once

#include "gpu/staging.h"
#include "kernels/local.h"

namespace nnconv::NNCONV_TARGET {

template <class Problem>
class BlockProducts {
 public:
  BlockProducts(const Problem& problem, const ProductSizes& sizes)
      : problem_(problem),
        count_(sizes.count),
        row_tiles_(divide_up(sizes.rows, kSide)),
        column_tiles_(divide_up(sizes.columns, kSide)) {}

  Plan plan() const {
    return {count_ * row_tiles_ * column_tiles_, sizeof(Shared) / sizeof(float), kSide * kSide * kDepth};
  }

  template <class Team>
  NNCONV_INLINE void operator()(Team& team, int64_t task) const {
    using Threads = typename Team::Threads;
    Shared& shared = *reinterpret_cast<Shared*>(team.scratch);
    // Neighbouring blocks take neighbouring positions, which read and write the same cache lines.
    const int64_t tile = task / count_, row = tile % row_tiles_ * kSide, column = tile / row_tiles_ * kSide;
    const Product p = product(problem_, task - tile * count_);
    if (row >= p.rows.count()) return;
    const int rows = static_cast<int>(lesser<int64_t>(kSide, p.rows.count() - row));
    const int columns = static_cast<int>(lesser<int64_t>(kSide, p.columns.count - column));

    typename Threads::template Private<Sums> sums;
    Threads::all([&](int thread) {
      sums[thread] = {};
      if (thread < rows) shared.rows[thread] = p.rows.at(row + thread);
    });
    for (int64_t first = 0; first < p.depth.count(); first += kDepth) {
      const int depth = static_cast<int>(lesser<int64_t>(kDepth, p.depth.count() - first));
      team.each(0, depth, [&](float, int k) { shared.depth[k] = p.depth.at(first + k); });
      Threads::all([&](int thread) {
        if (const int k = thread % kDepth; k < depth) {
          const float* a = p.a + shared.depth[k].first;
          for (int i = thread / kDepth; i < rows; i += kBlockThreads / kDepth)
            Threads::copy(&shared.a[k][i], a + shared.rows[i].first);
        }
        if (const int j = thread % kSide; j < columns) {
          const float* b = p.b + (column + j) * p.columns.step.first;
          for (int k = thread / kSide; k < depth; k += kBlockThreads / kSide)
            Threads::copy(&shared.b[k][j], b + shared.depth[k].second);
        }
        Threads::await_copies();
      });
      Threads::all([&](int thread) {
        const int i = thread / kHalf * 2, j = thread % kHalf * 2;
        if (i >= rows || j >= columns) return;
        Sums own = sums[thread];
        for (int k = 0; k < depth; ++k) {
          NNCONV_UNROLL
          for (int cell = 0; cell < 4; ++cell)
            own.values[cell] += shared.a[k][i + cell / 2] * shared.b[k][j + cell % 2];
        }
        sums[thread] = own;
      });
    }
    Threads::all([&](int thread) {
      NNCONV_UNROLL
      for (int cell = 0; cell < 4; ++cell) {
        const int i = thread / kHalf * 2 + cell / 2, j = thread % kHalf * 2 + cell % 2;
        if (i >= rows || j >= columns) continue;
        p.c[shared.rows[i].second + (column + j) * p.columns.step.second] = sums[thread].values[cell];
      }
    });
  }

 private:
  // The products are small and many, so small tiles are what fills the GPU. A thread makes two by two cells.
  static constexpr int kSide = 32, kHalf = kSide / 2, kDepth = 128;
  static_assert(kHalf * kHalf == kBlockThreads);

  struct Sums {
    float values[4];
  };

  struct alignas(16) Shared {
    Offsets rows[kSide], depth[kDepth];
    float a[kDepth][kSide + 2];  // The padding spreads a column over the memory banks.
    float b[kDepth][kSide];
  };

  Problem problem_;
  int64_t count_, row_tiles_, column_tiles_;
};

}  // namespace nnconv::NNCONV_TARGET
