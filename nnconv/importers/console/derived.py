"""The validation and runtime networks that the console derives from Main."""

from collections.abc import Sequence
from typing import NamedTuple

from nnconv.importers.console.graph import Node, find_readers, needed_for
from nnconv.importers.console.properties import Properties


class Result(NamedTuple):
    """An output of a network, and its column in the console's results."""

    label: str
    node: Node


def for_testing(nodes: Sequence[Node]) -> list[Node]:
    """Bypass the layers that only training uses, and switch to stored statistics. The nodes change in place.

    A bypass keeps its place among the reader's inputs. Where it changes a shape, every shape is forgotten.
    A Dropout stays, switched off, for exporters that can switch it on again; not where it would rename an output.
    """
    readers = find_readers(nodes)
    bypass: dict[Node, Node] = {}
    for node in nodes:
        if not Properties(node).flag("SkipAtTest"):
            continue
        if node.kind == "Dropout" and readers[node] and not any(_may_end(reader) for reader, _ in readers[node]):
            node.skipped = True
        else:
            (source,) = node.sources()
            bypass[node] = bypass.get(source, source)
    resized = any(node.shape != source.shape for node, source in bypass.items())
    kept = [node for node in nodes if node not in bypass]
    for node in kept:
        for link in node.links:
            link.source = bypass.get(link.source, link.source)
        for name in node.values.keys() & {"BatchStat", "UpdateRunningMean"}:
            node.values[name] = (0,)
        if resized:
            node.shape = None
    return kept


def _may_end(node: Node) -> bool:
    return node.type.loss or node.kind == "Identity" or Properties(node).flag("SkipAtTest")


def last_layers(nodes: Sequence[Node]) -> list[Node]:
    return [node for node, readers in find_readers(nodes).items() if not readers]


def as_drawn(nodes: Sequence[Node]) -> list[Result]:
    return [Result(node.name, node) for node in last_layers(nodes)]


def for_runtime(nodes: Sequence[Node]) -> tuple[list[Node], list[Result]]:
    """Replace each loss, and each last Identity, with an output; drop what no output needs."""
    last = set(last_layers(nodes))
    ends = {node for node in nodes if node.type.loss or (node.kind == "Identity" and node in last)}
    if not ends:
        return list(nodes), as_drawn(nodes)
    results = [_result(node) for node in nodes if node in ends]
    return needed_for(nodes, (result.node for result in results)), results


def _result(end: Node) -> Result:
    (source,) = end.sources()
    label = source.name
    for target in end.sources(1):
        if target.kind == "Input":
            label = Properties(target).text("Dataset") + "'"
    for pin in end.implied:
        label = Properties(end).text(f"{pin}.Dataset") + "'"
    return Result(label, source)
