import os
import re
import shutil
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

import nnconv
from nnconv.data.checkpoint import read_checkpoint
from tests.commands.models import linear_network, small_net
from tests.commands.run_folders import saved
from tests.commands.support import COMMAND, as_json, invoke, read_csv, refusal
from tests.convnet.support import DIGITS, RECORDED
from tests.data_files.datasets import stripes, write_batches, write_classes, write_idx, write_image, write_table
from tests.support import TEST_DATA

IMAGES, LABELS = stripes(60)


@pytest.fixture
def job(tmp_path):
    data = write_batches(tmp_path / "data", IMAGES, LABELS, [20, 25, 15])
    return "train", small_net(tmp_path), "--data", data, "--out", tmp_path / "run", "--batch", 8


def test_a_run_takes_cuda_convnets_steps_and_leaves_its_files(tmp_path, job):
    result, folder = invoke(*job, "--epochs", 3), tmp_path / "run"
    assert "backend onnxruntime" in result.stderr and "device cpu" in result.stderr

    trainer = nnconv.Trainer(nnconv.load(job[1], input_shapes={"data": (1, 6, 6)}), "cpu")
    x, starts = IMAGES - IMAGES.mean(0).astype("f4"), [0, 8, 16, 20, 28, 36, 44]
    sizes = np.diff([*starts, 45])
    for _ in range(3):
        losses = [
            trainer.step({"data": x[a:][:n], "labels": LABELS[a:][:n]}) for a, n in zip(starts, sizes, strict=True)
        ]
    np.testing.assert_equal(saved(folder).parameters, dict(trainer.model.parameters))

    header, *rows = read_csv(folder / "metrics.csv")
    assert header == ["epoch", "train_loss", "train_error", "valid_loss", "valid_error"]
    assert float(rows[2][1]) == pytest.approx(np.average(losses, weights=sizes), rel=1e-6)
    for name, row in (("last.onnx", rows[2]), ("model.onnx", min(rows, key=lambda row: list(map(float, row[:2:-1]))))):
        figures = as_json("eval", folder / name, "--data", job[3])
        assert [figures["loss"], figures["error"]] == pytest.approx(list(map(float, row[3:])), rel=1e-4)
    assert Image.open(folder / "curve.png").format == "PNG"
    image = write_image(tmp_path / "image.png", IMAGES[1])
    assert invoke("run", folder / "model.onnx", image).stdout.split()[1] == "middle"


def test_the_best_epoch_is_kept_beside_the_last(tmp_path, job):
    np.savez(tmp_path / "contrary.npz", x=IMAGES, y=(LABELS + 1) % 3)
    result = invoke(*job, "--epochs", 3, "--validation", tmp_path / "contrary.npz")
    assert "holds epoch 1 of 3" in result.stdout
    for weights, name in (("run", "model"), ("run/best.npz", "model"), ("run/checkpoint.npz", "last")):
        nnconv.convert(job[1], tmp_path / "again.onnx", weights=tmp_path / weights)
        assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "run" / f"{name}.onnx").read_bytes()
    assert (tmp_path / "run" / "model.onnx").read_bytes() != (tmp_path / "run" / "last.onnx").read_bytes()


def idx(folder):
    write_idx(folder / "train-images-idx3-ubyte.gz", IMAGES[:, 0])
    write_idx(folder / "train-labels-idx1-ubyte.gz", LABELS)
    return folder


def npz(folder):
    np.savez(folder / "data.npz", x=IMAGES, y=LABELS)
    return folder / "data.npz"


def classes(folder):
    return write_classes(folder / "classes", IMAGES, LABELS)


