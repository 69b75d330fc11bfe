"""Keeping a parameter in the order that its layer reads it in, so that no step has to transpose it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nnconv.ir import Array, Graph, Parameter, Value
from nnconv.ir.shape import is_static, static
from nnconv.ops.layout import Reshape, Transpose, reshape, transpose


@dataclass(frozen=True)
class Layout:
    """What is stored is the source's tensor, reshaped to `split` and transposed by `axes`."""

    source: tuple[int, ...]
    split: tuple[int, ...]
    axes: tuple[int, ...]

    @property
    def stored(self) -> tuple[int, ...]:
        return tuple(self.split[axis] for axis in self.axes)

    def store(self, value: Value) -> Value:
        return transpose(reshape(value, self.split), self.axes)

    def restore(self, value: Value) -> Value:
        """The layer's own reshape and transpose simplify against this to nothing."""
        return reshape(transpose(value, np.argsort(self.axes).tolist()), self.source)

    def store_array(self, array: Array) -> Array:
        return array.reshape(self.split).transpose(self.axes)

    def restore_array(self, array: Array) -> Array:
        return array.transpose(np.argsort(self.axes).tolist()).reshape(self.source)


def find_layouts(graphs: Iterable[Graph]) -> dict[str, Layout]:
    """For each parameter that is transposed before use, the first such order."""
    layouts: dict[str, Layout] = {}
    for node in (node for graph in graphs for node in graph.nodes):
        if isinstance(node.op, Transpose):
            (split,) = node.inputs
            source = split.node.inputs[0] if split.node and isinstance(split.node.op, Reshape) else split
            if isinstance(source, Parameter) and is_static(source.shape):
                layouts.setdefault(source.name, Layout(static(source.shape), static(split.shape), node.op.axes))
    return layouts
