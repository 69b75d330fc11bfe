"""Each parser with sample files, the damage that suits them, and what must hold. fuzz/fuzz.py uses the same table."""

import gzip
import io
import struct
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnx
from google.protobuf import text_format

import nnconv
from nnconv.data.checkpoint import Checkpoint, is_checkpoint, read_checkpoint
from nnconv.data.convnet_meta import read_meta
from nnconv.data.dataset import RowError, Wanted
from nnconv.data.opening import open_dataset
from nnconv.exporters.onnx import export
from nnconv.importers.nnabla.schema import Description
from tests.convnet.support import CASES, RECORDED
from tests.nnabla.support import cases
from tests.robustness import mutations, projects
from tests.support import EXAMPLE, checked_session, put, unzipped, write_weights, zipped

SMALL_LIMITS = {
    "TENSOR_BYTES": 2**22,
    "PARAMETER_BYTES": 2**23,
    "TABLE_BYTES": 2**22,
    "UNPACKED_BYTES": 2**24,
    "UNROLLED_NODES": 1000,
}
"""Under these, whatever takes much time or memory has got past a limit."""

_PARAMS = b"\n#params\n"


@dataclass(frozen=True)
class Target:
    seeds: Callable
    """Given a scratch folder, the contents of valid files."""
    mutate: Callable
    use: Callable
    """Given a content and a scratch folder, does what a command would. It may only raise nnconv.Error."""


def _use_model(path, **options):
    """A model that loads gives a valid file, which a stock onnxruntime opens, and passes through the fusions."""
    model = nnconv.load(path, **options)
    checked_session(export(model).serialize())
    nnconv.Session(model, "cpu", threads=1)
    assert model.layers is not None and model.plan is not None


def _model_file(name):
    return lambda data, folder: _use_model(put(folder / name, data))


def _definitions(folder):
    for case in CASES:
        yield (RECORDED / case / "layers.cfg").read_bytes() + _PARAMS + (RECORDED / case / "params.cfg").read_bytes()
    yield projects.CONVNET2.encode()


def _use_definition(data, folder):
    definition, _, params = data.partition(_PARAMS)
    _use_model(put(folder / "net.cfg", definition), params=put(folder / "net-params.cfg", params))


def _pickles(folder):
    checkpoints = [path.read_bytes() for path in sorted(RECORDED.glob("*/checkpoint"))]
    packed = [gzip.compress(checkpoints[1], mtime=0), zipped({"data": checkpoints[1]}, zipfile.ZIP_DEFLATED)]
    data = [(EXAMPLE / "data" / name).read_bytes() for name in ("batches.meta", "data_batch_6")]
    return [content for content in (*checkpoints, *packed) if len(content) < 50_000] + data


def _use_pickle(data, folder):
    path = put(folder / "data_batch_1", data)
    if b"model_state" in data or not data.startswith(b"\x80"):
        return _use_model(path)
    return read_meta(path) if b"label_names" in data else _use_dataset(path)


def _descriptions(folder):
    for case in cases().values():
        yield from (text for name, text in unzipped(case.nnp).items() if name.endswith(".nntxt") and len(text) < 20_000)


def _binaries(folder):
    yield from (text_format.Merge(text, Description()).SerializeToString() for text in _descriptions(folder))
    small = [case.nnp for case in cases().values() if len(case.nnp) < 20_000]
    for nnp in small[::8]:
        yield nnp
        if parameters := nnconv.load(put(folder / "net.nnp", nnp)).parameters:
            texts = {name: text for name, text in unzipped(nnp).items() if name.endswith(".nntxt")}
            yield zipped({**texts, "parameter.h5": write_weights(folder / "p.h5", parameters).read_bytes()})


def _mutate_binary(data, random):
    mutate = mutations.raw if data.startswith(b"\x89HDF") else mutations.message(Description)
    return mutate(data, random)


def _onnx_files(folder):
    sources = [case.write(folder) for case in list(cases().values())[::3]]
    for source in (*sources, *sorted(RECORDED.glob("*/checkpoint"))):
        with suppress(nnconv.Error):
            if len(content := export(nnconv.load(source)).serialize()) < 30_000:
                yield content


def _use_dataset(path):
    dataset = open_dataset(path, "train")
    dataset.locate(0)
    for column in dataset.columns.values():
        with suppress(RowError):
            column.require_readable()
            column.shape()
            column.read(np.arange(min(dataset.size, 4)), Wanted())


def _tables(folder):
    texts = [
        "x__0,x__1,y:label\n0.5,1,0\n-2e3,.25,1\n",
        'A title\n\nx__0;x__1;y;#note\n"0,5";1;0;a\n\n# remark\n2;3,25;1;b\n',
        "x:画像\tm\ty\nseven.png\t.\\matrix.csv\t7\nC:\\data\\SEVEN.PNG\tmatrix.csv\t1\n",
    ]
    return [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16", "cp932")]


def _use_table(data, folder):
    put(folder / "seven.png", (EXAMPLE / "seven.png").read_bytes())
    put(folder / "matrix.csv", b"1,2\n3,4\n")
    _use_dataset(put(folder / "data.csv", data))


def _array_files(folder):
    x = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    for save, arrays in [
        (np.save, {"arr": x}),
        (np.save, {"arr": np.asfortranarray(x, ">f4")}),
        (np.savez, {"x": x, "y": [0, 1]}),
        (np.savez_compressed, {"x_train": x, "y_train": [0, 1], "x_test": x}),
    ]:
        save(stream := io.BytesIO(), **arrays)
        yield stream.getvalue()
    yield (idx := b"\0\0\x08\x03" + struct.pack(">3I", *x.shape) + x.tobytes())
    yield gzip.compress(idx, mtime=0)
    model = nnconv.load(RECORDED / "softmax" / "checkpoint")
    Checkpoint.of(model, {f"parameters/{k}": v for k, v in model.parameters.items()}, {}).write(folder / "saved.npz")
    yield (folder / "saved.npz").read_bytes()


def _mutate_array(data, random):
    """An .npy header or a checkpoint's JSON is text, and must keep its length."""
    head = mutations.text(data[:400], random)
    return random.choice([head + data[400:], head.replace(b"  ", b"", (len(head) - len(data[:400])) // 2) + data[400:]])


def _use_array_file(data, folder):
    path = put(folder / "images", data)
    if not is_checkpoint(path):
        return _use_dataset(path)
    read_checkpoint(path)
    return _use_model(RECORDED / "softmax" / "checkpoint", weights=path)


TARGETS = {
    "definition": Target(_definitions, mutations.text, _use_definition),
    "pickle": Target(_pickles, mutations.archive(mutations.pickled), _use_pickle),
    "project": Target(lambda folder: projects.samples(), mutations.text, _model_file("net.sdcproj")),
    "nntxt": Target(_descriptions, mutations.text, _model_file("net.nntxt")),
    "nnp": Target(_binaries, mutations.archive(_mutate_binary), _model_file("net.nnp")),
    "onnx": Target(_onnx_files, mutations.message(onnx.ModelProto), _model_file("net.onnx")),
    "csv": Target(_tables, mutations.text, _use_table),
    "arrays": Target(_array_files, mutations.archive(_mutate_array), _use_array_file),
}
