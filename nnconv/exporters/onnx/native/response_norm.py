"""ChannelNorm, ChannelBlockNorm, PixelNorm and ContrastNorm, and their gradients.

A sliding window's size is the attribute `kernel_shape`, since a function can only pass an attribute on unchanged, and
AveragePool takes its kernel as one. The pools have no pads of their own: runtimes disagree about those.
"""

from functools import partial
from typing import Any

from nnconv.exporters.onnx.emitter import Emitter, lowers
from nnconv.exporters.onnx.native.body import Term, call
from nnconv.ir import Node
from nnconv.onnx_proto import NORM_OPS
from nnconv.ops.response_norm import ResponseNorm, ResponseNormGradient


class _Window:
    """Sums over the windows of a tensor like x."""

    def sums(self, values: Term, factor: Any, transposed: bool = False) -> Term:
        """`factor` times each window's sum or, transposed, the sum over the windows that hold an element."""
        raise NotImplementedError

    def deviations(self, x: Term) -> Term:
        """The values that are squared."""
        return x

    def input_gradient(self, of_deviations: Term) -> Term:
        return of_deviations


class _Sliding(_Window):
    def __init__(self, x: Term, kernel_shape: Any) -> None:
        self.kernel_shape = kernel_shape
        self.size = x.term(kernel_shape)[0]
        self.before, self.after = self.size / 2, (self.size - 1) / 2

    def pool(self, values: Term, factor: Term, axes: list[int], transposed: bool) -> Term:
        """`factor` times the mean along the axes that are marked 1."""
        before, after = (self.after, self.before) if transposed else (self.before, self.after)
        padded = values.op("Pad", (before * axes).op("Concat", after * axes, axis=0))
        # Multiplying in between keeps onnxruntime from turning the Pad into the pool's own pads.
        return (padded * factor).op("AveragePool", kernel_shape=self.kernel_shape)


class _Channels(_Sliding):
    def sums(self, values: Term, factor: Any, transposed: bool = False) -> Term:
        volume = values.op("Unsqueeze", [1])
        return self.pool(volume, self.size.to("float32") * factor, [0, 0, 1, 0, 0], transposed).op("Squeeze", [1])


class _Pixels(_Sliding):
    def sums(self, values: Term, factor: Any, transposed: bool = False) -> Term:
        return self.pool(values, (self.size * self.size).to("float32") * factor, [0, 0, 1, 1], transposed)


class _Contrast(_Pixels):
    def __init__(self, x: Term, kernel_shape: Any) -> None:
        super().__init__(x, kernel_shape)
        self.counts = (self._inside(x.size(2)).op("Unsqueeze", [1]) * self._inside(x.size(3))).to("float32")

    def _inside(self, side: Term) -> Term:
        positions = side.indices()
        return positions.op("Min", self.before) + (side - 1 - positions).op("Min", self.after) + 1

    def deviations(self, x: Term) -> Term:
        return x - self.sums(x, 1.0) / self.counts

    def input_gradient(self, of_deviations: Term) -> Term:
        return of_deviations - self.sums(of_deviations / self.counts, 1.0, transposed=True)


class _ChannelBlocks(_Window):
    def __init__(self, x: Term, size: Any) -> None:
        self.channels, self.image = x.size(1), (x.size(2), x.size(3))
        self.size = x.term(size).op("Min", self.channels)

    def sums(self, values: Term, factor: Any, transposed: bool = False) -> Term:
        blocks = (self.channels + self.size - 1) / self.size
        filled = values.op("Pad", (blocks * self.size - self.channels) * [0, 0, 0, 0, 0, 1, 0, 0])
        totals = filled.reshape(-1, blocks, self.size, *self.image).sum(2) * factor
        return totals.op("Gather", self.channels.indices() / self.size, axis=1)


_WINDOWS: dict[str, type[_Window]] = {
    "channels": _Channels,
    "channel_blocks": _ChannelBlocks,
    "pixels": _Pixels,
    "contrast": _Contrast,
}


def _norm(kind: Any, x: Term, dy: Term | None = None, *, scale: Any, power: Any, bias: Any, **size: Any) -> Term:
    """The result or, given its gradient, the input's gradient."""
    window: _Window = kind(x, **size)
    deviations = window.deviations(x)
    base = window.sums(deviations * deviations, scale) + bias
    factor = base ** -x.term(power)
    if dy is None:
        return x * factor
    direct = dy * factor
    spread = window.sums(direct * x / base, x.term(power) * scale * -2.0, transposed=True)
    return direct + window.input_gradient(deviations * spread)


def _call(emitter: Emitter, norm: ResponseNorm, suffix: str, node: Node, *inputs: str) -> str:
    name, kind = NORM_OPS[norm.window], _WINDOWS[norm.window]
    attributes: dict[str, Any] = {"scale": float(norm.scale), "power": float(norm.power), "bias": float(norm.bias)}
    if norm.window == "channel_blocks":
        attributes["size"] = norm.size
    else:
        attributes["kernel_shape"] = [norm.size, 1, 1] if norm.window == "channels" else [norm.size, norm.size]
    return call(emitter, name + suffix, partial(_norm, kind), node, inputs, **attributes)


@lowers(ResponseNorm)
def _response_norm(emitter: Emitter, op: ResponseNorm, node: Node, x: str) -> str:
    if emitter.inline and _is_lrn(op):
        return emitter.op(
            "LRN", x, size=op.size, alpha=float(op.scale * op.size), beta=float(op.power), bias=float(op.bias)
        )
    return _call(emitter, op, "", node, x)


def _is_lrn(op: ResponseNorm) -> bool:
    """ONNX's LRN centres an even window differently, and runtimes accept only these values."""
    return op.window == "channels" and op.size % 2 == 1 and op.scale > 0 and op.power >= 0.01 and op.bias >= 1e-5


@lowers(ResponseNormGradient)
def _response_norm_gradient(emitter: Emitter, op: ResponseNormGradient, node: Node, x: str, dy: str) -> str:
    return _call(emitter, op.norm, "Grad", node, x, dy)
