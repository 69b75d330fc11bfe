"""The forms that a model comes in, and damaged or hostile ones."""

import zipfile

import h5py
import numpy as np
import pytest

import nnconv
from nnconv import limits
from nnconv.importers.nnabla.schema import Description
from nnconv.importers.nnabla.text import parse_text
from tests.nnabla.support import executor, function, network, parameter, run, variable, write
from tests.support import noise, put, write_weights, zipped

X, W = noise(2, 3), noise(3, 5, seed=1)
TEXT = network(variable("x", -1, 3), parameter("層/W", 3, 5), function("Affine", "x 層/W", "y", "base_axis: 1"))
TEXT += executor()


def message(text=TEXT, weights=True):
    description, _ = parse_text(text, "")
    if weights:
        description.parameter.add(variable_name="層/W", data=W.ravel(), need_grad=True).shape.dim.extend(W.shape)
    return description


def archive(path, members, method=zipfile.ZIP_STORED):
    return put(path, zipped(members, method))


def assert_converts(source, folder, **options):
    np.testing.assert_allclose(run(source, folder, {"x": X}, **options)["y"], X @ W, atol=1e-6)


@pytest.fixture
def h5(tmp_path):
    return write_weights(tmp_path / "weights.h5", {"層/W": W})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_as_editors_save_it(encoding, newline, h5, tmp_path):
    text = f"# 全結合層のネットワーク: function {{ a_param {{ }}\n\n{TEXT}".replace("\n", f" {newline}")
    assert_converts(put(tmp_path / "net.prototxt", text.encode(encoding)), tmp_path, weights=h5)


def test_a_bare_file_can_hold_network_and_weights(tmp_path):
    assert_converts(put(tmp_path / "binary", message().SerializeToString()), tmp_path)
    assert_converts(put(tmp_path / "text", str(message()).encode()), tmp_path)


def test_an_archive_that_was_zipped_again(h5, tmp_path):
    members = {
        "my model/NET.NNTXT": TEXT,
        "__MACOSX/my model/._NET.NNTXT": b"\0\5\x16\7",
        "old.h5/": b"",
        "../p.h5": h5.read_bytes(),
        "Adam_optimizer.h5.optimizer": b"solver state",
    }
    assert_converts(archive(tmp_path / "net.nnp", members, zipfile.ZIP_DEFLATED), tmp_path)


def test_weights_in_each_form_replace_the_stored_ones(h5, tmp_path):
    stale = write_weights(tmp_path / "stale.h5", {"層/W": W + 1})
    source = archive(tmp_path / "net.nnp", {"n.nntxt": TEXT, "p.h5": stale.read_bytes()})
    binary = put(tmp_path / "p.protobuf", message("").SerializeToString())
    doubles = write_weights(tmp_path / "doubles.h5", {"層/W": W.astype(">f8")})
    for weights in (h5, binary, doubles, archive(tmp_path / "other.nnp", {"p.protobuf": binary.read_bytes()})):
        assert_converts(source, tmp_path, weights=weights)


def test_a_file_without_weights_is_refused_as_weights(tmp_path):
    source = write(tmp_path, TEXT)
    with pytest.raises(nnconv.Error, match="holds no weights"):
        nnconv.load(source, weights=source)


def test_weights_alone_are_no_model(tmp_path):
    with pytest.raises(nnconv.Error, match="--weights"):
        nnconv.load(put(tmp_path / "p.protobuf", message("").SerializeToString()))


@pytest.mark.parametrize("member", ["p.h5", "p.protobuf", "n.nntxt"])
def test_a_truncated_member_is_named(member, h5, tmp_path):
    whole = {"p.h5": h5.read_bytes(), "p.protobuf": message("").SerializeToString(), "n.nntxt": TEXT.encode()}
    with pytest.raises(nnconv.Error, match=f"net.nnp/{member} is "):
        nnconv.load(archive(tmp_path / "net.nnp", whole | {member: whole[member][:-9]}))


