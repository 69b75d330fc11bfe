"""A network while it is compiled: the layers of all its Units in one graph."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from nnconv.errors import Problems
from nnconv.importers.console.layer_type import Dims, LayerType, Value
from nnconv.importers.console.project import DrawnLayer
from nnconv.ir.origin import Origin


@dataclass(eq=False)
class Frame:
    """One use of a drawn network: the network being compiled, or the inside of one Unit."""

    file: str
    network: str
    """The network being compiled."""
    unit: "Node | None" = None
    arguments: dict[str, "Node"] = field(default_factory=dict)
    result: "Node | None" = None


@dataclass(eq=False, slots=True)
class Link:
    source: "Node"
    pin: int
    position: int
    """Its place in the console's list of links, which orders the inputs of one pin."""


@dataclass(eq=False, slots=True)
class Node:
    layer: DrawnLayer
    type: LayerType
    frame: Frame
    name: str
    links: list[Link] = field(default_factory=list)
    """Into it."""
    broken: bool = False
    """A problem with it, or with something that it needs, has been reported."""
    skipped: bool = False
    """A Dropout that passes its input on unchanged."""
    inner: Frame | None = None
    """The inside of a Unit or LSTM."""
    loops: tuple["Node", ...] = ()
    """The starts of the loops around it, outermost first. A loop's start is inside it and its end is outside."""
    values: dict[str, Value] = field(default_factory=dict)
    shape: Dims | None = None
    batched: bool = True
    """False for a Parameter layer and what is computed from one."""
    implied: dict[str, Dims] = field(default_factory=dict)
    """The shape of each side pin that exists and has no link."""

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def kind(self) -> str:
        return self.type.name

    @property
    def origin(self) -> Origin:
        line = self.layer.line or (self.frame.unit.layer.line if self.frame.unit else None)
        return Origin(self.name, self.kind, self.frame.file, line, self.frame.network)

    def sources(self, pin: int = 0) -> list["Node"]:
        return [link.source for link in self.links if link.pin == pin]

    def units(self) -> Iterator["Node"]:
        """The Units around it, innermost first."""
        unit = self.frame.unit
        while unit:
            yield unit
            unit = unit.frame.unit


Readers = dict[Node, list[tuple[Node, Link]]]


def find_readers(nodes: Iterable[Node]) -> Readers:
    """For each node, the nodes that read it and their links."""
    readers: Readers = {node: [] for node in nodes}
    for node in readers:
        for link in node.links:
            readers[link.source].append((node, link))
    return readers


def needed_for(nodes: Sequence[Node], results: Iterable[Node]) -> list[Node]:
    """Of `nodes`, the results and all that they are computed from."""
    needed, pending = set(), list(results)
    while pending:
        node = pending.pop()
        if node not in needed:
            needed.add(node)
            pending += (link.source for link in node.links)
    return [node for node in nodes if node in needed]


def in_running_order(nodes: Sequence[Node], problems: Problems) -> list[Node]:
    """Sort as the console does: by the longest path from an input, and then as listed."""

    def looks_back(node: Node, link: Link) -> bool:
        return node.kind == "Delay" and link.pin == 0

    readers = find_readers(nodes)
    missing = {node: sum(not looks_back(node, link) for link in node.links) for node in nodes}
    ready = [node for node in nodes if not missing[node]]
    rank = dict.fromkeys(ready, 0)
    for node in ready:
        for reader, link in readers[node]:
            missing[reader] -= not looks_back(reader, link)
            if not missing[reader] and reader not in rank:
                rank[reader] = rank[node] + 1
                ready.append(reader)
    if len(rank) < len(nodes):
        node, seen = next(node for node in nodes if node not in rank), set()
        while node not in seen:
            seen.add(node)
            node = next(link.source for link in node.links if link.source not in rank and not looks_back(node, link))
        problems.add(node.origin, "its output leads back to its own input; only a Delay may close such a circle")
        for stuck in nodes:
            stuck.broken |= stuck not in rank
    return sorted(nodes, key=lambda node: rank.get(node, len(nodes)))
