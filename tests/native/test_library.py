"""The library inside onnxruntime: that it is what runs, what it refuses, and how it ends."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from nnconv.exporters.onnx import export_graph
from nnconv.ir import BATCH, Graph, Input
from nnconv.onnx_proto import DOMAIN_VERSION
from nnconv.ops.response_norm import ResponseNorm
from tests.support import stock_session

from . import cases
from .forms import assert_matches, build_info, export, hand_made, library, native_session, require_gpu, run

every_op = pytest.mark.parametrize("case", cases.with_gradients([*cases.SMALL, *cases.ELEMENTWISE[:6]]), ids=str)


@every_op
@pytest.mark.parametrize("kernels", ["", "cuda"], ids=["cpu", "cuda"])
def test_the_kernel_runs_instead_of_the_body(case, kernels):
    """The body is changed to negate its result."""
    file, arrays = export(case), case.arrays()
    (function,) = file.proto.functions
    function.node.add(op_type="Neg", input=function.output, output=["negated"])
    function.output[0] = "negated"
    assert_matches(case, -run(stock_session(file.serialize()), arrays), arrays)
    assert_matches(case, run(native_session(file.serialize(), kernels), arrays), arrays)


X, W, Y = (2, 4, 5, 5), (3, 3, 4, 3, 3, 6), (2, 6, 3, 3)
NORM = {"kernel_shape": [3, 3], "scale": 0.1, "power": 0.75, "bias": 1.0}
LOCAL = {"strides": [1, 1], "pads": [0, 0, 0, 0], "groups": 1}
NAILS = {"start": 0, "stride": 2}
POW2 = {"sign": 1, "with_zero": 1, "n": 4, "m": 0}
REFUSED = [
    ("PixelNorm", [X], NORM | {"scale": None}, "scale is missing"),
    ("PixelNorm", [X], NORM | {"power": 1}, "power is missing or is not a float"),
    ("PixelNorm", [X], NORM | {"bias": np.nan}, "bias is NaN"),
    ("PixelNorm", [X], NORM | {"scale": np.inf}, "must be finite"),
    ("PixelNorm", [X], NORM | {"kernel_shape": [3, 4]}, r"must be \(3, 3\)"),
    ("PixelNorm", [X], NORM | {"kernel_shape": [0, 0]}, "must lie between 1 and"),
    ("PixelNorm", [X], NORM | {"kernel_shape": [2**40, 2**40]}, "must lie between 1 and"),
    ("PixelNorm", [(4, 5)], NORM, "must be NCHW"),
    ("PixelNorm", [()], NORM, "must be NCHW"),
    ("PixelNorm", [(0, 1, 2**31, 1)], NORM, "at most 1048576"),
    ("ChannelNorm", [X], NORM, "must hold 3 integers"),
    ("ChannelNorm", [X], NORM | {"kernel_shape": [3, 3, 1]}, r"must be \(3, 1, 1\)"),
    ("ChannelBlockNorm", [X], NORM | {"size": -1}, "size must lie"),
    ("ContrastNormGrad", [X, Y], NORM, "gradient must have shape"),
    ("Nailbed", [X], NAILS | {"stride": 0}, "stride must lie"),
    ("Nailbed", [X], NAILS | {"start": -1}, "start must lie"),
    ("Nailbed", [X], NAILS | {"start": 5}, "lies outside"),
    ("NailbedGrad", [X], NAILS | {"image_shape": [4, 4]}, "gradient must have shape"),
    ("LocalConv", [X, W[1:]], LOCAL, "weights must be"),
    ("LocalConv", [X, (2, *W[1:])], LOCAL, "weights must have shape"),
    ("LocalConv", [(2, 3, 5, 5), W], LOCAL, "weights must have shape"),
    ("LocalConv", [X, (3, 3, 4, 0, 3, 6)], LOCAL, "does not fit"),
    ("LocalConv", [(2, 4, 2, 2), W], LOCAL, "does not fit"),
    ("LocalConv", [X, W], LOCAL | {"groups": 4}, "cannot form 4 groups"),
    ("LocalConv", [X, W], LOCAL | {"strides": [1, 0]}, "strides must lie"),
    ("LocalConv", [X, W], LOCAL | {"pads": [-1, 0, 1, 0]}, "only the end pads"),
    ("LocalConvInputGrad", [Y, W], LOCAL | {"image_shape": [9, 9]}, "weights must have shape"),
    ("LocalConvInputGrad", [X, W], LOCAL | {"image_shape": [5, 5]}, "gradient must have shape"),
    ("LocalConvWeightGrad", [X, (3, *Y[1:])], LOCAL | {"kernel_shape": [3, 3]}, "gradient must have shape"),
    ("FixedPointQuantize", [X], {"sign": 1, "n": 1, "delta": 1.0}, "n must lie between 2"),
    ("FixedPointQuantize", [X], {"sign": 1, "n": 8, "delta": -1.0}, "delta must be positive"),
    ("Pow2Quantize", [X], POW2 | {"n": 2**33}, "n must lie"),
    ("Pow2Quantize", [X], POW2 | {"m": 128}, "m must lie"),
    ("Pow2Quantize", [X], POW2 | {"sign": 2}, "sign must lie"),
    ("StraightThroughGrad", [X, Y], {"lower": 0.0, "upper": 1.0, "gain": 1.0}, "gradient must have shape"),
]


@pytest.mark.parametrize(("op_type", "shapes", "attributes", "message"), REFUSED)
def test_bad_attributes_and_shapes_are_refused(op_type, shapes, attributes, message):
    with pytest.raises(Exception, match=f"ai.nnconv {op_type}: .*{message}"):
        session = native_session(hand_made(op_type, len(shapes), attributes))
        run(session, [np.zeros(shape, np.float32) for shape in shapes])


def test_a_window_beyond_a_gpus_shared_memory_is_refused():
    case = cases.norm("contrast", 99, (1, 200, 200), batch=1)
    model, arrays = export(case).serialize(), case.arrays()
    assert_matches(case, run(native_session(model), arrays), arrays)
    with pytest.raises(Exception, match=r"window is too large.*--inline"):
        run(native_session(model, "emulated_cuda"), arrays)


def test_build_info_names_the_kernels_in_use(monkeypatch):
    monkeypatch.delenv("NNCONV_CPU_KERNELS", raising=False)
    assert build_info()["version"] == DOMAIN_VERSION
    assert build_info()["cpu"] in ("baseline", "avx2", "avx512")
    monkeypatch.setenv("NNCONV_CPU_KERNELS", "baseline")
    assert build_info()["cpu"] == "baseline"
    monkeypatch.setenv("NNCONV_CPU_KERNELS", "abacus")
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(library()))
    with pytest.raises(Exception, match="NNCONV_CPU_KERNELS must be unset"):
        onnxruntime.InferenceSession(hand_made("BinaryTanh", 1, {}), options, ["CPUExecutionProvider"])


@pytest.mark.parametrize("case", cases.with_gradients([cases.EDGES[4], cases.EDGES[-1]]), ids=str)
def test_threads_do_not_change_the_result(case):
    model, arrays = export(case).serialize(), case.arrays()
    alone, shared = run(native_session(model, threads=1), arrays), native_session(model, threads=3)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: run(shared, arrays), range(8)):
            np.testing.assert_array_equal(result, alone)


def test_a_process_exits_cleanly_with_sessions_alive():
    program = """
