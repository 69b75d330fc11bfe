"""The kernels for the gradient of pooling against its portable ops."""

import numpy as np
import pytest

from nnconv.ir import Graph, Input
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool
from nnconv.ops.unary import Unary
from nnconv.ops.window import Window
from nnconv.training.graph.kernels import Kernels
from tests.graphs import in_numpy

from .forms import KERNELS
from .steps import assert_close, native, random_feeds, with_gradients

WINDOWS = {
    "single": (Window((1, 1), (1, 1), (0, 0, 0, 0)), (1, 1, 1, 1)),
    "overlapping": (Window((3, 3), (2, 2), (0, 0, 1, 1)), (3, 7, 12, 10)),
    "uneven": (Window((2, 4), (3, 1), (1, 3, 0, 2)), (2, 3, 9, 5)),
    "global": (Window((5, 7), (1, 1), (0, 0, 0, 0)), (2, 19, 5, 7)),
    "large": (Window((2, 2), (2, 2), (0, 0, 0, 0)), (1, 2, 47, 51)),
}


def pooling(pool, shape, rectified):
    x = Input(shape, "x")
    return with_gradients(Graph((x,), {"y": pool(Unary("relu")(x) if rectified else x)}), ["x"])


@pytest.mark.parametrize("form", KERNELS)
@pytest.mark.parametrize("rectified", [False, True])
@pytest.mark.parametrize("kind", [MaxPool, AveragePool])
@pytest.mark.parametrize("name", WINDOWS)
def test_matches_the_portable_ops_with_ties_and_zeros(name, kind, rectified, form):
    window, shape = WINDOWS[name]
    graph = pooling(kind(window), shape, rectified)
    feeds = random_feeds(graph)
    feeds["x"] = feeds["x"].round()
    results, op_types = native(graph, feeds, Kernels(native="cpu"), form)
    assert op_types[-1] == ("MaxPoolGrad" if kind is MaxPool else "SumPoolGrad")
    assert_close(results, in_numpy(graph, feeds))


@pytest.mark.parametrize("form", KERNELS)
def test_an_empty_batch(form):
    graph = pooling(SumPool(WINDOWS["overlapping"][0]), (0, 2, 6, 6), rectified=True).cut(["dx"])
    assert_close(native(graph, random_feeds(graph), Kernels(native="cpu"), form)[0], {"dx": np.zeros((0, 2, 6, 6))})
