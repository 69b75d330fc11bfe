"""A project as it is drawn: networks of layers and links, with every property still text."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nnconv.errors import ModelError, Problems
from nnconv.files import read_text
from nnconv.importers.console.ini import Entry, Ini, Section
from nnconv.importers.console.names import Names, clean

_ENGINES = ("nnabla", "delorean", "")


class DrawnLayer:
    def __init__(self, name: str, type: str, line: int | None, properties: Iterable[Entry]) -> None:
        self.name = name
        self.type = type
        self.line = line
        self._properties = {entry.key: entry for entry in properties}
        self._any_case = {key.lower(): entry for key, entry in self._properties.items()}

    @property
    def property_names(self) -> Iterable[str]:
        return self._properties

    def stored(self, name: str) -> Entry | None:
        return self._properties.get(name) or self._any_case.get(name.lower())


class DrawnLink(NamedTuple):
    """The ends are positions in the network's layers. Pin 0 is the main input."""

    source: int
    target: int
    pin: int


@dataclass(frozen=True)
class DrawnNetwork:
    name: str
    layers: tuple[DrawnLayer, ...]
    links: tuple[DrawnLink, ...]


@dataclass(frozen=True)
class Project:
    path: Path
    ini: Ini
    networks: dict[str, DrawnNetwork]


def read_project(path: Path) -> Project:
    ini = Ini(read_text(path), str(path))
    if ini["Engine"].text("SDeepEngineType").lower() not in _ENGINES:
        raise ini["Engine"].error("SDeepEngineType", "this project is for another engine; nnconv reads NNabla projects")
    problems = Problems()
    networks = {}
    for name, prefix in _network_names(ini["Global"]):
        if name not in networks:
            with problems.at():
                networks[name] = _read_network(ini, name, prefix, problems)
    problems.raise_if_any()
    return Project(path, ini, networks)


def _network_names(section: Section) -> Iterator[tuple[str, str]]:
    """Each network's name, and the prefix of its sections."""
    if "NumNetwork" not in section:
        yield "Main", ""
    for index in range(section.integer("NumNetwork", 0)):
        name = section.entry(f"Network_{index}").text
        yield name, f"{name}_"


def _read_network(ini: Ini, name: str, prefix: str, problems: Problems) -> DrawnNetwork:
    counts = ini[f"{prefix}Network_Global"]
    counts.entry("NumLayer")
    known = len(problems)
    layers: list[DrawnLayer] = []
    positions: dict[int, int] = {}
    for section in ini.numbered(f"{prefix}Layer", counts, "NumLayer"):
        with problems.at():
            if positions.setdefault(section.integer("ID"), len(layers)) != len(layers):
                raise section.error("ID", f"another layer of network '{name}' has this ID")
            layers.append(_read_layer(section))
    names = Names(layer.name for layer in layers)
    for layer in layers:
        layer.name = names.take(layer.name)

    def end(section: Section, key: str) -> int:
        if section.integer(key) not in positions:
            raise section.error(key, f"no layer of network '{name}' has this ID")
        return positions[section.integer(key)]

    links = []
    if len(problems) == known:
        for section in ini.numbered(f"{prefix}Link", counts, "NumLink"):
            with problems.at():
                pin = section.integer("DestPinIndex", 0)
                links.append(DrawnLink(end(section, "SourceLayerID"), end(section, "DestLayerID"), pin))
    return DrawnNetwork(name, tuple(layers), tuple(dict.fromkeys(links)))


def _read_layer(section: Section) -> DrawnLayer:
    kind = section.text("Type") or section.text("Name")
    if not kind:
        raise ModelError(f"{section}: Type is missing")
    layer = DrawnLayer(kind, kind, section.line, _read_properties(section))
    if name := layer.stored("Name"):
        layer.name = clean(name.text) or kind
    return layer


def _read_properties(section: Section) -> Iterator[Entry]:
    counted = "NumProperty" in section
    for index in range(section.integer("NumProperty")) if counted else itertools.count():
        if not counted and f"Property_{index}_Name" not in section:
            break
        name, value = section.entry(f"Property_{index}_Name"), section.entry(f"Property_{index}_Value")
        yield Entry(name.text, value.text, value.line)
