"""The text of CSV files: reading it as people and spreadsheets save it, and writing it safely."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from nnconv import limits
from nnconv.errors import DataError
from nnconv.files import decode, read_text, reading
from nnconv.ir import Array

Row = tuple[int, list[str]]
"""A line number and the cells."""

_PIECE_BYTES = 2**22
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}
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


def _plain(cell: str) -> str:
    """Japanese input methods type digits and signs at full width."""
    return (cell if cell.isascii() else cell.translate(_FULL_WIDTH)).strip()


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_plain(cell)) is not None


class Numbers:
    """Reads the numbers of one file, whose decimal mark is either the point or the comma."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: dict[str, str] = {}
        """Where each kind of spelling was first seen."""

    def parse(self, lines: Sequence[int], rows: Sequence[Sequence[str]]) -> Array:
        """A matrix that has NaN for each cell that is not a finite number."""
        try:
            with np.errstate(over="ignore"):
                values = np.fromiter(map(float, itertools.chain(*rows)), np.float32).reshape(len(rows), -1)
            if "point" not in self._first and (fractions := np.argwhere(values != np.floor(values))).size:
                row, column = fractions[0]
                self._number(lines[row], rows[row][column])
        except ValueError:
            numbers = [[self._number(line, cell) for cell in cells] for line, cells in zip(lines, rows, strict=True)]
            with np.errstate(over="ignore"):
                values = np.array(numbers, np.float32)
        values[np.isinf(values)] = np.nan
        return values

    def _number(self, line: int, cell: str) -> float:
        if not is_number(cell := _plain(cell)):
            return np.nan
        if "," in cell or "." in cell:
            kind = "point" if "." in cell else "grouped" if _GROUPED.fullmatch(cell) else "comma"
            self._first.setdefault(kind, f"'{cell}' on line {line}")
        return float(cell.replace(",", "."))

    def require_unambiguous(self) -> None:
        comma = self._first.get("comma") or self._first.get("grouped")
        advice = "save the numbers with one decimal mark and no thousands separator"
        if comma and "point" in self._first:
            raise DataError(f"{self._path} has both {self._first['point']} and {comma}; {advice}")
        if comma and "comma" not in self._first:
            raise DataError(f"{self._path}: the comma in {comma} may mark decimals or thousands; {advice}")


def with_decimal_points(titles: Sequence[str], cells: Sequence[str]) -> list[str]:
    """A dataset's row with its decimal commas replaced. A comment column holds text, whatever that looks like."""
    return [
        cell.replace(",", ".") if "," in cell and is_number(cell) and not title.lstrip().startswith("#") else cell
        for title, cell in zip(titles, cells, strict=False)
    ]


def _written(cell: str) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) and not is_number(cell) else cell


def format_rows(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_written, row) for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
