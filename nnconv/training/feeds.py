"""Checking a batch against the graph that it is for."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nnconv.errors import DataError, suggestion
from nnconv.ir import Array, Batch, Shape
from nnconv.ir.plan import Objective
from nnconv.runtime.ports import Port


class Feeder:
    """Turns arrays by data name into arrays by graph input. Data that the graph does not read is ignored."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._ports = {
            x.name: Port(objective.data_names.get(x.name, x.name), x.shape, x.dtype) for x in objective.graph.inputs
        }

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """By data name."""
        return {self._ports[x.name].name: x.shape for x in self._objective.graph.inputs}

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Array]:
        return self.sized(batch)[0]

    def sized(self, batch: Mapping[str, Any]) -> tuple[dict[str, Array], int | None]:
        """Also gives the batch size, or None where no input depends on it."""
        if missing := [name for name in self.shapes if name not in batch]:
            given = [str(key) for key in batch]
            lacking = ", ".join(f"'{name}'{suggestion(name, given)}" for name in missing)
            raise DataError(f"the batch lacks {lacking}; it has {', '.join(given) or 'nothing'}")
        feeds = {name: port.conform(batch[port.name]) for name, port in self._ports.items()}
        inputs = self._objective.graph.inputs
        size = common_batch((self._ports[x.name].name, x.shape, feeds[x.name]) for x in inputs)
        for name, classes in self._objective.classes.items():
            if name in feeds:
                column = self._ports[name].name
                _check_labels(column, np.asarray(batch[column], np.float64), classes)
        return feeds, size


def common_batch(arrays: Iterable[tuple[str, Shape, Array]]) -> int | None:
    """The batch size that these named arrays have in common, given the shapes that they were fitted to."""
    sizes = [
        (name, size / dim.times)
        for name, shape, array in arrays
        for dim, size in zip(shape, array.shape, strict=False)
        if isinstance(dim, Batch)
    ]
    if not sizes:
        return None
    batch = sizes[0][1]
    if batch % 1 or any(size != batch for _, size in sizes):
        counts = ", ".join(f"{size:g} in '{name}'" for name, size in dict.fromkeys(sizes))
        raise DataError(f"the numbers of samples do not agree: {counts}")
    if not batch:
        raise DataError("the batch is empty")
    return int(batch)


def _check_labels(name: str, labels: Array, classes: int) -> None:
    valid = (labels >= 0) & (labels < classes)
    if not valid.all():
        place = np.unravel_index(valid.argmin(), valid.shape)
        problem = f"the label {labels[place]:g} lies outside the model's {classes} classes, 0 to {classes - 1}"
        raise DataError(f"'{name}', sample {place[0] if place else 0} of the batch: {problem}")
