"""Each op's gradient, as onnxruntime computes it, against finite differences of the op's NumPy form."""

import itertools

import numpy as np
import pytest

import nnconv
from nnconv.ir import BATCH, Op
from nnconv.ir.shape import resolve
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.binary import Binary, Compare, PRelu, Where
from nnconv.ops.conv_block import ConvBlock
from nnconv.ops.convolution import Conv, ConvTranspose
from nnconv.ops.gradient_clipping import ClipGradient, NormalizeGradient
from nnconv.ops.gradient_flow import RecordGradient, ScaleGradient, StraightThrough
from nnconv.ops.indexing import Gather, GatherElements, ScatterAdd
from nnconv.ops.label_loss import LabelLoss
from nnconv.ops.layout import Broadcast, Concat, Pad, Reshape, Slice, Transpose
from nnconv.ops.linear import Dense, MatMul
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool, Unpool
from nnconv.ops.pooling_gradients import ScatterToMaxima
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh, FixedPointQuantize, Pow2Quantize
from nnconv.ops.random import Random
from nnconv.ops.reduction import ArgExtreme, BatchSize, CumSum, LogSoftmax, Reduce, Softmax
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.unary import FUNCTIONS, Cast, Clip, Elu, LeakyRelu, Selu, Unary
from nnconv.ops.window import Window
from tests.graphs import applied, every_op
from tests.training.support import DEVICES

SAMPLES = 2
ROWS, IMAGE = (BATCH, 5), (BATCH, 4, 5, 6)
LINE, VOLUME = (BATCH, 2, 9), (BATCH, 2, 4, 3, 5)
WINDOWS = [
    (Window((3, 2), (1, 1), (0, 0, 0, 0)), IMAGE),
    (Window((3, 3), (1, 1), (1, 1, 1, 1)), IMAGE),
    (Window((3, 3), (2, 2), (1, 1, 2, 2)), IMAGE),  # an output size that was rounded up
    (Window((3, 2), (2, 3), (2, 0, 0, 1)), IMAGE),
    (Window((2, 2), (2, 2), (0, 0, 0, 0)), IMAGE),  # leaves the last row unread
    (Window((1, 3), (1, 3), (0, 0, 0, 0)), IMAGE),  # tiles the image
    (Window((2, 3), (2, 3), (1, 2, 0, 1)), IMAGE),
    (Window((1, 2), (3, 4), (0, 0, 0, 0)), IMAGE),  # skips pixels
    (Window((5, 6), (1, 1), (0, 0, 0, 0)), IMAGE),
    (Window((3,), (2,), (2, 1)), LINE),
    (Window((3,), (3,), (0, 0)), LINE),
    (Window((2, 3, 2), (2, 1, 2), (1, 1, 0, 0, 1, 1)), VOLUME),
    (Window((2, 3, 1), (2, 3, 1), (0,) * 6), VOLUME),
]
DILATED = [
    (Window((2, 3), (1, 1), (1, 2, 1, 2), (2, 2)), IMAGE),
    (Window((2, 2), (2, 3), (0, 3, 1, 0), (3, 2)), IMAGE),
    (Window((3,), (2,), (0, 0), (3,)), LINE),
]
WIDE_PADS = (Window((1, 2), (2, 1), (3, 0, 2, 3)), IMAGE)  # some windows see padding alone


def between(shape, low, high):
    """An input whose values keep to an op's domain."""
    return lambda random, sizes: random.uniform(low, high, sizes), shape


def whole(shape, low, high):
    """An input of indices or truth values, which has no gradient."""
    return lambda random, sizes: random.integers(low, high, sizes), shape


