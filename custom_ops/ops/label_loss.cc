#include "ops/ops.h"

namespace nnconv {
namespace {

// The scores and labels give the log probabilities, their slopes, and the counts of better and of tied classes.
Kernel label_loss(const Attributes&) {
  return [](const Call& call) {
    const Tensor scores = call.input(0), labels = call.input(1);
    if (scores.shape.size() != 2 || scores.shape[1] < 1 || scores.shape[1] > kMaxSide) {
      reject("the scores must be (N, classes), not " + describe(scores.shape));
    }
    const Shape column{scores.shape[0], 1};
    expect_shape("the labels", labels, column);
    call.run(LabelLoss{column[0], static_cast<int>(scores.shape[1]), scores.data, labels.data, call.output(column),
                       call.output(scores.shape, 1), call.output(column, 2), call.output(column, 3)});
  };
}

}  // namespace

std::vector<Op> label_loss_ops() { return {{"LabelLoss", 2, label_loss, 4, Devices::kGpu}}; }

}  // namespace nnconv
