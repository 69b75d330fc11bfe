"""Chains on a GPU, which take the layers between two convolutions through shared memory, one tile at a time."""

from nnconv.ir import Constant, Graph, Node, Value, constant
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.binary import Binary
from nnconv.ops.chain import image_of
from nnconv.ops.convolution import Conv
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import AveragePool, Pool
from nnconv.ops.quantize import Quantizer
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.unary import Clip, LeakyRelu, Unary
from nnconv.passes.chains.regions import Region

_MOST_NODES = 8
"""Each is at most one stage and three steps of custom_ops/gpu/chain.h."""
_MOST_TAPS = 64
"""One thread reads a whole window."""
_LARGEST_TILE = 4096
"""Floats that one row of one channel of the result may depend on."""
_STEPS = (Unary, LeakyRelu, Clip, Quantizer, Binary, BatchNorm)


def split_biases(graph: Graph) -> Graph:
    """So that a chain can take them. onnxruntime folds the others back."""

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        if not (isinstance(node.op, Conv) and node.output.rank == 4 and isinstance(inputs[-1], Constant)):
            return None
        return node.op(*inputs[:2]) + constant(inputs[-1].array.reshape(-1, 1, 1)) if len(inputs) == 3 else None

    return graph.rewrite(rule)


def admits(region: Region, node: Node, x: Value) -> bool:
    """`x` is the node's last input that is not fixed."""
    last = next(reversed(region.nodes), None)
    follows = last is None or (x is last.output and len(region.graph.uses[x]) == 1)
    if not follows or len(region.nodes) == _MOST_NODES or x.rank != 4 or image_of(region.start)[1:] == (1, 1):
        return False
    if not all(value is x or isinstance(value, Constant) for value in node.inputs) or node.inputs.count(x) > 1:
        return False
    channels = rows = 1
    for earlier in (node, *reversed(region.nodes)):
        if (window := _window(earlier)) is None:
            return False
        depth, height, stride = window
        shape = image_of(earlier.output if isinstance(earlier.op, _STEPS) else earlier.inputs[0])
        channels, rows = min(channels + depth - 1, shape[0]), min((rows - 1) * stride + height, shape[1])
        if channels * rows * shape[2] > _LARGEST_TILE:
            return False
    return True


def _window(node: Node) -> tuple[int, int, int] | None:
    """The channels and rows that an element reads, and the stride between rows."""
    match op := node.op:
        case Conv() if op.groups == 1 or not op.groups == node.inputs[0].shape[1] == node.output.shape[1]:
            return None
        case Conv(window=window) | Pool(window=window) if window.extent[0] * window.extent[1] <= _MOST_TAPS:
            return 1, window.extent[0], window.strides[0]
        case Nailbed():
            return 1, 1, op.stride
        case ResponseNorm(window="channels") if op.size <= _MOST_TAPS:
            return op.size, 1, 1
        case ResponseNorm(window="pixels"):
            return 1, op.size, 1
    return (1, 1, 1) if isinstance(op, _STEPS) else None


def pays(region: Region) -> bool:
    """It saves a pass over memory, and breaks up none of onnxruntime's own fusions of a convolution and its neuron."""
    if any(isinstance(node.op, AveragePool) and any(node.op.window.pads) for node in region.nodes):
        return True  # in standard ops that may take a Pad and a Mul as well
    follows_ours = region.start.node is not None and isinstance(region.start.node.op, LocalConv)
    has_more = any(isinstance(node.op, Pool | ResponseNorm | Nailbed | Quantizer) for node in region.nodes)
    return len(region.nodes) > 1 and (follows_ours or has_more)
