"""ImageAugmentation: a random view of each image, then random brightness, contrast and noise."""

import math
from dataclasses import dataclass

import numpy as np

from nnconv import limits
from nnconv.importers.nnabla.layers.draws import Draws, take
from nnconv.importers.nnabla.layers.registry import Family, trailing
from nnconv.importers.nnabla.schema import Message
from nnconv.ir import Array, Operand, Value, constant
from nnconv.ir.shape import require, show, static
from nnconv.ops.binary import Compare, Where
from nnconv.ops.gradient_flow import ScaleGradient
from nnconv.ops.layout import Broadcast, reshape
from nnconv.ops.resampling import sample
from nnconv.ops.unary import Clip, Unary

layer = Family("Random layers")

_NO_SLACK = 1e-3
"""Pixels by which the scaled image may miss the output's size through rounding alone."""


@dataclass(frozen=True)
class _Axis:
    """How the rows, or the columns, of the output lie in the input."""

    step: Operand
    """Input pixels for each output pixel."""
    centre: Operand
    """The input position that the middle of the output reads."""
    direction: Operand
    """-1 where the image is mirrored."""
    offsets: Array
    """Each output pixel's distance from the middle, along this axis."""


@layer(
    "ImageAugmentation",
    note="Contrast is about `ContrastCenter`. Sampling is bilinear, and padding repeats the edge. The gradient is 0.",
    departure="Each setting is drawn from its whole range. nnabla draws from 1001 evenly spaced values.",
)
def image_augmentation(p: Message, x: Value) -> Value:
    height, width = _output_size(p, x)
    positive = all(0 < value < math.inf for value in (p.min_scale, p.max_scale, p.aspect_ratio, p.contrast))
    require(positive, "the scales, the aspect ratio and the contrast must be positive")
    draws = Draws.for_samples(x, max(x.rank - 3, 0), p.seed)
    scale = draws.log_uniform(p.min_scale, p.max_scale)
    stretch = draws.log_uniform(p.aspect_ratio**-0.5, p.aspect_ratio**0.5)
    sizes = static(x.shape[-2:], "an image along the batch axis")
    rows = _place(draws, sizes[0], p.pad.dim[0], (height, 1), scale / stretch, p.flip_ud)
    columns = _place(draws, sizes[1], p.pad.dim[1], (width,), scale * stretch, p.flip_lr)
    x = ScaleGradient(0)(x)
    if p.angle or p.distortion:
        return _recolour(p, draws, _warp(p, draws, x, rows, columns))
    for axis, view in ((x.rank - 2, rows), (x.rank - 1, columns)):
        x = _resample(x, axis, view.centre + view.direction * view.step * view.offsets)
    return _recolour(p, draws, x)


def _output_size(p: Message, x: Value) -> tuple[int, int]:
    shape = trailing(p.shape.dim, x, "the shape")
    fits = len(shape) >= 2 and min(p.shape.dim[-2:]) > 0
    fits = fits and all(n == x.shape[axis] or (axis, n) == (0, -1) for axis, n in shape[:-2])
    require(fits, f"the shape {show(p.shape.dim)} does not fit an input of shape {show(x.shape)}")
    require(len(p.pad.dim) == 2, f"the padding {show(p.pad.dim)} must have a height and a width")
    height, width = p.shape.dim[-2:]
    limits.reserve_table(height * width if p.angle or p.distortion else 4 * (height + width))
    return height, width


def _place(draws: Draws, length: int, pad: int, shape: tuple[int, ...], scale: Operand, may_flip: bool) -> _Axis:
    """Put the output anywhere within the padded, scaled image."""
    middle = (shape[0] - 1) / 2
    slack = scale * (length + 2 * pad) - shape[0]
    start = 0 if isinstance(slack, float) and abs(slack) < _NO_SLACK else draws.unit() * slack
    direction = Where()(Compare("less")(draws.unit(), 0.5), -1, 1) if may_flip else 1
    return _Axis(1 / scale, (start + middle) / scale - pad, direction, np.arange(shape[0]).reshape(shape) - middle)


def _neighbours(positions: Operand, length: int) -> tuple[Value, Value, Value]:
    """The pixels on both sides of each position, and the second one's share."""
    positions = Clip(0, length - 1)(positions)
    below = Unary("floor")(positions)
    return below, Unary("ceil")(positions), positions - below


def _mix(first: Value, second: Value, share: Value) -> Value:
    return first + (second - first) * share


def _resample(x: Value, axis: int, positions: Operand) -> Value:
    if not isinstance(positions, Value):
        return sample(x, axis, np.ravel(positions))
    below, above, share = _neighbours(positions, *static([x.shape[axis]]))
    return _mix(take(x, axis, below), take(x, axis, above), share)


def _warp(p: Message, draws: Draws, x: Value, rows: _Axis, columns: _Axis) -> Value:
    """Rotate and distort. Every output pixel then has a position of its own."""
    down: Operand = rows.offsets
    right: Operand = columns.offsets
    if p.distortion:
        # The lens is centred half a pixel below and to the right of the middle.
        half_height, half_width = len(rows.offsets) / 2, len(columns.offsets) / 2
        radius_squared = ((down - 0.5) / half_height) ** 2 + ((right - 0.5) / half_width) ** 2
        edge_gain = Unary("exp")(draws.uniform(-p.distortion, p.distortion))
        gain = ((edge_gain - 1) * radius_squared + 1) / edge_gain
        down, right = gain * (down - 0.5) + 0.5, gain * (right - 0.5) + 0.5
    angle = constant(draws.uniform(-p.angle, p.angle))
    cos, sin = Unary("cos")(angle), Unary("sin")(angle)
    # nnabla's matrix mixes the steps and the mirrors in just this way.
    row = rows.centre + sin * rows.direction * columns.step * right + cos * rows.direction * rows.step * down
    column = (
        columns.centre + cos * columns.direction * columns.step * right - sin * columns.direction * rows.step * down
    )

    height, width = static(x.shape[-2:])
    require(height * width <= 2**24, f"images of {height} x {width} pixels are too large to rotate or distort")
    top, bottom, lower_share = _neighbours(row, height)
    left, far_side, right_share = _neighbours(column, width)
    pixels = reshape(x, (*x.shape[:-2], height * width))
    size = (len(rows.offsets), len(columns.offsets))

    def read(at_row: Value, at_column: Value) -> Value:
        index = Broadcast((*draws.shape[:-2], *size))(at_row * width + at_column)
        flat = reshape(index, (*draws.shape[:-2], size[0] * size[1]))
        return reshape(take(pixels, pixels.rank - 1, flat), (*x.shape[:-2], *size))

    upper, lower = (_mix(read(line, left), read(line, far_side), right_share) for line in (top, bottom))
    return _mix(upper, lower, lower_share)


def _recolour(p: Message, draws: Draws, x: Value) -> Value:
    per_channel = Draws((*x.shape[:-2], 1, 1), p.seed)
    x = x + (per_channel if p.brightness_each else draws).uniform(-p.brightness, p.brightness)
    if p.contrast != 1:
        contrast = (per_channel if p.contrast_each else draws).log_uniform(1 / p.contrast, p.contrast)
        x = (x - p.contrast_center) * contrast + p.contrast_center
    return x + Draws(x.shape, p.seed).normal() * draws.uniform(0, p.noise) if p.noise > 0 else x
