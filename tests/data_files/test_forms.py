import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import nnconv
from nnconv.data import arrays, convnet_batches
from nnconv.data.feed import Feed
from nnconv.data.opening import open_dataset, open_split
from nnconv.data.slots import Slot
from tests.data_files.datasets import stripes, write_batches, write_classes, write_idx, write_pickle

IMAGES, LABELS = stripes(12)
SLOTS = [Slot("data", (1, 6, 6)), Slot("labels", ())]
SPLITS = {"train": slice(9), "test": slice(9, None)}
CLASSES = ("top", "middle", "low")


def batch_folder(folder):
    return write_batches(folder, IMAGES, LABELS, [4, 5, 3])


def public_cifar(folder):
    write_pickle(folder / "batches.meta", {b"label_names": [b"top", b"middle", b"low"]})
    for name, rows in zip(("data_batch_1", "test_batch"), SPLITS.values(), strict=True):
        write_pickle(folder / name, {b"data": IMAGES[rows].reshape(-1, 36), b"labels": LABELS[rows].tolist()})
    return folder


def encoded_batches(folder):
    def encoded(pixels):
        Image.fromarray(pixels[0]).save(stream := io.BytesIO(), "PNG")
        return stream.getvalue().decode("latin1")

    for name, rows in zip(("data_batch_0/data_batch_0.0", "data_batch_1"), SPLITS.values(), strict=True):
        write_pickle(folder / name, {"data": list(map(encoded, IMAGES[rows])), "labels": LABELS[rows, None].tolist()})
    return folder


def idx_folder(folder):
    for (prefix, ending), rows in zip((("train", ".gz"), ("t10k", "")), SPLITS.values(), strict=True):
        write_idx(folder / f"{prefix}-images-idx3-ubyte{ending}", IMAGES[rows, 0])
        write_idx(folder / f"{prefix}-labels-idx1-ubyte{ending}", LABELS[rows])
    return folder


def one_npz(folder):
    split = {f"{key}_{name}": a[rows] for name, rows in SPLITS.items() for key, a in (("x", IMAGES), ("y", LABELS))}
    np.savez_compressed(folder / "data.npz", **split)
    return folder / "data.npz"


def npz_folder(folder):
    for name, rows in SPLITS.items():
        np.savez(folder / f"{name}.npz", images=np.asfortranarray(IMAGES[rows].transpose(0, 2, 3, 1)), y=LABELS[rows])
    return folder


def class_folders(folder):
    for name, rows in SPLITS.items():
        write_classes(folder / name, IMAGES[rows], LABELS[rows])
    return folder


@pytest.mark.parametrize(
    "write", [batch_folder, public_cifar, encoded_batches, idx_folder, one_npz, npz_folder, class_folders]
)
@pytest.mark.parametrize("split", SPLITS)
def test_every_form_gives_the_same_samples(tmp_path, write, split):
    dataset = open_dataset(write(tmp_path), split, labels=CLASSES)
    got = Feed(dataset, SLOTS).read(np.arange(dataset.size))
    pairs = sorted(zip(got["labels"].tolist(), got["data"].tolist(), strict=True))
    assert pairs == sorted(zip(LABELS[SPLITS[split]].tolist(), IMAGES[SPLITS[split]].tolist(), strict=True))


def test_batches_are_those_asked_for_or_else_those_recorded(tmp_path):
    folder = batch_folder(tmp_path)
    assert open_dataset(folder, "train", batches=[3, 1], recorded=[2]).blocks == (3, 4)
    assert open_dataset(folder, "train", recorded=[2]).blocks == (5,)
    assert open_dataset(folder, "train", recorded=[2, 9]).blocks == (4, 5)
    with pytest.raises(nnconv.OptionError, match="no data_batch_4; its batches are 1-3"):
        open_dataset(folder, "train", batches=[4])


def test_batches_reach_a_model_that_has_its_channels_last(tmp_path):
    images, labels = stripes(4, channels=3)
    feed = Feed(open_dataset(write_batches(tmp_path, images, labels, [4]), "all"), [Slot("x", (6, 6, 3))])
    np.testing.assert_equal(feed.read(np.arange(4))["x"], images.transpose(0, 2, 3, 1))


def test_plain_arrays_beside_test_arrays_are_for_training(tmp_path):
    np.savez(tmp_path / "data.npz", x=IMAGES[:9], x_test=IMAGES[9:])
    assert [open_dataset(tmp_path / "data.npz", split).size for split in SPLITS] == [9, 3]


