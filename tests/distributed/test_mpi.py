"""Real jobs under mpiexec, on this machine."""

import importlib.util
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.commands.models import small_net
from tests.commands.run_folders import saved
from tests.commands.support import as_json, invoke, outputs, read_csv, start, wait_until
from tests.convnet.support import CROPPED
from tests.data_files.datasets import stripes, write_batches, write_classes

MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
pytestmark = pytest.mark.skipif(not (MPIEXEC and importlib.util.find_spec("mpi4py")), reason="needs mpi4py and mpiexec")
IMAGES, LABELS = stripes(100)


def launch(ranks, *arguments, wrapper=()):
    return start(*arguments, "--device", "cpu", launcher=[MPIEXEC, "-launcher", "fork", "-n", str(ranks), *wrapper])


def finish(process, succeeds=True):
    try:
        out, err = process.communicate(timeout=180)
    finally:
        process.kill()
    assert (process.returncode == 0) == succeeds, err
    assert "Traceback" not in err
    return out, err


def assert_same_weights(one, other):
    for name, array in saved(other).parameters.items():
        np.testing.assert_allclose(saved(one).parameters[name], array, atol=2e-5 * abs(array).max(), err_msg=name)


@pytest.fixture
def job(tmp_path):
    """Batches of 7 leave uneven shares, and last batches of 1 and 2, for which some ranks have no sample."""
    data = write_batches(tmp_path / "data", IMAGES, LABELS, [43, 37, 20])
    return "train", small_net(tmp_path), "--data", data, "--batch", 7, "--crop-border", 1, "--shuffle"


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_reach_the_weights_of_one_process(tmp_path, job, ranks):
    invoke(*job, "--epochs", 2, "--device", "cpu", "--out", tmp_path / "alone")
    out, err = finish(launch(ranks, *job, "--epochs", 2, "--out", tmp_path / "team"))
    assert_same_weights(tmp_path / "team", tmp_path / "alone")
    got, wanted = (np.array(read_csv(tmp_path / run / "metrics.csv")[1:], float) for run in ("team", "alone"))
    np.testing.assert_allclose(got, wanted, rtol=1e-4)
    assert (out.count("model.onnx"), err.count("epoch 2/2"), err.count("untrained")) == (1, 1, 1)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_ends_with_one_rank_and_resumes_under_other_ranks(tmp_path, job, number):
    note_process = ["sh", "-c", 'echo $$ > "$0/rank-$PMI_RANK"; exec "$@"', str(tmp_path)]
    process = launch(2, *job, "--epochs", 10**6, "--out", tmp_path / "team", wrapper=note_process)
    try:
        assert any(line.startswith("epoch 2/") for line in process.stderr)
        wait_until((tmp_path / "team" / "checkpoint.npz").exists, process)
        os.kill(int((tmp_path / "rank-1").read_text()), number)
    finally:
        out, err = finish(process, succeeds=False)
    assert "signal 9" in out + err if number == signal.SIGKILL else err.count("--resume") == 1
    epochs = len(saved(tmp_path / "team").run["record"]["epochs"]) + 2
    finish(launch(3, *job, "--epochs", epochs, "--out", tmp_path / "team", "--resume"))
    invoke(*job, "--epochs", epochs, "--device", "cpu", "--out", tmp_path / "alone")
    assert_same_weights(tmp_path / "team", tmp_path / "alone")


def test_bad_data_on_one_rank_ends_the_job_with_its_cause(tmp_path):
    data = write_classes(tmp_path / "data", IMAGES[:12], LABELS[:12])
    (data / "top" / "9.png").write_bytes(b"")
    flags = ("--data", data, "--no-mean", "--no-shuffle", "--batch", 4, "--out", tmp_path / "run")
    _, err = finish(launch(2, "train", small_net(tmp_path), *flags), succeeds=False)
    assert err.count("9.png: it is not an image") == 1
    assert saved(tmp_path / "run").run["steps"] == 2

    run = ("run", tmp_path / "run" / "model.onnx", data, "--batch", 2, "-o", tmp_path / "out.csv")
    assert finish(launch(2, *run), succeeds=False)[1].count("9.png: it is not an image") == 1
    assert not list(tmp_path.glob("*out.csv*"))


def test_run_keeps_the_order_of_its_input(tmp_path):
    command = (CROPPED / "checkpoint", CROPPED / "data", "--batch", 10)
    finish(launch(3, "run", *command, "-o", tmp_path / "team.npz"))
    np.testing.assert_allclose(np.load(tmp_path / "team.npz")["probs"], outputs(tmp_path, *command)["probs"], atol=1e-6)


def test_eval_gives_the_figures_of_one_process():
    command = ("eval", CROPPED / "checkpoint", "--data", CROPPED / "data", "--multiview", "--batch", 100)
    alone = as_json(*command)
    assert json.loads(finish(launch(3, *command, "--json"))[0]) == {**alone, "loss": pytest.approx(alone["loss"])}
