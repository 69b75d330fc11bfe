"""Runs that are captured once and replayed, as CUDA graphs are."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nnconv.exporters.onnx import export
from nnconv.inference import starting
from nnconv.ops.random import Dropout
from nnconv.runtime import replay
from nnconv.runtime.devices import Placement
from nnconv.runtime.engine import Engine
from tests.core.support import model_of
from tests.native.chains import NETS, evaluate, samples
from tests.native.forms import require_gpu


def test_random_draws_are_never_replayed():
    assert starting.can_replay(export(model_of(NETS["cifar"])))
    assert not starting.can_replay(export(model_of([(8,), Dropout(0.5, True)])))


@pytest.fixture(params=["cpu", "cuda"])
def replaying(request, monkeypatch):
    """On the CPU, the graph is an ordinary run on bound buffers."""
    if request.param == "cuda":
        require_gpu()
    monkeypatch.setattr(replay, "REPEATS", 2)
    model = model_of(NETS["odd-sizes"])
    file = export(model)
    replayer = replay.Replayer(Engine(file, request.param), file, Placement(request.param, threads=1))

    def check(batch):
        inputs = [samples(model.graph, batch) + i for i in range(5)]
        results = [replayer.run({"x": x})["y"] for x in inputs]
        for x, y in zip(inputs, results, strict=True):
            np.testing.assert_allclose(y, evaluate(model.graph, x), 1e-4, 1e-4)
        return len(replayer._own.graphs)

    return check


def test_each_repeated_shape_gets_a_graph_up_to_a_limit(replaying):
    assert [replaying(batch) for batch in (0, 1, 2, 1, 3, 4, 5)] == [0, 1, 2, 2, 3, 4, 4]


def test_threads_never_replay_each_others_graphs(replaying):
    assert replaying(1) == 1
    with ThreadPoolExecutor(1) as other:
        assert other.submit(replaying, 0).result() == 0
    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(replaying, [1] * 12)) == 1


@pytest.mark.parametrize("fault", ["stale", "failing"])
def test_a_faulty_graph_is_not_used(fault, replaying, monkeypatch):
    bind = replay.Bindable.bind

    def faulty(self, buffers):
        if fault == "failing":
            raise RuntimeError("operation not permitted when stream is capturing")
        bind(self, buffers)()
        return lambda: None

    monkeypatch.setattr(replay.Bindable, "bind", faulty)
    assert replaying(2) == 0
