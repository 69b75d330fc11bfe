"""Each standard op's lowering against its NumPy form, at the oldest and a recent opset."""

import numpy as np
import onnx
import pytest

import nnconv
from nnconv.errors import FixedBatchError, ShapeError
from nnconv.ir import BATCH
from nnconv.ir.shape import resolve
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.binary import Binary, Compare, PRelu, Where
from nnconv.ops.convolution import Conv, ConvTranspose
from nnconv.ops.indexing import Gather, GatherElements
from nnconv.ops.layout import Broadcast, Concat, Pad, Reshape, Slice, Transpose
from nnconv.ops.linear import Dense, MatMul
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool, Unpool
from nnconv.ops.reduction import ArgExtreme, CumSum, LogSoftmax, Reduce, Softmax
from nnconv.ops.unary import FUNCTIONS, Clip, Elu, LeakyRelu, Selu, Unary
from nnconv.ops.window import Window
from tests.graphs import applied, with_ties

IMAGE, ROWS = (BATCH, 4, 7, 6), (BATCH, 5)
UNEVEN = Window((3, 2), (2, 1), (1, 0, 2, 1))
DILATED = Window((3, 2), (2, 1), (1, 0, 2, 1), (1, 2))

CASES = [
    *[(Unary(kind), ROWS) for kind in FUNCTIONS],
    *[(op, ROWS) for op in (LeakyRelu(0.1), Elu(0.5), Selu(1.5, 2), Clip(-0.5, 1), Clip(0, np.inf))],
    *[(Binary(kind), ROWS, (5,)) for kind in ("add", "sub", "mul", "div", "pow", "max", "min")],
    *[(Compare(kind), ROWS, (5,)) for kind in ("equal", "not_equal", "less", "greater_equal", "and", "or", "xor")],
    *[(Reduce(kind, (0, 2), kind == "sum"), IMAGE) for kind in ("sum", "mean", "prod", "max", "min")],
    *[(op, IMAGE) for op in (ArgExtreme("min", 1), Softmax(1), LogSoftmax(2), CumSum(1, True, True), CumSum(3))],
    *[(Reshape(shape), IMAGE) for shape in ((BATCH, 168), (BATCH, 2, 84), (BATCH * 4, 42), (168, BATCH))],
    *[(op, IMAGE) for op in (MaxPool(UNEVEN), SumPool(UNEVEN), AveragePool(UNEVEN), AveragePool(UNEVEN, (1, 0, 1, 0)))],
    (Where(), ROWS, (5,), ()),
    (PRelu(), IMAGE, (4, 1, 1)),
    (Transpose((2, 0, 3, 1)), IMAGE),
    (Broadcast((3, BATCH, 5)), ROWS),
    (Concat(0), ROWS, ROWS),
    (Slice((None, range(3, -1, -1), range(1, 7, 4), None)), IMAGE),
    (Pad(((0, 0), (1, 2)), 7), ROWS),
    (Gather(2), IMAGE, (2, 3)),
    (GatherElements(1), ROWS, (BATCH, 2)),
    (Unpool((1, 1, 2, 3)), IMAGE),
    (Conv(DILATED, 2), IMAGE, (6, 2, 3, 2), (6,)),
    (ConvTranspose(DILATED, 2, (1, 0)), IMAGE, (4, 3, 3, 2), (6,)),
    (Dense(), ROWS, (5, 3), (3,)),
    (MatMul(True, False), ROWS, (BATCH, 2)),
    (MatMul(False, True), IMAGE, (3, 6)),
    (BatchNorm(3), IMAGE, (4,), (4,), (4,), (4,)),
]


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case[0]))
def test_lowering_agrees_with_numpy(case, opset, tmp_path):
    op, model = case[0], applied(*case)
    nnconv.convert(model, tmp_path / "op.onnx", opset=opset)
    onnx.checker.check_model(tmp_path / "op.onnx", full_check=True)
    arrays = with_ties(model.graph.inputs)
    with np.errstate(all="ignore"):
        expected = op.evaluate(*arrays.values())
    assert expected.shape == resolve(model.graph.outputs["y"].shape, 3)
    np.testing.assert_allclose(nnconv.Session(tmp_path / "op.onnx", "cpu").run(arrays)["y"], expected, 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("error", "op", "shapes"),
    [
        (ShapeError, Binary("add"), [ROWS, (4,)]),
        (ShapeError, Reshape((BATCH, 4)), [ROWS]),
        (ShapeError, Conv(UNEVEN), [IMAGE, (6, 3, 3, 2)]),
        (ShapeError, MaxPool(Window((9, 9), (1, 1), (0, 0, 0, 0))), [IMAGE]),
        (ShapeError, Dense(), [ROWS, (4, 3)]),
        (FixedBatchError, Binary("add"), [ROWS, (3, 5)]),
        (FixedBatchError, Reshape((15,)), [ROWS]),
        (FixedBatchError, Slice((range(2), None)), [ROWS]),
    ],
)
def test_shapes_that_do_not_fit(error, op, shapes):
    with pytest.raises(error):
        applied(op, *shapes)
