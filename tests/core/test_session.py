from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnconv
from nnconv.runtime.devices import cuda_obstacle
from tests.convnet.support import RECORDED
from tests.support import noise


@pytest.fixture(scope="module")
def session():
    return nnconv.Session(RECORDED / "digits" / "checkpoint")


def test_inputs_may_be_flat_or_of_another_type(session):
    x = np.arange(128).reshape(2, 1, 8, 8) % 7
    expected = session.run({"data": x.astype(np.float32)})["probs"]
    for other in (x, x.reshape(2, 64).tolist(), np.asfortranarray(x, np.float64)):
        np.testing.assert_array_equal(session.run({"data": other})["probs"], expected)


def test_empty_batch(session):
    assert session.run({"data": np.zeros((0, 1, 8, 8))})["probs"].shape == (0, 10)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"dta": noise(1, 1, 8, 8)}, "did you mean 'data'"),
        ({}, "'data' is missing"),
        ({"data": noise(1, 4, 16)}, r"must be \(batch, 1, 8, 8\)"),
        ({"data": "text"}, "not an array"),
    ],
)
def test_wrong_inputs(session, inputs, message):
    with pytest.raises(nnconv.DataError, match=message):
        session.run(inputs)


def test_threads_can_share_a_session(session):
    batches = [noise(1 + i % 5, 1, 8, 8, seed=i) for i in range(64)]
    expected = [session.run({"data": x})["probs"] for x in batches]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(lambda x: session.run({"data": x})["probs"], batches)), expected)


def test_cuda_without_a_gpu_gives_the_cause():
    if cuda_obstacle() is None:
        pytest.skip("CUDA works here")
    with pytest.raises(nnconv.DeviceError, match=r"driver|provider|libraries"):
        nnconv.Session(RECORDED / "digits" / "checkpoint", device="cuda")


def test_a_damaged_library_is_named(tmp_path, monkeypatch):
    (damaged := tmp_path / "libnnconv_ops.so").write_bytes(b"cut short")
    for module in ("library", "engine"):
        monkeypatch.setattr(f"nnconv.runtime.{module}.find_library", lambda: damaged)
    with pytest.raises(nnconv.Error, match="install nnconv again"):
        nnconv.Session(RECORDED / "digits" / "checkpoint", "cpu")
