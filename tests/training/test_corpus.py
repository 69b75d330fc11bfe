"""Every real console project with an optimizer takes steps. Skipped where that collection is absent."""

import math
import re

import pytest

import nnconv
from nnconv.training.overrides import override
from tests.support import CORPUS
from tests.training.support import synthetic_batches

BATCH = 2
WITHOUT_OPTIMIZERS = ("other-engines", "sony-units")
SLOW = re.compile("CIFAR10|ILSVRC2012|image_generation|semantic_segmentation|resnet|vgg")


def projects():
    paths = [path for path in sorted(CORPUS.rglob("*.sdcproj")) if path.parent.name not in WITHOUT_OPTIMIZERS]
    return [
        pytest.param(path, id=str(path.relative_to(CORPUS)), marks=[pytest.mark.slow] * bool(SLOW.search(str(path))))
        for path in paths
    ]


@pytest.mark.parametrize("path", projects())
def test_a_project_takes_steps_with_finite_losses(path):
    model = override(nnconv.load(path), batch=BATCH, steps_per_epoch=100)
    trainer = nnconv.Trainer(model, "cpu")
    losses = [trainer.step(synthetic_batches(trainer, BATCH, seed)) for seed in range(3)]
    assert all(map(math.isfinite, losses))
    assert trainer.get_state()["steps_done"] == 3  # a state that is not finite would be refused
