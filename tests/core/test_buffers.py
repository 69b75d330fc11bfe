"""The traffic to and from a device's buffers: on the CPU, on a GPU, and through a stand-in for its driver."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nnconv.errors import DeviceError
from nnconv.runtime import buffers, driver
from nnconv.runtime.buffers import Buffer, Queue
from tests.native.forms import require_gpu


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    source, target = Path(__file__).with_name("driver_stand_in.cc"), tmp_path_factory.mktemp("driver") / "stand_in.so"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", target], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "load_driver", lambda: ctypes.CDLL(str(target)))
        return driver.Driver()


@pytest.mark.parametrize("device", ["cpu", "stand-in", "cuda"])
@pytest.mark.parametrize("shape", [(1,), (0, 3), (5, 7), (3, 1_000_003)], ids=str)
def test_what_is_written_comes_back_as_a_copy(device, shape, request, monkeypatch):
    if device == "cuda":
        require_gpu()
    if device == "stand-in":
        monkeypatch.setattr(buffers, "driver", lambda: request.getfixturevalue("stand_in"))
    queue = Queue.on("cpu" if device == "cpu" else "cuda")
    held = {"x": Buffer(shape, "cuda" if device == "cuda" else "cpu")}
    first, second = np.random.default_rng(0).random((2, *shape[::-1]))
    queue.write(held, {"x": first.T})
    kept = queue.read(held)["x"]
    queue.write(held, {"x": second.T})
    np.testing.assert_array_equal(queue.read(held)["x"], second.T.astype(np.float32), strict=True)
    np.testing.assert_array_equal(kept, first.T.astype(np.float32))


def test_a_failure_of_the_driver_is_an_error(stand_in):
    with pytest.raises(DeviceError, match="cuMemAllocHost_v2 failed with CUDA error 2"):
        stand_in.pinned((2**60,), np.dtype(np.float32))
