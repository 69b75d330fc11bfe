"""Array files: .npy, .npz and IDX. They are mapped into memory, so that their size does not matter."""

import gzip
import io
import math
import mmap
import re
import struct
import tempfile
import weakref
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from nnconv.archives import open_archive, open_member
from nnconv.data.dataset import LABELS, SAMPLES, SPLIT_NAMES, ArrayColumn, Dataset, Split
from nnconv.errors import DataError, Error, FileError, without_warnings
from nnconv.files import reading
from nnconv.ir import Array
from nnconv.ir.shape import show

_CHUNK_BYTES = 2**20
_IN_MEMORY_BYTES = 2**26
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_SPLIT_KEY = re.compile(r"(?:(train|test|val|valid|validation)_(.+)|(.+)_(train|test|val|valid|validation))", re.I)


class Spool:
    """Bytes that are written once and then read as an array. Many of them go to a temporary file, not to memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (closed by `finish`)
        weakref.finalize(self, self._file.close)  # after an error, nobody finishes

    def write(self, data: Any) -> None:
        try:
            self._file.write(data)
        except OSError as error:
            raise FileError(f"cannot write to {tempfile.gettempdir()}: {error.strerror}; set TMPDIR") from error

    def finish(self) -> Array:
        with self._file as file:
            if file.tell() > _IN_MEMORY_BYTES:
                file.flush()
                return _mapped(file)
            file.seek(0)
            return np.frombuffer(file.read(), np.uint8)


def _mapped(file: IO[bytes]) -> Array:
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def _unpacked(stream: IO[bytes] | gzip.GzipFile, size: int) -> Array:
    if size <= _IN_MEMORY_BYTES:
        return np.frombuffer(stream.read(size), np.uint8)
    spool = Spool()
    for start in range(0, size, _CHUNK_BYTES):
        if not (chunk := stream.read(min(_CHUNK_BYTES, size - start))):
            break
        spool.write(chunk)
    return spool.finish()


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[IO[bytes]]:
    with reading(path), path.open("rb") as stream:
        try:
            yield stream
        except (Error, MemoryError):
            raise
        except Exception as error:  # a damaged header or archive can raise any exception
            raise FileError(f"{path} is truncated, damaged or not {kind}: {error}") from error


def _read_npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """NumPy reads it as Python source, and warns of odd escapes, old type names and the spelling of Python 2."""
    npy = np.lib.format
    is_short = npy.read_magic(stream) == (1, 0)
    length = stream.read(2 if is_short else 4)
    # NumPy would allocate whatever length the header claims.
    header = io.BytesIO(length + stream.read(min(int.from_bytes(length, "little"), _CHUNK_BYTES)))
    with without_warnings():
        return (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(header)


def parse_npy(stream: IO[bytes], name: object, mapped: Array | None = None) -> Array:
    """`mapped` is the stream's content, where that lies in a file as it is."""
    shape, fortran, dtype = _read_npy_header(stream)
    if dtype.hasobject:
        raise FileError(f"{name} holds pickled Python objects, and nnconv runs no code from a file")
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape is {show(shape)}")
    size = math.prod(shape) * dtype.itemsize
    data = _unpacked(stream, size) if mapped is None else mapped[stream.tell() :][:size]
    return data.view(dtype).reshape(shape, order="F" if fortran else "C")


def read_npy(path: Path) -> Array:
    with _opened(path, "an .npy file") as stream:
        return parse_npy(stream, path, _mapped(stream))


def read_npz(path: Path, split: Split = "all") -> dict[str, Array]:
    """The arrays of a split go by the rest of their names: x_train and y_train are x and y."""
    arrays = {}
    with _opened(path, "an .npz file") as stream, open_archive(stream) as archive:
        whole = _mapped(stream)
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        for name, key in _names_in_split(members, split).items():
            member, mapped = members[key], None
            if member.compress_type == zipfile.ZIP_STORED:
                name_size, extra_size = struct.unpack_from("<HH", whole.data, member.header_offset + 26)
                mapped = whole[member.header_offset + 30 + name_size + extra_size :][: member.file_size]
            arrays[name] = parse_npy(open_member(archive, member, path), f"{path}: '{key}'", mapped)
    return arrays


def _names_in_split(keys: Collection[str], split: Split) -> dict[str, str]:
    if split == "all":
        return {key: key for key in keys}
    splits: dict[str, dict[str, str]] = {}
    for match in filter(None, map(_SPLIT_KEY.fullmatch, keys)):
        splits.setdefault((match[1] or match[4]).lower(), {})[match[2] or match[3]] = match[0]
    if splits:  # beside x_test, a plain x is for training
        splits.setdefault("train", {key: key for key in keys if not _SPLIT_KEY.fullmatch(key)})
    return next((splits[name] for name in SPLIT_NAMES[split] if name in splits), {})


def write_arrays(arrays: Mapping[str, Array], stream: IO[bytes]) -> None:
    """An .npz. Unlike numpy.savez, this takes any name."""
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES and start[3] > 0


def read_idx(path: Path) -> Array:
    """The format of MNIST, plain or gzipped."""
    with _opened(path, "an IDX file") as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if packed else file
        if not is_idx(magic := stream.read(4)):
            raise ValueError("its first bytes are wrong")
        dtype, shape = np.dtype(_IDX_TYPES[magic[2]]), struct.unpack(f">{magic[3]}I", stream.read(4 * magic[3]))
        size = math.prod(shape) * dtype.itemsize
        data = _unpacked(stream, size) if packed else _mapped(file)[file.tell() :][:size]
        return data.view(dtype).reshape(shape)


def open_idx(images: Path) -> Dataset:
    """The labels are in the file whose name has "labels" and "idx1" for "images" and "idx3", if there is one."""
    labels = images.with_name(images.name.replace("images", "labels").replace("idx3", "idx1"))
    files = {SAMPLES: images, **({LABELS: labels} if labels != images and labels.exists() else {})}
    return from_arrays({name: read_idx(path) for name, path in files.items()}, *files.values())


def from_arrays(arrays: Mapping[str, Array], *files: Path) -> Dataset:
    """Each array has one row for each sample."""
    name = str(files[0])
    lengths = {len(array) if array.ndim else None for array in arrays.values()}
    if len(lengths) != 1 or (size := lengths.pop()) is None:
        shapes = ", ".join(f"{key} {show(array.shape)}" for key, array in arrays.items()) or "no array"
        raise DataError(f"{name}: each array must have one row for each sample, but it holds {shapes}")
    columns = {key: ArrayColumn(array) for key, array in arrays.items()}
    return Dataset(name, size, columns, files, lambda row: f"{name}, row {row}")
