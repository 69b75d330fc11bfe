"""Training checkpoints: an .npz of plain arrays with a JSON header. docs/training.md describes the format."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnconv import limits
from nnconv.archives import open_archive, open_member
from nnconv.data.arrays import parse_npy, write_arrays
from nnconv.errors import Error, FileError, ModelError, Problems
from nnconv.files import atomic_write, reading
from nnconv.ir import Array, Metadata, Model, Plan
from nnconv.ir.shape import is_static, show, static

VERSION = 1
LAST, BEST = "checkpoint.npz", "best.npz"
"""The names in a run folder."""

_HEADER = "nnconv_checkpoint"
_PARAMETERS, _WIRINGS = "parameters/", "wirings/"


@dataclass(frozen=True)
class Checkpoint:
    arrays: Mapping[str, Array]
    """`parameters/NAME`, `wirings/NAME`, and the rest of `Trainer.get_state` if training can resume from it."""
    metadata: Metadata
    input_shapes: Mapping[str, tuple[int, ...]]
    """Of one sample."""
    run: Mapping[str, Any] = field(default_factory=dict)
    """The training loop's settings and record."""
    path: Path = Path()

    @classmethod
    def of(cls, model: Model, state: Mapping[str, Array], run: Mapping[str, Any]) -> "Checkpoint":
        """`state` is that of the model's Trainer."""
        wirings = {_WIRINGS + name: array for name, array in model.wirings.items()}
        shapes = {x.name: static(x.shape[1:]) for x in model.graph.inputs if is_static(x.shape[1:])}
        return cls({**state, **wirings}, model.metadata, shapes, run)

    @property
    def parameters(self) -> dict[str, Array]:
        return self._section(_PARAMETERS)

    @property
    def wirings(self) -> dict[str, Array]:
        return self._section(_WIRINGS)

    def _section(self, prefix: str) -> dict[str, Array]:
        return {name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)}

    def weights_only(self) -> "Checkpoint":
        kept = (name for name in self.arrays if name.startswith((_PARAMETERS, _WIRINGS)))
        return replace(self, arrays={name: self.arrays[name] for name in kept})

    def apply(self, model: Model) -> Model:
        """`model` with these parameters, and with the preprocessing and labels that they were trained with."""
        saved, problems = self.parameters, Problems()
        for name in sorted(model.graph.parameters.keys() - saved.keys()):
            problems.add(self.path, f"it has no parameter '{name}'")
        for name, array in model.parameters.items():
            if name in saved and saved[name].shape != array.shape:
                problems.add(self.path, f"'{name}' has the shape {show(saved[name].shape)}, not {show(array.shape)}")
        problems.raise_if_any()

        def updated(values: Mapping[str, Array]) -> dict[str, Array]:
            return {name: saved.get(name, array) for name, array in values.items()}

        def make_plan() -> Plan:
            return replace(model.plan, parameters=updated(model.plan.parameters))

        alike = [value.name for value in model.graph.inputs if value.shape[1:] == self.input_shapes.get(value.name)]
        steps = {name: self.metadata.preprocessing[name] for name in alike if name in self.metadata.preprocessing}
        metadata = replace(
            model.metadata,
            trained=self.metadata.trained,
            preprocessing={**model.metadata.preprocessing, **steps},
            labels=self.metadata.labels or model.metadata.labels,
        )
        files = (*model.files, self.path)
        return replace(model, parameters=updated(model.parameters), metadata=metadata, files=files, make_plan=make_plan)

    def write(self, path: Path) -> None:
        header = {
            "version": VERSION,
            "metadata": self.metadata.to_properties(),
            "input_shapes": dict(self.input_shapes),
            "run": self.run,
        }
        members = {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8), **self.arrays}
        with atomic_write(path) as stream:
            write_arrays(members, stream)


def is_checkpoint(path: Path) -> bool:
    """Whether `path` is a checkpoint, or a run folder that holds one."""
    try:
        if path.is_dir():
            return (path / LAST).is_file()
        with path.open("rb") as stream:
            start = stream.read(64)
    except OSError:
        return False
    return start.startswith(b"PK") and start[30:].startswith(_HEADER.encode())  # the name of the first member


def read_checkpoint(path: Path) -> Checkpoint:
    """A run folder gives the weights of its model.onnx: the best ones, or the last if nothing was validated."""
    if path.is_dir():
        path /= BEST if (path / BEST).is_file() else LAST
    with reading(path), path.open("rb") as stream:
        try:
            with open_archive(stream) as archive:
                size = sum(member.file_size for member in archive.infolist())
                limits.require_within(size, limits.UNPACKED_BYTES, f"{path}: the unpacked size in bytes")
                arrays = {
                    member.filename.removesuffix(".npy"): parse_npy(open_member(archive, member, path), path).copy()
                    for member in archive.infolist()
                }
            return _interpret(json.loads(arrays.pop(_HEADER).tobytes()), arrays, path)
        except Error:
            raise
        except Exception as error:  # a damaged archive can raise any exception
            raise FileError(f"{path} is truncated, damaged or not an nnconv checkpoint: {error}") from error


def _interpret(header: Mapping[str, Any], arrays: Mapping[str, Array], path: Path) -> Checkpoint:
    if header["version"] > VERSION:
        raise FileError(f"{path} is a checkpoint of version {header['version']}; update nnconv to read it")
    if odd := [name for name, array in arrays.items() if name.startswith(_PARAMETERS) and array.dtype != np.float32]:
        raise ModelError(f"{path}: {', '.join(odd)} must be float32")
    shapes = {name: tuple(map(int, shape)) for name, shape in header["input_shapes"].items()}
    steps = header["run"].get("steps", 0)
    if not isinstance(steps, int) or steps < 0 or any(size < 1 for shape in shapes.values() for size in shape):
        raise ValueError("its count of steps or its input shapes are wrong")
    return Checkpoint(arrays, Metadata.from_properties(header["metadata"]), shapes, dict(header["run"]), path)
