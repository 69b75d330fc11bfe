"""Image files: loose ones, and folders of them with one subfolder for each class."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnconv.data.dataset import LABELS, SAMPLES, ArrayColumn, Column, Dataset
from nnconv.data.images import SUFFIXES, ImageColumn
from nnconv.data.paths import as_text
from nnconv.errors import DataError
from nnconv.files import reading

_DIGITS = re.compile("([0-9]+)")


def natural_order(path: Path | str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    name = path if isinstance(path, str) else path.name
    parts: list[Any] = _DIGITS.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files and the subfolders, in natural order, without the hidden ones that systems and tools leave."""
    with reading(folder), os.scandir(folder) as found:
        shown = {entry.name: entry.is_dir() for entry in found if not entry.name.startswith((".", "__MACOSX"))}
    names = sorted(shown, key=natural_order)
    return [folder / name for name in names if not shown[name]], [folder / name for name in names if shown[name]]


def find_images(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """All images in and below `folder`. `above` stops a link that leads back up."""
    if (real := folder.resolve()) in above:
        return []
    files, folders = entries(folder)
    images = [path for path in files if path.name.lower().endswith(SUFFIXES)]
    return images + [image for below in folders for image in find_images(below, above | {real})]


def open_images(name: str, images: Sequence[Path]) -> Dataset:
    columns = {SAMPLES: ImageColumn(images.__getitem__)}
    return Dataset(name, len(images), columns, images, lambda row: str(images[row]))


def open_class_folders(folder: Path, known: Sequence[str]) -> Dataset:
    """Subfolders that are all among the `known` labels, or all numbers, are those classes. Others count from 0."""
    files, folders = entries(folder)
    found = [(as_text(below.name), images) for below in folders if (images := find_images(below))]
    classes = dict(found)
    if len(classes) < len(found):
        raise DataError(f"{folder} has two subfolders of one name, in different encodings; merge them")
    if not classes:
        loose = [path for path in files if path.name.lower().endswith(SUFFIXES)]
        return open_images(str(folder), loose)
    if stray := [path.name for path in files if path.name.lower().endswith(SUFFIXES)]:
        raise DataError(f"{folder} has subfolders for classes, but {stray[0]} lies in none of them")
    places = {as_text(label).casefold(): index for index, label in enumerate(known)}
    labels = tuple(known)
    if all(name.casefold() in places for name in classes):
        indices = [places[name.casefold()] for name in classes]
    elif all(re.fullmatch("[0-9]{1,9}", name) for name in classes):
        indices = [int(name) for name in classes]
    else:
        indices, labels = list(range(len(classes))), tuple(classes)
    images = [image for members in classes.values() for image in members]
    columns: dict[str, Column] = {
        SAMPLES: ImageColumn(images.__getitem__),
        LABELS: ArrayColumn(np.repeat(indices, [len(members) for members in classes.values()]), "samples"),
    }
    return Dataset(
        str(folder), len(images), columns, images, lambda row: str(images[row]), labels, from_class_folders=True
    )
