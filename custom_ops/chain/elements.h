// The arithmetic of a chain's steps and windows, for a CPU vector or a CUDA thread's one float.
#pragma once

#include "chain/chain.h"
#include "kernels/neurons.h"
#include "kernels/quantize.h"
#include "kernels/response.h"

namespace nnconv::NNCONV_TARGET {

// Calls run(f), where f(y, operand) is the step.
template <class Run>
NNCONV_INLINE void with_step(const Step& step, Run run) {
  const auto quantize = [&](auto rule) { run([rule](Vector y, Vector) { return apply(rule, y); }); };
  switch (step.kind) {
    case StepKind::kAdd:
      return run([](Vector y, Vector operand) { return y + operand; });
    case StepKind::kSubtract:
      return run([](Vector y, Vector operand) { return y - operand; });
    case StepKind::kMultiply:
      return run([](Vector y, Vector operand) { return y * operand; });
    case StepKind::kDivide:
      return run([](Vector y, Vector operand) { return y / operand; });
    case StepKind::kClip:
      return run([low = splat<Vector>(step.limits[0]), high = splat<Vector>(step.limits[1])](Vector y, Vector) {
        return lesser(greater(y, low), high);
      });
    case StepKind::kLeaky:
      return run([slope = step.slope](Vector y, Vector) { return y > 0.0f ? y : y * slope; });
    case StepKind::kMagnitude:
      return run([](Vector y, Vector) { return magnitude(y); });
    case StepKind::kTanh:
      return run([](Vector y, Vector) { return hyperbolic_tangent(y); });
    case StepKind::kLogistic:
      return run([](Vector y, Vector) { return logistic(y); });
    case StepKind::kBinarize:
      return quantize(step.binarize);
    case StepKind::kFixed:
      return quantize(step.fixed);
    case StepKind::kPower:
      return quantize(step.power);
  }
}

// A reduction has start(), add(total, value, where the tap's weights lie) and end(total, where the output's own pixel
// lies in x).
struct Summed {
  NNCONV_INLINE Vector start() const { return Vector{}; }
  NNCONV_INLINE Vector add(Vector total, Vector value, int64_t) const { return total + value; }
  NNCONV_INLINE Vector end(Vector total, int64_t) const { return total; }
};

struct Largest : Summed {
  NNCONV_INLINE Vector start() const { return splat<Vector>(-INFINITY); }

  NNCONV_INLINE Vector add(Vector total, Vector value, int64_t) const {
#if NNCONV_LANES == 1
    return value != value ? value : greater(total, value);
#else
    return same_bits<Vector>(same_bits<Int<Vector> >(greater(total, value)) | (value != value));  // All ones is a NaN.
#endif
  }
};

// Weights are (kh, kw, pitch).
struct Weighted : Summed {
  const float* weights;

  NNCONV_INLINE Vector add(Vector total, Vector value, int64_t tap) const {
    return total + value * load<Vector>(weights + tap);
  }
};

struct Normalised : Summed {
  Response response;
  const float* x;

  NNCONV_INLINE Vector add(Vector total, Vector value, int64_t) const { return total + value * value; }
  NNCONV_INLINE Vector end(Vector total, int64_t own) const { return response.forward(load<Vector>(x + own), total); }
};

}  // namespace nnconv::NNCONV_TARGET
