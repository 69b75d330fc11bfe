"""Running a network's functions on IR values."""

from collections.abc import Iterable, Mapping

from nnconv import limits
from nnconv.errors import FixedBatchError, ModelError
from nnconv.importers.nnabla.functions import apply_function, check_function
from nnconv.importers.nnabla.layers.registry import Batching
from nnconv.importers.nnabla.loops import Call
from nnconv.importers.nnabla.network import Network
from nnconv.ir import Dim, Input, Origin, Parameter, Shape, Value, building
from nnconv.ir.shape import require, static
from nnconv.ops.gradient_flow import ScaleGradient
from nnconv.ops.layout import Reshape, reshape


class Builder:
    """Makes the variables that are asked for. What goes wrong is gathered, and whatever lies behind it is skipped."""

    def __init__(self, network: Network, batch: Dim, given: Mapping[str, Value]) -> None:
        self.network = network
        self.batch = Batching(batch, network.batch_size)
        self.values = dict(given)
        """By variable name."""
        self.updates: dict[str, Value] = {}
        """The last content of each parameter or WorkingMemory that a function overwrites."""
        self.done: list[Call] = []
        self.steps = 0
        """The layers built, with the loops inside them unrolled."""
        self._failures: dict[int, tuple[Origin, ModelError]] = {}
        self._checked: set[int] = set()

    def build(self, names: Iterable[str]) -> dict[str, Value]:
        """The named variables. Raises one error for all that prevents this."""
        wanted = list(names)
        self.attempt(wanted)
        if self._failures:
            raise self._error()
        return {name: self._value(name) for name in wanted}

    def attempt(self, names: Iterable[str]) -> None:
        for call in self.network.running_order(names, self.values):
            origin = self.network.origin(call)
            # The copies of a function in a loop fail alike, so the first speaks for all.
            if id(call.function) not in self._failures:
                try:
                    with building(origin):
                        self._run(call)
                except ModelError as error:
                    self._failures[id(call.function)] = origin, error
            if self.steps > limits.UNROLLED_NODES:
                limits.require_within(self.steps, limits.UNROLLED_NODES, f"{origin}: the number of layers up to here")

    def _error(self) -> ModelError:
        failures = self._failures.values()
        problems = (f"{origin}: {problem}" for origin, error in failures for problem in error.problems)
        batch_would_help = any(isinstance(error, FixedBatchError) for _, error in failures)
        return (NeedsBatchError if batch_would_help else ModelError)(*problems)

    def _run(self, call: Call) -> None:
        if id(call.function) not in self._checked:
            check_function(call.function)
            self._checked.add(id(call.function))
        if any(name in self.network.producers and name not in self.values for name in call.inputs):
            return
        results = apply_function(call.function, [self._current(name) for name in call.inputs], self.batch)
        counts = len(results.outputs), len(call.outputs)
        if counts[0] != counts[1]:
            require(False, f"it gives {counts[0]} output(s), but the file lists {counts[1]}")
        for name, value in zip(call.outputs, results.outputs, strict=True):
            self.values.setdefault(name, value)
            if self.network.is_memory(name):
                self.updates[name] = value
        for old, new in results.overwritten.items():
            self._overwrite(old, new, call)
        self.done.append(call)
        self.steps += results.steps

    def _overwrite(self, old: Value, new: Value, call: Call) -> None:
        """Later layers that share the parameter see the new content, so their updates add up."""
        name = next(name for name in call.inputs if self._current(name) is old)
        if isinstance(viewed := unreshaped(old), Parameter):
            name = viewed.name
        if self.network.is_parameter(name):
            self.updates[name] = ScaleGradient(0)(reshape(new, self._value(name).shape))

    def _current(self, name: str) -> Value:
        return self.updates[name] if name in self.updates else self._value(name)

    def _value(self, name: str) -> Value:
        """A variable that nothing makes is a parameter, or else an input."""
        if name not in self.values:
            shape = declared_shape(self.network, name, self.batch)
            is_parameter = self.network.is_parameter(name)
            self.values[name] = Parameter(static(shape, repr(name)), name) if is_parameter else Input(shape, name)
        return self.values[name]


class NeedsBatchError(ModelError):
    """At least one of the problems may go away at a fixed batch size."""


def unreshaped(value: Value) -> Value:
    return value.node.inputs[0] if value.node and isinstance(value.node.op, Reshape) else value


def declared_shape(network: Network, name: str, batch: Batching) -> Shape:
    if name not in network.variables:
        raise ModelError(f"the variable {name!r} is neither declared nor made by a layer")
    dims = network.variables[name].shape.dim
    require(len(dims) <= 32, f"the variable {name!r} has more than 32 axes")
    return batch.resolve(dims)
