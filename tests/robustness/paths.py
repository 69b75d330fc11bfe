"""Every way of running a net, against NumPy."""

import re
from dataclasses import replace

import numpy as np
from hypothesis import assume

import nnconv
from nnconv.exporters.onnx import export
from nnconv.ir.shape import resolve
from nnconv.passes.expansion import expand, strip_training
from nnconv.runtime.engine import Engine
from nnconv.verification.reference import evaluate
from tests.robustness.nets import Project
from tests.support import run_stock


def prepared(net, folder, batch):
    """The model, with weights that keep its values near 1, and an input."""
    try:
        model = net.load(folder)
    except nnconv.Error as error:
        assume(not (isinstance(net, Project) and re.search("larger than|is empty|leaves no output", str(error))))
        raise
    random = np.random.default_rng(0)

    def weights(name, shape):
        values = random.standard_normal(shape, np.float32)
        return abs(values) + 0.5 if name.endswith("/var") else values * np.float32(min(0.5, 2 * values.size**-0.4))

    (x,) = model.graph.inputs
    model = replace(model, parameters={name: weights(name, array.shape) for name, array in model.parameters.items()})
    return model, {x.name: random.standard_normal(resolve(x.shape, batch), np.float32)}


def assert_paths_agree(model, feeds, folder):
    graph = expand(strip_training(model.graph))
    values = evaluate(graph, model.parameters, feeds, len(next(iter(feeds.values()))))
    scale = max(1, *(abs(array).max() for array in values.values()), 0)
    nnconv.convert(model, file := folder / "net.onnx")
    paths = {
        "portable": run_stock(file.read_bytes(), feeds).values(),
        "inline": run_stock(export(model, opset=21, inline=True).serialize(), feeds).values(),
        "native": Engine(file, "cpu", threads=1).run(feeds).values(),
        "fused": nnconv.Session(model, "cpu", threads=1).run(feeds).values(),
        "fused from the file": nnconv.Session(file, "cpu", threads=2).run(feeds).values(),
    }
    for path, results in paths.items():
        for got, output in zip(results, graph.outputs.values(), strict=True):
            np.testing.assert_allclose(got, values[output], rtol=0, atol=2e-5 * scale, err_msg=path, strict=True)
