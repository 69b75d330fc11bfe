"""Finding the layers that one chain could take."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from nnconv.errors import ShapeError
from nnconv.ir import Constant, Graph, Input, Node, Value
from nnconv.ir.shape import is_static
from nnconv.ops.chain import MAX_STAGES, image_of
from nnconv.ops.images import MAX_SIDE
from nnconv.ops.layout import reshape
from nnconv.passes.chains.links import Linker, fixed_sample

_LARGEST_COPY, _MOST_COPIES = 4096, 4
"""Each chain holds its own weights, so only a few may take larger ones that several layers share."""


class Region:
    """Nodes that depend on nothing but `start`, one another and constants. So no path leaves it and comes back."""

    def __init__(self, graph: Graph, start: Value, least_channels: int) -> None:
        self.graph, self.start = graph, start
        self.nodes: dict[Node, None] = {}
        sample = image_of(start)
        size = math.prod(sample)
        is_image = len(sample) == 3 and (sample[0] >= least_channels or size > MAX_SIDE)
        self._input = Input((start.shape[0], *(sample if is_image else (size, 1, 1))), "x")
        self._inner = {start: reshape(self._input, start.shape)}
        self._room = MAX_STAGES

    def holds(self, values: Iterable[Value]) -> bool:
        return all(value in self._inner for value in values)

    def take(self, node: Node, linker: Linker) -> bool:
        stages = 4 + 3 * len(node.inputs)  # at most: each input may change its layout, and the result be exported
        if stages > self._room:
            return False
        try:
            result = linker.link(node, [self._inner.get(value, value) for value in node.inputs])
        except ShapeError:
            return False
        if result is not None:
            self.nodes[node], self._inner[node.output] = None, reshape(result, node.output.shape)
            self._room -= stages
        return result is not None

    @cached_property
    def results(self) -> list[Value]:
        """What is read outside."""
        return [node.output for node in self.nodes if any(n not in self.nodes for n in self.graph.uses[node.output])]

    @cached_property
    def body(self) -> Graph:
        return Graph((self._input,), {str(index): self._inner[y] for index, y in enumerate(self.results)})


def find_regions(
    graph: Graph, least_channels: int, admits: Callable[[Region, Node, Value], bool] = lambda *_: True
) -> list[Region]:
    """A region reads a start that has fewer than `least_channels` as vectors."""
    near: dict[Value, list[Region]] = defaultdict(list)  # the region that computes a value, and the last to start there
    holders: dict[Value, set[Region]] = defaultdict(set)
    linker = Linker()
    for node in graph.nodes:
        varying = [value for value in node.inputs if fixed_sample(value) is None]
        if (
            not varying
            or len(node.outputs) > 1
            or not all(_holds_samples(x, varying[0]) for x in (*varying, node.output))
        ):
            continue
        large = [value for value in node.inputs if isinstance(value, Constant) and value.array.size > _LARGEST_COPY]
        fresh = Region(graph, x := varying[-1], least_channels)
        for region in (*(region for value in varying for region in near[value]), fresh):
            may_copy = all(len(holders[value] | {region}) <= _MOST_COPIES for value in large)
            if may_copy and region.holds(varying) and admits(region, node, x) and region.take(node, linker):
                near[node.output] = [region]
                if region is fresh:
                    near[x] = [*near[x][:1], fresh]
                for value in large:
                    holders[value].add(region)
                break
    return list(dict.fromkeys(region for regions in near.values() for region in regions))


def _holds_samples(x: Value, like: Value) -> bool:
    return (
        x.rank > 1
        and x.shape[:1] == like.shape[:1]
        and x.dtype == "float32"
        and is_static(x.shape[1:])
        and 0 not in x.shape
    )
