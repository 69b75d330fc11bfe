"""One optimizer's turn as graphs of static shapes, whose Parameters are the keys of the State."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from nnconv.ir import Graph, Input, Parameter, Value
from nnconv.ir.plan import Optimizer
from nnconv.ir.shape import resolve, static
from nnconv.ops.layout import concat, narrow, reshape
from nnconv.passes.batch import fix_batch
from nnconv.passes.expansion import expand
from nnconv.training.graph.backward import Pass, backward_pass, per_sample_shapes, trained_names
from nnconv.training.graph.coefficients import Coefficient
from nnconv.training.graph.draws import key_draws
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.keys import parameter_key
from nnconv.training.graph.layouts import Layout
from nnconv.training.graph.update import Updater

COEFFICIENTS = "step/coefficients"
SCALARS = "step/scalars"
SHARE = "step/share"
EXCHANGED = "step/exchanged"
NEXT = "next/"
"""In front of a state key, names the output that holds its new value."""


@dataclass(frozen=True)
class Step:
    stages: tuple[Graph, ...]
    """One graph; or two, between which the tensor EXCHANGED is summed over several processes."""
    scalars: tuple[str, ...]
    coefficients: tuple[tuple[Coefficient, str], ...]
    per_sample: Mapping[str, tuple[int, ...]]
    """The shapes of the state tensors that have a row for each sample."""


class StepBuilder:
    def __init__(
        self, index: int, optimizer: Optimizer, layouts: Mapping[str, Layout], first_batch: int, kernels: Kernels
    ) -> None:
        """Differentiates for `first_batch` at once, so that what has no gradient is reported before training."""
        self._index, self._optimizer, self._layouts, self._kernels = index, optimizer, layouts, kernels
        self._graph = expand(replace(optimizer.objective.graph, tensors={}))
        self.trained = trained_names(optimizer)
        self._first = (first_batch, self._pass(first_batch))

    def build(self, batch: int, due: Collection[int], counts: Mapping[str, int], split: bool) -> Step:
        """`due` are the update intervals that end with this step."""
        done = self._first[1] if batch == self._first[0] else self._pass(batch)
        per_sample = {parameter_key(name): resolve(x, batch) for name, x in per_sample_shapes(self._graph).items()}
        stages: tuple[Graph, ...] = ()
        if split:
            first, done = _split(done, per_sample)
            stages = (first,)
        updater, new = Updater(self._index, self._optimizer, self._layouts, counts), dict(done.overwritten)
        for name in self.trained:
            is_due = self._optimizer.learning[name].update_interval in due
            new |= updater.update(name, done.gradients[parameter_key(name)], is_due)
        graph = Graph(done.inputs, {SCALARS: _join(done.scalars.values()), **_as_outputs(new)})
        if updater.coefficients:
            vector = Input((len(updater.coefficients),), COEFFICIENTS)
            leaves = dict(zip(updater.coefficients, _parts(vector, list(updater.coefficients)), strict=True))
            graph = replace(graph.rewrite(leaves=leaves), inputs=(*graph.inputs, vector))
        return Step((*stages, graph), tuple(done.scalars), tuple(updater.coefficients.values()), per_sample)

    def _pass(self, batch: int) -> Pass:
        graph = key_draws(fix_batch(self._graph, batch))
        stored = {name: self._stored(value) for name, value in graph.parameters.items()}
        graph = graph.rewrite(leaves={x: stored[x.name] for x in graph.uses if isinstance(x, Parameter)})
        done = backward_pass(self._kernels.prepare(graph), set(map(parameter_key, self.trained)))
        overwritten = {
            parameter_key(name): self._layouts[name].store(value) if name in self._layouts else value
            for name, value in done.overwritten.items()
        }
        return replace(done, overwritten=overwritten)

    def _stored(self, parameter: Parameter) -> Value:
        key, layout = parameter_key(parameter.name), self._layouts.get(parameter.name)
        return layout.restore(Parameter(layout.stored, key)) if layout else Parameter(parameter.shape, key)


def _split(done: Pass, local: Collection[str]) -> tuple[Graph, Pass]:
    """A graph that gives this process's share of a pass's results in one vector, and the pass as read from the sum."""
    overwritten = {key: value for key, value in done.overwritten.items() if key not in local}
    groups = [done.scalars, done.gradients, overwritten]
    values = [value for group in groups for value in group.values()]
    share = Input((), SHARE)
    sent = _join(values) * share
    kept = _as_outputs({key: value for key, value in done.overwritten.items() if key in local})
    total = Input(sent.shape, EXCHANGED)
    parts = _parts(total, values)
    scalars, gradients, statistics = ({name: next(parts) for name in group} for group in groups)
    return Graph((*done.inputs, share), {EXCHANGED: sent, **kept}), Pass((total,), scalars, gradients, statistics)


def _as_outputs(new: Mapping[str, Value]) -> dict[str, Value]:
    return {NEXT + key: value for key, value in new.items()}


def _join(values: Iterable[Value]) -> Value:
    return concat([reshape(value, [_length(value)]) for value in values], 0)


def _parts(vector: Value, like: Sequence[Value]) -> Iterator[Value]:
    for value, end in zip(like, itertools.accumulate(map(_length, like)), strict=True):
        yield reshape(narrow(vector, 0, end - _length(value), end), value.shape)


def _length(value: Value) -> int:
    return math.prod(static(value.shape))
