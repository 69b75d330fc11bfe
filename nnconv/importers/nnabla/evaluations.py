"""An executor's `num_evaluations`: the mean or standard deviation over several runs of a random network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nnconv import limits
from nnconv.errors import ModelError
from nnconv.importers.nnabla.builder import Builder
from nnconv.importers.nnabla.schema import Message
from nnconv.ir import BATCH, Graph, Value, building
from nnconv.ir.graph import nodes_behind
from nnconv.ir.shape import is_static
from nnconv.ops.layout import Broadcast, repeat_whole, reshape, stack
from nnconv.ops.random import Dropout, Random
from nnconv.ops.reduction import BatchSize, reduce
from nnconv.ops.unary import Unary


def repeat_evaluation(graph: Graph, builder: Builder, executor: Message, fed: Mapping[str, Value]) -> Graph:
    """`graph` is one run. The `fed` values, generated ones included, are the same in every run."""
    kind, runs = executor.repeat_evaluation_type or "mean", max(executor.num_evaluations, 1)
    if kind not in ("mean", "last", "std"):
        raise ModelError(f"executor {executor.name!r}: repeat_evaluation_type must be mean, last or std, not {kind!r}")
    if kind == "last":
        return graph
    if runs == 1 or not _varies(graph, fed):
        zeros = {name: Broadcast(value.shape)(0) for name, value in graph.outputs.items()} if kind == "std" else {}
        return replace(graph, outputs=zeros or graph.outputs)
    fed = {**{value.name: value for value in graph.inputs}, **fed}
    with building(builder.network.variable_origin(executor.name, "Executor")):
        run_all = _as_one_batch if _keeps_samples_apart(graph, fed) else _one_by_one
        stacked = run_all(builder, fed, list(graph.outputs), runs)
        outputs = {name: _summarise(kind, value) for name, value in stacked.items()}
    return replace(graph, outputs=outputs, updates={})


def _summarise(kind: str, runs: Value) -> Value:
    mean = reduce("mean", runs, [0])
    return mean if kind == "mean" else Unary("sqrt")(reduce("mean", (runs - mean) ** 2, [0]))


def _varies(graph: Graph, fed: Mapping[str, Value]) -> bool:
    ops = (node.op for node in set(graph.nodes) - set(nodes_behind(fed.values())))
    return any(isinstance(op, Random) or (isinstance(op, Dropout) and op.active) for op in ops)


def _keeps_samples_apart(graph: Graph, fed: Mapping[str, Value]) -> bool:
    """Whether the batch stays the first axis throughout, and nothing works along it."""

    def leads(value: Value) -> bool:
        return value.shape[:1] == (BATCH,) and is_static(value.shape[1:])

    for node in graph.nodes:
        if isinstance(node.op, BatchSize) or (getattr(node.op, "axis", None) == 0 and leads(node.inputs[0])):
            return False
        if not all(is_static(value.shape) for value in (*node.inputs, node.output)) and not leads(node.output):
            return False
    return all(map(leads, [*fed.values(), *graph.outputs.values()]))


def _as_one_batch(builder: Builder, fed: Mapping[str, Value], names: Sequence[str], runs: int) -> dict[str, Value]:
    """The graph stays as small as for one run, and a runtime keeps one copy of each fused weight."""
    tiled = {name: repeat_whole(value, 0, runs) for name, value in fed.items()}
    outputs = Builder(builder.network, BATCH * runs, tiled).build(names)
    return {name: reshape(value, (runs, BATCH, *value.shape[1:])) for name, value in outputs.items()}


def _one_by_one(builder: Builder, fed: Mapping[str, Value], names: Sequence[str], runs: int) -> dict[str, Value]:
    limits.require_within(runs * builder.steps, limits.UNROLLED_NODES, "the number of layers in all evaluations")
    results = [Builder(builder.network, builder.batch.size, fed).build(names) for _ in range(runs)]
    return {name: stack([result[name] for result in results], 0) for name in names}
