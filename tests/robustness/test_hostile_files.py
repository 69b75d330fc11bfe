"""A model file cannot run code, write elsewhere, read unrelated files, or control a terminal or spreadsheet."""

import csv
import io
import re
import shutil
import struct
import zipfile
import zlib

import h5py
import numpy as np
import onnx
import pytest

import nnconv
from nnconv.data.arrays import read_npz
from nnconv.pickles import read_pickle
from tests.commands.models import linear_network, small_net
from tests.commands.support import invoke, refusal
from tests.console import projects
from tests.convnet.support import DATA, write_net
from tests.data_files.datasets import stripes, write_batches, write_pickle, write_table
from tests.nnabla.support import function, network, parameter, variable
from tests.support import EXAMPLE, put, write_weights, zipped

AFFINE = network(variable("x", -1, 2), parameter("W", 2, 3), function("Affine", "x W", "y", "base_axis: 1"))
SECRET = np.arange(8, dtype=np.float32) + 0.5


def test_the_names_of_an_archives_members_are_not_paths(tmp_path):
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    members = {"../../net.nntxt": AFFINE.encode(), "../out.txt": b"x", str(tmp_path / "absolute.txt"): b"x"}
    (folder / "net.nnp").write_bytes(zipped(members))
    invoke("convert", folder / "net.nnp", folder / "net.onnx")
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {folder / "net.nnp", folder / "net.onnx"}


@pytest.mark.parametrize(("name", "read"), [("net.nntxt", nnconv.load), ("data", read_pickle), ("x.npy", read_npz)])
def test_an_archive_that_lists_a_member_twice(tmp_path, name, read):
    with zipfile.ZipFile(tmp_path / "twice", "w") as archive:
        archive.writestr(name, AFFINE)
        archive.filelist *= 2
    with pytest.raises(nnconv.FileError, match="two of its members overlap"):
        read(tmp_path / "twice")


def test_a_member_whose_second_name_is_empty(tmp_path, recwarn):
    member = zipfile.ZipInfo("net.nntxt")
    member.extra = struct.pack("<HHBL", 0x7075, 5, 1, zlib.crc32(b"net.nntxt"))
    with zipfile.ZipFile(tmp_path / "net.nnp", "w") as archive:
        archive.writestr(member, AFFINE)
    assert nnconv.load(tmp_path / "net.nnp").parameters["W"].shape == (2, 3) and not recwarn


@pytest.mark.parametrize("target", ["net.py", "net.onnx"])
def test_the_names_of_layers_are_not_paths(tmp_path, target):
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    source = write_net(tmp_path, DATA + "[../../fc] type=fc inputs=data outputs=2\n")
    invoke("convert", source, folder / target)
    assert {path.stem for path in tmp_path.rglob("*")} == {"net", "a", "b"}


def test_an_hdf5_link_is_not_followed_through_a_soft_one(tmp_path):
    with h5py.File(tmp_path / "private.h5", "w") as file:
        file["W"] = SECRET[:6].reshape(2, 3)
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file["W"], file["z"] = h5py.SoftLink("/z/W"), h5py.ExternalLink(str(tmp_path / "private.h5"), "/")
    (tmp_path / "net.nnp").write_bytes(zipped({"net.nntxt": AFFINE.encode(), "parameter.h5": stream.getvalue()}))
    assert "a link to another file" in refusal("convert", tmp_path / "net.nnp", tmp_path / "net.onnx")


def with_external_data(folder, location, size=8, in_node=False):
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    (folder / location).write_bytes(SECRET.tobytes())
    header = f'<ir_version: 8, opset_import: ["": 17]> g (float[N, {size}] x) => (float[N, {size}] y)'
    model = onnx.parser.parse_model(header + "{ y = Add(x, w) }")
    tensor = onnx.TensorProto(name="w", dims=[size], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="length", value=str(4 * size))
    if in_node:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    return folder / "net.onnx"


READERS = pytest.mark.parametrize("read", [nnconv.load, lambda path: path], ids=["imported", "as it is"])


@READERS
@pytest.mark.parametrize("in_node", [False, True])
@pytest.mark.parametrize(
    ("location", "size", "cause"),
    [("notes.txt", 6, "holds something else"), (".ssh/key", 8, "hidden"), ("../private.bin", 8, "outside")],
)
def test_external_data_that_is_not_the_models_own(tmp_path, read, location, size, cause, in_node):
    with pytest.raises(nnconv.Error, match=cause):
        nnconv.Session(read(with_external_data(tmp_path / "models", location, size, in_node)), "cpu")


@READERS
@pytest.mark.parametrize(("location", "size"), [("w", 8), ("weights/shared.data", 6)])
def test_external_data_that_is_the_models_own(tmp_path, read, location, size):
    session = nnconv.Session(read(with_external_data(tmp_path, location, size)), "cpu")
    np.testing.assert_array_equal(session.run({"x": np.zeros((1, size))})["y"][0], SECRET[:size])


