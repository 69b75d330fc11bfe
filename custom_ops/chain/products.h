// Convolutions, dense and local layers. Outputs that have the same taps on the image form one product.
//
// Weights are (blocks of filters, kh, kw, channels or words, kBlock), and a local layer has those for each position.
#pragma once

#include "chain/signs.h"

namespace nnconv::NNCONV_TARGET {

// Lists are written this many pairs at a time, and need that much room after their end.
constexpr int kListedAtOnce = 4;

// Both offsets advance evenly. Neither is negative, so one 64-bit addition serves the pair.
inline void list_steps(Pair* to, int count, int64_t first, int64_t first_step, int64_t second, int64_t second_step) {
  const auto joined = [](int64_t a, int64_t b) {
    return same_bits<uint64_t>(Pair{static_cast<int>(a), static_cast<int>(b)});
  };
  const uint64_t step = joined(first_step, second_step);
  uint64_t pairs[kListedAtOnce];
  for (int k = 0; k < kListedAtOnce; ++k) pairs[k] = joined(first, second) + k * step;
  for (int i = 0; i < count; i += kListedAtOnce) {
    memcpy(to + i, pairs, sizeof pairs);
    for (uint64_t& pair : pairs) pair += kListedAtOnce * step;
  }
}

class Products {
 public:
  static int64_t scratch(const Stage& stage) {
    return (stage.geometry.depth() + kListedAtOnce) * sizeof(Pair) / sizeof(float);
  }

  explicit Products(const Part& part)
      : part_(part),
        g_(part.stage.geometry),
        of_signs_(part.stage.kind == StageKind::kSignConv),
        terms_(of_signs_ ? divide_up(g_.channels, kSignsInWord) : g_.channels),
        panel_(g_.taps() * terms_ * kBlock),
        group_blocks_(count_blocks(g_.filters)) {}

  void run() {
    each_run(g_.down, [&](Range all_rows, Range down) {
      const Range rows{greater(all_rows.begin, part_.rows.begin), lesser(all_rows.end, part_.rows.end)};
      if (rows.begin >= rows.end) return;
      each_run(g_.across, [&](Range columns, Range across) { rectangle(rows, columns, down, across); });
    });
  }

 private:
  void rectangle(Range rows, Range columns, Range down, Range across) {
    list_taps(down, across);
    const Source x = part_.x;
    const int64_t first =
        first_pixel(g_.down, rows.begin, down) * g_.across.size + first_pixel(g_.across, columns.begin, across);
    // Without taps nothing is read, and the pixels would lie outside the image.
    const int64_t x_row = depth_.count ? g_.down.stride * g_.across.size * x.pixel : 0;
    const int64_t x_column = depth_.count ? g_.across.stride * x.pixel : 0, pitch = part_.stage.pitch;
    const auto input = [&](int64_t image, int64_t row, int64_t column) {
      return image * x.image + first * x.pixel + (row - rows.begin) * x_row + (column - columns.begin) * x_column;
    };
    Pair pairs[kPixelsAtOnce + kListedAtOnce];
    List pixels{pairs};
    if (part_.stage.kind == StageKind::kLocal) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          for (int64_t image = 0; image < part_.images; ++image) {
            pixels.add(input(image, row, column), part_.result(image, row, column));
          }
          flush(pixels, part_.weights() + (row * g_.across.outputs + column) * g_.groups * group_blocks_ * panel_);
          pixels.count = 0;
        }
      }
      return;
    }
    const auto line = [&](int64_t length, int64_t from, int64_t from_step, int64_t to, int64_t to_step) {
      for (int64_t done = 0; done < length;) {
        const int count = static_cast<int>(lesser<int64_t>(length - done, kPixelsAtOnce - pixels.count));
        list_steps(pairs + pixels.count, count, from + done * from_step, from_step, to + done * to_step, to_step);
        done += count, pixels.count += count;
        if (pixels.count == kPixelsAtOnce) flush(pixels, part_.weights()), pixels.count = 0;
      }
    };
    const int64_t width = columns.end - columns.begin, y_row = g_.across.outputs * pitch;
    for (int64_t image = 0; image < part_.images; ++image) {
      const int64_t from = input(image, rows.begin, columns.begin), to = part_.result(image, rows.begin, columns.begin);
      if (width == 1) line(rows.end - rows.begin, from, x_row, to, y_row);
      for (int64_t i = 0; width > 1 && i < rows.end - rows.begin; ++i) {
        line(width, from + i * x_row, x_column, to + i * y_row, pitch);
      }
    }
    flush(pixels, part_.weights());
  }

  void list_taps(Range down, Range across) {
    Pair* next = reinterpret_cast<Pair*>(part_.scratch);
    const int terms = static_cast<int>(terms_);
    for (int64_t i = down.begin; i < down.end; ++i) {
      for (int64_t j = across.begin; j < across.end; ++j, next += terms) {
        const int64_t pixel =
            (i - down.begin) * g_.down.dilation * g_.across.size + (j - across.begin) * g_.across.dilation;
        list_steps(next, terms, pixel * part_.x.pixel, part_.x.channel, (i * g_.across.kernel + j) * terms * kBlock,
                   kBlock);
      }
    }
    const int64_t taps = (down.end - down.begin) * (across.end - across.begin);
    depth_ = {reinterpret_cast<Pair*>(part_.scratch), static_cast<int>(taps * terms)};
    signs_ = static_cast<float>(taps * g_.channels);
  }

  NNCONV_NOINLINE void flush(List pixels, const float* w) const {
    constexpr int64_t kBlocksAtOnce = 256 / kBlock;  // Their results stay in the cache for the steps.
    for (int64_t block = part_.blocks.begin; pixels.count && block < part_.blocks.end;) {
      const int64_t group = block / group_blocks_;
      const int64_t end = lesser(lesser((group + 1) * group_blocks_, part_.blocks.end), block + kBlocksAtOnce);
      const float* x = part_.x.data + group * g_.channels * part_.x.channel;
      const Operands m{x, w + block * panel_, part_.y + block * kBlock, static_cast<int>(end - block), panel_, kBlock};
      of_signs_ ? multiply_signs(m, pixels, depth_, signs_) : multiply(m, pixels, depth_, Result::kStored);
      finish(part_, pixels, {block, end});
      block = end;
    }
  }

  const Part& part_;
  const ConvGeometry g_;
  const bool of_signs_;
  const int64_t terms_, panel_, group_blocks_;
  List depth_{};
  float signs_ = 0;
};

}  // namespace nnconv::NNCONV_TARGET
