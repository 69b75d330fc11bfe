"""The solvers, under NNabla's names: the rule of each, and the settings and buffers that it needs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from nnconv.errors import ModelError, Problems
from nnconv.ir import Value, constant
from nnconv.ir.plan import Learning
from nnconv.ir.solver_defaults import SOLVER_DEFAULTS
from nnconv.training.graph import rules
from nnconv.training.graph.rules import Update


@dataclass(frozen=True)
class Solver:
    rule: Callable[[Update], Value]
    rate: float
    """The console's default rate and settings, for when the user changes the solver."""
    settings: Mapping[str, float]
    """Those that the rule needs. It may read others, which count as 0 when absent."""
    decouples_decay: bool
    """Its weight decay is the share of a weight that one step removes. The others' is multiplied by the rate."""


_RULES = {
    "Sgd": rules.sgd,
    "Momentum": rules.momentum,
    "Nesterov": rules.nesterov,
    "SgdW": rules.sgdw,
    "Lars": rules.lars,
    "Adagrad": rules.adagrad,
    "Adadelta": rules.adadelta,
    "RMSprop": rules.rmsprop,
    "Adam": rules.adam,
    "AdamW": rules.adamw,
    "Adamax": rules.adamax,
    "AMSGRAD": rules.amsgrad,
    "AdaBound": rules.adabound,
    "AMSBound": rules.amsbound,
    "AdaBelief": rules.adabelief,
}
SOLVERS = {name: Solver(rule, *SOLVER_DEFAULTS[name], name in ("SgdW", "AdamW")) for name, rule in _RULES.items()}


def check_solver(name: str, learnings: Iterable[Learning]) -> None:
    if name not in SOLVERS:
        raise ModelError(f"the solver {name} is not implemented; choose one of {', '.join(SOLVERS)} with --solver")
    problems = Problems()
    for learning in learnings:
        for setting in SOLVERS[name].settings:
            value = learning.settings.get(setting)
            if value is None:
                problems.add(name, f"the setting {setting} is missing")
            elif setting.startswith("beta") and not 0 <= value < 1:
                problems.add(name, f"{setting} must lie in [0, 1), not at {value:g}")
            elif setting == "gamma" and not value > 0:
                problems.add(name, f"gamma must be positive, not {value:g}")
    problems.raise_if_any()


def buffer_names(name: str, learning: Learning) -> list[str]:
    """The buffers that the solver keeps for a parameter."""
    scalar = constant(0)
    update = Update(scalar, scalar, learning, lambda _: scalar, lambda _: scalar)
    SOLVERS[name].rule(update)
    return list(update.buffers)
