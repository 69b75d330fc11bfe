"""Reading .nnp archives and their members, also as files of their own."""

import io
import math
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from nnconv import limits
from nnconv.archives import open_archive, open_member
from nnconv.errors import FileError
from nnconv.files import decode, read_text, reading
from nnconv.importers.nnabla.schema import Description, Message
from nnconv.importers.nnabla.source import Source
from nnconv.importers.nnabla.text import parse_text
from nnconv.ir import Array, Origin

_TEXT_SUFFIXES = (".nntxt", ".prototxt")
_MEMBER_SUFFIXES = (*_TEXT_SUFFIXES, ".protobuf", ".h5")
_NAMED_BLOCKS = ("network", "dataset", "optimizer", "monitor", "executor")
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19\x1b-\x1f]")


def read_source(path: Path) -> Source:
    """Read an archive, or a text, binary or HDF5 file. The content tells which it is."""
    contents = _Contents()
    with reading(path):
        with path.open("rb") as stream:
            head = stream.read(4096)
        if head.startswith(b"PK"):
            _read_archive(path, contents)
        elif head.startswith(b"\x89HDF"):
            contents.add_hdf5(path, path)
        elif _CONTROL_BYTE.search(head) and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
            limits.require_within(path.stat().st_size, limits.PARAMETER_BYTES, f"{path}: the size in bytes")
            contents.add_binary(path.read_bytes(), str(path))
        else:
            contents.add_text(read_text(path), str(path))
    return Source(path, contents.description, contents.stored, contents.origins)


def read_weights(path: Path) -> dict[str, Array]:
    """The parameters in any file that `read_source` reads."""
    if not (stored := dict(read_source(path).stored)):
        raise FileError(f"{path} holds no weights")
    return stored


class _Contents:
    """What has been read so far. Later files add to earlier ones, and a repeated block counts once."""

    def __init__(self) -> None:
        self.description = Description()
        self.stored: dict[str, Array] = {}
        self.origins: dict[tuple[str, str], Origin] = {}
        self._named: dict[tuple[str, str], Message] = {}

    def add_text(self, text: str, file: str) -> None:
        description, lines = parse_text(text, file)
        functions = ((network.name, function) for network in description.network for function in network.function)
        for (network, function), line in zip(functions, lines, strict=False):
            self.origins.setdefault((network, function.name), Origin(function.name, function.type, file, line, network))
        self._add(description, file)

    def add_binary(self, data: bytes, file: str) -> None:
        try:
            description = Description.FromString(data)
        except DecodeError as error:
            raise FileError(f"{file} is a truncated or damaged NNabla file") from error
        self._add(description, file)

    def add_hdf5(self, file: Path | BinaryIO, name: object) -> None:
        from nnconv.importers.nnabla.hdf5 import read_hdf5

        self.stored |= read_hdf5(file, name)

    def _add(self, description: Message, file: str) -> None:
        stored: dict[str, Array] = {}
        for parameter in description.parameter:
            name = parameter.variable_name
            array = _array(parameter, f"{file}: parameter {name!r}")
            if name in stored and not np.array_equal(stored[name], array, equal_nan=True):
                raise FileError(f"{file} has two different parameters named {name!r}; delete or rename one")
            stored[name] = array
        self.stored |= stored
        description.ClearField("parameter")
        for kind in _NAMED_BLOCKS:
            for block in getattr(description, kind):
                first = self._named.setdefault((kind, block.name), block)
                if first is block:
                    getattr(self.description, kind).append(block)
                elif first != block:
                    raise FileError(f"{file} has a second, different {kind} named {block.name!r}; delete or rename one")
            description.ClearField(kind)
        self.description.MergeFrom(description)


def _array(parameter: Message, what: str) -> Array:
    shape, count = tuple(parameter.shape.dim), len(parameter.data)
    if len(shape) > 32 or min(shape, default=1) < 1 or math.prod(shape) != count:
        raise FileError(f"{what} has the shape {shape[:32]}, but {count} value(s)")
    # With the other fields gone, the message ends in its packed floats: far quicker than reading them one by one.
    parameter.DiscardUnknownFields()
    parameter.ClearField("need_grad")
    packed = parameter.SerializeToString()
    return np.frombuffer(packed, "<f4", offset=len(packed) - 4 * count).reshape(shape).copy()


def _read_archive(path: Path, contents: _Contents) -> None:
    """A member's extension says what it is. Its name is never used as a path."""
    try:
        with open_archive(path) as archive:
            members = [member for member in archive.infolist() if _suffix(member) in _MEMBER_SUFFIXES]
            total = sum(member.file_size for member in members)
            limits.require_within(total, limits.UNPACKED_BYTES, f"{path}: the unpacked size in bytes")
            for member in members:
                _read_member(archive, member, f"{path}/{member.filename}", contents)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise FileError(f"{path} is a truncated or damaged ZIP archive: {error}") from error


def _suffix(member: zipfile.ZipInfo) -> str:
    name = member.filename.rpartition("/")[2]
    return "" if name.startswith("._") else PurePosixPath(name).suffix.lower()  # macOS adds `._*` files


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, contents: _Contents) -> None:
    suffix = _suffix(member)
    if suffix in _TEXT_SUFFIXES:
        limits.require_within(member.file_size, limits.TEXT_BYTES, f"{name}: the size in bytes")
    with open_member(archive, member, name) as stream:
        data = stream.read(member.file_size)
    if suffix in _TEXT_SUFFIXES:
        contents.add_text(decode(data, name), name)
    elif suffix == ".h5":
        contents.add_hdf5(io.BytesIO(data), name)
    else:
        contents.add_binary(data, name)
