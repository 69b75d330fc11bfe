"""Choosing a device, and saying why CUDA does not work."""

import ctypes
import io
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache

import onnxruntime

from nnconv.errors import DeviceError, OptionError
from nnconv.onnx_proto import pb

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Placement:
    """Where and how models run."""

    device: str
    tf32: bool = False
    threads: int = 0

    @classmethod
    def choose(cls, device: str, precision: str, threads: int, *, takes_fp16: bool = False) -> "Placement":
        if precision not in ("fp32", "tf32", "fp16"):
            raise OptionError(f"--precision must be fp32, tf32 or fp16, not {precision!r}")
        if precision == "fp16" and not takes_fp16:
            raise OptionError("--precision must be fp32 or tf32 here; training in fp16 is not implemented")
        device = choose_device(device)
        if precision != "fp32" and device != "cuda":
            raise OptionError(f"--precision {precision} needs a GPU, but this would run on the CPU")
        return cls(device, precision == "tf32", threads)


def choose_device(device: str) -> str:
    """Resolve "auto", and make sure that "cuda" works."""
    if device not in DEVICES:
        raise OptionError(f"--device must be auto, cpu or cuda, not {device!r}")
    if device == "cpu":
        return device
    obstacle = cuda_obstacle()
    if obstacle and device == "cuda":
        raise DeviceError(f"CUDA does not work here: {obstacle}")
    return "cpu" if obstacle else "cuda"


@cache
def cuda_obstacle() -> str | None:
    """Why onnxruntime cannot use a GPU, or None if it can."""
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return "the installed onnxruntime has no CUDA provider; `nnconv doctor` tells how to repair that"
    return _driver_obstacle() or _provider_obstacle()


def load_driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _driver_obstacle() -> str | None:
    try:
        driver = load_driver()
    except OSError:
        return "no NVIDIA driver is installed"
    status = driver.cuInit(0)
    if status == 0:
        return None
    text = ctypes.c_char_p()
    driver.cuGetErrorString(status, ctypes.byref(text))
    return f"the NVIDIA driver finds no usable GPU ({(text.value or b'error %d' % status).decode()})"


def _provider_obstacle() -> str | None:
    """onnxruntime falls back to the CPU with only a log line, so try it on a tiny model."""
    with redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()  # finds the CUDA and cuDNN wheels
    try:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(_probe(), options, ["CUDAExecutionProvider"], enable_fallback=False)
    except Exception as error:  # onnxruntime's exceptions share no base class
        return " ".join(str(error).split())
    if "CUDAExecutionProvider" in session.get_providers():
        return None
    return "onnxruntime could not load the CUDA and cuDNN libraries; install nnconv with its [cuda] extra"


def _probe() -> bytes:
    model = pb.ModelProto(ir_version=8, opset_import=[pb.OperatorSetIdProto(version=17)])
    model.graph.name = "probe"
    model.graph.node.add(op_type="Relu", input=["x"], output=["y"])
    for values, name in ((model.graph.input, "x"), (model.graph.output, "y")):
        values.add(name=name).type.tensor_type.elem_type = pb.TensorProto.FLOAT
    return model.SerializeToString()
