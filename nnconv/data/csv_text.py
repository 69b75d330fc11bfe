"""The text of CSV files: reading it as people and spreadsheets save it, and writing it safely."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from nnconv import limits
from nnconv.data.csv_numbers import is_number
from nnconv.errors import DataError
from nnconv.files import decode, read_text, reading

Row = tuple[int, list[str]]
"""A line number and the cells."""

_PIECE_BYTES = 2**22
_DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cut_lines(text: str) -> Iterable[str]:
    """At CR, LF and CRLF only, unlike str.splitlines; and in a quarter of the memory that io.StringIO takes."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")


def _pieces(path: Path) -> Iterator[bytes]:
    """The file in runs of whole lines."""
    with reading(path), path.open("rb") as stream:
        while piece := stream.read(_PIECE_BYTES) + stream.readline(limits.TEXT_BYTES):
            yield piece


def _lines(path: Path) -> Iterator[str]:
    """Decoding takes three times the memory of its bytes, so a large file goes piece by piece if it can, or must.

    It can if the first piece alone bears on the encoding, as in a table of numbers under any header.
    """
    with reading(path):
        size = path.stat().st_size
    rest = itertools.islice(_pieces(path), 1, None)
    if size > limits.TEXT_BYTES or (size > _PIECE_BYTES and all(p.isascii() and b"\0" not in p for p in rest)):
        for piece in _pieces(path):
            yield from _cut_lines(decode(piece, path))
    else:
        yield from _cut_lines(read_text(path))


def _split(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise DataError(f"{path}, line {reader.line_num}: {error}; is a quote left open?") from error


def read_rows(path: Path) -> Iterator[Row]:
    """The rows that are not empty, without empty cells at their ends."""
    lines = _lines(path)
    head = list(itertools.islice(lines, 100))

    def likelihood(delimiter: str) -> tuple[int, bool]:
        """How many rows it cuts into the commonest number of cells. In a tie, commas are decimal marks."""
        widths = [width for _, cells in _split(head, delimiter, path) if (width := len(cells)) > 1]
        return max(map(widths.count, widths), default=0), bool(widths) and delimiter != ","

    yield from _split(itertools.chain(head, lines), max(_DELIMITERS, key=likelihood), path)


def _written(cell: str) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) and not is_number(cell) else cell


def format_rows(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_written, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