def test_no_file_that_was_read_is_a_target(tmp_path):
    source = with_external_data(tmp_path, "w")
    assert "being read" in refusal("convert", source, tmp_path / "w")
    data = shutil.copytree(EXAMPLE, tmp_path / "digits") / "data"
    assert "being read" in refusal("convert", data.parent / "checkpoint", data / "batches.meta", "--meta", data)
    project = projects.write(tmp_path, [projects.data(2), projects.layer("y", "Affine", "x", OutShape=1)])
    snapshot = shutil.copy(project, projects.write(tmp_path / "net.files" / "1", [], "network.ini"))
    write_weights(snapshot.with_name("parameters.h5"), {"y/affine/W": [[1], [2]], "y/affine/b": [0]})
    for read in (snapshot, snapshot.with_name("parameters.h5")):
        assert "being read" in refusal("convert", project, read)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_to_the_source_is_no_target(tmp_path, link):
    source = put(tmp_path / "net.nntxt", AFFINE)
    getattr(tmp_path / "net.onnx", link)(source)
    assert "being read" in refusal("convert", source, tmp_path / "net.onnx")
    assert source.read_text() == AFFINE


def test_the_confusion_matrix_never_replaces_the_dataset(tmp_path):
    table = write_table(tmp_path / "data.csv", np.ones((2, 4)), np.zeros(2))
    before = table.read_bytes()
    assert "being read" in refusal("eval", linear_network(tmp_path), "--data", table, "--confusion", table)
    assert table.read_bytes() == before


def test_a_dataset_that_a_model_names_is_read_only_for_training_and_then_openly(tmp_path):
    (tmp_path / "models").mkdir()
    source, private = linear_network(tmp_path / "models"), tmp_path / "private.csv"
    source.write_text(re.sub(r'uri: "[^"]*"', f'uri: "{private}"', source.read_text()))
    private.write_text("account,pin\nsomeone,987654\n")
    invoke("convert", source, tmp_path / "net.onnx")
    invoke("inspect", source, "--html", tmp_path / "net.html")
    assert not any(b"987654" in (tmp_path / name).read_bytes() for name in ("net.onnx", "net.html"))
    assert "987654" not in refusal("train", source, "--out", tmp_path / "run") and not (tmp_path / "run").exists()
    write_table(private, np.ones((8, 4)), np.zeros(8))
    for command in (["train", "--out", tmp_path / "run", "--epochs", 1], ["eval"]):
        assert str(private) in invoke(*command, source).output


ESCAPES = "\x1bc\x9b\x0e\u202e"


@pytest.fixture
def named(tmp_path):
    """A net and its data, in which every name has been given `suffix`."""

    def named(suffix):
        source = small_net(tmp_path)
        for path in (source, tmp_path / "net-params.cfg"):
            text = path.read_text().replace("[data]", "[image]").replace("inputs=data", "inputs=image")
            for name in ("image", "probs", "logprob"):
                text = text.replace(name, name + suffix)
            path.write_text(text.replace("initW=0.05", "initW=0.05 unknown=1"), encoding="utf-8")
        data = write_batches(tmp_path / "data", *stripes(12), [6, 6])
        meta = {"label_names": [f"=1+{n}{suffix}" for n in range(3)], "data_mean": np.zeros((36, 1))}
        write_pickle(data / "batches.meta", meta)
        return source, data

    return named


@pytest.mark.parametrize("command", ["convert", "inspect", "run", "eval", "train", "verify", "error"])
def test_names_cannot_control_the_terminal(tmp_path, named, command):
    source, data = named(ESCAPES)
    arguments = {
        "convert": [tmp_path / "net.onnx"],
        "run": [data, "--meta", data],
        "eval": ["--data", data, "--meta", data],
        "train": ["--data", data, "--epochs", 1, "--out", tmp_path / "run"],
        "error": ["--input-shape", "x=1"],
    }.get(command, [])
    result = invoke(command.replace("error", "inspect"), source, *arguments, status=int(command == "error"), color=True)
    assert result.output.replace("\n", "").isprintable()


def test_text_in_a_written_csv_is_no_formula(tmp_path, named):
    source, data = named("")
    for path in (source, tmp_path / "net-params.cfg"):
        path.write_text(path.read_text().replace("probs", "@probs"))
    invoke("run", source, data, "--meta", data, "-o", tmp_path / "run.csv")
    invoke("eval", source, "--data", data, "--meta", data, "--confusion", tmp_path / "eval.csv")
    for name, expected in [("run.csv", "'@probs__0:=1+0"), ("eval.csv", "'=1+0")]:
        cells = [cell for row in csv.reader((tmp_path / name).read_text("utf-8-sig").splitlines()) for cell in row]
        assert expected in cells and not any(cell.startswith(("=", "@", "+")) for cell in cells)
