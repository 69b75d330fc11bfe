"""The second half of a step: from the gradients to the new parameters and solver buffers."""

from collections.abc import Mapping
from dataclasses import replace

from nnconv.ir import Input, Operand, Origin, Parameter, Value, building
from nnconv.ir.plan import Learning, NormLimit, Optimizer
from nnconv.ops.binary import Where
from nnconv.ops.layout import reshape
from nnconv.ops.reduction import reduce
from nnconv.ops.unary import Clip, Unary
from nnconv.training.graph.coefficients import Coefficient, scheduled_rate
from nnconv.training.graph.keys import parameter_key, solver_key
from nnconv.training.graph.layouts import Layout
from nnconv.training.graph.rules import Update
from nnconv.training.graph.schedules import is_constant
from nnconv.training.graph.solvers import SOLVERS, buffer_names

SUMMED = "gradient"
"""The buffer in which gradients add up over an update interval."""


def buffers_of(solver: str, learning: Learning) -> list[str]:
    return buffer_names(solver, learning) + [SUMMED] * (learning.update_interval > 1)


class Updater:
    """Builds the updates of one optimizer. `counts` are the updates that each parameter has had."""

    def __init__(
        self, index: int, optimizer: Optimizer, layouts: Mapping[str, Layout], counts: Mapping[str, int]
    ) -> None:
        self._index, self._optimizer, self._layouts, self._counts = index, optimizer, layouts, counts
        self._shared: dict[object, Value] = {}
        self.coefficients: dict[Value, tuple[Coefficient, str]] = {}
        """Scalars for the host to fill in: each one's formula, and a parameter whose settings and count it takes."""

    def update(self, name: str, gradient: Value, is_due: bool) -> dict[str, Value]:
        """The new value of each state tensor that belongs to the parameter, by key."""
        learning = self._optimizer.learning[name]

        def stored(buffer: str) -> Value:
            return Parameter(gradient.shape, solver_key(self._index, name, buffer))

        w = Parameter(gradient.shape, parameter_key(name))
        update = Update(w, gradient, learning, lambda formula: self._coefficient(formula, name), stored)
        results = {}
        with building(Origin(name, self._optimizer.solver)):
            if learning.update_interval > 1:
                update.gradient = stored(SUMMED) + gradient
                update[SUMMED] = stored(SUMMED) * 0 if is_due else update.gradient
            if is_due:
                results[w.name] = self._limited(name, SOLVERS[self._optimizer.solver].rule(update))
        return results | {solver_key(self._index, name, buffer): value for buffer, value in update.buffers.items()}

    def _coefficient(self, formula: Coefficient, name: str) -> Operand:
        learning = self._optimizer.learning[name]
        if formula is scheduled_rate and is_constant(learning.rate):
            return learning.rate.base
        alike = (formula, repr(replace(learning, state={}, norm_limit=None)), self._counts[name])
        if alike not in self._shared:
            self._shared[alike] = Input((), "coefficient")
            self.coefficients[self._shared[alike]] = (formula, name)
        return self._shared[alike]

    def _limited(self, name: str, w: Value) -> Value:
        limit, layout = self._optimizer.learning[name].norm_limit, self._layouts.get(name)
        if limit is None:
            return w
        return layout.store(limit_norms(layout.restore(w), limit)) if layout else limit_norms(w, limit)


def limit_norms(w: Value, limit: NormLimit) -> Value:
    filters = reshape(w, limit.shape)
    measured = filters - reduce("mean", filters, [1], keep=True) if limit.centred else filters
    norms = Unary("sqrt")(reduce("sum", measured * measured, [1], keep=True)) / (limit.shape[1] if limit.centred else 1)
    return reshape(filters * Where()(norms, Clip(limit.low, limit.high)(norms) / norms, 1), w.shape)
