// The stages that only move elements. They clear a pixel's spare lanes, which might otherwise hold slow subnormals.
#pragma once

#include "chain/part.h"

namespace nnconv::NNCONV_TARGET {

inline void import_images(const Part& part) {
  const int64_t channels = part.stage.channels(), pixels = part.stage.geometry.pixels(), pitch = part.stage.pitch;
  const int64_t width = part.stage.geometry.across.size, count = (part.rows.end - part.rows.begin) * width;
  each_row(part, [&](int64_t image, int64_t row) {
    if (row > part.rows.begin) return;
    const float* x = part.x.data + image * part.x.image + row * width;
    float* y = part.y + part.result(image, row, 0);
    for (int64_t c = 0; c < pitch; c += kBlock) to_lanes(x + c * pixels, pixels, channels - c, count, y + c, pitch);
  });
}

inline void export_images(const Part& part) {
  const int64_t channels = part.stage.channels(), pixels = part.stage.geometry.pixels();
  each_row(part, [&](int64_t image, int64_t) {
    const float* x = part.x.data + image * part.x.image;
    float* y = part.y + image * part.y_image;
    if (part.stage.output < 0) store(y + part.stage.pitch - kBlock, Vector{});
    if (pixels == 1) memcpy(y, x, channels * sizeof(float));
    for (int64_t c = 0; pixels > 1 && c < channels; c += kBlock) {
      from_lanes(x + c, channels - c, pixels, y + c * pixels, part.x.pixel);
    }
  });
}

inline void gather_pieces(const Part& part) {
  const int64_t width = part.stage.geometry.across.outputs, pitch = part.stage.pitch;
  const Piece *const pieces = part.turn.chain.pieces + part.stage.first_piece, *const end = pieces + part.stage.pieces;
  each_row(part, [&](int64_t image, int64_t row) {
    float* const y = part.y + part.result(image, row, 0);
    int64_t filled = 0;
    for (const Piece* piece = pieces; piece != end; filled += piece++->count) {
      const Source source = part.turn.source(piece->source);
      const float* x = source.data + image * source.image + row * width * source.pixel + piece->first;
      for (int64_t column = 0; column < width; ++column) {
        memcpy(y + column * pitch + filled, x + column * source.pixel, piece->count * sizeof(float));
      }
    }
    for (int64_t column = 0; filled < pitch && column < width; ++column)
      clear(y + column * pitch + filled, pitch - filled);
  });
}

}  // namespace nnconv::NNCONV_TARGET
