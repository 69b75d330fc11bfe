"""Slices and joins along any axis, as slices and joins of channels."""

import math
from collections.abc import Sequence

import numpy as np

from nnconv.ir import Value
from nnconv.ir.shape import require
from nnconv.ops.chain import as_images, image_of, unviewed
from nnconv.ops.layout import Concat, Slice, concat, narrow

_SHORT_PIECE, _MOST_SHORT = 16, 64
"""Each piece is a copy of its own, so only a few may be this short."""


def rearranged(op: Slice | Concat, parts: Sequence[Value]) -> Value:
    """Raises ShapeError if the kernel would be slow at it, or it moves samples."""
    images = [image_of(unviewed(part)) for part in parts]
    axes = [op.axis] if isinstance(op, Concat) else [axis for axis, kept in enumerate(op.ranges) if kept is not None]
    require(0 not in axes, "it works along the batch")
    is_consecutive = isinstance(op, Concat) or all(kept is None or kept.step == 1 for kept in op.ranges)
    has_channels = any(image == image_of(part) for image, part in zip(images, parts, strict=True))
    if axes == [1] and is_consecutive and has_channels:
        return op(*(as_images(part, image_of(part)) for part in parts))

    sizes = [math.prod(image) for image in images]
    vectors = [as_images(part, (size, 1, 1)) for part, size in zip(parts, sizes, strict=True)]
    firsts = np.cumsum([0, *sizes]) + np.arange(len(sizes) + 1)  # with gaps, so that no piece spans two parts
    numbered = (np.arange(first, first + size) for first, size in zip(firsts, sizes, strict=False))
    order = op.evaluate(*(n.reshape(1, *image_of(part)) for n, part in zip(numbered, parts, strict=True))).ravel()
    starts = np.flatnonzero(np.diff(order, prepend=-2) != 1)
    require(len(starts) <= len(parts) + _MOST_SHORT + min(order.size // _SHORT_PIECE, 1024), "it has too many pieces")
    pieces = []
    for first, count in zip(order[starts].tolist(), np.diff(starts, append=order.size).tolist(), strict=True):
        index = int(np.searchsorted(firsts, first, "right")) - 1
        start = first - int(firsts[index])
        pieces.append(narrow(vectors[index], 1, start, start + count))
    return concat(pieces, 1)
