// A Chain node's attributes as checked stages. nnconv/exporters/onnx/native/chain/ writes them.
//
// Stage i is described by the attributes whose names begin with "i.", and its step j by those that begin with "i.j.".
#pragma once

#include "chain/chain.h"
#include "ort/node.h"

namespace nnconv {

struct ChainStages {
  explicit ChainStages(const Attributes& attributes);

  int lanes;
  int64_t input_floats, constant_count;
  std::vector<Stage> stages;
  std::vector<Step> steps;
  std::vector<Piece> pieces;
  std::vector<Shape> outputs;  // Of one sample.

 private:
  void add_stage(const Attributes& stage);
  void add_window(StageKind kind, const Shape& image, const Attributes& stage);
  void add_norm(StageKind kind, const Shape& image, const Attributes& stage);
  void add_export(const Shape& image, const Attributes& stage);
  void add_pieces(const Shape& image, const Attributes& stage);
  void add_step(const Attributes& step);
  void connect(const Shape& image, int source);

  Stage& add(StageKind kind, const ConvGeometry& g, int64_t cycles);
  const Stage& earlier(int64_t index, bool of_signs = false) const;
  int64_t plane_floats(int64_t source) const;
  int64_t constants(const Attributes& owner, int64_t floats) const;
};

}  // namespace nnconv
