"""TF32 and half precision."""

import numpy as np
import onnx
import pytest

import nnconv
from nnconv.exporters.onnx import export
from nnconv.exporters.onnx.half import in_half
from nnconv.runtime import replay
from nnconv.runtime.engine import Engine
from tests.core.support import model_of
from tests.native.chains import NETS, conv, evaluate, samples
from tests.native.forms import require_gpu


@pytest.mark.parametrize(
    ("precision", "message"), [("tf32", "needs a GPU"), ("fp16", "needs a GPU"), ("int8", "must be")]
)
def test_a_precision_that_cannot_be_had_is_an_error(precision, message):
    with pytest.raises(nnconv.OptionError, match=message):
        nnconv.Session(model_of(NETS["cifar"]), "cpu", precision=precision)


def test_half_precision_keeps_the_interface_and_the_norms_in_float32():
    model = model_of(NETS["cifar"])
    file = in_half(export(model))
    proto = onnx.shape_inference.infer_shapes(
        onnx.load_from_string(file.serialize()), strict_mode=True, check_type=True
    )
    types = {value.name: value.type.tensor_type.elem_type for value in (*proto.graph.value_info, *proto.graph.output)}
    results = {node.op_type: types[node.output[0]] for node in proto.graph.node}
    assert results["Conv"] == results["Gemm"] == results["MaxPool"] == onnx.TensorProto.FLOAT16
    assert results["PixelNorm"] == results["AveragePool"] == types["y"] == onnx.TensorProto.FLOAT
    x = samples(model.graph, 4)
    error = np.abs(Engine(file, "cpu").run({"x": x})["y"] - evaluate(model.graph, x)).max()
    assert 1e-5 < error < 1e-2


def test_half_precision_refuses_weights_beyond_its_range():
    model = model_of([(1, 2, 2), conv(1, (1, 1), weights=lambda *shape: np.full(shape, 7e4))])
    with pytest.raises(nnconv.OptionError, match="fp16 cannot hold"):
        in_half(export(model))


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("tf32", 1e-2), ("fp16", 1e-2)])
def test_each_precision_on_a_gpu(precision, tolerance):
    require_gpu()
    model = model_of(NETS["cifar"])
    session = nnconv.Session(model, "cuda", precision=precision)
    for i in range(replay.REPEATS + 3):
        x = samples(model.graph, 4) + i / 16
        np.testing.assert_allclose(session.run({"x": x})["y"], evaluate(model.graph, x), tolerance, tolerance)
