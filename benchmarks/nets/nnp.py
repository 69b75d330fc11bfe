"""Builds an .nnp file layer by layer, with random weights."""

import io
import math
import zipfile
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from nnconv.importers.nnabla.schema import Description, Message, block_name
from nnconv.importers.nnabla.shapes import output_shape
from nnconv.ir import Array

Settings = int | float | list[int]
Weights = Literal["real", "binary", "pow2"]


class Net:
    """A network under construction. Each method takes and returns the name of a variable."""

    def __init__(self, *sample: int) -> None:
        self._description = Description()
        self._network = self._description.network.add(name="Main", batch_size=1)
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._weights: dict[str, Array] = {}
        self._random = np.random.default_rng(0)
        self.input = self._declare("x", (-1, *sample))

    def layer(self, kind: str, *inputs: str, **settings: Settings) -> str:
        name = f"{kind}_{len(self._network.function)}"
        function = self._network.function.add(name=name, type=kind, input=inputs, output=[name])
        for key, value in settings.items():
            _set(getattr(function, block_name(kind) or ""), key, value)
        return self._declare(name, output_shape(function, [self._shapes[name] for name in inputs]))

    def convolution(
        self, x: str, maps: int, size: int, stride: int = 1, pad: int = 0, bias: bool = False, weights: Weights = "real"
    ) -> str:
        shape = (maps, self._shapes[x][1], size, size)
        stored = [self.weight(shape, math.prod(shape[1:]) ** -0.5), *([self.weight((maps,), 0.1)] if bias else [])]
        window: dict[str, Settings] = {"pad": [pad] * 2, "stride": [stride] * 2, "dilation": [1, 1]}
        return self._weighted("Convolution", weights, x, *stored, base_axis=1, group=1, **window)

    def affine(self, x: str, outputs: int, weights: Weights = "real") -> str:
        inputs = math.prod(self._shapes[x][1:])
        w = self.weight((inputs, outputs), inputs**-0.5)
        bias = [] if weights == "binary" else [self.weight((outputs,), 0.1)]
        return self._weighted("Affine", weights, x, w, *bias, base_axis=1)

    def normalize(self, x: str) -> str:
        _, maps, *image = self._shapes[x]
        stored = (self.weight((1, maps, *[1] * len(image)), 0.05, mean) for mean in (0, 1, 0, 1))
        return self.layer("BatchNormalization", x, *stored, axes=[1], decay_rate=0.9, eps=1e-5)

    def pool(self, kind: str, x: str, size: int, stride: int, pad: int = 0, **settings: Settings) -> str:
        return self.layer(
            kind, x, kernel=[size] * 2, stride=[stride] * 2, pad=[pad] * 2, ignore_border=True, **settings
        )

    def save(self, output: str, path: Path) -> Path:
        executor = self._description.executor.add(name="Executor", network_name="Main")
        executor.data_variable.add(variable_name=self.input, data_name="x")
        executor.output_variable.add(variable_name=output, data_name="y")
        weights = io.BytesIO()
        with h5py.File(weights, "w") as file:
            for index, (name, array) in enumerate(self._weights.items()):
                executor.parameter_variable.add(variable_name=name)
                file.create_dataset(name, data=array).attrs.update(index=index, need_grad=True)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("nnp_version.txt", "0.1\n")
            archive.writestr("network.nntxt", str(self._description))
            archive.writestr("parameter.h5", weights.getbuffer())
        return path

    def _weighted(self, kind: str, weights: Weights, x: str, *stored: str, **settings: Settings) -> str:
        if weights == "binary":
            signs = self.weight(self._shapes[stored[0]], 0)
            return self.layer(f"BinaryConnect{kind}", x, stored[0], signs, *stored[1:], quantize_zero_to=1, **settings)
        if weights == "pow2":
            stored = tuple(self.layer("Pow2Quantize", w, sign=True, with_zero=True, n=5, m=0) for w in stored)
        return self.layer(kind, x, *stored, **settings)

    def _declare(self, name: str, shape: tuple[int, ...], kind: str = "Buffer") -> str:
        self._network.variable.add(name=name, type=kind).shape.dim.extend(shape)
        self._shapes[name] = shape
        return name

    def weight(self, shape: tuple[int, ...], deviation: float, mean: float = 0) -> str:
        name = f"layer_{len(self._network.function)}/p{len(self._weights)}"
        self._weights[name] = self._random.standard_normal(shape, np.float32) * deviation + mean
        return self._declare(name, shape, "Parameter")


def _set(block: Message, key: str, value: Settings) -> None:
    if isinstance(value, list):
        field = getattr(block, key)
        getattr(field, "dim", field).extend(value)
    else:
        setattr(block, key, value)
