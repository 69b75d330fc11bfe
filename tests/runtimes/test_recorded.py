"""What cuda-convnet and nnabla computed, from converted files in OpenVINO and in OpenCV's DNN module."""

import pytest

import nnconv
from tests.convnet import test_recorded as convnet
from tests.convnet.support import CASES, RECORDED, read_case
from tests.nnabla.support import cases
from tests.nnabla.test_recorded import WRONG_OUTPUTS, assert_close

# docs/runtimes.md lists these.
SHORTCOMINGS = {
    ("openvino", "fixed_point_quantize_sign0_fine0_edge"): "it multiplies by the reciprocal in place of dividing",
    ("openvino", "fixed_point_quantize_sign1_fine1_edge"): "it multiplies by the reciprocal in place of dividing",
    ("opencv", "random_erase_never"): "it has no random ops",
    ("opencv", "sigmoid_cross_entropy_large"): "its Softplus overflows",
    ("opencv", "softmax_cross_entropy_large"): "its LogSoftmax underflows",
}


def openvino(path, inputs, outputs):
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    results = pytest.importorskip("openvino").Core().compile_model(path, "CPU", settings)(inputs)
    return {name: results[name] for name in outputs}


def opencv(path, inputs, outputs):
    net = pytest.importorskip("cv2").dnn.readNetFromONNX(str(path))
    for name, array in inputs.items():
        net.setInput(array, name)
    return dict(zip(outputs, net.forward(outputs), strict=True))


def run(runtime, model, arrays, folder):
    nnconv.convert(model, folder / "net.onnx", inline=True)
    inputs = {x.name: arrays[x.name].reshape(-1, *x.shape[1:]).astype(x.dtype) for x in model.graph.inputs}
    return runtime(folder / "net.onnx", inputs, list(model.graph.outputs))


def nnabla_cases():
    """A case that brings no new layer runs only with the slow tests."""
    seen = set()
    for name, case in cases().items():
        if case.has("output/") and name not in WRONG_OUTPUTS:
            yield pytest.param(case, id=name, marks=[pytest.mark.slow] * seen.issuperset(case.info["functions"]))
            seen.update(case.info["functions"])


each_runtime = pytest.mark.parametrize("runtime", [openvino, opencv])


@each_runtime
@pytest.mark.parametrize("case", CASES)
def test_convnet(case, runtime, tmp_path):
    info, inputs, outputs = read_case(case)
    expected = convnet.expected_tensors(info, outputs)
    model = nnconv.load(RECORDED / case / "checkpoint", outputs=list(expected))
    convnet.assert_recorded(run(runtime, model, inputs, tmp_path), expected, info)


@each_runtime
@pytest.mark.parametrize("case", list(nnabla_cases()))
def test_nnabla(case, runtime, tmp_path, request):
    if reason := SHORTCOMINGS.get((runtime.__name__, case.name)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    got = run(runtime, nnconv.load(case.write(tmp_path)), case.section("input/"), tmp_path)
    assert_close(got, case.section("output/"), case.info["tolerance"])
