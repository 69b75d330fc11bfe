import numpy as np
import pytest

import nnconv
from nnconv.pickles import read_pickle
from tests.commands.models import identity, linear_network
from tests.commands.support import as_json, invoke, read_csv, refusal
from tests.convnet.support import CROPPED, DIGITS, RECORDED, read_case
from tests.data_files.datasets import write_classes, write_table


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("case", ["digits", "digits-cifar", "digits-cropped"])
def test_the_recorded_test_error_is_reproduced(tmp_path, case, converted):
    model, recorded = RECORDED / case / "checkpoint", read_case(case)[0]["trained"]
    if converted:
        nnconv.convert(model, model := tmp_path / "net.onnx", batch=7)
    figures = as_json("eval", model, "--data", RECORDED / case / "data")
    assert (figures["samples"], figures["error"]) == (recorded["test_cases"], pytest.approx(recorded["test_error"]))
    assert figures["loss"] == pytest.approx(recorded["test_logprob"], rel=1e-5)


def test_the_recorded_multiview_test_is_reproduced():
    recorded = read_case("digits-cropped")[0]["trained"]
    figures = as_json("eval", CROPPED / "checkpoint", "--data", CROPPED / "data", "--multiview")
    assert (figures["views"], figures["error"]) == (10, pytest.approx(recorded["multiview_error"]))
    assert figures["loss"] == pytest.approx(recorded["multiview_logprob"], rel=1e-5)
    assert "takes a crop" in refusal("eval", DIGITS / "checkpoint", "--data", DIGITS / "data", "--multiview")


def test_logits_give_the_same_figures_as_their_softmax():
    command = ("eval", DIGITS / "checkpoint", "--data", DIGITS / "data")
    soft, raw = as_json(*command), as_json(*command, "--outputs", "out")
    assert raw == {**soft, "loss": pytest.approx(soft["loss"], rel=1e-5)}


@pytest.mark.parametrize("one_hot", [False, True])
def test_figures_worked_out_by_hand(tmp_path, one_hot):
    labels = np.array([0, 1, 2, 2])
    scores = [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]
    np.savez(tmp_path / "data.npz", x=scores, labels=np.eye(3)[labels] if one_hot else labels)
    command = ("eval", identity(tmp_path / "m.onnx", ["n", 3]), "--data", tmp_path / "data.npz", "--top", 2)
    figures = as_json(*command, "--batch", 3, "--confusion", tmp_path / "confusion.csv")
    assert (figures["error"], figures["top_k_error"]) == (0.5, 0.25)
    assert figures["loss"] == pytest.approx(-np.log([0.5, 0.3, 0.2, 0.8]).mean())
    assert figures["confusion"] == [[1, 0, 0], [1, 0, 0], [1, 0, 1]]
    assert read_csv(tmp_path / "confusion.csv")[3] == ["2", "1", "0", "1"]
    assert "top-2 error  25.00%" in invoke(*command).stdout


def test_one_score_is_a_binary_classifier(tmp_path):
    np.savez(tmp_path / "data.npz", x=[[0.9], [0.6], [0.2]], y=[1, 0, 0])
    figures = as_json("eval", identity(tmp_path / "m.onnx", ["n", 1]), "--data", tmp_path / "data.npz")
    assert figures["confusion"] == [[1, 1], [0, 1]]
    assert figures["loss"] == pytest.approx(-np.log([0.9, 0.4, 0.8]).mean())


@pytest.mark.parametrize("batch", [None, "symbolic", 4])
def test_a_regression_reports_its_squared_error(tmp_path, batch):
    x, y = np.random.default_rng(0).random((11, 4)), np.random.default_rng(1).random((11, 3))
    model = linear_network(tmp_path, regression=True)
    wanted = np.square(x @ nnconv.load(model).parameters["W"] - y).mean()
    if batch:
        nnconv.convert(model, model := tmp_path / "net.onnx", batch=None if batch == "symbolic" else batch)
    figures = as_json("eval", model, "--data", write_table(tmp_path / "data.csv", x, y))
    assert figures["loss"] == pytest.approx(wanted, rel=1e-5)
    assert "error" not in figures


def test_class_folders_take_the_numbers_of_the_models_labels(tmp_path):
    batch, meta = read_pickle(DIGITS / "data" / "data_batch_6"), DIGITS / "data" / "batches.meta"
    images = np.array(batch["data"], np.uint8).T.reshape(-1, 1, 8, 8)
    write_classes(tmp_path, images, np.ravel(batch["labels"]).astype(int), read_pickle(meta)["label_names"])
    command = ("eval", DIGITS / "checkpoint", "--meta", meta, "--data", tmp_path)
    assert as_json(*command)["error"] == pytest.approx(read_case("digits")[0]["trained"]["test_error"])
    (tmp_path / "seven").rename(tmp_path / "sieben")
    assert "the model has no class 'sieben'" in refusal(*command)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": [0, 3, 1]}, "data.npz, row 1: the label 3 is not one of the classes 0 to 2"),
        ({"y": [0, 1, 0.5]}, "data.npz, row 2: the label 0.5"),
        ({}, "has no labels"),
    ],
)
def test_bad_labels_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", x=np.eye(3), **arrays)
    assert message in refusal("eval", identity(tmp_path / "m.onnx", ["n", 3]), "--data", tmp_path / "data.npz")


@pytest.mark.parametrize("batch", [2, 4])
def test_a_batch_of_logits_that_look_like_probabilities_is_still_logits(batch, tmp_path):
    np.savez(tmp_path / "data.npz", x=np.float32([[3], [-2], [0.2], [0.3]]), y=[1, 0, 1, 1])
    figures = as_json(
        "eval", identity(tmp_path / "net.onnx", ["n", 1]), "--data", tmp_path / "data.npz", "--batch", batch
    )
    assert figures["error"] == 0
    assert figures["loss"] == pytest.approx(np.log1p(np.exp([-3, -2, -0.2, -0.3])).mean())
