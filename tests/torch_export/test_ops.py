"""Each op's PyTorch form against its NumPy form, and against nnconv's own gradient."""

import dataclasses
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import nnconv
from nnconv.errors import ModelError, ShapeError
from nnconv.exporters.torch.writer import FORMS
from nnconv.ir import BATCH, Composite, Input, Origin, Parameter, building
from nnconv.ir.shape import resolve
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.convolution import Conv, ConvTranspose
from nnconv.ops.indexing import Gather, GatherElements, ScatterAdd
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool
from nnconv.ops.quantize import StraightThroughGradient
from nnconv.ops.window import Window
from tests.core.test_ops import CASES, ROWS
from tests.graphs import applied, every_op, with_ties
from tests.native import cases as native
from tests.torch_export.support import exported, forward, gradient, model_of, run, tensors, torch


def test_every_op_that_an_importer_can_make_has_a_form():
    folder = Path(nnconv.__file__).parent
    files = [*(folder / "importers").rglob("*.py"), folder / "passes" / "preprocessing.py"]
    words = {word for path in files for word in re.findall(r"\w+", path.read_text("utf-8"))}
    ops = filter(dataclasses.is_dataclass, every_op())
    formless = {kind for kind in ops if kind not in FORMS and not issubclass(kind, Composite)} - {BatchNorm}
    made = {kind.__name__ for kind in formless if not kind.__subclasses__()} & words
    assert len(words & {kind.__name__ for kind in FORMS}) > 30
    assert not made


def test_ops_without_a_form_are_all_named(tmp_path):
    x = Input((BATCH, 1, 3, 3, 3, 3), "x")
    with building(Origin("first", "Gate")):
        y = StraightThroughGradient(0, 1)(x, x)
    with building(Origin("second", "Convolution")):
        y = Conv(Window((1,) * 4, (1,) * 4, (0,) * 8))(y, np.ones((1,) * 6))
    with pytest.raises(ModelError, match=r"(?s)'first'.*no PyTorch form.*'second'.*4 axes"):
        nnconv.convert(model_of([x], {"y": y}), tmp_path / "net.py")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("case", [*CASES, (ScatterAdd(1, 4), ROWS, ROWS)], ids=lambda case: str(case[0]))
def test_standard_op(case, tmp_path):
    op, model = case[0], applied(*case)
    arrays = with_ties(model.graph.inputs)
    with np.errstate(all="ignore"):
        expected = op.evaluate(*arrays.values())
    net, inputs = exported(model, tmp_path), tensors(model, arrays)
    y = forward(net, model, {name: x.requires_grad_() for name, x in inputs.items()})["y"]
    assert y.dtype == torch.float32
    np.testing.assert_allclose(y.detach().numpy(), expected, 1e-5, 1e-5)

    seed = np.random.default_rng(1).standard_normal(y.shape).astype(np.float32)
    if y.requires_grad:
        y.backward(torch.tensor(seed))
    wanted = nnconv.gradients(model, arrays, {"y": seed}, device="cpu")
    for name in list(inputs)[: 1 if isinstance(op, Gather | GatherElements | ScatterAdd) else None]:
        defined = np.isfinite(wanted[name]) & np.isfinite(gradient(inputs[name]))
        np.testing.assert_allclose(gradient(inputs[name])[defined], wanted[name][defined], 1e-4, 1e-4, err_msg=name)


@pytest.mark.parametrize("case", [*native.SMALL, *native.ELEMENTWISE], ids=str)
def test_op_that_onnx_lacks(case, tmp_path):
    model, arrays = applied(case.op, *case.shapes), case.arrays()
    got = exported(model, tmp_path)(*map(torch.tensor, arrays))
    np.testing.assert_allclose(got.numpy(), case.op.evaluate(*arrays), 1e-5, 1e-5)


def windows(rank):
    for kernel, stride, before, after, dilation in itertools.product([1, 2, 3], [1, 2, 3], range(3), range(4), [1, 2]):
        yield Window((kernel,) * rank, (stride,) * rank, (before,) * rank + (after,) * rank, (dilation,) * rank)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(
    "make",
    [
        Conv,
        ConvTranspose,
        lambda window: ConvTranspose(window, extra=(1,) * window.rank),
        MaxPool,
        SumPool,
        AveragePool,
        lambda window: AveragePool(window, window.pads),
        lambda window: AveragePool(window, window.pads[: window.rank] * 2),
    ],
)
def test_every_placement_of_a_window(make, rank, tmp_path):
    x = Input((BATCH, 2, *(5, 2, 4)[:rank]), "x")
    random = np.random.default_rng(0)
    array = random.standard_normal(resolve(x.shape, 2)).astype(np.float32)
    outputs, parameters, expected = {}, {}, {}
    for i, op in enumerate(map(make, windows(rank))):
        shapes = [(2, 2, *op.window.kernel), (2,)] if isinstance(op, Conv | ConvTranspose) else []
        weights = {f"w{i}_{len(shape)}": random.standard_normal(shape).astype(np.float32) for shape in shapes}
        try:
            outputs[str(op)] = op(x, *(Parameter(w.shape, name) for name, w in weights.items()))
        except ShapeError:
            continue
        parameters |= weights
        with np.errstate(all="ignore"):
            expected[str(op)] = op.evaluate(array, *weights.values())
    model = model_of([x], outputs, **parameters)
    for name, got in run(exported(model, tmp_path), model, {"x": array}).items():
        np.testing.assert_allclose(got, expected[name], 1e-5, 1e-5, err_msg=name)
