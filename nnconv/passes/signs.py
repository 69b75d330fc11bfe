"""Convolutions and dense layers whose inputs and weights are binary, as products of signs."""

import numpy as np

from nnconv.ir import Array, Constant, Graph, Node, Op, Value
from nnconv.ir.shape import is_static
from nnconv.ops.binary import Binary
from nnconv.ops.chain import MAX_DEPTH, MAX_FLOATS, Image, SignConv, image_of
from nnconv.ops.convolution import Conv
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.layout import Reshape, reshape
from nnconv.ops.linear import Dense
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import MaxPool
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh
from nnconv.ops.window import Window

POINTWISE = Conv(Window((1, 1), (1, 1), (0, 0, 0, 0)))


def binarizer(x: Value) -> BinaryTanh | BinarySigmoid | None:
    """The op whose two levels are all that x holds."""
    while x.node and isinstance(x.node.op, Reshape | MaxPool | Nailbed):
        x = x.node.inputs[0]
    return x.node.op if x.node and isinstance(x.node.op, BinaryTanh | BinarySigmoid) else None


def as_signs(conv: Conv, x: Value, image: Image, w: Array) -> list[tuple[Op, Array]] | None:
    """The ops, each with its constant, that convolve x by its signs. None unless each filter has one magnitude."""
    levels, sizes = binarizer(x), np.abs(w[:, :1, :1, :1])
    if not levels or conv.groups > 1 or (np.abs(w) != sizes).any():
        return None
    signs = np.where(w > 0, np.float32(1), np.float32(-1))
    links: list[tuple[Op, Array]] = [(SignConv(conv), signs)]
    if isinstance(levels, BinarySigmoid):  # x is half of its sign plus one
        ones = np.ones((1, 1, *image[1:]), np.float32)
        links.append((Binary("add"), conv.evaluate(ones, signs.sum(1, keepdims=True))[0]))
        sizes = sizes / 2
    return links + [(Binary("mul"), sizes[:, 0])] * bool((sizes != 1).any())


def use_gpu_signs(graph: Graph) -> Graph:
    """`graph` is folded."""

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        if not (isinstance(node.op, Conv | Dense) and binarizer(node.inputs[0]) and _fits_kernel(node)):
            return None
        x, w, *bias = inputs
        assert isinstance(w, Constant)
        conv, filters = (node.op, w.array) if isinstance(node.op, Conv) else (POINTWISE, w.array.T[..., None, None])
        image = (*image_of(x), 1, 1)[:3]
        if not (links := as_signs(conv, node.inputs[0], image, filters)):
            return None
        y = reshape(x, (x.shape[0], *image))
        for op, operand in links:
            y = op(y, operand)
        return reshape(y + reshape(bias[0], (len(filters), 1, 1)) if bias else y, node.output.shape)

    return graph.rewrite(rule) if any(binarizer(node.output) for node in graph.nodes) else graph


def _fits_kernel(node: Node) -> bool:
    x, w = node.inputs[:2]
    if not (isinstance(w, Constant) and x.rank in (2, 4) and is_static(x.shape[1:]) and np.isfinite(w.array).all()):
        return False
    window = (node.op if isinstance(node.op, Conv) else POINTWISE).window
    images = image_of(x), image_of(node.output)
    numbers = (*images[0], *images[1], *window.kernel, *window.strides, *window.pads, *window.dilations)
    is_small = max(map(np.prod, images)) <= MAX_FLOATS and 0 < w.array.size <= MAX_DEPTH * images[1][0]
    return bool(is_small) and max(numbers) <= MAX_SIDE
