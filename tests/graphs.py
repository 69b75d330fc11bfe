"""Graphs made straight from the IR, and what NumPy computes for them."""

import importlib
import pkgutil

import numpy as np

import nnconv.ops
from nnconv.ir import Constant, Graph, Input, Model, Op
from nnconv.ir.shape import resolve
from nnconv.passes.expansion import expand


def every_op():
    """The classes, base classes included."""
    for module in pkgutil.iter_modules(nnconv.ops.__path__, "nnconv.ops."):
        for kind in vars(importlib.import_module(module.name)).values():
            if isinstance(kind, type) and issubclass(kind, Op) and kind.__module__ == module.name:
                yield kind


def graph_of(outputs, updates=None):
    """Its inputs are those that the outputs and updates read."""
    updates = updates or {}
    inputs = tuple(x for x in Graph((), outputs, updates=updates).uses if isinstance(x, Input))
    return Graph(inputs, outputs, updates=updates)


def applied(op, *shapes):
    """A model of one op, from x0, x1... to y."""
    inputs = tuple(Input(shape, f"x{index}") for index, shape in enumerate(shapes))
    return Model("net", Graph(inputs, {"y": op(*inputs)}), {})


def with_ties(inputs):
    """A batch of three. The values are multiples of a quarter, so that zeros, limits and equal extremes occur."""
    random = np.random.default_rng(0)
    return {x.name: np.asarray(random.integers(-8, 9, resolve(x.shape, 3)) / 4, np.float32) for x in inputs}


def in_numpy(graph, arrays, dtype=np.float64):
    """The outputs by name. `arrays` holds the inputs and the parameters."""
    graph = expand(graph)
    known = {x: x.array if isinstance(x, Constant) else arrays[x.name] for x in graph.uses if not x.node}
    with np.errstate(all="ignore"):
        for node in graph.nodes:
            known[node.output] = node.op.evaluate(*(np.asarray(known[x], dtype) for x in node.inputs))
    return {name: known[value] for name, value in graph.outputs.items()}
