"""An onnxruntime session with our library, our defaults and our errors."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import onnxruntime

from nnconv.errors import DataError, DeviceError, ModelError
from nnconv.ir import Array
from nnconv.runtime.devices import choose_device
from nnconv.runtime.library import build_info, find_library, native_kernels
from nnconv.runtime.ports import Port

__all__ = ["Engine", "Exported", "Port", "run_failure"]

_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}


class Exported(Protocol):
    """A model as the exporter holds it."""

    @property
    def needs_external_data(self) -> bool: ...

    def serialize(self) -> bytes: ...

    def write(self, target: Path) -> None: ...


class Engine:
    def __init__(
        self,
        model: bytes | Path | Exported,
        device: str = "auto",
        native: bool = True,
        threads: int = 0,
        *,
        tf32: bool = False,
        capture: bool = False,
        stream: int | None = None,
        spin: bool = False,
    ) -> None:
        """With `capture`, CUDA records the first run and replays it ever after, on the same buffers.

        With `spin`, threads stay awake for a moment after a run: waking them takes as long as a small model does.
        """
        self.device = choose_device(device)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # failures arrive as exceptions
        options.intra_op_num_threads = threads
        # Between runs, the cores are wanted by the data loader and by other sessions.
        if spin:
            options.add_session_config_entry("session.intra_op.spin_duration_us", "300")
        else:
            options.add_session_config_entry("session.force_spinning_stop", "1")
        if native and (library := find_library()) and native_kernels(self.device):
            build_info(library)  # tells if the library is damaged
            options.register_custom_ops_library(str(library))
        providers: list[Any] = ["CPUExecutionProvider"]
        if self.device == "cuda":
            cuda = {"use_tf32": int(tf32), "enable_cuda_graph": int(capture)}
            providers.insert(0, ("CUDAExecutionProvider", cuda | ({"user_compute_stream": stream} if stream else {})))
        with _loadable(model) as source:
            try:
                self.session = onnxruntime.InferenceSession(source, options, providers, enable_fallback=False)
            except Exception as error:  # onnxruntime's exceptions share no base class
                name, version = model if isinstance(model, Path) else "the model", onnxruntime.__version__
                raise ModelError(f"onnxruntime {version} cannot load {name}: {_cause(error)}") from error
        self.session._model_bytes = None  # a copy of the weights, kept only for the fallback that is turned off
        if self.device == "cuda" and "CUDAExecutionProvider" not in self.session.get_providers():
            raise DeviceError("onnxruntime could not start its CUDA provider; `nnconv doctor` may tell why")
        self.inputs = tuple(map(_port, self.session.get_inputs()))
        self.outputs = tuple(map(_port, self.session.get_outputs()))
        self.properties: Mapping[str, str] = self.session.get_modelmeta().custom_metadata_map
        self._output_names = [port.name for port in self.outputs]
        self._run = self.session._sess.run  # `session.run` only adds checks that our callers have made

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        try:
            results = self._run(names := self._output_names, feeds, None)
        except Exception as error:
            raise run_failure(error) from error
        return {names[0]: results[0]} if len(names) == 1 else dict(zip(names, results, strict=True))


def run_failure(error: Exception) -> DataError:
    return DataError(f"the model failed on this input: {_cause(error)}")


@contextmanager
def _loadable(model: bytes | Path | Exported) -> Iterator[bytes | str]:
    if isinstance(model, Path) and re.search("[\ud800-\udfff]", str(model)):  # onnxruntime takes only paths in UTF-8
        yield model.read_bytes()
    elif isinstance(model, bytes | Path):
        yield model if isinstance(model, bytes) else str(model)
    elif not model.needs_external_data:
        yield model.serialize()
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            model.write(Path(folder, "model.onnx"))
            yield str(Path(folder, "model.onnx"))


def _port(argument: Any) -> Port:
    element = argument.type.removeprefix("tensor(").removesuffix(")")
    return Port(argument.name, tuple(argument.shape), _NUMPY_NAMES.get(element, element))


def _cause(error: Exception) -> str:
    return " ".join(str(error).split()).removeprefix("[ONNXRuntimeError] : ")