DOMAINS = dict.fromkeys(["log", "sqrt", "acosh"], (1.2, 3)) | dict.fromkeys(
    ["asin", "acos", "atanh", "tan"], (-0.9, 0.9)
)
CASES = [
    *[(Unary(kind), between(ROWS, *DOMAINS.get(kind, (-2, 2)))) for kind in FUNCTIONS],
    *[(op, ROWS) for op in (LeakyRelu(0.1), Elu(0.5), Selu(1.5, 2), Clip(-0.5, 1), Clip(0, np.inf))],
    *[(Binary(kind), (BATCH, 1, 5), (3, 1)) for kind in ("add", "sub", "mul", "max", "min")],
    *[(Binary(kind), between((5,), 0.5, 2), between(ROWS, 0.5, 2)) for kind in ("div", "pow")],
    (Compare("less"), ROWS, ()),
    (Where(), whole(ROWS, 0, 2), (5,), ()),
    (PRelu(), IMAGE, (4, 1, 1)),
    *[(Reduce(kind, axes, keep), IMAGE) for kind in ("sum", "mean", "prod", "max", "min")
      for axes, keep in (((0, 2), False), ((3,), True))],
    *[(op, IMAGE) for op in (ArgExtreme("min", 1), Softmax(1), LogSoftmax(2), CumSum(1, True, True), CumSum(3))],
    (Reshape((BATCH * 4, 30)), IMAGE),
    (Transpose((2, 0, 3, 1)), IMAGE),
    (Broadcast((3, BATCH, 5)), (BATCH, 1)),
    (Concat(0), ROWS, ROWS),
    (Concat(1), ROWS, (BATCH, 2), ROWS),
    (Slice((None, range(3, -1, -2), range(1, 5, 3), range(2, 3))), IMAGE),
    (Pad(((0, 0), (1, 2)), 7), ROWS),
    (Gather(2), IMAGE, whole((2, 3), -5, 5)),
    (Gather(0), (3, 4), whole(ROWS, 0, 3)),
    (GatherElements(1), ROWS, whole((BATCH, 7), 0, 5)),
    (ScatterAdd(1, 3), ROWS, whole(ROWS, 0, 3)),
    (Dense(), ROWS, (5, 3), (3,)),
    *[(MatMul(a, b), (BATCH, 2, 3, 3), (3, 3)) for a, b in itertools.product([False, True], repeat=2)],
    (MatMul(True, False), ROWS, (BATCH, 2)),
    (BatchNorm(0.1), IMAGE, (4,), (4,), (4,), between((4,), 0.5, 2)),
    (Unpool((1, 1, 2, 3)), IMAGE),
    *[(pool(window), x) for window, x in WINDOWS for pool in (MaxPool, SumPool, AveragePool)],
    (AveragePool(WINDOWS[2][0], (1, 1, 1, 1)), IMAGE),
    (SumPool(WIDE_PADS[0]), IMAGE),
    *[(Conv(window, groups), x, (4, x[1] // groups, *window.kernel), (4,))
      for window, x in [*WINDOWS, *DILATED, WIDE_PADS] for groups in (1, 2)],
    (Conv(WINDOWS[2][0], 4), IMAGE, (4, 1, 3, 3)),
    *[(ConvTranspose(window, groups, tuple(stride - 1 for stride in window.strides)), x, (x[1], 2, *window.kernel))
      for window, x in [*WINDOWS[2:5], *DILATED, WINDOWS[-4], WINDOWS[-2]] for groups in (1, 2)],
    (ConvTranspose(WINDOWS[3][0], 2), IMAGE, (4, 3, 3, 2), (6,)),
    (ConvTranspose(DILATED[0][0], 1, (1, 1)), IMAGE, (4, 3, 2, 3)),  # the extra rows reach a whole stride
    (LocalConv((2, 2), (1, 1, 1, 0), 2), IMAGE, (3, 3, 2, 3, 3, 4)),
    (Nailbed(1, 2), IMAGE),
    *[(ResponseNorm(window, 2, 0.3, 0.75), IMAGE) for window in ("channels", "channel_blocks", "pixels", "contrast")],
]  # fmt: skip

X = np.array([[-3, -1, -0.5, 0, 0.5, 1, 3]])
# Gradients that are a convention and not a derivative: what each input gets at X, for a gradient of ones.
CONVENTIONS = [
    (BinaryTanh(), [[0, 0, 1, 1, 1, 0, 0]]),
    (BinarySigmoid(), [[0, 0, 0.5, 0.5, 0.5, 0, 0]]),
    (FixedPointQuantize(True, 3, 0.25, False), [[1] * 7]),
    (FixedPointQuantize(False, 1, 1, True), [[0, 0, 0, 1, 1, 1, 0]]),
    (Pow2Quantize(True, True, 4, 0, False), [[1] * 7]),
    (Pow2Quantize(True, True, 4, 0, True), [[0, 1, 1, 1, 1, 1, 0]]),
    (ScaleGradient(0.25), [[0.25] * 7]),
    (ScaleGradient(0), [[0] * 7]),
    (StraightThrough(), [[0] * 7, [1] * 7]),
    (RecordGradient("buffer"), [[0] * 7]),
    (ClipGradient(), [X[0].tolist(), [0] * 7, [0] * 7]),
    (NormalizeGradient(3, (0,)), [[3] * 7]),
    (Cast("int64"), [[0] * 7]),
]
WITHOUT_INPUTS = {Random, BatchSize}
JOINED = {ConvBlock, LabelLoss}
"""tests/native compares these with the ops that they join."""


def finite_differences(function, x, step=1e-6):
    slopes = np.zeros(x.shape)
    for place in np.ndindex(x.shape):
        centre = x[place]
        x[place] = centre + step
        above = function()
        x[place] = centre - step
        slopes[place] = (above - function()) / (2 * step)
        x[place] = centre
    return slopes


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case[0]))
def test_gradient_matches_finite_differences(case, device):
    op, *operands = case
    draws, shapes = zip(*(x if x and callable(x[0]) else between(x, -2, 2) for x in operands), strict=True)
    random = np.random.default_rng(0)
    drawn = [np.array(draw(random, resolve(shape, SAMPLES))) for draw, shape in zip(draws, shapes, strict=True)]
    arrays = {f"x{index}": array.astype(np.float32).astype(np.float64) for index, array in enumerate(drawn)}
    model = applied(op, *shapes)
    dy = random.normal(size=resolve(model.graph.outputs["y"].shape, SAMPLES))
    if isinstance(op, Broadcast):
        op = Broadcast(dy.shape)

    found = nnconv.gradients(model, arrays, {"y": dy}, device)

    for (name, x), original in zip(arrays.items(), drawn, strict=True):
        if original.dtype.kind == "f":
            wanted = finite_differences(lambda: np.vdot(op.evaluate(*arrays.values()), dy), x)
        else:
            wanted = np.zeros(x.shape)
        np.testing.assert_allclose(found[name], wanted, 1e-4, 2e-5, err_msg=name)


