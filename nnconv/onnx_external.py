"""The files in which an ONNX model keeps its tensors. It must not pass off another file as one of them."""

import math
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError, Message

from nnconv.errors import FileError
from nnconv.files import reading
from nnconv.onnx_proto import ELEMENT_TYPES, pb

_USUAL_NAME = re.compile(r"[._](data|bin|weights?|pb)(_[0-9]+)?$", re.I)
_ITEM_SIZES = {code: np.dtype(name).itemsize for name, code in ELEMENT_TYPES.items()}


def external_files(path: Path, proto: pb.ModelProto | None = None) -> list[Path]:
    """Each lies in or below the model's folder, and is named as tensor data or ends with the model's last tensor.

    `proto` is the file's content, if that has been read already.
    """
    ends: dict[str, int] = {}
    try:
        for tensor in _external_tensors(proto or _read_if_external(path)):
            entries = {entry.key: entry.value for entry in tensor.external_data}
            length = int(entries.get("length", 0)) or math.prod(tensor.dims) * _ITEM_SIZES.get(tensor.data_type, 1)
            location = str(entries.get("location", ""))
            ends[location] = max(ends.get(location, 0), int(entries.get("offset", 0)) + length)
        with reading(path):
            return [_checked(path, location, end) for location, end in ends.items()]
    except (DecodeError, ValueError) as error:
        raise FileError(f"{path} is a truncated or damaged ONNX file: {error}") from error


def _read_if_external(path: Path) -> pb.ModelProto:
    with reading(path), path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return pb.ModelProto.FromString(content[:] if content.find(b"location") >= 0 else b"")


def _external_tensors(message: Message) -> Iterator[pb.TensorProto]:
    if not isinstance(message, pb.TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for child in [value] if isinstance(value, Message) else value:
                    yield from _external_tensors(child)
    elif message.data_location == pb.TensorProto.EXTERNAL:
        yield message


def _checked(model: Path, location: str, end: int) -> Path:
    file = model.parent / location
    real = Path(os.path.realpath(file))
    is_inside = any(real.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent))
    if not is_inside or any(part.startswith(".") for part in Path(location).parts):
        raise FileError(f"{model}: its tensors are in {location!r}, which is hidden or outside the model's folder")
    if not os.path.isfile(real):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise FileError(f"{model}: its tensors are in {location!r}, which is missing; copy it beside the model")
    if not _USUAL_NAME.search(location) and real.stat().st_size != end:
        raise FileError(f"{model}: its tensors are in {location!r}, but that file holds something else")
    return file
