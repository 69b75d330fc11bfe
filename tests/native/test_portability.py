"""The portable bodies in other runtimes, and at every opset."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator

from nnconv.exporters.onnx import export_graph
from nnconv.ir import BATCH, Graph, Input, constant
from nnconv.ops.response_norm import ResponseNorm
from tests.support import stock_session

from . import cases
from .forms import assert_matches, export, feeds, run

FORWARD = [*cases.SMALL, *cases.ELEMENTWISE[:7]]
both_spellings = pytest.mark.parametrize("inline", [False, True], ids=["function", "inline"])
every_op = pytest.mark.parametrize("case", cases.with_gradients(FORWARD), ids=str)


def all_in_one_model(opset, inline=False):
    """Nodes with different attributes and shapes, which have to share their op's function."""
    members, inputs, outputs, fed = cases.with_gradients(FORWARD), [], {}, {}
    for case in members:
        own = [Input(shape, f"{case}/{i}") for i, shape in enumerate(case.shapes)]
        inputs += own
        outputs[case.name] = case.op(*own)
        fed.update(zip((value.name for value in own), case.arrays(), strict=True))
    return members, export_graph(Graph(tuple(inputs), outputs), "all", opset, inline).serialize(), fed


@both_spellings
@pytest.mark.parametrize("opset", [13, 14, 17, 18, 19, 21, 22, 24, 28])
def test_every_opset_is_valid_and_runs(opset, inline):
    if opset > (21 if onnxruntime.__version__.startswith("1.19.") else onnx.defs.onnx_opset_version()):
        pytest.skip("the installed onnx or onnxruntime is older than this opset")
    members, model, fed = all_in_one_model(opset, inline)
    onnx.checker.check_model(model, full_check=True)
    for case, y in zip(members, stock_session(model).run(None, fed), strict=True):
        assert_matches(case, y, case.arrays())


def test_one_function_serves_every_node_of_an_op():
    model = onnx.load_from_string(all_in_one_model(17)[1])
    names = [function.name for function in model.functions]
    assert sorted(names) == sorted({node.op_type for node in model.graph.node})
    assert len(model.graph.node) > len(names) == 18


@every_op
def test_onnx_reference_evaluator(case):
    arrays = case.arrays()
    evaluator = ReferenceEvaluator(onnx.load_from_string(export(case).serialize()))
    assert_matches(case, evaluator.run(None, feeds(arrays))[0], arrays)


@both_spellings
@pytest.mark.parametrize("case", FORWARD, ids=str)
def test_openvino(case, inline):
    """OpenVINO does not read model-local functions, so onnx's inliner expands them first."""
    core = pytest.importorskip("openvino").Core()
    expanded = inline_local_functions(onnx.load_from_string(export(case, inline=inline).serialize()))
    model = core.read_model(expanded.SerializeToString())
    arrays = case.arrays()
    result = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feeds(arrays))[0]
    np.testing.assert_allclose(result, case.op.evaluate(*arrays), rtol=1e-5, atol=1e-5)


def with_constant_weights(case):
    x, (array, *weights) = case.inputs()[0], case.arrays()
    y = case.op(x, *(constant(w, "weights") for w in weights))
    return export_graph(Graph((x,), {"y": y}), "case", inline=True), array, case.op.evaluate(array, *weights)


@pytest.mark.parametrize("case", FORWARD, ids=str)
def test_opencv(case):
    dnn = pytest.importorskip("cv2").dnn
    file, x, expected = with_constant_weights(case)
    net = dnn.readNetFromONNX(np.frombuffer(file.serialize(), np.uint8))
    net.setInput(x)
    np.testing.assert_allclose(net.forward(), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("case", FORWARD, ids=str)
def test_inlining_leaves_no_arithmetic_on_constants(case):
    file, x, expected = with_constant_weights(case)
    assert not file.proto.functions
    for node in file.proto.graph.node:
        assert node.op_type != "Shape"
        assert set(node.input) - set(file.initializers), node
    np.testing.assert_allclose(run(stock_session(file.serialize()), [x]), expected, rtol=1e-5, atol=1e-5)


def test_an_odd_sliding_channel_norm_inlines_to_lrn():
    case = cases.Case("lrn", ResponseNorm("channels", 5, 0.001, 0.75), ((BATCH, 8, 3, 3),))
    assert [node.op_type for node in export(case, inline=True).proto.graph.node] == ["LRN"]
