"""The ways in which an ai.nnconv op can run."""

import ctypes
import json
import os
from unittest import mock

import numpy as np
import onnxruntime
import pytest

from nnconv.exporters.onnx import export_graph
from nnconv.exporters.onnx.protos import attribute
from nnconv.ir import Graph
from nnconv.onnx_proto import DOMAIN, DOMAIN_VERSION, pb
from nnconv.runtime.devices import cuda_obstacle
from nnconv.runtime.library import find_library
from tests.support import stock_session

from .cases import is_exact

BODIES = ["function", "inline"]
KERNELS = ["baseline", "avx2", "avx512", "emulated_cuda", "cuda"]
FORMS = BODIES + KERNELS


def export(case, opset=17, inline=False):
    inputs = case.inputs()
    return export_graph(Graph(inputs, {"y": case.op(*inputs)}), "case", opset, inline)


def hand_made(op_type, inputs, attributes, outputs=1):
    """A model of one node that says nothing about shapes."""
    model = pb.ModelProto(ir_version=8)
    model.opset_import.add(version=17)
    model.opset_import.add(domain=DOMAIN, version=DOMAIN_VERSION)
    names = [f"input{i}" for i in range(inputs)]
    results = ["y", *(f"output{i}" for i in range(1, outputs))]
    protos = [attribute(name, value) for name, value in attributes.items() if value is not None]
    model.graph.node.add(op_type=op_type, domain=DOMAIN, input=names, output=results, attribute=protos)
    for value in (*(model.graph.input.add(name=name) for name in names), model.graph.output.add(name="y")):
        value.type.tensor_type.elem_type = pb.TensorProto.FLOAT
    return model.SerializeToString()


def library():
    """NNCONV_TEST_LIBRARY names another build than the installed one."""
    return os.environ.get("NNCONV_TEST_LIBRARY") or find_library() or pytest.skip("no native ops are installed")


def build_info():
    describe = ctypes.CDLL(str(library())).nnconv_build_info
    describe.restype = ctypes.c_char_p
    return json.loads(describe())


def require_gpu():
    obstacle = cuda_obstacle() or (not build_info()["cuda"] and "the library was built without CUDA")
    if obstacle:
        (pytest.fail if os.environ.get("NNCONV_REQUIRE_GPU") else pytest.skip)(obstacle)


def native_session(model, kernels="", threads=2, **cuda_options):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # so that a sanitizer sees where tensors end
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.register_custom_ops_library(str(library()))
    if kernels == "cuda":
        require_gpu()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        providers = [("CUDAExecutionProvider", {"use_tf32": 0, **cuda_options})]
        return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    with mock.patch.dict(os.environ, NNCONV_CPU_KERNELS=kernels):
        if build_info()["cpu"] is None:
            pytest.skip(f"this processor has no {kernels}")
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def session(case, form):
    file = export(case, inline=form == "inline")
    if form in BODIES:
        return stock_session(file.serialize())
    del file.proto.functions[:]  # so that nothing but the kernel can give a result
    return native_session(file.serialize(), form)


def feeds(arrays):
    return {f"input{i}": np.asarray(array) for i, array in enumerate(arrays)}


def run(session, arrays):
    return session.run(None, feeds(arrays))[0]


def assert_same_bits(actual, expected):
    """Any NaN equals any other, but the two zeros differ."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def assert_matches(case, actual, arrays):
    """Against the op's NumPy form: exactly, or to float32's rounding of a sum of such terms."""
    with np.errstate(all="ignore"):
        if is_exact(case):
            return assert_same_bits(actual, case.op.evaluate(*arrays))
        expected = case.op.evaluate(*(np.asarray(array, np.float64) for array in arrays))
    assert actual.shape == expected.shape
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=5e-6, atol=1e-6 * largest)
