"""Names, paths and encodings as people have them give the result of a clean file, through the commands."""

import logging
import os
import unicodedata
from pathlib import Path

import numpy as np
import onnx
import pytest

from nnconv.data.opening import open_dataset
from nnconv.files import decode
from tests.commands.models import linear_network
from tests.commands.support import (
    as_json,
    invoke,
    outputs,
    refusal,
)
from tests.console.projects import data, layer, project_text
from tests.convnet.support import DATA
from tests.data_files.datasets import stripes, write_classes, write_image
from tests.nnabla.support import function, network, variable
from tests.robustness.capped import capped

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp932"]
WORDS = ["入力", "あ", "表", "ソ", "ﾃﾞｰﾀ", "①", "髙橋", "デスクトップ"]  # the second byte of 表 and ソ is a backslash
SOURCES = {
    "net.cfg": DATA + "[NAME] type=neuron neuron=relu inputs=data\n",
    "net.sdcproj": project_text([data(4), layer("NAME", "ReLU", "x")], executor="Main"),
    "net.nntxt": network(variable("x", -1, 4), function("ReLU", "x", "NAME")),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("source", SOURCES)
def test_one_japanese_word_in_a_file(tmp_path, source, encoding):
    for word in WORDS:
        (tmp_path / source).write_bytes(SOURCES[source].replace("NAME", word).replace("\n", "\r\n").encode(encoding))
        assert list(as_json("inspect", tmp_path / source)["outputs"]) == [word]


@pytest.mark.parametrize(("word", "encoding"), [("±", "utf-8"), ("°C", "utf-8"), ("€", "utf-8"), ("café", "cp1252")])
def test_a_short_text(word, encoding):
    assert decode(f"x:{word},y\n".encode(encoding), "") == f"x:{word},y\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_japanese_word_after_many_megabytes(encoding):
    text = "a.png,1\n" * 1_500_000 + "入力.png,2\n"
    assert decode(text.encode(encoding), "") == text


def test_utf_16_without_its_mark_is_named(tmp_path):
    (tmp_path / "net.cfg").write_bytes(SOURCES["net.cfg"].encode("utf-16-le"))
    assert "UTF-16 with a byte-order mark" in refusal("inspect", tmp_path / "net.cfg")


def test_quoted_values_in_a_definition(tmp_path):
    (tmp_path / "net.cfg").write_text(DATA + '[y]\ntype="fc"\ninputs=\'data\'\noutputs = "3"\n')
    assert as_json("inspect", tmp_path / "net.cfg")["outputs"]["y"][1:] == [3]


def test_a_faulty_data_layer_is_reported_rather_than_its_input_shape(tmp_path):
    (tmp_path / "net.cfg").write_text(SOURCES["net.cfg"].replace("type=data", "type=dat"))
    assert "unknown type 'dat'" in refusal("inspect", tmp_path / "net.cfg", "--input-shape", "data=4")


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#NAME?", "#WERT!", "#####"])
def test_a_spreadsheets_error_is_not_a_comment(tmp_path, cell):
    (tmp_path / "data.csv").write_text(f"x__0,x__1\n1,2\n# a comment,1\n#5,6\n{cell},3\n")
    message = refusal("run", linear_network(tmp_path, (2,)), tmp_path / "data.csv")
    assert f"line 5: 'x__0' holds '{cell}'" in message and "line 4" not in message


def test_a_file_name_that_starts_with_a_hash_is_not_a_comment(tmp_path):
    write_image(tmp_path / "#1.png", stripes(1)[0][0])
    (tmp_path / "data.csv").write_text("x,y\n#1.png,0\n#left out.png,1\n")
    assert len(as_json("run", linear_network(tmp_path, (1, 6, 6)), tmp_path / "data.csv")) == 1


ON_DISK = {
    "as written": lambda name: name,
    "from a Mac": lambda name: unicodedata.normalize("NFD", name),
    "from a Windows ZIP": lambda name: os.fsdecode(name.encode("cp932")),
}


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
@pytest.mark.parametrize("spelling", ON_DISK)
def test_japanese_paths_in_a_dataset(tmp_path, spelling, encoding):
    (pixels,), _ = stripes(1)
    source, clean = linear_network(tmp_path, (1, 6, 6)), write_image(tmp_path / "clean.png", pixels)
    folder = tmp_path / ON_DISK[spelling]("私の データ")
    write_image(folder / ON_DISK[spelling]("画像 データ/表1.png"), pixels)
    cells = [r".\画像 データ\表1.png", r"C:\Users\山田\私の データ\画像 データ\表1.PNG"]
    (folder / "list.csv").write_bytes("\r\n".join(["x:画像", *cells]).encode(encoding))
    expected = outputs(tmp_path, source, clean)["Affine"].repeat(2, 0)
    np.testing.assert_allclose(outputs(tmp_path, source, folder / "list.csv")["Affine"], expected, rtol=1e-5)


@pytest.mark.parametrize("spelling", ON_DISK)
def test_japanese_class_folders_keep_their_numbers(tmp_path, spelling):
    labels = ("犬", "パンダ", "うさぎ")
    write_classes(tmp_path, *stripes(3), names=list(map(ON_DISK[spelling], labels)))
    dataset = open_dataset(tmp_path, "all", labels=labels)
    numbers = dataset.columns["labels"].array.tolist()
    assert dataset.labels == labels and numbers == [int(path.stem) for path in dataset.files]


@pytest.mark.parametrize("spelling", ON_DISK)
def test_japanese_paths_of_parameter_files(tmp_path, spelling):
    weights = tmp_path / ON_DISK[spelling]("データ/重み グループ.txt")
    weights.parent.mkdir()
    weights.write_text("(2, 1)\n3\n4\n")
    affine = layer("y", "Affine", "x", OutShape=1, WithBias=False, W__File=r"C:\山田\データ\重み グループ.TXT")
    (tmp_path / "net.sdcproj").write_bytes(project_text([data(2), affine]).encode("cp932"))
    invoke("convert", tmp_path / "net.sdcproj", tmp_path / "net.onnx")
    assert onnx.numpy_helper.to_array(onnx.load(tmp_path / "net.onnx").graph.initializer[0]).ravel().tolist() == [3, 4]


@pytest.mark.parametrize(
    "line",
    [
        "convert N.cfg N.onnx",
        "convert N.cfg N.py",
        "convert N.cfg out --training",
        "inspect N.cfg --html N.html",
        "run N.cfg N -o N.csv",
        "run N.cfg N -o N.npz",
        "eval N.cfg --data N --confusion N.csv",
        "train N.cfg --data N --epochs 1",
        "verify N.cfg",
    ],
)
def test_file_names_that_are_not_utf_8(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("nnconv"), "propagate", False)  # xdist cannot pass on a log with such names
    name = ON_DISK["from a Windows ZIP"]("私の 表")
    example = Path(__file__).parents[2] / "examples" / "digits"
    for link, target in {f"{name}.cfg": "layers.cfg", f"{name}-params.cfg": "params.cfg", name: "data"}.items():
        Path(link).symlink_to(example / target)
    invoke(*(word.replace("N", name) for word in line.split()), "--meta", name)


def test_an_onnx_file_in_a_folder_whose_name_is_not_utf_8(tmp_path):
    (folder := tmp_path / ON_DISK["from a Windows ZIP"]("私の 表")).mkdir()
    np.save(folder / "x.npy", np.float32([[-1, 0, 1, 2]]))
    (folder / "net.nntxt").write_text(SOURCES["net.nntxt"])
    invoke("convert", folder / "net.nntxt", folder / "net.onnx")
    invoke("convert", folder / "net.onnx", folder / "again.onnx")
    assert outputs(folder, folder / "again.onnx", folder / "x.npy")["NAME"].tolist() == [[0, 0, 1, 2]]


def test_names_that_the_terminal_cannot_show(tmp_path):
    (tmp_path / "net.cfg").write_text(SOURCES["net.cfg"].replace("NAME", "猫"), encoding="utf-8")
    with (tmp_path / "out.txt").open("w") as stream:
        assert capped("inspect", tmp_path / "net.cfg", stdout=stream, PYTHONIOENCODING="cp1252")[0] == 0
    assert "outputs: \\u732b" in (tmp_path / "out.txt").read_text()
