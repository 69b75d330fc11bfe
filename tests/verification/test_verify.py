import pickle

import numpy as np
import onnx
import pytest

import nnconv
from nnconv.pickles import read_pickle
from nnconv.verification.verify import verify
from tests.commands.support import as_json, invoke
from tests.convnet.support import CASES, DIGITS, RECORDED, read_case
from tests.nnabla.support import cases


def planted(tmp_path, source, fault):
    nnconv.convert(source, tmp_path / "net.onnx")
    model = onnx.load(tmp_path / "net.onnx")
    fault(model)
    onnx.save(model, tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def change_weight(name):
    def fault(model):
        (tensor,) = [tensor for tensor in model.graph.initializer if tensor.name == name]
        array = onnx.numpy_helper.to_array(tensor).copy()
        array.flat[array.size // 2] += 0.1
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, name))

    return fault


def swap_pads(model):
    (node,) = [node for node in model.graph.node if node.name == "p1"]
    (pads,) = [attribute for attribute in node.attribute if attribute.name == "pads"]
    pads.ints[:] = pads.ints[::-1]


def divergences(report):
    return {title: c.first_divergence and c.first_divergence.layer for title, c in report.comparisons.items()}


@pytest.mark.parametrize("case", CASES)
def test_every_recorded_convnet_agrees(case):
    report = verify(RECORDED / case / "checkpoint", device="cpu")
    assert report.agrees, divergences(report)
    assert "portable" in report.comparisons


@pytest.mark.parametrize("case", cases())
def test_every_recorded_nnabla_model_agrees(case, tmp_path):
    report = verify(cases()[case].write(tmp_path), device="cpu")
    assert report.agrees, (divergences(report), [c.failure for c in report.comparisons.values()])


@pytest.mark.parametrize(
    ("fault", "layer"),
    [(change_weight("c2/weights0"), "c2"), (change_weight("out/biases"), "out"), (swap_pads, "p1")],
)
def test_a_planted_fault_is_found_at_its_layer_and_nowhere_else(fault, layer, tmp_path):
    report = verify(DIGITS / "checkpoint", planted(tmp_path, DIGITS / "checkpoint", fault))
    assert set(divergences(report).values()) == {layer}
    wrong = {row.layer for row in report.comparisons["portable"].rows if row.error > 1e-4}
    assert wrong <= {layer, "(whole model)"}


def test_a_wrong_function_body_shows_on_the_portable_path_alone(tmp_path):
    def fault(model):
        next(node for node in model.functions[0].node if node.op_type == "Pow").op_type = "Mul"

    found = divergences(verify(DIGITS / "checkpoint", planted(tmp_path, DIGITS / "checkpoint", fault)))
    assert found["portable"] == "n1"
    assert found.get("native") is None


def test_command_names_the_layer_and_exits_1(tmp_path):
    file = planted(tmp_path, DIGITS / "checkpoint", swap_pads)
    result = invoke("verify", DIGITS / "checkpoint", file, status=1)
    assert "portable: DIFFERS, first at layer 'p1'" in result.stdout
    assert "at batch size 1 and 3" in result.stdout
    assert as_json("verify", DIGITS / "checkpoint")["agrees"] is True


@pytest.mark.parametrize(
    "options", [{"batch": 4}, {"inline": True}, {"outputs": ["n1"]}, {"embed_preprocessing": True}]
)
def test_files_converted_with_options(options, tmp_path):
    folder = RECORDED / "digits-cropped"
    nnconv.convert(folder / "checkpoint", tmp_path / "net.onnx", meta=folder / "data", **options)
    assert verify(
        folder / "checkpoint", tmp_path / "net.onnx", meta=folder / "data", inputs=[str(folder / "data")]
    ).agrees


def test_a_conversion_of_another_model_is_refused(tmp_path):
    nnconv.convert(RECORDED / "cost-sum2" / "checkpoint", tmp_path / "net.onnx")
    with pytest.raises(nnconv.OptionError, match="no conversion of this source"):
        verify(DIGITS / "checkpoint", tmp_path / "net.onnx")


def test_recorded_npz(tmp_path):
    assert verify(DIGITS / "checkpoint", expected=DIGITS / "case.npz").comparisons["recorded"].agrees
    _, inputs, outputs = read_case("digits")
    np.savez(tmp_path / "old.npz", probs=outputs["probs"][::-1], p2=outputs["p2"] + 1, p1=outputs["p1"])
    np.save(tmp_path / "x.npy", inputs["data"])
    report = verify(DIGITS / "checkpoint", expected=tmp_path / "old.npz", inputs=[str(tmp_path / "x.npy")])
    assert divergences(report)["recorded"] == "p2"
    with pytest.raises(nnconv.OptionError, match="--inputs"):
        verify(DIGITS / "checkpoint", expected=tmp_path / "old.npz")


@pytest.mark.parametrize("written", ["c1", "c1/before_neuron", "wrong"])
def test_written_features(written, tmp_path):
    data = np.asarray(read_pickle(DIGITS / "data" / "data_batch_6")["data"], np.float32)
    data -= read_pickle(DIGITS / "data" / "batches.meta")["data_mean"]
    tensors = nnconv.Session(DIGITS / "checkpoint", outputs=["c1", "c1/before_neuron"]).run({"data": data.T})
    features = tensors.get(written, tensors["c1"] * 1.01).reshape(data.shape[1], -1)
    (tmp_path / "data_batch_6").write_bytes(pickle.dumps({"data": features}, 2))
    report = verify(DIGITS / "checkpoint", expected=tmp_path, inputs=[str(DIGITS / "data")], outputs=["c1"])
    assert report.agrees == (written != "wrong")


@pytest.mark.parametrize("shift", [0, 0.5])
def test_console_output_result(shift, tmp_path):
    model = cases()["affine_flat"].write(tmp_path)
    session = nnconv.Session(model)
    (x,), (y,) = cases()["affine_flat"].section("input/").values(), cases()["affine_flat"].section("output/").values()
    names = [session.metadata.data_names[port.name] for port in (*session.inputs, *session.outputs)]
    header = [f"{name}__{i}" for name, array in zip(names, (x, y), strict=True) for i in range(array.shape[1])]
    np.savetxt(
        tmp_path / "output_result.csv", np.hstack([x, y + shift]), "%.8g", ",", header=",".join(header), comments=""
    )
    assert verify(model, expected=tmp_path / "output_result.csv").agrees == (not shift)
