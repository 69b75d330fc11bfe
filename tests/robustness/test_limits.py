"""Small files that ask for too much are refused in little time and memory, and long ones take linear time."""

import io
import pickle
import struct
import zipfile

import h5py
import numpy as np
import onnx
import pytest

import nnconv
from nnconv import limits
from nnconv.data.arrays import read_npy
from tests.console.projects import data, layer, nested, project_text, repeat
from tests.convnet.support import DATA, DIGITS
from tests.nnabla.support import function, network, parameter, variable
from tests.robustness.capped import capped
from tests.support import ROOT, put, zipped

X = variable("x", -1, 4)
TANH = layer("t", "Tanh", "R")


def loop(times, *body):
    return network(X, f'repeat_info {{ id: "R" times: {times} }}\n', *body)


def chain(kind, count, arguments):
    return [function(kind, f"x{index or ''}", f"x{index + 1}", arguments) for index in range(count)]


def declaring(size, members):
    """An archive whose directory says that each member unpacks to `size` bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in members:
            archive.writestr(name, b"\0" * 1000)
            archive.getinfo(name).file_size = size
    return stream.getvalue()


def empty_hdf5():
    with h5py.File(stream := io.BytesIO(), "w") as file:
        file.create_dataset("W", (2**20, 2**20), "f4", chunks=(8, 8))
    return zipped({"net.nntxt": network(X).encode(), "parameter.h5": stream.getvalue()})


def linked_hdf5():
    with h5py.File(stream := io.BytesIO(), "w") as file:
        dataset = file.create_dataset("W", data=np.zeros(2**22, "f4"), compression="gzip")
        file.update(dict.fromkeys(map(str, range(2000)), dataset))
    return zipped({"net.nntxt": network(X).encode(), "parameter.h5": stream.getvalue()})


def doubling(first, wrap):
    """An object of 2^30 parts, which pickles to a few hundred bytes."""
    for _ in range(30):
        first = wrap([first, first])
    return first


def onnx_file(body, functions=""):
    header = '<ir_version: 8, opset_import: ["": 17, "f": 1]> g (float[N, 4] x) => (float[N, 4] y)'
    return onnx.parser.parse_model(f"{header} {{ {body} }} {functions}").SerializeToString()


def many_onnx_constants():
    nodes = [f"c{i} = ConstantOfShape(size) t{i + 1} = Add(t{i}, c{i})" for i in range(500)]
    return onnx_file(f"size = Constant<value_ints=[4000000, 1, 4]>() t0 = Abs(x) {' '.join(nodes)} y = Abs(t500)")


def nested_onnx_functions():
    head = '<domain: "f", opset_import: ["": 17, "f": 1]>'
    calls = "".join(f"{head} F{i} (a) => (c) {{ b = f.F{i + 1}(a) c = f.F{i + 1}(b) }}" for i in range(40))
    return onnx_file("y = f.F0(x)", f"{calls} {head} F40 (a) => (c) {{ c = Abs(a) }}")


def stacked(line, count):
    return DATA.replace("data]", "n0]") + "".join(f"[n{i + 1}] inputs=n{i} {line}\n" for i in range(count))


TENSOR, PARAMETERS, TABLES = (
    f"limit of {n:,}" for n in (limits.TENSOR_BYTES, limits.PARAMETER_BYTES, limits.TABLE_BYTES)
)
UNPACKED, NODES = f"limit of {limits.UNPACKED_BYTES:,}", f"limit of {limits.UNROLLED_NODES:,}"
NAMES = f"limit of {limits.NAME_LENGTH:,}"
RESIZE = 'output_size: 2000000000 mode: "linear"'
HASHED = pickle.dumps(doubling((), tuple), 2)[:-1]

TOO_MUCH = {
    "definition: tensor": (lambda: stacked("type=fc outputs=16000000", 1), TENSOR),
    "definition: parameters": (lambda: stacked("type=fc outputs=20000", 20), PARAMETERS),
    "definition: tables": (
        lambda: (
            stacked("type=resize channels=3 scale=0.05", 1)
            + "".join(f"[r{i}] inputs=n1 type=resize channels=3 scale=1\n" for i in range(400))
        ),
        TABLES,
    ),
    "definition: problems": (lambda: stacked("type=fc outputs=1", 5000).replace("=n", "=m"), "stopped after"),
    "checkpoint: archive": (lambda: declaring(2**40, ["data"]), UNPACKED),
    "checkpoint: memo": (lambda: b"\x80\x02}r\xff\xff\xff\x7f.", "not a cuda-convnet checkpoint"),
    "checkpoint: buffer": (lambda: b"\x80\x05\x96" + struct.pack("<Q", 2**33), "truncated"),
    "checkpoint: frame": (lambda: b"\x80\x04\x95" + struct.pack("<Q", 2**50), UNPACKED),
    "checkpoint: repeated lists": (lambda: pickle.dumps({"model_state": doubling([], list)}), "limit"),
    "checkpoint: repeated key": (lambda: b"\x80\x02}" + HASHED[2:] + b"Ns.", "limit"),
    "checkpoint: deep key": (lambda: b"\x80\x02})" + b"\x85" * 500_000 + b"Ns.", "limit"),
    "project: tensor": (lambda: project_text([data(2**20), layer("y", "Affine", "x", OutShape=2**20)]), TENSOR),
    "project: parameters": (
        lambda: project_text([data(20000), *repeat("R", "x", 20, layer("a", "Affine", "R", OutShape=20000))]),
        PARAMETERS,
    ),
    "project: nesting": (lambda: project_text(nested(2000, 1)), f"limit of {limits.UNIT_DEPTH}"),
    "project: Units": (lambda: project_text(nested(30, 2)), NODES),
    "project: loops": (lambda: project_text([data(4), *repeat("R", "x", 2**30, TANH)]), NODES),
    "project: names": (lambda: project_text(nested(16, 2)).replace("=u1", "=" + "u" * 50_000), NAMES),
    "project: expression": (lambda: project_text([data("(" * 10**6)]), f"limit of {limits.EXPRESSION_DEPTH}"),
    "nntxt: tensor": (
        lambda: network(X, parameter("W", 4, 2**40), function("Affine", "x W", "y", "base_axis: 1")),
        TENSOR,
    ),
    "nntxt: loops": (lambda: loop(2**40, function("Tanh", "x", "y", extra='repeat_id: "R"')), NODES),
    "nntxt: links": (lambda: loop(400_000, function("AddN", "x " * 5000, "y", extra='repeat_id: "R"')), "links"),
    "nntxt: names": (lambda: loop(400_000, variable("v" * 10**5, 1, extra='repeat_id: "R"')), NAMES),
    "nntxt: table": (lambda: network(X, function("Interpolate", "x", "y", RESIZE)), TABLES),
    "nntxt: tables": (
        lambda: network(variable("x", -1, 10**7), *chain("Shift", 300, 'shifts: 1 border_mode: "nearest"')),
        TABLES,
    ),
    "nnp: archive": (lambda: declaring(2**33, ["a.h5", "b.h5", "c.protobuf"]), UNPACKED),
    "nnp: text": (lambda: declaring(2**30, ["net.nntxt"]), f"limit of {limits.TEXT_BYTES:,}"),
    "nnp: hdf5": (empty_hdf5, TENSOR),
    "nnp: hdf5 links": (linked_hdf5, PARAMETERS),
    "onnx: tensor": (lambda: onnx_file("s = Constant<value_ints=[1, 9000000000]>() y = Tile(x, s)"), TENSOR),
    "onnx: tables": (many_onnx_constants, TABLES),
    "onnx: functions": (nested_onnx_functions, NODES),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_a_model_past_a_limit(tmp_path, case):
    make, cause = TOO_MUCH[case]
    status, message = capped("convert", put(tmp_path / "model", make()), tmp_path / "out.onnx")
    assert status == 1 and cause in message


def test_the_iterations_inside_a_layer_count_as_layers(tmp_path, monkeypatch):
    norms = [function("SpectralNorm", f"w{i} u", f"w{i + 1}", "itr: 10 eps: 0.01 test: true") for i in range(3)]
    text = network(X, parameter("w0", 4, 4), parameter("u", 4), *norms, function("Affine", "x w3", "y", "base_axis: 1"))
    source = put(tmp_path / "net.nntxt", text)
    monkeypatch.setattr(limits, "UNROLLED_NODES", 31)
    assert list(nnconv.load(source).graph.outputs) == ["y"]
    monkeypatch.setattr(limits, "UNROLLED_NODES", 19)
    with pytest.raises(nnconv.ModelError, match=r"'w2'.* is 20, above the limit of 19"):
        nnconv.load(source)


def test_weights_past_a_limit(tmp_path):
    weights = put(tmp_path / "best.npz", declaring(2**40, ["nnconv_checkpoint.npy"]))
    status, message = capped("inspect", DIGITS / "checkpoint", "--weights", weights)
    assert status == 1 and UNPACKED in message


def test_weights_whose_header_asks_for_more_than_they_hold(tmp_path):
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": (2**33,)}
    )
    weights = put(tmp_path / "best.npz", zipped({"nnconv_checkpoint.npy": header.getvalue()}))
    status, message = capped("inspect", DIGITS / "checkpoint", "--weights", weights)
    assert status == 1 and "truncated" in message and "allocate" not in message


def test_an_array_whose_header_claims_to_be_huge(tmp_path):
    np.lib.format.write_array(stream := io.BytesIO(), np.float32([1, 2]), version=(2, 0))
    content = stream.getvalue()
    assert read_npy(put(tmp_path / "x.npy", content)).tolist() == [1, 2]
    put(tmp_path / "x.npy", content[:8] + b"\xff" * 4 + content[12:])
    status, message = capped("run", DIGITS / "checkpoint", tmp_path / "x.npy")
    assert status == 1 and "truncated" in message


def test_a_text_past_the_limit(tmp_path):
    with put(tmp_path / "net.cfg", DATA).open("ab") as stream:
        stream.truncate(limits.TEXT_BYTES + 1)
    status, message = capped("inspect", tmp_path / "net.cfg")
    assert status == 1 and f"limit of {limits.TEXT_BYTES:,}" in message


LONG = 10**6
SLOW_TO_MATCH = {
    "blank lines": "\n" * 250_000 + stacked("type=fc outputs=x", 1),
    "prose": DATA + "A" + " a" * LONG,
    "weightSource": stacked("type=fc outputs=1 weightSource=a" + " " * LONG + "b", 1),
    "continued value": DATA + " x\n" * LONG,
    "number": project_text([data("9" * LONG + "x")]),
    "similar names": DATA.replace("data]", "ab" * LONG + "]") + "[y] type=softmax inputs=" + "ba" * LONG,
}


@pytest.mark.parametrize("case", SLOW_TO_MATCH)
def test_a_long_run_of_characters_is_read_in_linear_time(tmp_path, case):
    status, message = capped("inspect", put(tmp_path / "model", SLOW_TO_MATCH[case]))
    assert status == 1 and message.startswith("Error: ") and len(message) < 300_000


def test_a_long_chain_on_one_constant_is_not_folded_into_as_many_copies(tmp_path):
    parts = [
        parameter("x", 1, 2000, 2000),
        *chain("Tanh", 300, ""),
        variable("z", -1, 1, 1),
        function("Add2", "z x300", "y"),
    ]
    assert capped("convert", put(tmp_path / "net.nntxt", network(*parts)), tmp_path / "out.onnx")[0] == 0
    assert sum(np.prod(tensor.dims) for tensor in onnx.load(tmp_path / "out.onnx").graph.initializer) == 2000 * 2000


def test_the_manual_states_every_limit():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.isupper():
            size = f"{value // 2**30} GiB" if value >= 2**30 else f"{value // 2**20} MiB"
            (row,) = [line for line in page.splitlines() if f"`{name}`" in line]
            assert f"| {size if name.endswith('BYTES') else format(value, ',')} |" in row
