"""Replaying a model as a CUDA graph, once it is run again and again on inputs of the same shapes."""

import threading
from collections import Counter
from collections.abc import Mapping

import numpy as np

from nnconv.ir import Array
from nnconv.runtime.binding import Bindable
from nnconv.runtime.buffers import Buffer, Queue
from nnconv.runtime.devices import Placement
from nnconv.runtime.engine import Engine, Exported

REPEATS = 32
"""Runs before a graph is recorded, which takes a session of its own."""
MOST_GRAPHS = 4
"""Each holds a copy of the weights."""

_turns = threading.RLock()
"""Recording a graph fails if another thread allocates on the GPU meanwhile, so all sessions take turns."""


class _Graph:
    def __init__(
        self, model: Exported, placement: Placement, feeds: Mapping[str, Array], outputs: Mapping[str, Array]
    ) -> None:
        """It is recorded on zeros, so that a replay which does not see new inputs gives itself away."""
        self._inputs, self._outputs = (
            {name: Buffer(array.shape, placement.device, array.dtype.name) for name, array in arrays.items()}
            for arrays in (feeds, outputs)
        )
        self._queue = Queue.on(placement.device)
        self._queue.write(self._inputs, {name: np.zeros_like(x) for name, x in feeds.items()})
        self._launch = Bindable(model, placement, self._queue, capture=True).bind(self._inputs | self._outputs)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        self._queue.write(self._inputs, feeds)
        self._launch()
        return self._queue.read(self._outputs)


class _OfThread(threading.local):
    """onnxruntime keeps a graph for the thread that recorded it."""

    def __init__(self) -> None:
        self.runs: Counter[object] = Counter()
        self.graphs: dict[object, _Graph] = {}


class Replayer:
    """For a model without random draws, whose shapes follow from those of its inputs.

    A graph is used only after it has reproduced an ordinary run. If anything about it fails, `engine` carries on alone.
    """

    def __init__(self, engine: Engine, model: Exported, placement: Placement) -> None:
        self._engine, self._model, self._placement = engine, model, placement
        self._own = _OfThread()
        self._attempts = MOST_GRAPHS

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        shapes, own = tuple(array.shape for array in feeds.values()), self._own
        with _turns:
            if graph := own.graphs.get(shapes):
                return graph.run(feeds)
            outputs = self._engine.run(feeds)
            own.runs[shapes] += 1
            if own.runs[shapes] >= REPEATS and self._attempts and all(array.any() for array in feeds.values()):
                graph = self._record(feeds, outputs)
                self._attempts = self._attempts - 1 if graph else 0
                if graph:
                    own.graphs[shapes] = graph
            return outputs

    def _record(self, feeds: Mapping[str, Array], expected: Mapping[str, Array]) -> _Graph | None:
        try:
            graph = _Graph(self._model, self._placement, feeds, expected)
            replays = [graph.run(feeds) for _ in range(3)]  # onnxruntime warms up before it records
        except Exception:  # onnxruntime's exceptions share no base class
            return None
        agree = (_agree(replay[name], array) for replay in replays for name, array in expected.items())
        return graph if all(agree) else None


def _agree(actual: Array, expected: Array) -> bool:
    """Another session may pick other convolution algorithms, which round differently."""
    values = expected.astype(np.float64)
    return np.allclose(actual, values, 1e-3, 1e-5 * np.abs(values[np.isfinite(values)]).max(initial=0), equal_nan=True)
