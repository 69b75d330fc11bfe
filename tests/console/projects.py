"""Writes small console projects."""

import itertools

from tests.support import put


def layer(name, kind, *inputs, pins=(), **properties):
    """`inputs` go to the main pin and `pins` to pins 1, 2... (None leaves one unlinked). `W__File` is `W.File`."""
    links = [(source, 0) for source in inputs] + [(source, pin) for pin, source in enumerate(pins, 1) if source]
    return name, kind, links, {key.replace("__", "."): value for key, value in properties.items()}


def data(size, name="x", **properties):
    return layer(name, "Input", Size=size, **properties)


def argument(name, value, kind="Float"):
    return layer(name, "Argument", Value=value, Type=kind)


def unit(name, network, *inputs, **properties):
    return layer(name, "Unit", *inputs, Network=network, **properties)


def dense(name, source, size=4, **properties):
    return layer(name, "Affine", source, OutShape=size, WithBias=False, **properties)


def repeat(name, source, times, *body):
    return [layer(name, "RepeatStart", source, Times=times), *body, layer(f"{name}End", "RepeatEnd", body[-1][0])]


def nested(depth, width):
    """Networks of which each holds `width` Units of the next."""
    names = ["Main", *(f"U{level}" for level in range(depth))]
    networks = {names[-1]: [data(4), layer("t", "Tanh", "x")]}
    for outer, inner in itertools.pairwise(names):
        networks[outer] = [data(4, "u0"), *(unit(f"u{index + 1}", inner, f"u{index}") for index in range(width))]
    return networks


SCALE = [data(99, "i"), argument("k", 2), layer("m", "MulScalar", "i", Value="*k")]
DENSE = [data(99, "i"), layer("c", "Affine", "i", OutShape="Input[0]", WithBias=False)]


def project_text(networks, executor="MainRuntime", sections=None):
    """`networks` maps names to layers; a plain list is the network Main. `sections` adds or changes keys."""
    networks = networks if isinstance(networks, dict) else {"Main": networks}
    ini = {"Engine": {"SDeepEngineType": "NNabla"}, "Global": {"NumNetwork": len(networks)}}
    for number, (network, layers) in enumerate(networks.items()):
        ini["Global"][f"Network_{number}"] = network
        ids = {row[0]: 3 * index + 1 for index, row in enumerate(layers)}
        links = [(ids[source], ids[row[0]], pin) for row in layers for source, pin in row[2]]
        ini[f"{network}_Network_Global"] = {"NumLayer": len(layers), "NumLink": len(links)}
        for index, (name, kind, _, properties) in enumerate(layers):
            section = ini[f"{network}_Layer_{index}"] = {"ID": 3 * index + 1, "Type": kind}
            for position, (key, value) in enumerate({"Name": name, **properties}.items()):
                section |= {f"Property_{position}_Name": key, f"Property_{position}_Value": value}
            section["NumProperty"] = position + 1
        for index, (source, target, pin) in enumerate(links):
            link = {"ID": 999 - index, "SourceLayerID": source, "DestLayerID": target, "DestPinIndex": pin}
            ini[f"{network}_Link_{index}"] = link
    ini["Config"] = {"BatchSize": 4, "MaxEpoch": 10, "NumExecutor": int(bool(executor))}
    if executor:
        ini["Executor_0"] = {"Executor_Name": "Executor", "Executor_NetworkName": executor}
    for name, keys in (sections or {}).items():
        ini[name] = ini.get(name, {}) | keys
    return "".join(f"[{name}]\n" + "".join(f"{k}={v}\n" for k, v in keys.items()) for name, keys in ini.items())


def write(folder, networks, name="net.sdcproj", **options):
    return put(folder / name, project_text(networks, **options))