def test_a_damaged_archive(tmp_path):
    data = archive(tmp_path / "net.nnp", {"n.nntxt": TEXT}).read_bytes()
    for damaged in (data[:-30], data.replace(b"Affine", b"Affina")):
        with pytest.raises(nnconv.Error, match="damaged ZIP"):
            nnconv.load(put(tmp_path / "net.nnp", damaged))


def test_a_member_without_a_name_is_passed_over(h5, tmp_path):
    source = archive(tmp_path / "net.nnp", {"n.nntxt": TEXT, "p.h5": h5.read_bytes(), "@@@": b"?"})
    assert_converts(put(source, source.read_bytes().replace(b"@@@", b"\0\0\0")), tmp_path)


def test_a_parameter_with_too_few_values(tmp_path):
    description = message()
    description.parameter[0].data.pop()
    with pytest.raises(nnconv.Error, match=r"'層/W' has the shape \(3, 5\), but 14 value"):
        nnconv.load(put(tmp_path / "net.protobuf", description.SerializeToString()))


def test_an_unknown_argument_is_an_error_with_its_line(tmp_path):
    with pytest.raises(nnconv.Error, match=r'line 4:.*no field named "transposed"'):
        nnconv.load(write(tmp_path, TEXT.replace("base_axis: 1", "base_axis: 1 transposed: true")))


@pytest.mark.parametrize("block", ["afine_param", "prelu_param"])
def test_arguments_in_another_block_are_an_error(block, tmp_path):
    with pytest.raises(nnconv.Error, match=f"layer 'y' .*{block}, which do not belong"):
        nnconv.load(write(tmp_path, TEXT.replace("affine_param", block)))


def test_an_unknown_binary_argument_is_an_error(tmp_path):
    description = message()
    description.network[0].function[0].affine_param.MergeFromString(b"\x48\x01")
    with pytest.raises(nnconv.Error, match=r"layer 'y' .*unknown field number 9"):
        nnconv.load(put(tmp_path / "net.protobuf", description.SerializeToString()))


def link(file, other):
    file["層/W"] = h5py.ExternalLink(str(other), "層/W")


def raw_storage(file, other):
    file.create_dataset("層/W", W.shape, "f4", external=[(str(other), 0, W.nbytes)])


def virtual(file, other):
    layout = h5py.VirtualLayout(W.shape, "f4")
    layout[:] = h5py.VirtualSource(str(other), "層/W", W.shape)
    file.create_virtual_dataset("層/W", layout)


@pytest.mark.parametrize(
    ("fill", "reason"),
    [
        (link, "link to another file"),
        (raw_storage, "stored in another file"),
        (virtual, "stored in another file"),
        (lambda file, _: file.create_dataset("層/W", data="text"), "not an array of numbers"),
        (lambda file, _: file.create_dataset("層/W", (2**15, 2**15), "f4"), "does not hold its values"),
        (lambda file, _: file.create_dataset("層/W", (2**20, 2**20), "f4", chunks=True), "above the limit"),
    ],
)
def test_hdf5_that_does_not_hold_its_weights(fill, reason, h5, tmp_path):
    with h5py.File(tmp_path / "bad.h5", "w") as file:
        fill(file, h5)
    with pytest.raises(nnconv.Error, match=reason):
        nnconv.load(write(tmp_path, TEXT), weights=tmp_path / "bad.h5")


@pytest.mark.parametrize("limit", ["UNPACKED_BYTES", "TEXT_BYTES", "PARAMETER_BYTES"])
def test_limits_on_an_archive(limit, h5, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(nnconv.Error, match="above the limit of 50"):
        nnconv.load(archive(tmp_path / "net.nnp", {"n.nntxt": TEXT, "p.h5": h5.read_bytes()}))


def test_the_binary_form_is_nnablas():
    data = bytes.fromhex("c20c1a 0a0b7072656c752f736c6f7065 a20100 a206040000803e a80601")
    (stored,) = Description.FromString(data).parameter
    assert (stored.variable_name, list(stored.data), stored.need_grad) == ("prelu/slope", [0.25], True)
