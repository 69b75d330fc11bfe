// Scattered matrix products on the CPU. Vectors run along the columns of b; a is read in place, one float at a time.
#pragma once

#include "devices/backend.h"
#include "kernels/local.h"

namespace nnconv::NNCONV_TARGET {

constexpr int kTileRows = 6;        // With two vectors a row, twelve accumulators hide the latency of a multiply-add.
constexpr int kPanel = 2 * kBlock;  // Columns in a tile.
constexpr int kTaskColumns = 128;

inline void list_offsets(const Axis& axis, Offsets* offsets) {
  for (int64_t o = 0; o < axis.outer.count; ++o) {
    for (int64_t m = 0; m < axis.middle.count; ++m) {
      for (int64_t i = 0; i < axis.inner.count; ++i) *offsets++ = axis.at(o, m, i);
    }
  }
}

// Writes the first `count` floats of `sums`, `step` apart.
template <int kVectors>
void scatter(const Vector (&sums)[kVectors], int64_t count, float* c, int64_t step) {
  float values[kVectors * kBlock];
  NNCONV_UNROLL
  for (int v = 0; v < kVectors; ++v) store(values + v * kBlock, sums[v]);
  if (step == 1 && count >= kVectors * kBlock) {
    memcpy(c, values, sizeof values);
  } else {
    for (int64_t j = 0; j < lesser<int64_t>(count, kVectors * kBlock); ++j) c[j * step] = values[j];
  }
}

// One row, straight from b: at a small batch the time goes into reading the weights, and packing would double it.
// Takes kVectors at a time for as long as they fit, then fewer.
template <int kVectors>
void multiply_row(const Product& p, const Offsets* depth, Offsets row, int64_t column) {
  const int64_t count = p.depth.count();
  for (; column + kVectors * kBlock <= p.columns.count; column += kVectors * kBlock) {
    Vector sums[kVectors] = {};
    for (int64_t k = 0; k < count; ++k) {
      const float a = p.a[row.first + depth[k].first];
      const float* b = p.b + depth[k].second + column;
      NNCONV_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] += a * load<Vector>(b + v * kBlock);
    }
    scatter(sums, kVectors * kBlock, p.c + row.second + column * p.columns.step.second, p.columns.step.second);
  }
  if (column == p.columns.count) return;
  if constexpr (kVectors > 1) {
    multiply_row<kVectors / 2>(p, depth, row, column);
  } else {
    multiply_row<1>(p, depth, row, p.columns.count - kBlock);
  }
}

// Copies b into panels of kPanel columns, each contiguous along the depth and filled up with zeros.
inline void pack(const Product& p, const Offsets* depth, float* panels) {
  const int64_t count = p.depth.count(), step = p.columns.step.first;
  // Where the depth's innermost loop strides far through b, the other loops go first: they stay in one cache line.
  const int64_t passes = step == 1 ? 1 : p.depth.inner.count;
  for (int64_t column = 0; column < p.columns.count; column += kPanel, panels += count * kPanel) {
    const int64_t width = lesser<int64_t>(kPanel, p.columns.count - column);
    if (width < kPanel) memset(panels, 0, count * kPanel * sizeof(float));
    for (int64_t pass = 0; pass < passes; ++pass) {
      for (int64_t k = pass; k < count; k += passes) {
        const float* b = p.b + depth[k].second + column * step;
        float* row = panels + k * kPanel;
        if (width < kPanel) {
          for (int64_t j = 0; j < width; ++j) row[j] = b[j * step];
        } else if (step == 1) {
          memcpy(row, b, kPanel * sizeof(float));
        } else {
          for (int j = 0; j < kPanel; ++j) row[j] = b[j * step];
        }
      }
    }
  }
}

template <int kRows>
void multiply_rows(const Product& p, const Offsets* depth, const Offsets* rows, const float* panels) {
  const int64_t count = p.depth.count(), step = p.columns.step.second;
  const float* a[kRows];
  for (int r = 0; r < kRows; ++r) a[r] = p.a + rows[r].first;
  for (int64_t column = 0; column < p.columns.count; column += kPanel) {
    Vector sums[kRows][2] = {};
    for (int64_t k = 0; k < count; ++k, panels += kPanel) {
      const Vector left = load<Vector>(panels), right = load<Vector>(panels + kBlock);
      const int64_t offset = depth[k].first;
      NNCONV_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums[r][0] += a[r][offset] * left;
        sums[r][1] += a[r][offset] * right;
      }
    }
    NNCONV_UNROLL
    for (int r = 0; r < kRows; ++r)
      scatter(sums[r], p.columns.count - column, p.c + rows[r].second + column * step, step);
  }
}

// A task is up to kTaskColumns columns of one product.
template <class Problem>
struct VectorProducts {
  Problem problem;
  ProductSizes sizes;

  // Floats that the lists of offsets take, in whole cache lines.
  int64_t lists() const { return divide_up((sizes.rows + sizes.depth) * sizeof(Offsets), 64) * 16; }

  Plan plan() const {
    const int64_t columns = divide_up(lesser<int64_t>(sizes.columns, kTaskColumns), kPanel) * kPanel;
    return {sizes.count * divide_up(sizes.columns, kTaskColumns), lists() + sizes.depth * columns,
            sizes.depth * columns * divide_up(sizes.rows, 4)};
  }

  template <class Team>
  void operator()(Team& team, int64_t task) const {
    Product p = product(problem, task % sizes.count);
    const int64_t column = task / sizes.count * kTaskColumns, count = p.rows.count();
    p.b += column * p.columns.step.first;
    p.c += column * p.columns.step.second;
    p.columns.count = lesser<int64_t>(kTaskColumns, p.columns.count - column);

    Offsets* rows = reinterpret_cast<Offsets*>(team.scratch);
    Offsets* depth = rows + count;
    list_offsets(p.rows, rows);
    list_offsets(p.depth, depth);
    if (count <= 3 && p.columns.step.first == 1 && p.columns.count >= kBlock) {
      for (int64_t row = 0; row < count; ++row) multiply_row<8>(p, depth, rows[row], 0);
      return;
    }
    float* panels = team.scratch + lists();
    pack(p, depth, panels);
    int64_t row = 0;
    for (; row + kTileRows <= count; row += kTileRows) multiply_rows<kTileRows>(p, depth, rows + row, panels);
    for (; row + 2 <= count; row += 2) multiply_rows<2>(p, depth, rows + row, panels);
    if (row < count) multiply_rows<1>(p, depth, rows + row, panels);
  }
};

}  // namespace nnconv::NNCONV_TARGET
