"""The few calls to NVIDIA's driver that onnxruntime does not offer: a stream, page-locked memory, and queued copies."""

import ctypes
import math
import weakref
from ctypes import byref, c_size_t, c_void_p
from functools import cache
from typing import Any

import numpy as np

from nnconv.errors import DeviceError
from nnconv.ir import Array
from nnconv.runtime.devices import load_driver

_NON_BLOCKING = 1


class Driver:
    """Of the first GPU, in the context that onnxruntime uses. A thread calls `enter` before anything else."""

    def __init__(self) -> None:
        self._library = library = load_driver()
        device, self._context = ctypes.c_int(), c_void_p()
        self._function("cuDeviceGet")(byref(device), 0)
        self._function("cuDevicePrimaryCtxRetain")(byref(self._context), device)
        self._set_context, self._free = self._function("cuCtxSetCurrent"), library.cuMemFreeHost
        self._idle: list[int] = []
        copy = (c_void_p, c_void_p, c_size_t, c_void_p)
        self.upload = self._function("cuMemcpyHtoDAsync_v2", copy)
        """Takes the target, the source, their bytes and a stream."""
        self.download = self._function("cuMemcpyDtoHAsync_v2", copy)
        self.wait = self._function("cuStreamSynchronize", (c_void_p,))

    def enter(self) -> None:
        self._set_context(self._context)

    def stream(self, owner: object) -> int:
        """It is handed on once `owner` is gone, but never destroyed, as a session may outlive its owner."""
        try:
            stream = self._idle.pop()
        except IndexError:
            self._function("cuStreamCreate")(byref(handle := c_void_p()), _NON_BLOCKING)
            stream = handle.value or 0
        weakref.finalize(owner, self._idle.append, stream)
        return stream

    def pinned(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Host memory that the GPU reads and writes without the driver's own staging copy."""
        size, address = math.prod(shape) * dtype.itemsize, c_void_p()
        self._function("cuMemAllocHost_v2")(byref(address), c_size_t(max(size, 1)))
        memory = (ctypes.c_char * size).from_address(address.value or 0)
        weakref.finalize(memory, self._free, address).atexit = False
        return np.frombuffer(memoryview(memory), dtype).reshape(shape)

    def _function(self, name: str, parameters: Any = None) -> Any:
        def check(status: int) -> None:
            if status:
                raise DeviceError(f"{name} failed with CUDA error {status}")

        function = self._library[name]
        function.argtypes, function.restype = parameters, check
        return function


@cache
def driver() -> Driver:
    return Driver()
