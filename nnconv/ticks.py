"""The marks on a chart's axis."""

import math


def round_ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """About six round numbers, at equal steps, that enclose zero and low..high."""
    low, high = min(low, 0), max(high, 0)
    rough = max((high - low) / 5 or 1, least_step, 1e-30)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]
