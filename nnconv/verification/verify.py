"""A verification from start to end."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from nnconv.api import load
from nnconv.conversion import convert
from nnconv.data.feed import Feed
from nnconv.distributed.team import Team
from nnconv.errors import OptionError
from nnconv.files import StrPath
from nnconv.importers.formats import identify
from nnconv.importers.onnx.reading import read_model
from nnconv.inference.inputs import open_inputs
from nnconv.inference.predictor import Predictor
from nnconv.ir import Batch, Graph, Metadata, Model
from nnconv.ir.shape import resolve
from nnconv.ops.costs import costs_by_layer
from nnconv.passes.expansion import expand, strip_training
from nnconv.passes.preprocessing import embed_preprocessing
from nnconv.runtime.devices import choose_device
from nnconv.verification.comparison import Comparison, Report
from nnconv.verification.layerwise import Layerwise
from nnconv.verification.paths import available_paths, write_exposed
from nnconv.verification.recorded import Recorded, read_recorded
from nnconv.verification.replay import replay
from nnconv.verification.samples import real_samples, synthetic_samples

TOLERANCE = 1e-4
_BATCH_SIZES = (1, 3)


def verify(
    source: StrPath,
    converted: StrPath | None = None,
    *,
    expected: StrPath | None = None,
    inputs: Sequence[str] = (),
    tolerance: float = TOLERANCE,
    device: str = "auto",
    no_mean: bool = False,
    **options: Any,
) -> Report:
    """Compare `converted`, or else a fresh conversion, with `source` and with the results in `expected`."""
    choose_device(device)
    model = load(source, **options)
    recorded = read_recorded(Path(expected), model) if expected else None
    title = str(converted or "a fresh conversion")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        file, exposed = Path(converted or Path(scratch, "converted.onnx")), Path(scratch, "exposed.onnx")
        if converted is None:
            wanted = [name for _, names in recorded.arrays.values() for name in names] if recorded else []
            convert(model, file, outputs=dict.fromkeys([*model.graph.outputs, *wanted]))
        elif identify(file) != "onnx":
            raise OptionError(f"{file} is not an ONNX file; give the source first, and the converted file second")
        proto = read_model(file)
        graph = _as_converted(model, proto, title)
        computed = {name for node in proto.graph.node for name in node.output}
        named = {name: value for name, value in {**graph.tensors, **graph.outputs}.items() if name in computed}
        shared = dict(sorted(named.items(), key=lambda item: item[1].node.serial if item[1].node else -1))
        write_exposed(file, shared, exposed)

        feeds = _open_data(file, inputs, recorded, no_mean, options.get("meta"))
        if recorded and graph.inputs and not feeds:
            raise OptionError(f"--expected {expected} holds no inputs; give the samples that it is for with --inputs")

        fixed = _fixed_batch(graph, proto)
        sizes = [fixed] if fixed else _BATCH_SIZES
        batches = [
            (n, real_samples(feeds[0], n) if feeds else synthetic_samples(graph, model.metadata, n)) for n in sizes
        ]
        data = f"the first samples of {feeds[0].dataset.name}" if feeds else "random inputs"
        paths, skipped = available_paths(proto, device, _operations(graph))
        report = Report(f"{data}, at batch size {' and '.join(map(str, sizes))}", skipped=skipped)
        layerwise = Layerwise(graph, model.parameters, shared, file, exposed, batches)
        for name, path in paths.items():
            comparison = Comparison(f"{title} {path.description}", f"{source} computed by NumPy", tolerance)
            comparison.is_second_opinion = path.is_second_opinion
            layerwise.check(path, comparison)
            if comparison.failure and path.is_second_opinion:
                report.skipped[name] = f"it cannot run the file ({comparison.failure})"
            else:
                report.comparisons[name] = comparison
        if recorded:
            samples = f"{sum(feed.dataset.size for feed in feeds):,} samples"
            comparison = Comparison(f"{title} in onnxruntime, on {samples}", f"the results in {expected}", tolerance)
            comparison.rows = replay(recorded, feeds, exposed, device, shared)
            report.comparisons["recorded"] = comparison
    return report


def _open_data(
    file: Path, inputs: Sequence[str], recorded: Recorded | None, no_mean: bool, meta: StrPath | None
) -> list[Feed]:
    """The user's samples, or else the recording's own, with the converted file's preprocessing."""
    own = [recorded.inputs] if recorded and recorded.inputs else []
    if not inputs and not own:
        return []
    predictor = Predictor(file, "cpu", Team(), None, no_mean, {"meta": meta})
    datasets = open_inputs(inputs, predictor.slots, recorded.batches if recorded else ()) if inputs else own
    return list(map(predictor.bind, datasets))


def _as_converted(model: Model, proto: onnx.ModelProto, title: str) -> Graph:
    """The source's inference graph with the file's outputs, and its preprocessing if the file has that embedded."""
    metadata = Metadata.from_properties({entry.key: entry.value for entry in proto.metadata_props})
    is_embedded = model.metadata.preprocessing.keys() - metadata.preprocessing.keys()
    if metadata.source_format == model.metadata.source_format and is_embedded:
        model = embed_preprocessing(model)
    known = {**model.graph.tensors, **model.graph.outputs}
    if unknown := [value.name for value in proto.graph.output if value.name not in known]:
        raise OptionError(f"{title} is no conversion of this source, which has no tensor '{unknown[0]}'")
    graph = model.graph.cut(value.name for value in proto.graph.output)
    stored = {tensor.name for tensor in proto.graph.initializer}
    fed = [value.name for value in proto.graph.input if value.name not in stored]
    candidates = {value.name: value for value in (*model.graph.inputs, *graph.inputs)}
    if not {value.name for value in graph.inputs} <= set(fed) <= set(candidates):
        raise OptionError(f"{title} takes {', '.join(fed)}, but the source takes {', '.join(candidates)}")
    return expand(strip_training(replace(graph, inputs=tuple(candidates[name] for name in fed)))).rewrite()


def _fixed_batch(graph: Graph, proto: onnx.ModelProto) -> int | None:
    """The only batch size that both take. Where the source has no batch axis, any number serves."""
    declared = {value.name: value.type.tensor_type.shape.dim for value in proto.graph.input}
    for value in graph.inputs:
        for dim, own in zip(value.shape, declared[value.name], strict=False):
            if dim == Batch():
                return own.dim_value or None
    return resolve(graph.inputs[0].shape, 1)[0] if graph.inputs and graph.inputs[0].shape else 1


def _operations(graph: Graph) -> int:
    return sum(costs.multiply_add + 20 * (costs.add + costs.condition) for costs in costs_by_layer(graph).values())
