"""The ONNX importer, for the ops that the IR can express."""

from collections.abc import Mapping
from pathlib import Path

from nnconv import limits
from nnconv.errors import FileError, ModelError, OptionError, suggestion
from nnconv.importers.onnx import reading
from nnconv.importers.onnx.call import TRANSLATIONS
from nnconv.importers.onnx.inputs import fixed_batch, make_inputs
from nnconv.importers.onnx.plan import loss_name, make_plan
from nnconv.importers.onnx.untying import untie_vectors
from nnconv.importers.onnx.walk import Walk
from nnconv.importers.options import LoadOptions
from nnconv.ir import BATCH, Array, Costs, Dim, Graph, Input, Layer, Metadata, Model, Origin, Value
from nnconv.onnx_external import external_files
from nnconv.onnx_proto import pb
from nnconv.ops.costs import costs_by_layer

_TRANSFORMS = 16
"""How often a graph may cast, reshape or transpose the constants that it stores, before that counts as a table."""


def load(path: Path, options: LoadOptions, proto: pb.ModelProto | None = None) -> Model:
    """`proto` is the file's content, if that has been read already. It loses its initializers."""
    options.refuse("an ONNX file", "params", "weights", "meta", "executor", "network", "crop_border")
    loss = options.loss and loss_name(options.loss)
    proto = proto or reading.read_model(path)
    files = external_files(path, proto)
    proto = reading.complete(proto, path, TRANSLATIONS, bool(files))
    arrays = _initializers(proto, path)
    declared = [value for value in proto.graph.input if value.name not in arrays]
    if proto.producer_name != "nnconv":
        untie_vectors(proto.graph, arrays)
    own_batch = fixed_batch(declared)
    outputs = _outputs(proto, options)
    stored = proto.ByteSize() + sum(array.nbytes for array in arrays.values())

    def translate(batch: Dim | None, training: bool = False) -> Graph:
        replaced = own_batch if batch and batch != own_batch else None
        inputs = make_inputs(declared, options.input_shapes, batch or BATCH, replaced is not None)
        with limits.table_budget(credit=_TRANSFORMS * stored):
            return Walk(proto, str(path), arrays, inputs, replaced, training).translate(outputs)

    def translate_for_any_batch(training: bool) -> Graph:
        try:
            return translate(options.batch_dim, training)
        except ModelError:  # the file's batch size is built into it
            return translate(options.batch, training)

    graph = translate(options.batch)
    return Model(
        proto.graph.name or path.stem,
        graph,
        {name: arrays[name] for name in graph.parameters},
        Metadata.from_properties({entry.key: entry.value for entry in proto.metadata_props}),
        tuple(sorted(files)),
        lambda: _layers(graph),
        lambda: make_plan(translate_for_any_batch, loss),
    )


def _initializers(proto: pb.ModelProto, path: Path) -> dict[str, Array]:
    if proto.graph.sparse_initializer:
        raise ModelError(f"{path}: sparse initializers are not implemented")
    try:
        arrays = {tensor.name: reading.to_array(tensor) for tensor in proto.graph.initializer}
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise FileError(f"{path} has a damaged initializer: {error}") from error
    del proto.graph.initializer[:]
    return arrays


def _outputs(proto: pb.ModelProto, options: LoadOptions) -> list[str]:
    if not options.outputs:
        if not proto.graph.output:
            raise ModelError("the ONNX graph has no output")
        return [value.name for value in proto.graph.output]
    known = {*(name for node in proto.graph.node for name in node.output), *(x.name for x in proto.graph.input)}
    if unknown := [f"'{name}'{suggestion(name, known)}" for name in options.outputs if name not in known]:
        raise OptionError(f"--outputs: the model has no tensor {', '.join(unknown)}")
    return list(options.outputs)


def _layers(graph: Graph) -> tuple[Layer, ...]:
    """One layer for each ONNX node that does any work."""
    costs: Mapping[str, Costs] = costs_by_layer(graph)
    sources: dict[Origin, dict[str, None]] = {}
    results: dict[Origin, Value] = {}
    for node in graph.nodes:
        fed = (x.name if isinstance(x, Input) else x.node and x.node.origin.layer for x in node.inputs)
        sources.setdefault(node.origin, {}).update({name: None for name in fed if name and name != node.origin.layer})
        results[node.origin] = node.output
    inputs = [Layer(Origin(x.name, "Input"), (), x.shape[1:]) for x in graph.inputs]
    nodes = [Layer(o, tuple(sources[o]), y.shape[1:], costs[o.layer]) for o, y in results.items() if o.layer]
    return (*inputs, *nodes)
