"""The tensors that training changes, on the device.

Each has two buffers. A step reads one and writes the other, and they change roles only once the step has succeeded.
So no write can overtake a reader of the old value, and a run that fails has changed nothing.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from nnconv.ir import Array, Shape
from nnconv.ir.shape import static
from nnconv.runtime.buffers import Buffer
from nnconv.training.graph.layouts import Layout


def fit_rows(array: Array, shape: Shape) -> Array:
    """`array` as float32. One with a row for each sample is cut or repeated to suit another batch size."""
    array = np.asarray(array, np.float32)
    return array if array.shape == shape else np.resize(array, static(shape))


class State:
    def __init__(self, arrays: Mapping[str, Array], layouts: Mapping[str, Layout], device: str) -> None:
        """`arrays`, and those that `read` gives, are in the source's layouts."""
        self._layouts, self._device = layouts, device
        self._bits = {key: 1 << index for index, key in enumerate(arrays)}
        self._pairs: dict[tuple[str, tuple[int, ...]], tuple[Buffer, Buffer]] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.sides = 0
        """Has a bit set for each tensor that is in its second buffer."""
        for key, array in arrays.items():
            self._write(key, layouts[key].store_array(array) if key in layouts else array)

    def __contains__(self, key: str) -> bool:
        return key in self._bits

    def mask(self, keys: Iterable[str]) -> int:
        return sum(self._bits[key] for key in set(keys))

    def current(self, key: str) -> Buffer:
        return self._pairs[key, self._shapes[key]][bool(self.sides & self._bits[key])]

    def next(self, key: str) -> Buffer:
        return self._pairs[key, self._shapes[key]][not self.sides & self._bits[key]]

    def read(self) -> dict[str, Array]:
        arrays = {key: self.current(key).read() for key in self._bits}
        return arrays | {
            key: np.array(layout.restore_array(arrays[key]), order="C") for key, layout in self._layouts.items()
        }

    def fit(self, key: str, shape: tuple[int, ...]) -> None:
        """Make a tensor with a row for each sample suit the batch at hand."""
        if self._shapes[key] != shape:
            self._write(key, fit_rows(self.current(key).read(), shape))

    def _write(self, key: str, array: Array) -> None:
        shape = self._shapes[key] = np.shape(array)
        if (key, shape) not in self._pairs:
            self._pairs[key, shape] = (Buffer(shape, self._device), Buffer(shape, self._device))
        self.current(key).write(array)
