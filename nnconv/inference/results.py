"""Writing a model's outputs batch by batch: as text, JSON, CSV or .npz."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from nnconv.data.arrays import Spool, write_arrays
from nnconv.data.console_csv import read_table
from nnconv.data.csv_numbers import with_decimal_points
from nnconv.data.csv_text import format_rows
from nnconv.data.dataset import Dataset
from nnconv.errors import DataError
from nnconv.inference.scores import are_probabilities, as_scores, class_names, top_classes
from nnconv.ir import Array, Metadata
from nnconv.ir.shape import show

_VALUES_SHOWN = 8


@dataclass(frozen=True)
class Result:
    """The outputs for some rows of a dataset."""

    dataset: Dataset
    rows: Array
    outputs: Mapping[str, Array]

    @property
    def names(self) -> list[str]:
        return [self.dataset.locate(row) for row in self.rows.tolist()]

    def by_sample(self) -> "Result":
        """With a row for each sample in every output."""
        for name, output in self.outputs.items():
            if output.shape[:1] != self.rows.shape:
                raise DataError(f"the output '{name}' {show(output.shape)} has no row for each sample; use -o FILE.npz")
        return self

    def labels(self, metadata: Metadata) -> Sequence[str]:
        return metadata.labels or self.dataset.labels


def _rankings(results: Iterable[Result], metadata: Metadata, top: int | None) -> Iterator[tuple[Result, Any]]:
    """Each result with, for each output that holds class scores, each sample's best (class, name, score)."""
    names: dict[str, list[str]] | None = None
    for result in map(Result.by_sample, results):
        vectors = {name: scores for name, y in result.outputs.items() if (scores := as_scores(y)) is not None}
        if names is None:
            labels = result.labels(metadata)
            names = {
                name: class_names(labels if len(labels) == n or are_probabilities(scores) else (), n)
                for name, scores in vectors.items()
                if (n := scores.shape[1]) > 1
                and (top or n == len(labels) or n > _VALUES_SHOWN or are_probabilities(scores))
            }
        ranked = {}
        for name, classes in names.items():
            best = top_classes(vectors[name], top or 5)
            pairs = zip(best.tolist(), _shortest(np.take_along_axis(vectors[name], best, 1)), strict=True)
            ranked[name] = [[(c, classes[c], score) for c, score in zip(*pair, strict=True)] for pair in pairs]
        yield result, ranked


def _shortest(values: Array) -> Any:
    """Nested lists for JSON: each number with no more digits than its type holds, and None for NaN and infinity."""
    if values.dtype.kind != "f":
        return values.tolist()
    return np.where(np.isfinite(values), values.astype(str).astype(np.float64), np.array(None)).tolist()


def text_lines(results: Iterable[Result], metadata: Metadata, top: int | None) -> Iterator[str]:
    """A line for each sample and output: its top classes, or else its first values."""
    for result, ranked in _rankings(results, metadata, top):
        lines = []
        for index, sample in enumerate(result.names):
            for name, output in result.outputs.items():
                if name in ranked:
                    text = ", ".join(f"{label} {_brief(score)}" for _, label, score in ranked[name][index])
                else:
                    values = output[index : index + 1].ravel()
                    text = " ".join(map(_brief, values[:_VALUES_SHOWN].tolist()))
                    text += f" ... {show(output.shape[1:])}" if values.size > _VALUES_SHOWN else ""
                lines.append(f"{sample}: {name}: {text}" if len(result.outputs) > 1 else f"{sample}: {text}")
        yield "\n".join(lines) + "\n"


def _brief(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "nan" if value is None else str(value)


def json_lines(results: Iterable[Result], metadata: Metadata, top: int | None) -> Iterator[str]:
    """One JSON array, with a line for each sample."""
    opening = "[\n"
    for result, ranked in _rankings(results, metadata, top):
        values = {name: _shortest(output) for name, output in result.outputs.items()}
        entries = [
            {
                "input": sample,
                "top": {
                    name: [{"class": c, "label": label, "score": score} for c, label, score in best[index]]
                    for name, best in ranked.items()
                },
                "outputs": {name: output[index] for name, output in values.items()},
            }
            for index, sample in enumerate(result.names)
        ]
        yield opening + ",\n".join(map(json.dumps, entries))
        opening = ",\n"
    yield "\n]\n"


def write_csv(results: Iterable[Result], metadata: Metadata, stream: BinaryIO) -> None:
    """A dataset CSV's own cells, or else the sample's name; then every value of every output."""
    header = None
    for _, group in itertools.groupby(map(Result.by_sample, results), lambda result: id(result.dataset)):
        first = next(group)
        titles, rows = read_table(first.dataset.table) if first.dataset.table else (["input"], None)
        titles += _titles(first, metadata, captions=rows is None)
        if header is None:
            stream.write(format_rows([header := titles]))
        if titles != header:
            raise DataError(f"{first.dataset.name} has other columns than the inputs before it; run it on its own")
        for result in itertools.chain([first], group):
            count = len(result.rows)
            if rows is None:
                cells = [[name] for name in result.names]
            else:
                cells = [with_decimal_points(titles, row) for _, row in itertools.islice(rows, count)]
            _require_alike(first.outputs, result)
            values = np.hstack([output.reshape(count, -1).astype(str) for output in result.outputs.values()])
            stream.write(format_rows(map(list.__add__, cells, values.tolist())))


def _titles(result: Result, metadata: Metadata, captions: bool) -> list[str]:
    titles, labels = [], result.labels(metadata)
    for name, output in result.outputs.items():
        column, width = metadata.data_names.get(name, name), output[:1].size
        ends = [f":{label}" for label in labels] if captions and len(labels) == width else [""] * width
        titles += [column] if width == 1 else [f"{column}__{index}{end}" for index, end in enumerate(ends)]
    return titles


def _require_alike(first: Mapping[str, Array], result: Result) -> None:
    for name, output in result.outputs.items():
        if output.shape[1:] != first[name].shape[1:]:
            shapes = f"{show(output.shape[1:])}, but {show(first[name].shape[1:])} before"
            raise DataError(f"{result.names[0]}: the output '{name}' has the shape {shapes}; --json can hold both")


def write_npz(results: Iterable[Result], stream: BinaryIO, list_files: bool) -> None:
    """An array for each output. With `list_files`, `files` names the image of each row."""
    first: Mapping[str, Array] = {}
    spools: dict[str, Spool] = {}
    texts: dict[str, list[Any]] = {}
    rows = batches = 0
    for result in results:
        if batches:
            _require_alike(first, result.by_sample())
        first, rows, batches = first or result.outputs, rows + len(result.rows), batches + 1
        for name, output in result.outputs.items():
            if output.dtype.hasobject:
                texts.setdefault(name, []).extend(output.tolist())
            else:
                (spools.get(name) or spools.setdefault(name, Spool())).write(output.tobytes())
        if list_files and "files" not in first:
            texts.setdefault("files", []).extend(result.names)
    arrays = {name: np.array(values) for name, values in texts.items()}
    for name, spool in spools.items():
        shape = first[name].shape if batches == 1 else (rows, *first[name].shape[1:])
        arrays[name] = spool.finish().view(first[name].dtype).reshape(shape)
    write_arrays({name: arrays[name] for name in [*first, *texts]}, stream)
