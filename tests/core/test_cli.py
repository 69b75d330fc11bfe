"""convert, inspect and doctor."""

import subprocess
import sys

import onnx
import pytest

from nnconv.runtime import diagnosis
from tests.commands.support import as_json, invoke, refusal
from tests.convnet.support import DIGITS


def test_convert_takes_its_flags_and_keeps_notes_off_standard_output(tmp_path):
    flags = ["--input-shape", "data=1,8,8", "--outputs", "p1,out", "--batch", 2, "--opset", 18, "--inline"]
    result = invoke("convert", DIGITS / "layers.cfg", tmp_path / "net.onnx", *flags)
    assert result.stdout == ""
    assert "untrained" in result.stderr
    model = onnx.load(tmp_path / "net.onnx")
    assert [value.name for value in model.graph.output] == ["p1", "out"]
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("missing.cfg", [], "No such file"),
        ("case.json", [], "is not a"),
        ("layers.cfg", ["--input-shape", "3,32,32"], "NAME=SIZES"),
        ("layers.cfg", ["--batch", "0"], "--batch"),
        ("layers.cfg", ["--executor", "x"], "--executor"),
    ],
)
def test_a_users_error_exits_1_and_leaves_the_target(source, flags, message, tmp_path):
    (tmp_path / "net.onnx").write_text("old")
    assert message in refusal("convert", DIGITS / source, tmp_path / "net.onnx", *flags)
    assert (tmp_path / "net.onnx").read_text() == "old"


def test_inspect():
    parameters, multiply_adds = 160 + 4640 + 1290, 1024 * 9 + 512 * 144 + 1280
    totals = as_json("inspect", DIGITS / "checkpoint")["totals"]
    assert (totals["CostParameter"], totals["CostMultiplyAdd"]) == (parameters, multiply_adds)
    rows = {
        line.split()[0]: line.split() for line in invoke("inspect", DIGITS / "checkpoint").stdout.splitlines() if line
    }
    assert rows["c2"][:4] == ["c2", "conv", "32x4x4", "4,640"]
    assert {f"{parameters:,}", f"{multiply_adds:,}"} <= set(rows["total"])


def test_doctor():
    assert "CPUExecutionProvider" in as_json("doctor")["providers"]


def test_doctor_gives_the_repair_when_two_runtimes_clash(monkeypatch):
    monkeypatch.setattr(diagnosis, "_version", {"onnxruntime": "1.20.0", "onnxruntime-gpu": "1.20.0"}.get)
    result = invoke("doctor", status=1)
    assert "pip uninstall -y onnxruntime-gpu onnxruntime\n    pip install onnxruntime-gpu" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"numpy"}), (["convert", str(DIGITS / "checkpoint"), "net.onnx"], {"onnx", "onnxruntime", "h5py"})],
)
def test_slow_imports_are_left_out(arguments, unwanted, tmp_path):
    code = f"import sys; from nnconv.cli import main; main({arguments}, standalone_mode=False); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not unwanted & set(result.stdout.splitlines()[-1].split())
