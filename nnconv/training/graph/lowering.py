"""From a graph with gradients in it to the ONNX model that a backend runs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from nnconv.exporters.onnx import OnnxFile, export_graph
from nnconv.ir import Array, Graph, Node, Op, Value
from nnconv.ir.shape import static
from nnconv.ops.convolution_gradients import (
    ConvInputGradient,
    ConvWeightGradient,
    CudnnConvGradient,
    RuntimeConvGradient,
    inner,
)
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.layout import Pad
from nnconv.passes.chains import join_gpu_chains
from nnconv.passes.conv_blocks import drop_unread_gradients
from nnconv.passes.expansion import expand, strip_training
from nnconv.passes.folding import fold
from nnconv.passes.formulas import join_formulas
from nnconv.passes.pool_gradients import join_pool_gradients
from nnconv.training.graph.kernels import Kernels

_Gradient = ConvInputGradient | ConvWeightGradient


def lower(graph: Graph, fixed: Mapping[str, Array], kernels: Kernels, inline: bool = False) -> OnnxFile:
    """`fixed` are the parameters that become constants."""
    graph = drop_unread_gradients(graph)
    if kernels.runtime_gradients:
        graph = graph.rewrite(_use_runtime_kernel)
    elif kernels.cudnn:
        graph = graph.rewrite(partial(_use_cudnn, kernels.tf32))
    if kernels.native:
        graph = join_pool_gradients(graph)
    graph = fold(strip_training(expand(graph)), fixed)
    if kernels.native == "cuda":
        graph = join_gpu_chains(graph)
    return export_graph(join_formulas(graph) if kernels.native else graph, "training", inline=inline)


def _use_runtime_kernel(node: Node, inputs: tuple[Value, ...]) -> Value | None:
    if not isinstance(node.op, _Gradient):
        return None
    rank = node.op.conv.window.rank
    if rank > 3 or (node.op.conv.groups > 1 and rank != 2):  # it writes out of bounds with such groups
        return None
    return _with_equal_pads(RuntimeConvGradient, node.op, *inputs)


def _use_cudnn(tf32: bool, node: Node, inputs: tuple[Value, ...]) -> Value | None:
    if not isinstance(node.op, _Gradient) or node.op.conv.window.rank != 2:
        return None
    window, (dy, x, w) = node.op.conv.window, (static(value.shape) for value in inputs)
    padded = (*x[:2], *(n + sum(border) for n, border in zip(x[2:], window.borders, strict=True)))
    too_wide = max(*padded[1:], w[0], *window.strides, *window.dilations) > MAX_SIDE
    if too_wide or max(map(math.prod, (dy, padded, w))) >= 2**31:
        return None
    return _with_equal_pads(lambda op: CudnnConvGradient(op, tf32), node.op, *inputs)


def _with_equal_pads(kernel: Callable[[_Gradient], Op], op: _Gradient, dy: Value, x: Value, w: Value) -> Value:
    """cuDNN, also behind onnxruntime's kernel, takes one pad for both ends of an axis. Unequal ones are written out."""
    window = op.conv.window
    if all(before == after for before, after in window.borders):
        return kernel(op)(dy, x, w)
    unpadded = replace(op.conv, window=replace(window, pads=(0,) * len(window.pads)))
    gradient = kernel(replace(op, conv=unpadded))(dy, Pad(((0, 0), (0, 0), *window.borders))(x), w)
    return gradient if isinstance(op, ConvWeightGradient) else inner(gradient, window.pads, x.shape)
