"""A damaged file gives an nnconv.Error or a valid result, never another exception or a warning."""

import random
import warnings
from contextlib import suppress

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnconv
from nnconv import limits
from tests.commands.models import small_net
from tests.commands.support import invoke, refusal
from tests.data_files.datasets import stripes, write_batches
from tests.robustness import mutations
from tests.robustness.targets import SMALL_LIMITS, TARGETS


@pytest.fixture(params=TARGETS)
def target(request, tmp_path, monkeypatch):
    seeds = list(TARGETS[request.param].seeds(tmp_path))
    for name, value in SMALL_LIMITS.items():
        monkeypatch.setattr(limits, name, value)
    return TARGETS[request.param], seeds


@given(seed=st.integers(0, 2**32), changes=st.lists(st.booleans(), min_size=1, max_size=3))
def test_a_mutated_file(target, tmp_path, seed, changes):
    (target, seeds), source = target, random.Random(seed)
    data = source.choice(seeds)
    for is_raw in changes:
        data = (mutations.raw if is_raw else target.mutate)(data, source)
    with warnings.catch_warnings(record=True, action="always") as given_warnings, suppress(nnconv.Error):
        target.use(data, tmp_path)
    assert not [str(warning) for warning in given_warnings]


def test_most_seeds_are_valid(target, tmp_path):
    """Were they all refused, no damage would reach the code behind the refusal."""
    target, seeds = target
    tried, used = seeds[:: max(1, len(seeds) // 10)], 0
    for data in tried:
        with suppress(nnconv.Error):
            target.use(data, tmp_path)
            used += 1
    assert used > len(tried) / 2


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    data = write_batches(folder / "data", *stripes(12, 8), [6, 6])
    invoke("train", small_net(folder), "--data", data, "--epochs", 1, "--crop-border", 1, "--out", folder / "run")
    return folder / "run"


@pytest.mark.parametrize(
    ("old", "new"),
    [('"crop_from": [8', '"crop_from": [5'), ('"crop_from": [8', '"crop_from": [1e999'), ("[1, 6, 6]", "[1, 4, 9]")],
)
def test_metadata_that_does_not_fit_the_input(run, tmp_path, old, new):
    model = onnx.load(run / "model.onnx")
    for entry in model.metadata_props:
        entry.value = entry.value.replace(old, new)
    onnx.save(model, edited := tmp_path / "model.onnx")
    assert "nnconv.* metadata" in refusal("run", edited, run.parent / "data")
    assert "nnconv.* metadata" in refusal("convert", edited, tmp_path / "out.onnx", "--embed-preprocessing")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"batch": 128', '"batch": "x"'),
        ('"freeze": []', '"freeze": 1'),
        ('"sums": {}', '"sums": []'),
        ('"steps": 1', '"steps": -1'),
    ],
)
def test_a_checkpoint_with_an_edited_header(run, tmp_path, old, new):
    arrays = dict(np.load(run / "checkpoint.npz"))
    header = arrays["nnconv_checkpoint"].tobytes().replace(old.encode(), new.encode())
    np.savez(tmp_path / "checkpoint.npz", **{**arrays, "nnconv_checkpoint": np.frombuffer(header, np.uint8)})
    assert "checkpoint.npz" in refusal("train", run.parent / "net.cfg", "--out", tmp_path, "--resume", "--epochs", 2)
