"""Our own ops, from their attributes."""

from typing import Any

from nnconv.importers.onnx.call import Call, translates
from nnconv.ir import Value
from nnconv.onnx_proto import DOMAIN, NORM_OPS
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh, FixedPointQuantize, Pow2Quantize
from nnconv.ops.response_norm import ResponseNorm

_WINDOWS: dict[str, Any] = {name: window for window, name in NORM_OPS.items()}


@translates(*_WINDOWS, domain=DOMAIN)
def response_norm(c: Call) -> Value:
    window = _WINDOWS[c.node.op_type]
    size = c.attribute("size") if window == "channel_blocks" else c.attribute("kernel_shape")[0]
    return ResponseNorm(window, size, *map(c.attribute, ["scale", "power", "bias"]))(c[0])


@translates("Nailbed", domain=DOMAIN)
def nailbed(c: Call) -> Value:
    return Nailbed(c.attribute("start"), c.attribute("stride"))(c[0])


@translates("LocalConv", domain=DOMAIN)
def local_conv(c: Call) -> Value:
    return LocalConv(tuple(c.attribute("strides")), tuple(c.attribute("pads")), c.attribute("groups"))(c[0], c[1])


@translates("BinaryTanh", "BinarySigmoid", domain=DOMAIN)
def binarize(c: Call) -> Value:
    return BinaryTanh()(c[0]) if c.node.op_type == "BinaryTanh" else BinarySigmoid()(c[0])


@translates("FixedPointQuantize", "Pow2Quantize", domain=DOMAIN)
def quantize(c: Call) -> Value:
    sign, n, fine_grained = bool(c.attribute("sign")), c.attribute("n"), bool(c.attribute("fine_grained"))
    if c.node.op_type == "FixedPointQuantize":
        return FixedPointQuantize(sign, n, c.attribute("delta"), fine_grained)(c[0])
    return Pow2Quantize(sign, bool(c.attribute("with_zero")), n, c.attribute("m"), fine_grained)(c[0])
