"""Making the model's own solver out of the two that the API has."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnconv.errors import ModelError
from nnconv.ir import Array, Parameter, Value
from nnconv.ir.plan import Learning, Optimizer
from nnconv.ir.shape import static
from nnconv.training.graph.coefficients import decoupled_decay
from nnconv.training.graph.rules import Update
from nnconv.training.graph.solvers import SOLVERS
from nnconv.training.graph.update import limit_norms

_TIMELESS = ("Sgd", "Momentum", "Nesterov", "SgdW", "Lars", "Adagrad", "Adadelta", "RMSprop", "AMSGRAD")
"""Solvers that do not count their updates."""


@dataclass(frozen=True)
class ApiSolver:
    adam: Mapping[str, float]
    """The attributes of the API's AdamWOptimizer; empty for its SGD."""
    gradients: Mapping[str, Value]
    """What that optimizer gets as each parameter's gradient."""
    buffers: Mapping[str, tuple[Array, Value]]
    """Solver state that the training model keeps itself, as frozen parameters: the start, and the next value."""


def api_solver(optimizer: Optimizer, rate: float, gradients: Mapping[str, Value]) -> ApiSolver:
    """For an API optimizer whose learning rate is `rate`."""
    solver, rules = optimizer.solver, {name: optimizer.learning[name] for name in gradients}
    first, *others = (_adam_form(solver, rule, rate) for rule in rules.values())
    resumes = solver in _TIMELESS and any(np.any(array) for rule in rules.values() for array in rule.state.values())
    if first is not None and all(form == first for form in others) and not resumes:
        return ApiSolver(first, {n: _decayed_and_scaled(solver, rules[n], rate, n, gradients[n]) for n in rules}, {})
    if solver not in _TIMELESS or any(rule.update_interval > 1 for rule in rules.values()):
        raise ModelError(
            f"onnxruntime.training.api cannot express the solver {solver} as this model sets it up; "
            "choose another, such as Sgd, with --solver. `nnconv train` has no such limit"
        )
    directions, buffers = {}, {}
    for name, rule in rules.items():
        change, written = _whole_update(solver, rule, name, gradients[name])
        directions[name] = change / rate
        for buffer, value in written.items():
            start = rule.state.get(buffer, np.zeros(static(value.shape), np.float32))
            buffers[f"{name}/{buffer}"] = (start, value)
    return ApiSolver({}, directions, buffers)


def _adam_form(solver: str, learning: Learning, rate: float) -> dict[str, float] | None:
    """The attributes with which the API's optimizer follows `solver`, if there are any."""
    settings, same_rate = learning.settings, learning.rate.base == rate
    match solver:
        case _ if learning.norm_limit:
            return None
        case "Sgd":
            return {}
        case "Momentum" if settings["momentum"] < 1:  # the second moment stays 0; epsilon cancels the first's factor
            first, second, epsilon = settings["momentum"], 1.0, 1 - settings["momentum"]
        case "Adam" | "AdamW" if same_rate:
            first, second, epsilon = settings["beta1"], settings["beta2"], settings["eps"]
        case _:
            return None
    decay = decoupled_decay(learning) / rate if solver == "AdamW" else 0
    numbers = {"alpha": first, "beta": second, "epsilon": epsilon, "weight_decay": decay}
    return {name: float(x) for name, x in numbers.items()} | {"correct_bias": int("Adam" in solver), "adam_mode": 1}


def _decayed_and_scaled(solver: str, learning: Learning, rate: float, name: str, gradient: Value) -> Value:
    if learning.weight_decay and solver != "AdamW":
        gradient = gradient + Parameter(gradient.shape, name) * (learning.weight_decay / learning.update_interval)
    return gradient * (learning.rate.base / rate)


def _whole_update(solver: str, learning: Learning, name: str, gradient: Value) -> tuple[Value, Mapping[str, Value]]:
    """What the solver would take off the parameter, and its new buffers."""
    w = Parameter(gradient.shape, name)
    update = Update(
        w,
        gradient,
        learning,
        coefficient=lambda formula: formula(learning, learning.rate.base, 1),
        stored=lambda buffer: Parameter(w.shape, f"{name}/{buffer}"),
    )
    new = SOLVERS[solver].rule(update)
    return w - (limit_norms(new, learning.norm_limit) if learning.norm_limit else new), update.buffers
