"""A residual net of any depth, in each text format."""

from collections.abc import Iterator
from pathlib import Path

from nets.console import write_project

# By the console's layer type: NNabla's arguments, and cuda-convnet's keys for a like layer.
_SAME = "pad { dim: [1, 1] } stride { dim: [1, 1] } dilation { dim: [1, 1] } group: 1 base_axis: 1"

_KINDS = {
    "Convolution": (f"convolution_param {{ {_SAME} }}", "type=conv channels=16 filters=16 filterSize=3 padding=1"),
    "BatchNormalization": (
        "batch_normalization_param { axes: 1 eps: 1e-4 }",
        "type=cmrnorm channels=16 size=3 scale=1 pow=1",
    ),
    "ReLU": ("", "type=neuron neuron=relu"),
    "Add2": ("", "type=eltsum"),
}

_WEIGHTS = {"Convolution": ["16, 16, 3, 3"], "BatchNormalization": ["1, 16, 1, 1"] * 4}


def _layers(blocks: int) -> Iterator[tuple[str, str, list[str]]]:
    """Name, kind and inputs."""
    x = "x"
    for block in range(blocks):
        shortcut = x
        for place, kind in enumerate(["Convolution", "BatchNormalization", "ReLU"] * 2):
            name = f"b{block}_{place}"
            if place == 5:
                yield (add := f"b{block}_sum"), "Add2", [x, shortcut]
                x = add
            yield name, kind, [x]
            x = name


def definition(path: Path, blocks: int) -> None:
    rows = (f"[{name}] {_KINDS[kind][1]} inputs={','.join(inputs)}\n" for name, kind, inputs in _layers(blocks))
    path.write_text("[x] type=data dataIdx=0\n" + "".join(rows))


def description(path: Path, blocks: int) -> None:
    rows = ['network { name: "Main" variable { name: "x" shape { dim: [-1, 16, 32, 32] } }']
    for name, kind, inputs in _layers(blocks):
        for index, shape in enumerate(_WEIGHTS.get(kind, [])):
            inputs.append(f"{name}/{index}")
            rows.append(f'variable {{ name: "{inputs[-1]}" type: "Parameter" shape {{ dim: [{shape}] }} }}')
        rows.append(f'function {{ name: "{name}" type: "{kind}" input: {inputs} output: "{name}" {_KINDS[kind][0]} }}')
    path.write_text("\n".join([*rows, "}"]))


def project(path: Path, blocks: int) -> None:
    layers = [("x", "Input", [], {"Size": "16,32,32"}), *((*layer, {}) for layer in _layers(blocks))]
    write_project(path, layers, {"Config": {"NumExecutor": 1}, "Executor_0": {}})