@pytest.mark.parametrize("write", [idx, npz, classes])
@pytest.mark.parametrize("source", ["convnet", "nnabla"])
def test_each_source_learns_from_each_form(tmp_path, source, write):
    model, data = small_net(tmp_path) if source == "convnet" else linear_network(tmp_path, (1, 6, 6)), write(tmp_path)
    invoke("train", model, "--data", data, "--out", tmp_path / "run", "--epochs", 3, "--batch", 8)
    assert as_json("eval", tmp_path / "run" / "model.onnx", "--data", data)["error"] == 0
    assert as_json("eval", model, "--weights", tmp_path / "run", "--data", data)["error"] == 0
    (steps,) = saved(tmp_path / "run").metadata.preprocessing.values()
    assert steps.normalize == (source == "nnabla")
    if source == "convnet":
        np.testing.assert_allclose(steps.mean, IMAGES.mean(0), rtol=1e-6)


def test_an_onnx_file_trains_with_its_own_preprocessing(tmp_path):
    nnconv.convert(linear_network(tmp_path, (1, 6, 6)), tmp_path / "net.onnx")
    job = ("train", tmp_path / "net.onnx", "--data", npz(tmp_path), "--out", tmp_path / "run", "--lr", 0.1)
    assert "--loss" in refusal(*job)
    invoke(*job, "--loss", "cross-entropy", "--validation", job[3])
    figures = as_json("eval", tmp_path / "run" / "last.onnx", "--data", job[3])
    assert figures["error"] == 0
    assert figures["loss"] == pytest.approx(float(read_csv(tmp_path / "run" / "metrics.csv")[-1][3]), rel=1e-3)


def test_a_project_brings_its_own_data_and_settings(tmp_path, tmp_path_factory, monkeypatch):
    (tmp_path / "data").mkdir()
    labels = np.arange(43) % 3
    write_table(tmp_path / "data" / "train.csv", np.eye(4)[labels], labels)
    write_table(tmp_path / "data" / "valid.csv", np.eye(4)[labels[:5]], labels[:5])
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        told = invoke("train", linear_network(tmp_path)).stderr
    assert "3 epoch(s) of 5 step(s) at batch 8" in told and "valid.csv, 5 samples" in told
    assert (tmp_path / "net-run" / "model.onnx").read_bytes() == (tmp_path / "net-run-2" / "model.onnx").read_bytes()
    figures = as_json("eval", "net.nntxt", "--weights", "net-run")
    assert figures["loss"] == pytest.approx(float(read_csv(tmp_path / "net-run" / "metrics.csv")[3][2]), rel=1e-5)

    moved = (tmp_path / "data").rename(tmp_path_factory.mktemp("elsewhere") / "moved")
    assert "train.csv, which is not here; give it with --data" in refusal("train", "net.nntxt")
    assert "valid.csv, 5 samples" in invoke("train", "net.nntxt", "--data", os.path.relpath(moved)).stderr


def test_a_crop_border_trains_on_crops_and_is_kept_in_the_model(tmp_path, job):
    invoke(*job, "--epochs", 1, "--crop-border", 1)
    session = nnconv.Session(tmp_path / "run" / "model.onnx")
    assert (session.inputs[0].shape[1:], session.metadata.preprocessing["data"].crop_from) == ((1, 4, 4), (6, 6))
    np.testing.assert_allclose(session.metadata.preprocessing["data"].mean, IMAGES.mean(0)[:, 1:5, 1:5], rtol=1e-6)
    assert as_json("eval", job[1], "--weights", tmp_path / "run", "--data", job[3], "--multiview")["views"] == 10


def test_flags_override_the_files(tmp_path, job):
    invoke(*job, "--epochs", 1, "--solver", "adam", "--lr", 1e-4, "--freeze", "conv", "--seed", 5, "--train-range", 1)
    before, after = nnconv.load(job[1], input_shapes={"data": (1, 6, 6)}, seed=5).parameters, saved(tmp_path / "run")
    np.testing.assert_equal(after.parameters["conv/weights0"], before["conv/weights0"])
    assert abs(after.parameters["out/weights0"] - before["out/weights0"]).max() == pytest.approx(3e-4, rel=0.05)


