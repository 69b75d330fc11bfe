"""Rewrites that give a chain less work."""

from dataclasses import replace

import numpy as np

from nnconv.ir import Array, Constant, Graph, Node, Value
from nnconv.ops.chain import SignConv
from nnconv.ops.convolution import Conv
from nnconv.ops.layout import Pad
from nnconv.ops.pooling import AveragePool, MaxPool
from nnconv.ops.quantize import Quantizer
from nnconv.ops.unary import Unary
from nnconv.passes.chains.links import ADD, MULTIPLY


def absorb_padding(graph: Graph) -> Graph:
    """Undo the Pad that the ONNX exporter writes before some averages."""

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        source = inputs[0].node if _is_padded_average(node) else None
        if not (source and isinstance(source.op, Pad) and isinstance(node.op, AveragePool)):
            return None
        pads = tuple(pair[side] for side in (0, 1) for pair in source.op.widths[2:])
        return AveragePool(replace(node.op.window, pads=pads), counted=pads)(*source.inputs)

    return graph.rewrite(rule) if any(map(_is_padded_average, graph.nodes)) else graph


def _is_padded_average(node: Node) -> bool:
    if not isinstance(node.op, AveragePool) or any(node.op.window.pads) or not (source := node.inputs[0].node):
        return False
    return isinstance(source.op, Pad) and not source.op.value and not any(source.op.widths[0] + source.op.widths[1])


def pool_first(body: Graph) -> Graph:
    """Move biases and rectifiers behind the maximum that reads them, where there are fewer elements."""
    seen: dict[Node, tuple[Value, ...]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        seen[node] = inputs
        if not isinstance(node.op, MaxPool):
            return None
        path = [node]
        while (x := path[-1].inputs[0]).node and len(body.uses[x]) == 1 and _keeps_order(x.node):
            path.append(x.node)
        y = node.op(seen[path[-1]][0])
        for moved in path[:0:-1]:
            y = moved.op(y, *moved.inputs[1:])
        return y

    return body.rewrite(rule) if any(isinstance(node.op, MaxPool) for node in body.nodes) else body


def _keeps_order(node: Node) -> bool:
    """Within each channel."""
    if node.op == ADD:
        return isinstance(node.inputs[1], Constant) and node.inputs[1].shape[1:] == (1, 1)
    return node.op == Unary("relu")


def fold_scales(body: Graph) -> Graph:
    """Take what scales and shifts each channel of a convolution into its weights and bias, as onnxruntime does.

    That rounds differently, which a quantiser would turn into whole steps, so a body that has one stays as it is.
    """
    if any(isinstance(node.op, Quantizer | SignConv) for node in body.nodes):
        return body
    forms: dict[Value, tuple[Conv, Value, Array, Array]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        x, operand = node.inputs[0], node.inputs[-1]
        if not isinstance(operand, Constant):
            return None
        if isinstance(node.op, Conv) and len(body.uses[operand]) == 1:
            forms[node.output] = node.op, inputs[0], operand.array, np.zeros((1, 1, 1))
        if x not in forms or node.op not in (ADD, MULTIPLY) or len(body.uses[x]) > 1 or operand.shape[1:] != (1, 1):
            return None
        conv, source, w, bias = forms[x]
        with np.errstate(over="ignore"):
            w, bias = (
                (w, bias + operand.array) if node.op == ADD else (w * operand.array[:, None], bias * operand.array)
            )
            if not (np.isfinite(bias.astype(np.float32)).all() and (node.op == ADD or np.isfinite(w).all())):
                return None
        forms[node.output] = conv, source, w, bias
        return conv(source, w) + bias

    return body.rewrite(rule)
