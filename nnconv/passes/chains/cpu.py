"""When a chain beats onnxruntime's CPU kernels."""

from nnconv.ir import Constant
from nnconv.ops.chain import SignConv, unviewed
from nnconv.ops.convolution import Conv
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import Pool
from nnconv.ops.quantize import Quantizer
from nnconv.ops.response_norm import ResponseNorm
from nnconv.passes.chains.regions import Region

_SMALL_NET = 1 << 17
"""Convolution weights that stay in the second-level cache."""


def pays(region: Region) -> bool:
    def has(kind: type | tuple[type, ...]) -> bool:
        return any(isinstance(node.op, kind) for node in region.body.nodes)

    # Our own ops take plain NCHW, so these regions have no blocked layout to lose.
    if has((SignConv, LocalConv)) or (has((Conv, Pool)) and has((ResponseNorm, Quantizer, Nailbed))):
        return True
    # Of standard layers, a chain wins only on a small net that it takes whole: onnxruntime's convolution is as quick,
    # and would have to reorder whatever went in or out.
    ends = (y.rank == 2 or region.graph.uses[y] == [None] for y in region.results)
    is_whole = unviewed(region.start).node is None and all(ends)
    filters = {node.inputs[1] for node in region.nodes if isinstance(node.op, Conv)}
    weights = sum(w.array.size for w in filters if isinstance(w, Constant))
    return is_whole and has(Pool) and 0 < weights <= _SMALL_NET
