"""The update rules, under NNabla's names for settings and buffers. Each takes an `Update` and gives the new weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nnconv.ir import Operand, Value
from nnconv.ir.plan import Learning
from nnconv.ops.binary import Binary, Compare, Where
from nnconv.ops.reduction import reduce
from nnconv.ops.unary import Unary
from nnconv.training.graph.coefficients import (
    Coefficient,
    belief_retained,
    deviation_bias,
    highest_ams_rate,
    highest_rate,
    lowest_rate,
    rectified_rate,
    retained,
    scheduled_rate,
    unbiased,
    unbiased_mean,
    unrectified_rate,
)


@dataclass
class Update:
    """One parameter's update while it is being built. `update[name]` reads and writes the solver's buffers."""

    w: Value
    gradient: Value
    learning: Learning
    coefficient: Callable[[Coefficient], Operand]
    stored: Callable[[str], Value]
    """A buffer as the step finds it."""
    buffers: dict[str, Value] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Value:
        return self.buffers.get(name) or self.stored(name)

    def __setitem__(self, name: str, value: Value) -> None:
        self.buffers[name] = value

    @property
    def rate(self) -> Operand:
        return self.coefficient(scheduled_rate)

    @property
    def settings(self) -> Mapping[str, float]:
        return self.learning.settings

    def decayed_gradient(self) -> Value:
        return self.gradient + self.w * self.learning.weight_decay if self.learning.weight_decay else self.gradient

    def average(self, buffer: str, value: Value, keep: str) -> Value:
        """Move a running average towards `value`; the setting `keep` is the share of it that stays."""
        self[buffer] = self[buffer] * self.settings[keep] + value * (1 - self.settings[keep])
        return self[buffer]

    def maximum(self, buffer: str, value: Value) -> Value:
        self[buffer] = Binary("max")(self[buffer], value)
        return self[buffer]

    def root(self, value: Value) -> Value:
        return _sqrt(value) + self.settings["eps"]


def _sqrt(x: Value) -> Value:
    return Unary("sqrt")(x)


def _norm(x: Value) -> Value:
    return _sqrt(reduce("sum", x * x))


def _moments(u: Update, g: Value, first: str, second: str) -> tuple[Value, Value]:
    return u.average(first, g, "beta1"), u.average(second, g * g, "beta2")


def sgd(u: Update) -> Value:
    return u.w - u.decayed_gradient() * u.rate


def momentum(u: Update) -> Value:
    u["m"] = u["m"] * u.settings["momentum"] + u.decayed_gradient() * u.rate
    return u.w - u["m"]


def sgdw(u: Update) -> Value:
    u["m"] = u["m"] * u.settings["momentum"] + u.gradient * u.rate
    return u.w * u.coefficient(retained) - u["m"]


def nesterov(u: Update) -> Value:
    descent = u.decayed_gradient() * u.rate
    u["m"] = u["m"] * u.settings["momentum"] - descent
    return u.w + (u["m"] * u.settings["momentum"] - descent)


def lars(u: Update) -> Value:
    eps, weights = u.settings["eps"], _norm(u.w)
    change = _norm(u.gradient) + weights * u.learning.weight_decay
    change = Where()(Compare("less")(change, eps), change + eps, change)
    trust = Where()(Compare("less")(weights, eps), 1, weights * u.settings["coefficient"] / change)
    u["v"] = u["v"] * u.settings["momentum"] + u.decayed_gradient() * (trust * u.rate)
    return u.w - u["v"]


def adagrad(u: Update) -> Value:
    g = u.decayed_gradient()
    u["v"] = u["v"] + g * g
    return u.w - g * u.rate / u.root(u["v"])


def adadelta(u: Update) -> Value:
    g, eps = u.decayed_gradient(), u.settings["eps"]
    delta = g * _sqrt((u["e_sqr_delta"] + eps) / (u.average("e_sqr_grad", g * g, "decay") + eps))
    u.average("e_sqr_delta", delta * delta, "decay")
    return u.w - delta * u.rate


def rmsprop(u: Update) -> Value:
    g = u.decayed_gradient()
    return u.w - g * u.rate / u.root(u.average("v", g * g, "decay"))


def adam(u: Update) -> Value:
    m, v = _moments(u, u.decayed_gradient(), "mean", "var")
    return u.w - m * u.coefficient(unbiased) / u.root(v)


def adamw(u: Update) -> Value:
    m, v = _moments(u, u.gradient, "mean", "var")
    return u.w * u.coefficient(retained) - m * u.coefficient(unbiased) / u.root(v)


def adamax(u: Update) -> Value:
    g = u.decayed_gradient()
    u["u"] = Binary("max")(u["u"] * u.settings["beta2"], Unary("abs")(g))
    return u.w - u.average("m", g, "beta1") * u.coefficient(unbiased_mean) / (u["u"] + u.settings["eps"])


def amsgrad(u: Update) -> Value:
    m, v = _moments(u, u.decayed_gradient(), "m", "v")
    return u.w - m * u.rate / u.root(u.maximum("v_hat", v))


def _bounded(u: Update, rates: Operand, highest: Coefficient) -> Value:
    return Binary("min")(Binary("max")(rates, u.coefficient(lowest_rate)), u.coefficient(highest))


def adabound(u: Update) -> Value:
    m, v = _moments(u, u.decayed_gradient(), "mean", "var")
    return u.w - m * _bounded(u, u.coefficient(unbiased) / u.root(v), highest_rate)


def amsbound(u: Update) -> Value:
    m, v = _moments(u, u.decayed_gradient(), "m", "v")
    return u.w - m * _bounded(u, u.rate / u.root(u.maximum("v_hat", v)), highest_ams_rate)


def adabelief(u: Update) -> Value:
    decoupled, eps = u.settings.get("weight_decouple"), u.settings["eps"]
    g = u.gradient if decoupled else u.decayed_gradient()
    m = u.average("mean", g, "beta1")
    surprise = g - m
    spread, kept = u.average("var", surprise * surprise, "beta2"), "var"
    if u.settings.get("amsgrad"):
        spread, kept = u.maximum("s_max", spread), "s_max"
    u[kept] = spread + eps
    direction = m / (_sqrt(u[kept]) / u.coefficient(deviation_bias) + eps)
    w = u.w * u.coefficient(belief_retained) if decoupled else u.w
    if u.settings.get("rectify"):
        return w - direction * u.coefficient(rectified_rate) - m * u.coefficient(unrectified_rate)
    return w - direction * u.coefficient(unbiased_mean)
