"""A step made ready to run: its sessions, its buffers, and their bindings to the state."""

import math
from collections.abc import Callable, Mapping

from nnconv.distributed.team import Team
from nnconv.ir import Array, Graph
from nnconv.ir.shape import static
from nnconv.runtime.binding import Bindable
from nnconv.runtime.buffers import Buffer, Queue
from nnconv.runtime.devices import Placement
from nnconv.training.device.state import State, fit_rows
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.lowering import lower
from nnconv.training.graph.step import EXCHANGED, NEXT, SCALARS, Step

_CAPTURED_ELEMENTS = 2**29
"""A step that computes more gains nothing from a CUDA graph, which would hold on to a set of activations."""


class Program:
    def __init__(self, step: Step, state: State, fixed: Mapping[str, Array], placement: Placement) -> None:
        """`fixed` holds, by key, the parameters that are not part of `state`."""
        self.scalars, self.coefficients, self._per_sample = step.scalars, step.coefficients, step.per_sample
        self._state, self._on_gpu = state, placement.device == "cuda"
        self._queue = Queue.on(placement.device)
        self._stages = [_Stage(graph, state, fixed, placement, self._queue) for graph in step.stages]
        values = {x.name: x for graph in step.stages for x in graph.inputs} | {
            SCALARS: step.stages[-1].outputs[SCALARS]
        }
        self.buffers = {name: Buffer(static(x.shape), placement.device, x.dtype) for name, x in values.items()}
        self.written = state.mask(key for stage in self._stages for key in stage.writes)
        """The bits of `State.sides` to flip, for a run to take effect."""

    def run(self, feeds: Mapping[str, Array], team: Team | None) -> list[float]:
        """The step's scalars."""
        for key, shape in self._per_sample.items():
            if key in self._state:
                self._state.fit(key, shape)
        self._queue.write(self.buffers, feeds)
        self._stages[0].run(self.buffers)
        if team:
            self._exchange(self.buffers[EXCHANGED], team)
            self._stages[1].run(self.buffers)
        return self._queue.read({SCALARS: self.buffers[SCALARS]})[SCALARS].tolist()

    def _exchange(self, buffer: Buffer, team: Team) -> None:
        if self._on_gpu:
            self._queue.wait()
            team.sum_on_device(buffer.address, buffer.shape[0])
        else:
            array = buffer.read()
            team.sum(array)
            buffer.write(array)


class _Stage:
    def __init__(
        self, graph: Graph, state: State, fixed: Mapping[str, Array], placement: Placement, queue: Queue
    ) -> None:
        self._state = state
        self._reads = [key for key in graph.parameters if key in state]
        self.writes = [name.removeprefix(NEXT) for name in graph.outputs if name.startswith(NEXT)]
        self._touched = state.mask([*self._reads, *self.writes])
        constants = {key: fit_rows(fixed[key], x.shape) for key, x in graph.parameters.items() if key not in state}
        elements = sum(math.prod(static(node.output.shape)) for node in graph.nodes)
        model = lower(graph, constants, Kernels.on(placement))
        self._model = Bindable(model, placement, queue, capture=elements < _CAPTURED_ELEMENTS)
        self._runs: dict[int, Callable[[], None]] = {}

    def run(self, buffers: Mapping[str, Buffer]) -> None:
        state = self._state
        sides = state.sides & self._touched
        if sides not in self._runs:
            old = {key: state.current(key) for key in self._reads}
            new = {NEXT + key: state.next(key) for key in self.writes}
            self._runs[sides] = self._model.bind({**buffers, **old, **new})
        self._runs[sides]()
