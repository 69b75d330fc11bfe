"""The files that the cells of a dataset CSV name: images, matrices, arrays and sounds."""

import wave
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from nnconv.data import images
from nnconv.data.arrays import read_npy
from nnconv.data.csv_numbers import Numbers
from nnconv.data.csv_text import read_rows
from nnconv.data.dataset import Column, RowError, Wanted
from nnconv.data.paths import find_file
from nnconv.errors import DataError, Error
from nnconv.files import reading
from nnconv.ir import Array
from nnconv.ir.shape import show


def _read_matrix(path: Path) -> Array:
    rows = list(read_rows(path))
    if not rows:
        raise DataError(f"{path} is empty")
    for line, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise DataError(f"{path}, line {line}: {len(cells)} cells, but the first row has {len(rows[0][1])}")
    numbers = Numbers(path)
    matrix = numbers.parse([line for line, _ in rows], [cells for _, cells in rows])
    numbers.require_unambiguous()
    for row, column in np.argwhere(np.isnan(matrix))[:1]:
        raise DataError(f"{path}, line {rows[row][0]}: cell {column + 1} is not a number")
    return matrix


def _read_wav(path: Path) -> Array:
    """(samples, channels), as the stored integers. 24-bit samples fill the top of 32 bits, as in NNabla."""
    with reading(path), path.open("rb") as stream:
        try:
            with wave.open(stream) as sound:
                width, channels = sound.getsampwidth(), sound.getnchannels()
                data = np.frombuffer(sound.readframes(sound.getnframes()), np.uint8).reshape(-1, width)
            if width == 3:
                data = np.pad(data, [(0, 0), (1, 0)])
            return data.view({1: "u1", 2: "<i2", 3: "<i4", 4: "<i4"}[width]).reshape(-1, channels)
        except (wave.Error, EOFError, ValueError, KeyError, RuntimeError) as error:
            raise DataError(f"{path} is not a PCM .wav file: {error or 'it is truncated'}") from error


_READERS: dict[str, Callable[[Path], Array]] = {".csv": _read_matrix, ".npy": read_npy, ".wav": _read_wav}
SUFFIXES = (*images.SUFFIXES, *_READERS, ".dcm")


def names_file(cell: str) -> bool:
    return cell.strip().lower().endswith(SUFFIXES)


class _ArrayFiles(Column):
    content = "samples"

    def __init__(self, source: Callable[[int], Path]) -> None:
        self._source = source
        self._shape: tuple[int, ...] | None = None

    def shape(self) -> tuple[int, ...]:
        if self._shape is None:
            self._shape = self._array(0).shape
        return self._shape

    def read(self, rows: Array, wanted: Wanted) -> Array:
        arrays = [self._array(row) for row in rows.tolist()]
        usual = arrays[0].shape if None in wanted.shape else self.shape()
        for row, array in zip(rows, arrays, strict=True):
            if array.shape != usual:
                raise RowError(row, f"{self._source(row)} has the shape {show(array.shape)}, but others {show(usual)}")
        return np.stack(arrays)

    def _array(self, row: int) -> Array:
        try:
            path = self._source(row)
            if path.suffix.lower() not in _READERS:
                raise DataError(f"{path} is not a {', '.join(_READERS)} file, as the others of its column are")
            return np.array(_READERS[path.suffix.lower()](path))
        except Error as error:
            raise RowError(row, str(error)) from error


def file_column(cells: Sequence[str], folder: Path) -> Column:
    def source(row: int) -> Path:
        path = find_file(cells[row], folder)
        if path is None:
            raise DataError(f"there is no file '{cells[row].strip()}'")
        return path

    if cells[0].strip().lower().endswith(tuple(_READERS)):
        return _ArrayFiles(source)
    return images.ImageColumn(source, as_console=True)
