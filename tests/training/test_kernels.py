"""A step trains alike with the CPU's kernels, with a GPU's as the CPU emulates them, and with standard ops alone."""

import numpy as np
import pytest

import nnconv
from nnconv.runtime import library
from nnconv.runtime.backend import has_gradient_kernels
from nnconv.training.device import program
from nnconv.training.graph import kernels
from nnconv.training.graph.lowering import lower
from tests.training.support import convnet_run

pytestmark = pytest.mark.skipif(not library.find_library(), reason="no native ops are installed")
TRAINING_OPS = {"ConvMaxPool", "ConvSumPool", "MaxPoolGrad", "SumPoolGrad", "LabelLoss", "Formulas"}


def train(name, monkeypatch):
    """What the recorded batches change, and the training kernels that the step holds."""
    op_types = set()

    def watched(*arguments):
        file = lower(*arguments)
        op_types.update(node.op_type for node in file.proto.graph.node)
        return file

    monkeypatch.setattr(program, "lower", watched)
    model, batches, _ = convnet_run(name)
    trainer = nnconv.Trainer(model, "cpu", threads=1)
    for batch in batches:
        trainer.step(batch)
    changes = {key: array - model.parameters[key] for key, array in trainer.model.parameters.items()}
    return changes, op_types & TRAINING_OPS


@pytest.mark.parametrize("name", ["train-conv-pool", "train-rnorm-local"])
def test_each_set_of_kernels_trains_like_standard_ops(name, monkeypatch):
    on_cpu, cpu_ops = train(name, monkeypatch)
    monkeypatch.setenv("NNCONV_CPU_KERNELS", "emulated_cuda")
    as_on_gpu, gpu_ops = train(name, monkeypatch)
    monkeypatch.setattr(kernels, "native_kernels", lambda device: None)
    expected, no_ops = train(name, monkeypatch)

    assert any(op.startswith("Conv") for op in cpu_ops) != has_gradient_kernels()
    assert {"Formulas"} < gpu_ops
    assert ("LabelLoss" in gpu_ops) != has_gradient_kernels()
    assert not no_ops
    for changes in (on_cpu, as_on_gpu):
        for key, change in expected.items():
            np.testing.assert_allclose(changes[key], change, 0, 1e-4 * np.abs(change).max() + 1e-7, err_msg=key)
