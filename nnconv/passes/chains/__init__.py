"""Joining layers into Chain ops, where that is quicker than onnxruntime's own kernels."""

from dataclasses import replace

from nnconv.ir import Graph, Node, Value
from nnconv.ops.chain import LEAST_IMPORTED, Chain
from nnconv.passes.chains import cpu, gpu
from nnconv.passes.chains.regions import Region, find_regions
from nnconv.passes.chains.rewrites import absorb_padding, fold_scales, pool_first


def join_cpu_chains(graph: Graph, lanes: int, threads: int) -> Graph:
    """`graph` is folded. The result runs only on CPU kernels whose vectors have `lanes` floats."""
    ready = absorb_padding(graph)
    regions = list(filter(cpu.pays, find_regions(ready, LEAST_IMPORTED)))
    return _joined(ready, regions, lanes, threads) if regions else graph


def join_gpu_chains(graph: Graph) -> Graph:
    """`graph` is folded."""
    ready = gpu.split_biases(absorb_padding(graph))
    regions = list(filter(gpu.pays, find_regions(ready, 1, gpu.admits)))
    return _joined(ready, regions, 1, 1) if regions else graph


def _joined(graph: Graph, regions: list[Region], lanes: int, threads: int) -> Graph:
    owners = {node: region for region in regions for node in region.nodes}
    rewritten: dict[Value, Value] = {}
    results: dict[Region, dict[Value, Value]] = {}

    def rule(node: Node, inputs: tuple[Value, ...]) -> Value | None:
        rewritten.update(zip(node.inputs, inputs, strict=True))
        if (region := owners.get(node)) is None:
            return None
        if region not in results:
            chain = Chain(pool_first(fold_scales(region.body)), lanes, threads)
            results[region] = dict(zip(region.results, chain.apply(rewritten[region.start]), strict=True))
        return results[region].get(node.output, node.output)  # nothing that stays reads the others

    return replace(graph, tensors={}).rewrite(rule)
