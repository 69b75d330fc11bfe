"""An optimizer's solver and learning-rate schedule."""

from collections.abc import Iterable

from nnconv.importers.console.functions import set_field
from nnconv.importers.console.ini import Section
from nnconv.importers.nnabla.schema import Message, block_name
from nnconv.ir.solver_defaults import SOLVER_DEFAULTS

_DECAY = {"wd": 1e-4}
_OPTIONAL: dict[str, dict[str, float]] = {
    "SgdW": _DECAY,
    "AdamW": _DECAY,
    "AdaBelief": _DECAY | {"amsgrad": 0, "weight_decouple": 0, "fixed_decay": 0, "rectify": 0},
}
"""The arguments that a project stores after the solver's needed ones."""

_SPELLINGS = {"learningrate": "lr", "epsilon": "eps", "weight_decay": "wd", "finallr": "final_lr"}


def describe_solver(solver: Message, section: Section, per_epoch: int, total: int) -> None:
    """`per_epoch` and `total` count iterations."""
    solver.type = _choice(section, "SolverName", dict.fromkeys(["Adam", *SOLVER_DEFAULTS]))
    solver.weight_decay = section.real("WeightDecay", 0)
    rate, needed = SOLVER_DEFAULTS[solver.type]
    settings = {"alpha" if "beta1" in needed else "lr": rate, **needed, **_OPTIONAL.get(solver.type, {})}
    for index, name in enumerate(list(settings)):
        label = section.text(f"SolverParameterName_{index}").lower().replace(" ", "_")
        label = _SPELLINGS.get(label, label)
        if f"SolverParameter_{index}" in section:
            settings[label if label in settings else name] = section.real(f"SolverParameter_{index}")
    for name, value in settings.items():
        set_field(getattr(solver, block_name(solver.type) or ""), name, (value,))
    _describe_schedule(solver, section, per_epoch, total)


def _describe_schedule(solver: Message, section: Section, per_epoch: int, total: int) -> None:
    kind = _choice(section, "LearningRateScheduler", ["Exponential", "Step", "Polynomial", "Cosine"])
    solver.lr_scheduler_type = kind
    factor = section.real("LearningRateMultiplier", 1)
    unit = 1 if section.integer("LearningRateUpdateIntervalUnit", 1) else per_epoch
    if kind == "Exponential":
        interval = section.integer("LearningRateUpdateInterval", 1) * unit
        solver.exponential_scheduler_param.gamma = solver.lr_decay = factor
        solver.exponential_scheduler_param.iter_interval = solver.lr_decay_interval = interval
    elif kind == "Step":
        solver.step_scheduler_param.gamma = factor
        solver.step_scheduler_param.iter_steps.extend(step * unit for step in section.integers("LearningRateSteps"))
    elif kind == "Polynomial":
        solver.polynomial_scheduler_param.max_iter = total
        solver.polynomial_scheduler_param.power = section.real("LearningRatePower", 1)
    else:
        solver.cosine_scheduler_param.max_iter = total
    solver.lr_warmup_scheduler_type = _choice(section, "LearningRateWarmupScheduler", ["None", "Linear"])
    if solver.lr_warmup_scheduler_type == "Linear":
        unit = 1 if section.integer("LearningRateWarmupLengthUnit", 0) else per_epoch
        solver.linear_warmup_scheduler_param.warmup_iter = section.integer("LearningRateWarmupLength", 0) * unit


def _choice(section: Section, key: str, choices: Iterable[str]) -> str:
    """The choice that the key names in any letter case; the first if the key is absent."""
    written = section.text(key).lower()
    for choice in choices:
        if written in ("", "undefined", choice.lower()):
            return choice
    raise section.error(key, f"it must be one of {', '.join(choices)}")
