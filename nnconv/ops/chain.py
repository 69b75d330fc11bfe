"""Layers with constant weights, as one op for inference."""

from dataclasses import dataclass

from nnconv.ir import Composite, Graph, Op, Shape, Value
from nnconv.ir.shape import require, static
from nnconv.ops.convolution import Conv
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.layout import Reshape
from nnconv.ops.quantize import BinaryTanh

MAX_FLOATS = 1 << 26
"""In one image, with its channels rounded up to WIDEST_VECTOR."""
MAX_DEPTH = 1 << 24
"""The weights of one filter."""
MAX_STAGES = 1 << 17
WIDEST_VECTOR = 16
LEAST_IMPORTED = 8
"""Images with fewer channels would leave most lanes idle, so they stay NCHW planes until a layer needs otherwise."""

Image = tuple[int, ...]
"""Channels, height and width."""


@dataclass(frozen=True)
class SignConv(Composite):
    """A convolution of x's signs, 1 where it is positive and else -1, with weights of 1 and -1. Padding counts as 0."""

    conv: Conv

    def infer(self, x: Shape, w: Shape) -> Shape:
        return self.conv.infer(x, w)

    def expand(self, x: Value, w: Value) -> Value:
        return self.conv(BinaryTanh()(x), w)


@dataclass(frozen=True, eq=False)
class Chain(Op):
    """Computes `body`, its portable form, whose one input holds the same samples in another shape.

    All the body's values are NCHW images, but for reshaped outputs. Vectors are images of one pixel.
    """

    foldable = False

    body: Graph
    lanes: int
    """The floats in a vector of the kernels that will run it."""
    threads: int

    def results(self, *inputs: Value) -> list[tuple[Shape, str]]:
        return [(y.shape, "float32") for y in self.body.outputs.values()]


def image_of(x: Value) -> Image:
    return static(x.shape[1:])


def unviewed(x: Value) -> Value:
    """What `x` is a reshaped view of, or else `x`."""
    return x.node.inputs[0] if x.node and isinstance(x.node.op, Reshape) else x


def as_images(x: Value, image: Image) -> Value:
    """Raises ShapeError if they are too large for the kernel."""
    fits = max(image) <= MAX_SIDE and (image[0] + WIDEST_VECTOR) * image[1] * image[2] <= MAX_FLOATS
    require(fits, "the images are too large for a chain")
    return Reshape((x.shape[0], *image))(x)
