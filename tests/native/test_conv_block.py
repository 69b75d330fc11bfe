"""The CPU's joined convolution, rectifier and pooling against the separate ops."""

import numpy as np
import pytest

from nnconv.ir import Graph
from nnconv.ops.pooling import MaxPool, SumPool
from nnconv.passes.conv_blocks import join_cpu_blocks
from nnconv.training.graph.kernels import Kernels

from .convolutions import DIRECT, EVERYTHING, OVERLAPPING, RELU, WINOGRAD, layer
from .steps import assert_close, joined_and_separate, native, random_feeds, with_gradients

every_width = pytest.mark.parametrize("form", ["baseline", "avx2", "avx512"])


def both(graph, form, wanted=EVERYTHING, feeds=None, threads=2):
    return joined_and_separate(graph, join_cpu_blocks(graph, 0), form, wanted, feeds, threads)


@every_width
@pytest.mark.parametrize("name", DIRECT)
def test_direct_sums_match_the_separate_ops(name, form):
    assert_close(*both(DIRECT[name], form))


@every_width
@pytest.mark.parametrize("name", WINOGRAD)
def test_winograd_gradients_match_the_separate_ops(name, form):
    assert_close(*both(WINOGRAD[name], form), error=1e-5)


@pytest.mark.parametrize("graph", [DIRECT["grouped"], WINOGRAD["five"]], ids=["direct", "winograd"])
@pytest.mark.parametrize("wanted", EVERYTHING)
def test_one_gradient_alone(graph, wanted):
    assert_close(*both(graph, "", [wanted]), error=1e-5)


@every_width
@pytest.mark.parametrize("pool", [MaxPool(OVERLAPPING), SumPool(OVERLAPPING)], ids=str)
def test_ties_and_zeros_send_the_gradient_where_the_separate_ops_do(pool, form):
    graph = layer((4, 16, 12, 12), 16, (5, 5), (2, 2, 2, 2), then=[RELU, pool])
    random = np.random.default_rng(0)
    x, w = (random.integers(-1, 2, value.shape).astype(np.float32) for value in graph.inputs[:2])
    x[:, :, :7, :9] = 0
    results, expected = both(graph, form, feeds={"x": x, "w": w, "bias": np.arange(16, dtype=np.float32) % 2})
    np.testing.assert_array_equal(results["y"], expected["y"])
    assert_close(results, expected, error=1e-5)


@pytest.mark.parametrize("name", ["grouped", "average"])
def test_a_nan_reaches_the_result(name):
    x = random_feeds(DIRECT[name])["x"]
    x[1, 0, 3, 3] = np.nan
    assert_close(*both(DIRECT[name], "", [], {"x": x}))


def test_an_empty_batch_has_zero_gradients():
    graph = with_gradients(join_cpu_blocks(layer((0, 3, 6, 6), 4, (3, 3), then=[MaxPool(OVERLAPPING)]), 0), EVERYTHING)
    results, _ = native(graph, random_feeds(graph), Kernels(), "")
    assert_close(results, {name: np.zeros(value.shape) for name, value in graph.outputs.items()})


@pytest.mark.parametrize("graph", [DIRECT["many-images"], WINOGRAD["five"]], ids=["direct", "winograd"])
def test_threads_do_not_change_a_bit(graph):
    (alone, _), (shared, _) = both(graph, "", threads=1), both(graph, "", threads=3)
    np.testing.assert_equal(shared, alone)


def test_maps_that_something_else_reads_are_not_pooled_away():
    graph = DIRECT["max"]
    maps = graph.outputs["y"].node.inputs[0]
    graph = Graph(graph.inputs, {"y": graph.outputs["y"] + MaxPool(OVERLAPPING)(maps * maps)})
    assert_close(*both(graph, ""))
