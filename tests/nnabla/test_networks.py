"""Executors, batch sizes, weights, and networks that are wrong."""

import numpy as np
import pytest

import nnconv
from nnconv.ir import BATCH
from tests.nnabla.support import cases, executor, function, network, parameter, run, variable, write
from tests.support import noise, write_weights

X = variable("x", -1, 3)
AFFINE = parameter("W", 3, 2), parameter("b", 2), function("Affine", "x W b", "y", "base_axis: 1")
UNKNOWN = 'function { name: "u" type: "Einsum" input: "x" output: "u" einsum_param { equation: "ab" s { dim: 1 } } }\n'


def problems(source, **options):
    with pytest.raises(nnconv.Error) as caught:
        nnconv.load(source, **options)
    return str(caught.value)


def shapes(model):
    return [value.shape for value in (*model.graph.inputs, *model.graph.outputs.values())]


def test_executors_and_networks_are_chosen_by_name(tmp_path, caplog):
    networks = [network(X, function(kind, "x", "y"), name=kind) for kind in ("Sin", "Cos", "Tan")]
    source = write(tmp_path, *networks, executor(name="A", network="Sin"), executor(name="B", network="Cos"))
    x = noise(2, 3)
    for options, expected in [({}, np.sin), ({"executor": "B"}, np.cos), ({"network": "Tan"}, np.tan)]:
        np.testing.assert_allclose(run(source, tmp_path, {"x": x}, **options)["y"], expected(x), rtol=1e-5)
    assert caplog.messages == ["taking the executor 'A'; --executor chooses among it and 'B'"]
    assert "no executor 'C'; it has 'A', 'B'" in problems(source, executor="C")
    assert "does not run the network 'Cos'" in problems(source, executor="A", network="Cos")
    assert "--network: 'Sin', 'Cos', 'Tan'" in problems(write(tmp_path, *networks))


def test_functions_may_be_listed_in_any_order(tmp_path):
    source = write(tmp_path, network(function("Exp", "a", "y"), function("Abs", "x", "a"), X))
    np.testing.assert_allclose(run(source, tmp_path, {"x": [[-1, 0, 1]]})["y"], [[np.e, 1, np.e]], rtol=1e-6)


def test_names_and_image_scaling_go_into_the_metadata(tmp_path):
    ports = (
        'data_variable { variable_name: "x" data_name: "image" } output_variable { variable_name: "y" data_name: "p" }'
    )
    for flag in (False, True):
        roles = executor("", "", f"{ports} no_image_normalization: {flag}")
        metadata = nnconv.load(write(tmp_path, network(X, *AFFINE), roles)).metadata
        assert metadata.data_names == {"x": "image", "y": "p"}
        assert metadata.preprocessing["x"].normalize is not flag


def test_the_batch_is_symbolic_unless_it_is_given(tmp_path):
    source = write(tmp_path, network(X, function("Reshape", "x", "y", "shape { dim: [-1, 1, -1] }")))
    assert shapes(nnconv.load(source)) == [(BATCH, 3), (BATCH, 1, 3)]
    assert shapes(nnconv.load(source, batch=7, input_shapes={"x": (2, 4)})) == [(7, 2, 4), (7, 1, 8)]
    assert "no input 'X' (did you mean 'x'?)" in problems(source, input_shapes={"X": (3,)})


def test_a_layer_that_needs_the_saved_batch_fixes_it_and_says_so(tmp_path, caplog):
    source = write(tmp_path, network(X, function("Reshape", "x", "y", "shape { dim: [2, 6] }")))
    assert shapes(nnconv.load(source)) == [(4, 3), (2, 6)]
    assert "layer 'y' (Reshape)" in caplog.text
    assert "so it is 4, as in the file" in caplog.text


def test_literal_sizes_cannot_be_changed(tmp_path):
    source = write(tmp_path, network(variable("x", 4, 3), function("Abs", "x", "y")))
    assert shapes(nnconv.load(source, batch=4)) == [(4, 3), (4, 3)]
    assert "fixes every size" in problems(source, batch=2)


def test_a_model_without_inputs_takes_the_saved_batch(tmp_path):
    source = write(tmp_path, network(function("Constant", "", "y", "val: 2 shape { dim: [-1, 1] }")))
    np.testing.assert_array_equal(run(source, tmp_path, {})["y"], [[2]] * 4)


def test_an_untrained_model_is_announced_and_reproducible(tmp_path, caplog):
    source = write(tmp_path, network(X, *AFFINE))
    first, again, other = (nnconv.load(source, seed=seed) for seed in (0, 0, 1))
    assert "is untrained" in caplog.text
    assert not first.metadata.trained
    np.testing.assert_array_equal(first.parameters["W"], again.parameters["W"])
    assert (first.parameters["W"] != other.parameters["W"]).all()


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        ("Normal", 1),
        ("Uniform", 1 / 3),
        ("NormalAffineGlorot", 2 / (100 + 360)),
        ("NormalAffineHeForward", 2 / 100),
        ("UniformAffineGlorot", 2 / (100 + 360)),
        ("NormalConvolutionHe", 2 / 360),
        ("NormalConvolutionHeBackward", 2 / 900),
        ("UniformConvolutionGlorot", 2 / (360 + 900)),
        ("NormalCLConvHeForward", 2 / 360),
    ],
)
def test_initializers(initializer, variance, tmp_path):
    parts = parameter("W", 100, 40, 3, 3, initializer=initializer, multiplier=2), function("Abs", "W", "y")
    weights = nnconv.load(write(tmp_path, network(*parts))).parameters["W"]
    assert np.mean(weights**2) == pytest.approx(4 * variance, rel=0.03)


