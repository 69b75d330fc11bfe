"""The written module as its user meets it: its layers, modes, names and files."""

import ast
import json
import keyword
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors

import nnconv
from nnconv.errors import FileError, OptionError
from nnconv.ir import BATCH, Input, Origin, Parameter, building
from nnconv.ops.layout import reshape, transpose
from nnconv.ops.linear import Dense
from nnconv.ops.random import Dropout, Random
from nnconv.ops.unary import Unary
from tests.commands.support import invoke
from tests.console import projects
from tests.console.projects import data, layer
from tests.console.support import close
from tests.support import EXAMPLE, noise
from tests.torch_export.support import exported, model_of, torch

nn = torch.nn
DIGITS = EXAMPLE / "checkpoint"
CLASSIFIER = [
    data("1,6,6"),
    layer("conv", "Convolution", "x", OutMaps=3, KernelShape="3,3"),
    layer("norm", "BatchNormalization", "conv"),
    layer("relu", "ReLU", "norm"),
    layer("drop", "Dropout", "relu", P=0.5),
    layer("fc", "Affine", "drop", OutShape=2),
]


def test_it_has_ordinary_layers_under_the_sources_names(tmp_path):
    net = exported(DIGITS, tmp_path)
    assert {name: type(module) for name, module in net.named_children()} == {
        "c1": nn.Conv2d,
        "p1": nn.MaxPool2d,
        "n1": nn.LocalResponseNorm,
        "c2": nn.Conv2d,
        "p2": nn.AvgPool2d,
        "out": nn.Linear,
    }
    definitions = [getattr(node, "name", None) for node in ast.parse((tmp_path / "net.py").read_text()).body]
    assert list(filter(None, definitions)) == ["Net", "load"]
    assert [net(torch.zeros(batch, 1, 8, 8)).shape for batch in (1, 5)] == [(1, 10), (5, 10)]


def test_batch_normalization_and_dropout_follow_the_mode(tmp_path):
    net = exported(projects.write(tmp_path, CLASSIFIER), tmp_path)
    x = torch.tensor(noise(8, 1, 6, 6))
    assert not any(module.training for module in net.modules())
    assert [name for name, _ in net.norm.named_buffers()] == ["running_mean", "running_var", "num_batches_tracked"]
    assert torch.equal(net(x), net(x))
    assert not net.norm.running_mean.any()
    net.train()
    assert not torch.equal(net(x), net(x))
    assert net.norm.running_mean.all()


def test_a_training_graph_loads_in_training_mode(tmp_path):
    net = exported(projects.write(tmp_path, CLASSIFIER, executor="Main"), tmp_path)
    assert net.norm.training and net.drop.training
    x = torch.tensor(noise(8, 1, 6, 6))
    torch.testing.assert_close(net.eval()(x)[:1], net(x[:1]))


def test_each_layer_loads_in_its_own_mode(tmp_path):
    x = Input((BATCH, 1000), "x")
    outputs = {"on": Dropout(0.25, True, rescale=False)(x), "off": Dropout(0.25, False, rescale=False)(x)}
    on, off = exported(model_of([x], outputs), tmp_path)(torch.ones(4, 1000))
    np.testing.assert_allclose(on.unique(), [0, 1], atol=1e-6)
    assert on.mean() == pytest.approx(0.75, abs=0.04)
    assert (off == 0.75).all()


def test_a_stored_mean_is_a_buffer(tmp_path):
    net = exported(projects.write(tmp_path, [data("3"), layer("centre", "MeanSubtraction", "x")]), tmp_path)
    assert not list(net.parameters())
    assert [buffer.shape for buffer in net.buffers()] == [(3,)]


def test_shared_weights_stay_one_tensor(tmp_path):
    x, w, b = Input((BATCH, 3), "x"), Parameter((3, 3), "w"), Parameter((3,), "b")
    y = Dense()(Dense()(Dense()(Dense()(x, w), w), w, b), transpose(w, [1, 0]))
    weights, batch = {"w": noise(3, 3), "b": noise(3)}, noise(2, 3)
    model = model_of([x], {"y": y}, **weights)
    net = exported(model, tmp_path)
    assert sorted(p.shape for p in net.parameters()) == [(3,), (3, 3)]
    net(torch.tensor(batch)).sum().backward()
    torch.optim.SGD(net.parameters(), 0.1).step()
    gradients = nnconv.gradients(model, {"x": batch}, {"y": np.ones((2, 3), np.float32)}, device="cpu")
    w, b = (weights[name] - 0.1 * gradients[name] for name in "wb")
    close(net(torch.tensor(batch)).detach().numpy(), (batch @ w @ w @ w + b) @ w.T)


def test_state_of_the_training_plan_is_left_out(tmp_path):
    x = Input((BATCH, 2), "x")
    model = model_of([x], {"y": -x})
    net = exported(replace(model, graph=replace(model.graph, updates={"memory": x * 2})), tmp_path)
    assert not net.state_dict()
    assert not net.training


def test_a_weight_that_is_rearranged_many_times(tmp_path):
    array = noise(2, 3)
    w, wanted = Parameter((2, 3), "w"), array
    for _ in range(1001):
        w, wanted = reshape(transpose(w, [1, 0]), (2, 3)), wanted.T.reshape(2, 3)
    np.testing.assert_array_equal(exported(model_of([], {"y": w}, w=array), tmp_path)().detach(), wanted)


