"""Each layer type without parameters, drawn in a project, against NumPy."""

import numpy as np
import pytest

from tests.console.projects import data, layer
from tests.console.support import close, output, outputs, sigmoid
from tests.support import noise

X, Z = noise(2, 2, 4, 6), noise(2, 2, 4, 6, seed=1)
POSITIVE, FRACTION = abs(X) + 0.5, 0.1 + 0.8 / (1 + np.exp(-X))
BITS, OTHER_BITS = np.round(X), np.round(Z)
LABELS = np.float32(Z[:, :, :1] > 0) * 3


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def picked(x):
    return np.take_along_axis(x, LABELS.astype(int), 2)


BLOCKS = X.reshape(2, 2, 2, 2, 3, 2)
SQUARE = X[..., :4]

# Type, properties, input, expected output.
ONE_INPUT = [
    ("Identity", {}, X, X),
    ("Unlink", {}, X, X),
    ("WorkingMemory", {}, X, X),
    ("Tanh", {}, X, np.tanh(X)),
    ("Sigmoid", {}, X, sigmoid(X)),
    ("ReLU", {"InPlace": "*AutoInPlaceOnce"}, X, np.maximum(X, 0)),
    ("CReLU", {"Axis": 1}, X, np.concatenate([np.maximum(X, 0), np.maximum(-X, 0)], 2)),
    ("LeakyReLU", {}, X, np.maximum(X, 0.1 * X)),
    ("LeakyReLU", {"alpha": 0.3}, X, np.maximum(X, 0.3 * X)),
    ("ELU", {"Alpha": 0.5}, X, elu(X, 0.5)),
    ("CELU", {"Alpha": 2}, X, np.concatenate([elu(X, 2), elu(-X, 2)], 1)),
    ("SELU", {}, X, 1.0507010 * elu(X, 1.6732632)),
    ("Swish", {}, X, X * sigmoid(X)),
    ("Abs", {}, X, abs(X)),
    ("Softmax", {}, X, softmax(X, 1)),
    ("Softmax", {"Axis": 2}, X, softmax(X, 3)),
    ("BinaryTanh", {}, BITS, np.where(BITS > 0, 1, -1)),
    ("BinarySigmoid", {}, BITS, BITS > 0),
    ("FixedPointQuantize", {}, X, np.round(X * 16) / 16),
    ("FixedPointQuantize", {"Sign": False, "N": 2, "Delta": 0.5}, X, np.clip(np.round(X * 2), 0, 3) / 2),
    ("Pow2Quantize", {}, X, np.sign(X) * np.minimum(2 ** np.round(np.log2(abs(X))), 2)),
    ("Pow2Quantize", {"N": 2, "M": 0, "WithZero": False}, X, np.sign(X) * np.where(abs(X) > 0.5**0.5, 1, 0.5)),
    ("MaxPooling", {}, X, BLOCKS.max((3, 5))),
    (
        "MaxPooling",
        {"KernelShape": "4,4", "IgnoreBorder": False},
        X,
        np.stack([X[..., :4].max((2, 3)), X[..., 4:].max((2, 3))], 2)[:, :, None],
    ),
    ("SumPooling", {}, X, BLOCKS.sum((3, 5))),
    ("AveragePooling", {}, X, BLOCKS.mean((3, 5))),
    ("AveragePooling", {"KernelShape": "1,2", "Strides": "1,1"}, X, (X[..., 1:] + X[..., :-1]) / 2),
    ("GlobalAveragePooling", {}, X, X.mean((2, 3), keepdims=True)),
    ("Unpooling", {"KernelShape": "2,3"}, X, X.repeat(2, 2).repeat(3, 3)),
    ("Sum", {}, X, X.sum(1)),
    ("Sum", {"Axis": 1}, X, X.sum(2)),
    ("Sum", {"Axis": 1, "Axes": 2}, X, X.sum(3)),
    ("Mean", {"Axes": "1,2", "KeepDims": True}, X, X.mean((2, 3), keepdims=True)),
    ("Mean", {"Axes": -1, "KeepDims": True}, X, X.mean(0, keepdims=True)),
    ("Prod", {"Axes": 1}, X, X.prod(2)),
    ("Max", {"Axes": 2}, X, X.max(3)),
    ("Max", {"Axes": 2, "OnlyIndex": True}, X, X.argmax(3)),
    ("Min", {}, X, X.min(1)),
    ("Log", {}, POSITIVE, np.log(POSITIVE)),
    ("Exp", {}, X, np.exp(X)),
    ("Sign", {"Alpha": 0.5}, BITS, np.where(BITS == 0, 0.5, np.sign(BITS))),
    ("AddScalar", {"Value": 1.5}, X, X + 1.5),
    ("MulScalar", {"Value": "1.0/255"}, X, X / 255),
    ("RSubScalar", {"Value": 2}, X, 2 - X),
    ("RDivScalar", {}, POSITIVE, 1 / POSITIVE),
    ("PowScalar", {}, X, X**2),
    ("RPowScalar", {"Value": 3}, X, 3**X),
    ("MaximumScalar", {}, X, np.maximum(X, 0)),
    ("MinimumScalar", {}, X, np.minimum(X, 1)),
    ("LogicalAndScalar", {"Value": 1}, BITS, BITS != 0),
    ("LogicalOrScalar", {"Value": "False"}, BITS, BITS != 0),
    ("LogicalXorScalar", {"Value": "True"}, BITS, BITS == 0),
    ("LogicalNot", {}, BITS, BITS == 0),
    ("EqualScalar", {"Value": 1}, BITS, BITS == 1),
    ("NotEqualScalar", {"Value": 1}, BITS, BITS != 1),
    ("GreaterEqualScalar", {"Value": 1}, BITS, BITS >= 1),
    ("GreaterScalar", {"Value": 1}, BITS, BITS > 1),
    ("LessEqualScalar", {"Value": 1}, BITS, BITS <= 1),
    ("LessScalar", {"Value": 1}, BITS, BITS < 1),
    ("Reshape", {"OutShape": "Input[0]*Input[1],Input[2]"}, X, X.reshape(2, 8, 6)),
    ("Broadcast", {"OutShape": "2,3,6"}, X[:, :, :1], X[:, :, :1].repeat(3, 2)),
    ("Flip", {"Axes": "1,2"}, X, X[:, :, ::-1, ::-1]),
    ("Shift", {"Shift": "-1,2"}, X, X[:, :, [1, 2, 3, 3]][..., [0, 0, 0, 1, 2, 3]]),
    ("Shift", {"Shift": "0,2", "BorderMode": "reflect"}, X, X[..., [1, 0, 0, 1, 2, 3]]),
    ("Transpose", {"Axes": "2,0,1"}, X, X.transpose(0, 3, 1, 2)),
    ("Slice", {"Start": "0,1,1", "Step": "1,1,2"}, X, X[:, :, 1:, 1::2]),
    ("Slice", {"Stop": "1,2147483647,3"}, X, X[:, :1, :, :3]),
    (
        "Pad",
        {"PadWidth": "1,0,2,3", "ConstantValue": 7},
        X,
        np.pad(X, [(0, 0), (0, 0), (1, 0), (2, 3)], constant_values=7),
    ),
    ("MatrixDiag", {}, X, X[..., None] * np.eye(6)),
    ("MatrixDiagPart", {}, SQUARE, SQUARE.diagonal(0, 2, 3)),
    ("OneHot", {"Shape": 4}, LABELS[..., :1], np.eye(4)[LABELS[..., 0].astype(int)]),
    ("Sub2", {}, X, X - 1),
    ("Div2", {"R.GeneratorMultiplier": 4}, X, X / 4),
    ("Round", {}, X, BITS),
    ("Ceil", {}, X, np.ceil(X)),
    ("Floor", {}, X, np.floor(X)),
    ("HardTanh", {}, X, X.clip(-1, 1)),
    ("HardSigmoid", {}, 3 * X, (0.6 * X + 0.5).clip(0, 1)),
    ("TanhShrink", {}, X, X - np.tanh(X)),
    ("LogSigmoid", {}, X, np.log(sigmoid(X))),
    ("ReLU6", {}, 5 * X, (5 * X).clip(0, 6)),
    ("GELU", {}, X, X / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3)))),
    ("SoftPlus", {}, X, np.log1p(np.exp(X))),
    ("SoftSign", {}, X, X / (1 + abs(X))),
    ("Sinc", {}, X, np.sin(X) / X),
    ("Mish", {}, X, X * np.tanh(np.log1p(np.exp(X)))),
    ("LogSoftmax", {"Axis": 1}, X, np.log(softmax(X, 2))),
    *((name, {}, FRACTION, getattr(np, name.lower())(FRACTION)) for name in ("Sin", "Cos", "Tan", "Sinh", "Cosh")),
    *(
        (f"A{name}", {}, FRACTION, getattr(np, f"arc{name.lower()}")(FRACTION))
        for name in ("Sin", "Cos", "Tan", "Sinh", "Tanh")
    ),
    ("ACosh", {}, POSITIVE + 1, np.arccosh(POSITIVE + 1)),
    ("IsNaN", {}, np.where(X > 0, np.nan, X), X > 0),
    ("IsInf", {}, np.where(X > 0, np.inf, X), X > 0),
    ("ResetNaN", {}, np.where(X > 0, np.nan, X), np.minimum(X, 0)),
    ("ResetInf", {}, np.where(X > 0, np.inf, X), np.minimum(X, 0)),
    ("Norm", {"Axes": 2}, X, np.linalg.norm(X, axis=3)),
    ("NormNormalization", {"Axes": 2}, X, X / np.linalg.norm(X, axis=3, keepdims=True)),
    ("CumSum", {"Axis": 1}, X, X.cumsum(2)),
    ("CumProd", {"Axis": 1, "Reverse": True}, X, X[:, :, ::-1].cumprod(2)[:, :, ::-1]),
    ("Tile", {"Reps": "2,3"}, X, np.tile(X, (2, 3))),
    ("Interpolate", {"OutputSize": "4,2"}, X, X[..., [0, 5]]),
    ("ClipGradByValue", {}, X, X),
    ("ClipGradByNorm", {}, X, X),
]

