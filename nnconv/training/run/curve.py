"""The learning-curve picture."""

import math
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from PIL import Image, ImageDraw, ImageFont

from nnconv.ticks import round_ticks

_Curve = list[tuple[float, float]]
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 1400, 560, 130, 40, 70, 80
_COLOURS = {"train": "#0072b2", "valid": "#d55e00"}
_MOST_PANELS = 6


def draw_curves(epochs: Sequence[Mapping[str, float]], stream: BinaryIO) -> None:
    """A PNG with a panel for each figure, over the epochs."""
    panels: dict[str, dict[str, _Curve]] = {}
    for figures in epochs:
        for title, value in figures.items():
            split, _, name = title.partition(" ")
            if name and math.isfinite(value):
                panels.setdefault(name, {}).setdefault(split, []).append((figures["epoch"], value))
    shown = list(panels.items())[:_MOST_PANELS]
    picture = Image.new("RGB", (_WIDTH, _HEIGHT * max(1, len(shown))), "white")
    for index, (name, curves) in enumerate(shown):
        picture.paste(_panel(name, curves, len(epochs)), (0, index * _HEIGHT))
    picture.reduce(2).save(stream, "PNG", compress_level=3)  # drawn large and reduced, for smooth lines


def _panel(name: str, curves: Mapping[str, _Curve], epochs: int) -> Image.Image:
    panel = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen, font = ImageDraw.Draw(panel), ImageFont.load_default(24)
    values = [value for curve in curves.values() for _, value in curve]
    xs, ys = round_ticks(0, epochs, 1), round_ticks(min(values), max(values))

    def place(x: float, y: float) -> tuple[float, float]:
        across, up = x / xs[-1], (y - ys[0]) / (ys[-1] - ys[0])
        return _LEFT + across * (_WIDTH - _LEFT - _RIGHT), _HEIGHT - _BOTTOM - up * (_HEIGHT - _TOP - _BOTTOM)

    for x in xs:
        pen.line([place(x, ys[0]), place(x, ys[-1])], "#dddddd", 2)
        pen.text((place(x, 0)[0], _HEIGHT - _BOTTOM + 10), f"{x:.0f}", "black", font, "ma")
    for y in ys:
        pen.line([place(0, y), place(xs[-1], y)], "#dddddd", 2)
        pen.text((_LEFT - 12, place(0, y)[1]), f"{y:.4g}", "black", font, "rm")
    pen.text((_LEFT, _TOP - 16), name, "black", font, "ld")
    pen.text((_WIDTH / 2, _HEIGHT - 8), "epoch", "black", font, "md")
    for index, (split, curve) in enumerate(curves.items()):
        points = [place(*point) for point in curve]
        pen.line(points, _COLOURS[split], 4, "curve")
        for x, y in points if len(points) <= 50 else ():
            pen.ellipse((x - 6, y - 6, x + 6, y + 6), _COLOURS[split])
        pen.text((_WIDTH - _RIGHT - 100 * index, _TOP - 16), split, _COLOURS[split], font, "rd")
    return panel
