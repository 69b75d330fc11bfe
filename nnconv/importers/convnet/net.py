"""A net as its files declare it: layers with checked, typed settings."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from nnconv import limits
from nnconv.errors import ModelError, Problems, suggestion
from nnconv.importers.convnet import keys
from nnconv.importers.convnet.config import Config, Entry, Section
from nnconv.importers.convnet.keys import REQUIRED, Key
from nnconv.ir import Origin

_log = logging.getLogger(__name__)


@dataclass
class Layer:
    origin: Origin
    section: Section
    inputs: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    valid: bool = True
    owner: str | None = None
    """For the layer that a `neuron=` stands for, the layer that has it."""

    @property
    def name(self) -> str:
        return self.origin.layer

    @property
    def type(self) -> str:
        return self.origin.type

    @property
    def is_cost(self) -> bool:
        return self.type.startswith("cost.")

    def __getitem__(self, key: str) -> Any:
        return self.settings[key]


class Net:
    """The layers of a definition in running order, each `neuron=` as a layer of its own after its owner."""

    def __init__(self, definition: Config, params: Config | None, problems: Problems) -> None:
        self.definition, self.params = definition, params
        self.layers: dict[str, Layer] = {}
        self._problems = problems
        self._ignored: dict[str, list[str]] = {}
        limits.require_within(len(definition.sections), limits.UNROLLED_NODES, f"{definition.file}: the layer count")
        self.is_convnet2 = any(section.find("sumWidth") for section in definition.sections.values())
        for section in definition.sections.values():
            self._add(section)
        if not self.layers:
            problems.add(definition.file, "it defines no layer")
        for key, layers in self._ignored.items():
            _log.warning(
                "%s: '%s' of %s is ignored: cuda-convnet does not read it from a definition",
                definition.file,
                key,
                ", ".join(layers),
            )

    def read(self, layer: Layer, table: Mapping[str, Key], problems: Problems) -> dict[str, Any]:
        """The layer's value for each key of `table`. Those that are missing or malformed go to `problems`."""
        settings = {}
        for name, key in table.items():
            section, entry = self._find(layer, name, key)
            if entry is None and key.default is REQUIRED:
                problems.add(layer.origin, self.missing(layer, name, key.home))
            elif entry is None:
                settings[name] = [key.default] * len(layer.inputs) if key.per_input else key.default
            else:
                with problems.at(f"{replace(layer.origin, file=section.file, line=entry.line)}: {entry.key}"):
                    settings[name] = _parse(key, section.value(entry), len(layer.inputs))
        return settings

    def missing(self, layer: Layer, name: str, home: str) -> str:
        """What to tell about a key that the layer needs."""
        if home == "definition":
            return f"'{name}' is missing{_misspelt(name, layer.section)}"
        if self.params is None:
            return f"'{name}' is in the layer parameter file, and none was found; give it with --params"
        if layer.name in self.params.sections:
            return f"'{name}' is missing from {self.params.file}{_misspelt(name, self.params.sections[layer.name])}"
        strays = {other.lower(): other for other in self.params.sections if other not in self.definition.sections}
        close = "".join(f" (is [{strays[n]}] misspelt?)" for n in get_close_matches(layer.name.lower(), strays, 1, 0.8))
        return f"'{name}' is missing: {self.params.file} has no section [{layer.name}]{close}; add it, or give --params"

    def _find(self, layer: Layer, name: str, key: Key) -> tuple[Section, Entry | None]:
        tuning = self.params.sections.get(layer.name) if self.params and key.home != "definition" else None
        for section in (tuning, None if key.home == "params" else layer.section):
            if section and (entry := section.find(name) or section.find(keys.OTHER_SPELLINGS.get(name, name))):
                return section, entry
        return layer.section, None

    def _add(self, section: Section) -> None:
        before = len(self._problems)
        layer = Layer(Origin(section.name, "", section.file, section.line), section)
        kind = self.read(layer, {"type": Key(str)}, self._problems).get("type")
        layer.origin = replace(layer.origin, type=(kind or "").lower())
        if layer.type in keys.LAYER_KEYS:
            self._read_inputs(layer)
            activated = layer.type != "data" and not layer.is_cost
            table = {**(keys.ACTIVATION_KEYS if activated else {}), **keys.LAYER_KEYS[layer.type]}
            layer.settings = self.read(layer, table, self._problems)
            self._check_other_keys(layer, table)
        elif kind is not None:
            hint = suggestion(kind, keys.LAYER_KEYS) + "; cuda-convnet has no such layer, though a fork may"
            entry = section.find("type")
            self._problems.add(
                replace(layer.origin, type="", line=entry.line if entry else None), f"unknown type '{kind}'{hint}"
            )
        layer.valid = len(self._problems) == before
        self.layers[layer.name] = layer
        if layer.type != "neuron" and layer.settings.get("neuron"):
            self._split_neuron(layer)

    def _read_inputs(self, layer: Layer) -> None:
        count = keys.INPUT_COUNTS.get(layer.type, 1)
        if count != 0:
            parser = Key(lambda text: self._check_inputs(layer, text, count))
            self.read(layer, {"inputs": parser}, self._problems)

    def _check_inputs(self, layer: Layer, text: str, count: int | None) -> None:
        layer.inputs = tuple(name.strip() for name in text.split(","))
        faults = []
        for name in layer.inputs:
            if name in self.definition.sections and name not in self.layers:
                faults.append(f"'{name}' must be defined above the layers that read it")
            elif name not in self.definition.sections:
                faults.append(f"there is no layer '{name}'{suggestion(name, self.definition.sections)}")
            elif self.layers[name].is_cost:
                faults.append(f"'{name}' is a cost, which has no output to read")
        if count not in (None, len(layer.inputs)):
            faults.append(f"this type takes {count}, not {len(layer.inputs)}")
        if faults:
            raise ModelError(*faults)

    def _check_other_keys(self, layer: Layer, table: Mapping[str, Key]) -> None:
        """cuda-convnet skips unknown keys. One that looks like an unset key may or may not be meant to count."""
        tuning = self.params.sections.get(layer.name) if self.params else None
        for section, other_home in ((layer.section, "params"), (tuning, "definition")):
            own = [name for name, key in table.items() if key.home != other_home]
            known = {name.lower() for name in [*own, *keys.WITHOUT_EFFECT, *map(keys.OTHER_SPELLINGS.get, own, own)]}
            strays = [entry for key, entry in section.entries.items() if key not in known] if section else []
            if not section or not strays:
                continue
            unset = {
                name.lower(): name for name in own if table[name].default is not REQUIRED and not section.find(name)
            }
            for entry in strays:
                close = [unset[name] for name in get_close_matches(entry.key.lower(), unset, 1, 0.8)]
                if close and entry.key.lower() != "initcfunc":
                    advice = f"unknown key '{entry.key}' (did you mean '{close[0]}'?); correct it or delete it"
                    self._problems.add(replace(layer.origin, file=section.file, line=entry.line), advice)
                elif section is layer.section:
                    self._ignored.setdefault(entry.key, []).append(layer.name)

    def _split_neuron(self, owner: Layer) -> None:
        name = wanted = f"{owner.name}_neuron"
        suffix = 0
        while name in self.definition.sections or name in self.layers:
            suffix += 1
            name = f"{wanted}.{suffix}"
        layer = Layer(replace(owner.origin, layer=name, type="neuron"), owner.section, (owner.name,), owner=owner.name)
        layer.settings = self.read(layer, keys.ACTIVATION_KEYS, self._problems)
        layer.valid = len(layer.settings) == len(keys.ACTIVATION_KEYS)
        self.layers[name] = layer


def _parse(key: Key, text: str, inputs: int) -> Any:
    if not key.per_input:
        return key.parse(text)
    parts = [part.strip() for part in text.split(",")]
    if len(parts) not in (1, inputs) and inputs:
        raise ModelError(f"{len(parts)} values for {inputs} input{'s' * (inputs != 1)}; give one for each")
    return [key.parse(part) for part in parts] * (inputs if len(parts) == 1 else 1)


def _misspelt(name: str, section: Section) -> str:
    known = {key.lower() for table in (*keys.LAYER_KEYS.values(), keys.LEARNING_KEYS) for key in table}
    close = get_close_matches(name.lower(), set(section.entries) - known - {"type", "inputs"}, 1, 0.7)
    return "".join(f" (is '{section.entries[key].key}' on line {section.entries[key].line} meant?)" for key in close)