# Type, properties, the two inputs, expected output. Both go to the main pin.
MAIN_PIN = [
    ("Add2", {}, X, Z, X + Z),
    ("Add2", {}, X, Z[:, :, :1], X + Z[:, :, :1]),
    ("AddN", {}, X, Z, X + Z),
    ("Mul2", {}, X, Z, X * Z),
    ("MulN", {}, X, Z, X * Z),
    ("Maximum2", {}, X, Z, np.maximum(X, Z)),
    ("Maxmum2", {}, X, Z, np.maximum(X, Z)),
    ("Minimum2", {}, X, Z, np.minimum(X, Z)),
    ("LogicalAnd", {}, BITS, OTHER_BITS, np.logical_and(BITS, OTHER_BITS)),
    ("LogicalOr", {}, BITS, OTHER_BITS, np.logical_or(BITS, OTHER_BITS)),
    ("LogicalXor", {}, BITS, OTHER_BITS, np.logical_xor(BITS, OTHER_BITS)),
    ("Equal", {}, BITS, OTHER_BITS, BITS == OTHER_BITS),
    ("NotEqual", {}, BITS, OTHER_BITS, BITS != OTHER_BITS),
    ("Concatenate", {}, X, Z, np.concatenate([X, Z], 1)),
    ("Concatenate", {"Axis": 2}, X, Z, np.concatenate([X, Z], 3)),
    ("Stack", {"Axis": 1}, X, Z, np.stack([X, Z], 2)),
    ("Stack", {"Axis": 3}, X, Z, np.stack([X, Z], 4)),
]

