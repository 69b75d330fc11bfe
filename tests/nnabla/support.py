"""What nnabla recorded, and writing and running small networks."""

import functools
import io
import json
import tarfile
from dataclasses import dataclass

import numpy as np
import pytest

import nnconv
from nnconv.importers.nnabla.schema import block_name
from tests.support import TEST_DATA, put, run_stock, section

RECORDED = TEST_DATA / "nnabla"
# These record defects of nnabla. test_layers.py has the right values.
WRONG_OUTPUTS = {"sigmoid_cross_entropy_soft"}
WRONG_GRADIENTS = {"sigmoid_cross_entropy_soft", "prod_zeros"}


@dataclass(frozen=True)
class Case:
    """What nnabla computed for one model. tests/data/nnabla/README.md explains the arrays."""

    name: str
    nnp: bytes
    info: dict
    arrays: np.lib.npyio.NpzFile

    def section(self, prefix):
        return section(self.arrays, prefix)

    def has(self, prefix):
        return any(key.startswith(prefix) for key in self.arrays)

    def write(self, folder):
        return put(folder / f"{self.name}.nnp", self.nnp)


@functools.cache
def cases():
    """Every recorded case, by name."""
    files = {}
    for path in sorted(RECORDED.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            files |= {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    return {
        name: Case(
            name,
            files[f"{name}/model.nnp"],
            json.loads(files[f"{name}/case.json"]),
            np.load(io.BytesIO(files[f"{name}/case.npz"])),
        )
        for name in sorted({member.partition("/")[0] for member in files})
    }


def having(prefix, without=()):
    chosen = [case for name, case in cases().items() if case.has(prefix) and name not in without]
    return pytest.mark.parametrize("case", chosen, ids=[case.name for case in chosen])


def assert_close(got, wanted, tolerance):
    for name, want in wanted.items():
        assert got[name].shape == want.shape, name
        np.testing.assert_allclose(got[name], want, err_msg=name, **tolerance)


def run(source, folder, inputs, **options):
    """Converts to net.onnx, and runs that in a stock onnxruntime."""
    nnconv.convert(source, folder / "net.onnx", **options)
    return run_stock(folder / "net.onnx", inputs)


def variable(name, *dims, kind="Buffer", extra=""):
    return f'variable {{ name: "{name}" type: "{kind}" shape {{ dim: {list(dims)} }} {extra} }}\n'


def parameter(name, *dims, initializer="Normal", multiplier=1):
    extra = f'initializer {{ type: "{initializer}" multiplier: {multiplier} }}'
    return variable(name, *dims, kind="Parameter", extra=extra)


def function(kind, inputs, output, arguments="", extra=""):
    """The function is named after its output. `inputs` are separated by spaces."""
    block = f"{block_name(kind)} {{ {arguments} }}" if arguments else ""
    return f'function {{ name: "{output}" type: "{kind}" input: {inputs.split()} output: "{output}" {block} {extra}}}\n'


def network(*parts, name="Main", batch=4):
    return f'network {{ name: "{name}" batch_size: {batch}\n{"".join(parts)}}}\n'


def executor(inputs="x", outputs="y", extra="", name="Executor", network="Main"):
    ports = [f'data_variable {{ variable_name: "{x}" data_name: "{x}" }}' for x in inputs.split()]
    ports += [f'output_variable {{ variable_name: "{y}" data_name: "{y}" }}' for y in outputs.split()]
    return f'executor {{ name: "{name}" network_name: "{network}" {" ".join(ports)} {extra} }}\n'


def write(folder, *parts):
    return put(folder / "net.nntxt", "".join(parts))


def apply_layer(folder, kind, x, arguments="", **options):
    """The result of one layer on a batch."""
    source = write(folder, network(variable("x", -1, *x.shape[1:]), function(kind, "x", "y", arguments)))
    return run(source, folder, {"x": x}, **options)["y"]
