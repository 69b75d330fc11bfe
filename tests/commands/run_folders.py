"""What `nnconv train` leaves in its folder."""

import numpy as np

from nnconv.data.checkpoint import read_checkpoint


def saved(folder):
    return read_checkpoint(folder / "checkpoint.npz")


def has_progress(folder):
    return (folder / "checkpoint.npz").exists() and saved(folder).run["steps"] > 0


def assert_same_run(one, other):
    for name in ("model.onnx", "last.onnx", "metrics.csv"):
        assert (one / name).read_bytes() == (other / name).read_bytes(), name
    np.testing.assert_equal(saved(one).arrays, saved(other).arrays)
    assert sorted(path.name for path in one.iterdir()) == sorted(path.name for path in other.iterdir())
