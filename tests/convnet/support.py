"""What cuda-convnet recorded, and writing and running small nets."""

import json
from itertools import pairwise

import numpy as np

import nnconv
from tests.support import TEST_DATA, run_stock, section, stock_session

RECORDED = TEST_DATA / "convnet"
DIGITS, CROPPED = RECORDED / "digits", RECORDED / "digits-cropped"
CASES = sorted(path.parent.name for path in RECORDED.glob("*/case.json"))
DATA = "[data] type=data dataIdx=0\n"
CLASSIFIER = """
[labels] type=data dataIdx=1
[out] type=fc inputs={} outputs=4 initW=0.1
[probs] type=softmax inputs=out
[logprob] type=cost.logreg inputs=labels,probs
"""


def case_info(name):
    return json.loads((RECORDED / name / "case.json").read_text())


def read_case(name):
    arrays = np.load(RECORDED / name / "case.npz")
    return case_info(name), section(arrays, "input/"), section(arrays, "output/")


def training_traces():
    """The cases with recorded steps, but for those in which cuda-convnet's backward pass is not the true gradient."""
    traced = [name for name in CASES if (RECORDED / name / "train.npz").exists()]
    return [name for name in traced if case_info(name)["train"].get("true_gradient", True)]


def expected_tensors(info, outputs):
    """A layer's tensor is what later layers read: the value after its `neuron=`, which the program lists next."""
    names = [layer["name"] for layer in info["layers"] if layer["type"] != "data"]
    expected = {name: outputs[name] for name in names}
    for name, following in pairwise(names):
        if following.removesuffix(".1") == f"{name}_neuron":
            expected[name] = outputs[following]
    return expected


def assert_recorded(got, expected, info):
    for name, want in expected.items():
        limit = info["tolerance"]["value"] * max(1, np.abs(want).max())
        np.testing.assert_allclose(got[name].reshape(want.shape), want, rtol=0, atol=limit, err_msg=name)


def run_in_stock_runtime(path, inputs):
    """Images may be flat, as cuda-convnet recorded them."""
    ports = stock_session(path).get_inputs()
    return run_stock(path, {port.name: inputs[port.name].reshape(-1, *port.shape[1:]) for port in ports})


def write_net(folder, definition, params=None):
    (folder / "net.cfg").write_text(definition)
    if params is not None:
        (folder / "net-params.cfg").write_text(params)
    return folder / "net.cfg"


def apply_layers(folder, layers, x, params=None, **options):
    """The only output of a net that consists of one data layer and `layers`, and the model."""
    model = nnconv.load(write_net(folder, DATA + layers, params), input_shapes={"data": x.shape[1:]}, **options)
    nnconv.convert(model, folder / "net.onnx")
    (y,) = run_in_stock_runtime(folder / "net.onnx", {"data": x}).values()
    return y, model
