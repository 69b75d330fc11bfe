"""What executors, optimizers and monitors have in common: they say where a network's inputs come from."""

from collections.abc import Callable, Mapping

from nnconv.errors import ModelError, OptionError, Problems
from nnconv.importers.nnabla.builder import Builder, NeedsBatchError, declared_shape
from nnconv.importers.nnabla.layers.draws import Draws
from nnconv.importers.nnabla.layers.layout import indices
from nnconv.importers.nnabla.layers.registry import Batching
from nnconv.importers.nnabla.network import Network
from nnconv.importers.nnabla.schema import Message
from nnconv.ir import BATCH, Dim, Graph, Input, Shape, Value, building
from nnconv.ops.layout import Broadcast


def data_names(network: Network, role: Message) -> dict[str, str]:
    """The dataset column of each variable that is fed from data."""
    return {name: item.data_name or name for item in role.data_variable for name in network.copies(item.variable_name)}


def fed_values(
    network: Network, role: Message, batch: Dim, input_shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Value]:
    """An Input for each data variable, and the content of each generator variable."""
    batching, problems = Batching(batch, network.batch_size), Problems()
    values: dict[str, Value] = {}
    for name in data_names(network, role):
        with problems.at(network.variable_origin(name, "Input")):
            shape = declared_shape(network, name, batching)
            values[name] = Input((*shape[:1], *input_shapes[name]) if name in input_shapes else shape, name)
    for item in role.generator_variable:
        for name in network.copies(item.variable_name):
            origin = network.variable_origin(name, "Input")
            with problems.at(origin), building(origin):
                values[name] = generate(item, declared_shape(network, name, batching))
    problems.raise_if_any()
    return values


def generate(generator: Message, shape: Shape) -> Value:
    """The content that a generator, or a WorkingMemory's initializer, gives."""
    multiplier = generator.multiplier
    match generator.type:
        case "Constant":
            return Broadcast(shape)(multiplier)
        case "Range":
            return Broadcast(shape)(indices(shape[-1]) * multiplier if shape else 0)
        case "Uniform":
            return Broadcast(shape)(Draws(shape, -1).uniform(-multiplier, multiplier))
        case "Normal":
            return Draws(shape, -1).normal() * multiplier
    raise ModelError(f"the generator must be Constant, Range, Uniform or Normal, not {generator.type!r}")


def memories(network: Network) -> list[str]:
    """The WorkingMemory that the network reads but does not write."""
    return [name for name in network.variables if name not in network.producers and network.is_memory(name)]


def graph_of(builder: Builder, outputs: Mapping[str, Value]) -> Graph:
    inputs = tuple(value for name, value in builder.values.items() if isinstance(value, Input) and value.name == name)
    return Graph(inputs, outputs, dict(builder.values), dict(builder.updates))


def at_any_batch[T](build: Callable[[Dim], T], fallback: int) -> tuple[T, str]:
    """Build for any batch size or, where a layer prevents that, for the fallback. The text then says why."""
    try:
        return build(BATCH), ""
    except NeedsBatchError as error:
        if fallback < 1:
            raise
        result = build(fallback)
        return result, error.batch_obstacles[0]


def choose(kind: str, wanted: str, items: Message) -> Message:
    """The executor or network that an option names."""
    for item in items:
        if item.name == wanted:
            return item
    known = ", ".join(repr(item.name) for item in items) or "none"
    raise OptionError(f"--{kind}: the model has no {kind} {wanted!r}; it has {known}")
