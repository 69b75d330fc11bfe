"""Expansion of Unit, Import and LSTM layers into one flat graph."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

from nnconv import limits
from nnconv.errors import Problems, suggestion
from nnconv.importers.console.catalog import LAYER_TYPES, NOT_IN_THE_FLOW, layer_type
from nnconv.importers.console.graph import Frame, Link, Node, in_running_order
from nnconv.importers.console.ini import excerpt
from nnconv.importers.console.layer_type import LayerType, Value
from nnconv.importers.console.lstm import LSTM
from nnconv.importers.console.misspellings import misspellings
from nnconv.importers.console.names import Names
from nnconv.importers.console.project import DrawnLayer, DrawnNetwork, Project
from nnconv.importers.console.properties import Properties, PropertyError, ShapeNeeded
from nnconv.ir.origin import Origin

_Open = tuple[str, ...]
"""The networks whose expansion is under way, outermost first."""


@dataclass(frozen=True)
class Flat:
    nodes: list[Node]
    """In running order."""
    for_testing: bool
    """A TestNetwork layer asks for the treatment that makes a validation network."""


def flatten(project: Project, network: DrawnNetwork, problems: Problems) -> Flat:
    """The network with everything pasted in. A layer whose wiring is at fault stays in it, marked as broken."""
    expander = _Expander(project, network.name, problems)
    nodes = expander.draw(network, Frame(str(project.path), network.name), (network.name,))
    nodes = in_running_order(nodes, problems)
    # The console expands LSTM layers last, in running order, and the order of links follows from that.
    if cells := [node for node in nodes if node.kind == "LSTM" and not node.broken]:
        pasted = [node for cell in cells for node in expander.paste(cell, LSTM, ())]
        nodes = in_running_order([node for node in nodes if not node.inner] + pasted, problems)
    names = Names(node.name for node in nodes)
    for node in nodes:
        node.name = names.take(node.name)
        node.links.sort(key=lambda link: (link.pin, link.position))
    return Flat(nodes, expander.for_testing)


def _size(network: DrawnNetwork) -> int:
    return max(len(network.layers), len(network.links) // limits.LINKS_PER_NODE)


class _Expander:
    def __init__(self, project: Project, network: str, problems: Problems) -> None:
        self.for_testing = False
        self._networks = project.networks
        self._where = Origin(file=str(project.path), network=network)
        self._problems = problems
        self._clock = itertools.count()
        self._drawn = 0
        self._sizes: dict[str, int] = {}
        self._links_from: defaultdict[Node, list[Link]] = defaultdict(list)

    def draw(self, network: DrawnNetwork, frame: Frame, opened: _Open) -> list[Node]:
        """The network's nodes, with its Units and Imports replaced by what they stand for."""
        what = f"{self._where}: the number of layers with Units expanded"
        limits.require_within(self._drawn + self._least_size(network, len(opened)), limits.UNROLLED_NODES, what)
        self._drawn += _size(network)
        drawn = [self._make_node(layer, frame) for layer in network.layers]
        for source, target, pin in network.links:
            if drawn[source].kind not in NOT_IN_THE_FLOW and drawn[target].kind not in NOT_IN_THE_FLOW:
                link = Link(drawn[source], pin, next(self._clock))
                drawn[target].links.append(link)
                self._links_from[link.source].append(link)
        pasted: list[Node] = []
        # Imports come first, as the other layers may use their Arguments.
        for node in sorted(drawn, key=lambda node: node.kind != "Import"):
            self._check_links(node)
            if node.kind == "TestNetwork" and len(opened) == 1:
                self.for_testing = self._setting(node, "ModifyForTesting") == (1,)
            elif node.kind in ("Unit", "Import") and (inner := self._inner_network(node, opened)):
                deeper = (*opened, inner.name)
                pasted += self.draw(inner, frame, deeper) if node.kind == "Import" else self.paste(node, inner, deeper)
        return [node for node in drawn if node.kind not in NOT_IN_THE_FLOW and not node.inner] + pasted

    def paste(self, unit: Node, network: DrawnNetwork, opened: _Open) -> list[Node]:
        """The nodes that replace a Unit."""
        unit.inner = Frame(unit.frame.file, unit.frame.network, unit)
        nodes = self.draw(network, unit.inner, opened)
        read = {link.source for node in nodes for link in node.links}
        results = [node for node in nodes if node.links and node not in read]
        if len(results) != 1:
            found = f"ends in {', '.join(node.name for node in results)}" if results else "has no last layer"
            self._refuse(unit, f"network '{network.name}' {found}, and a Unit needs exactly one")
        ports = self._ports(unit, network, nodes)
        if unit.broken:
            unit.inner = None
            return []
        for link in sorted(unit.links, key=lambda link: link.pin):
            self._redirect(ports[link.pin], link.source)
        unit.inner.result = results[0]
        self._redirect(unit, results[0])
        replaced = {ports[link.pin] for link in unit.links}
        return [node for node in nodes if node not in replaced]

    def _redirect(self, old: Node, new: Node) -> None:
        """A redirected link goes to the end of the list, as in the console. Trained weights depend on that order."""
        for link in self._links_from.pop(old, []):
            link.source, link.position = new, next(self._clock)
            self._links_from[new].append(link)

    def _ports(self, unit: Node, network: DrawnNetwork, nodes: list[Node]) -> dict[int, Node]:
        """The Input layers that the Unit's pins stand for."""
        ports: dict[int, Node] = {}
        for node in nodes:
            generator = node.layer.stored("Generator")
            if (
                node.kind == "Input"
                and node.frame is unit.inner
                and (not generator or generator.text.lower() == "none")
            ):
                pin = max(0, int((self._setting(node, "Order") or (0,))[0]))
                if ports.setdefault(pin, node) is not node:
                    self._refuse(unit, f"the Inputs {ports[pin].name} and {node.name} need different values of Order")
        linked = {link.pin for link in unit.links}
        for pin in linked - ports.keys():
            self._refuse(unit, f"it has a link into pin {pin}, but network '{network.name}' has no Input of that Order")
        if 0 in ports and 0 not in linked:
            self._refuse(unit, "it takes one input, and has 0")
        return ports

    def _make_node(self, layer: DrawnLayer, frame: Frame) -> Node:
        known = layer_type(layer.type)
        name = f"{frame.unit.name}/{layer.name}" if frame.unit else layer.name
        if len(name) > limits.NAME_LENGTH:
            what = f"{self._where}: the length of the layer name '{excerpt(name)}'"
            limits.require_within(len(name), limits.NAME_LENGTH, what)
        node = Node(layer, known or LayerType(layer.type), frame, name)
        if not known:
            self._refuse(node, f"nnconv does not support this layer type{suggestion(layer.type, LAYER_TYPES)}")
        elif node.kind == "Argument":
            frame.arguments.setdefault(layer.name, node)
        elif node.kind not in ("Unit", "Import", *NOT_IN_THE_FLOW):  # a Unit also stores its Arguments
            for written, meant in misspellings(layer, known):
                self._refuse(node, f"unknown property '{written}' (did you mean '{meant}'?); correct it or delete it")
        return node

    def _check_links(self, node: Node) -> None:
        if node.broken:
            return
        links = Counter(link.pin for link in node.links)
        least, most, words = node.type.inputs.value
        if not least <= links[0] <= most:
            self._refuse(node, f"it takes {words}, and has {links[0]}")
        for pin in links.keys() - {0}:
            if links[pin] > 1:
                self._refuse(node, f"pin {pin} takes one link, and has {links[pin]}")
            elif node.kind == "Unit":
                continue
            elif not 0 < pin <= len(node.type.pins):
                self._refuse(node, f"it has a link into pin {pin}, which this layer type lacks")
            elif (switch := node.type.pins[pin - 1].switch) and self._setting(node, switch) == (0,):
                node.links = [link for link in node.links if link.pin != pin]

    def _inner_network(self, node: Node, opened: _Open) -> DrawnNetwork | None:
        name = self._setting(node, "Network")
        if not isinstance(name, str):
            return None
        if name not in self._networks:
            self._refuse(node, f"Network={name}: the project has no such network{suggestion(name, self._networks)}")
        elif name in opened:
            self._refuse(node, f"Network={name}: the reference is circular ({' > '.join([*opened, name])})")
        elif len(opened) > limits.UNIT_DEPTH:
            self._refuse(node, f"Network={name}: Units nest deeper than the limit of {limits.UNIT_DEPTH}")
        return None if node.broken else self._networks[name]

    def _least_size(self, network: DrawnNetwork, depth: int) -> int:
        """A lower bound on the network's expanded size, so that a huge one is refused before any of it is made."""
        if network.name not in self._sizes:
            size = self._sizes[network.name] = _size(network)
            for layer in network.layers:
                inner = layer.stored("Network")
                if inner and inner.text in self._networks and depth <= limits.UNIT_DEPTH:
                    size += self._least_size(self._networks[inner.text], depth + 1)
            self._sizes[network.name] = size
        return self._sizes[network.name]

    def _setting(self, node: Node, name: str) -> Value | None:
        """A property that decides the wiring, and so cannot wait for a shape."""
        try:
            return Properties(node).value(name)
        except ShapeNeeded:
            self._refuse(node, f"{name} cannot depend on the size of an input")
        except PropertyError as error:
            self._problems.add(None, str(error))
            node.broken = True
        return None

    def _refuse(self, node: Node, message: str) -> None:
        self._problems.add(node.origin, message)
        node.broken = True
