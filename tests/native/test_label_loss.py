"""The GPU's joined softmax, loss and ranks, on a GPU or emulated, against the separate ops."""

import numpy as np
import pytest

from nnconv.ir import Graph, Input
from nnconv.ops.binary import Compare
from nnconv.ops.indexing import GatherElements
from nnconv.ops.reduction import LogSoftmax, Softmax, reduce
from nnconv.passes.label_losses import join_label_losses

from .forms import hand_made, native_session, run
from .steps import assert_close, joined_and_separate

on_a_gpu = pytest.mark.parametrize("form", ["emulated_cuda", "cuda"])


def loss(rows, classes):
    """The counts of better and tied classes are added to the loss, so that one result shows all."""
    scores, labels = Input((rows, classes), "scores"), Input((rows, 1), "labels")
    p = Softmax(1)(scores)
    own = GatherElements(1)(p, labels)
    better, tied = (reduce("sum", Compare(kind)(p, own), [1], keep=True) for kind in ("greater", "equal"))
    return Graph((scores, labels), {"y": GatherElements(1)(LogSoftmax(1)(scores), labels) + better + tied / 2})


@on_a_gpu
@pytest.mark.parametrize(("rows", "classes"), [(1, 3), (3, 2), (37, 10), (9, 1000)])
def test_the_kernel_matches_the_separate_ops(rows, classes, form):
    graph, random = loss(rows, classes), np.random.default_rng(0)
    feeds = {
        "scores": random.integers(500, 530, (rows, classes)).astype(np.float32),  # with ties; their exp overflows
        "labels": random.integers(-classes, classes, (rows, 1)).astype(np.float32),
    }
    assert_close(*joined_and_separate(graph, join_label_losses(graph), form, ["scores"], feeds))


@on_a_gpu
def test_a_label_outside_the_classes_gives_nan(form):
    session, scores = native_session(hand_made("LabelLoss", 2, {}, 4), form), np.zeros((5, 4), np.float32)
    labels = np.float32([[4], [-5], [1e30], [np.nan], [3.9]])
    np.testing.assert_allclose(run(session, [scores, labels]).ravel(), [np.nan] * 4 + [-np.log(4)], 1e-6)
    with pytest.raises(Exception, match="the labels"):
        run(session, [scores, labels[:4]])
