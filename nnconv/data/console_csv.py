"""Neural Network Console's dataset CSV: a header of `name[__index][:caption]` cells, then one sample a row."""

import itertools
import logging
import operator
import re
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from nnconv.data.arrays import Spool
from nnconv.data.cells import file_column, names_file
from nnconv.data.csv_numbers import Numbers, is_number
from nnconv.data.csv_text import Row, read_rows
from nnconv.data.dataset import ArrayColumn, Column, Dataset
from nnconv.data.paths import find_file
from nnconv.errors import DataError

_CELLS_AT_ONCE = 2**16
_FAULTS_SHOWN = 10
_SPREADSHEET_ERROR = re.compile(r"#(N/?[ADVB]|[^\sa-z]+[!?]|##+)")
"""#N/A, #DIV/0!, #NAME? and their translations, or a number that did not fit its column."""

_log = logging.getLogger(__name__)


def read_table(path: Path) -> tuple[list[str], Iterator[Row]]:
    """The header, and the samples' rows with as many cells. Titles, comments and repeated headers are left out."""
    rows = read_rows(path)
    head = list(itertools.islice(rows, 100))
    start = _find_header(head, path)
    header = head[start][1]

    def samples() -> Iterator[Row]:
        for line, cells in itertools.chain(head[start + 1 :], rows):
            if cells == header or (cells[0].lstrip().startswith("#") and not _is_sample(cells, header, path)):
                continue
            if len(cells) > len(header):
                raise DataError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(header)}")
            yield line, cells + [""] * (len(header) - len(cells))

    return [cell.strip() for cell in header], samples()


def _is_sample(cells: Sequence[str], header: Sequence[str], path: Path) -> bool:
    """Whether a row that starts with # is no comment: that is its remark, a spreadsheet's error or its file's name."""
    first = cells[0].strip()
    if header[0].lstrip().startswith("#"):
        return _has_data(cells[1:])
    is_error = _SPREADSHEET_ERROR.fullmatch(first) and len(cells) == len(header)
    return bool(is_error or (names_file(first) and find_file(first, path.parent)))


def _has_data(cells: Sequence[str]) -> bool:
    return any(is_number(cell) or names_file(cell) for cell in cells)


def _find_header(rows: Sequence[Row], path: Path) -> int:
    """The last row of names above the data, among those that are as wide as the data."""
    is_data = [_has_data(cells) for _, cells in rows]
    widths = [len(cells) for (_, cells), data in zip(rows, is_data, strict=True) if data]
    if not widths:
        raise DataError(f"{path} holds no samples: a dataset has a header, then rows of numbers or file names")
    width = max(widths[::-1], key=widths.count)
    header = None
    for index, (_, cells) in enumerate(rows):
        is_wide = len(cells) >= width and not all(cell.lstrip().startswith("#") for cell in cells)
        if is_wide and is_data[index] and header is not None:
            break
        if is_wide and not is_data[index]:
            header = index
            if any("__" in cell for cell in cells):
                break
    if header is None:
        raise DataError(f"{path} has no header that names its {width} column(s), such as x__0,x__1,y")
    return header


def _variables(header: Sequence[str], path: Path) -> dict[str, list[int]]:
    """The positions of each variable's cells. A vector is filled in column order, whatever its indices say."""
    positions: dict[str, list[int]] = {}
    indices: dict[str, list[int]] = {}
    for position, cell in enumerate(header):
        name, is_vector, index = cell.partition(":")[0].partition("__")
        if (name := name.strip()) and not name.startswith("#"):
            if name in positions and not is_vector:
                raise DataError(f"{path}: two columns are named '{name}'; a vector's are {name}__0, {name}__1, ...")
            positions.setdefault(name, []).append(position)
            indices.setdefault(name, []).extend(map(int, re.findall("^[0-9]{1,9}", index)))
    for name in (name for name, numbers in indices.items() if numbers != sorted(numbers)):
        _log.warning("%s: %s is filled in column order, as in the console, though its indices differ", path, name)
    return positions


class _Faulty(Column):
    def __init__(self, problem: str) -> None:
        self._problem = problem

    def require_readable(self) -> None:
        raise DataError(self._problem)

    def shape(self) -> tuple[int, ...]:
        raise DataError(self._problem)


class _Vector:
    """Gathers the numbers of one variable."""

    def __init__(self, path: Path, header: Sequence[str], positions: Sequence[int], numbers: Numbers) -> None:
        self._path, self._numbers = path, numbers
        self._titles = [header[position] for position in positions]
        is_run = positions[-1] - positions[0] == len(positions) - 1
        self._pick = operator.itemgetter(*([slice(positions[0], positions[-1] + 1)] if is_run else positions))
        self._spool = Spool()
        self._faults: list[str] = []
        self._fault_count = 0

    def add(self, lines: Sequence[int], rows: Sequence[list[str]]) -> None:
        cells = list(map(self._pick, rows))
        values = self._numbers.parse(lines, cells)
        self._spool.write(values.data)
        faults = np.argwhere(np.isnan(values))
        self._fault_count += len(faults)
        for row, column in faults[: _FAULTS_SHOWN - len(self._faults)].tolist():
            cell = cells[row][column].strip()
            problem = f"holds '{cell[:40]}', which is not a number" if cell else "is empty"
            self._faults.append(f"{self._path}, line {lines[row]}: '{self._titles[column]}' {problem}")

    def finish(self) -> Column:
        values = self._spool.finish().view(np.float32).reshape(-1, len(self._titles))
        if more := self._fault_count - len(self._faults):
            self._faults.append(f"and {more:,} more such cells")
        return _Faulty("\n  ".join(self._faults)) if self._faults else ArrayColumn(values, "samples")


def open_csv(path: Path) -> Dataset:
    header, rows = read_table(path)
    chunks = itertools.batched(rows, 1 + _CELLS_AT_ONCE // len(header))
    first = next(chunks, None)
    if first is None:
        raise DataError(f"{path} holds no samples below its header")
    numbers = Numbers(path)
    variables = _variables(header, path)
    file_names: dict[str, list[str]] = {
        name: [] for name, at in variables.items() if len(at) == 1 and any(names_file(row[at[0]]) for _, row in first)
    }
    vectors = {name: _Vector(path, header, at, numbers) for name, at in variables.items() if name not in file_names}
    lines = array("q")
    for chunk in itertools.chain([first], chunks):
        chunk_lines, cells = zip(*chunk, strict=True)
        lines.extend(chunk_lines)
        for vector in vectors.values():
            vector.add(chunk_lines, cells)
        for name, names in file_names.items():
            names.extend(row[variables[name][0]] for row in cells)
    numbers.require_unambiguous()
    columns = {
        name: vectors[name].finish() if name in vectors else file_column(file_names[name], path.parent)
        for name in variables
    }

    def locate(row: int) -> str:
        named = ", ".join(names[row].strip() for names in file_names.values())
        return f"{path}, line {lines[row]}" + (f" ({named})" if named else "")

    def cell_files() -> Iterator[Path]:
        return filter(None, (find_file(cell, path.parent) for names in file_names.values() for cell in names))

    return Dataset(str(path), len(lines), columns, [path], locate, table=path, cell_files=cell_files)
