"""Neighbouring layers that onnxruntime's own optimiser merges, in some releases wrongly."""

import pytest

from nnconv.exporters.onnx import export
from tests.console.projects import data, layer
from tests.robustness.nets import Project
from tests.robustness.paths import assert_paths_agree, prepared

POOLS = {
    "max": ("MaxPooling", {}),
    "padded max": ("MaxPooling", {"KernelShape": "3,3", "Padding": "1,1"}),
    "average": ("AveragePooling", {}),
    "padded average": ("AveragePooling", {"Padding": "1,1", "IncludingPad": False}),
    "sum past the border": ("SumPooling", {"KernelShape": "4,4", "IgnoreBorder": False}),
}


@pytest.mark.parametrize("width", [0, 1, 3])
@pytest.mark.parametrize("pool", POOLS)
def test_padding_before_a_pool_counts(tmp_path, pool, width):
    kind, properties = POOLS[pool]
    layers = [
        *(data("16,6,6"), layer("negative", "AddScalar", "x", Value=-9)),
        *(layer("pad", "Pad", "negative", PadWidth=f"{width},0,0,{width}"), layer("y", kind, "pad", **properties)),
    ]
    model, feeds = prepared(Project(layers), tmp_path, 2)
    assert_paths_agree(model, feeds, tmp_path)
    # The installed onnxruntime may be one that gets it right, so the pattern itself must be absent too.
    file = export(model)
    pooled = {node.input[0] for node in file.proto.graph.node if node.op_type.endswith("Pool")}
    for node in file.proto.graph.node:
        if node.op_type == "Pad" and node.output[0] in pooled:
            assert any(file.initializers[node.input[2]].tobytes())
