"""Dropout, noise, and the simple augmentations. They draw anew on every run, for each sample."""

import numpy as np

from nnconv import limits
from nnconv.importers.nnabla.layers.draws import Draws, seed_of, take
from nnconv.importers.nnabla.layers.registry import Batching, Family, boundary, trailing
from nnconv.importers.nnabla.layers.resampling import inside
from nnconv.importers.nnabla.schema import Message
from nnconv.ir import Array, Operand, Value, constant
from nnconv.ir.shape import require, show, static
from nnconv.ops.binary import Compare, Where
from nnconv.ops.gradient_flow import StraightThrough
from nnconv.ops.indexing import Gather
from nnconv.ops.layout import flip, move_axis, pad_axis
from nnconv.ops.linear import MatMul
from nnconv.ops.random import Dropout
from nnconv.ops.unary import Clip, Unary

layer = Family("Random layers")


@layer("Dropout", note="Survivors are scaled by 1 / (1 - p). It is active in every network that contains it.")
def dropout(p: Message, x: Value) -> Value:
    return Dropout(p.p, active=not p.skipped, seed=seed_of(p.seed))(x)


@layer("Rand")
def rand(p: Message, *, batch: Batching) -> Value:
    return Draws(batch.resolve(p.shape.dim), p.seed).unit() * (p.high - p.low) + p.low


@layer("Randn")
def randn(p: Message, *, batch: Batching) -> Value:
    return Draws(batch.resolve(p.shape.dim), p.seed).normal() * p.sigma + p.mu


@layer("RandomFlip")
def random_flip(p: Message, x: Value) -> Value:
    draws = Draws.for_samples(x, boundary(p.base_axis, x), p.seed)
    for axis in p.axes:
        if (flipped := flip(x, [axis])) is not x:
            x = Where()(Compare("less")(draws.unit(), 0.5), flipped, x)
    return x


@layer("RandomCrop", note="It also runs at test time.")
def random_crop(p: Message, x: Value) -> Value:
    draws = Draws.for_samples(x, boundary(p.base_axis, x), p.seed)
    shape = x.shape
    for axis, kept in trailing(p.shape.dim, x, "the shape"):
        if kept == shape[axis] or (axis, kept) == (0, -1):
            continue
        (length,) = static([shape[axis]], "cropping the batch axis")
        require(0 < kept < length, f"{show(p.shape.dim)} cannot be cut from an input of shape {show(shape)}")
        x = take(x, axis, draws.index(length - kept + 1) + _places(x, axis, kept))
    return x


@layer("RandomShift")
def random_shift(p: Message, x: Value) -> Value:
    draws = Draws.for_samples(x, boundary(p.base_axis, x), p.seed)
    for axis, reach in trailing(p.shifts, x, "shifts"):
        require(0 <= reach < 2**20, f"the shift must lie between 0 and {2**20 - 1}, not at {reach}")
        if not reach:
            continue
        (length,) = static([x.shape[axis]], "shifting the batch axis")
        window = draws.index(2 * reach + 1) + _places(x, axis, length)
        if p.border_mode == "constant":
            x = take(pad_axis(x, axis, reach, reach, p.constant_value), axis, window)
        else:
            limits.reserve_table(length + 2 * reach)
            x = take(x, axis, Gather(0)(inside(np.arange(-reach, length + reach), length, p.border_mode), window))
    return x


@layer("RandomErase")
def random_erase(p: Message, x: Value) -> Value:
    require(x.rank - boundary(p.base_axis, x) == 3, f"it needs images from base_axis on, not {show(x.shape)}")
    paired = len(p.area_ratios) == len(p.aspect_ratios) == len(p.replacements) == 2
    require(paired, "the area ratios, the aspect ratios and the replacements must each be a pair")
    require(0 < p.n <= 1000, f"the number of patches must lie between 1 and 1000, not at {p.n}")
    images = move_axis(x, -1, -3) if p.channel_last else x
    height, width = static(images.shape[-2:], "an image along the batch axis")
    masks = Draws.for_samples(images, x.rank - 2 - p.share, p.seed).shape[:-2]
    draws = Draws((*masks, 1, p.n), p.seed)

    def span(length: int, squared: Operand) -> Value:
        """(..., length, patches). A patch includes both its ends, so it is one pixel larger than drawn."""
        extent = Clip(0, length)(Unary("floor")(Unary("sqrt")(squared)))
        offset = _places(images, x.rank - 2, length) - Unary("floor")(draws.unit() * (length + 1 - extent))
        return Compare("and")(Compare("greater_equal")(offset, 0), Compare("less_equal")(offset, extent))

    area, aspect = draws.uniform(*p.area_ratios) * (height * width), draws.uniform(*p.aspect_ratios)
    rows = Compare("and")(span(height, area * aspect), Compare("less")(draws.unit(), p.prob))
    erased = MatMul(transpose_b=True)(rows, span(width, constant(area) / aspect))  # the patches over each pixel
    y = Where()(erased, Draws(images.shape, p.seed).uniform(*p.replacements), images)
    y = move_axis(y, -3, -1) if p.channel_last else y
    return y if p.ste_fine_grained else StraightThrough()(y, x)


def _places(x: Value, axis: int, count: int) -> Array:
    """0, 1, 2, ... along one axis of `x`."""
    limits.reserve_table(count)
    return np.arange(count).reshape(count, *[1] * (x.rank - 1 - axis))
