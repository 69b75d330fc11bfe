"""From a model to the engine that runs it quickest on a device."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from nnconv import __version__
from nnconv.cores import usable_cores
from nnconv.errors import Error, ModelError
from nnconv.exporters.onnx import DEFAULT_OPSET, OnnxFile, export
from nnconv.exporters.onnx.half import in_half
from nnconv.files import reading
from nnconv.importers.options import LoadOptions
from nnconv.ir import Array, Graph, Model
from nnconv.onnx_proto import DOMAIN
from nnconv.passes.chains import join_cpu_chains, join_gpu_chains
from nnconv.passes.chains.rewrites import absorb_padding
from nnconv.passes.conv_blocks import join_gpu_blocks
from nnconv.passes.signs import use_gpu_signs
from nnconv.runtime.devices import Placement
from nnconv.runtime.engine import Engine
from nnconv.runtime.library import cpu_lanes, native_kernels
from nnconv.runtime.replay import Replayer

_OUR_PRODUCER = b"\x12\x06nnconv"
"""The field that follows ir_version in a file of ours."""
_LARGEST_REPLAYED = 256 << 20
"""Bytes of weights. A larger model gains too little from a CUDA graph to hold them twice."""
_MOST_THREADS = 1024

Started = tuple[Engine, Callable[[Mapping[str, Array]], dict[str, Array]]]
"""An engine, and the function that runs the model."""


def start_model(model: Model, placement: Placement, half: bool) -> Started:
    return _start(_prepared(model, placement, half, DEFAULT_OPSET), placement)


def start_file(path: Path, has_external_data: bool, placement: Placement, half: bool) -> Started:
    """A file that nnconv wrote is read back, to be fused like its source. Any other runs as it is."""
    with reading(path), path.open("rb") as stream:
        is_ours = stream.read(2 + len(_OUR_PRODUCER)).endswith(_OUR_PRODUCER)
    native = True
    try:
        if half or (is_ours and not has_external_data):
            file = _read_back(path, placement, half, is_ours)
            if placement.device == "cuda" or any(node.op_type == "Chain" for node in file.proto.graph.node):
                return _start(file, placement)
    except Error as error:
        if half:
            raise
        native = not isinstance(error, _EditedError)
    engine = Engine(path, placement.device, native, placement.threads, tf32=placement.tf32, spin=True)
    return engine, engine.run


class _EditedError(ModelError):
    """A native kernel would overrule what the file's function says."""


def _read_back(path: Path, placement: Placement, half: bool, is_ours: bool) -> OnnxFile:
    from nnconv.importers.onnx import load
    from nnconv.importers.onnx.reading import read_model

    proto = read_model(path)
    model = load(path, LoadOptions(), proto)
    opset = next((entry.version for entry in proto.opset_import if is_ours and not entry.domain), DEFAULT_OPSET)
    functions = [function for function in proto.functions if function.domain == DOMAIN]
    ours = list(export(model, opset).proto.functions) if functions else []
    if changed := [function.name for function in functions if function not in ours]:
        # Another version may word the same meaning differently.
        error = _EditedError if proto.producer_version == __version__ else ModelError
        raise error(f"{path}: its function {changed[0]} is not the one that this version of nnconv writes")
    return _prepared(model, placement, half, opset)


def _prepared(model: Model, placement: Placement, half: bool, opset: int) -> OnnxFile:
    file = export(model, opset, fuse=partial(_fused, placement, not (half or placement.tf32)))
    return in_half(file) if half else file


def _fused(placement: Placement, is_fp32: bool, graph: Graph) -> Graph:
    kernels = native_kernels(placement.device)
    if kernels == "cpu" and (lanes := cpu_lanes()):
        return join_cpu_chains(graph, lanes, min(placement.threads or len(usable_cores()), _MOST_THREADS))
    return fuse_for_gpu(graph, is_fp32) if kernels == "cuda" else graph


def fuse_for_gpu(graph: Graph, is_fp32: bool = True) -> Graph:
    """Only cuDNN convolves in TF32 or float16."""
    graph = use_gpu_signs(absorb_padding(graph))
    return join_gpu_chains(join_gpu_blocks(graph) if is_fp32 else graph)


def _start(file: OnnxFile, placement: Placement) -> Started:
    engine = Engine(file, placement.device, threads=placement.threads, tf32=placement.tf32, spin=True)
    replays = placement.device == "cuda" and can_replay(file)
    return engine, Replayer(engine, file, placement).run if replays else engine.run


def can_replay(file: OnnxFile) -> bool:
    """A replay would repeat random draws."""
    is_random = any(node.op_type.startswith(("Random", "Dropout")) for node in file.proto.graph.node)
    return not is_random and sum(array.nbytes for array in file.initializers.values()) <= _LARGEST_REPLAYED
