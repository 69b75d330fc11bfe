"""A description's optimizers, monitors and datasets as a training plan."""

import functools
import logging
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nnconv.errors import ModelError, Problems
from nnconv.importers.nnabla.builder import Builder, declared_shape
from nnconv.importers.nnabla.labels import label_classes
from nnconv.importers.nnabla.layers.registry import Batching
from nnconv.importers.nnabla.network import Network
from nnconv.importers.nnabla.roles import at_any_batch, data_names, fed_values, graph_of, memories
from nnconv.importers.nnabla.schema import Message
from nnconv.importers.nnabla.solvers import learning_of, solver_name
from nnconv.importers.nnabla.source import Source
from nnconv.importers.nnabla.weights import Initialiser, require_fit
from nnconv.importers.options import LoadOptions
from nnconv.ir import Array, Dim, Graph, Parameter, building
from nnconv.ir.plan import Dataset, Learning, Objective, Optimizer, Plan
from nnconv.ir.shape import is_static, resolve
from nnconv.ops.reduction import reduce

_log = logging.getLogger(__name__)


def build_plan(source: Source, options: LoadOptions, known: Mapping[str, Array]) -> Plan:
    """`known` holds the model's parameters. Those that only training uses are initialised here."""
    description, problems = source.description, Problems()
    planner = _Planner(source, options, known)
    optimizers, monitors = [], []
    for message in description.optimizer:
        with problems.at():
            optimizers.append(planner.optimizer(message))
    for message in description.monitor:
        with problems.at():
            monitors.append(planner.objective(message, message.monitor_variable, "error"))
    problems.raise_if_any()
    if source.stored and (new := sorted(planner.added.keys() - planner.memories - source.starting.keys())):
        _log.warning("%d parameter(s) for training, such as %r, have no stored value and start anew", len(new), new[0])
    first = planner.network(description.optimizer[0].network_name) if optimizers else None
    return Plan(
        optimizers=tuple(optimizers),
        monitors=tuple(monitors),
        datasets=tuple(
            Dataset(item.name, item.uri, item.shuffle, not item.no_image_normalization) for item in description.dataset
        ),
        batch=options.batch or _positive(first.batch_size if first else 0),
        epochs=_positive(description.training_config.max_epoch),
        steps_per_epoch=_positive(description.training_config.iter_per_epoch),
        parameters=planner.added,
    )


def _positive(count: int) -> int | None:
    return count if count > 0 else None


class _Planner:
    def __init__(self, source: Source, options: LoadOptions, known: Mapping[str, Array]) -> None:
        self._source, self._options, self._known = source, options, known
        self.network = functools.cache(functools.partial(Network, source))
        self.added: dict[str, Array] = {}
        self.memories: set[str] = set()

    def optimizer(self, message: Message) -> Optimizer:
        network = self.network(message.network_name)
        objective = self.objective(message, message.loss_variable, "loss")
        trainable = objective.graph.parameters.keys() - objective.graph.updates.keys() - self.memories
        problems = Problems()
        learning: dict[str, Learning] = {}
        with problems.at(f"{self._source.path}: optimizer {message.name!r}"):
            for item in message.parameter_variable:
                if item.learning_rate_multiplier > 0:
                    names = [name for name in network.copies(item.variable_name) if name in trainable]
                    learning |= dict.fromkeys(names, learning_of(message, item.learning_rate_multiplier))
        problems.raise_if_any()
        last_step = message.end_iter - 1 if message.end_iter > 0 else None
        return Optimizer(objective, solver_name(message.solver), learning, max(message.start_iter - 1, 0), last_step)

    def objective(self, role: Message, measured: Sequence[Message], total: str) -> Objective:
        """Its output `total` is the sum of the means of the measured variables."""
        network = self.network(role.network_name)
        names = [name for item in measured for name in network.copies(item.variable_name)]
        if not names:
            raise ModelError(f"{self._source.path}: {role.name!r} names no {total} variable")
        fallback = self._options.batch or network.batch_size
        objective, _ = at_any_batch(lambda batch: self._build(network, role, names, total, batch), fallback)
        self._add_parameters(network, objective.graph)
        return objective

    def _build(self, network: Network, role: Message, names: Sequence[str], total: str, batch: Dim) -> Objective:
        fed = fed_values(network, role, batch, self._options.input_shapes)
        for name in memories(network):
            fed.setdefault(name, Parameter(declared_shape(network, name, Batching(batch)), name))
        builder = Builder(network, batch, fed)
        means = {}
        for name, value in builder.build(names).items():
            with building(value.node.origin if value.node else network.place):
                means[name] = reduce("mean", value)
        with building(network.variable_origin(total, "")):
            outputs = {total: functools.reduce(operator.add, means.values())}
        graph = graph_of(builder, (means if len(means) > 1 else {}) | outputs)
        graph = replace(graph, inputs=tuple(value for value in graph.inputs if value in graph.uses))
        columns = data_names(network, role)
        read = {value.name: columns.get(value.name, value.name) for value in graph.inputs}
        return Objective(role.name, graph, read, tuple(role.dataset_name), label_classes(builder, names))

    def _add_parameters(self, network: Network, graph: Graph) -> None:
        """WorkingMemory starts as one sample, which the trainer repeats to fill a batch."""
        tensors = graph.tensors.items()
        kept = {name: Parameter(resolve(value.shape, 1), name) for name, value in tensors if network.is_memory(name)}
        self.memories.update(kept)
        parameters = {**graph.parameters, **kept}.values()
        new = [value for value in parameters if value.name not in self._known and value.name not in self.added]
        self.added |= Initialiser(self._source.starting, self._options.seed)(network, new)
        sized = [value for value in graph.parameters.values() if is_static(value.shape)]
        require_fit(sized, {**self._known, **self.added}, network.place)
