"""Optimizers, monitors and datasets. The recorded training traces are under tests/training."""

import numpy as np
import pytest

import nnconv
from nnconv.ir.plan import Dataset, Schedule
from tests.nnabla.support import cases, executor, function, network, parameter, variable, write
from tests.support import noise, write_weights

SGD = 'type: "Sgd" sgd_param { lr: 0.5 }'
X = variable("x", -1, 3)
CLASSIFIER = X, variable("t", -1, 1), parameter("W", 3, 5), function("Affine", "x W", "y", "base_axis: 1")
LOSS = function("SoftmaxCrossEntropy", "y t", "loss", "axis: 1")


def optimizer(solver=SGD, inputs="x t", losses="loss", trained=(("W", 1),), extra="", network="Main"):
    parts = [f'data_variable {{ variable_name: "{name}" data_name: "{name}" }}' for name in inputs.split()]
    parts += [f'loss_variable {{ variable_name: "{name}" }}' for name in losses.split()]
    parts += [f'parameter_variable {{ variable_name: "{n}" learning_rate_multiplier: {m} }}' for n, m in trained]
    return (
        f'optimizer {{ name: "{network}" network_name: "{network}" solver {{ {solver} }} {" ".join(parts)} {extra} }}'
    )


def plan_of(folder, *parts, layers=(LOSS,), **options):
    return nnconv.load(write(folder, network(*CLASSIFIER, *layers), executor(), *parts), **options).plan


def test_the_set_up(tmp_path):
    plan = plan_of(
        tmp_path,
        "training_config { max_epoch: 3 iter_per_epoch: 20 }",
        'dataset { name: "Train" uri: "C:\\\\a.csv" shuffle: true no_image_normalization: true }',
        optimizer(
            f"{SGD} weight_decay: 0.25", trained=[("W", 3)], extra="update_interval: 2 start_iter: 5 end_iter: 9"
        ),
        'monitor { name: "t" network_name: "Main" dataset_name: "Train" monitor_variable { variable_name: "loss" } }',
    )
    assert (plan.batch, plan.epochs, plan.steps_per_epoch) == (4, 3, 20)
    assert plan.datasets == (Dataset("Train", "C:\\a.csv", shuffle=True, normalize_images=False),)
    ((first,), (monitor,)) = plan.optimizers, plan.monitors
    assert (first.first_step, first.last_step, first.objective.classes) == (4, 8, {"t": 5})
    learning = first.learning["W"]
    assert (learning.rate, learning.weight_decay, learning.update_interval) == (Schedule(1.5), 0.25, 2)
    assert (monitor.name, monitor.datasets, list(monitor.graph.outputs)) == ("t", ("Train",), ["error"])


def test_running_statistics_are_updated_and_not_trained(tmp_path):
    (first,) = nnconv.load(cases()["train_adam"].write(tmp_path)).plan.optimizers
    statistics = {f"BatchNormalization{n}/bn/{kind}" for n in ("", "_2") for kind in ("mean", "var")}
    assert first.objective.graph.updates.keys() == statistics
    assert first.learning.keys() == first.objective.graph.parameters.keys() - statistics


def test_every_pass_of_a_long_loop_is_trained(tmp_path):
    inside = 'repeat_id: "R"'
    layers = (
        'repeat_info { id: "R" times: 12 }',
        *(variable(name, -1, 3, extra=inside) for name in ("start", "body")),
        variable("P{R}", 1, 3, kind="Parameter", extra=inside),
        function("RepeatStart", "x body", "start", 'repeat_id: "R"', inside),
        function("Add2", "start P{R}", "body", extra=inside),
        function("RepeatEnd", "body", "loss", 'repeat_id: "R"'),
    )
    (first,) = plan_of(tmp_path, optimizer(trained=[("P{R}", 1)]), layers=layers).optimizers
    assert list(first.learning) == [f"P[{index}]" for index in range(12)]


@pytest.mark.parametrize(
    ("layers", "solver", "reason"),
    [
        ([function("Sort", "y", "loss")], SGD, r"\(Sort\): this type of layer is not supported"),
        ([LOSS], f'{SGD} lr_scheduler_type: "Custom" custom_scheduler_param {{ }}', "schedule 'Custom'"),
    ],
)
def test_what_only_training_needs_does_not_stop_a_conversion(layers, solver, reason, tmp_path):
    model = nnconv.load(write(tmp_path, network(*CLASSIFIER, *layers), executor(), optimizer(solver)))
    nnconv.convert(model, tmp_path / "net.onnx")
    with pytest.raises(nnconv.Error, match=reason):
        nnconv.Trainer(model, device="cpu")


def test_parameters_that_the_weights_lack_start_anew_and_are_announced(tmp_path, caplog):
    layers = parameter("extra", 1, 5, initializer="Constant", multiplier=7), function("Mul2", "y extra", "loss")
    plan = plan_of(tmp_path, optimizer(), layers=layers, weights=write_weights(tmp_path / "w.h5", {"W": noise(3, 5)}))
    assert {name: array.tolist() for name, array in plan.parameters.items()} == {"extra": [[7] * 5]}
    assert "such as 'extra', have no stored value" in caplog.text


def test_a_shared_batch_normalization_is_updated_by_each_use(tmp_path):
    stored = [parameter(name, 1, 3, initializer="Constant", multiplier=0) for name in ("mean", "var")]
    arguments = "axes: 1 decay_rate: 0.5 eps: 1 batch_stat: true no_scale: true no_bias: true"
    layers = [function("BatchNormalization", "x mean var", name, arguments) for name in "ab"]
    source = write(tmp_path, network(X, *stored, *layers), optimizer(inputs="x", losses="a b", trained=()))
    trainer = nnconv.Trainer(nnconv.load(source), device="cpu")
    trainer.step({"x": np.full((2, 3), 8.0)})
    np.testing.assert_array_equal(trainer.model.parameters["mean"], [[6] * 3])


def test_vat_noise_hands_its_gradient_to_the_next_optimizer(tmp_path):
    memory = variable("memory", -1, 3, extra='initializer { type: "Constant" }')
    estimate = function("VATNoise", "x memory", "noise", "base_axis: 1 eps: 4"), function("Mul2", "noise x", "loss")
    use = parameter("W", 1, 3, initializer="Constant", multiplier=0), function("Mul2", "memory W", "loss")
    source = write(
        tmp_path,
        network(X, memory, *estimate, name="Estimate"),
        network(memory, *use, name="Use"),
        executor(outputs="noise", network="Estimate"),
        optimizer(inputs="x", trained=(), network="Estimate"),
        optimizer(inputs="", network="Use"),
    )
    trainer, x = nnconv.Trainer(nnconv.load(source), device="cpu"), noise(4, 3)
    trainer.step({"x": x})
    buffer = 4 * x / x.size
    np.testing.assert_allclose(trainer.model.parameters["W"], -0.5 * buffer.sum(0, keepdims=True) / x.size, rtol=1e-5)
