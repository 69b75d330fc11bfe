"""The ops that only a running session or training step holds.

No file stores them, so they carry no function: where a kernel is missing, a graph keeps the ops that it would replace.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from nnconv.exporters.onnx.emitter import Emitter, lowers
from nnconv.ir import Constant, Node, Shape
from nnconv.onnx_proto import DOMAIN
from nnconv.ops.chain import SignConv
from nnconv.ops.conv_block import ConvBlock, ConvBlockGradient
from nnconv.ops.convolution import Conv
from nnconv.ops.convolution_gradients import ConvInputGradient, CudnnConvGradient
from nnconv.ops.formula import Formulas
from nnconv.ops.label_loss import LabelLoss
from nnconv.ops.pooling import MaxPool, SumPool
from nnconv.ops.pooling_gradients import PoolGradientKernel


def _with_workspace(e: Emitter, op_type: str, node: Node, inputs: Sequence[str], **attributes: Any) -> list[str]:
    """The kernel's last output is its working memory."""
    return e.node(op_type, inputs, len(node.outputs) + 1, attributes, DOMAIN)[:-1]


def _conv_attributes(conv: Conv) -> dict[str, Any]:
    window = conv.window
    return {"strides": window.strides, "pads": window.pads, "dilations": window.dilations, "groups": conv.groups}


def _pool_attributes(pool: MaxPool | SumPool, rectified: bool) -> dict[str, Any]:
    window = pool.window
    return {
        "pool_shape": window.kernel,
        "pool_strides": window.strides,
        "pool_pads": window.pads,
        "rectified": rectified,
    }


def _pool_kind(e: Emitter, pool: MaxPool | SumPool, maps: Shape) -> tuple[str, list[str]]:
    """The pool's part of an op's name, and the further inputs that it needs."""
    if isinstance(pool, MaxPool):
        return "MaxPool", []
    with np.errstate(divide="ignore"):
        return "SumPool", [e.const(np.broadcast_to(1 / pool.divisors(maps), pool.window.outputs(maps)))]


def _call_block(e: Emitter, block: ConvBlock, suffix: str, node: Node, inputs: Sequence[str], **more: Any) -> list[str]:
    kind, shares = _pool_kind(e, block.pool, block.conv.infer(node.inputs[0].shape, node.inputs[1].shape))
    attributes = _conv_attributes(block.conv) | _pool_attributes(block.pool, block.rectified) | more
    return _with_workspace(e, f"Conv{kind}{suffix}", node, [*inputs, *shares], **attributes)


@lowers(ConvBlock)
def _conv_block(e: Emitter, op: ConvBlock, node: Node, *inputs: str) -> list[str]:
    return _call_block(e, op, "", node, inputs)


@lowers(ConvBlockGradient)
def _conv_block_gradient(e: Emitter, op: ConvBlockGradient, node: Node, *inputs: str) -> list[str]:
    return _call_block(e, op.block, "Grad", node, inputs, of_input=op.of_input, of_weights=op.of_weights)


@lowers(SignConv)
def _sign_conv(e: Emitter, op: SignConv, node: Node, x: str, _: str) -> list[str]:
    w = node.inputs[1]
    assert isinstance(w, Constant)
    signs = np.pad(w.array > 0, [(0, -len(w.array) % 8), (0, -w.array.shape[1] % 32), (0, 0), (0, 0)])
    words = np.packbits(np.ascontiguousarray(signs.transpose(2, 3, 0, 1)), -1, bitorder="little").view("<f4")
    inputs = [x, e.const(words.swapaxes(2, 3))]
    return _with_workspace(e, "SignConv", node, inputs, weight_shape=w.shape, **_conv_attributes(op.conv))


@lowers(CudnnConvGradient)
def _cudnn_gradient(e: Emitter, op: CudnnConvGradient, node: Node, *inputs: str) -> list[str]:
    name = "ConvInputGrad" if isinstance(op.gradient_op, ConvInputGradient) else "ConvWeightGrad"
    return _with_workspace(e, name, node, inputs, tf32=op.tf32, **_conv_attributes(op.gradient_op.conv))


@lowers(PoolGradientKernel)
def _pool_gradient(e: Emitter, op: PoolGradientKernel, node: Node, dy: str, *others: str) -> list[str]:
    kind, shares = _pool_kind(e, op.pool, node.output.shape)
    attributes = _pool_attributes(op.pool, op.rectified) | {"image_shape": op.image}
    return e.node(f"{kind}Grad", [dy, *shares, *others], 1, attributes, DOMAIN)


@lowers(LabelLoss)
def _label_loss(e: Emitter, op: LabelLoss, node: Node, *inputs: str) -> list[str]:
    return e.node("LabelLoss", inputs, len(node.outputs), {}, DOMAIN)


@lowers(Formulas)
def _formulas(e: Emitter, op: Formulas, node: Node, *inputs: str) -> list[str]:
    attributes = {
        "code": [field for part in op.parts for step in part.code for field in step],
        "ends": list(accumulate(len(part.code) for part in op.parts)),
        "like": [part.like for part in op.parts],
    }
    return e.node("Formulas", inputs, len(node.outputs), attributes, DOMAIN)