import sys, numpy, onnxruntime
def session():
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(sys.argv[1])
    return onnxruntime.InferenceSession(bytes.fromhex(sys.argv[2]), options, ["CPUExecutionProvider"])
session()
kept = [session(), session()]
print(kept[1].run(None, {"input0": numpy.ones(300000, "float32")})[0].sum())
"""
    command = [sys.executable, "-c", program, str(library()), hand_made("BinaryTanh", 1, {}).hex()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "300000.0\n"), result.stderr


def test_cuda_kernel_is_captured_between_built_in_ops():
    """A kernel on any other stream than onnxruntime's would race with its neighbours, or break the capture."""
    require_gpu()
    shape, op = (8, 32, 40, 40), ResponseNorm("channels", 5, 0.1, 0.75)
    x = Input(shape, "x")
    model = export_graph(Graph((x,), {"y": op(x * 2.0) + 1.0}), "captured").serialize()
    session = native_session(model, "cuda", enable_cuda_graph=1)
    source, target = (onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, np.float32, "cuda") for _ in range(2))
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", source)
    binding.bind_ortvalue_output("y", target)
    for seed in range(4):
        array = np.random.default_rng(seed).standard_normal(shape, np.float32)
        source.update_inplace(array)
        session.run_with_iobinding(binding)
        np.testing.assert_allclose(target.numpy(), op.evaluate(array * 2) + 1, atol=1e-5)


HUGE = (2**13 + 1, 4, 256, 256)


@pytest.mark.skipif(not os.environ.get("NNCONV_TEST_HUGE"), reason="needs 9 GB; set NNCONV_TEST_HUGE=1")
@pytest.mark.parametrize("kernels", ["", "cuda"], ids=["cpu", "cuda"])
@pytest.mark.parametrize(
    "case",
    [
        cases.norm("channels", 3, HUGE[1:]),
        cases.norm("pixels", 3, HUGE[1:]),
        cases.nailbed(1, 2, HUGE[1:]),
        cases.local("huge", HUGE[1:], (2, 2), 3, strides=(127, 127)),
        cases.Case("binary", cases.QUANTIZERS[0], ((BATCH, *HUGE[1:]),)),
    ],
    ids=str,
)
def test_indexing_past_two_billion_elements(case, kernels):
    x = np.zeros(HUGE, np.float32)  # Pages that are only read take no memory.
    x[-1] = np.random.default_rng(0).standard_normal(HUGE[1:], np.float32)
    weights = case.arrays()[1:] if len(case.shapes) > 1 else []
    y = run(native_session(export(case).serialize(), kernels), [x, *weights])
    assert_matches(case, y[-2:], [x[-2:], *weights])
