"""A softmax joined with what training asks about the labelled class, for one kernel to compute."""

from dataclasses import dataclass

from nnconv.ir import Gradients, Node, Op, Shape, Value


@dataclass(frozen=True)
class LabelLoss(Op):
    """From scores (N, classes) and labels (N, 1), four results.

    They are the logarithm of each label's probability, its gradient in the scores, and the numbers of classes whose
    probability is greater than the label's and equal to it.
    """

    foldable = False

    def results(self, *inputs: Value) -> list[tuple[Shape, str]]:
        scores, labels = inputs
        return [(x.shape, "float32") for x in (labels, scores, labels, labels)]

    def gradient(self, node: Node, dy: Value) -> Gradients:
        return [dy * node.outputs[1], None]
