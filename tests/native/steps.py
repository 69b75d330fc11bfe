"""Running a graph with the training kernels, and the same graph in its portable ops."""

import numpy as np

from nnconv.ir import Graph, Input
from nnconv.training.graph.autodiff import differentiate
from nnconv.training.graph.kernels import Kernels
from nnconv.training.graph.lowering import lower
from tests.graphs import in_numpy

from .forms import native_session


def with_gradients(graph, wanted):
    """The output y, and the gradient of each wanted input given the further input dy."""
    y = graph.outputs["y"]
    dy = Input(y.shape, "dy")
    found = differentiate([(y, dy)], {x.name: x for x in graph.inputs if x.name in wanted}).gradients
    return Graph((*graph.inputs, dy), {"y": y, **{f"d{name}": value for name, value in found.items()}})


def random_feeds(graph):
    random = np.random.default_rng(0)
    return {x.name: random.standard_normal(x.shape, np.float32) for x in graph.inputs}


def native(graph, feeds, kernels, form, threads=2):
    """The results, and the op type of each node."""
    file = lower(graph, {}, kernels)
    results = native_session(file.serialize(), form, threads).run(list(graph.outputs), feeds)
    return dict(zip(graph.outputs, results, strict=True)), [node.op_type for node in file.proto.graph.node]


def joined_and_separate(graph, joined, form, wanted, feeds=None, threads=2):
    """The results and gradients of the `joined` graph's kernels, and those of the graph's own ops in NumPy."""
    separate = with_gradients(graph, wanted)
    feeds = random_feeds(separate) | (feeds or {})
    results, op_types = native(with_gradients(joined, wanted), feeds, Kernels(), form, threads)
    assert not {"Conv", "Softmax", "LogSoftmax"} & set(op_types)
    return results, in_numpy(separate, feeds)


def assert_close(actual, expected, error=1e-6):
    """`error` is relative to a tensor's largest value."""
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        largest = np.abs(array[np.isfinite(array)]).max(initial=0)
        assert actual[name].shape == array.shape, name
        np.testing.assert_allclose(actual[name], array, rtol=5e-6, atol=error * largest, err_msg=name)
