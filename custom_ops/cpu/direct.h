// A convolution and its gradients as plain sums of products, for a few images of one group.
//
// The outputs fall into rectangles within which the same taps meet the image. Each is one product, without the padding.
#pragma once

#include "cpu/multiply.h"
#include "kernels/problems.h"

namespace nnconv::NNCONV_TARGET {

constexpr int64_t kCachedFloats = 80 << 10;

// begin, ..., end - 1
struct Range {
  int64_t begin, end;

  bool operator==(const Range& other) const { return begin == other.begin && end == other.end; }
};

// The taps of one output that meet the image.
inline Range taps_of(const Slide& s, int64_t output) {
  const int64_t corner = output * s.stride - s.pad;
  const auto reach = [&](int64_t pixels) {
    return pixels <= 0 ? 0 : s.dilation == 1 ? pixels : divide_up(pixels, s.dilation);
  };
  const int64_t begin = reach(-corner), end = lesser(reach(s.size - corner), s.kernel);
  return begin < end ? Range{begin, end} : Range{0, 0};
}

// The first pixel that an output reads along one axis.
inline int64_t first_pixel(const Slide& s, int64_t output, Range taps) {
  return taps.end ? output * s.stride - s.pad + taps.begin * s.dilation : 0;
}

// Calls visit(outputs, taps) for each run of outputs that have the same taps.
template <class Visit>
void each_run(const Slide& s, Visit visit) {
  for (int64_t begin = 0, end = 1; begin < s.outputs; begin = end++) {
    const Range taps = taps_of(s, begin);
    while (end < s.outputs && taps_of(s, end) == taps) ++end;
    visit(Range{begin, end}, taps);
  }
}

// How many images to convolve at once: enough to fill the tiles of a corner, if the second-level cache holds them.
inline int images_in_cache(const ConvGeometry& g) {
  const int64_t floats = (count_blocks(g.channels) * g.pixels() + count_blocks(g.filters) * g.positions()) * kBlock;
  return static_cast<int>(lesser<int64_t>(greater<int64_t>(kCachedFloats / floats, 1), 8));
}

class Direct {
 public:
  Direct(const ConvGeometry& g, int images, Arena& arena)
      : g_(g), positions_(arena.take<Pair>(images * g.positions())), taps_(arena.take<Pair>(g.depth() + g.filters)) {}

  // w is (filter blocks, channels, kh, kw, kBlock).
  void forward(Planes x, const float* w, Planes maps, int images) const {
    each_rectangle(x, maps, images, [&](List positions, Range down, Range across) {
      multiply({x.data, w, maps.data, count_blocks(g_.filters), g_.depth() * kBlock, maps.block_step}, positions,
               list_taps(x, down, across), Result::kStored);
    });
  }

  // Adds to dw, which is laid out like forward's w.
  void weight_gradient(Planes x, Planes dmaps, float* dw, int images) const {
    each_rectangle(x, dmaps, images, [&](List positions, Range down, Range across) {
      multiply({x.data, dmaps.data, dw, count_blocks(g_.filters), dmaps.block_step, g_.depth() * kBlock},
               list_taps(x, down, across), positions, Result::kAdded);
    });
  }

  // Adds to dx, one tap at a time. w is (kh, kw, channel blocks, filters, kBlock), with the taps a skewed distance
  // apart.
  void input_gradient(Planes dmaps, const float* w, Planes dx, int images) const {
    const int blocks = count_blocks(g_.channels);
    List filters{taps_};
    for (int f = 0; f < g_.filters; ++f) filters.add(dmaps.offset(f), f * kBlock);
    each_rectangle(dx, dmaps, images, [&](List positions, Range down, Range across) {
      for (Pair* p = positions.pairs; p != positions.pairs + positions.count; ++p) *p = {p->second, p->first};
      for (int64_t i = down.begin; i < down.end; ++i) {
        for (int64_t j = across.begin; j < across.end; ++j) {
          const float* tap = w + (i * g_.across.kernel + j) * skewed(blocks * g_.filters * kBlock);
          float* shifted = dx.data + distance(i - down.begin, j - across.begin);
          multiply({dmaps.data, tap, shifted, blocks, g_.filters * kBlock, dx.block_step}, positions, filters,
                   Result::kAdded);
        }
      }
    });
  }

 private:
  // In x, between taps.
  int64_t distance(int64_t rows, int64_t columns) const {
    return (rows * g_.down.dilation * g_.across.size + columns * g_.across.dilation) * kBlock;
  }

  // Calls visit(positions, taps down, taps across). A position is the pixel of its first tap in x, and its own in maps.
  template <class Visit>
  void each_rectangle(Planes x, Planes maps, int images, Visit visit) const {
    each_run(g_.down, [&](Range rows, Range down) {
      each_run(g_.across, [&](Range columns, Range across) {
        List positions{positions_};
        for (int image = 0; image < images; ++image) {
          for (int64_t row = rows.begin; row < rows.end; ++row) {
            const int64_t in = image * x.image_step + first_pixel(g_.down, row, down) * g_.across.size * kBlock;
            const int64_t out = image * maps.image_step + row * g_.across.outputs * kBlock;
            for (int64_t column = columns.begin; column < columns.end; ++column) {
              positions.add(in + first_pixel(g_.across, column, across) * kBlock, out + column * kBlock);
            }
          }
        }
        visit(positions, down, across);
      });
    });
  }

  // With their offsets in x and in the weights.
  List list_taps(Planes x, Range down, Range across) const {
    List taps{taps_};
    for (int64_t i = down.begin; i < down.end; ++i) {
      for (int64_t j = across.begin; j < across.end; ++j) {
        taps.add(distance(i - down.begin, j - across.begin), (i * g_.across.kernel + j) * kBlock);
      }
    }
    const int each = taps.count;
    for (int c = 1; c < g_.channels; ++c) {
      const int64_t in = x.offset(c), weight = c * g_.taps() * kBlock;
      for (int k = 0; k < each; ++k) taps.add(taps_[k].first + in, taps_[k].second + weight);
    }
    return taps;
  }

  const ConvGeometry g_;
  Pair *positions_, *taps_;
};

}  // namespace nnconv::NNCONV_TARGET
