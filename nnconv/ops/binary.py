"""Functions of several tensors, element by element, with NumPy's broadcasting."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnconv.ir import Array, Constant, Gradients, Node, Op, Shape, Value
from nnconv.ir.shape import broadcast, require, show

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "max": np.maximum,
    "min": np.minimum,
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "pow": 1}
_COMPARISONS: dict[str, Callable[[Array, Array], Array]] = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
}


class Broadcasting(Op):
    def infer(self, *shapes: Shape) -> Shape:
        return broadcast(*shapes)


@dataclass(frozen=True)
class Binary(Broadcasting):
    """add, sub, mul, div, pow, max or min. At a tie, max and min give the gradient to the second input."""

    kind: str

    def __post_init__(self) -> None:
        assert self.kind in _ARITHMETIC, self.kind

    def evaluate(self, a: Array, b: Array) -> Array:
        return _ARITHMETIC[self.kind](a, b)

    def simplify(self, a: Value, b: Value) -> Value | None:
        return a if isinstance(b, Constant) and not b.shape and b.array == _NEUTRAL.get(self.kind) else None

    def gradient(self, node: Node, dy: Value) -> Gradients:
        from nnconv.ops.unary import Unary

        (a, b), y = node.inputs, node.output
        match self.kind:
            case "add":
                return [dy, dy]
            case "sub":
                return [dy, -dy]
            case "mul":
                return [dy * b, dy * a]
            case "div":
                return [dy / b, -dy * y / b]
            case "pow":
                return [dy * b * a ** (b - 1), dy * y * Unary("log")(a)]
        first = Compare("greater" if self.kind == "max" else "less")(a, b)
        return [Where()(first, dy, 0), Where()(first, 0, dy)]


@dataclass(frozen=True)
class Compare(Broadcasting):
    """1 or 0: equal, not_equal, less, less_equal, greater, greater_equal; and, or, xor, where non-zero is true."""

    kind: str

    def __post_init__(self) -> None:
        assert self.kind in _COMPARISONS, self.kind

    def evaluate(self, a: Array, b: Array) -> Array:
        return np.asarray(_COMPARISONS[self.kind](a, b), a.dtype)

    def gradient(self, node: Node, dy: Value) -> Gradients:
        return [None, None]


@dataclass(frozen=True)
class Where(Broadcasting):
    """The second input where the first is non-zero, else the third."""

    def evaluate(self, condition: Array, a: Array, b: Array) -> Array:
        return np.where(condition, a, b)

    def gradient(self, node: Node, dy: Value) -> Gradients:
        return [None, Where()(node.inputs[0], dy, 0), Where()(node.inputs[0], 0, dy)]


@dataclass(frozen=True)
class PRelu(Op):
    """x, or slope * x below 0. At 0 the slope is 1."""

    def infer(self, x: Shape, slope: Shape) -> Shape:
        require(broadcast(x, slope) == x, f"slopes of shape {show(slope)} do not fit an input of shape {show(x)}")
        return x

    def evaluate(self, x: Array, slope: Array) -> Array:
        return np.where(x < 0, x * slope, x)

    def gradient(self, node: Node, dy: Value) -> Gradients:
        x, slope = node.inputs
        negative = Compare("less")(x, 0)
        return [Where()(negative, dy * slope, dy), Where()(negative, dy * x, 0)]
