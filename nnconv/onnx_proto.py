"""ONNX's protobuf classes, as `pb`, without the rest of the onnx package.

`import onnx` takes longer than converting most models. Its generated module needs only protobuf, and protobuf hands
out the same classes to both when a program goes on to import onnx.
"""

import importlib.util
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["DOMAIN", "DOMAIN_VERSION", "ELEMENT_TYPES", "NORM_OPS", "TYPE_NAMES", "pb"]

DOMAIN = "ai.nnconv"
DOMAIN_VERSION = 1
NORM_OPS = {
    "channels": "ChannelNorm",
    "channel_blocks": "ChannelBlockNorm",
    "pixels": "PixelNorm",
    "contrast": "ContrastNorm",
}
"""The op of our domain for each window of a ResponseNorm."""


def _load_generated_module() -> ModuleType:
    package = importlib.util.find_spec("onnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    spec = importlib.util.spec_from_file_location("onnx.onnx_ml_pb2", Path(package.origin).with_name("onnx_ml_pb2.py"))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = _load_generated_module()

ELEMENT_TYPES: dict[str, int] = {
    "float16": pb.TensorProto.FLOAT16,
    "float32": pb.TensorProto.FLOAT,
    "float64": pb.TensorProto.DOUBLE,
    "bool": pb.TensorProto.BOOL,
    **{
        f"{sign}int{bits}": getattr(pb.TensorProto, f"{sign}int{bits}".upper())
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
"""By NumPy's name for the type."""


TYPE_NAMES = {code: name for name, code in ELEMENT_TYPES.items()}
