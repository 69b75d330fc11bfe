"""cuda-convnet's crops: random ones for training, and the fixed views of its multiview test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnconv.ir import Array


@dataclass(frozen=True)
class Crops:
    """For each sample: where its crop starts, as a share (0..1) of the room that there is, and if it is mirrored."""

    places: Array
    """(samples or 1, 2)"""
    mirrored: Array

    @classmethod
    def draw(cls, generator: np.random.Generator, samples: int) -> "Crops":
        draws = generator.random((samples, 3))
        return cls(draws[:, :2], draws[:, 2] < 0.5)

    def __getitem__(self, samples: slice) -> "Crops":
        return Crops(self.places[samples], self.mirrored[samples])

    def cut(self, images: Array, size: Sequence[int]) -> Array:
        """`images` is (samples, ..., height, width)."""
        windows = np.lib.stride_tricks.sliding_window_view(np.ascontiguousarray(images), size, axis=(-2, -1))
        choices = np.array(windows.shape[-4:-2])
        starts = np.minimum(self.places * choices, choices - 1).astype(np.intp)
        crops = windows[np.arange(len(images)), ..., starts[:, 0], starts[:, 1], :, :]
        mirrored = np.broadcast_to(self.mirrored, len(images))
        crops[mirrored] = crops[mirrored, ..., ::-1]
        return crops


def views(grid: bool) -> list[Crops]:
    """A 3 x 3 grid; or the corners and the centre, with their mirror images."""
    middle = math.nextafter(0.5, 0)  # rounds down where the room is odd, as the centre crop does
    if grid:
        places = [((row, column), False) for row in (0, middle, 1) for column in (0, middle, 1)]
    else:
        five = [(0, 0), (0, 1), (middle, middle), (1, 0), (1, 1)]
        places = [(place, mirrored) for mirrored in (False, True) for place in five]
    return [Crops(np.array([place], float), np.array([mirrored])) for place, mirrored in places]
