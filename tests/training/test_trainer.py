"""What a step does: batches, turns, intervals, limits and faults."""

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnconv
from nnconv.ir import BATCH, Input, Parameter
from nnconv.ir.plan import NormLimit, Plan
from nnconv.ops.gradient_flow import RecordGradient
from nnconv.ops.layout import reshape, transpose
from nnconv.ops.reduction import reduce
from nnconv.training.device import program
from nnconv.training.overrides import override
from tests.training.support import DEVICES, at_rate, convnet_run, linear_model, model_of, optimizer_for, weights

X, A, B = Input((BATCH, 1), "x"), Parameter((), "a"), Parameter((), "b")


@pytest.fixture
def lowered(monkeypatch):
    """The ONNX files that steps are compiled to."""
    files, lower = [], program.lower
    monkeypatch.setattr(program, "lower", lambda *arguments: files.append(lower(*arguments)) or files[-1])
    return files


@pytest.mark.parametrize("device", DEVICES)
def test_each_batch_is_averaged_over_its_own_size(device):
    trainer, sizes = nnconv.Trainer(linear_model([0], at_rate()), device), [4, 4, 4, 3, 4, 1, 2, 5, 6, 4, 3]
    for size in sizes:
        trainer.step({"x": np.arange(size)})
    assert weights(trainer) == pytest.approx(-sum((size - 1) / 2 for size in sizes))


@pytest.mark.parametrize("device", DEVICES)
def test_every_reader_sees_the_old_value(device):
    optimizer = optimizer_for(X * A * B, {"a": at_rate(), "b": at_rate()}, updates={"c": A + B})
    trainer = nnconv.Trainer(model_of({"a": 2, "b": 3, "c": 0}, optimizer), device)
    assert trainer.step({"x": [1]}) == 6
    assert trainer.model.parameters == {"a": -1, "b": 1, "c": 5}


@pytest.mark.parametrize("device", DEVICES)
def test_optimizers_take_turns_within_their_steps(device):
    first = optimizer_for(X * A * B, {"a": at_rate()}, name="first", last_step=1)
    second = optimizer_for(X * A * B, {"b": at_rate()}, name="second", first_step=1, reports={"a": A})
    trainer = nnconv.Trainer(model_of({"a": 5, "b": 1}, first, second), device)
    assert trainer.step({"x": [1]}) == 5
    assert trainer.step([{"x": [1]}, {"x": [2]}]) == 4 + 6
    assert trainer.scalars == {"first/loss": 4, "second/loss": 6, "second/a": 3}
    assert trainer.step({"x": [1]}) == -15
    assert trainer.model.parameters == {"a": 3, "b": -8}


@pytest.mark.parametrize("device", DEVICES)
def test_each_parameter_sums_gradients_over_its_own_interval(device):
    learning = {"a": at_rate(update_interval=2), "b": at_rate(update_interval=3)}
    trainer, seen = nnconv.Trainer(model_of({"a": 0, "b": 0}, optimizer_for(X * (A + B), learning)), device), []
    for x in range(1, 7):
        trainer.step({"x": [x]})
        seen.append((-weights(trainer, "a"), -weights(trainer, "b")))
    assert seen == [(0, 0), (3, 0), (3, 6), (10, 6), (10, 6), (21, 21)]


def test_a_recorded_gradient_reaches_the_next_optimizer_at_any_batch_size():
    memory = Parameter((BATCH, 1), "memory")
    probe = optimizer_for(RecordGradient("memory", 6)(memory) * X, {}, name="probe")
    user = optimizer_for(memory * A + X * 0, {"a": at_rate()}, name="user")
    model = model_of({"memory": [[0]], "a": 0}, probe, user)
    trainer = nnconv.Trainer(model, "cpu")
    trainer.step({"x": [1, 2]})
    assert (weights(trainer, "memory").tolist(), weights(trainer, "a")) == ([[3], [6]], -4.5)
    trainer.step({"x": [1, 2, 3]})
    assert (weights(trainer, "memory").tolist(), weights(trainer, "a")) == ([[2], [4], [6]], -8.5)
    resumed = nnconv.Trainer(model, "cpu")
    resumed.set_state(trainer.get_state())
    np.testing.assert_equal(resumed.get_state(), trainer.get_state())


def test_a_parameter_that_is_only_written_follows_the_batch_size():
    trainer = nnconv.Trainer(
        model_of({"a": 0, "kept": [[0]]}, optimizer_for(X * A, {}, updates={"kept": X * 2})), "cpu"
    )
    trainer.step({"x": [1, 2, 3]})
    assert weights(trainer, "kept").tolist() == [[2], [4], [6]]


def test_progress_is_fed_under_nnablas_names():
    loss = Input((BATCH, 1), "%progress") + Input((1,), "%epoch") + X * A
    model = model_of({"a": 0}, optimizer_for(loss, {}), epochs=2, steps_per_epoch=2)
    trainer = nnconv.Trainer(model, "cpu")
    assert trainer.inputs == ({"x": (BATCH, 1)},)
    assert [trainer.step({"x": [0, 0]}) for _ in range(4)] == [0, 0.25, 1.5, 1.75]


