"""On random nets, every way of running agrees with NumPy, and gradients with finite differences."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import nnconv
from nnconv.passes.expansion import expand, strip_training
from tests.graphs import in_numpy
from tests.robustness.nets import console_projects, definitions
from tests.robustness.paths import assert_paths_agree, prepared

FORMATS = pytest.mark.parametrize("nets", [definitions(), console_projects()], ids=["cuda-convnet", "console"])


@FORMATS
@given(data=st.data(), batch=st.integers(1, 3))
def test_all_paths_agree_with_numpy(nets, tmp_path, data, batch):
    assert_paths_agree(*prepared(data.draw(nets), tmp_path, batch), tmp_path)


def in_double_precision(graph, arrays):
    (y,) = in_numpy(graph, arrays).values()
    return y


@FORMATS
@given(data=st.data())
def test_gradients_match_finite_differences(nets, tmp_path, data):
    model, feeds = prepared(data.draw(nets), tmp_path, 2)
    graph, arrays = expand(strip_training(model.graph)), {**model.parameters, **feeds}
    random = np.random.default_rng(1)
    y = in_double_precision(graph, arrays)
    dy = random.standard_normal(y.shape, np.float32)
    for name, gradient in nnconv.gradients(model, feeds, dict.fromkeys(graph.outputs, dy), "cpu").items():
        if name.endswith(("/mean", "/var")):
            continue  # statistics are not trained
        direction, step = random.standard_normal(gradient.shape), 1e-7
        ahead, behind = (
            in_double_precision(graph, {**arrays, name: arrays[name] + s * direction}) for s in (step, -step)
        )
        scale = max(1, float(np.linalg.norm(gradient)))
        assume(abs(ahead + behind - 2 * y).sum() < 1e-4 * step * scale + 1e-14 * abs(y).sum())  # not at a kink
        slope = (dy * (ahead - behind)).sum() / (2 * step)
        assert (gradient * direction).sum() == pytest.approx(slope, abs=2e-4 * scale), name