@pytest.mark.parametrize(("op", "wanted"), CONVENTIONS, ids=lambda value: str(value)[:40])
def test_conventional_gradient(op, wanted):
    inputs = {f"x{index}": X for index in range(len(wanted))}
    found = nnconv.gradients(applied(op, *[(BATCH, 7)] * len(wanted)), inputs, {"y": np.ones(X.shape)}, "cpu")
    assert [found[name][0].tolist() for name in inputs] == wanted


@pytest.mark.parametrize(("window", "shape"), WINDOWS, ids=str)
def test_the_first_of_tied_maxima_gets_the_gradient(window, shape):
    random = np.random.default_rng(0)
    x = random.integers(-2, 0, resolve(shape, SAMPLES)).astype(np.float32)
    dy = random.normal(size=MaxPool(window).infer(x.shape))
    found = nnconv.gradients(applied(MaxPool(window), shape), {"x0": x}, {"y": dy}, "cpu")
    np.testing.assert_allclose(found["x0"], ScatterToMaxima(window).evaluate(dy, x), 1e-5, 1e-6)


def test_every_op_with_a_gradient_has_a_case():
    ops = {op for op in every_op() if "__dataclass_params__" in vars(op)}
    differentiable = {op for op in ops if op.gradient is not Op.gradient}
    assert differentiable - WITHOUT_INPUTS - JOINED == {type(case[0]) for case in [*CASES, *CONVENTIONS]}