def test_a_net_without_inputs_takes_the_batch_size(tmp_path):
    net = exported(model_of([], {"noise": Random("normal", (BATCH, 3))()}), tmp_path)
    assert net(batch=5).shape == (5, 3)
    assert net.to("meta")().device.type == "meta"


def test_an_input_called_x_is_not_overwritten(tmp_path):
    x = y = Input((BATCH, 2), "x")
    for name in ("exp", "neg"):
        with building(Origin(name)):
            y = Unary(name)(y)
    assert exported(model_of([x], {"y": y + x}), tmp_path)(x=torch.zeros(1, 2)).tolist() == [[-1, -1]]


def test_names_never_become_code(tmp_path):
    names = [
        *keyword.kwlist,
        *dir(nn.Module()),
        *("self", "torch", "nn", "F", "batch", "device", "x", "h", "weight", "absolute", "Net", "load", "super"),
        *("", " ", "1st", "a.b", "a/b", "a_b", "a b", "畳み込み", "ﬁ", "fi", "x²"),
        *("\ud800", "\0", "\\", "{0}", "n" * 999),
        *('"""; raise SystemExit; """', "a\nraise SystemExit", "'); raise SystemExit #", "b\rraise SystemExit"),
    ]
    inputs, outputs, parameters = [Input((BATCH, 1), name) for name in names], {}, {}
    for i, (name, x) in enumerate(zip(names, inputs, strict=True)):
        parameters |= {f"{name}/W": np.float32([[i]]), name: np.float32([0.5])}
        with building(Origin(name, name, name)):
            y = Unary("abs")(Dense()(x, Parameter((1, 1), f"{name}/W"))) + Parameter((1,), name)
            outputs[name] = y + y + 0 * Random("uniform", x.shape)()
    model = replace(model_of(inputs, outputs), name=names[-4], parameters=parameters)
    net = exported(model, tmp_path)
    assert [y.item() for y in net(*[torch.ones(1, 1)] * len(names))] == [2 * i + 1 for i in range(len(names))]
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse((tmp_path / "net.py").read_bytes())))
    assert isinstance(net.畳み込み, nn.Linear)


def test_preprocessing_and_labels_travel_with_it(tmp_path):
    model = nnconv.load(DIGITS, meta=DIGITS.with_name("data") / "batches.meta")
    raw = torch.tensor(noise(2, 1, 8, 8))
    centred = raw - torch.tensor(model.metadata.preprocessing["data"].mean)
    embedded = exported(model, tmp_path, embed_preprocessing=True)
    torch.testing.assert_close(embedded(raw), exported(model, tmp_path)(centred))
    with safetensors.safe_open(tmp_path / "net.safetensors", "numpy") as file:
        assert json.loads(file.metadata()["nnconv.labels"]) == list(model.metadata.labels)


def test_an_onnx_file_exports(tmp_path):
    nnconv.convert(DIGITS, tmp_path / "net.onnx")
    x = torch.tensor(noise(3, 1, 8, 8))
    net = exported(tmp_path / "net.onnx", tmp_path)
    torch.testing.assert_close(net(x), exported(DIGITS, tmp_path, "direct")(x))
    assert [type(module) for module in net.children() if list(module.parameters())] == [nn.Conv2d, nn.Conv2d, nn.Linear]


def test_converting_does_not_import_torch(tmp_path):
    script = "import sys, nnconv; nnconv.convert(*sys.argv[1:]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, DIGITS, tmp_path / "net.py"], check=True)
    imports = [node for node in ast.parse((tmp_path / "net.py").read_text()).body if isinstance(node, ast.ImportFrom)]
    assert {node.module for node in imports} == {"pathlib", "safetensors.torch", "torch"}


def test_the_command_writes_both_files(tmp_path):
    invoke("convert", DIGITS, tmp_path / "my net.v2.py")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my net.v2.py", "my net.v2.safetensors"]


@pytest.mark.parametrize("option", [{"inline": True}, {"opset": 17}], ids=str)
def test_onnx_options_are_refused(option, tmp_path):
    with pytest.raises(OptionError, match="PyTorch module"):
        nnconv.convert(DIGITS, tmp_path / "net.py", **option)


@pytest.mark.parametrize("name", ["net.py", "net.safetensors"])
def test_neither_file_replaces_the_source(name, tmp_path):
    (tmp_path / name).write_bytes(DIGITS.read_bytes())
    with pytest.raises(FileError, match="being read"):
        nnconv.convert(tmp_path / name, tmp_path / "net.py")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [DIGITS.read_bytes()]


@pytest.mark.parametrize(("blocked", "other"), [("net.py", "net.safetensors"), ("net.safetensors", "net.py")])
def test_if_one_file_fails_the_other_stays(blocked, other, tmp_path):
    (tmp_path / blocked).mkdir()
    (tmp_path / other).write_text("old")
    with pytest.raises(FileError, match=blocked):
        nnconv.convert(DIGITS, tmp_path / "net.py")
    assert (tmp_path / other).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
