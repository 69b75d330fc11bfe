"""Small models with a training plan, built straight from the IR, and the recorded training runs."""

import numpy as np
import pytest

import nnconv
from nnconv.ir import BATCH, Input, Model, Parameter
from nnconv.ir.plan import Learning, Objective, Optimizer, Plan, Schedule
from nnconv.ir.shape import resolve
from nnconv.ops.reduction import reduce
from nnconv.runtime.devices import cuda_obstacle
from tests.convnet.support import RECORDED
from tests.graphs import graph_of
from tests.nnabla.support import cases
from tests.support import section

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(bool(cuda_obstacle()), reason="needs a GPU"))]


def optimizer_for(loss, learning, solver="Sgd", name="main", updates=None, reports=None, **options):
    """`loss` is averaged over its elements."""
    graph = graph_of({"loss": reduce("mean", loss), **(reports or {})}, updates)
    return Optimizer(Objective(name, graph, {x.name: x.name for x in graph.inputs}), solver, learning, **options)


def model_of(parameters, *optimizers, **plan):
    arrays = {name: np.array(value, np.float32) for name, value in parameters.items()}
    return Model("test", optimizers[0].objective.graph, arrays, make_plan=lambda: Plan(optimizers, **plan))


def linear_model(start, learning, solver="Sgd", **plan):
    """The gradient of `w` is the mean of the batch's rows `x`."""
    start = np.array(start, np.float32)
    x, w = Input((BATCH, *start.shape), "x"), Parameter(start.shape, "w")
    loss = reduce("sum", x * w, range(1, x.rank))
    return model_of({"w": start}, optimizer_for(loss, {"w": learning}, solver), **plan)


def at_rate(rate=1.0, **options):
    return Learning(Schedule(rate), **options)


def weights(trainer, name="w"):
    return trainer.model.parameters[name]


def convnet_run(name):
    """The model before the first recorded step, the batches, and all that was recorded."""
    arrays = np.load(RECORDED / name / "train.npz")
    batches = [section(arrays, f"batch{number}/") for number in arrays["order"]]
    return nnconv.load(RECORDED / name / "checkpoint"), batches, arrays


def nnabla_run(name, folder):
    case = cases()[name]
    stacked = case.section("batch/")
    batches = [{key: value[step] for key, value in stacked.items()} for step in range(len(case.arrays["loss"]))]
    return nnconv.load(case.write(folder)), batches, case.arrays


def synthetic_batches(trainer, size, seed=0):
    """For each optimizer, numbers in [0, 1): they pass for pixels, probabilities and the class 0 alike."""
    random = np.random.default_rng(seed)
    return [{name: random.random(resolve(shape, size), "f") for name, shape in s.items()} for s in trainer.inputs]
