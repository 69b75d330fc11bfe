"""Chain's GPU kernel and the others of a session, on a GPU or emulated, against the layers that they replace."""

from contextlib import suppress

import numpy as np
import pytest

from nnconv.errors import ShapeError
from nnconv.exporters.onnx import export_graph
from nnconv.inference.starting import fuse_for_gpu
from nnconv.ir import BATCH, Graph, Input
from nnconv.ops.chain import Chain, SignConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import AveragePool, MaxPool
from nnconv.passes.chains import join_gpu_chains

from .chains import (
    NETS,
    ROUNDED_UP,
    assert_agrees,
    batch_norm,
    blur,
    build,
    conv,
    evaluate,
    joined_always,
    norm,
    pool,
    random_layer,
    relu,
    samples,
)
from .forms import native_session

on_a_gpu = pytest.mark.parametrize("kernels", ["emulated_cuda", "cuda"])
LARGE = {
    "alexnet": [(3, 27, 27), conv(96, (1, 1)), relu, norm("channels", 5), pool(MaxPool, 3, 2, ROUNDED_UP)],
    "wide": [(5, 70, 333), relu, pool(AveragePool, 3, 2, ROUNDED_UP), norm("pixels", 3), norm("channels", 2)],
    "blurred": [(7, 90, 60), batch_norm, pool(MaxPool, 3, 2), blur, Nailbed(1, 2), relu],
    "long": [(4, 9, 9), *[batch_norm, pool(MaxPool, 2, 1, ROUNDED_UP)] * 6],
    "longest-steps": [(4, 9, 9), *[batch_norm] * 7, pool(AveragePool, 2, 1)],
}
"""These take several tiles for each image, or more than one chain."""


def run(graph, kernels, x):
    return native_session(export_graph(graph, "chain").serialize(), kernels).run(None, {"x": x})[0]


def parts(net):
    """The kinds of op in each chain, and in each node between them."""
    return [
        [type(inner.op).__name__ for inner in node.op.body.nodes]
        if isinstance(node.op, Chain)
        else type(node.op).__name__
        for node in join_gpu_chains(build(net)).nodes
    ]


@on_a_gpu
@pytest.mark.parametrize("name", [*LARGE, "cifar", "pyramid", "nails-after-pool", "local", "towers", "pixel-norms"])
@pytest.mark.parametrize("batch", [1, 40])
def test_the_kernel_matches_the_layers(name, batch, kernels):
    graph = build((NETS | LARGE)[name])
    joined, x = join_gpu_chains(graph), samples(graph, batch)
    assert any(isinstance(node.op, Chain) for node in joined.nodes)
    assert_agrees(name, run(joined, kernels, x), evaluate(graph, x))


@on_a_gpu
@pytest.mark.parametrize("name", NETS)
@pytest.mark.parametrize("batch", [1, 19])
def test_all_kernels_together_match_the_layers(name, batch, kernels):
    graph = build(NETS[name])
    joined, x = fuse_for_gpu(graph), samples(graph, batch)
    if name.startswith(("signs", "bits")):
        assert any(isinstance(node.op, SignConv) for node in joined.nodes) != name.endswith("real-weights")
    assert_agrees(name, run(joined, kernels, x), evaluate(graph, x))


@on_a_gpu
@pytest.mark.parametrize("name", ["blurred", "cifar", "signs"])
def test_an_empty_batch(name, kernels):
    graph = build((NETS | LARGE)[name])
    assert run(fuse_for_gpu(graph), kernels, samples(graph, 0)).shape == (0, *graph.outputs["y"].shape[1:])


@on_a_gpu
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_value_that_is_not_finite_reaches_only_its_own_windows(special, kernels):
    graph = build([(6, 20, 20), pool(MaxPool, 3, 2), norm("channels", 3), blur])
    x = samples(graph, 3)
    x[1, 1, 2, 1] = special
    assert_agrees("rounded", run(join_gpu_chains(graph), kernels, x), evaluate(graph, x))


@on_a_gpu
@pytest.mark.parametrize("seed", range(60))
def test_random_chains(seed, kernels):
    random = np.random.default_rng(seed)
    y = x = Input((BATCH, *random.integers(1, 30, 3).tolist()), "x")
    y = relu(y)
    for _ in range(6):
        with suppress(ShapeError, ValueError):  # a window does not fit
            y = random_layer(random, y)
    graph = Graph((x,), {"y": y})
    x = samples(graph, seed % 3 + 1)
    assert_agrees("random", run(join_gpu_chains(graph), kernels, x), evaluate(graph, x))


def test_one_node_does_all_between_two_convolutions():
    assert parts(NETS["cifar"]) == [
        *("Conv", ["MaxPool", "Binary", "Unary", "ResponseNorm"]),
        *("Conv", ["Binary", "Unary", "AveragePool"], "Reshape", "Dense"),
    ]


def test_what_would_not_fit_a_tile_is_left_out():
    assert parts([(8, 4, 5000), relu, pool(MaxPool, 2, 2)]) == ["Unary", "MaxPool"]
    assert parts([(8, 9, 9), relu, pool(AveragePool, 9, 9)]) == ["Unary", "AveragePool"]


@on_a_gpu
@pytest.mark.parametrize("name", ["cifar", "residual", "lstm"])
def test_the_kernel_refuses_a_chain_for_the_cpu(name, kernels):
    graph = build(NETS[name])
    with pytest.raises(Exception, match="a GPU has no kernel for these stages"):
        run(joined_always(graph, 1, 1), kernels, samples(graph, 1))
