"""Small datasets in each form."""

import csv
import gzip
import pickle
import struct

import numpy as np
from PIL import Image

from tests.support import put


def stripes(count, side=6, channels=1, seed=0):
    """Noisy uint8 images in three classes, which differ in their bright third, and their labels."""
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    bright = np.arange(side) * 3 // side == labels[:, None]
    pixels = generator.integers(0, 100, (count, channels, side, side)) + 150 * bright[:, None, :, None]
    return pixels.astype("u1"), labels


def write_pickle(path, content):
    put(path, pickle.dumps(content, 2))


def write_batches(folder, images, labels, sizes):
    """A cuda-convnet data folder."""
    matrix = images.reshape(len(images), -1).T
    write_pickle(
        folder / "batches.meta", {"label_names": ["top", "middle", "low"], "data_mean": matrix.mean(1)[:, None]}
    )
    for number, rows in enumerate(np.split(np.arange(len(images)), np.cumsum(sizes)[:-1]), 1):
        write_pickle(folder / f"data_batch_{number}", {"data": matrix[:, rows], "labels": labels[rows].tolist()})
    return folder


def write_idx(path, array):
    content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_image(path, pixels):
    """`pixels` is (channels, height, width)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)).save(path)
    return path


def write_classes(folder, images, labels, names=("top", "middle", "low")):
    for index, (pixels, label) in enumerate(zip(images, labels, strict=True)):
        write_image(folder / names[label] / f"{index}.png", pixels)
    return folder


def write_table(path, x, y):
    """A dataset CSV of vectors."""
    y = y.reshape(len(y), -1)
    targets = ["y:label"] if y.shape[1] == 1 else [f"y__{index}" for index in range(y.shape[1])]
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([[*(f"x__{i}" for i in range(x.shape[1])), *targets], *np.hstack([x, y]).tolist()])
    return path
