"""Layers where nnabla on a CPU is no oracle, and the form of the graphs."""

import numpy as np
import onnx
import pytest

import nnconv
from tests.nnabla import layer_page
from tests.nnabla.support import apply_layer, cases, function, network, parameter, run, variable, write
from tests.support import noise

WINDOW = "pad { dim: [1, 0] } stride { dim: [2, 1] }"


def test_the_page_of_layers_is_current():
    assert layer_page.PAGE.read_text(encoding="utf-8") == layer_page.render(), "run python -m tests.nnabla.layer_page"


def test_sigmoid_cross_entropy_keeps_soft_targets(tmp_path):
    case = cases()["sigmoid_cross_entropy_soft"]
    inputs = case.section("input/")
    probability = 1 / (1 + np.exp(-inputs["x"].astype(np.float64)))
    expected = -inputs["t"] * np.log(probability) - (1 - inputs["t"]) * np.log1p(-probability)
    np.testing.assert_allclose(run(case.write(tmp_path), tmp_path, inputs)["y"], expected, rtol=1e-5)


def test_a_factor_of_zero_gets_its_true_gradient(tmp_path):
    model = nnconv.load(write(tmp_path, network(variable("x", -1, 3), function("Prod", "x", "y", "axes: 1"))))
    gradients = nnconv.gradients(model, {"x": [[2, 0, 3], [0, 0, 5]]}, {"y": [1, 1]}, device="cpu")
    np.testing.assert_array_equal(gradients["x"], [[0, 6, 0], [0, 0, 0]])


def test_softplus_without_beta(tmp_path):
    x = noise(2, 5)
    np.testing.assert_allclose(apply_layer(tmp_path, "SoftPlus", x), np.logaddexp(0, x), rtol=1e-5)


def test_top_n_error_passes_over_a_negative_label(tmp_path):
    parts = variable("x", -1, 2), variable("t", -1, 1), function("TopNError", "x t", "y", "axis: 1 n: 1")
    y = run(write(tmp_path, network(*parts)), tmp_path, {"x": [[0, 1]] * 3, "t": [[0], [1], [-1]]})["y"]
    np.testing.assert_array_equal(y, [[1], [0], [0]])


@pytest.mark.parametrize("batch", [None, 6])
def test_a_slice_of_the_saved_batch_keeps_a_larger_one(batch, tmp_path):
    x = noise(6, 5)
    y = apply_layer(tmp_path, "Slice", x, "start: [0, 1] stop: [4, 3] step: [1, 1]", batch=batch)
    np.testing.assert_array_equal(y, x[:, 1:3])


@pytest.mark.parametrize("axes", [(2, 3), (1, 3)])
def test_batch_normalization_over_several_axes(axes, tmp_path):
    x, others = noise(5, 2, 3, 4), tuple({0, 1, 2, 3} - set(axes))
    shape = [n if axis in axes else 1 for axis, n in enumerate(x.shape)]
    layer = function(
        "BatchNormalization", "x beta gamma mean var", "y", f"axes: {list(axes)} eps: 0.5 batch_stat: true"
    )
    stored = [parameter(name, *shape) for name in ("beta", "gamma", "mean", "var")]
    model = nnconv.load(write(tmp_path, network(variable("x", -1, 2, 3, 4), *stored, layer)))
    standard = (x - x.mean(others, keepdims=True)) / np.sqrt(x.var(others, keepdims=True) + 0.5)
    expected = standard * model.parameters["gamma"] + model.parameters["beta"]
    np.testing.assert_allclose(run(model, tmp_path, {"x": x})["y"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "arguments", "weights"),
    [
        ("Convolution", f"base_axis: 1 {WINDOW} dilation {{ dim: [1, 2] }} group: 2", (6, 2, 3, 2)),
        ("Deconvolution", f"base_axis: 1 {WINDOW} dilation {{ dim: [1, 2] }} group: 2", (4, 3, 3, 2)),
        ("MaxPooling", f"kernel {{ dim: [3, 2] }} {WINDOW}", None),
        ("AveragePooling", f"kernel {{ dim: [3, 2] }} {WINDOW}", None),
        ("Unpooling", "kernel { dim: [3, 2] }", None),
        ("Interpolate", 'output_size: [8, 3] mode: "linear"', None),
    ],
)
def test_channel_last_is_the_same_layer_on_moved_axes(kind, arguments, weights, tmp_path):
    def apply(order, flag):
        inputs = {"x": noise(2, 4, 5, 6).transpose(order), "w": noise(*weights or [1] * 4).transpose(order)}
        parts = variable("x", -1, *inputs["x"].shape[1:]), variable("w", *inputs["w"].shape)
        layer = function(kind, "x w" if weights else "x", "y", f"{arguments} channel_last: {flag}")
        return run(write(tmp_path, network(*parts, layer)), tmp_path, inputs)["y"]

    np.testing.assert_allclose(apply((0, 2, 3, 1), True), apply((0, 1, 2, 3), False).transpose(0, 2, 3, 1), atol=1e-5)


@pytest.mark.parametrize(("kind", "transform"), [("FFT", np.fft.fft2), ("IFFT", np.fft.ifft2)])
@pytest.mark.parametrize("normalized", [False, True])
def test_fourier_transforms(kind, transform, normalized, tmp_path):
    x = noise(2, 3, 4, 5, 2)
    y = apply_layer(tmp_path, kind, x, f"signal_ndim: 2 normalized: {normalized}")
    expected = transform(x @ [1, 1j], norm="ortho" if normalized else "backward")
    np.testing.assert_allclose(y @ [1, 1j], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("affine_flatten_no_bias", "Flatten MatMul"),
        ("batch_normalization_image", "BatchNormalization"),
        ("binary_weight_convolution_groups", "Conv"),
        ("depthwise_convolution_multiplier", "Conv"),
        ("image_augmentation_identity", "Identity"),
        ("max_pooling_keep_border_padded", "MaxPool"),
        ("prelu_channel", "PRelu"),
        ("global_average_pooling", "GlobalAveragePool"),
    ],
)
def test_graphs_have_no_stray_nodes(name, ops, tmp_path):
    nnconv.convert(cases()[name].write(tmp_path), tmp_path / "net.onnx")
    assert [node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node] == ops.split()


def test_random_erase_draws_any_number_of_patches_at_once(tmp_path):
    def erased_share(patches):
        arguments = "area_ratios: [0.1, 0.2] aspect_ratios: [0.5, 2] replacements: [1, 1] share: true base_axis: 1"
        x = np.zeros((2000, 1, 3, 4), np.float32)
        y = apply_layer(tmp_path, "RandomErase", x, f"{arguments} n: {patches} prob: 0.002 seed: 1")
        return y.any((1, 2, 3)).mean(), len(onnx.load(tmp_path / "net.onnx").graph.node)

    (few, few_nodes), (many, many_nodes) = erased_share(20), erased_share(500)
    assert few == pytest.approx(1 - 0.998**20, abs=0.02) and many == pytest.approx(1 - 0.998**500, abs=0.05)
    assert many_nodes == few_nodes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "rule"), [("MaximumScalar", np.maximum), ("MinimumScalar", np.minimum)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_limit_beyond_float32_is_infinite(tmp_path, kind, rule, sign):
    x = noise(2, 3)
    np.testing.assert_array_equal(apply_layer(tmp_path, kind, x, f"val: {sign}e300"), rule(x, sign * np.inf))
