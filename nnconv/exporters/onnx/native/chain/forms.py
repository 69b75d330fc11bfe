"""The kind and the attributes of the stage or step that each op of a chain becomes."""

from typing import Any

import numpy as np

from nnconv.exporters.onnx.native.chain.stages import Slide, Stage, Step
from nnconv.ir import Constant, Node, Op
from nnconv.ir.shape import static
from nnconv.ops.binary import Binary
from nnconv.ops.chain import SignConv, image_of
from nnconv.ops.convolution import Conv
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import MaxPool, SumPool
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh, FixedPointQuantize, Pow2Quantize
from nnconv.ops.reduction import Softmax
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.unary import Clip, LeakyRelu, Unary
from nnconv.ops.window import Window


def window_of(node: Node) -> Stage | None:
    """The stage, not yet connected, for a node that reads more than one element for each of its results."""
    image, w = image_of(node.output), node.inputs[-1]

    def sliding(kind: str, window: Window, **attributes: Any) -> Stage:
        geometry = zip(image[1:], window.pads, window.strides, window.kernel, window.dilations, strict=False)
        slides = [Slide(count, -pad, *rest) for count, pad, *rest in geometry]
        return Stage(kind, image, attributes=attributes, weights=w if isinstance(w, Constant) else None, slides=slides)

    match op := node.op:
        case Conv() if op.groups > 1 and op.groups == node.inputs[0].shape[1] == image[0]:
            return sliding("Depthwise", op.window)
        case Conv():
            return sliding("Conv", op.window, groups=op.groups)
        case LocalConv():
            return sliding("LocalConv", op.window(static(w.shape[3:5])), groups=op.groups)
        case SignConv():
            return sliding("SignConv", op.conv.window)
        case MaxPool():
            return sliding("MaxPool", op.window)
        case SumPool():
            return sliding("SumPool", op.window)
        case Nailbed():
            return Stage("MaxPool", image, slides=[Slide(count, op.start, op.stride) for count in image[1:]])
        case ResponseNorm():
            numbers = {"scale": float(op.scale), "power": float(op.power), "bias": float(op.bias)}
            if op.window == "channels":
                return Stage("ChannelNorm", image, attributes={"kernel_shape": (op.size, 1, 1), **numbers})
            return Stage("PixelNorm", image, attributes={"kernel_shape": (op.size, op.size), **numbers})
        case Softmax():
            return Stage("Softmax", image)
    return None


def step_of(op: Op, operand: Constant | Stage | None) -> Step:
    match op:
        case Binary():
            return Step(op.kind.title(), operand=operand)
        case Unary(kind="relu"):
            return Step("Clip", {"min": 0.0, "max": np.inf})
        case Unary():
            return Step(op.kind.title())
        case Clip():
            return Step("Clip", {"min": float(op.low), "max": float(op.high)})
        case LeakyRelu():
            return Step("LeakyRelu", {"alpha": float(op.alpha)})
        case BinaryTanh() | BinarySigmoid():
            return Step("Binarize", {"low": -1.0 if isinstance(op, BinaryTanh) else 0.0})
        case FixedPointQuantize():
            return Step("FixedPointQuantize", {"sign": op.sign, "n": op.n, "delta": float(op.delta)})
    assert isinstance(op, Pow2Quantize), op
    return Step("Pow2Quantize", {"sign": op.sign, "with_zero": op.with_zero, "n": op.n, "m": op.m})
