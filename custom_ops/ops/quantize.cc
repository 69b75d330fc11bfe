#include <algorithm>
#include <cmath>

#include "ops/ops.h"
#include "ops/rules.h"

namespace nnconv {
namespace {

constexpr int kMaxBits = 64;

template <class Rule>
Kernel elementwise(Rule rule) {
  return [rule](const Call& call) {
    const Tensor x = call.input(0);
    call.run(Elementwise<Rule>{rule, x.count(), x.data, call.output(x.shape)});
  };
}

Kernel binary_tanh(const Attributes&) { return elementwise(Binarize{-1.0f}); }

Kernel binary_sigmoid(const Attributes&) { return elementwise(Binarize{0.0f}); }

Kernel fixed_point(const Attributes& attributes) { return elementwise(read_fixed_point(attributes)); }

Kernel power_of_two(const Attributes& attributes) { return elementwise(read_power_of_two(attributes)); }

Kernel straight_through(const Attributes& attributes) {
  const float lower = attributes.real("lower"), upper = attributes.real("upper"), gain = attributes.real("gain");
  return [=](const Call& call) {
    const Tensor x = call.input(0), dy = call.input(1);
    expect_shape("the output's gradient", dy, x.shape);
    call.run(StraightThrough{lower, upper, gain, x.count(), x.data, dy.data, call.output(x.shape)});
  };
}

}  // namespace

FixedPoint read_fixed_point(const Attributes& attributes) {
  const int64_t sign = attributes.integer("sign", 0, 1);
  const int64_t bits = attributes.integer("n", 1 + sign, kMaxBits) - sign;
  const float delta = attributes.real("delta");
  const float top = (std::ldexp(1.0f, static_cast<int>(bits)) - 1) * delta;
  if (delta <= 0 || std::isinf(top)) reject("attribute delta must be positive, with a finite range");
  return {delta, sign ? -top : 0.0f, top};
}

PowerOfTwo read_power_of_two(const Attributes& attributes) {
  const int64_t sign = attributes.integer("sign", 0, 1), with_zero = attributes.integer("with_zero", 0, 1);
  const int64_t bits = attributes.integer("n", 1 + sign + with_zero, kMaxBits) - sign - with_zero;
  const int top = static_cast<int>(attributes.integer("m", -126, 127));
  const int levels = 1 << std::min<int64_t>(bits, 9);  // Nine bits already reach below the least float.
  const float least = std::ldexp(1.0f, top - levels + 1);
  const float pruned = with_zero ? static_cast<float>(least * std::sqrt(0.5)) : 0.0f;
  return {least, std::ldexp(1.0f, top), pruned, sign != 0, with_zero ? 0.0f : least};
}

std::vector<Op> quantize_ops() {
  return {
      {"BinaryTanh", 1, binary_tanh},
      {"BinarySigmoid", 1, binary_sigmoid},
      {"FixedPointQuantize", 1, fixed_point},
      {"Pow2Quantize", 1, power_of_two},
      {"StraightThroughGrad", 2, straight_through},
  };
}

}  // namespace nnconv
