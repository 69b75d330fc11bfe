"""Training against what nnabla and cuda-convnet themselves computed, step for step."""

import json

import numpy as np
import pytest

import nnconv
from nnconv.ir.plan import Learning, Schedule
from nnconv.training.graph.solvers import SOLVERS
from tests.convnet.support import RECORDED, training_traces
from tests.nnabla.support import cases
from tests.support import TEST_DATA, section
from tests.training.support import DEVICES, convnet_run, linear_model, nnabla_run, weights

# nnabla takes LRateMultiplier as a switch, where nnconv scales the rate as documented.
NNABLA_RUNS = [name for name, case in cases().items() if case.has("loss") and name != "train_sgd_lr_multiplier"]
COMMON, *SOLVER_RUNS = json.loads((TEST_DATA / "solvers.json").read_text())


def assert_same_change(got, start, wanted):
    for name, before in start.items():
        limit = 2e-3 * np.abs(wanted[name] - before).max() + 1e-7
        np.testing.assert_allclose(got[name], wanted[name], 0, limit, err_msg=name)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NNABLA_RUNS)
def test_nnabla_run(name, device, tmp_path):
    model, batches, recorded = nnabla_run(name, tmp_path)
    trainer = nnconv.Trainer(model, device)
    np.testing.assert_allclose(list(map(trainer.step, batches)), recorded["loss"], 1e-3, 1e-3)
    for key, wanted in section(recorded, "final/").items():
        np.testing.assert_allclose(trainer.model.parameters[key], wanted, 2e-3, 2e-3, err_msg=key)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", training_traces())
def test_convnet_run(name, device):
    model, batches, recorded = convnet_run(name)
    trainer = nnconv.Trainer(model, device)
    for step, batch in enumerate(batches):
        trainer.step(batch)
        for cost, rows in section(recorded, "cost/").items():
            assert trainer.scalars[cost] == pytest.approx(np.ravel(rows[step])[0], rel=1e-4)
    assert_same_change(trainer.model.parameters, model.parameters, section(recorded, "after5/"))


def test_a_checkpoint_resumes_with_its_momentum():
    _, batches, recorded = convnet_run("train-conv-pool")
    model = nnconv.load(RECORDED / "train-conv-pool" / "checkpoint-1")
    trainer = nnconv.Trainer(model, "cpu")
    for batch in batches[1:]:
        trainer.step(batch)
    assert_same_change(trainer.model.parameters, model.parameters, section(recorded, "after5/"))


def test_each_use_of_a_shared_matrix_has_its_own_rate():
    folder = RECORDED / "conv-shared"
    model, recorded = nnconv.load(folder / "checkpoint-before"), np.load(folder / "before.npz")
    trainer = nnconv.Trainer(model, "cpu")
    for number in recorded["order"]:
        trainer.step(section(recorded, f"batch{number}/"))
    assert_same_change(trainer.model.parameters, model.parameters, nnconv.load(folder / "checkpoint").parameters)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("run", SOLVER_RUNS, ids=lambda run: run["solver"])
def test_solver(run, device):
    learning = Learning(Schedule(run["rate"], "exponential", COMMON["decay"]), run["weight_decay"], run["settings"])
    trainer = nnconv.Trainer(linear_model(run["start"], learning, run["solver"]), device)
    for gradient in COMMON["gradients"]:
        trainer.step({"x": [gradient]})
    np.testing.assert_allclose(weights(trainer), run["final"], 1e-5, 1e-6)


def test_every_solver_has_a_recorded_run():
    recorded = {run["solver"] for run in SOLVER_RUNS} | {cases()[name].info["solver"] for name in NNABLA_RUNS}
    assert recorded == set(SOLVERS)
