"""Joined elementwise ops give the bits of the separate ones."""

from functools import reduce
from operator import add

import numpy as np
import pytest

from nnconv.ir import Input, constant
from nnconv.ir.plan import Learning, Schedule
from nnconv.ops.binary import Where
from nnconv.ops.formula import OPERATIONS
from nnconv.ops.unary import Unary
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.rules import Update
from nnconv.training.graph.solvers import SOLVERS
from tests.graphs import graph_of, in_numpy

from .forms import KERNELS
from .steps import native, random_feeds

every_kernel = pytest.mark.parametrize("form", KERNELS)


def check(outputs, form="", feeds=None):
    """Returns the op types that ran."""
    graph = graph_of(outputs)
    feeds = feeds or random_feeds(graph)
    results, op_types = native(graph, feeds, Kernels(native="cpu"), form)
    for name, expected in in_numpy(graph, feeds, np.float32).items():
        np.testing.assert_array_equal(results[name], expected, name, strict=True)
    return op_types


@every_kernel
def test_every_operation_on_every_kind_of_number(form):
    numbers = np.array([0, 1, -1, 0.3, 1e-42, -3e38, np.inf, -np.inf, np.nan], np.float32)
    feeds = dict(zip("abc", np.meshgrid(numbers, numbers, numbers), strict=True))
    operands = [Input(array.shape, name) for name, array in feeds.items()]
    arity = {Unary: 1, Where: 3}
    outputs = {str(op): -op(*operands[: arity.get(type(op), 2)]) for op in OPERATIONS}
    assert check(outputs, form, feeds) == ["Formulas"]


@every_kernel
def test_parts_of_any_size_share_a_node(form):
    rate, outputs = Input((1,), "rate"), {}
    for shape in [(3, 1100), (0, 2), (1,), (7,), (2, 512), (1, 1, 9)]:
        w, m = Input(shape, f"w{shape}"), Input(shape, f"m{shape}")
        outputs[f"next m{shape}"] = velocity = m * 0.9 + w * w * rate
        outputs[f"next w{shape}"] = w - velocity
    assert check(outputs, form) == ["Formulas"]


def updates(solver, name):
    learning = Learning(Schedule(0.1), weight_decay=0.01, settings=SOLVERS[solver].settings)
    w, gradient = Input((5, 7), f"{name}/w"), Input((5, 7), f"{name}/gradient")
    stored = {}

    def buffer(key):
        return Unary("abs")(stored.setdefault(key, Input(w.shape, f"{name}/{key}")))

    update = Update(w, gradient, learning, lambda _: constant(0.1), buffer)
    results = {"w": SOLVERS[solver].rule(update), **update.buffers}
    return {f"next/{name}/{key}": value for key, value in results.items()}


@pytest.mark.parametrize("solver", sorted(SOLVERS.keys() - {"Lars"}))  # its norms are sums, whose order differs
def test_a_solver_needs_a_node_for_several_parameters(solver):
    op_types = check({key: value for name in range(40) for key, value in updates(solver, name).items()})
    assert solver == "Adadelta" or len(op_types) <= 10


def test_a_value_that_another_op_reads_ends_a_chain():
    x = Input((4, 5), "x")
    shared = x * x + 1
    spread = Unary("floor")(shared) * Input((5,), "row")
    assert check({"y": shared * spread - 2, "same": shared}) == ["Formulas", "Floor", "Mul", "Formulas"]


def test_chains_beyond_the_kernels_limits_are_cut_or_left():
    x = Input((9,), "x")
    assert set(check({"long": reduce(lambda y, i: y * 0.5 + x * i, range(2, 70), x)})) <= {"Formulas", "Mul"}
    assert "Formulas" not in check({"wide": reduce(add, [x * i for i in range(2, 15)])})
