"""onnx's own node tests, for every op that the importer claims."""

import numpy as np
import pytest

import nnconv
from nnconv.importers.onnx.call import TRANSLATIONS
from tests.onnx_import.node_cases import CASES, RANDOM, as_array, is_excluded, load


@pytest.mark.parametrize("case", [case for case in CASES if not is_excluded(case)], ids=lambda case: case.name)
def test_case(case, tmp_path):
    model, feeds = load(case, tmp_path)
    got = nnconv.Session(model, "cpu").run(feeds)
    for value, want in zip(case.model.graph.output, map(as_array, case.data_sets[0][1]), strict=True):
        assert (got[value.name].shape, got[value.name].dtype) == (want.shape, want.dtype)
        if not RANDOM.search(case.name):
            np.testing.assert_allclose(got[value.name], want, case.rtol, max(case.atol, 1e-6))


@pytest.mark.parametrize("case", [case for case in CASES if is_excluded(case)], ids=lambda case: case.name)
def test_excluded_case_is_refused(case, tmp_path):
    with pytest.raises(nnconv.Error):
        load(case, tmp_path)


def test_every_claimed_op_has_a_passing_case():
    tested = {case.model.graph.node[0].op_type for case in CASES if not is_excluded(case)}
    # onnx has no case for these within the types above; test_graphs.py covers them.
    untested = {
        "Cast",
        "CastLike",
        "CumSum",
        *(f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")),
    }
    assert {op_type for domain, op_type in TRANSLATIONS if not domain} - tested <= untested