GAP = abs(X - Z)
TRUTH = np.float32(Z > 0)
CROSS_ENTROPY = -np.log(np.where(TRUTH, FRACTION, 1 - FRACTION))
P, Q = softmax(X[:, 0, 0], 1), softmax(Z[:, 0, 0], 1)

# The second input goes to the first side pin.
SIDE_PIN = [
    ("Sub2", {}, X, Z, X - Z),
    ("Div2", {}, Z, POSITIVE, Z / POSITIVE),
    ("Pow2", {}, POSITIVE, Z, POSITIVE**Z),
    ("Greater", {}, BITS, OTHER_BITS, BITS > OTHER_BITS),
    ("GreaterEqual", {}, BITS, OTHER_BITS, BITS >= OTHER_BITS),
    ("Less", {}, BITS, OTHER_BITS, BITS < OTHER_BITS),
    ("LessEqual", {}, BITS, OTHER_BITS, BITS <= OTHER_BITS),
    ("BroadcastTo", {}, X, Z[:, :, :1], Z[:, :, :1].repeat(4, 2)),
    ("ATan2", {}, X, Z, np.arctan2(X, Z)),
    ("BatchMatmul", {}, SQUARE, Z, SQUARE @ Z),
    ("VATNoise", {"Epsilon": 3}, X, Z, 3 * X / np.sqrt((X**2).sum((1, 2, 3), keepdims=True))),
]

