"""Checkpoint containers, cuda-convnet2's layout, batches.meta, and pickles that are not what they claim."""

import gzip
import json
import os
import pickle
import shutil
import sys
import types
import zipfile

import numpy as np
import onnx
import pytest

import nnconv
from nnconv.pickles import read_pickle
from tests.convnet.support import CROPPED, DIGITS, RECORDED, read_case, run_in_stock_runtime
from tests.support import noise, put


@pytest.mark.parametrize("container", ["zip", "gzip", "folder"])
def test_containers(container, tmp_path):
    content, source = (DIGITS / "checkpoint").read_bytes(), tmp_path / "saved"
    if container == "zip":
        with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data", content)
    elif container == "gzip":
        source.write_bytes(gzip.compress(content))
    else:
        source.mkdir()
        (source / "10.2").write_bytes(content)
        (source / "notes.txt").write_text("not a checkpoint")
        shutil.copy(RECORDED / "blur" / "checkpoint", source / "9.5")
    expected = nnconv.load(DIGITS / "checkpoint").parameters
    np.testing.assert_equal(dict(nnconv.load(source).parameters), dict(expected))


def test_a_parameter_file_overrides_what_the_checkpoint_stored(tmp_path):
    (tmp_path / "params.cfg").write_text("[n1] scale=0 pow=1")
    session = nnconv.Session(DIGITS / "checkpoint", params=tmp_path / "params.cfg", outputs=["p1", "n1"])
    got = session.run({"data": read_case("digits")[1]["data"]})
    np.testing.assert_allclose(got["n1"], got["p1"], rtol=1e-6)


def test_weights_that_do_not_fit_are_listed(tmp_path):
    text = (DIGITS / "layers.cfg").read_text() + "[c1]\nfilterSize=5\n[extra] type=fc inputs=data outputs=2"
    (tmp_path / "net.cfg").write_text(text)
    with pytest.raises(nnconv.ModelError, match=r"(?s)c1/weights0 is \(9, 16\).*lack extra/"):
        nnconv.load(tmp_path / "net.cfg", weights=DIGITS / "checkpoint")


def test_meta_goes_into_the_metadata_or_the_graph(tmp_path):
    options = {"meta": CROPPED / "data" / "batches.meta"}
    nnconv.convert(CROPPED / "checkpoint", tmp_path / "plain.onnx", **options)
    properties = {entry.key: json.loads(entry.value) for entry in onnx.load(tmp_path / "plain.onnx").metadata_props}
    assert len(properties["nnconv.labels"]) == 10
    assert properties["nnconv.preprocessing"]["data"]["crop_from"] == [32, 32]

    _, inputs, outputs = read_case("digits-cropped")
    raw = np.asarray(read_pickle(CROPPED / "data" / "data_batch_6")["data"], np.float32).T[:4].reshape(4, 3, 32, 32)
    mean = nnconv.Session(tmp_path / "plain.onnx").metadata.preprocessing["data"].mean
    np.testing.assert_allclose((raw[:, :, 4:28, 4:28] - mean).reshape(4, -1), inputs["data"], atol=1e-4)

    nnconv.convert(CROPPED / "checkpoint", tmp_path / "raw.onnx", embed_preprocessing=True, **options)
    got = run_in_stock_runtime(tmp_path / "raw.onnx", {"data": raw})
    np.testing.assert_allclose(got["probs"], outputs["probs"], atol=2e-5)
    assert not nnconv.Session(tmp_path / "raw.onnx").metadata.preprocessing


def test_preprocessing_is_not_embedded_without_its_mean(tmp_path):
    with pytest.raises(nnconv.OptionError, match="--meta"):
        nnconv.convert(CROPPED / "checkpoint", tmp_path / "net.onnx", embed_preprocessing=True)


def test_meta_of_another_dataset():
    with pytest.raises(nnconv.OptionError, match="data_mean has 64 values"):
        nnconv.load(CROPPED / "checkpoint", meta=DIGITS / "data")


