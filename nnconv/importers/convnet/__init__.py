"""The cuda-convnet importer. A checkpoint is turned back into a definition, so that one path reads both."""

import logging
from collections.abc import Mapping
from pathlib import Path

from nnconv.data.convnet_meta import BatchMeta, read_meta
from nnconv.errors import ModelError, Problems
from nnconv.files import reading
from nnconv.importers.convnet.build import Builder
from nnconv.importers.convnet.checkpoint import read_checkpoint
from nnconv.importers.convnet.config import Config, read_config
from nnconv.importers.convnet.inputs import input_shapes
from nnconv.importers.convnet.layers.context import Context
from nnconv.importers.convnet.metadata import describe_data
from nnconv.importers.convnet.net import Net
from nnconv.importers.convnet.plan import make_plan
from nnconv.importers.convnet.weights import Weights
from nnconv.importers.options import LoadOptions
from nnconv.ir import Costs, Graph, Layer, Model, Value
from nnconv.ops.costs import costs_by_layer
from nnconv.pickles import is_pickle

_log = logging.getLogger(__name__)


def load(path: Path, options: LoadOptions) -> Model:
    options.refuse("a cuda-convnet model", "executor", "network")
    problems = Problems()
    checkpoint = read_checkpoint(options.weights) if options.weights else None
    params_path = options.params
    files = [checkpoint.path] if checkpoint else []
    stored_params = checkpoint.params if checkpoint else None
    if path.is_dir() or is_pickle(path):
        own = read_checkpoint(path)
        definition, stored_params, checkpoint = own.definition, own.params, checkpoint or own
        files.append(own.path)
    else:
        definition = read_config(path, problems)
        _refuse_parameter_file(definition)
        params_path = params_path or _params_beside(path)
    net = Net(definition, read_config(params_path, problems) if params_path else stored_params, problems)

    stored = options.trained or (checkpoint.arrays if checkpoint else None)
    weights = Weights(net, stored, options)
    meta = read_meta(options.meta) if options.meta else BatchMeta((), None)
    files += [options.meta / "batches.meta"] if options.meta and options.meta.is_dir() else []
    shapes = input_shapes(net, options, checkpoint, meta)
    builder = Builder(Context(net, weights, size_is_assumed=bool(shapes.assumed)), shapes, options.batch_dim)
    graph = builder.build(problems)
    trained = stored is not None or not weights.parameters
    cropping = {"dp_type": "cifar-cropped", "crop_border": options.crop_border} if options.crop_border else {}
    metadata = describe_data(net, graph, {**cropping, **(checkpoint.options if checkpoint else {})}, meta, trained)
    if shapes.assumed:
        _log.warning("a definition has no input size; assuming %s", shapes.assumption)
    if not trained:
        _log.warning("the model is untrained: its weights are starting values (seed %d); see --weights", options.seed)
    return Model(
        path.stem if path.suffix.lower() == ".cfg" else path.name,
        graph,
        weights.parameters,
        metadata,
        (*files, *filter(None, [params_path]), *weights.code_files),
        lambda: _layers(net, builder.values),
        lambda: make_plan(builder, checkpoint),
        weights.wirings,
    )


def _params_beside(definition: Path) -> Path | None:
    name = definition.name.lower()
    usual = [
        name.replace("layers", "layer-params", 1),
        f"{definition.stem}-params{definition.suffix}".lower(),
        name.replace("layer", "layer-params", 1),
        name.replace("layers", "params", 1),
        name.replace("layers", "layer_params", 1),
        f"{definition.stem}_params{definition.suffix}".lower(),
    ]
    with reading(definition.parent):
        siblings = {path.name.lower(): path for path in sorted(definition.parent.iterdir())}
    found = next((siblings[other] for other in usual if other != name and other in siblings), None)
    if found:
        _log.warning("layer parameters are read from %s", found)
    return found


def _refuse_parameter_file(definition: Config) -> None:
    sections = definition.sections.values()
    if any(section.find("epsW") for section in sections) and not any(section.find("type") for section in sections):
        raise ModelError(f"{definition.file} is a layer parameter file; give the definition, and this as --params")


def _layers(net: Net, values: Mapping[str, Value]) -> tuple[Layer, ...]:
    costs = costs_by_layer(Graph((), {name: v for name, v in values.items() if not net.layers[name].is_cost}))
    neurons = {layer.owner: name for name, layer in net.layers.items() if layer.owner}
    return tuple(
        Layer(
            layer.origin,
            tuple(source if layer.owner else neurons.get(source, source) for source in layer.inputs),
            values[name].shape[1:] if name in values else (),
            costs.get(name, Costs()),
        )
        for name, layer in net.layers.items()
    )
