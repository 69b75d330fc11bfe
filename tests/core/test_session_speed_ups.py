"""What a session does to run faster must not change its results."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import nnconv
from nnconv.inference import starting
from nnconv.runtime.devices import Placement
from nnconv.runtime.engine import Engine
from nnconv.runtime.library import cpu_lanes
from tests.core.support import model_of
from tests.native.chains import NETS, conv, evaluate, samples

needs_kernels = pytest.mark.skipif(not cpu_lanes(), reason="no native ops are installed")


@pytest.fixture
def started(monkeypatch):
    """The op types that each session's engine is given, or the path of a file that runs as it is."""
    seen = []

    def spy(model, *arguments, **options):
        seen.append([node.op_type for node in model.proto.graph.node] if hasattr(model, "proto") else model)
        return Engine(model, *arguments, **options)

    monkeypatch.setattr(starting, "Engine", spy)
    return seen


@needs_kernels
@pytest.mark.parametrize("name", ["cifar", "local", "pyramid", "bits", "quantised"])
def test_a_converted_file_is_unfused_and_runs_fused(name, started, tmp_path):
    model = model_of(NETS[name])
    nnconv.convert(model, tmp_path / "net.onnx")
    assert "Chain" not in {node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node}
    x = samples(model.graph, 3)
    sessions = [nnconv.Session(source, "cpu") for source in (model, tmp_path / "net.onnx")]
    assert started == [["Chain"], ["Chain"]]
    assert sessions[0].inputs == sessions[1].inputs and sessions[0].outputs == sessions[1].outputs
    for session in sessions:
        np.testing.assert_allclose(session.run({"x": x})["y"], evaluate(model.graph, x), 1e-5, 1e-5)


def test_reading_a_file_back_does_not_import_onnx(tmp_path):
    nnconv.convert(model_of(NETS["cifar"]), tmp_path / "net.onnx")
    code = "import sys, nnconv; nnconv.Session('net.onnx', 'cpu'); assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def edited(path, change):
    model = model_of([(3, 5, 5), conv(4, (3, 3)), NETS["channel-norms"][1]])
    nnconv.convert(model, path)
    proto = onnx.load(path)
    change(proto)
    onnx.save(proto, path)
    x = samples(model.graph, 2)
    return nnconv.Session(path, "cpu").run({"x": x})["y"], evaluate(model.graph, x)


def test_an_edited_function_is_what_runs(started, tmp_path):
    def negate(proto):
        (function,) = proto.functions
        function.node.add(op_type="Neg", input=function.output, output=["negated"])
        function.output[0] = "negated"

    actual, original = edited(tmp_path / "net.onnx", negate)
    np.testing.assert_allclose(actual, -original, 1e-5, 1e-6)
    assert started == [tmp_path / "net.onnx"]


def test_a_file_that_cannot_be_imported_runs_as_it_is(started, tmp_path):
    def keep_lower_triangles(proto):
        proto.graph.node[-1].output[0] = "whole"
        proto.graph.node.add(
            op_type="Trilu", input=["whole"], output=["y"], attribute=[onnx.helper.make_attribute("upper", 0)]
        )

    actual, original = edited(tmp_path / "net.onnx", keep_lower_triangles)
    np.testing.assert_allclose(actual, np.tril(original), 1e-5, 1e-6)
    assert started == [tmp_path / "net.onnx"]


def test_without_the_library_nothing_is_fused(started, monkeypatch):
    monkeypatch.setattr("nnconv.runtime.library.find_library", lambda: None)
    nnconv.Session(model_of(NETS["cifar"]), "cpu")
    assert "Conv" in started[0]


@needs_kernels
@pytest.mark.parametrize(
    ("half", "first"), [(False, ["ConvMaxPool", "PixelNorm", "ConvSumPool", "Flatten"]), (True, ["Conv", "Chain"] * 2)]
)
def test_a_gpu_gets_our_convolutions_or_else_chains_between_cudnns(half, first, monkeypatch):
    monkeypatch.setenv("NNCONV_CPU_KERNELS", "emulated_cuda")
    model = model_of(NETS["cifar"])
    file, x = starting._prepared(model, Placement("cpu"), half, 17), samples(model.graph, 3)
    assert [node.op_type for node in file.proto.graph.node if node.op_type != "Cast"][:4] == first
    tolerance = 1e-2 if half else 1e-5
    np.testing.assert_allclose(Engine(file, "cpu").run({"x": x})["y"], evaluate(model.graph, x), tolerance, tolerance)


def test_an_array_that_fitted_does_not_let_others_through():
    model = model_of(NETS["odd-sizes"])
    session, x = nnconv.Session(model, "cpu"), samples(model.graph, 2)
    expected = session.run({"x": x})["y"]
    for same in (x, np.asfortranarray(x), x.astype(">f4"), x.reshape(2, -1)):
        np.testing.assert_array_equal(session.run({"x": same})["y"], expected)
    with pytest.raises(nnconv.DataError, match="must be"):
        session.run({"x": x[:, 1:]})