def test_no_batch_serves_both_training_and_validation_unasked(tmp_path, job):
    assert "(batches 1,3), 35 samples" in invoke(*job, "--epochs", 1, "--test-range", 2).stderr
    assert (
        "validating on nothing" in invoke(*job, "--epochs", 1, "--train-range", "1-3", "--out", tmp_path / "b").stderr
    )


def test_a_cuda_convnet_checkpoint_goes_on(tmp_path):
    command = ("train", DIGITS / "checkpoint", "--data", DIGITS / "data", "--out", tmp_path / "run")
    assert "--epochs" in refusal(*command)
    assert "batches 1-5" in invoke(*command, "--epochs", 1).stderr
    assert as_json("eval", tmp_path / "run" / "model.onnx", "--data", DIGITS / "data")["error"] < 0.04


def test_random_wiring_is_saved_with_the_weights(tmp_path):
    case = RECORDED / "train-sparse"
    shapes = {x.name: x.shape[1:] for x in nnconv.load(case / "checkpoint").graph.inputs}
    np.savez(tmp_path / "data.npz", data=np.random.default_rng(0).random((8, *shapes["data"])), labels=[0, 1] * 4)
    invoke("train", case / "layers.cfg", "--data", tmp_path / "data.npz", "--out", tmp_path / "run", "--seed", 3)
    nnconv.convert(case / "layers.cfg", tmp_path / "again.onnx", weights=tmp_path / "run")
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "run" / "model.onnx").read_bytes()


def test_a_checkpoint_is_plain_arrays_and_versioned(tmp_path, job):
    invoke(*job, "--epochs", 1)
    arrays = dict(np.load(tmp_path / "run" / "checkpoint.npz", allow_pickle=False))
    np.testing.assert_equal(arrays["parameters/out/biases"], read_checkpoint(tmp_path / "run").parameters["out/biases"])
    header = arrays["nnconv_checkpoint"].tobytes().replace(b'"version": 1', b'"version": 2')
    np.savez(tmp_path / "future.npz", **{**arrays, "nnconv_checkpoint": np.frombuffer(header, "u1")})
    with pytest.raises(nnconv.FileError, match="version 2; update nnconv"):
        nnconv.load(job[1], weights=tmp_path / "future.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "future.npz").read_bytes()[:2000])
    with pytest.raises(nnconv.FileError, match="truncated"):
        nnconv.load(job[1], weights=tmp_path / "cut.npz")


def test_a_checkpoint_of_version_1_still_resumes(tmp_path):
    """tests/data/run-version-1 is `small_net` after one epoch on these batches."""
    data = write_batches(tmp_path / "data", IMAGES, LABELS, [20, 25, 15])
    shutil.copytree(TEST_DATA / "run-version-1", tmp_path / "old")
    job = ("train", small_net(tmp_path), "--data", data, "--epochs", 2, "--batch", 8)
    invoke(*job, "--out", tmp_path / "old", "--resume")
    invoke(*job, "--out", tmp_path / "new")
    for name, array in saved(tmp_path / "new").parameters.items():
        np.testing.assert_allclose(saved(tmp_path / "old").parameters[name], array, atol=1e-6)


def test_a_terminal_shows_a_progress_bar_with_the_loss_and_the_rate(job):
    screen, terminal = os.openpty()
    command = [*COMMAND, *map(str, job), "--epochs", "1"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env={**os.environ, "TQDM_MININTERVAL": "0"}
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert re.search(r"epoch 1/1 \|.*\| \d/7 \[.* left, loss [0-9.]+, [0-9,]+ samples/s\]", shown.decode())


def test_a_run_resumes_only_with_its_own_seed(tmp_path):
    command = ["train", DIGITS / "layers.cfg", "--data", DIGITS / "data", "--out", tmp_path / "run", "--epochs", 1]
    invoke(*command, "--seed", 5)
    assert "--seed 5" in refusal(*command, "--resume", "--seed", 0)
