"""Class labels are checked on whichever way they reach a loss."""

import numpy as np
import pytest

import nnconv
from tests.commands.support import refusal
from tests.data_files.datasets import write_table
from tests.nnabla.support import executor, function, network, parameter, variable, write

ROLE = """name: "{0}" network_name: "Main" dataset_name: "{0}"
    data_variable {{ variable_name: "x" data_name: "x" }} data_variable {{ variable_name: "t" data_name: "y" }}"""
SET_UP = f"""
optimizer {{ {ROLE.format("Training")} solver {{ type: "Sgd" sgd_param {{ lr: 0.1 }} }}
    loss_variable {{ variable_name: "loss" }} parameter_variable {{ variable_name: "W" learning_rate_multiplier: 1 }} }}
monitor {{ {ROLE.format("Validation")} monitor_variable {{ variable_name: "loss" }} }}
"""
HOT = function("OneHot", "t", "hot", "shape { dim: 3 }")
ROUTES = {
    "as the target": [HOT, function("SquaredError", "y hot", "loss")],
    "smoothed": [HOT, function("MulScalar", "hot", "soft", "val: 0.9"), function("SquaredError", "y soft", "loss")],
    "in a loss of plain layers": [HOT, function("Mul2", "y hot", "loss")],
    "rearranged": [
        function("Unlink", "t", "free"),
        function("Flip", "free", "flipped", "axes: 1"),
        function("SoftmaxCrossEntropy", "y flipped", "loss", "axis: 1"),
    ],
}


def source(folder, *layers):
    start = variable("x", -1, 2), variable("t", -1, 1), parameter("W", 2, 3), parameter("V", 3, 3)
    return write(folder, network(*start, function("Affine", "x W", "y", "base_axis: 1"), *layers), executor(), SET_UP)


@pytest.mark.parametrize("label", [-1, 3])
@pytest.mark.parametrize("route", ROUTES)
def test_a_step_refuses_a_label_out_of_range(tmp_path, route, label):
    trainer = nnconv.Trainer(nnconv.load(source(tmp_path, *ROUTES[route])), "cpu")
    trainer.step({"x": np.ones((2, 2)), "y": [[0], [2]]})
    with pytest.raises(nnconv.Error, match=f"'y', sample 1 .* label {label} lies outside the model's 3 classes"):
        trainer.step({"x": np.ones((2, 2)), "y": [[0], [label]]})


@pytest.mark.parametrize("command", ["train", "eval"])
def test_the_commands_name_its_line(tmp_path, command):
    table = write_table(tmp_path / "data.csv", np.ones((4, 2)), np.array([0, 1, 3, 2]))
    out = ["--out", tmp_path / "run"] * (command == "train")
    message = refusal(command, source(tmp_path, *ROUTES["as the target"]), "--data", table, *out)
    assert "line 4: the label 3 is not one of the classes 0 to 2" in message


def test_a_one_hot_feature_is_no_label(tmp_path):
    layers = HOT, function("Affine", "hot V", "z", "base_axis: 1"), function("SquaredError", "y z", "loss")
    plan = nnconv.load(source(tmp_path, *layers)).plan
    assert plan.optimizers[0].objective.classes == plan.monitors[0].classes == {}
