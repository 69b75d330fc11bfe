"""What tests of every part need: places, arrays, files, and runs that do not go through nnconv's runtime."""

import io
import zipfile
from pathlib import Path

import h5py
import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).parents[1]
TEST_DATA = ROOT / "tests" / "data"
EXAMPLE = ROOT / "examples" / "digits"
CORPUS = ROOT.parent / "shared" / "corpus" / "console"
"""Other people's console projects. They are not part of nnconv, and their tests skip without them."""


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def section(arrays, prefix):
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_weights(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array if isinstance(array, np.ndarray) else np.float32(array)
    return path


def zipped(members, method=zipfile.ZIP_STORED):
    """The members have no dates, so that the bytes are the same in every run."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def stock_session(model):
    """A file or its content, in an onnxruntime that has its own optimisations and knows nothing of nnconv."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def checked_session(model):
    onnx.checker.check_model(model, full_check=True)
    return stock_session(model)


def run_stock(model, inputs):
    """The outputs by name. Inputs that the model does not have are passed over."""
    session = checked_session(model)
    feeds = {port.name: np.asarray(inputs[port.name], np.float32) for port in session.get_inputs()}
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feeds), strict=True))
