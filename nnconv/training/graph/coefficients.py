"""The scalars of an update that depend only on the rate and the count of updates.

The host computes them in double precision before each step.
"""

import math
from collections.abc import Callable

from nnconv.ir.plan import Learning

Coefficient = Callable[[Learning, float, int], float]
"""From the scheduled rate and t, which is 1 in the first update."""


def scheduled_rate(learning: Learning, rate: float, t: int) -> float:
    return rate


def decoupled_decay(learning: Learning) -> float:
    return learning.weight_decay or learning.settings.get("wd", 0)


def _relative(learning: Learning, rate: float) -> float:
    return rate / learning.rate.base if learning.rate.base else 0


def retained(learning: Learning, rate: float, t: int) -> float:
    """What decoupled weight decay leaves of a weight."""
    return 1 - _relative(learning, rate) * decoupled_decay(learning)


def unbiased_mean(learning: Learning, rate: float, t: int) -> float:
    return rate / (1 - learning.settings["beta1"] ** t)


def deviation_bias(learning: Learning, rate: float, t: int) -> float:
    return math.sqrt(1 - learning.settings["beta2"] ** t)


def unbiased(learning: Learning, rate: float, t: int) -> float:
    return unbiased_mean(learning, rate, t) * deviation_bias(learning, rate, t)


def lowest_rate(learning: Learning, rate: float, t: int) -> float:
    return learning.settings["final_lr"] * _relative(learning, rate) * (1 - 1 / (learning.settings["gamma"] * t + 1))


def highest_rate(learning: Learning, rate: float, t: int) -> float:
    return learning.settings["final_lr"] * _relative(learning, rate) * (1 + 1 / (learning.settings["gamma"] * t))


def highest_ams_rate(learning: Learning, rate: float, t: int) -> float:
    """NNabla's upper bound for AMSBound widens with time, unlike that for AdaBound."""
    return learning.settings["final_lr"] * _relative(learning, rate) * (1 + t / learning.settings["gamma"])


def _rectification(learning: Learning, t: int) -> float:
    """RAdam's factor on the rate; 0 while the variance rests on too few gradients to be used."""
    beta2 = learning.settings["beta2"]
    most = 2 / (1 - beta2) - 1
    length = most - 2 * t * beta2**t / (1 - beta2**t)
    return math.sqrt((length - 4) * (length - 2) * most / ((most - 4) * (most - 2) * length)) if length > 4 else 0


def rectified_rate(learning: Learning, rate: float, t: int) -> float:
    return unbiased_mean(learning, rate, t) * _rectification(learning, t)


def unrectified_rate(learning: Learning, rate: float, t: int) -> float:
    return 0 if _rectification(learning, t) else rate


def belief_retained(learning: Learning, rate: float, t: int) -> float:
    return 1 - decoupled_decay(learning) * (1 if learning.settings.get("fixed_decay") else rate)
