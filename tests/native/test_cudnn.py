"""Convolution gradients through cuDNN: the real one on a GPU, and otherwise a stand-in with its ABI."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

from nnconv.runtime.devices import Placement, cuda_obstacle
from nnconv.training.graph import kernels
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.lowering import lower
from tests.graphs import in_numpy

from .convolutions import DIRECT, EVERYTHING, WINOGRAD
from .forms import library, native_session, require_gpu
from .steps import assert_close, native, random_feeds, with_gradients

WORKING, WINOGRAD_NONFUSED = 1, 5
TF32_MATH, FLOAT_MATH = 1, 3


class Log(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int) for name in ("algorithm", "math", "rankings"))


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """A library that is open under cuDNN's name is the one that the ops find."""
    if not cuda_obstacle() or ctypes.CDLL(str(library())).nnconv_has_cudnn() or not shutil.which("g++"):
        pytest.skip("needs g++, and a machine without cuDNN")
    here, target = Path(__file__).parent, tmp_path_factory.mktemp("cudnn") / "stand_in.so"
    options = ["-std=c++17", "-shared", "-fPIC", "-Wl,-soname,libcudnn.so.9", "-I", here.parents[1] / "custom_ops"]
    subprocess.run(["g++", *options, here / "cudnn_stand_in.cc", "-o", target], check=True)
    return Log.in_dll(ctypes.CDLL(str(target)), "stand_in_log")


@pytest.mark.parametrize("form", ["emulated_cuda", "cuda"])
@pytest.mark.parametrize("name", DIRECT)
def test_matches_the_portable_gradients(name, form, request):
    require_gpu() if form == "cuda" else request.getfixturevalue("stand_in")
    graph = with_gradients(DIRECT[name], EVERYTHING)
    feeds = random_feeds(graph)
    results, op_types = native(graph, feeds, Kernels(native="cuda", cudnn=True), form)
    assert {"ConvInputGrad", "ConvWeightGrad"} <= set(op_types)
    assert_close(results, in_numpy(graph, feeds), error=1e-5 if form == "cuda" else 1e-6)


@pytest.mark.parametrize("wanted", ["x", "w"])
@pytest.mark.parametrize(("tf32", "choice"), [(False, (WORKING, FLOAT_MATH)), (True, (WINOGRAD_NONFUSED, TF32_MATH))])
def test_the_algorithm_is_chosen_once_and_loses_digits_only_when_asked(stand_in, wanted, tf32, choice):
    graph = with_gradients(WINOGRAD["five-uneven"], [wanted])
    session = native_session(lower(graph, {}, Kernels(cudnn=True, tf32=tf32)).serialize(), "emulated_cuda")
    before = stand_in.rankings
    for _ in range(2):
        session.run(None, random_feeds(graph))
    assert (stand_in.algorithm, stand_in.math) == choice
    assert stand_in.rankings == before + 1


def test_the_cpu_never_hands_its_memory_to_cudnn():
    graph = with_gradients(DIRECT["strided"], EVERYTHING)
    with pytest.raises(Exception, match="needs a GPU"):
        native_session(lower(graph, {}, Kernels(cudnn=True)).serialize(), "baseline")


@pytest.mark.parametrize(("built", "cudnn"), [("cuda", True), ("cuda", False), (None, True)])
def test_a_gpu_step_holds_only_ops_that_the_gpu_has(built, cudnn, monkeypatch):
    monkeypatch.setattr(kernels, "native_kernels", lambda device: built)
    monkeypatch.setattr(kernels, "has_cudnn", lambda: cudnn)
    monkeypatch.setattr(kernels, "has_gradient_kernels", lambda: False)
    chosen = Kernels.on(Placement("cuda"))
    file = lower(with_gradients(chosen.prepare(DIRECT["average"]), EVERYTHING), {}, chosen)
    expected = {"Chain", "SumPoolGrad", *["ConvInputGrad", "ConvWeightGrad"] * cudnn} if built else set()
    assert {node.op_type for node in file.proto.graph.node if node.domain} == expected
