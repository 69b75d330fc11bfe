"""Training a model, one batch at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnconv.distributed.team import Team
from nnconv.errors import DataError, Error, OptionError, Problems
from nnconv.ir import Array, Model
from nnconv.ir.plan import Optimizer
from nnconv.ir.shape import show
from nnconv.runtime.backend import backend_name
from nnconv.runtime.devices import Placement
from nnconv.training.device.state import State
from nnconv.training.graph.backward import optimizers_of, overwritten_shapes, per_sample_shapes, trained_names
from nnconv.training.graph.keys import parameter_key, solver_key
from nnconv.training.graph.layouts import find_layouts
from nnconv.training.graph.update import buffers_of
from nnconv.training.turn import Run, Turn

Samples = Mapping[str, Any]
_COUNT = "t"


class DivergedError(Error):
    """Training has reached numbers that are not finite."""


class Trainer:
    """Trains a model with the losses, solvers and schedules in its own files. The model passed in is not changed.

    Args:
        device: "cpu", "cuda", or "auto" for a GPU when one works.
        precision: "fp32", or "tf32" on a GPU.
        seed: Decides the draws of dropout, noise and augmentation.
        total_steps: The length of the whole run, for rates that follow its progress, if the files do not give it.
        threads: CPU threads for one step; 0 is one for each core.
        team: The processes to sum gradients over, each of which steps a Trainer of its own.
    """

    def __init__(
        self,
        model: Model,
        device: str = "auto",
        precision: str = "fp32",
        *,
        seed: int = 0,
        total_steps: int | None = None,
        threads: int = 0,
        team: Team | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise OptionError(f"a Trainer takes a Model, as nnconv.load gives it, and not {model!r}")
        if not 0 <= seed < 2**63:
            raise OptionError(f"--seed must lie between 0 and 2^63 - 1, not at {seed}")
        placement, optimizers = Placement.choose(device, precision, threads), optimizers_of(model)
        self.device, self.backend = placement.device, backend_name()
        self.plan = plan = model.plan
        self.scalars: dict[str, float] = {}
        """The loss and the other numbers that the last step reports."""
        self._snapshot: Model | None = None
        self._source, self._parameters = model, {**plan.parameters, **model.parameters}
        graphs = [optimizer.objective.graph for optimizer in optimizers]
        self._changing = set().union(*map(trained_names, optimizers), *map(overwritten_shapes, graphs))
        self._per_sample = {parameter_key(name) for graph in graphs for name in per_sample_shapes(graph)}
        self._layouts = {name: layout for name, layout in find_layouts(graphs).items() if name in self._changing}
        total_steps = total_steps or (plan.epochs or 0) * (plan.steps_per_epoch or 0)
        run = Run(plan, placement, self._layouts, total_steps, team)
        problems, self._turns = Problems(), []
        for index, optimizer in enumerate(optimizers):
            with problems.at():
                self._turns.append(Turn(index, optimizer, run))
        problems.raise_if_any()
        self.inputs = tuple(turn.inputs for turn in self._turns)
        """For each optimizer, the shape of each data name."""
        self._buffers = [
            {name: buffers_of(turn.optimizer.solver, learning) for name, learning in turn.learning.items()}
            for turn in self._turns
        ]
        start = self._starting_state(seed)
        self._forms = {key: (array.shape, array.dtype) for key, array in start.items()}
        self.set_state(start)

    def step(self, batch: Samples | Sequence[Samples], share: float = 1.0) -> float:
        """Give each optimizer its turn, and return the sum of their losses before the update.

        An optimizer whose loss is not finite changes nothing, and ends the step uncounted.

        Args:
            batch: Arrays by data name; or one such mapping for each optimizer.
            share: In a team, the part of the whole batch that these samples are.
        """
        batches = [batch] * len(self._turns) if isinstance(batch, Mapping) else batch
        if not isinstance(batches, Sequence) or [isinstance(b, Mapping) for b in batches] != [True] * len(self._turns):
            raise DataError("a batch is a mapping from data names to arrays, or one such mapping for each optimizer")
        step = self.steps_done
        active = [(t, t.prepare(b, step)) for t, b in zip(self._turns, batches, strict=True) if t.is_active(step)]
        self.scalars, self._snapshot, loss = {}, None, 0.0
        for turn, checked in active:
            scalars = turn.take(checked, step, self._seed, share)
            prefix = f"{turn.optimizer.objective.name}/" * (len(self._turns) > 1)
            self.scalars |= {prefix + name: value for name, value in scalars.items()}
            loss += scalars["loss"]
            if not math.isfinite(loss):
                return loss
        self.steps_done += 1
        return loss

    @property
    def model(self) -> Model:
        """The model as trained so far, which later steps leave alone. A new Trainer carries on from it."""
        if self._snapshot is None:
            arrays, source = self._read(), self._source
            optimizers = tuple(self._optimizer(index, arrays) for index in range(len(self._turns)))
            plan = replace(self.plan, optimizers=optimizers, steps_done=self.steps_done, parameters={})
            trained = source.metadata.trained or self.steps_done > self.plan.steps_done
            self._snapshot = replace(
                source,
                parameters={name: arrays[parameter_key(name)] for name in self._parameters},
                metadata=replace(source.metadata, trained=trained),
                make_plan=lambda: plan,
            )
        return self._snapshot

    def get_state(self) -> dict[str, Array]:
        """All that the next step depends on, as copies in the source's layouts."""
        arrays = self._read()
        for key, array in arrays.items():
            if not np.isfinite(array).all():
                raise DivergedError(f"training has diverged: {key} is no longer finite; try a lower learning rate")
        return arrays

    def set_state(self, arrays: Mapping[str, Array]) -> None:
        """Go on from what `get_state` gave."""
        self._check(arrays)
        parameters = {parameter_key(name): name for name in self._parameters}
        self._fixed = {key: np.array(arrays[key]) for key, name in parameters.items() if name not in self._changing}
        owners = {key: name for key, name in parameters.items() if name in self._changing}
        for index, buffers in enumerate(self._buffers):
            owners |= {solver_key(index, name, buffer): name for name in buffers for buffer in buffers[name]}
        layouts = {key: self._layouts[name] for key, name in owners.items() if name in self._layouts}
        self._state = State({key: arrays[key] for key in owners}, layouts, self.device)
        for index, turn in enumerate(self._turns):
            counts = {name: int(arrays[solver_key(index, name, _COUNT)]) for name in turn.learning}
            turn.restart(self._state, self._fixed, counts)
        self.steps_done, self._seed = int(arrays["steps_done"]), int(arrays["seed"])
        self._snapshot = None

    def _starting_state(self, seed: int) -> dict[str, Array]:
        arrays = {parameter_key(name): np.asarray(array) for name, array in self._parameters.items()}
        for index, turn in enumerate(self._turns):
            for name, learning in turn.learning.items():
                zeros = np.zeros(np.shape(self._parameters[name]), np.float32)
                for buffer in self._buffers[index][name]:
                    stored = np.asarray(learning.state.get(buffer, zeros), np.float32)
                    arrays[solver_key(index, name, buffer)] = stored.reshape(zeros.shape)
                arrays[solver_key(index, name, _COUNT)] = np.array(learning.state.get(_COUNT, 0), np.int64).reshape(())
        return arrays | {"steps_done": np.array(self.plan.steps_done, np.int64), "seed": np.array(seed, np.int64)}

    def _read(self) -> dict[str, Array]:
        arrays: dict[str, Any] = {key: array.copy() for key, array in self._fixed.items()} | self._state.read()
        for index, turn in enumerate(self._turns):
            arrays |= {solver_key(index, name, _COUNT): count for name, count in turn.counts.items()}
        arrays |= {"steps_done": self.steps_done, "seed": self._seed}
        return {key: np.asarray(arrays[key], dtype) for key, (_, dtype) in self._forms.items()}

    def _optimizer(self, index: int, arrays: Mapping[str, Array]) -> Optimizer:
        optimizer = self._turns[index].optimizer
        learning = dict(optimizer.learning)
        for name, buffers in self._buffers[index].items():
            state = {buffer: arrays[solver_key(index, name, buffer)] for buffer in (*buffers, _COUNT)}
            learning[name] = replace(learning[name], state=state)
        return replace(optimizer, learning=learning)

    def _check(self, arrays: Mapping[str, Array]) -> None:
        problems = Problems()
        for key in arrays:
            if key not in self._forms:
                problems.add(key, "this model and solver have no such tensor")
        for key, (shape, _) in self._forms.items():
            free = key in self._per_sample
            if key not in arrays:
                problems.add(key, "the saved state lacks it")
            elif (given := np.shape(arrays[key]))[free:] != shape[free:]:
                problems.add(key, f"the saved shape is {show(given)}, but must be {show(shape)}")
            elif key in ("steps_done", "seed") and arrays[key] < 0:
                problems.add(key, "it cannot be negative")
        problems.raise_if_any()
