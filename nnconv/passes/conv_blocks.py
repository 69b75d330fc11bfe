"""Joining each convolution with the rectifier and pooling behind it, for one kernel to compute."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nnconv.ir import Graph, Node, Value, building
from nnconv.ir.shape import is_static, static
from nnconv.ops.conv_block import NO_POOL, ConvBlock, ConvBlockGradient
from nnconv.ops.convolution import Conv
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.pooling import MaxPool, SumPool
from nnconv.ops.unary import Unary
from nnconv.passes.pool_gradients import fits_pool_kernels

_MOST_ELEMENTS = 2**24
"""Of the weights, and of one image going in or out. The kernels' offsets have 32 bits."""
_WIDEST_GPU_IMAGE, _WIDEST_GPU_POOL = 128, 8
"""The rows of one pooling window fit a block's shared memory."""
_MOST_GPU_PAIRS = 128 * 128
"""Of a filter and a channel."""


def join_cpu_blocks(graph: Graph, least_tasks: int) -> Graph:
    """For a static batch. The kernels give each thread whole images of one group, and want `least_tasks` of those."""
    return _joined(graph, lambda conv, node: static(node.output.shape)[0] * conv.groups >= least_tasks, MAX_SIDE)


def join_gpu_blocks(graph: Graph) -> Graph:
    """Other convolutions stay with cuDNN, which has kernels for them or, for large ones, quicker kernels."""
    return _joined(graph, _suits_gpu, _WIDEST_GPU_POOL)


def _joined(graph: Graph, suits: Callable[[Conv, Node], bool], widest_pool: int) -> Graph:
    blocks = {}
    for node in graph.nodes:
        if isinstance(node.op, Conv) and _fits_kernels(node.op, node) and suits(node.op, node):
            last, block = _extend(graph, widest_pool, node, ConvBlock(node.op))
            blocks[last] = (node, block)
    seen: dict[Node, tuple[Value, ...]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        seen[node] = inputs
        if node not in blocks:
            return None
        conv, block = blocks[node]
        x, w, *bias = seen[conv]
        with building(conv.origin):
            return block(x, w, bias[0] if bias else np.zeros(static(w.shape[:1])))

    return graph.rewrite(rule) if blocks else graph


def drop_unread_gradients(graph: Graph) -> Graph:
    """Spare the blocks the gradients of the data and of frozen weights."""

    def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value] | None:
        if not isinstance(node.op, ConvBlockGradient):
            return None
        dx, dw, _ = node.outputs
        return replace(node.op, of_input=dx in graph.uses, of_weights=dw in graph.uses).apply(*inputs)

    return graph.rewrite(rule) if any(isinstance(node.op, ConvBlockGradient) for node in graph.nodes) else graph


def _fits_kernels(conv: Conv, node: Node) -> bool:
    if not is_static((*node.inputs[0].shape[1:], *node.inputs[1].shape)):
        return False
    image, weights, maps = static(node.inputs[0].shape[1:]), static(node.inputs[1].shape), static(node.output.shape[1:])
    window = conv.window
    numbers = (*image, *weights, *maps, *window.strides, *window.pads, *window.dilations)
    small = max(numbers) <= MAX_SIDE and max(map(math.prod, (image, weights, maps))) <= _MOST_ELEMENTS
    depthwise = conv.groups > 1 and weights[1] == 1  # it would leave all lanes but one idle
    return window.rank == 2 and small and not depthwise


def _suits_gpu(conv: Conv, node: Node) -> bool:
    filters, channels, height, width = static(node.inputs[1].shape)
    is_plain = max(*conv.window.strides, *conv.window.dilations) == 1 and width in (3, 5) and height <= 7
    sides = static((*node.inputs[0].shape[2:], *node.output.shape[2:]))
    return is_plain and max(sides) <= _WIDEST_GPU_IMAGE and filters * channels <= _MOST_GPU_PAIRS


def _extend(graph: Graph, widest_pool: int, last: Node, block: ConvBlock) -> tuple[Node, ConvBlock]:
    """Take in the next node for as long as it is the only reader. A rectifier and a maximum may come in any order."""
    reader, *others = graph.uses[last.output]
    if reader is None or others:
        return last, block
    op, pooled = reader.op, block.pool is not NO_POOL
    if op == Unary("relu") and (not pooled or isinstance(block.pool, MaxPool)):
        return _extend(graph, widest_pool, reader, replace(block, rectified=True))
    if pooled or not isinstance(op, MaxPool | SumPool) or not fits_pool_kernels(op, last.output.shape):
        return last, block
    is_narrow = max(*op.window.kernel, *op.window.strides, *op.window.pads) <= widest_pool
    return _extend(graph, widest_pool, reader, replace(block, pool=op)) if is_narrow else (last, block)
