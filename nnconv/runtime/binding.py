"""Running a model again and again on buffers that stay on the device."""

from collections.abc import Callable, Mapping
from functools import cached_property

import onnxruntime

from nnconv.errors import Error
from nnconv.runtime.buffers import Buffer, Queue
from nnconv.runtime.devices import Placement
from nnconv.runtime.engine import Engine, Exported, run_failure


class Bindable:
    """A model of static shapes, which can be bound to several sets of buffers.

    No buffer may be both read and written: to capture a CUDA graph, onnxruntime runs the model several times.
    """

    def __init__(self, model: Exported, placement: Placement, queue: Queue, capture: bool) -> None:
        self._model, self._placement, self._stream = model, placement, queue.stream
        self._capture = capture and placement.device == "cuda"

    def bind(self, buffers: Mapping[str, Buffer]) -> Callable[[], None]:
        """A function that queues a run on these inputs and outputs, which must hold valid data by now."""
        if self._capture:
            # Each graph has its own session: captured nodes may point into a session's staging memory, which a
            # second capture would reuse.
            try:
                run = _bind(self._start(capture=True), buffers, waits=False)
                run()
                return run
            except Error:  # a node runs on the CPU, or waits for the device
                self._capture = False
        return _bind(self._uncaptured, buffers, waits=True)

    @cached_property
    def _uncaptured(self) -> Engine:
        return self._start(capture=False)

    def _start(self, capture: bool) -> Engine:
        where = self._placement
        return Engine(
            self._model, where.device, threads=where.threads, tf32=where.tf32, capture=capture, stream=self._stream
        )


def _bind(engine: Engine, buffers: Mapping[str, Buffer], waits: bool) -> Callable[[], None]:
    binding, options = engine.session.io_binding(), onnxruntime.RunOptions()
    options.add_run_config_entry("disable_synchronize_execution_providers", str(int(not waits)))
    for port in engine.inputs:
        binding.bind_ortvalue_input(port.name, buffers[port.name].value)
    for port in engine.outputs:
        binding.bind_ortvalue_output(port.name, buffers[port.name].value)

    def run() -> None:
        try:
            engine.session._sess.run_with_iobinding(binding._iobinding, options)  # without the wrapper's checks
        except Exception as error:
            raise run_failure(error) from error

    return run
