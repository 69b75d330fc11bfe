"""The user's changes to the training set-up in a model's files."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from nnconv.errors import OptionError, suggestion
from nnconv.ir import Model
from nnconv.ir.plan import Optimizer, Plan, Schedule
from nnconv.training.graph.coefficients import decoupled_decay
from nnconv.training.graph.solvers import SOLVERS


def override(
    model: Model,
    *,
    epochs: int | None = None,
    batch: int | None = None,
    steps_per_epoch: int | None = None,
    lr: float | None = None,
    solver: str | None = None,
    freeze: Iterable[str] = (),
) -> Model:
    """The model with another plan.

    Args:
        epochs, steps_per_epoch: The length of the run. Schedules that span it are stretched to fit.
        lr: The starting rate of each optimizer's largest parameter. The other rates keep their ratio to it.
        solver: Takes the place of the model's own, with its usual settings and, without `lr`, its usual rate.
        freeze: Parameters to leave as they are: their names, their layers' names, or patterns such as `conv*`.
    """
    for flag, count in (("--epochs", epochs), ("--batch", batch), ("the steps per epoch", steps_per_epoch)):
        if count is not None and count < 1:
            raise OptionError(f"{flag} must be at least 1, not {count}")
    if lr is not None and not 0 < lr < math.inf:
        raise OptionError(f"--lr must be a positive number, not {lr}")
    plan = _retimed(model.plan, steps_per_epoch or model.plan.steps_per_epoch, epochs or model.plan.epochs)
    sizes = {name: array.size for name, array in {**plan.parameters, **model.parameters}.items()}
    optimizers = plan.optimizers
    if solver:
        optimizers = tuple(_with_solver(optimizer, _solver_name(solver), sizes) for optimizer in optimizers)
    if lr:
        optimizers = tuple(_with_rate(optimizer, lr, sizes) for optimizer in optimizers)
    if optimizers and (patterns := [freeze] if isinstance(freeze, str) else list(freeze)):
        optimizers = _frozen(optimizers, patterns, list(sizes))
    plan = replace(plan, optimizers=optimizers, batch=batch or plan.batch)
    return replace(model, make_plan=lambda: plan)


def _retimed(plan: Plan, steps_per_epoch: int | None, epochs: int | None) -> Plan:
    new = replace(plan, steps_per_epoch=steps_per_epoch, epochs=epochs)
    if not (steps_per_epoch and epochs) or (steps_per_epoch, epochs) == (plan.steps_per_epoch, plan.epochs):
        return new
    old_length, length = (plan.steps_per_epoch or 0) * (plan.epochs or 0), steps_per_epoch * epochs

    def stretched(rate: Schedule) -> Schedule:
        return replace(rate, length=length) if rate.length and rate.length == old_length else rate

    timings = plan.retimed(steps_per_epoch, epochs).optimizers if plan.retimed else plan.optimizers
    optimizers = []
    for optimizer, timing in zip(plan.optimizers, timings, strict=True):
        learning = {
            name: replace(rule, rate=replace(stretched(timing.learning[name].rate), base=rule.rate.base))
            for name, rule in optimizer.learning.items()
        }
        optimizers.append(
            replace(optimizer, learning=learning, first_step=timing.first_step, last_step=timing.last_step)
        )
    return replace(new, optimizers=tuple(optimizers))


def _solver_name(given: str) -> str:
    for name in SOLVERS:
        if name.lower() == given.lower():
            return name
    raise OptionError(
        f"--solver: there is no '{given}'{suggestion(given, SOLVERS)}; choose one of {', '.join(SOLVERS)}"
    )


def _with_solver(optimizer: Optimizer, name: str, sizes: Mapping[str, int]) -> Optimizer:
    if name == optimizer.solver:
        return optimizer
    usual = SOLVERS[name]
    learning = {}
    for key, rule in _with_rate(optimizer, usual.rate, sizes).learning.items():
        old, decay = optimizer.learning[key], rule.weight_decay
        if SOLVERS[optimizer.solver].decouples_decay:
            decay = decoupled_decay(old)
            if not usual.decouples_decay:
                decay = decay / old.rate.base if old.rate.base else 0
        elif usual.decouples_decay:
            decay *= rule.rate.base
        learning[key] = replace(rule, weight_decay=decay, settings=usual.settings, state={})
    return replace(optimizer, solver=name, learning=learning)


def _with_rate(optimizer: Optimizer, rate: float, sizes: Mapping[str, int]) -> Optimizer:
    reference = main_rate(optimizer, sizes)
    if not reference:
        return optimizer
    learning = {
        name: replace(rule, rate=replace(rule.rate, base=rate * (rule.rate.base / reference)))
        for name, rule in optimizer.learning.items()
    }
    return replace(optimizer, learning=learning)


def main_rate(optimizer: Optimizer, sizes: Mapping[str, int]) -> float:
    """The starting rate of the largest parameter that has one."""
    rates = {name: rule.rate.base for name, rule in optimizer.learning.items() if rule.rate.base}
    return rates[max(rates, key=lambda name: sizes.get(name, 0))] if rates else 0.0


def _frozen(optimizers: Sequence[Optimizer], patterns: Sequence[str], names: Sequence[str]) -> tuple[Optimizer, ...]:
    matches = {pattern: [name for name in names if _matches(name, pattern)] for pattern in patterns}
    known = [*names, *(name.partition("/")[0] for name in names)]
    if unknown := [f"'{pattern}'{suggestion(pattern, known)}" for pattern, found in matches.items() if not found]:
        raise OptionError(f"--freeze: no parameter, nor layer with parameters, matches {', '.join(unknown)}")
    frozen = {name for found in matches.values() for name in found}
    kept = [{name: rule for name, rule in o.learning.items() if name not in frozen} for o in optimizers]
    if not any(kept):
        raise OptionError("--freeze leaves nothing to train")
    return tuple(replace(o, learning=learning) for o, learning in zip(optimizers, kept, strict=True))


def _matches(name: str, pattern: str) -> bool:
    """Names in loops hold brackets, so only * and ? are special."""
    literal = pattern.replace("[", "[[]")
    return any(fnmatchcase(name, literal + ending) for ending in ("", "/*", "[[]*"))
