"""The reverse walk, and `nnconv.gradients`."""

from dataclasses import dataclass

import numpy as np
import pytest

import nnconv
from nnconv.ir import BATCH, Graph, Input, Model, Origin, Parameter, building, constant
from nnconv.ir.graph import nodes_behind
from nnconv.ops.convolution import Conv
from nnconv.ops.convolution_gradients import ConvInputGradient, ConvWeightGradient
from nnconv.ops.reduction import reduce
from nnconv.ops.unary import Elementwise
from nnconv.ops.window import Window
from nnconv.runtime.backend import has_gradient_kernels
from nnconv.training.graph.autodiff import differentiate
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.lowering import lower
from tests.graphs import graph_of
from tests.training.support import at_rate, model_of, optimizer_for

X = Input((BATCH, 2), "x")


@dataclass(frozen=True)
class Opaque(Elementwise):
    pass


def two_convolutions():
    y, parameters = Input((2, 1, 6, 6), "x"), {}
    for name in ("lower", "upper"):
        with building(Origin(name)):
            parameters[name] = Parameter((1, 1, 2, 2), name)
            y = Conv(Window((2, 2), (1, 1), (0, 0, 1, 0)))(y, parameters[name])
    return [(reduce("sum", y), constant(1))], parameters


def convolution_gradients(found):
    nodes = nodes_behind(found.gradients.values())
    kinds = ConvInputGradient | ConvWeightGradient
    return {(node.origin.layer, type(node.op)) for node in nodes if isinstance(node.op, kinds)}


def test_only_what_is_asked_for_is_computed_and_keeps_its_layers_name():
    seeds, parameters = two_convolutions()
    assert convolution_gradients(differentiate(seeds, {"upper": parameters["upper"]})) == {
        ("upper", ConvWeightGradient)
    }
    assert convolution_gradients(differentiate(seeds, {"lower": parameters["lower"]})) == {
        ("upper", ConvInputGradient),
        ("lower", ConvWeightGradient),
    }


def test_the_training_wheel_runs_its_own_convolution_gradients():
    seeds, parameters = two_convolutions()
    gradients = {f"d{name}": value for name, value in differentiate(seeds, parameters).gradients.items()}
    file = lower(graph_of(gradients), {}, Kernels(has_gradient_kernels()))
    assert [node.op_type for node in file.proto.graph.node].count("ConvGrad") == 3 * has_gradient_kernels()


def test_parameters_of_one_name_are_one_tensor():
    y = X * Parameter((2,), "w") * Parameter((2,), "w") + X
    model = Model("m", Graph((X,), {"y": y}), {"w": np.array([2, 3], np.float32)})
    found = nnconv.gradients(model, {"x": [[1, 10], [1, 0]]}, {"y": np.ones((2, 2))}, "cpu")
    assert {name: array.tolist() for name, array in found.items()} == {"x": [[5, 10], [5, 10]], "w": [8, 60]}


def test_outputs_add_up_and_one_that_is_left_out_counts_as_zero():
    double = X * 2
    outputs = {"a": double, "again": double, "input": X, "other": X * Parameter((), "w")}
    model = Model("m", Graph((X,), outputs), {"w": np.array(5, np.float32)})
    found = nnconv.gradients(model, {"x": [[1, 1]]}, {"a": [[1, 0]], "again": [[0, 10]], "input": [[100, 0]]}, "cpu")
    assert {name: array.tolist() for name, array in found.items()} == {"x": [[102, 20]], "w": 0}


@pytest.mark.parametrize(
    ("inputs", "seeds", "message"),
    [
        ({"x": [[1, 1]]}, {"Y": [[1, 1]]}, "no output 'Y' .did you mean 'y'"),
        ({}, {"y": [[1, 1]]}, "lacks 'x'"),
        ({"x": [[1, 1]]}, {"y": [[1, 1]] * 2}, "1 in 'x', 2 in 'y'"),
        ({"x": [[1, 1]]}, {"y": [[1, 1, 1]]}, r"shape \(1, 3\)"),
    ],
)
def test_arrays_that_do_not_fit(inputs, seeds, message):
    with pytest.raises(nnconv.DataError, match=message):
        nnconv.gradients(Model("m", Graph((X,), {"y": X * 2}), {}), inputs, seeds, "cpu")


def test_all_ops_without_a_gradient_are_listed_before_training():
    y = X
    for name in ("below the weights", "first", "second"):
        with building(Origin(name)):
            y = Opaque()(y) * Parameter((), "w")
    with pytest.raises(nnconv.ModelError) as caught:
        nnconv.Trainer(model_of({"w": 1}, optimizer_for(y, {"w": at_rate()})), "cpu")
    assert caught.value.problems == tuple(f"layer '{name}': Opaque has no gradient" for name in ("second", "first"))
