"""Layers that normalise activations or weights."""

from collections.abc import Sequence

from nnconv.importers.nnabla.layers.reductions import other_axes, p_norm
from nnconv.importers.nnabla.layers.registry import Family, Results, boundary
from nnconv.importers.nnabla.schema import Message
from nnconv.ir import Value
from nnconv.ir.shape import axis_index, broadcast, replace, require, show, size, static
from nnconv.ops.batch_norm import BatchNorm, batch_statistics
from nnconv.ops.binary import Binary
from nnconv.ops.gradient_flow import ScaleGradient, StraightThrough
from nnconv.ops.layout import Broadcast, flatten, move_axis, reshape, transpose
from nnconv.ops.linear import MatMul
from nnconv.ops.reduction import count, reduce
from nnconv.ops.standardizing import standardize
from nnconv.ops.unary import Unary

layer = Family("Normalisation")


@layer(
    "BatchNormalization",
    note="`var` is a variance, and epsilon is added under the root. The running variance is the unbiased one.",
    departure="Several axes work, as the reference says. nnabla's function takes one.",
)
def batch_normalization(p: Message, x: Value, *stored: Value) -> Results:
    wanted = 5 - p.no_bias - p.no_scale
    require(len(stored) + 1 == wanted, f"it takes {wanted} inputs, not {len(stored) + 1}")
    return _batch_norm(p, x, *_bias_and_scale(p, stored[:-2]), *stored[-2:])


@layer("FusedBatchNormalization")
def fused_batch_normalization(
    p: Message, x: Value, beta: Value, gamma: Value, mean: Value, var: Value, residual: Value | None = None
) -> Results:
    require(p.nonlinearity == "relu", f"the nonlinearity must be 'relu', not {p.nonlinearity!r}")
    results = _batch_norm(p, x, beta, gamma, mean, var)
    (y,) = results.outputs
    return Results([Unary("relu")(y if residual is None else y + residual)], results.overwritten)


@layer(
    "MeanSubtraction", note="There is one mean for each element. While updating, the new running mean is subtracted."
)
def mean_subtraction(p: Message, x: Value, mean: Value, steps: Value) -> Results:
    axis = boundary(p.base_axis, x)
    running = reshape(ScaleGradient(0)(mean), x.shape[axis:])
    if not p.update_running_mean:
        return Results([x - running])
    counted = steps + 1
    total = reshape(counted, ())
    updated = running + (reduce("mean", x, range(axis)) - running) / total
    slope = ScaleGradient(0)(1 - 1 / (total * count(x.shape[:axis])))
    return Results([StraightThrough()(x - updated, x * slope)], {mean: reshape(updated, mean.shape), steps: counted})


@layer("LayerNormalization")
def layer_normalization(p: Message, x: Value, *stored: Value) -> Value:
    return _rescale(p, standardize(x, other_axes(x, p.batch_axis), p.eps).result, stored)


@layer("InstanceNormalization")
def instance_normalization(p: Message, x: Value, *stored: Value) -> Value:
    return _rescale(p, standardize(x, other_axes(x, [*p.batch_axis, p.channel_axis]), p.eps).result, stored)


