"""The validation and runtime networks, and the choice of network."""

import numpy as np

from nnconv.ops.random import Dropout
from tests.console.projects import data, layer
from tests.console.support import close, output, outputs
from tests.support import noise

X = noise(2, 4)
NOISY = [data(4), layer("d", "Dropout", "x"), layer("t", "Tanh", "d"), layer("loss", "SquaredError", "t")]


def test_the_runtime_network_has_neither_dropout_nor_loss(load):
    model = load(NOISY)
    assert model.metadata.data_names == {"x": "x", "t": "y'"}
    close(outputs(model, x=X)["t"], np.tanh(X))


def test_a_bypassed_dropout_can_be_switched_on_again(load):
    assert [node.op.active for node in load(NOISY).graph.nodes if isinstance(node.op, Dropout)] == [False]


def test_the_validation_network_keeps_the_loss(load):
    close(output(load(NOISY, network="MainValidation"), x=X, loss_T=X), (np.tanh(X) - X) ** 2)


def test_main_itself_is_used_as_drawn(load):
    assert (output(load(NOISY, network="Main"), x=np.ones((20, 4)), loss_T=np.zeros((20, 4))) == 0).any()


def test_a_test_network_layer_makes_any_network_a_validation_network(load):
    close(output(load({"Net": [*NOISY[:3], layer("test", "TestNetwork")]}, "Net"), x=X), np.tanh(X))


def test_a_drawn_runtime_network_replaces_the_derived_one(load):
    close(output(load({"Main": NOISY, "MainRuntime": [data(4), layer("a", "Abs", "x")]}), x=X), abs(X))


def test_the_old_spelling_of_skip_at_test(load):
    layers = [data(4), layer("d", "Dropout", "x", SkipAtInspection=False)]
    assert (output(load(layers), x=np.ones((20, 4))) == 0).any()


def test_outputs_are_what_losses_and_last_identities_read(load):
    ends = [
        layer("keep", "Identity", "a"),
        layer("unused", "Exp", "x"),
        layer("error", "SquaredError", "s", pins=["z"]),
    ]
    model = load([*NOISY, data(4, "z", Dataset="other"), layer("a", "Abs", "x"), layer("s", "Sigmoid", "x"), *ends])
    assert list(model.graph.outputs) == ["a", "s", "t"]
    assert model.metadata.data_names == {"x": "x", "a": "a", "s": "other'", "t": "y'"}


def test_a_bypassed_last_layer_leaves_its_input_as_the_output(load):
    layers = [data(4), layer("t", "Tanh", "x"), layer("d", "Dropout", "t"), layer("loss", "SquaredError", "d")]
    assert list(load(layers).graph.outputs) == ["t"]


def test_a_bypass_keeps_its_place_among_the_inputs(load):
    layers = [data(4), layer("d", "RandomFlip", "x"), layer("t", "Tanh", "x"), layer("c", "Concatenate", "d", "t")]
    close(output(load(layers), x=X), np.hstack([X, np.tanh(X)]))


def test_a_bypass_may_leave_one_value_on_two_inputs(load):
    close(output(load([data(4), layer("d", "RandomFlip", "x"), layer("a", "Add2", "d", "x")]), x=X), 2 * X)


def test_a_bypassed_augmentation_loses_its_resizing(load):
    layers = [data("1,6,6"), layer("a", "ImageAugmentation", "x", Shape="1,4,4"), layer("t", "Tanh", "a")]
    model = load([*layers, layer("loss", "SquaredError", "t")], network="MainValidation")
    image = noise(2, 1, 6, 6)
    close(output(model, x=image, loss_T=image), (np.tanh(image) - image) ** 2)


def test_random_erase_is_refused_only_where_it_would_run(load, problems):
    layers = [data(4), layer("e", "RandomErase", "x"), layer("t", "Tanh", "e")]
    close(output(load(layers), x=X), np.tanh(X))
    assert "layer 'e' (RandomErase)" in problems(layers, network="Main")[0]


def test_a_network_that_fits_one_batch_size_needs_that_batch(trained, problems):
    layers = [data(4), layer("P", "Parameter", Size="2,4"), layer("m", "Mul2", "x", "P")]
    assert "--batch" in problems(layers)[0]
    model, p = trained(layers, {"P": (2, 4)}, batch=2)
    close(output(model, x=X), X * p)


def test_choosing_an_executor(load, problems):
    networks = {"A": [data(4), layer("a", "Abs", "x")], "B": [data(4), layer("t", "Tanh", "x")]}
    sections = {"Config": {"NumExecutor": 2}, "Executor_1": {"Executor_Name": "Second", "Executor_NetworkName": "B"}}
    assert list(load(networks, "A", sections).graph.outputs) == ["a"]
    assert list(load(networks, "A", sections, executor_name="Second").graph.outputs) == ["t"]
    assert "Executor, Second" in problems(networks, executor="A", sections=sections, executor_name="Third")[0]
    assert "A, B" in problems(networks, executor="A", network="C")[0]


def test_inputs_come_in_their_order(load):
    layers = [data(4, "a"), data(4, "b", Order=1), data(4, "c", Order=0), layer("s", "AddN", "a", "b", "c")]
    assert [value.name for value in load(layers).graph.inputs] == ["c", "b", "a"]


def test_repeated_evaluations_are_averaged(load):
    layers = [data(4), layer("d", "Dropout", "x", SkipAtTest=False)]
    model = load(layers, sections={"Executor_0": {"NumEvaluations": 2}})
    assert np.unique(output(model, x=np.ones((50, 4)))).tolist() == [0, 1, 2]
