"""What a node of a folded graph is inside a chain."""

import math
from collections.abc import Sequence

import numpy as np

from nnconv.ir import Array, Constant, Node, Op, Value, constant
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.binary import Binary
from nnconv.ops.chain import MAX_DEPTH, WIDEST_VECTOR, Image, SignConv, as_images, image_of, unviewed
from nnconv.ops.convolution import Conv
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.layout import Broadcast, Concat, Reshape, Slice
from nnconv.ops.linear import Dense
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import Pool
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh, Quantizer
from nnconv.ops.reduction import Softmax
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.unary import Clip, LeakyRelu, Unary
from nnconv.ops.window import Window
from nnconv.passes.chains.pieces import rearranged
from nnconv.passes.signs import as_signs, binarizer

ADD, SUBTRACT, MULTIPLY, DIVIDE = map(Binary, ("add", "sub", "mul", "div"))
_LARGEST_DENSE = 1 << 20
"""More float weights than this would be read again for each few images. onnxruntime takes the whole batch at once."""
_WIDEST_PIXEL_NORM = 5
"""A wider window is quicker in the norm's own kernel, which sums rows and columns separately."""

_Links = list[tuple[Op] | tuple[Op, Array]]
"""Ops that follow one another, each perhaps with a constant second input."""


def fixed_sample(x: Value) -> Array | None:
    """A constant's content, or what a constant that is repeated for each sample holds."""
    source = x.node.inputs[0] if x.node and isinstance(x.node.op, Broadcast) else x
    return source.array if isinstance(source, Constant) else None


class Linker:
    """Translates nodes. The steps of an unrolled loop get the same constants, so that a chain holds them once."""

    def __init__(self) -> None:
        self._known: dict[object, list[tuple[Op, list[Value]]] | None] = {}

    def link(self, node: Node, inputs: Sequence[Value]) -> Value | None:
        """The node's result as images, from inputs that are fixed or lie in the chain. May raise ShapeError."""
        varying = [i for i, value in enumerate(inputs) if fixed_sample(value) is None]
        x, op = inputs[varying[0]], node.op
        if isinstance(op, Reshape):
            return x
        if isinstance(op, Slice | Concat):
            parts = [value if i in varying else _repeated(value) for i, value in enumerate(inputs)]
            y = rearranged(op, [part for part in parts if part]) if all(parts) else None
        elif len(varying) == 1:
            y = self._follow(node, x, varying[0])
        elif op in (ADD, SUBTRACT, MULTIPLY, DIVIDE) and inputs[0].shape == inputs[1].shape:
            image = max((image_of(unviewed(value)) for value in inputs), key=lambda image: image[1] * image[2])
            y = op(*(as_images(value, image) for value in inputs))
        else:
            return None
        return y and as_images(y, image_of(y))

    def _follow(self, node: Node, x: Value, position: int) -> Value | None:
        needs_pixels = isinstance(node.op, Conv | LocalConv | Pool | Nailbed | ResponseNorm | Softmax)
        if needs_pixels and x.rank != 4 and not (isinstance(node.op, Softmax) and x.rank == 2):
            return None
        image = (*image_of(x), 1, 1)[:3] if needs_pixels else image_of(unviewed(x))
        y, fixed = as_images(x, image), node.inputs[:position] + node.inputs[position + 1 :]
        key = (node.op, position, x.shape, image, binarizer(node.inputs[position]), *fixed)
        if key not in self._known:
            self._known[key] = _finite_links(node, position, image)
        if (links := self._known[key]) is None:
            return None
        for op, operands in links:
            source = unviewed(y).node
            if isinstance(op, SignConv) and source and isinstance(source.op, BinaryTanh | BinarySigmoid):
                y = as_images(source.inputs[0], image)
            y = op(y, *operands)
        return y


def _finite_links(node: Node, position: int, image: Image) -> list[tuple[Op, list[Value]]] | None:
    """With finite operands, leaving out the taps on padding, or moving a bias past a maximum, changes nothing."""
    arrays = [array for value in node.inputs if (array := fixed_sample(value)) is not None]
    is_binary = isinstance(node.op, Binary)
    if not is_binary and (position or not all(isinstance(value, Constant) for value in node.inputs[1:])):
        return None
    with np.errstate(all="ignore"):
        links = _translate(node, position, image, arrays)
    if links is None or not all(np.isfinite(array).all() for _, *operands in links for array in operands):
        return None
    return [(op, list(map(constant, operands))) for op, *operands in links]