@layer("GroupNormalization")
def group_normalization(p: Message, x: Value, *stored: Value) -> Value:
    axis = axis_index(p.channel_axis, x.rank)
    (channels,) = static([x.shape[axis]], "grouping the batch axis")
    require(p.num_groups > 0 and channels % p.num_groups == 0, f"{channels} channels cannot form {p.num_groups} groups")
    groups = reshape(x, replace(x.shape, axis, p.num_groups, channels // p.num_groups))
    within = [other + (other >= axis) for other in other_axes(x, p.batch_axis)]
    return _rescale(p, reshape(standardize(groups, within, p.eps).result, x.shape), stored)


@layer("TensorNormalization")
def tensor_normalization(p: Message, x: Value, *stored: Value) -> Value:
    return _rescale(p, standardize(x, other_axes(x, p.axes), p.eps).result, stored)


@layer("NormNormalization", note="`eps` has no effect, as in nnabla.")
def norm_normalization(p: Message, x: Value) -> Value:
    return x / p_norm(x, p.p, p.axes, keep=True)


@layer("WeightNormalization")
def weight_normalization(p: Message, w: Value, gain: Value) -> Value:
    lengths = Unary("sqrt")(reduce("sum", w * w, other_axes(w, [p.dim]), keep=True) + p.eps)
    return w * (reshape(gain, lengths.shape) / lengths)


@layer("WeightStandardization")
def weight_standardization(p: Message, w: Value) -> Value:
    return standardize(w, other_axes(w, [p.channel_axis]), p.eps).result


@layer("SpectralNorm")
def spectral_norm(p: Message, w: Value, stored: Value) -> Results:
    require(0 < p.itr <= 1000, f"the number of iterations must lie between 1 and 1000, not at {p.itr}")
    matrix = flatten(move_axis(w, p.dim, 0))
    u = reshape(ScaleGradient(0)(stored), (matrix.shape[0], 1))
    for _ in range(p.itr):
        v = MatMul(transpose_a=True)(matrix, u)
        v = ScaleGradient(0)(v / p_norm(v, 2, [0], True, p.eps))
        stretched = MatMul()(matrix, v)
        u = ScaleGradient(0)(stretched / p_norm(stretched, 2, [0], True, p.eps))
    outputs = [w / reduce("sum", u * stretched), *[stored] * p.output_u]
    return Results(outputs, {} if p.test else {stored: reshape(u, stored.shape)}, steps=p.itr)


def _batch_norm(p: Message, x: Value, beta: Value | None, gamma: Value | None, mean: Value, var: Value) -> Results:
    axes = sorted({axis_index(axis, x.rank) for axis in p.axes})
    require(axes, "it names no axis")
    maps = size(x.shape[axis] for axis in axes)
    order = [*range(axes[0]), *axes, *(axis for axis in other_axes(x, axes) if axis > axes[0])]
    moved = transpose(x, order)
    images = reshape(moved, (size(x.shape[: axes[0]]), maps, *moved.shape[axes[0] + len(axes) :]))

    def per_map(value: Value | None, default: float = 0) -> Value:
        if value is None:
            return Broadcast((maps,))(default)
        fits = size(value.shape) == maps
        require(fits, f"a parameter of shape {show(value.shape)} does not fit axis {show(axes)} of {show(x.shape)}")
        return reshape(value, [maps])

    statistics, overwritten = (per_map(mean), per_map(var)), {}
    if p.batch_stat:
        statistics = batch_statistics(images)
        samples = count(x.shape[axis] for axis in other_axes(x, axes))
        unbiased = statistics[1] * (samples / Binary("max")(samples - 1, 1))
        for running, current in ((mean, statistics[0]), (var, unbiased)):
            overwritten[running] = running * p.decay_rate + reshape(current * (1 - p.decay_rate), running.shape)
    y = BatchNorm(p.eps, p.decay_rate)(images, per_map(gamma, 1), per_map(beta), *statistics)
    return Results([transpose(reshape(y, moved.shape), [order.index(axis) for axis in range(x.rank)])], overwritten)


def _bias_and_scale(p: Message, stored: Sequence[Value]) -> tuple[Value | None, Value | None]:
    """Beta comes first, and either may be left out."""
    wanted = 3 - p.no_bias - p.no_scale
    require(len(stored) + 1 == wanted, f"it takes {wanted} input(s), not {len(stored) + 1}")
    return None if p.no_bias else stored[0], None if p.no_scale else stored[-1]


def _rescale(p: Message, x: Value, stored: Sequence[Value]) -> Value:
    beta, gamma = _bias_and_scale(p, stored)
    for value in stored:
        fits = value.rank == x.rank and broadcast(x.shape, value.shape) == x.shape
        require(fits, f"a parameter of shape {show(value.shape)} does not fit an input of shape {show(x.shape)}")
    x = x if gamma is None else x * gamma
    return x if beta is None else x + beta
