import signal

import numpy as np
import pytest
from onnx import helper

import nnconv
from nnconv.pickles import read_pickle
from tests.commands.models import identity, linear_network, write_onnx
from tests.commands.support import as_json, invoke, outputs, read_csv, refusal, start, wait_until
from tests.convnet.support import CROPPED, DIGITS, read_case
from tests.data_files.datasets import write_image
from tests.support import CORPUS

TITANIC = CORPUS / "titanic"
META = ("--meta", CROPPED / "data" / "batches.meta")
_, INPUTS, RECORDED = read_case("digits-cropped")
STORED = np.array(read_pickle(CROPPED / "data" / "data_batch_6")["data"]).T[:4].reshape(4, 3, 32, 32)


def assert_recorded(probabilities, samples=4):
    np.testing.assert_allclose(probabilities, RECORDED["probs"][:samples], atol=2e-5)
    assert len(probabilities) == samples


@pytest.mark.parametrize(
    "array",
    [
        INPUTS["data"],
        INPUTS["data"].reshape(4, 3, 24, 24).astype(np.float64),
        INPUTS["data"][0].reshape(3, 24, 24),
        STORED,
        STORED.astype(np.float32),
        STORED.reshape(4, -1),
        STORED.transpose(0, 2, 3, 1),
        STORED[:, :, 4:28, 4:28],
        STORED[0].transpose(1, 2, 0),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_an_array_is_preprocessed_only_if_it_plainly_holds_stored_images(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    got = outputs(tmp_path, CROPPED / "checkpoint", tmp_path / "x.npy", *META, "--batch", 3)
    assert_recorded(got["probs"], 1 if array.ndim == 3 else 4)


@pytest.mark.parametrize(
    ("form", "with_meta"), [("source", False), ("source", True), ("onnx", False), ("onnx", True), ("embedded", True)]
)
def test_the_mean_is_subtracted_exactly_once(tmp_path, form, with_meta):
    model, flags = CROPPED / "checkpoint", META * with_meta
    if form != "source":
        invoke("convert", model, model := tmp_path / "net.onnx", *flags, *["--embed-preprocessing"] * (form != "onnx"))
        flags = ()
    assert_recorded(outputs(tmp_path, model, CROPPED / "data", *flags)["probs"][:4])


def test_a_missing_mean_is_never_silently_left_out(tmp_path):
    image = write_image(tmp_path / "a.png", STORED[0])
    nnconv.convert(CROPPED / "checkpoint", tmp_path / "net.onnx")
    assert "--meta" in refusal("run", tmp_path / "net.onnx", image)
    assert_recorded(outputs(tmp_path, tmp_path / "net.onnx", image, *META)["probs"], 1)
    raw = nnconv.Session(tmp_path / "net.onnx").run({"data": STORED[:1, :, 4:28, 4:28]})["probs"]
    np.testing.assert_equal(outputs(tmp_path, tmp_path / "net.onnx", image, "--no-mean")["probs"], raw)


def test_images_give_their_top_classes_by_name(tmp_path):
    files = [write_image(tmp_path / "in" / f"{index}.png", pixels) for index, pixels in enumerate(STORED)]
    names = read_pickle(META[1])["label_names"]
    best = [names[index] for index in RECORDED["probs"].argmax(1)]
    command = ("run", CROPPED / "checkpoint", tmp_path / "in", *META)
    assert [line.split()[:2] for line in invoke(*command).stdout.splitlines()] == [
        [f"{file}:", name] for file, name in zip(files, best, strict=True)
    ]
    entries = as_json(*command, "--top", 2, "--batch", 3)
    assert [(entry["input"], entry["top"]["probs"][0]["label"], len(entry["top"]["probs"])) for entry in entries] == [
        (str(file), name, 2) for file, name in zip(files, best, strict=True)
    ]
    assert_recorded([entry["outputs"]["probs"] for entry in entries])
    assert outputs(tmp_path, *command[1:])["files"].tolist() == list(map(str, files))
    invoke(*command, "-o", tmp_path / "out.csv")
    header, *rows = read_csv(tmp_path / "out.csv")
    assert header[:2] == ["input", f"probs__0:{names[0]}"]
    assert_recorded(np.array(rows)[:, 1:].astype(float))


def test_a_range_picks_batches(tmp_path):
    assert len(outputs(tmp_path, DIGITS / "checkpoint", DIGITS / "data", "--range", "5-6")["probs"]) == 597


def test_a_dataset_csv_comes_back_with_its_outputs(tmp_path):
    (tmp_path / "in.csv").write_text("Title\n#note;x__0;x__1;y:label\n=HYPERLINK(1);1,5;2;0\n\nfine;-3;4;1\n")
    network = linear_network(tmp_path, (2,), 2)
    invoke("run", network, tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--batch", 1)
    header, *rows = read_csv(tmp_path / "out.csv")
    assert header == ["#note", "x__0", "x__1", "y:label", "y'__0", "y'__1"]
    assert [row[:4] for row in rows] == [["'=HYPERLINK(1)", "1.5", "2", "0"], ["fine", "-3", "4", "1"]]
    wanted = np.array([[1.5, 2], [-3, 4]]) @ nnconv.load(network).parameters["W"]
    np.testing.assert_allclose(np.array(rows)[:, 4:].astype(float), wanted, rtol=1e-5)


@pytest.mark.skipif(not TITANIC.exists(), reason="needs the corpus")
@pytest.mark.parametrize("run", ["20210410_155606", "20210410_155805"])
def test_the_titanic_runs_reproduce_their_results(tmp_path, run):
    folder = TITANIC / "titanic_sample.files" / run
    invoke("run", folder, TITANIC / "data" / "validation.csv", "-o", tmp_path / "out.csv")
    got, wanted = (np.array(read_csv(path)) for path in (tmp_path / "out.csv", folder / "output_result.csv"))
    assert (got[0] == wanted[0]).all() and (got[:, :-2] == wanted[:, :-2]).all()
    np.testing.assert_allclose(got[1:, -2:].astype(float), wanted[1:, -2:].astype(float), atol=1e-5)


@pytest.mark.parametrize("rows", [1, 4, 10])
def test_a_fixed_batch_takes_any_number_of_samples(tmp_path, rows):
    np.save(tmp_path / "x.npy", x := np.arange(rows * 3.0).reshape(rows, 3))
    np.testing.assert_equal(outputs(tmp_path, identity(tmp_path / "m.onnx", [4, 3]), tmp_path / "x.npy"), {"y": x})


def two_inputs(folder, second=("n", 2)):
    nodes = [helper.make_node("Cast", ["b"], ["c"], to=1), helper.make_node("Sub", ["a", "c"], ["y"])]
    return write_onnx(folder / "m.onnx", nodes, {"a": ["n", 2], "b": ("i8", list(second))}, {"y": ["n", 2]})


def test_several_inputs_come_by_name(tmp_path):
    a, b, model = np.ones((5, 2)), np.arange(10).reshape(5, 2), two_inputs(tmp_path)
    np.savez(tmp_path / "both.npz", b=b, a=a, unused=[1])
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "other.npy", b)
    for arguments in ([tmp_path / "both.npz"], [f"b={tmp_path / 'other.npy'}", tmp_path / "a.npy"]):
        np.testing.assert_equal(outputs(tmp_path, model, *arguments, "--batch", 2), {"y": a - b})
    assert "a=FILE.npy b=FILE.npy" in refusal("run", model, tmp_path / "other.npy")
    np.savez(tmp_path / "both.npz", a=a, b=b / 4)
    assert "row 0: 0.25 is not a value of the type int64" in refusal("run", model, tmp_path / "both.npz")


@pytest.mark.parametrize("shape", [(), (2,)])
def test_inputs_with_no_common_batch_axis_run_whole(tmp_path, shape):
    np.savez(tmp_path / "in.npz", a=np.ones((5, 2)), b=np.full(shape, 3))
    np.testing.assert_equal(outputs(tmp_path, two_inputs(tmp_path, shape), tmp_path / "in.npz")["y"], [[-2, -2]] * 5)


def test_an_output_over_all_samples_is_not_computed_in_pieces(tmp_path):
    nodes = [helper.make_node("ReduceSum", ["x"], ["y"], keepdims=0)]
    model = write_onnx(tmp_path / "m.onnx", nodes, {"x": ["n", 2]}, {"y": []})
    np.save(tmp_path / "x.npy", np.ones((5, 2)))
    assert outputs(tmp_path, model, tmp_path / "x.npy")["y"] == 10
    assert "--batch 5" in refusal("run", model, tmp_path / "x.npy", "--batch", 2)


def test_other_outputs_print_their_values(tmp_path):
    np.save(tmp_path / "x.npy", [[1.5, -2, np.nan]])
    model = identity(tmp_path / "m.onnx", ["n", 3])
    assert invoke("run", model, tmp_path / "x.npy").stdout.endswith("x.npy, row 0: 1.5 -2 nan\n")
    assert as_json("run", model, tmp_path / "x.npy")[0]["outputs"] == {"y": [1.5, -2, None]}


def test_a_wrong_shape_names_file_and_shapes(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 24, 24, 3), np.float32))
    message = refusal("run", CROPPED / "checkpoint", tmp_path / "x.npy")
    assert "x.npy, row 0" in message and "(24, 24, 3)" in message and "takes (3, 24, 24)" in message


def test_the_output_is_never_an_input(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.ones((1, 3)))
    command = ("run", identity(tmp_path / "m.onnx", ["n", 3]), tmp_path / "x.npz")
    assert "one of the files being read" in refusal(*command, "-o", tmp_path / "x.npz")
    assert list(np.load(tmp_path / "x.npz")) == ["x"]


def test_the_output_is_never_the_file_of_a_cell(tmp_path):
    (tmp_path / "in.csv").write_text("x\ncell.csv\n")
    (tmp_path / "cell.csv").write_text("1,2,3\n")
    command = ("run", identity(tmp_path / "m.onnx", ["n", 3]), tmp_path / "in.csv")
    assert "one of the files being read" in refusal(*command, "-o", tmp_path / "cell.csv")


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_a_late_failure_leaves_the_old_output(tmp_path, name):
    write_image(tmp_path / "in" / "1.png", STORED[0])
    (tmp_path / "in" / "2.png").write_text("no picture")
    (tmp_path / name).write_text("old")
    assert "2.png" in refusal(
        "run", CROPPED / "checkpoint", tmp_path / "in", *META, "--batch", 1, "-o", tmp_path / name
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", name]
    assert (tmp_path / name).read_text() == "old"


@pytest.fixture
def long_job(tmp_path):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (5_000_000, 2))
    return "run", identity(tmp_path / "m.onnx", ["n", 2]), tmp_path / "x.npy", "--batch", 8


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_output(tmp_path, long_job, number):
    process = start(*long_job, "-o", tmp_path / "out.csv")
    wait_until(lambda: any(part.stat().st_size for part in tmp_path.glob(".out.csv*")), process)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "x.npy"]


def test_a_closed_pipe_ends_quietly(long_job):
    with start(*long_job) as process:
        assert process.stdout.readline().endswith("row 0: 0 0\n")
        process.stdout.close()
        assert process.stderr.read() == ""


def test_decimal_commas_become_points_but_comments_stay(tmp_path):
    (tmp_path / "data.csv").write_text("#note;x__0;x__1\n1,234;0,5;2\n")
    invoke("run", identity(tmp_path / "net.onnx", ["n", 2]), tmp_path / "data.csv", "-o", tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv")[1] == ["1,234", "0.5", "2", "0.5", "2.0"]


def test_a_folder_of_splits_gives_its_test_split(tmp_path):
    (tmp_path / "data").mkdir()
    for split, value in (("train", 1), ("test", 2)):
        np.savez(tmp_path / "data" / f"{split}.npz", x=np.full((1, 2), value, np.float32))
    invoke("run", identity(tmp_path / "net.onnx", ["n", 2]), tmp_path / "data", "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [[2, 2]]
