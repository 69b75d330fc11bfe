"""A graph: named inputs and outputs, and the nodes between them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from nnconv.errors import OptionError, suggestion
from nnconv.ir.origin import building
from nnconv.ir.shape import is_static
from nnconv.ir.value import Input, Node, Parameter, Value

Rule = Callable[[Node, tuple[Value, ...]], Value | Sequence[Value] | None]
"""Given a node and its rewritten inputs, what takes the place of its results; None keeps the op."""


def nodes_behind(values: Iterable[Value]) -> list[Node]:
    """The nodes that `values` depend on, in running order."""
    found: set[Node] = set()
    pending = list(values)
    while pending:
        node = pending.pop().node
        if node is not None and node not in found:
            found.add(node)
            pending.extend(node.inputs)
    return sorted(found, key=lambda node: node.serial)


@dataclass(frozen=True)
class Graph:
    inputs: tuple[Input, ...]
    outputs: Mapping[str, Value]
    tensors: Mapping[str, Value] = field(default_factory=dict)
    """The source's names for values. Any of them can be made an output, also one that no output depends on."""
    updates: Mapping[str, Value] = field(default_factory=dict)
    """What a training pass leaves in parameters that it overwrites, such as running statistics."""

    @cached_property
    def nodes(self) -> list[Node]:
        return nodes_behind(self._results)

    @cached_property
    def uses(self) -> Mapping[Value, list[Node | None]]:
        """The readers of each value that is in use. None stands for an output or update."""
        readers: dict[Value, list[Node | None]] = {}
        for node in self.nodes:
            for value in node.inputs:
                readers.setdefault(value, []).append(node)
        for value in self._results:
            readers.setdefault(value, []).append(None)
        return readers

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return {value.name: value for value in self.uses if isinstance(value, Parameter)}

    @property
    def _results(self) -> list[Value]:
        return [*self.outputs.values(), *self.updates.values()]

    def cut(self, names: Iterable[str]) -> "Graph":
        """The graph that computes the named tensors, with only the inputs and updates of the layers that they need."""
        known = {**{value.name: value for value in self.inputs}, **self.tensors, **self.outputs}
        wanted = list(names)
        if unknown := [f"'{name}'{suggestion(name, known)}" for name in wanted if name not in known]:
            raise OptionError(f"--outputs: the model has no tensor {', '.join(unknown)}; `nnconv inspect` lists them")
        if not wanted:
            raise OptionError("--outputs names no tensor")
        graph = replace(self, outputs={name: known[name] for name in wanted}, updates={})
        graph = replace(graph, updates=self._updates_within(graph))
        candidates = dict.fromkeys([*self.inputs, *(value for value in known.values() if isinstance(value, Input))])
        needed = [value for value in candidates if value in graph.uses]
        if all(is_static(value.shape) for value in needed) and not all(is_static(value.shape) for value in graph.uses):
            needed += [value for value in candidates if not is_static(value.shape)][:1]  # to tell the batch size
        return replace(graph, inputs=tuple(needed))

    def _updates_within(self, part: "Graph") -> dict[str, Value]:
        """Those that need no other layer or input than `part` has."""
        if not self.updates:
            return {}
        layers = {node.origin for node in part.nodes}
        outside: set[Value] = {value for value in self.inputs if value not in part.uses}
        for node in nodes_behind(self.updates.values()):
            if node.origin not in layers or not outside.isdisjoint(node.inputs):
                outside.update(node.outputs)
        return {name: value for name, value in self.updates.items() if value not in outside}

    def rewrite(self, rule: Rule | None = None, leaves: Mapping[Value, Value] | None = None) -> "Graph":
        """A copy in which `leaves` are substituted and `rule` has seen every node, in running order."""
        new = dict(leaves or {})
        for node in self.nodes:
            inputs = tuple(new.get(value, value) for value in node.inputs)
            with building(node.origin):
                results = rule(node, inputs) if rule else None
                if results is None:
                    results = node.op.apply(*inputs)
            new.update(zip(node.outputs, [results] if isinstance(results, Value) else results, strict=True))

        def carried(named: Mapping[str, Value]) -> dict[str, Value]:
            return {name: new.get(value, value) for name, value in named.items() if value in new or not value.node}

        fed = (new.get(value, value) for value in self.inputs)
        kept = tuple(value for value in fed if isinstance(value, Input))
        return Graph(kept, carried(self.outputs), carried(self.tensors), carried(self.updates))
