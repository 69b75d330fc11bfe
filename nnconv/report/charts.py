"""Weight histograms and learning curves, as coordinates."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nnconv.ir import Array
from nnconv.ticks import round_ticks

BINS, BAR_HEIGHT = 41, 100
PLOT_WIDTH, PLOT_HEIGHT = 500, 170
_MOST_VALUES = 50_000
"""The bars of a larger tensor count a random sample of this size."""
_MOST_POINTS = 1000


@dataclass(frozen=True)
class Histogram:
    name: str
    shape: tuple[int, ...]
    low: float
    high: float
    bars: list[int]
    not_finite: int


@dataclass(frozen=True)
class Chart:
    curves: Mapping[str, list[tuple[float, float]]]
    """In pixels, by name."""
    last: Mapping[str, float]
    x_ticks: Mapping[float, float]
    """Each value's pixel."""
    y_ticks: Mapping[float, float]


def histogram(name: str, array: Array) -> Histogram:
    values = array.ravel("K")
    low, high = _range(values)
    if not math.isfinite(high - low):
        values = values[np.isfinite(values)]
        low, high = _range(values)
    not_finite = array.size - values.size
    if values.size > _MOST_VALUES:
        values = values[np.random.default_rng(0).integers(values.size, size=_MOST_VALUES)]
    shares = (values.astype(np.float64) - low) / (high - low) if high > low else np.full(values.size, 0.5)
    counts = np.bincount(np.minimum(shares * BINS, BINS - 1).astype(np.intp), minlength=BINS)
    bars = np.ceil(BAR_HEIGHT * counts / counts.max(initial=1)).astype(int).tolist()
    return Histogram(name, array.shape, low, high, bars, not_finite)


def _range(values: Array) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def learning_charts(history: Mapping[str, Sequence[tuple[float, float]]]) -> list[Chart]:
    """Curves of one measure share a chart: they differ in their first word, as train_error and valid_error do."""
    measures: dict[str, dict[str, Array]] = {}
    for name, recorded in history.items():
        points = np.array(recorded, np.float64).reshape(-1, 2)
        points = points[(np.abs(points) < np.finfo(np.float32).max).all(1)]
        if len(points):
            measures.setdefault(re.split("[ _]", name, maxsplit=1)[-1], {})[name] = points
    return list(map(_chart, measures.values()))


def _chart(curves: Mapping[str, Array]) -> Chart:
    epochs, values = np.concatenate(list(curves.values())).T
    x_ticks, y_ticks = _ticks(epochs, 0, PLOT_WIDTH), _ticks(values, PLOT_HEIGHT, 0)

    def pixels(points: Array) -> list[tuple[float, float]]:
        parts = np.array_split(points, min(len(points), _MOST_POINTS))
        means = np.array([part.mean(0) for part in parts]).T
        x, y = (
            np.interp(v, list(t), list(t.values())).round(1) for v, t in zip(means, (x_ticks, y_ticks), strict=True)
        )
        return list(zip(x.tolist(), y.tolist(), strict=True))

    last = {name: float(points[-1, 1]) for name, points in curves.items()}
    return Chart({name: pixels(points) for name, points in curves.items()}, last, x_ticks, y_ticks)


def _ticks(values: Array, first_pixel: float, last_pixel: float) -> dict[float, float]:
    ticks = round_ticks(float(values.min()), float(values.max()))
    return dict(zip(ticks, np.linspace(first_pixel, last_pixel, len(ticks)).round(1).tolist(), strict=True))
