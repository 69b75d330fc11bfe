"""A convolution joined with its rectifier and pooling, for one kernel to compute."""

import math
from dataclasses import dataclass

import numpy as np

from nnconv.ir import Array, Gradients, Node, Op, Shape, Value
from nnconv.ir.shape import static
from nnconv.ops.convolution import Conv
from nnconv.ops.pooling import MaxPool, SumPool
from nnconv.ops.window import Window

NO_POOL = SumPool(Window((1, 1), (1, 1), (0, 0, 0, 0)))
_LANES = 16


@dataclass(frozen=True)
class ConvBlock(Op):
    """pool(relu(conv(x, w, bias))) on NCHW, with the rectifier only if `rectified`.

    A second result, the routes, tells the gradient's kernel what won and what was cut off, in a private layout.
    """

    foldable = False

    conv: Conv
    rectified: bool = False
    pool: MaxPool | SumPool = NO_POOL

    def results(self, *inputs: Value) -> list[tuple[Shape, str]]:
        maps = self.conv.infer(*(value.shape for value in inputs))
        pooled, groups = self.pool.infer(maps), self.conv.groups
        routed = pooled if isinstance(self.pool, MaxPool) else maps if self.rectified else (*maps[:2], 0)
        filters, *sizes = static(routed[1:])
        routes = groups * math.ceil(filters / groups / _LANES) * _LANES * math.prod(sizes)
        return [(pooled, "float32"), ((maps[0], routes), "float32")]

    def evaluate(self, x: Array, w: Array, bias: Array) -> Array:
        maps = self.conv.evaluate(x, w, bias)
        return self.pool.evaluate(np.maximum(maps, 0) if self.rectified else maps)

    def gradient(self, node: Node, dy: Value) -> Gradients:
        return ConvBlockGradient(self).apply(*node.inputs[:2], dy, node.outputs[1])


@dataclass(frozen=True)
class ConvBlockGradient(Op):
    """From x, w, dy and the routes: the gradients of x, w and the bias. One that is not wanted has no rows."""

    block: ConvBlock
    of_input: bool = True
    of_weights: bool = True

    def results(self, *inputs: Value) -> list[tuple[Shape, str]]:
        x, w = (value.shape for value in inputs[:2])
        shapes = (x if self.of_input else (0, *x[1:]), w if self.of_weights else (0, *w[1:]), w[:1])
        return [(shape, "float32") for shape in shapes]
