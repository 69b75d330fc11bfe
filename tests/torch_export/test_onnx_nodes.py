"""onnx's own node tests, imported and then written as PyTorch modules."""

import numpy as np
import pytest

from tests.onnx_import.node_cases import CASES, RANDOM, as_array, is_excluded, load
from tests.torch_export.support import exported, forward, torch

NO_EXTREME = ("test_reduce_max_empty_set", "test_reduce_min_empty_set")
"""torch raises an error for the extreme of an empty batch."""
COMPARABLE = [case for case in CASES if not (is_excluded(case) or RANDOM.search(case.name) or case.name in NO_EXTREME)]


@pytest.mark.parametrize("case", COMPARABLE, ids=lambda case: case.name)
def test_case(case, tmp_path):
    model, feeds = load(case, tmp_path)
    with torch.no_grad():
        inputs = {x.name: torch.tensor(feeds[x.name]) for x in model.graph.inputs}
        got = forward(exported(model, tmp_path), model, inputs)
    for y, want in zip(got.values(), map(as_array, case.data_sets[0][1]), strict=True):
        assert (y.shape, y.numpy().dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(y.numpy(), want, case.rtol, max(case.atol, 1e-6))
