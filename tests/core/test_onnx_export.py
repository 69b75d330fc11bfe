"""What a written ONNX file looks like, and how it is written."""

import numpy as np
import onnx
import pytest

import nnconv
from nnconv.exporters.onnx import writing
from nnconv.ir import BATCH, Graph, Input, Metadata, Preprocessing
from nnconv.ops.layout import flatten
from nnconv.passes.preprocessing import embed_preprocessing
from tests.convnet.support import RECORDED, read_case, run_in_stock_runtime

DIGITS = RECORDED / "digits" / "checkpoint"


def convert(tmp_path, source=DIGITS, **options):
    nnconv.convert(source, tmp_path / "net.onnx", **options)
    onnx.checker.check_model(tmp_path / "net.onnx", full_check=True)
    return onnx.load(tmp_path / "net.onnx")


def sizes(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_graph_is_clean_and_has_the_users_names(tmp_path):
    graph = convert(tmp_path, inline=True).graph
    assert [(node.name, node.op_type) for node in graph.node] == [
        ("c1", "Conv"),
        ("c1_neuron", "Relu"),
        ("p1", "MaxPool"),
        ("n1", "LRN"),
        ("c2", "Conv"),
        ("c2_neuron", "Relu"),
        ("p2", "AveragePool"),
        ("out/Flatten", "Flatten"),
        ("out", "Gemm"),
        ("probs", "Softmax"),
    ]
    assert graph.node[1].output == ["c1"]
    assert [(value.name, sizes(value)) for value in (*graph.input, *graph.output)] == [
        ("data", ["batch", 1, 8, 8]),
        ("probs", ["batch", 10]),
    ]
    assert {"c1/weights0", "out/biases"} <= {tensor.name for tensor in graph.initializer}


def test_a_layer_that_onnx_lacks_is_a_versioned_function(tmp_path):
    model = convert(tmp_path)
    assert {opset.domain: opset.version for opset in model.opset_import} == {"": 17, "ai.nnconv": 1}
    assert [node.op_type for node in model.graph.node if node.domain] == [function.name for function in model.functions]


def test_batch_can_be_fixed(tmp_path):
    assert sizes(convert(tmp_path, batch=5).graph.output[0]) == [5, 10]


def test_outputs_cut_the_graph(tmp_path):
    graph = convert(tmp_path, outputs=["p1", "c1", "c1_neuron"]).graph
    assert [value.name for value in graph.output] == ["p1", "c1", "c1_neuron"]
    assert len(graph.initializer) == 2
    with pytest.raises(nnconv.OptionError, match="did you mean 'probs'"):
        convert(tmp_path, outputs=["prob"])


@pytest.mark.parametrize("opset", [12, 29])
def test_unknown_opset(opset, tmp_path):
    with pytest.raises(nnconv.OptionError, match="--opset"):
        convert(tmp_path, opset=opset)


@pytest.mark.parametrize("case", ["pool-avg", "cmrnorm-even", "rnorm", "cnorm"])
def test_forms_that_runtimes_get_wrong_are_avoided(case, tmp_path):
    for node in convert(tmp_path, RECORDED / case / "checkpoint", inline=True).graph.node:
        attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        assert not attributes.get("ceil_mode")
        assert node.op_type != "AveragePool" or not any(attributes.get("pads", []))
        assert node.op_type != "LRN" or attributes["size"] % 2


def test_output_is_deterministic(tmp_path):
    for name in ("a.onnx", "b.onnx"):
        nnconv.convert(RECORDED / "conv-randsparse" / "layers.cfg", tmp_path / name, input_shapes={"data": [8, 8, 8]})
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


def test_large_models_use_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MESSAGE_LIMIT", 10_000)
    _, inputs, outputs = read_case("digits")
    convert(tmp_path)
    assert (tmp_path / "net.onnx").stat().st_size < 10_000 < (tmp_path / "net.onnx.data").stat().st_size
    for got in (
        run_in_stock_runtime(tmp_path / "net.onnx", inputs),
        nnconv.Session(DIGITS).run({"data": inputs["data"]}),
    ):
        np.testing.assert_allclose(got["probs"], outputs["probs"], atol=2e-5)


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(fault, tmp_path, monkeypatch):
    def fail(array):
        raise fault

    monkeypatch.setattr(writing, "raw_data", fail)
    (tmp_path / "net.onnx").write_text("old")
    with pytest.raises(nnconv.FileError if isinstance(fault, OSError) else KeyboardInterrupt):
        convert(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("net.onnx", "old")]


@pytest.mark.parametrize("target", ["layers.cfg", "params.cfg"])
def test_the_target_is_never_a_file_that_was_read(target, tmp_path):
    for name in ("layers.cfg", "params.cfg"):
        (tmp_path / name).write_bytes(DIGITS.with_name(name).read_bytes())
    with pytest.raises(nnconv.FileError, match="being read"):
        nnconv.convert(tmp_path / "layers.cfg", tmp_path / target)
    assert (tmp_path / target).read_bytes() == DIGITS.with_name(target).read_bytes()


def test_only_inputs_shaped_like_images_get_their_scaling_embedded(caplog):
    image, vector = Input((BATCH, 1, 2, 2), "image"), Input((BATCH, 4), "vector")
    metadata = Metadata(preprocessing=dict.fromkeys(["image", "vector"], Preprocessing(normalize=True)))
    model = nnconv.Model("two", Graph((image, vector), {"y": flatten(image) + vector}), {}, metadata)
    session = nnconv.Session(embed_preprocessing(model))
    np.testing.assert_allclose(session.run({"image": [[255] * 4], "vector": [[2] * 4]})["y"], 3)
    assert list(session.metadata.preprocessing) == ["vector"]
    assert "'vector'" in caplog.text
