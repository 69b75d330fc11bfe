"""What cuda-convnet and nnabla computed, through the written module."""

from dataclasses import replace

import numpy as np
import pytest

import nnconv
from nnconv.ir import Graph
from tests.convnet.support import CASES, RECORDED, assert_recorded, expected_tensors, read_case, training_traces
from tests.nnabla.support import WRONG_GRADIENTS, WRONG_OUTPUTS, assert_close, cases, having
from tests.torch_export.support import exported, forward, gradient, in_torch_layout, run, tensors, torch


@having("output/", WRONG_OUTPUTS)
def test_nnabla_outputs(case, tmp_path):
    model = nnconv.load(case.write(tmp_path))
    got = run(exported(model, tmp_path), model, case.section("input/"))
    assert_close(got, case.section("output/"), case.info["tolerance"])


@having("grad/", WRONG_GRADIENTS)
def test_nnabla_gradients(case, tmp_path):
    model = nnconv.load(case.write(tmp_path))
    net, inputs = exported(model, tmp_path), tensors(model, case.section("input/"))
    outputs = forward(net, model, {name: x.requires_grad_() for name, x in inputs.items()})
    loss = sum((outputs[name] * torch.tensor(seed)).sum() for name, seed in case.section("seed/").items())
    if loss.requires_grad:
        loss.backward()
    recorded = case.section("grad/")
    wanted = in_torch_layout(model, recorded, tmp_path)
    assert len(wanted) >= len(recorded.keys() & model.graph.parameters.keys())
    got = {key: gradient(net.get_parameter(key)) for key in wanted}
    assert_close(got, wanted, case.info["grad_tolerance"])
    wanted = {name: recorded[name] for name in inputs if name in recorded}
    assert_close({name: gradient(inputs[name]) for name in wanted}, wanted, case.info["grad_tolerance"])


@having("after/", [name for name in cases() if "binary_" in name])
def test_nnabla_running_statistics(case, tmp_path):
    model = nnconv.load(case.write(tmp_path))
    net = exported(model, tmp_path)
    run(net, model, case.section("input/"))
    wanted = in_torch_layout(model, case.section("after/"), tmp_path)
    assert len(wanted) >= len(case.section("after/"))
    assert_close({key: net.get_buffer(key).numpy() for key in wanted}, wanted, case.info["tolerance"])


@pytest.mark.parametrize("case", CASES)
def test_convnet_layers(case, tmp_path):
    info, inputs, outputs = read_case(case)
    expected = expected_tensors(info, outputs)
    model = nnconv.load(RECORDED / case / "checkpoint", outputs=list(expected))
    assert_recorded(run(exported(model, tmp_path), model, inputs), expected, info)


@pytest.mark.parametrize("case", training_traces())
def test_convnet_gradients(case, tmp_path):
    """The first update: increment = momentum * increment - rate * (gradient + decay * weights)."""
    trace = np.load(RECORDED / case / "train.npz")
    model = nnconv.load(RECORDED / case / "checkpoint")
    (optimizer,) = model.plan.optimizers
    graph = optimizer.objective.graph
    model = replace(model, graph=Graph(graph.inputs, {"loss": graph.outputs["loss"]}))
    net = exported(model, tmp_path)
    batch = {x.name: trace[f"batch{trace['order'][0]}/{x.name}"] for x in graph.inputs}
    forward(net, model, tensors(model, batch))["loss"].backward()

    implied = {}
    for name, learning in optimizer.learning.items():
        increment = trace["after1/" + name.replace("/weights", "/weightsInc").replace("/biases", "/biasesInc")]
        carried = learning.settings["momentum"] * learning.state.get("m", 0)
        implied[name] = -(carried + increment) / learning.rate.base - learning.weight_decay * model.parameters[name]
    wanted = in_torch_layout(model, implied, tmp_path)
    assert len(wanted) >= len(implied) > 0
    for key, want in wanted.items():
        np.testing.assert_allclose(gradient(net.get_parameter(key)), want, 0, 2e-3 * np.abs(want).max(), err_msg=key)
