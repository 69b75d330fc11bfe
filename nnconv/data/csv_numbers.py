"""The numbers in the cells of a CSV file, with a decimal point or comma."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnconv.errors import DataError
from nnconv.ir import Array

_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}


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
                row, column = fractions[0].tolist()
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
