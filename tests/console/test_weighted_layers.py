"""Each layer type with parameters: their names and shapes, and the output against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.console.projects import data, layer
from tests.console.support import close, output, standardised
from tests.support import noise

X = noise(2, 4, 6, 7)
FLAT = X.reshape(2, -1)


def one(kind, **properties):
    return [data("4,6,7"), layer("f", kind, "x", **properties)]


def convolve(x, weights, pad=0, stride=1, dilation=1):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = sliding_window_view(x, [(size - 1) * dilation + 1 for size in weights.shape[2:]], (2, 3))
    return np.einsum("ncyxij,mcij->nmyx", windows[:, :, ::stride, ::stride, ::dilation, ::dilation], weights)


def spread(x, weights):
    """Deconvolution with stride 1."""
    return convolve(x, weights.transpose(1, 0, 2, 3)[..., ::-1, ::-1], pad=weights.shape[-1] - 1)


def per_map(bias):
    return bias[:, None, None]


def test_affine(trained):
    model, w, b = trained(one("Affine", OutShape="2,3"), {"f/affine/W": (168, 2, 3), "f/affine/b": (2, 3)})
    close(output(model, x=X), np.tensordot(FLAT, w, 1) + b)


def test_affine_without_bias(trained):
    model, w = trained(one("Affine", WithBias=False), {"f/affine/W": (168, 100)})
    close(output(model, x=X), FLAT @ w)


@pytest.mark.parametrize(
    ("properties", "kernel", "settings"),
    [
        ({}, 3, {"pad": 1}),
        ({"BorderMode": "valid", "Strides": "2,2"}, 3, {"stride": 2}),
        ({"BorderMode": "full"}, 3, {"pad": 2}),
        ({"KernelShape": "4,4"}, 4, {"pad": 1}),
        ({"Dilation": "2,2"}, 3, {"pad": 2, "dilation": 2}),
        ({"BorderMode": "full", "Padding": "0,0"}, 3, {}),
    ],
)
def test_convolution(trained, properties, kernel, settings):
    model, w, b = trained(one("Convolution", **properties), {"f/conv/W": (16, 4, kernel, kernel), "f/conv/b": (16,)})
    close(output(model, x=X), convolve(X, w, **settings) + per_map(b))


def test_grouped_convolution(trained):
    model, w = trained(one("Convolution", OutMaps=6, Group=2, WithBias=False), {"f/conv/W": (6, 2, 3, 3)})
    close(output(model, x=X), np.concatenate([convolve(X[:, :2], w[:3], 1), convolve(X[:, 2:], w[3:], 1)], 1))


def test_channel_last_convolution(trained):
    model, w = trained(one("Convolution", OutMaps=2, ChannelLast=True, WithBias=False), {"f/conv/W": (2, 3, 3, 7)})
    want = convolve(X.transpose(0, 3, 1, 2), w.transpose(0, 3, 1, 2), 1)
    close(output(model, x=X), want.transpose(0, 2, 3, 1))


def test_one_dimensional_convolution(trained):
    layers = [data("4,7"), layer("f", "Convolution", "x", KernelShape=2, Strides=1, Dilation=1, WithBias=False)]
    model, w = trained(layers, {"f/conv/W": (16, 4, 2)})
    close(output(model, x=X[:, :, 0]), convolve(X[:, :, :1], w[:, :, None])[:, :, 0])


def test_depthwise_convolution(trained):
    shapes = {"f/depthwise_conv/W": (8, 5, 5), "f/depthwise_conv/b": (8,)}
    model, w, b = trained(one("DepthwiseConvolution", Multiplier=2), shapes)
    maps = [convolve(X[:, index // 2, None], w[index, None, None]) for index in range(8)]
    close(output(model, x=X), np.concatenate(maps, 1) + per_map(b))


def test_deconvolution(trained):
    model, w, b = trained(one("Deconvolution", OutMaps=3), {"f/deconv/W": (4, 3, 5, 5), "f/deconv/b": (3,)})
    close(output(model, x=X), spread(X, w) + per_map(b))


def test_depthwise_deconvolution(trained):
    shapes = {"f/depthwise_deconv/W": (4, 5, 5), "f/depthwise_deconv/b": (4,)}
    model, w, b = trained(one("DepthwiseDeconvolution"), shapes)
    maps = [spread(X[:, index, None], w[index, None, None]) for index in range(4)]
    close(output(model, x=X), np.concatenate(maps, 1) + per_map(b))


def binary_shapes(tag, weights, outputs):
    return {f"f/{tag}/W": weights, f"f/{tag}/Wb": weights, f"f/{tag}/b": (outputs,)}


def test_binary_connect_affine(trained):
    model, w, _, b = trained(one("BinaryConnectAffine", OutShape=3), binary_shapes("bicon_affine", (168, 3), 3))
    close(output(model, x=X), FLAT @ np.sign(w) + b)


def test_binary_weight_affine_has_no_real_bias(trained):
    model, w, _, _ = trained(one("BinaryWeightAffine", OutShape=3), binary_shapes("bwn_affine", (168, 3), 3))
    close(output(model, x=X), FLAT @ np.sign(w) * abs(w).mean(0))


def test_binary_connect_convolution(trained):
    model, w, _, b = trained(one("BinaryConnectConvolution"), binary_shapes("bicon_conv", (16, 4, 5, 5), 16))
    close(output(model, x=X), convolve(X, np.sign(w)) + per_map(b))


def test_binary_weight_convolution(trained):
    model, w, _, _ = trained(one("BinaryWeightConvolution"), binary_shapes("bwn_conv", (16, 4, 5, 5), 16))
    close(output(model, x=X), convolve(X, np.sign(w)) * per_map(abs(w).mean((1, 2, 3))))


def test_embed(trained):
    model, w = trained([data(2), layer("f", "Embed", "x", NumClass=5, Shape=3)], {"f/embed/W": (5, 3)})
    close(output(model, x=[[4, 0]]), w[None, [4, 0]])


def test_prelu(trained):
    model, slope = trained(one("PReLU", BaseAxis=1), {"f/prelu/slope": (6,)})
    close(output(model, x=X), np.where(X > 0, X, X * slope[:, None]))


@pytest.mark.parametrize(("kind", "least"), [("BatchNormalization", -np.inf), ("FusedBatchNormalization", 0)])
def test_batch_normalization_runs_on_stored_statistics(trained, kind, least):
    shapes = {f"f/bn/{name}": (1, 4, 1, 1) for name in ("beta", "gamma", "mean", "var")}
    model, beta, gamma, mean, var = trained(one(kind, Epsilon=0.1), shapes)
    close(output(model, x=X), np.maximum((X - mean) / np.sqrt(var + 0.1) * gamma + beta, least))


def test_batch_normalization_as_drawn_uses_the_batch(load):
    close(output(load({"Net": one("BatchNormalization")}, "Net"), x=X), standardised(X, (0, 2, 3), 1e-4))


def test_mean_subtraction(trained):
    shapes = {"f/mean_subtraction/mean": (4, 6, 7), "f/mean_subtraction/t": (1,)}
    model, mean, _ = trained(one("MeanSubtraction"), shapes)
    close(output(model, x=X), X - mean)


@pytest.mark.parametrize(
    ("kind", "shape", "groups"),
    [
        ("LayerNormalization", (1, 4, 6, 7), 1),
        ("InstanceNormalization", (1, 4, 1, 1), 4),
        ("GroupNormalization", (1, 4, 1, 1), 2),
    ],
)
def test_normalizations_within_a_sample(trained, kind, shape, groups):
    shapes = {
        f"f/{kind.lower().removesuffix('normalization')}_normalization/{name}": shape for name in ("beta", "gamma")
    }
    model, beta, gamma = trained(one(kind, NumGroups=2), shapes)
    close(output(model, x=X), standardised(X.reshape(2, groups, -1), 2, 1e-5).reshape(X.shape) * gamma + beta)


def through(kind, **properties):
    """An Affine layer whose weights are a Parameter that passes through another layer."""
    weights = [layer("P", "Parameter"), layer("q", kind, "P", **properties)]
    return [*weights, *one("Affine", pins=["q"], OutShape=3, WithBias=False)]


def test_a_parameter_takes_its_size_through_a_quantiser(trained):
    model, p = trained(through("FixedPointQuantize", Delta=0.5), {"P": (168, 3)})
    close(output(model, x=X), FLAT @ (np.round(p * 2) / 2))


def test_axes_of_a_parameter_have_no_batch_in_front(trained):
    model, p = trained(through("WeightStandardization", ChannelAxis=1), {"P": (168, 3)})
    close(output(model, x=X), FLAT @ standardised(p, 0, 1e-5))


def test_weight_normalization(trained):
    model, p, g = trained(through("WeightNormalization", Dim=1), {"P": (168, 3), "q/wn/g": (3,)})
    close(output(model, x=X), FLAT @ (g * p / np.linalg.norm(p, axis=0)))


@pytest.mark.parametrize("order", [("x", "P"), ("P", "x")])
def test_a_parameter_brings_its_own_batch_axis_to_arithmetic(trained, order):
    layers = [data(7), layer("P", "Parameter", Size="1,7"), layer("m", "Mul2", *order), layer("s", "Sum", "m")]
    model, p = trained(layers, {"P": (1, 7)})
    close(output(model, x=X[:, 0, 0]), (X[:, 0, 0] * p).sum(1))


def test_a_link_into_a_switched_off_bias_is_dropped(trained):
    layers = [layer("B", "Parameter", Size=3), *one("Affine", pins=[None, "B"], OutShape=3, WithBias=False)]
    model, w = trained([*layers, layer("loss", "SquaredError", "f")], {"f/affine/W": (168, 3)})
    close(output(model, x=X), FLAT @ w)


def test_layers_with_one_scope_share_their_parameters(trained):
    first = layer("f", "Affine", "x", OutShape=7, WithBias=False)
    second = layer("g", "Affine", "f", OutShape=7, WithBias=False, ParameterScope="f")
    model, w = trained([data(7), first, second], {"f/affine/W": (7, 7)})
    close(output(model, x=X[:, 0, 0]), X[:, 0, 0] @ w @ w)


def test_initializers(load):
    model = load(one("Affine", W__Initializer="uniform", W__InitializerMultiplier="1/4", b__InitializerMultiplier=3))
    assert not model.metadata.trained
    assert (model.parameters["f/affine/b"] == 3).all()
    assert 0.249 < abs(model.parameters["f/affine/W"]).max() <= 0.25
    assert load(one("Affine")).parameters["f/affine/W"].std() == pytest.approx((2 / 268) ** 0.5, rel=0.05)