def test_convnet2_checkpoint(tmp_path, monkeypatch):
    module = types.ModuleType("python_util.options")
    for name in ("OptionsParser", "Option"):
        setattr(module, name, type(name, (types.SimpleNamespace,), {"__module__": module.__name__}))
    monkeypatch.setitem(sys.modules, "python_util", types.ModuleType("python_util"))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    run = {"dp_type": "cifar", "inner_size": 4, "scalar_mean": -1.0, "minibatch_size": 16}
    op = module.OptionsParser(options={name: module.Option(value=value) for name, value in run.items()})
    w, b, rate = noise(3, 2), noise(2, 1), {"type": "exp", "params": {"base": 0.1, "tgtFactor": 10.0}}
    conv = {
        **{"type": "conv", "inputs": ["data"], "channels": [3], "filters": 2, "filterSize": [1], "padding": [0]},
        **{"stride": [1], "groups": [1], "modulesX": 4, "sharedBiases": True, "neuron": "", "weights": [w]},
        **{"biases": b, "weightSourceLayers": [""], "weightSourceMatrixIndices": [-1], "weightsInc": [w * 2]},
        **{"epsW": [rate], "epsB": rate, "momW": [0.9], "momB": 0.9, "wc": [0.0]},
    }
    layers = {
        "cost": {"type": "cost.sum2", "inputs": ["drop"], "coeff": 1.0, "outputFilter": "lambda: 1 / 0"},
        "drop": {"type": "dropout2", "inputs": ["sum"], "keep": 0.25, "enable": True},
        "sum": {"type": "eltsum", "inputs": ["a_neuron", "b"], "coeffs": [1.0, 3.0]},
        "b": {**conv, "weightSourceLayers": ["a"], "weightSourceMatrixIndices": [0]},
        "a_neuron": {"type": "neuron", "inputs": ["a"], "neuron": {"type": "brelu", "params": {"a": 1.0}}},
        "a": {**conv, "neuron": "brelu[1]"},
        "data": {"type": "data", "dataIdx": 0, "start": 0, "end": 48, "outputs": 48},
    }
    state = {"layers": {name: {"name": name, **layer} for name, layer in layers.items()}}
    (tmp_path / "1.1").write_bytes(pickle.dumps({"model_state": state, "op": op}, 2))

    model, x = nnconv.load(tmp_path / "1.1"), noise(2, 3, 4, 4)
    linear = np.einsum("nchw,cf->nfhw", x, w) + b[..., None]
    expected = 0.25 * (linear.clip(0, 1) + 3 * linear)
    np.testing.assert_allclose(nnconv.Session(model).run({"data": x})["drop"], expected, atol=1e-5)
    steps = model.metadata.preprocessing["data"]
    assert (steps.crop_from, steps.mean, steps.needs_mean) == ((32, 32), -1, True)
    learning = model.plan.optimizers[0].learning
    assert set(learning) == {"a/weights0", "a/biases", "b/biases"}
    assert learning["a/weights0"].rate.kind == "exp_to"
    np.testing.assert_array_equal(learning["a/weights0"].state["m"], -2 * w)


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "1.1").write_bytes(pickle.dumps({"model_state": MakesAFolder()}, 2))
    with pytest.raises(nnconv.FileError, match="mkdir"):
        nnconv.load(tmp_path / "1.1")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "content",
    [
        (DIGITS / "checkpoint").read_bytes()[:30000],
        (CROPPED / "checkpoint").read_bytes()[:3000],
        (DIGITS / "data" / "batches.meta").read_bytes(),
        pickle.dumps({"model_state": {"layers": [{"name": "x"}]}}, 2),
        pickle.dumps({"model_state": np.array([None])}, 2),
        b"",
        b"\x00\x01\x02",
    ],
    ids=["truncated", "truncated zip", "meta", "incomplete", "object array", "empty", "binary"],
)
def test_damaged_files(content, tmp_path):
    (tmp_path / "broken").write_bytes(content)
    with pytest.raises(nnconv.FileError, match="broken"):
        nnconv.load(tmp_path / "broken")


def test_the_strings_of_a_text_pickle(tmp_path):
    content = b"(S'a\\'\\\\d\\n\\xe9'\nS\"it's\"\nS''\nt."
    assert read_pickle(put(tmp_path / "text", content)) == ("a'\\d\n\xe9", "it's", "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"S'\\d'\n.", "string"),
        (b"S'\\777'\n.", "string"),
        (b"S'a\n.", "string"),
        (b"cnumpy\ndtype\n(S'(2)f,f'\ntR.", "type"),
    ],
)
def test_damage_of_which_python_or_numpy_would_warn(tmp_path, recwarn, content, cause):
    with pytest.raises(nnconv.FileError, match=f"cuda-convnet file: .*{cause}"):
        read_pickle(put(tmp_path / "text", content))
    assert not recwarn