def _repeated(value: Value) -> Value | None:
    """A fixed input that is alike for all samples, such as a loop's first state."""
    array = fixed_sample(value)
    if array is None or not _is_shared(array, value):
        return None
    vector = _spread(array, value, (math.prod(image_of(value)), 1, 1))
    return Reshape(value.shape)(Broadcast((value.shape[0], len(vector), 1, 1))(vector))


def _is_shared(operand: Array, x: Value) -> bool:
    """By all samples."""
    return operand.ndim < x.rank or bool((operand == operand[:1]).all())


def _spread(operand: Array, x: Value, image: Image) -> Array:
    """An operand that broadcasts to x, as one value for each channel of `image` or as a whole image."""
    whole = np.broadcast_to(operand[:1] if operand.ndim == x.rank else operand, (1, *image_of(x))).reshape(image)
    return whole[:, :1, :1] if (whole == whole[:, :1, :1]).all() else whole


def _translate(node: Node, position: int, image: Image, arrays: list[Array]) -> _Links | None:
    x = node.inputs[position]
    match op := node.op:
        case Unary(kind="relu" | "abs" | "tanh" | "sigmoid") | LeakyRelu() | Clip() | Quantizer():
            return None if any(map(math.isnan, _numbers(op))) else [(op,)]
        case Binary() if node.output.shape == x.shape and _is_shared(arrays[0], x):
            operand = _spread(arrays[0], x, image)
            if op == SUBTRACT and position:
                return [(MULTIPLY, np.full((image[0], 1, 1), -1.0)), (ADD, operand)]
            if op == SUBTRACT:
                return [(ADD, -operand)]
            return [(op, operand)] if op in (ADD, MULTIPLY) or (op == DIVIDE and not position) else None
        case BatchNorm():
            gamma, beta, mean, var = (array.reshape(-1, *[1] * (x.rank - 2)) for array in arrays)
            gain = (gamma / np.sqrt(var.astype(np.float64) + op.epsilon)).astype(np.float32)
            return [(op, _spread(array, x, image)) for op, array in ((ADD, -mean), (MULTIPLY, gain), (ADD, beta))]
        case Dense():
            conv = Conv(Window(image[1:], (1, 1), (0, 0, 0, 0)))
            if arrays[0].size > _LARGEST_DENSE and not binarizer(x):
                return None
            links = _product(conv, x, image, arrays[0].T.reshape(-1, *image), arrays[1:])
            return links if links and (arrays[0].size <= _LARGEST_DENSE or links[0][0] != conv) else None
        case Conv():
            return _product(op, x, image, arrays[0], arrays[1:])
        case LocalConv() if _fills_vectors(op.groups, arrays[0].shape[5]) and arrays[0][0, 0, ..., 0].size <= MAX_DEPTH:
            return [(op, arrays[0])]
        case Pool() if _fits(op.window) and max(op.window.dilations) == 1:
            return [(op,)]
        case Nailbed() | ResponseNorm(window="channels") | Softmax(axis=1):
            return [(op,)]
        case ResponseNorm(window="pixels") if op.size <= _WIDEST_PIXEL_NORM:
            return [(op,)]
    return None


def _product(conv: Conv, x: Value, image: Image, w: Array, bias: list[Array]) -> _Links | None:
    is_depthwise = conv.groups == len(w) == image[0]
    if not _fits(conv.window) or w[0].size > MAX_DEPTH or not (is_depthwise or _fills_vectors(conv.groups, len(w))):
        return None
    biases = [(ADD, array.reshape(-1, 1, 1)) for array in bias]
    return [*(as_signs(conv, x, image, w) or [(conv, w)]), *biases]


def _numbers(op: object) -> list[float]:
    return [value for value in vars(op).values() if isinstance(value, float)]


def _fills_vectors(groups: int, filters: int) -> bool:
    return groups == 1 or filters // groups % WIDEST_VECTOR == 0


def _fits(window: Window) -> bool:
    numbers = (*window.kernel, *window.strides, *window.pads, *window.dilations)
    return max(numbers) <= MAX_SIDE and math.prod(window.kernel) <= MAX_DEPTH
