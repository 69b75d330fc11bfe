"""Whole graphs: shape arithmetic, functions, refusals and training."""

import numpy as np
import onnx
import onnx.parser
import pytest

import nnconv

X = np.arange(-12, 12, dtype=np.float32).reshape(4, 6) / 2.5


def write(tmp_path, body, signature="(float[n, 6] x) => (float[n, m] y)", functions=""):
    text = f'<ir_version: 8, opset_import: ["": 17, "f": 1]> g {signature} {{ {body} }} {functions}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "g.onnx")
    return tmp_path / "g.onnx"


BATCH = "s = Shape<end=1>(x) "
GRAPHS = {
    "reshape by the input's shape": (
        BATCH + "r = Constant<value_ints=[2, -1]>() t = Concat<axis=0>(s, r) u = Reshape(x, t) "
        "v = Transpose<perm=[0, 2, 1]>(u) y = Flatten(v)",
        X.reshape(4, 2, 3).transpose(0, 2, 1).reshape(4, 6),
    ),
    "zeros for each sample": (
        BATCH
        + "r = Constant<value_ints=[2]>() t = Concat<axis=0>(s, r) z = ConstantOfShape(t) y = Concat<axis=1>(x, z)",
        np.pad(X, [(0, 0), (0, 2)]),
    ),
    "the batch size as a number": (BATCH + "f = Cast<to=1>(s) y = Div(x, f)", X / 4),
    "casts": (
        "i = Cast<to=7>(x) b = Cast<to=9>(i) j = CastLike(i, x) y = Where(b, j, x)",
        np.where(abs(X) < 1, X, np.trunc(X)),
    ),
    "cumulative sum": ("a = Constant<value_int=-1>() y = CumSum<reverse=1>(x, a)", X[:, ::-1].cumsum(1)[:, ::-1]),
}


@pytest.mark.parametrize("case", GRAPHS)
def test_graph(case, tmp_path):
    body, expected = GRAPHS[case]
    got = nnconv.Session(nnconv.load(write(tmp_path, body))).run({"x": X})["y"]
    np.testing.assert_allclose(got, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomUniformLike<low=2.0, high=8.0>(x)", 5, 3**0.5),
        ("RandomNormal<shape=[9000, 6], mean=1.0, scale=3.0>()", 1, 3),
    ],
)
def test_random_draws(node, mean, deviation, tmp_path):
    y = nnconv.Session(nnconv.load(write(tmp_path, f"y = {node}"))).run({"x": np.zeros((9000, 6))})["y"]
    assert (y.mean(), y.std()) == pytest.approx((mean, deviation), abs=0.1)


def test_foreign_functions_are_inlined(tmp_path):
    function = '<domain: "f", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }'
    model = nnconv.load(write(tmp_path, "y = f.Twice(x)", functions=function))
    np.testing.assert_array_equal(nnconv.Session(model).run({"x": X})["y"], 2 * X)


def test_unsupported_ops_are_listed_and_the_file_still_runs(tmp_path):
    path = write(tmp_path, "a = Hardmax(x) b = Shrink(a) c = Hardmax(b) y = Relu(c)")
    with pytest.raises(nnconv.ModelError, match=r"(?s)Hardmax is not supported.*1 more.*Shrink is not supported"):
        nnconv.load(path)
    assert nnconv.Session(path).run({"x": X})["y"].sum() == 4


def test_free_sizes_other_than_the_batch_must_be_given(tmp_path):
    path = write(tmp_path, "y = Relu(x)", "(float[n, w] x) => (float[n, w] y)")
    with pytest.raises(nnconv.OptionError, match="--input-shape x="):
        nnconv.load(path)
    assert nnconv.load(path, input_shapes={"x": [6]}).graph.outputs["y"].shape[1] == 6


@pytest.mark.parametrize("location", ["../private", "link"])
def test_external_data_outside_the_folder_is_refused(location, tmp_path):
    (tmp_path / "private").write_bytes(bytes(24))
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "link").symlink_to(tmp_path / "private")
    path = write(tmp_path / "models", "y = Add(x, w)")
    model = onnx.load(path)
    tensor = model.graph.initializer.add(name="w", dims=[6], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    path.write_bytes(model.SerializeToString())
    for read in (nnconv.load, nnconv.Session):
        with pytest.raises(nnconv.Error, match="outside"):
            read(path)


def test_training_needs_a_loss(tmp_path):
    with pytest.raises(nnconv.Error, match="--loss"):
        nnconv.Trainer(nnconv.load(write(tmp_path, "y = Relu(x)")))


@pytest.mark.parametrize("node", ["Elu<alpha = [1.0]>(x)", "Softmax<axis = 1.0>(x)", "ReduceMean<axes = 1>(x)"])
def test_an_attribute_of_the_wrong_type_is_refused(node, tmp_path):
    with pytest.raises(nnconv.Error, match="has the wrong type"):
        nnconv.load(write(tmp_path, f"y = {node}"))


def test_a_name_that_is_not_utf_8_is_refused(tmp_path):
    path = write(tmp_path, "between = Relu(x) y = Abs(between)")
    path.write_bytes(path.read_bytes().replace(b"between", b"betw\xffen"))
    with pytest.raises(nnconv.Error, match="not UTF-8"):
        nnconv.load(path)


@pytest.mark.parametrize(
    ("loss", "body", "labels", "expected"),
    [
        ("binary-cross-entropy", "p = Sigmoid(s) y = Flatten(p)", [[1, 0]], np.log1p(np.exp([-5, -1])).mean()),
        ("cross-entropy", "p = Softmax(s) y = Flatten(p)", [0], np.log1p(np.exp(-6))),
        ("cross-entropy", "y = Flatten(s)", [0], np.log1p(np.exp(-6))),
    ],
)
def test_the_loss_takes_the_scores_behind_a_reshaped_probability(loss, body, labels, expected, tmp_path):
    signature = "(float[n, 1, 2] x) => (float[n, 2] y) <float[2] w = {5, -1}>"
    model = nnconv.load(write(tmp_path, f"s = Mul(x, w) {body}", signature), loss=loss)
    assert nnconv.Trainer(model).step({"x": [[[1, 1]]], "labels": labels}) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("body", ["x = Neg(x) y = Abs(x)", "y = Neg(x) y = Abs(y)"])
def test_a_name_for_two_tensors(body, tmp_path):
    with pytest.raises(nnconv.Error, match="is already the name of another tensor"):
        nnconv.load(write(tmp_path, body))