def test_a_lone_batch_is_not_held_out(tmp_path):
    assert open_split(write_batches(tmp_path, IMAGES, LABELS, [12]), "validation") is None


def test_batches_that_do_not_fit_in_memory_are_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(convnet_batches, "CACHE_BYTES", 0)
    rows = np.array([11, 0, 5, 4, 1])
    np.testing.assert_equal(Feed(open_dataset(batch_folder(tmp_path), "all"), SLOTS).read(rows)["data"], IMAGES[rows])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_npz_is_not_held_in_memory(tmp_path, monkeypatch, save):
    monkeypatch.setattr(arrays, "_IN_MEMORY_BYTES", 2**16)
    x = np.repeat(np.arange(2**12, dtype=np.float32)[:, None], 2**11, 1)
    save(tmp_path / "data.npz", x=x)
    tracemalloc.start()
    got = Feed(open_dataset(tmp_path / "data.npz", "all"), [Slot("x", (2**11,))]).read(np.array([4000, 7]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_equal(got["x"], x[[4000, 7]])
    assert peak < x.nbytes / 4


def test_a_class_keeps_its_number_in_a_split_that_lacks_another(tmp_path):
    write_classes(tmp_path / "train", IMAGES, LABELS, ("a", "b", "c"))
    write_classes(tmp_path / "val", IMAGES[2:3], LABELS[2:3], ("a", "b", "c"))
    assert Feed(open_dataset(tmp_path, "validation"), SLOTS).read(np.arange(1))["labels"] == [2]


def test_a_class_may_be_called_train(tmp_path):
    dataset = open_dataset(write_classes(tmp_path, IMAGES, LABELS, ("bus", "car", "train")), "train")
    assert (dataset.size, dataset.labels) == (12, ("bus", "car", "train"))


def test_folders_named_by_numbers_are_those_classes(tmp_path):
    dataset = open_dataset(write_classes(tmp_path, IMAGES[:3], LABELS[:3], ("10", "2", "5")), "train")
    assert Feed(dataset, SLOTS).read(np.arange(3))["labels"].tolist() == [2, 5, 10]


def test_one_hot_labels_are_made_for_cuda_convnet2(tmp_path):
    got = Feed(open_dataset(batch_folder(tmp_path), "all"), [Slot("hot", (3,), "data2")]).read(np.arange(12))
    np.testing.assert_equal(got["hot"], np.eye(3)[LABELS])


def test_pickled_objects_are_refused(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.array([{}]))
    with pytest.raises(nnconv.FileError, match="pickled Python objects"):
        open_dataset(tmp_path / "data.npz", "all")


@pytest.mark.parametrize("write", [batch_folder, idx_folder, one_npz, npz_folder])
def test_a_truncated_file_is_named(tmp_path, write):
    path = write(tmp_path)
    victim = next(file for file in sorted(tmp_path.iterdir()) if file.name.startswith(("data", "train")))
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2])
    with pytest.raises(nnconv.FileError, match=victim.name):
        open_dataset(path, "train")


def test_arrays_must_have_as_many_rows(tmp_path):
    np.savez(tmp_path / "data.npz", x=IMAGES, y=LABELS[:5])
    with pytest.raises(nnconv.DataError, match=r"x \(12, 1, 6, 6\), y \(5\)"):
        open_dataset(tmp_path / "data.npz", "all")


def edited_npy(folder, old, new):
    np.save(path := folder / "x.npy", np.float32([[1, 2], [3, 4]]))
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


def test_an_npy_from_python_2(tmp_path, recwarn):
    assert arrays.read_npy(edited_npy(tmp_path, b"(2, 2), }  ", b"(2L, 2L), }")).tolist() == [[1, 2], [3, 4]]
    assert not recwarn


@pytest.mark.parametrize(("old", "new"), [(b"descr", rb"\escr"), (b"(2, 2)", b"(2or2)")])
def test_an_npy_header_of_which_python_would_warn(tmp_path, recwarn, old, new):
    with pytest.raises(nnconv.FileError, match="damaged"):
        arrays.read_npy(edited_npy(tmp_path, old, new))
    assert not recwarn


def test_an_unfinished_spool_closes_its_file(recwarn):
    arrays.Spool().write(b"some")
    assert not recwarn
