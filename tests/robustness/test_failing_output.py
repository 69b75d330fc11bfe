"""A full disk, a closed pipe or a signal leaves no partial output and no traceback, whatever the command."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.robustness.capped import capped
from tests.support import EXAMPLE

MODEL, DATA = EXAMPLE / "checkpoint", EXAMPLE / "data"

WRITING = {
    "onnx": ["convert", MODEL, "old.onnx"],
    "pytorch": ["convert", MODEL, "old.py"],
    "artifacts": ["convert", MODEL, "new", "--training"],
    "page": ["inspect", MODEL, "--html", "old.html"],
    "csv": ["run", MODEL, DATA, "-o", "old.csv"],
    "npz": ["run", MODEL, DATA, "-o", "old.npz"],
    "confusion": ["eval", MODEL, "--data", DATA, "--confusion", "old.csv"],
    "train": ["train", EXAMPLE / "layers.cfg", "--data", DATA, "--epochs", 1, "--out", "new"],
}
PRINTING = {
    "help": ["convert", "--help"],
    "version": ["--version"],
    "inspect": ["inspect", MODEL],
    "run": ["run", MODEL, DATA, "--json"],
    "eval": ["eval", MODEL, "--data", DATA],
    "verify": ["verify", MODEL],
    "doctor": ["doctor"],
}


def content(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def before(tmp_path):
    for suffix in ("onnx", "py", "safetensors", "html", "csv", "npz"):
        (tmp_path / f"old.{suffix}").write_text("old")
    return content(tmp_path)


@pytest.mark.parametrize("output", WRITING)
def test_a_full_disk_changes_nothing(tmp_path, before, output):
    status, message = capped(*WRITING[output], file_bytes=100, cwd=tmp_path)
    assert status == 1 and "Error: cannot write" in message
    assert content(tmp_path) == before


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("output", sorted(WRITING.keys() - {"train"}))  # a stopped run saves its progress
def test_a_signal_just_before_the_end_changes_nothing(tmp_path, before, output, stop):
    code = f"import os, signal; os.fsync = lambda _: signal.raise_signal(signal.{stop}); import nnconv.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, WRITING[output])],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode > 0 and "Traceback" not in done.stderr
    assert content(tmp_path) == before


@pytest.mark.parametrize("command", PRINTING)
def test_standard_output_on_a_full_disk(command):
    with Path("/dev/full").open("w") as stream:
        status, message = capped(*PRINTING[command], stdout=stream, PYTHONUNBUFFERED="")
    assert status == 1 and "Error: No space left on device" in message


@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_pipe_ends_quietly(command):
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write, "w") as stream:
        status, message = capped(*PRINTING[command], stdout=stream, PYTHONUNBUFFERED="")
    assert status == 1 and "Error" not in message
