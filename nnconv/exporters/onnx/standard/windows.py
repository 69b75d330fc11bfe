"""Lowerings of convolution and pooling."""

import math
from typing import Any

import numpy as np

from nnconv import limits
from nnconv.exporters.onnx.emitter import Emitter, lowers
from nnconv.ir import Node
from nnconv.ir.shape import is_static, static
from nnconv.ops.convolution import Conv, ConvTranspose
from nnconv.ops.layout import Pad, Transpose
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool, Unpool
from nnconv.ops.window import Window


def window_attributes(window: Window) -> dict[str, Any]:
    dilations = window.dilations if max(window.dilations) > 1 else None
    return {"kernel_shape": window.kernel, "strides": window.strides, "pads": window.pads, "dilations": dilations}


@lowers(Conv)
def conv(e: Emitter, op: Conv, node: Node, *inputs: str) -> str:
    return e.op("Conv", *inputs, group=op.groups, **window_attributes(op.window))


@lowers(ConvTranspose)
def conv_transpose(e: Emitter, op: ConvTranspose, node: Node, *inputs: str) -> str:
    extra = op.extra if any(op.extra) else None
    return e.op("ConvTranspose", *inputs, group=op.groups, output_padding=extra, **window_attributes(op.window))


def _apart_from_padding(e: Emitter, node: Node, x: str) -> str:
    """onnxruntime up to 1.27 at least merges a zero Pad into the pool after it, which then skips those zeros."""
    source = node.inputs[0].node
    while source and isinstance(source.op, Transpose):
        source = source.inputs[0].node
    return e.op("Max", x, x) if source and isinstance(source.op, Pad) and not source.op.value else x


@lowers(MaxPool)
def max_pool(e: Emitter, op: MaxPool, node: Node, x: str) -> str:
    return e.op("MaxPool", _apart_from_padding(e, node, x), **window_attributes(op.window))


@lowers(SumPool, AveragePool)
def sum_pool(e: Emitter, op: SumPool, node: Node, x: str) -> str:
    """Runtimes disagree about the divisor of padded windows, so the padding and the divisor are written out."""
    window, shape = op.window, node.inputs[0].shape
    if any(window.pads):
        widths = e.ints([0, 0, *window.pads[: window.rank], 0, 0, *window.pads[window.rank :]])
        x = e.op("Pad", x, widths, e.const(-0.0))  # adds nothing, but is no zero to onnxruntime's optimiser
    else:
        x = _apart_from_padding(e, node, x)
    if window.kernel == shape[2:] and not any(window.pads):
        mean = e.op("GlobalAveragePool", x)
    else:
        mean = e.op("AveragePool", x, kernel_shape=window.kernel, strides=window.strides)
    with np.errstate(divide="ignore"):
        factors = math.prod(window.kernel) / op.divisors(shape)
    return mean if (factors == 1).all() else e.op("Mul", mean, e.const(factors))


@lowers(Unpool)
def unpool(e: Emitter, op: Unpool, node: Node, x: str) -> str:
    if e.inline and len(op.factors) != 4 and op.factors[0] == 1 and is_static(node.output.shape[1:]):
        # OpenCV's Resize takes four axes and no other number.
        for axis, (length, factor) in enumerate(zip(static(node.output.shape[1:]), op.factors[1:], strict=True), 1):
            if factor > 1:
                limits.reserve_table(2 * length)
                x = e.op("Gather", x, e.ints(np.arange(length) // factor), axis=axis)
        return x
    scales = e.const(op.factors)
    return e.op(
        "Resize", x, "", scales, mode="nearest", nearest_mode="floor", coordinate_transformation_mode="asymmetric"
    )
