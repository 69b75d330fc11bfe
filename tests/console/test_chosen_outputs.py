"""What `outputs` keeps of a project, and what it does without."""

import numpy as np
import pytest

import nnconv
from tests.console.projects import data, layer
from tests.console.support import close, output, outputs
from tests.support import noise

X = noise(4, 3)
OPTIMIZER = {"Config": {"NumOptimizer": 1}, "Optimizer_0": {"Optimizer_NetworkName": "Main", "SolverName": "Sgd"}}
FAULTS = {
    "an unknown type": layer("bad", "Telepathy", "same"),
    "a bad property": layer("bad", "Reshape", "same", OutShape=7),
    "a missing Unit": layer("bad", "Unit", "same", Network="Nowhere"),
    "an open loop": layer("bad", "RepeatStart", "same"),
}
START = [data(3), layer("abs", "Abs", "x"), layer("same", "Identity", "abs"), layer("neg", "MulScalar", "x", Value=-1)]


@pytest.mark.parametrize("executor", ["Main", "MainRuntime"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_they_do_not_need_is_skipped(load, fault, executor):
    layers = [*START, FAULTS[fault], layer("loss", "SquaredError", "bad")]
    got = outputs(load(layers, executor, outputs=["same", "neg"]), x=X)
    close(got["same"], abs(X))
    close(got["neg"], -X)


@pytest.mark.parametrize("wanted", [None, ["after"], ["abs", "after"]])
def test_a_fault_that_they_need_is_reported(problems, wanted):
    (problem,) = problems([*START, FAULTS["an unknown type"], layer("after", "Abs", "bad")], outputs=wanted)
    assert "'bad'" in problem and "does not support this layer type" in problem


def test_a_unit_and_a_loop_before_the_fault(load):
    inner = [data(3), layer("start", "RepeatStart", "x", Times=3), layer("twice", "MulScalar", "start", Value=2)]
    main = [data(3), layer("u", "Unit", "x", Network="U"), layer("bad", "Telepathy", "u")]
    close(output(load({"Main": main, "U": [*inner, layer("end", "RepeatEnd", "twice")]}, outputs=["u"]), x=X), 8 * X)


def test_training_still_needs_the_whole_network(load):
    model = load([*START, FAULTS["an unknown type"]], sections=OPTIMIZER, outputs=["abs"])
    with pytest.raises(nnconv.Error, match="does not support this layer type"):
        nnconv.Trainer(model, "cpu")


NORMALISED = [
    data(3),
    layer("a", "BatchNormalization", "x"),
    layer("b", "BatchNormalization", "a"),
    layer("loss", "SquaredError", "b"),
]


def test_training_updates_all_running_statistics(load):
    trainer = nnconv.Trainer(load(NORMALISED, sections=OPTIMIZER, outputs=["a"]), "cpu")
    trainer.step({"x": X, "y": X})
    close(trainer.model.parameters["a/bn/mean"], 0.1 * X.mean(0, keepdims=True))
    assert not np.allclose(trainer.model.parameters["b/bn/var"], load(NORMALISED).parameters["b/bn/var"])


@pytest.mark.parametrize(("wanted", "layers"), [("x", ""), ("a", "a"), ("b", "ab")])
def test_the_layers_that_stay_keep_their_running_statistics(load, wanted, layers):
    whole = load(NORMALISED, "Main")
    for graph in (whole.graph.cut([wanted]), load(NORMALISED, "Main", outputs=[wanted]).graph):
        assert graph.updates.keys() == {f"{name}/bn/{statistic}" for name in layers for statistic in ("mean", "var")}
        assert [value.name for value in graph.inputs] == ["x"]