def test_missing_and_misshapen_weights_are_one_error(tmp_path):
    weights = write_weights(tmp_path / "w.h5", {"W": noise(2, 3)})
    text = problems(write(tmp_path, network(X, *AFFINE)), weights=weights)
    assert "'W' has the shape (2, 3), but the network needs (3, 2)" in text
    assert "'b' (2) is missing" in text


def test_only_what_the_outputs_need_must_convert(tmp_path):
    source = write(tmp_path, network(X, function("Abs", "x", "a"), UNKNOWN, *AFFINE), executor(outputs="u y"))
    model = nnconv.load(source, outputs=["a"], weights=write_weights(tmp_path / "w.h5", {"other": noise(1)}))
    np.testing.assert_array_equal(run(model, tmp_path, {"x": [[-1, 0, 2]]})["a"], [[1, 0, 2]])
    with pytest.raises(nnconv.Error, match="no tensor 'y'"):
        nnconv.convert(model, tmp_path / "net.onnx", outputs=["y"])


def test_all_problems_come_in_one_message(tmp_path):
    parts = X, UNKNOWN, function("Relu", "u", "v"), function("Softmax", "x", "s", "axis: 5"), function("Abs", "v", "a")
    assert problems(write(tmp_path, network(*parts))).replace(str(tmp_path), "").splitlines() == [
        "3 problems:",
        "  /net.nntxt:5: network 'Main': layer 's' (Softmax): axis 5 does not exist in a tensor with 2 axes",
        "  /net.nntxt:3: network 'Main': layer 'u' (Einsum): this type of layer is not supported",
        "  /net.nntxt:4: network 'Main': layer 'v' (Relu): this type of layer is not supported (did you mean 'ReLU'?)",
    ]


def loop(times):
    inside = 'repeat_id: "R"'
    return (
        f'repeat_info {{ id: "R" times: {times} }}',
        variable("start", -1, 3, extra=inside),
        variable("body", -1, 3, extra=inside),
        function("RepeatStart", "x body", "start", 'repeat_id: "R"', inside),
        function("AddScalar", "start", "body", "val: 1", inside),
        function("RepeatEnd", "body", "y", 'repeat_id: "R"'),
    )


def test_a_loop_longer_than_the_call_stack_is_deep(tmp_path):
    model = nnconv.load(write(tmp_path, network(X, *loop(2000))))
    assert len(model.graph.nodes) == 2000
    assert model.graph.nodes[-1].origin.layer == "body_R[1999]"


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ([function("Abs", "a", "y"), function("Abs", "y", "a")], "depends on its own output"),
        ([function("Abs", "x", "y"), function("Exp", "x", "y")], "another layer also writes 'y'"),
        ([function("Abs", "z", "y")], "'z' is neither declared nor made by a layer"),
        ([function("Abs", "x", "z")], "has no variable 'y'"),
        ([function("Add2", "x", "y")], "layer 'y' (Add2): it takes 2 input(s), not 1"),
        ([function("Split", "x", "y", "axis: 1")], "it gives 3 output(s), but the file lists 1"),
        ([parameter("W", 4, 2), function("Affine", "x W", "y", "base_axis: 1")], "(4, 2) do not fit"),
        ([parameter("W", 3), function("Add2", "x W", "y")], "as many axes as each other"),
        ([parameter("W", 1, 3, initializer="Gauss"), function("Add2", "x W", "y")], "unknown initializer 'Gauss'"),
        ([parameter("W", 2**20, 2**20), function("Abs", "W", "y")], "above the limit"),
        ([function("Tile", "x", "y", f"reps: {2**40}")], "above the limit"),
        ([function("Dropout", "x", "y", "p: 1")], "must lie in [0, 1)"),
        (loop(10**12), "above the limit"),
        (loop(0), "must run at least once"),
        (loop(2)[1:], "the loop 'R' has no repeat_info"),
        ([*loop(2)[:-1], function("RepeatEnd", "body", "y")], "'y' (RepeatEnd) is not paired with a loop"),
        ([*loop(2)[:-1], function("Abs", "body", "y")], "uses 'body' outside its loop 'R'"),
    ],
)
def test_wrong_networks(parts, reason, tmp_path):
    assert reason in problems(write(tmp_path, network(X, *parts), executor()))


def test_layers_have_shapes_and_costs_and_shared_weights_count_once(tmp_path):
    layers = nnconv.load(cases()["loop_recurrent_axis2_generated_state"].write(tmp_path)).layers
    steps = [layer for layer in layers if layer.origin.type == "Affine"]
    assert [(layer.origin.layer, layer.inputs, layer.groups) for layer in steps[:1]] == [
        ("Affine_Time[0]", ("Both_Time[0]",), ("Time",))
    ]
    assert [(layer.shape, layer.costs.multiply_add) for layer in steps] == [((2,), 14)] * 6
    assert sum(layer.costs.parameter for layer in layers) == 16


def test_costs_are_for_one_sample_of_a_fixed_batch(tmp_path):
    _, affine = nnconv.load(write(tmp_path, network(variable("x", 4, 3), *AFFINE))).layers
    assert (affine.shape, affine.costs.multiply_add) == ((2,), 6)


def test_a_variable_whose_type_is_that_of_a_loop_layer_is_a_buffer(tmp_path):
    source = write(tmp_path, network(X, 'variable { name: "y" type: "RecurrentOutput" }', function("Abs", "x", "y")))
    assert run(source, tmp_path, {"x": [[-1, 0, 2]]})["y"].tolist() == [[1, 0, 2]]
