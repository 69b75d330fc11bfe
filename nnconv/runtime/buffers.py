"""Tensors that stay on a device, and the traffic to and from them."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import onnxruntime

from nnconv.cores import usable_cores
from nnconv.errors import DeviceError
from nnconv.ir import Array
from nnconv.ir.shape import show
from nnconv.runtime.driver import driver

_PIECE = 2 << 20
"""Bytes that one thread copies to page-locked memory, while the GPU fetches earlier pieces."""
_MOST_COPIERS = 8


class Buffer:
    """A tensor at a fixed address on a device."""

    def __init__(self, shape: tuple[int, ...], device: str, dtype: str = "float32") -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        try:
            self.value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(shape), self.dtype.type, device)
        except Exception as error:  # onnxruntime's exceptions share no base class
            raise DeviceError(f"the {device} device has no room for a tensor of shape {show(shape)}") from error
        self.address: int = self.value.data_ptr()

    def read(self) -> Array:
        return np.array(self.value.numpy())

    def write(self, array: Array) -> None:
        self.value.update_inplace(np.ascontiguousarray(array, self.dtype))


class Queue:
    """Writes, runs and reads, which take effect in that order. On the CPU each is done when it returns."""

    stream: int | None = None

    @staticmethod
    def on(device: str) -> "Queue":
        return _GpuQueue() if device == "cuda" else Queue()

    def write(self, buffers: Mapping[str, Buffer], arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            buffers[name].write(array)

    def read(self, buffers: Mapping[str, Buffer]) -> dict[str, Array]:
        return {name: buffer.read() for name, buffer in buffers.items()}

    def wait(self) -> None:
        """Until all that was queued is done."""


class _GpuQueue(Queue):
    """Only a read waits for the GPU. Each buffer has a page-locked twin, through which its content travels."""

    def __init__(self) -> None:
        self._driver = driver()
        self._driver.enter()
        self.stream = self._driver.stream(self)
        self._twins: dict[Buffer, tuple[Array, int]] = {}
        self._is_busy = False

    def write(self, buffers: Mapping[str, Buffer], arrays: Mapping[str, Array]) -> None:
        self._driver.enter()
        if self._is_busy:  # a run was interrupted, and its twins may still be read
            self.wait()
        self._is_busy = True
        for name, array in arrays.items():
            twin, address = self._twin(buffer := buffers[name])
            if twin.nbytes <= 2 * _PIECE:
                twin[...] = array
                self._driver.upload(buffer.address, address, twin.nbytes, self.stream)
                continue
            for start, size in _copy_pieces(twin, array):
                self._driver.upload(buffer.address + start, address + start, size, self.stream)

    def read(self, buffers: Mapping[str, Buffer]) -> dict[str, Array]:
        twins = {}
        for name, buffer in buffers.items():
            twins[name], address = self._twin(buffer)
            self._driver.download(address, buffer.address, twins[name].nbytes, self.stream)
        self.wait()
        return {name: _copied(twin) for name, twin in twins.items()}

    def wait(self) -> None:
        self._driver.wait(self.stream)
        self._is_busy = False

    def _twin(self, buffer: Buffer) -> tuple[Array, int]:
        if buffer not in self._twins:
            twin = self._driver.pinned(buffer.shape, buffer.dtype)
            self._twins[buffer] = twin, twin.ctypes.data
        return self._twins[buffer]


def _copied(array: Array) -> Array:
    if array.nbytes <= 2 * _PIECE:
        return array.copy()
    list(_copy_pieces(copy := np.empty_like(array), array))
    return copy


def _copy_pieces(target: Array, source: Array) -> Iterator[tuple[int, int]]:
    """Each piece's start and size in bytes, once it has arrived. `target` is contiguous."""
    flat, values, step = target.reshape(-1), source.reshape(-1), _PIECE // target.itemsize

    def copy(first: int) -> tuple[int, int]:
        np.copyto(piece := flat[first : first + step], values[first : first + step], "unsafe")
        return first * flat.itemsize, piece.nbytes

    return _copiers().map(copy, range(0, flat.size, step))


@cache
def _copiers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(len(usable_cores()), _MOST_COPIERS))
