"""Joining a softmax with the loss and the error rate of its labels, before a graph is differentiated."""

from collections.abc import Sequence

from nnconv.ir import Graph, Node, Op, Value
from nnconv.ir.shape import static
from nnconv.ops.binary import Compare
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.indexing import GatherElements
from nnconv.ops.label_loss import LabelLoss
from nnconv.ops.reduction import LogSoftmax, Reduce, Softmax

_COUNTS: dict[Op, int] = {Compare("greater"): 2, Compare("equal"): 3}


def join_label_losses(graph: Graph) -> Graph:
    """For a graph of static shapes."""
    joined: dict[tuple[Value, Value], Sequence[Value]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        if not (found := _question(node.op, inputs)):
            return None
        index, operands = found
        if operands not in joined:
            joined[operands] = LabelLoss().apply(*operands)
        return joined[operands][index]

    return graph.rewrite(rule) if any(node.op == LogSoftmax(1) for node in graph.nodes) else graph


def _question(op: Op, inputs: tuple[Value, ...]) -> tuple[int, tuple[Value, Value]] | None:
    """Which of LabelLoss's results a node computes, and from which scores and labels."""
    if operands := _picked(op, inputs, LogSoftmax(1)):
        return 0, operands
    test = inputs[0].node if op == Reduce("sum", (1,), keep=True) else None
    if not test or test.op not in _COUNTS or not (own := test.inputs[1].node):
        return None
    operands = _picked(own.op, own.inputs, Softmax(1))
    return (_COUNTS[test.op], operands) if operands and own.inputs[0] is test.inputs[0] else None


def _picked(op: Op, inputs: tuple[Value, ...], softmax: Op) -> tuple[Value, Value] | None:
    source = inputs[0].node if op == GatherElements(1) else None
    if not source or source.op != softmax or inputs[1].shape[1:] != (1,) or inputs[1].dtype != "float32":
        return None
    return (source.inputs[0], inputs[1]) if static(source.output.shape)[1] <= MAX_SIDE else None
