"""Members of ZIP archives. Their names are never used as paths."""

import zipfile
from pathlib import Path
from typing import IO

from nnconv.errors import FileError, without_warnings


def open_archive(source: Path | IO[bytes]) -> zipfile.ZipFile:
    """Raises what ZipFile raises, and also for members that share their content, of which it only warns."""
    with without_warnings():
        archive = zipfile.ZipFile(source)
    if len({member.header_offset for member in archive.infolist()}) < len(archive.infolist()):
        archive.close()
        raise zipfile.BadZipFile("two of its members overlap")
    return archive


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: object) -> IO[bytes]:
    """Read it with a size. Without one, and with any method but deflate, zipfile unpacks past the declared size."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FileError(f"{name} is packed by a method other than deflate; unpack the archive and zip it again")
    return archive.open(member)
