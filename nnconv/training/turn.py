"""An optimizer at work: it picks the program for a batch and a step, feeds it, and counts its updates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnconv.distributed.team import Team
from nnconv.errors import OptionError
from nnconv.ir import Array, Shape
from nnconv.ir.plan import Optimizer, Plan
from nnconv.ir.shape import resolve
from nnconv.runtime.devices import Placement
from nnconv.training.device.program import Program
from nnconv.training.device.state import State
from nnconv.training.feeds import Feeder
from nnconv.training.graph.draws import KEYS, draw_keys
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.layouts import Layout
from nnconv.training.graph.schedules import rate_at, require_length
from nnconv.training.graph.step import COEFFICIENTS, SHARE, StepBuilder

_KEPT_BATCH_SIZES = 4
_CLOCKS = ("%iter", "%max_iter", "%epoch", "%epochf", "%max_epoch", "%progress")
"""Data names that NNabla fills with the run's progress."""


@dataclass(frozen=True)
class Run:
    """What the optimizers of a Trainer have in common."""

    plan: Plan
    placement: Placement
    layouts: Mapping[str, Layout]
    total_steps: int | None
    team: Team | None


@dataclass(frozen=True)
class CheckedBatch:
    arrays: dict[str, Array]
    size: int


class Turn:
    def __init__(self, index: int, optimizer: Optimizer, run: Run) -> None:
        self._index, self.optimizer, self._run = index, optimizer, run
        self._feeder = Feeder(optimizer.objective)
        self._builder = StepBuilder(index, optimizer, run.layouts, run.plan.batch or 1, Kernels.on(run.placement))
        self.learning = {name: optimizer.learning[name] for name in self._builder.trained}
        for learning in self.learning.values():
            require_length(learning.rate, run.total_steps)
        self._by_interval: dict[int, list[str]] = {}
        for name, learning in self.learning.items():
            self._by_interval.setdefault(learning.update_interval, []).append(name)
        self._clocks = {name: shape for name, shape in self._feeder.shapes.items() if name in _CLOCKS}
        self.inputs: dict[str, Shape] = {n: shape for n, shape in self._feeder.shapes.items() if n not in _CLOCKS}

    def restart(self, state: State, fixed: Mapping[str, Array], counts: Mapping[str, int]) -> None:
        self._state, self._fixed, self.counts = state, fixed, dict(counts)
        self._programs: dict[int, dict[tuple[int, ...], Program]] = {}

    def is_active(self, step: int) -> bool:
        last = self.optimizer.last_step
        return self.optimizer.first_step <= step and (last is None or step <= last)

    def prepare(self, batch: Mapping[str, Any], step: int) -> CheckedBatch:
        """Check a batch. Nothing changes yet."""
        if self._clocks:
            size = next((len(batch[name]) for name in self.inputs if name in batch), self._run.plan.batch or 1)
            filled = {n: np.full(resolve(shape, size), self._clock(n, step)) for n, shape in self._clocks.items()}
            batch = {**batch, **filled}
        arrays, samples = self._feeder.sized(batch)
        return CheckedBatch(arrays, samples or self._run.plan.batch or 1)

    def take(self, batch: CheckedBatch, step: int, seed: int, share: float) -> dict[str, float]:
        """Run the step, and let it take effect if its loss is finite."""
        due = tuple(interval for interval in self._by_interval if (step + 1) % interval == 0)
        program, arrays, team = self._program(batch.size, due), dict(batch.arrays), self._run.team
        if program.coefficients:
            arrays[COEFFICIENTS] = np.array(self._coefficients(program, step))
        if keys := program.buffers.get(KEYS):
            arrays[KEYS] = draw_keys(keys.shape[0], seed, step, self._index, team.rank if team else 0)
        if team:
            arrays[SHARE] = np.array(share)
        scalars = dict(zip(program.scalars, program.run(arrays, team), strict=True))
        if math.isfinite(scalars["loss"]):
            self._state.sides ^= program.written
            for interval in due:
                for name in self._by_interval[interval]:
                    self.counts[name] += 1
        return scalars

    def _coefficients(self, program: Program, step: int) -> list[float]:
        values = []
        for formula, name in program.coefficients:
            learning = self.learning[name]
            values.append(formula(learning, rate_at(learning.rate, step, self._run.total_steps), self.counts[name] + 1))
        return values

    def _program(self, batch: int, due: tuple[int, ...]) -> Program:
        programs = self._programs[batch] = self._programs.pop(batch, {})  # the most recent size comes last
        if due not in programs:
            if len(self._programs) > _KEPT_BATCH_SIZES:
                del self._programs[next(iter(self._programs))]
            step = self._builder.build(batch, due, self.counts, split=self._run.team is not None)
            programs[due] = Program(step, self._state, self._fixed, self._run.placement)
        return programs[due]

    def _clock(self, name: str, step: int) -> float:
        per_epoch, total = self._run.plan.steps_per_epoch, self._run.total_steps
        if name == "%iter":
            return step
        if not (per_epoch and total):
            raise OptionError(f"the input {name} needs the length of the run, which the model's files do not give")
        readings = (step, total, step // per_epoch, step / per_epoch, total / per_epoch, step / total)
        return readings[_CLOCKS.index(name)]
