"""When a chain beats onnxruntime's CPU kernels."""

import math

from nnconv.ir.shape import static
from nnconv.ops.binary import Binary
from nnconv.ops.chain import LEAST_IMPORTED, SignConv, unviewed
from nnconv.ops.convolution import Conv
from nnconv.ops.layout import Concat, Slice
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import Pool
from nnconv.ops.quantize import Quantizer
from nnconv.ops.response_norm import ResponseNorm
from nnconv.passes.chains.regions import Region

_SMALL_NET = 1 << 19
"""Convolution weights."""
_MANY_OPS = 16


def pays(region: Region) -> bool:
    def has(kind: type | tuple[type, ...]) -> bool:
        return any(isinstance(node.op, kind) for node in region.body.nodes)

    # Our own ops take plain NCHW, so these regions have no blocked layout to lose.
    if has((SignConv, LocalConv)) or (has((Conv, Pool)) and has((ResponseNorm, Quantizer, Nailbed))):
        return True
    convs = {node.inputs[1]: node.op for node in region.nodes if isinstance(node.op, Conv)}
    # onnxruntime's dense layers are as quick. A chain wins on the many small ops of a recurrent net.
    if sum(isinstance(node.op, Slice | Concat | Binary) for node in region.nodes) >= _MANY_OPS * (1 + len(convs)):
        return True
    # Of standard convolutions, it wins only on a small net that it takes whole, as onnxruntime would have to reorder
    # whatever went in or out. It loses on depthwise ones, and where the filters leave most lanes idle.
    ends = (y.rank == 2 or region.graph.uses[y] == [None] for y in region.results)
    is_whole = unviewed(region.start).node is None and all(ends)
    shapes = [static(w.shape) for w in convs]
    is_wide = any(shape[0] >= LEAST_IMPORTED for shape in shapes) and all(conv.groups == 1 for conv in convs.values())
    return is_whole and is_wide and sum(map(math.prod, shapes)) <= _SMALL_NET