@pytest.mark.parametrize(
    ("limit", "wanted"),
    [
        (NormLimit(1, 1, (1, 2, 3)), [[0.6, 0.6, 0], [0.8, 0.8, 0]]),
        (NormLimit(0, 1, (1, 2, 3)), [[0.6, 0.3, 0], [0.8, 0.4, 0]]),
        (NormLimit(0.1 / 8**0.5, math.inf, (1, 2, 3), centred=True), [[3, 0.3, 0], [4, 0.4, 0]]),
        (NormLimit(0, 0.5 / 8**0.5, (1, 2, 3), centred=True), [[1.5, 0.3, 0], [2, 0.4, 0]]),
    ],
)
def test_norm_limits_apply_in_the_sources_layout(limit, wanted):
    loss = transpose(reshape(Parameter((2, 3), "w"), (2, 1, 3)), [2, 1, 0]) * 0
    model = model_of({"w": [[3, 0.3, 0], [4, 0.4, 0]]}, optimizer_for(loss, {"w": at_rate(norm_limit=limit)}))
    trainer = nnconv.Trainer(model, "cpu")
    trainer.step({})
    np.testing.assert_allclose(weights(trainer), wanted, 1e-5)


def test_no_step_transposes_a_parameter(lowered):
    model, batches, _ = convnet_run("train-conv-pool")
    nnconv.Trainer(model, "cpu").step(batches[0])
    (file,) = lowered
    stored = {x.name for x in file.proto.graph.input if x.name.startswith("parameters/")}
    readers = [node.op_type for node in file.proto.graph.node if stored.intersection(node.input)]
    reshaped = {
        node.output[0] for node in file.proto.graph.node if node.op_type == "Reshape" and node.input[0] in stored
    }
    readers += [node.op_type for node in file.proto.graph.node if reshaped.intersection(node.input)]
    assert readers
    assert "Transpose" not in readers


def test_frozen_layers_are_constants_without_gradient_work(lowered):
    model, batches, _ = convnet_run("train-conv-pool")
    trainer = nnconv.Trainer(override(model, freeze=["c?"]), "cpu")
    trainer.step(batches[0])
    frozen = [name for name in model.parameters if name.startswith("c")]
    changed = [name for name, array in model.parameters.items() if not np.array_equal(array, weights(trainer, name))]
    assert sorted(frozen + changed) == sorted(model.parameters)
    graph = lowered[0].proto.graph
    assert not [x.name for x in graph.input if x.name.startswith("parameters/c")]
    assert sum(node.op_type.startswith("Conv") for node in graph.node) == len(frozen) // 2


def test_images_may_be_flat_or_not_and_of_any_type():
    model, batches, _ = convnet_run("train-conv-pool")
    flat = {name: np.round(array) for name, array in batches[0].items()}
    shapes = nnconv.Trainer(model, "cpu").inputs[0]
    shaped = {name: array.reshape(-1, *shapes[name][1:]).astype(int).tolist() for name, array in flat.items()}
    assert nnconv.Trainer(model, "cpu").step(flat) == nnconv.Trainer(model, "cpu").step({**shaped, "unused": None})


@pytest.mark.parametrize("label", [-1, 1000, np.nan])
def test_a_label_out_of_range_names_its_row(label):
    model, batches, _ = convnet_run("train-conv-pool")
    batches[0]["labels"] = batches[0]["labels"].astype(float)
    batches[0]["labels"][3] = label
    trainer = nnconv.Trainer(model, "cpu")
    with pytest.raises(nnconv.DataError, match=f"'labels', sample 3 .* label {label} lies outside"):
        trainer.step(batches[0])
    assert trainer.steps_done == 0


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"X": [1], "y": [1]}, "lacks 'x' .did you mean 'X'"),
        ({"x": [[1, 2]], "y": [1]}, r"'x' has the shape \(1, 2\), but must be \(batch, 1\)"),
        ({"x": [1, 2], "y": [1]}, "2 in 'x', 1 in 'y'"),
        ({"x": [], "y": []}, "empty"),
        ({"x": ["one"], "y": [1]}, "not an array of float32"),
        (np.ones((1, 1)), "a batch is a mapping"),
        ([{"x": [1], "y": [1]}] * 2, "one such mapping for each optimizer"),
    ],
)
def test_a_bad_batch(batch, message):
    model = model_of({"a": 1}, optimizer_for(X * A + Input((BATCH, 1), "y"), {"a": at_rate()}))
    with pytest.raises(nnconv.DataError, match=message):
        nnconv.Trainer(model, "cpu").step(batch)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (linear_model([1], at_rate()), {"precision": "fp16"}, "fp16 is not implemented"),
        (linear_model([1], at_rate()), {"precision": "tf32"}, "needs a GPU"),
        (linear_model([1], at_rate()), {"seed": -1}, "--seed"),
        (linear_model([1], at_rate(), "Eve"), {}, "solver Eve is not implemented"),
        (
            linear_model([1], at_rate(settings={"beta1": 1, "eps": 0}), "Adam"),
            {},
            "beta1 must lie.*\n.*beta2 is missing",
        ),
        (replace(linear_model([1], at_rate()), make_plan=Plan), {}, "no loss and optimizer"),
        (replace(linear_model([1], at_rate()), make_plan=lambda: Plan(obstacles=("no rates",))), {}, "no rates"),
        ("model.nnp", {}, "takes a Model"),
    ],
)
def test_what_cannot_be_trained(model, options, message):
    with pytest.raises(nnconv.Error, match=message):
        nnconv.Trainer(model, "cpu", **options)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat():
    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    rule = at_rate(1e-3, settings={"beta1": 0.9, "beta2": 0.99, "eps": 1e-8}, update_interval=2)
    w = Parameter((64,), "w")
    loss = reduce("sum", Input((BATCH, 64), "x") * w * w, [1])
    trainer = nnconv.Trainer(model_of({"w": np.ones(64)}, optimizer_for(loss, {"w": rule}, "Adam")), "cpu", threads=1)
    for step in range(10_100):
        trainer.step({"x": np.ones((3 if step % 7 else 2, 64))})
        if step == 100:
            before = resident_pages()
    assert resident_pages() - before < 64
