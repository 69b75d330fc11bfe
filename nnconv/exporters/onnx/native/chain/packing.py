"""Weights in the layouts that a chain's kernels read."""

import numpy as np

from nnconv.ir import Array, Constant


class Constants:
    """The parts of one array. Each begins a cache line, and is held once however many stages read it."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._places: dict[tuple[str, Constant], int] = {}
        self.parts: list[Array] = []
        self.floats = 0

    def place(self, kind: str, value: Constant) -> int:
        if (kind, value) not in self._places:
            self._places[kind, value] = self.floats
            self.parts.append(_filled(_packed(kind, value.array, self._lanes).ravel(), 16))
            self.floats += self.parts[-1].size
        return self._places[kind, value]


def _packed(kind: str, w: Array, lanes: int) -> Array:
    """For a stage of this kind, or else as the operand of a step."""
    match kind:
        case "Conv":
            return _panels(w.transpose(2, 3, 1, 0), lanes)
        case "LocalConv":
            return _panels(w.transpose(0, 1, 3, 4, 2, 5), lanes)
        case "SignConv":
            return _panels(_words(w), lanes).view(np.float32)
        case "Depthwise":
            return _filled(w.transpose(1, 2, 3, 0), lanes)
    return _filled(w.transpose(1, 2, 0), lanes, 1)


def _words(w: Array) -> Array:
    """From (filters, channels, kh, kw) to (kh, kw, words, filters), as custom_ops/chain/signs.h reads them."""
    signs = np.ascontiguousarray(_filled(w.transpose(0, 2, 3, 1) > 0, 16))
    bits = np.packbits(signs, -1, bitorder="little").view("<u2").astype(np.uint32)
    return (bits & 0x0F0F | (bits & 0xF0F0) << 12).transpose(1, 2, 3, 0)


def _panels(w: Array, lanes: int) -> Array:
    """From (..., kh, kw, channels, filters) to (..., blocks, kh, kw, channels, lanes)."""
    blocks = _filled(w, lanes)
    return np.ascontiguousarray(np.moveaxis(blocks.reshape(*w.shape[:-1], -1, lanes), -2, -5))


def _filled(array: Array, multiple: int, value: int = 0) -> Array:
    """With its last axis a multiple."""
    missing = -array.shape[-1] % multiple
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, missing)], constant_values=value) if missing else array