LOSSES = [
    ("SquaredError", {}, X, Z, GAP**2),
    ("AbsoluteError", {}, X, Z, GAP),
    ("HuberLoss", {"Delta": 0.5}, X, Z, np.where(GAP < 0.5, GAP**2, GAP - 0.25)),
    ("EpsilonInsensitiveLoss", {"Epsilon": 0.5}, X, Z, np.maximum(GAP - 0.5, 0)),
    ("BinaryCrossEntropy", {}, FRACTION, TRUTH, CROSS_ENTROPY),
    ("SigmoidCrossEntropy", {}, np.log(FRACTION / (1 - FRACTION)), TRUTH, CROSS_ENTROPY),
    ("CategoricalCrossEntropy", {"Axis": 1}, FRACTION, LABELS, -np.log(picked(FRACTION))),
    ("SoftmaxCrossEntropy", {"Axis": 1}, X, LABELS, -np.log(picked(softmax(X, 2)))),
    ("KLMultinomial", {}, P, Q, (P * np.log(P / Q)).sum(1, keepdims=True)),
    ("BinaryError", {}, FRACTION, TRUTH, (FRACTION >= 0.5) != TRUTH),
    ("TopNError", {"Axis": 1, "N": 2}, X, LABELS, (picked(X) < X).sum(2, keepdims=True) >= 2),
]


def cases(table):
    return pytest.mark.parametrize("case", table, ids=[row[0] for row in table])


def input_for(array, name="x"):
    return data(",".join(map(str, array.shape[1:])), name)


@cases(ONE_INPUT)
def test_one_input(load, case):
    kind, properties, x, want = case
    close(output(load({"Net": [input_for(x), layer("y", kind, "x", **properties)]}, "Net"), x=x), want)


@cases(MAIN_PIN)
def test_two_inputs_on_the_main_pin(load, case):
    kind, properties, x, z, want = case
    model = load([input_for(z, "z"), input_for(x), layer("y", kind, "x", "z", **properties)])
    close(output(model, x=x, z=z), want)


@cases(SIDE_PIN + LOSSES)
def test_second_input_on_a_side_pin(load, case):
    kind, properties, x, z, want = case
    model = load({"Net": [input_for(z, "z"), input_for(x), layer("y", kind, "x", pins=["z"], **properties)]}, "Net")
    close(output(model, x=x, z=z), want)


@cases(LOSSES)
def test_an_unlinked_target_becomes_an_input(load, case):
    kind, properties, x, target, want = case
    model = load({"Net": [input_for(x), layer("y", kind, "x", T__Dataset="truth", **properties)]}, "Net")
    name = "y_q" if kind == "KLMultinomial" else "y_T"
    assert model.metadata.data_names[name] == "truth"
    close(output(model, x=x, **{name: target}), want)


def test_the_older_spelling_of_axes_is_announced(load, caplog):
    load([input_for(X), layer("new", "Sum", "x", Axes=1), layer("old", "Sum", "new", Axis=1)])
    assert "layer 'old' (Sum): taking Axis" in caplog.text and "'new'" not in caplog.text


def drawn(load, kind, x, **properties):
    """The output of a random layer that is kept at test time, for 300 copies of one sample."""
    model = load([input_for(x[None]), layer("y", kind, "x", SkipAtTest=False, **properties)])
    return outputs(model, x=np.repeat(x[None], 300, 0))["y"]


def test_dropout(load):
    y = drawn(load, "Dropout", np.ones(50), P=0.2)
    assert set(np.unique(y)) == {0, 1.25}
    assert abs((y == 0).mean() - 0.2) < 0.03


def test_random_flip(load):
    y = drawn(load, "RandomFlip", np.float32([[1, 2], [3, 4]]), Axes=1)
    assert np.unique(y, axis=0).tolist() == [[[1, 2], [3, 4]], [[2, 1], [4, 3]]]


def test_random_shift(load):
    y = drawn(load, "RandomShift", np.float32([[1, 2, 3]]), Shift="0,1")
    assert np.unique(y, axis=0).tolist() == [[[1, 1, 2]], [[1, 2, 3]], [[2, 3, 3]]]


def test_random_crop(load):
    y = drawn(load, "RandomCrop", np.float32([[1, 2, 3]]), Shape="1,2")
    assert np.unique(y, axis=0).tolist() == [[[1, 2]], [[2, 3]]]


def test_image_augmentation(load):
    image = np.float32([[[1, 2], [3, 4]]])
    close(drawn(load, "ImageAugmentation", image)[0], image)
    added = drawn(load, "ImageAugmentation", image, Brightness=0.5) - image
    assert np.ptp(added, axis=(1, 2, 3)).max() < 1e-5
    assert -0.5001 <= added.min() < -0.4 < 0.4 < added.max() <= 0.5001
