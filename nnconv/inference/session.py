"""Running a model on arrays."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nnconv.api import as_model
from nnconv.errors import DataError, suggestion
from nnconv.files import StrPath
from nnconv.importers.formats import identify
from nnconv.inference.starting import start_file, start_model
from nnconv.ir import Array, Metadata, Model
from nnconv.onnx_external import external_files
from nnconv.runtime.devices import Placement


def runs_as_it_is(source: Path, options: Mapping[str, Any]) -> bool:
    """An ONNX file that no option changes goes to onnxruntime without being imported, so it may hold any op."""
    return not any(options.values()) and identify(source) == "onnx"


class Session:
    """A model that is ready to run, with the native ops. Threads may share it.

    Args:
        model_or_path: A Model, an ONNX file, or any source that `nnconv.load` reads.
        device: "cpu", "cuda", or "auto" for a GPU when one works.
        precision: "fp32" or, on a GPU, "tf32" or "fp16" for the convolutions and matrix products.
        threads: CPU threads for one run; 0 is one for each core.
        options: As for `nnconv.load`.
    """

    def __init__(
        self,
        model_or_path: Model | StrPath,
        device: str = "auto",
        *,
        precision: str = "fp32",
        threads: int = 0,
        **options: Any,
    ) -> None:
        placement, half = Placement.choose(device, precision, threads, takes_fp16=True), precision == "fp16"
        self.device = placement.device
        self.files: tuple[Path, ...]
        if not isinstance(model_or_path, Model) and runs_as_it_is(path := Path(model_or_path), options):
            self.files = (path, *(external := external_files(path)))
            engine, self._run = start_file(path, bool(external), placement, half)
        else:
            model = as_model(model_or_path, **options)
            self.files = model.files
            engine, self._run = start_model(model, placement, half)
        self.inputs, self.outputs = engine.inputs, engine.outputs
        self.metadata = Metadata.from_properties(engine.properties)
        self._ports = {port.name: port for port in self.inputs}

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """The outputs by name. The inputs are taken as they are: the model's preprocessing is not applied."""
        if inputs.keys() != self._ports.keys():
            self._complain(inputs)
        return self._run({name: port.conform(inputs[name]) for name, port in self._ports.items()})

    def _complain(self, inputs: Mapping[str, Any]) -> None:
        unknown = [f"there is no input '{n}'{suggestion(n, self._ports)}" for n in inputs if n not in self._ports]
        missing = [f"the input '{name}' is missing" for name in self._ports if name not in inputs]
        raise DataError(f"{'; '.join(unknown + missing)}. The model takes: {', '.join(self._ports) or 'nothing'}")
