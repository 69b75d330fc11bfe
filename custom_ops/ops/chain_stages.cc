#include "ops/chain_stages.h"

#include <algorithm>
#include <map>

#include "ops/rules.h"

namespace nnconv {
namespace {

constexpr int kMostStages = 1 << 17;

const std::map<std::string, StageKind> kStages{
    {"Import", StageKind::kImport},     {"Export", StageKind::kExport},           {"Gather", StageKind::kGather},
    {"Conv", StageKind::kConv},         {"LocalConv", StageKind::kLocal},         {"Signs", StageKind::kSigns},
    {"SignConv", StageKind::kSignConv}, {"Depthwise", StageKind::kDepthwise},     {"MaxPool", StageKind::kMaxPool},
    {"SumPool", StageKind::kSumPool},   {"ChannelNorm", StageKind::kChannelNorm}, {"PixelNorm", StageKind::kPixelNorm},
    {"Softmax", StageKind::kSoftmax}};

const std::map<std::string, StepKind> kSteps{{"Add", StepKind::kAdd},
                                             {"Sub", StepKind::kSubtract},
                                             {"Mul", StepKind::kMultiply},
                                             {"Div", StepKind::kDivide},
                                             {"Clip", StepKind::kClip},
                                             {"LeakyRelu", StepKind::kLeaky},
                                             {"Abs", StepKind::kMagnitude},
                                             {"Tanh", StepKind::kTanh},
                                             {"Sigmoid", StepKind::kLogistic},
                                             {"Binarize", StepKind::kBinarize},
                                             {"FixedPointQuantize", StepKind::kFixed},
                                             {"Pow2Quantize", StepKind::kPower}};

const std::map<std::string, OperandKind> kOperands{
    {"pixel", OperandKind::kPixel}, {"image", OperandKind::kImage}, {"stage", OperandKind::kStage}};

template <class Kind>
Kind look_up(const std::map<std::string, Kind>& kinds, const std::string& name, const std::string& what) {
  const auto found = kinds.find(name);
  require(found != kinds.end(), "there is no " + what + " of the kind '" + name + "'");
  return found->second;
}

int64_t round_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

// The first two sides are at most kMaxChainFloats, and so is the third once their product is, so nothing overflows.
int64_t checked_volume(int64_t a, int64_t b, int64_t c, const std::string& what) {
  require(a * b <= kMaxChainFloats && a * b * c <= kMaxChainFloats, what + " is too large");
  return a * b * c;
}

Shape image_of(const Stage& stage) {
  return {stage.maps(), stage.geometry.down.outputs, stage.geometry.across.outputs};
}

// Each pixel from the same pixel.
ConvGeometry in_place(const Shape& image) {
  return {{0, 1, image[0], image[0], {image[1], image[1], 1, 1, 0}, {image[2], image[2], 1, 1, 0}}};
}

}  // namespace

ChainStages::ChainStages(const Attributes& attributes)
    : lanes(static_cast<int>(attributes.integer("lanes", 1, 16))),
      input_floats(attributes.integer("input_floats", 1, kMaxChainFloats)),
      constant_count(attributes.integer("constant_floats", 0, int64_t{1} << 40)) {
  const int64_t count = attributes.integer("stages", 1, kMostStages);
  for (int64_t i = 0; i < count; ++i) add_stage(attributes.within(std::to_string(i) + "."));
}

void ChainStages::add_stage(const Attributes& attributes) {
  const StageKind kind = look_up(kStages, attributes.text("kind"), "stage");
  const Shape image = attributes.integers("input_shape", 3, 1, kMaxChainFloats);
  checked_volume(image[1], image[2], image[0], "an image");
  switch (kind) {
    case StageKind::kImport:
    case StageKind::kSigns:
      add(kind, in_place(image), 1);
      break;
    case StageKind::kSoftmax:
      add(kind, in_place(image), 48);
      break;
    case StageKind::kExport:
      add_export(image, attributes);
      break;
    case StageKind::kGather:
      add_pieces(image, attributes);
      break;
    case StageKind::kChannelNorm:
    case StageKind::kPixelNorm:
      add_norm(kind, image, attributes);
      break;
    default:
      add_window(kind, image, attributes);
  }
  if (kind != StageKind::kGather) connect(image, static_cast<int>(attributes.integer("source", -1, kMostStages)));
  Stage& stage = stages.back();
  if (kind == StageKind::kSigns) stage.pitch = round_up(image[0], kSignsInWord) / kSignsInWord;
  stage.first_step = static_cast<int>(steps.size());
  const bool is_final = kind == StageKind::kSigns || stage.output >= 0;
  stage.steps = static_cast<int>(attributes.integer("steps", 0, is_final ? 0 : kMostStages));
  for (int i = 0; i < stage.steps; ++i) add_step(attributes.within(std::to_string(i) + "."));
}

void ChainStages::connect(const Shape& image, int source) {
  Stage& stage = stages.back();
  stage.source = source;
  if (source != kChainInput && image_of(earlier(source, stage.kind == StageKind::kSignConv)) == image &&
      stage.kind != StageKind::kImport) {
    return;
  }
  stage.reads_planes = true;
  const bool can =
      stage.kind == StageKind::kImport || stage.kind == StageKind::kConv || stage.kind == StageKind::kLocal;
  require(can && plane_floats(source) == image[0] * image[1] * image[2],
          "a stage cannot read its source as images of shape " + describe(image));
}

void ChainStages::add_window(StageKind kind, const Shape& image, const Attributes& attributes) {
  const Shape kernel = attributes.integers("kernel_shape", 2, 1, kMaxSide);
  const Shape strides = attributes.integers("strides", 2, 1, kMaxSide);
  const Shape dilations = attributes.integers("dilations", 2, 1, kMaxSide);
  const Shape starts = attributes.integers("starts", 2, -kMaxSide, kMaxSide);
  const Shape result = attributes.integers("image_shape", 3, 1, kMaxSide);
  const auto slide = [&](int i) {
    return Slide{image[i + 1], result[i + 1], kernel[i], strides[i], -starts[i], dilations[i]};
  };
  const bool is_float_product = kind == StageKind::kConv || kind == StageKind::kLocal;
  const bool mixes = is_float_product || kind == StageKind::kSignConv;
  const int64_t groups = is_float_product ? attributes.integer("groups", 1, kMaxSide) : mixes ? 1 : image[0];
  const ConvGeometry g{{0, groups, image[0] / groups, result[0] / groups, slide(0), slide(1)}};
  const bool fits = mixes ? groups == 1 || g.filters % lanes == 0 : g.filters == 1;
  require(fits && image[0] % groups == 0 && result[0] % groups == 0,
          describe(image) + " cannot become " + describe(result) + " in " + std::to_string(groups) + " groups");
  int64_t terms = checked_volume(kernel[0], kernel[1], g.channels, "a filter");
  if (kind == StageKind::kSignConv) {
    require(terms <= 1 << 24, "a filter of signs is too large to sum exactly");
    terms = g.taps() * round_up(g.channels, kSignsInWord) / kSignsInWord;
  }
  // With one position, no weight serves twice.
  Stage& stage = add(kind, g, is_float_product && g.positions() > 1 ? terms / 2 + 1 : terms);
  if (mixes || kind == StageKind::kDepthwise) {
    stage.weights = constants(attributes, terms * (kind == StageKind::kLocal ? stage.floats() : stage.pitch));
  }
}

void ChainStages::add_norm(StageKind kind, const Shape& image, const Attributes& attributes) {
  const bool of_pixels = kind == StageKind::kPixelNorm;
  const NormSettings settings = read_norm(attributes, of_pixels ? NormWindow::kPixels : NormWindow::kChannels);
  ConvGeometry g = in_place(image);
  if (of_pixels) {
    g.down.kernel = g.across.kernel = settings.size;
    g.down.pad = g.across.pad = settings.size / 2;
  }
  add(kind, g, 24).norm = settings;
}

void ChainStages::add_export(const Shape& image, const Attributes& attributes) {
  const int64_t floats = image[0] * image[1] * image[2];
  Stage& stage = add(StageKind::kExport, {{0, 1, image[0], floats, {image[1], 1, 1, 1, 0}, {image[2], 1, 1, 1, 0}}}, 1);
  if (!attributes.integer("is_output", 0, 1)) return;
  const Shape shape = attributes.integers("output_shape", 1, kMaxChainFloats);
  int64_t product = 1;
  for (const int64_t side : shape) product = checked_volume(product, side, 1, "an output");
  require(product == floats, "images of shape " + describe(image) + " cannot become " + describe(shape));
  stage.output = static_cast<int>(outputs.size());
  outputs.push_back(shape);
}

// The attribute holds a source, a first channel and a count for each piece.
void ChainStages::add_pieces(const Shape& image, const Attributes& attributes) {
  Stage& stage = add(StageKind::kGather, in_place(image), 1);
  const Shape fields = attributes.integers("pieces", -1, kMaxChainFloats);
  stage.first_piece = static_cast<int>(pieces.size());
  int64_t room = image[0];
  for (size_t i = 0; i + 2 < fields.size(); i += 3, ++stage.pieces) {
    const Piece piece{static_cast<int>(fields[i]), fields[i + 1], fields[i + 2]};
    const Shape source =
        stage.geometry.pixels() == 1 ? Shape{plane_floats(piece.source), 1, 1} : image_of(earlier(piece.source));
    room -= piece.count;
    require(source[1] == image[1] && source[2] == image[2] && piece.first >= 0 && piece.count > 0 &&
                piece.first + piece.count <= source[0] && room >= 0,
            "a piece does not fit images of shape " + describe(source) + " and " + describe(image));
    pieces.push_back(piece);
  }
}

void ChainStages::add_step(const Attributes& attributes) {
  Stage& stage = stages.back();
  Step step{look_up(kSteps, attributes.text("kind"), "step"), OperandKind::kNone, 0, {}};
  if (step.kind <= StepKind::kDivide) step.operand_kind = look_up(kOperands, attributes.text("operand"), "operand");
  if (step.operand_kind == OperandKind::kPixel) step.operand = constants(attributes, stage.pitch);
  if (step.operand_kind == OperandKind::kImage) step.operand = constants(attributes, stage.floats());
  if (step.operand_kind == OperandKind::kStage) {
    step.operand = attributes.integer("source", 0, kMostStages);
    require(image_of(earlier(step.operand)) == image_of(stage), "a step's operand has another shape");
  }
  if (step.kind == StepKind::kClip) step.limits[0] = attributes.real("min"), step.limits[1] = attributes.real("max");
  if (step.kind == StepKind::kLeaky) step.slope = attributes.real("alpha");
  if (step.kind == StepKind::kBinarize) step.binarize = {attributes.real("low")};
  if (step.kind == StepKind::kFixed) step.fixed = read_fixed_point(attributes);
  if (step.kind == StepKind::kPower) step.power = read_power_of_two(attributes);
  steps.push_back(step);
  stage.cost += stage.floats() / 8;
}

// `cycles` is a rough guess at the time for each vector of the result.
Stage& ChainStages::add(StageKind kind, const ConvGeometry& g, int64_t cycles) {
  const int64_t pitch = round_up(g.groups * g.filters, lanes);
  const int64_t floats = checked_volume(g.down.outputs, g.across.outputs, pitch, "an image");
  return stages.emplace_back(Stage{kind, g, pitch, std::min(floats / lanes * cycles, int64_t{1} << 32)});
}

// Than the stage that is being added.
const Stage& ChainStages::earlier(int64_t index, bool of_signs) const {
  const bool exists = index >= 0 && index + 1 < static_cast<int64_t>(stages.size());
  require(exists && stages[index].output < 0 && (stages[index].kind == StageKind::kSigns) == of_signs,
          "a stage cannot read the stage " + std::to_string(index));
  return stages[index];
}

// Zero if the source holds no planes.
int64_t ChainStages::plane_floats(int64_t source) const {
  if (source == kChainInput) return input_floats;
  return earlier(source).geometry.positions() == 1 ? earlier(source).maps() : 0;
}

// Where the owner's constants start.
int64_t ChainStages::constants(const Attributes& owner, int64_t floats) const {
  require(floats <= constant_count, "the constants are too few");
  return owner.integer("constants", 0, constant_count - floats);
}

}  // namespace nnconv
