"""The GPU's joined convolution, rectifier and pooling, on a GPU or emulated, against the separate ops."""

import numpy as np
import pytest

from nnconv.errors import ShapeError
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool
from nnconv.ops.window import Window
from nnconv.passes.conv_blocks import join_cpu_blocks, join_gpu_blocks
from nnconv.training.graph.kernels import Kernels

from .convolutions import DIRECT, EVERYTHING, OVERLAPPING, RELU, UNEVEN, WINOGRAD, layer
from .steps import assert_close, joined_and_separate, native, random_feeds

on_a_gpu = pytest.mark.parametrize("form", ["emulated_cuda", "cuda"])
SAME = (2, 2, 2, 2)
LAYERS = {
    **WINOGRAD,
    **{name: DIRECT[name] for name in ("no-bias", "grouped", "many-groups", "many-images")},
    "first": layer((130, 3, 32, 32), 32, (5, 5), SAME, then=[MaxPool(OVERLAPPING), RELU]),
    "rectified": layer((5, 7, 6, 19), 9, (1, 3), then=[RELU]),
    "widest": layer((2, 2, 20, 128), 3, (7, 5), (3, 2, 3, 2), then=[RELU, SumPool(Window((8, 8), (8, 3), (0,) * 4))]),
    "only-padding": layer((2, 2, 1, 2), 9, (3, 3), (9, 14, 8, 13), then=[AveragePool(UNEVEN, (1, 0, 0, 1))]),
    "deep": layer((3, 300, 3, 3), 50, (3, 3)),
}


def both(graph, form, wanted=EVERYTHING, feeds=None):
    return joined_and_separate(graph, join_gpu_blocks(graph), form, wanted, feeds)


@on_a_gpu
@pytest.mark.parametrize("name", LAYERS)
def test_the_kernels_match_the_separate_ops(name, form):
    assert_close(*both(LAYERS[name], form))


@on_a_gpu
@pytest.mark.parametrize("seed", range(40))
def test_random_layers(seed, form):
    random = np.random.default_rng(seed)

    def some(low, high, count):
        return tuple(random.integers(low, high + 1, count).tolist())

    while True:
        (groups,), (batch, channels, filters), (height,) = some(1, 2, 1), some(2, 21, 3), some(1, 7, 1)
        pool = (MaxPool, SumPool, AveragePool)[seed % 3](Window(some(2, 4, 2), some(1, 3, 2), some(0, 1, 4)))
        x, then = (batch, groups * channels, *some(1, 40, 2)), [RELU] * (seed % 2) + [pool] * (seed % 5 > 0)
        try:
            graph = layer(x, groups * filters, (height, 3 + seed // 20 * 2), some(0, 5, 4), groups=groups, then=then)
            break
        except ShapeError:  # a window does not fit
            continue
    # Sums of small integers are exact, so both sides agree on which pixel wins.
    feeds = {value.name: random.integers(-3, 4, value.shape).astype(np.float32) for value in graph.inputs}
    assert_close(*both(graph, form, feeds=feeds))


@on_a_gpu
@pytest.mark.parametrize("wanted", EVERYTHING)
def test_one_gradient_alone(wanted, form):
    assert_close(*both(LAYERS["grouped"], form, [wanted]))


@on_a_gpu
@pytest.mark.parametrize("name", ["grouped", "five"])
def test_a_nan_reaches_only_its_own_windows(name, form):
    x = random_feeds(LAYERS[name])["x"]
    x[1, 0, 3, 3] = np.nan
    assert_close(*both(LAYERS[name], form, [], {"x": x}))


@on_a_gpu
@pytest.mark.parametrize("name", ["strided", "dilated", "pointwise"])
def test_other_convolutions_are_left_out_and_refused(name, form):
    graph = DIRECT[name]
    assert join_gpu_blocks(graph) is graph
    with pytest.raises(Exception, match="a GPU has no kernel for this convolution"):
        native(join_cpu_blocks(graph, 0), random_feeds(graph), Kernels(), form)
