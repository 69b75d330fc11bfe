"""Bringing a tensor to mean 0 and variance 1, as layer, instance and group normalisation do."""

from collections.abc import Sequence
from typing import NamedTuple

from nnconv.ir import Value
from nnconv.ops.reduction import reduce
from nnconv.ops.unary import Unary


class Standardized(NamedTuple):
    result: Value
    mean: Value
    spread: Value
    """The root of the variance plus epsilon."""


def standardize(x: Value, axes: Sequence[int], epsilon: float) -> Standardized:
    mean = reduce("mean", x, axes, keep=True)
    deviation = x - mean
    # With a power in place of the product, OpenCV fuses these ops wrongly.
    spread = Unary("sqrt")(reduce("mean", deviation * deviation, axes, keep=True) + epsilon)
    return Standardized(deviation / spread, mean, spread)
