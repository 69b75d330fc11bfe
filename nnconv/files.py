"""Reading and writing files, with errors that name the file."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nnconv import limits
from nnconv.errors import FileError

StrPath = str | os.PathLike[str]

_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp932", "cp1252"]


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn the block's operating-system errors into one that names `path`."""
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error


def decode(data: bytes, name: object) -> str:
    """The text in `data`, without its byte-order mark. `name` says where the bytes came from.

    The library samples one character only, so that its statistics tie and the first encoding that fits all the bytes
    wins. They would misread a file in which only a few names are Japanese.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match)[:16]:  # UTF-16 without its mark, or a binary file
        raise FileError(f"{name} is not text in UTF-8, UTF-16 with a byte-order mark, CP932 or Windows-1252")
    return str(match).replace("\ufeff", "").rstrip("\x1a")  # joining files leaves their marks, and on DOS a Ctrl-Z


def read_text(path: Path) -> str:
    with reading(path):
        limits.require_within(path.stat().st_size, limits.TEXT_BYTES, f"{path}: the size in bytes")
        return decode(path.read_bytes(), path)


@contextmanager
def atomic_write(target: StrPath) -> Iterator[BinaryIO]:
    """A stream whose content replaces `target` when the block ends, and vanishes if the block fails."""
    path = Path(os.path.realpath(target))
    scratch = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        if path.exists() and not path.is_file():
            raise FileError(f"cannot write {target}: it is not a regular file")
        try:
            with scratch.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if path.exists():
                scratch.chmod(path.stat().st_mode)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {target}: {error.strerror or error}") from error


@contextmanager
def output_folder(folder: Path) -> Iterator[None]:
    """Make `folder` for the block. If it is new and the block writes nothing, it goes again."""
    is_new = not os.path.lexists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror or error}") from error
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def refuse_overwrite(target: StrPath, sources: Iterable[StrPath]) -> None:
    """Fail if writing `target` would destroy one of the files that were read to make it."""
    if (written := _identity(target)) and written in map(_identity, sources):
        raise FileError(f"{target} is one of the files being read; choose another name for the output")


def _identity(path: StrPath) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a dataset may have millions of files)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
