"""Reading cuda-convnet's pickles as data: only arrays and plain containers are built, and nothing is called."""

import codecs
import gzip
import itertools
import math
import pickle
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from nnconv import limits
from nnconv.archives import open_archive, open_member
from nnconv.errors import Error, FileError
from nnconv.files import decode, reading

_CHUNK = 2**26
_MOST_NESTED = 32
_TYPE_CODE = re.compile(r"[<>|=]?[A-Zb-z]\d+")
_ESCAPED = re.compile(rb"""(?:[^\\]++|\\[\\'"nrtx0-3])*+""")

PICKLE_STARTS = (b"\x80", b"(dp", b"}q")


class Record:
    """Stands in for cuda-convnet's option classes: an object with attributes and no behaviour."""


class _Fields(dict[Any, Any]):
    """A dict that does not print its content: each layer of a checkpoint holds all the layers below it."""

    def __repr__(self) -> str:
        return "{...}"


class _Type:
    """Stands in for numpy.dtype, whose own __setstate__ can be made to read bytes as pointers."""

    def __init__(self, code: str, *flags: object) -> None:
        if not _TYPE_CODE.fullmatch(code):
            raise pickle.UnpicklingError(f"it holds an array of type {code!r}")
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSU":
            raise pickle.UnpicklingError(f"it holds an array of type {self.dtype}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray[Any, Any]):
    """An array that accepts only a `_Type`, and only as many bytes as its shape needs."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, fortran, data = state[-4:]
        data = _bytes(data)
        if len(data) != math.prod(shape) * kind.dtype.itemsize:
            raise pickle.UnpicklingError("an array's size does not match its shape")
        super().__setstate__((1, shape, np.dtype(kind.dtype.str), fortran, data))


def _bytes(data: Any, encoding: str = "latin1") -> bytes:
    return data.encode("latin1") if isinstance(data, str) else memoryview(data).tobytes()


def _from_buffer(data: Any, kind: _Type, shape: tuple[int, ...], order: Any) -> Any:
    return np.frombuffer(_bytes(data), kind.dtype.str).reshape(shape, order=order)


_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): Record,  # only ever an argument of _reconstruct
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0).view(_Array),
    ("numpy.core.multiarray", "scalar"): lambda kind, data: _from_buffer(data, kind, (), "C").item(),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): _bytes,
    ("__builtin__", "set"): set,
    ("builtins", "set"): set,
    ("collections", "OrderedDict"): _Fields,
}


class _Source:
    """A stream that takes no more memory than it really holds, and ends at the limits."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, path: Path) -> None:
        self._stream, self._path = stream, path
        self.bytes = self._fields = 0

    def read(self, size: int) -> bytes:
        if size <= _CHUNK:
            return self._counted(self._stream.read(size))
        self._require_room(size)
        chunks = (self.read(min(_CHUNK, size - start)) for start in range(0, size, _CHUNK))
        return b"".join(itertools.takewhile(bool, chunks))

    def readline(self) -> bytes:
        return self._counted(self._stream.readline(limits.UNPACKED_BYTES + 1 - self.bytes))

    def _counted(self, data: bytes) -> bytes:
        self.bytes += len(data)
        self._fields += 1
        if self._fields > limits.PICKLE_FIELDS or self.bytes > limits.UNPACKED_BYTES:
            self._require_room(0)
        return data

    def _require_room(self, size: int) -> None:
        limits.require_within(self._fields, limits.PICKLE_FIELDS, f"{self._path}: the number of its fields")
        limits.require_within(self.bytes + size, limits.UNPACKED_BYTES, f"{self._path}: the unpacked size in bytes")


class _Unpickler(pickle._Unpickler):
    """The unpickler in Python. The one in C allocates as much as a few bytes tell it to.

    A pickle can also refer to one object many times, so that hashing, printing or copying the whole never ends.
    So whatever can be reached through lists and tuples is weighed against the size of the file.
    """

    def __init__(self, source: _Source) -> None:
        super().__init__(source, encoding="latin1")
        self._source = source
        self._lists: list[list[Any]] = []
        self._weight = 0

    def find_class(self, module: str, name: str) -> Any:
        if module in ("options", "python_util.options") and "Option" in name:
            return type("Record", (Record,), {})  # a class of its own, as a pickle can set attributes on it
        allowed = _ALLOWED.get((module.replace("numpy._core", "numpy.core"), name))
        if allowed is None:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and nnconv runs no code from a file")
        return lambda *arguments: allowed(*arguments)

    def load(self) -> Any:
        checks: list[tuple[bytes, Callable[[Any], Any]]] = [
            (pickle.GET + pickle.BINGET + pickle.LONG_BINGET + pickle.DUP, self._weigh),
            (pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3, self._weigh),
            (pickle.LIST + pickle.EMPTY_LIST, self._weigh_later),
            (pickle.DICT + pickle.EMPTY_DICT, _Fields),
        ]
        plain = pickle._Unpickler.dispatch
        checked = {code: _then(plain[code], check) for codes, check in checks for code in codes}
        replaced = {pickle.BYTEARRAY8[0]: plain[pickle.BINBYTES8[0]], pickle.STRING[0]: _load_string}
        vars(self)["dispatch"] = {**plain, **checked, **replaced}
        content = super().load()
        vars(self)["memo"].clear()  # it holds a second copy of each array, and `dispatch` keeps this object alive
        for items in self._lists:
            self._weigh(items)
        return content

    def _weigh_later(self, items: list[Any]) -> list[Any]:
        self._lists.append(items)
        return items

    def _weigh(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, list | tuple | set | frozenset):
            self._weight += 1 + len(value)
            if depth > _MOST_NESTED:
                raise pickle.UnpicklingError(f"its lists nest deeper than the limit of {_MOST_NESTED}")
            for item in value:
                if type(item) not in (int, float):
                    self._weigh(item, depth + 1)
        elif isinstance(value, str | bytes | np.ndarray):
            self._weight += (value.nbytes if isinstance(value, np.ndarray) else len(value)) // 64
        if self._weight > 8 * self._source.bytes + 100_000:
            raise pickle.UnpicklingError("it repeats its own content beyond the limit")
        return value


def _load_string(unpickler: Any) -> None:
    """A quoted string of Python 2. pickle's own reader only warns of an escape that Python never writes."""
    line = unpickler.readline()[:-1]
    if len(line) < 2 or line[:1] + line[-1:] not in (b"''", b'""') or not _ESCAPED.fullmatch(line[1:-1]):
        raise pickle.UnpicklingError("a string in it is damaged")
    unpickler.append(codecs.escape_decode(line[1:-1])[0].decode("latin1"))


def _then(step: Callable[[Any], None], check: Callable[[Any], Any]) -> Callable[[Any], None]:
    """An instruction of the unpickler, whose result passes through `check`."""

    def checked(unpickler: Any) -> None:
        step(unpickler)
        unpickler.stack[-1] = check(unpickler.stack[-1])

    return checked


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    with path.open("rb") as stream:
        magic = stream.peek(2)[:2]
        if magic == b"PK":
            with open_archive(stream) as archive:
                member = archive.getinfo("data")
                limits.require_within(member.file_size, limits.UNPACKED_BYTES, f"{path}: the unpacked size in bytes")
                yield open_member(archive, member, path)
        elif magic == b"\x1f\x8b":
            yield gzip.GzipFile(fileobj=stream)
        else:
            yield stream


def is_pickle(path: Path) -> bool:
    """Whether the file starts as a pickle, or as an archive that may hold one."""
    with reading(path), path.open("rb") as stream:
        return stream.read(3).startswith((*PICKLE_STARTS, b"\x1f\x8b", b"PK\x03"))


def read_pickle(path: Path) -> Any:
    """The content of a plain, zipped or gzipped pickle. Python 2 strings arrive as Latin-1: see `text`."""
    with reading(path):
        path.open("rb").close()
    try:
        with _unpacked(path) as stream:
            return _Unpickler(_Source(stream, path)).load()
    except Error:
        raise
    except (EOFError, struct.error, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(f"{path} is truncated or damaged: {str(error) or 'it ends too early'}") from error
    except Exception as error:  # a damaged pickle can raise any exception
        cause = str(error)[:200] if isinstance(error, pickle.UnpicklingError) else f"it is damaged ({error!r:.200})"
        raise FileError(f"{path} is not a readable cuda-convnet file: {cause}") from error


def text(value: object) -> str:
    """A name from a pickle. Python 2 stored the bytes of the user's own file."""
    if isinstance(value, bytes):
        return decode(value, repr(value))
    name = str(value).encode(errors="replace").decode()
    return name if name.isascii() or max(name) > "\xff" else decode(name.encode("latin1"), repr(name))
