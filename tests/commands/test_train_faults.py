import signal

import numpy as np
import pytest

import nnconv
from nnconv.training.run.run_folder import claim
from tests.commands.models import linear_network, small_net
from tests.commands.run_folders import assert_same_run, has_progress, saved
from tests.commands.support import invoke, read_csv, refusal, start, wait_until
from tests.data_files.datasets import stripes, write_batches, write_classes, write_image, write_table

IMAGES, LABELS = stripes(630)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A job with every kind of random draw, and the folder that it leaves."""
    folder = tmp_path_factory.mktemp("unbroken")
    data = write_batches(folder / "data", IMAGES, LABELS, [301, 299, 30])
    job = ("train", small_net(folder, extra="dropout=0.2"), "--data", data, "--device", "cpu", "--threads", 1)
    job += ("--batch", 2, "--epochs", 12, "--lr", 0.002, "--crop-border", 1, "--shuffle", "--seed", 4)
    invoke(*job, "--out", folder / "run")
    return job, folder / "run"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_result(tmp_path, unbroken, number):
    job, wanted = unbroken
    process = start(*job, "--out", tmp_path)
    assert any(line.startswith("epoch 1/") for line in process.stderr)
    wait_until((tmp_path / "checkpoint.npz").exists, process)
    process.send_signal(number)
    told = process.communicate()[1]
    assert "Traceback" not in told and ("--resume" in told or number == signal.SIGKILL)
    assert saved(tmp_path).run["steps"] < saved(wanted).run["steps"]
    assert has_progress(tmp_path) or number == signal.SIGKILL
    (tmp_path / ".model.onnx.0123abcd.part").write_text("as a kill during a write leaves it")
    invoke("train", job[1], "--out", tmp_path, "--resume", "--device", "cpu", "--threads", 1)
    assert_same_run(tmp_path, wanted)


@pytest.fixture
def job(tmp_path):
    data = write_batches(tmp_path / "data", IMAGES[:60], LABELS[:60], [45, 15])
    return "train", small_net(tmp_path), "--data", data, "--batch", 8, "--out", tmp_path / "run"


def test_a_finished_run_can_be_extended(tmp_path, job):
    for epochs in (1, 1, 3):
        invoke(*job, "--epochs", epochs, "--resume")
    invoke(*job[:-1], tmp_path / "whole", "--epochs", 3)
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_changed_parameters_take_effect_on_resuming(tmp_path, job):
    invoke(*job, "--epochs", 1)
    before = saved(tmp_path / "run").parameters
    (tmp_path / "frozen.cfg").write_text((tmp_path / "net-params.cfg").read_text().replace("epsW=0.02", "epsW=0"))
    invoke(*job, "--epochs", 2, "--resume", "--params", tmp_path / "frozen.cfg")
    after = saved(tmp_path / "run").parameters
    assert [name for name in before if np.array_equal(before[name], after[name])] == ["out/weights0"]


def test_a_run_resumes_only_with_its_own_order_of_samples(job):
    invoke(*job, "--epochs", 1)
    assert "began with --batch 8" in refusal(*job, "--resume", "--batch", 4)
    assert "began on 45 samples" in refusal(*job, "--resume", "--train-range", "1-2")


def test_a_folder_is_never_overwritten(tmp_path, job):
    invoke(*job, "--epochs", 1)
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    assert "already holds a run" in refusal(*job)
    assert {path: path.read_bytes() for path in (tmp_path / "run").iterdir()} == before
    assert "is not empty" in refusal(*job[:-1], tmp_path / "data", "--resume")
    with claim(tmp_path / "run", resume=True):
        assert "another run is writing" in refusal(*job, "--resume")


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(tmp_path):
    x = np.random.default_rng(0).random((16, 4))
    model = linear_network(tmp_path, regression=True)
    write_table(tmp_path / "train.csv", x, x[:, :3])
    told = refusal("train", model, "--out", tmp_path / "run", "--solver", "sgd", "--lr", 100, "--epochs", 50)
    assert "the loss became" in told and "last good checkpoint" in told
    assert 1 < len(read_csv(tmp_path / "run" / "metrics.csv")) < 50
    weights = nnconv.load(model, weights=tmp_path / "run").parameters["W"]
    assert np.isfinite(np.square(x.astype("f4") @ weights).mean())


def test_a_bad_label_stops_the_run_before_it_starts(tmp_path, job):
    labels = LABELS[:60].copy()
    labels[50] = 3
    write_batches(tmp_path / "data", IMAGES[:60], labels, [45, 15])
    assert "data_batch_2, row 5: the label 3 is not one of the classes 0 to 2" in refusal(*job)
    assert not (tmp_path / "run").exists()


def test_a_bad_label_in_a_table_is_named_by_its_line(tmp_path):
    write_table(tmp_path / "train.csv", np.eye(4), np.array([0, 1, -1, 2]))
    assert "train.csv, line 4: the label -1" in refusal("train", linear_network(tmp_path), "--out", tmp_path / "run")


def test_a_sample_that_is_not_finite_is_named(tmp_path):
    x = np.ones((20, 4))
    x[13, 2] = np.nan
    np.savez(tmp_path / "data.npz", x=x, y=np.zeros(20))
    told = refusal("train", linear_network(tmp_path), "--data", tmp_path / "data.npz", "--out", tmp_path / "run")
    assert "data.npz, row 13: 'x' holds nan" in told


def test_a_shape_mismatch_is_named(tmp_path, job):
    told = refusal("train", linear_network(tmp_path), *job[2:])
    assert "data_batch_1, row 0: 'data' has the shape (36), but the model's 'x' takes (4)" in told


@pytest.mark.parametrize("split", ["train", "val"])
def test_an_unreadable_sample_is_named_and_the_run_resumes_after_its_repair(tmp_path, split):
    for name in ("train", "val"):
        write_classes(tmp_path / "data" / name, IMAGES[:60], LABELS[:60])
    job = ("train", linear_network(tmp_path, (1, 6, 6)), "--data", tmp_path / "data", "--batch", 4, "--epochs", 2)
    invoke(*job, "--out", tmp_path / "whole")
    victim = tmp_path / "data" / split / "top" / "57.png"
    victim.write_bytes(b"")
    assert f"{victim}: it is not an image" in refusal(*job, "--out", tmp_path / "run")
    assert has_progress(tmp_path / "run")
    write_image(victim, IMAGES[57])
    invoke(*job, "--out", tmp_path / "run", "--resume")
    assert_same_run(tmp_path / "run", tmp_path / "whole")
