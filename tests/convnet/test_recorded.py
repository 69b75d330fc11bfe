"""Every layer of every net that cuda-convnet itself ran."""

import numpy as np
import pytest

import nnconv
from tests.convnet.support import CASES, RECORDED, assert_recorded, expected_tensors, read_case, run_in_stock_runtime


@pytest.mark.parametrize("options", [{}, {"inline": True, "opset": 13}, {"opset": 21}], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_checkpoint_in_a_stock_runtime(case, options, tmp_path):
    info, inputs, outputs = read_case(case)
    expected = expected_tensors(info, outputs)
    nnconv.convert(RECORDED / case / "checkpoint", tmp_path / "net.onnx", outputs=list(expected), **options)
    assert_recorded(run_in_stock_runtime(tmp_path / "net.onnx", inputs), expected, info)


@pytest.mark.parametrize("case", CASES)
def test_definition_with_weights_on_native_ops(case):
    info, inputs, outputs = read_case(case)
    expected = expected_tensors(info, outputs)
    folder = RECORDED / case
    session = nnconv.Session(folder / "layers.cfg", "cpu", weights=folder / "checkpoint", outputs=list(expected))
    assert_recorded(session.run({port.name: inputs[port.name] for port in session.inputs}), expected, info)


@pytest.mark.parametrize("case", CASES)
def test_mean_costs(case):
    info, inputs, _ = read_case(case)
    model = nnconv.load(RECORDED / case / "checkpoint")
    (monitor,) = model.plan.monitors
    session = nnconv.Session(nnconv.Model("monitor", monitor.graph, model.parameters), "cpu")
    got = session.run({port.name: inputs[port.name] for port in session.inputs})
    for layer, reported in info["mean_costs"].items():
        names = [layer, f"{layer}/error"][: len(reported)]
        np.testing.assert_allclose([got[name] for name in names], reported, rtol=1e-4, atol=1e-6)


def test_a_layer_named_like_a_split_off_neuron_stays_apart():
    _, inputs, outputs = read_case("neurons-inline")
    session = nnconv.Session(RECORDED / "neurons-inline" / "checkpoint", outputs=["f1", "f1_neuron"])
    got = session.run({"data": inputs["data"]})
    np.testing.assert_allclose(got["f1"], outputs["f1"] ** 2, atol=1e-4)
    np.testing.assert_allclose(got["f1_neuron"], 0.5 * got["f1"] + 1, atol=1e-5)


def test_parameters_keep_their_names_and_layouts():
    parameters = nnconv.load(RECORDED / "digits" / "checkpoint").parameters
    assert {name: array.shape for name, array in parameters.items()} == {
        "c1/weights0": (9, 16),
        "c1/biases": (16, 1),
        "c2/weights0": (144, 32),
        "c2/biases": (32, 1),
        "out/weights0": (128, 10),
        "out/biases": (1, 10),
    }
