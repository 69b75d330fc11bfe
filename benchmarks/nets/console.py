"""Writes a console project with one network, Main."""

from collections.abc import Mapping, Sequence
from pathlib import Path

Keys = Mapping[str, object]
Layer = tuple[str, str, Sequence[str], Keys]
"""Name, type, the layers that it reads, and properties."""


def write_project(path: Path, layers: Sequence[Layer], set_up: Mapping[str, Keys]) -> Path:
    """`set_up` holds the sections of the Dataset and Config tabs."""
    ids = {layer[0]: index for index, layer in enumerate(layers, 1)}
    links = [(ids[source], ids[name]) for name, _, inputs, _ in layers for source in inputs]
    ini: dict[str, Keys] = {
        "Engine": {"SDeepEngineType": "NNabla"},
        "Global": {"NumNetwork": 1, "Network_0": "Main"},
        "Main_Network_Global": {"NumLayer": len(layers), "NumLink": len(links)},
        **set_up,
    }
    for index, (name, kind, _, properties) in enumerate(layers):
        section = ini[f"Main_Layer_{index}"] = {"ID": ids[name], "Type": kind, "NumProperty": len(properties) + 1}
        for place, (key, value) in enumerate({"Name": name, **properties}.items()):
            section |= {f"Property_{place}_Name": key, f"Property_{place}_Value": value}
    for index, (source, target) in enumerate(links):
        ini[f"Main_Link_{index}"] = {"SourceLayerID": source, "DestLayerID": target}
    lines = (f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items()) for name, keys in ini.items())
    path.write_text("".join(lines))
    return path
