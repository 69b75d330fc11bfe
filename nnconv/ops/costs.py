"""Counting the work of a graph for one sample, by the rules that Neural Network Console uses for its layers."""

import math

from nnconv.ir import Costs, Graph, Input, Node, Parameter, Value
from nnconv.ir.shape import resolve
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.binary import Binary, Compare, PRelu, Where
from nnconv.ops.convolution import Conv, ConvTranspose
from nnconv.ops.linear import Dense, MatMul
from nnconv.ops.local import LocalConv
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool
from nnconv.ops.random import Dropout
from nnconv.ops.reduction import LogSoftmax, Reduce, Softmax
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.unary import Clip, Elu, LeakyRelu, Selu, Unary

_LOGISTIC = Costs(add=1, division=1, exp=1)
_PER_ELEMENT: dict[object, Costs] = {
    **dict.fromkeys(["add", "sub", "sum", "mean"], Costs(add=1)),
    **dict.fromkeys(["mul", "prod", Dropout], Costs(multiply=1)),
    **dict.fromkeys(["relu", "abs", "sign", "max", "min", Compare, Where], Costs(condition=1)),
    **dict.fromkeys(["exp", "log", "sqrt"], Costs(exp=1)),
    **dict.fromkeys(["sigmoid", Softmax, LogSoftmax], _LOGISTIC),
    "div": Costs(division=1),
    "pow": Costs(multiply=1, exp=2),
    "tanh": Costs(add=2, division=1, exp=1),
    "softplus": Costs(add=1, exp=2),
    Clip: Costs(condition=2),
    LeakyRelu: Costs(multiply=1, condition=1),
    PRelu: Costs(multiply_add=1, condition=1),
    Elu: Costs(add=1, multiply=1, exp=1, condition=1),
    Selu: Costs(add=1, multiply=2, exp=1, condition=1),
    BatchNorm: Costs(add=1, multiply=1),
}


def costs_by_layer(graph: Graph) -> dict[str, Costs]:
    """A shared parameter counts for its first user. Work that does not depend on an input is free."""
    totals: dict[str, Costs] = {}
    counted: set[str] = set()
    varying: set[Value] = set()
    for node in graph.nodes:
        fresh = {x.name: _count(x) for x in node.inputs if isinstance(x, Parameter) and x.name not in counted}
        counted.update(fresh)
        costs = Costs(parameter=sum(fresh.values()))
        if any(x in varying or isinstance(x, Input) for x in node.inputs):
            varying.update(node.outputs)
            costs += _work(node)
        totals[node.origin.layer] = totals.get(node.origin.layer, Costs()) + costs
    return totals


def _count(x: Value, axes: slice = slice(None)) -> int:
    return math.prod(resolve(x.shape[axes], 1))


def _work(node: Node) -> Costs:
    op, x, outputs = node.op, node.inputs[0], _count(node.output)
    bias = outputs if len(node.inputs) == 3 else 0
    match op:
        case Dense():
            return Costs(add=bias, multiply_add=outputs * _count(x, slice(1, None)))
        case MatMul():
            return Costs(multiply_add=outputs * resolve(x.shape, 1)[-2 if op.transpose_a else -1])
        case Conv():
            return Costs(add=bias, multiply_add=outputs * _count(node.inputs[1], slice(1, None)))
        case ConvTranspose():
            taps = math.prod(op.window.kernel) * _count(x, slice(1, 2)) // op.groups
            return Costs(add=bias, multiply_add=outputs * taps)
        case LocalConv():
            return Costs(multiply_add=outputs * _count(node.inputs[1], slice(2, 5)))
        case MaxPool():
            return Costs(condition=outputs * math.prod(op.window.kernel))
        case SumPool():
            return Costs(add=_count(x), multiply=outputs if isinstance(op, AveragePool) else 0)
        case ResponseNorm():
            cells = op.size if op.window.startswith("channel") else op.size**2
            return Costs(add=cells * (2 if op.window == "contrast" else 1), multiply=4, exp=2) * outputs
    each = _PER_ELEMENT.get(op.kind if isinstance(op, Unary | Binary | Reduce) else type(op), Costs())
    return each * (_count(x) if isinstance(op, Reduce) else outputs)
