"""Where a project's weights come from: runs, --weights and parameter files."""

import numpy as np
import pytest

import nnconv
from tests.console.projects import data, layer, repeat, write
from tests.support import put, write_weights, zipped


def network(activation="Tanh", drop=0.5, **properties):
    first = layer("a", "Affine", "d", OutShape=1, WithBias=False, **properties)
    return [data(2), layer("d", "Dropout", "x", P=drop), first, layer("y", activation, "a")]


def make_run(folder, name, layers, value, file="results.nnp"):
    run = write(folder / "net.files" / name, layers, "network.ini").parent
    weights = write_weights(folder / "parameter.h5", {"a/affine/W": np.full((2, 1), value)})
    put(run / file, zipped({"parameter.h5": weights.read_bytes()}))
    return run


def weight(model):
    return model.parameters["a/affine/W"][0, 0]


def test_a_run_folder_has_its_trained_weights(tmp_path):
    run = make_run(tmp_path, "20200101_000000", network(), 3)
    for source in (run, run / "network.ini", run.parent):
        model = nnconv.load(source)
        assert weight(model) == 3 and model.metadata.trained
    assert run / "results.nnp" in model.files


def test_the_best_weights_of_a_run_are_taken(tmp_path):
    for value, file in enumerate(
        ["results_current_9.nnp", "results_current_10.nnp", "results_best_4.nnp", "results.nnp"]
    ):
        assert weight(nnconv.load(make_run(tmp_path, "run", network(), value, file))) == value


def test_an_older_run_folder_has_only_the_compiled_network(tmp_path):
    (tmp_path / "net.nntxt").write_text("""
        network {
          name: "Main"
          variable { name: "x" type: "Buffer" shape { dim: -1 dim: 2 } }
          variable { name: "a/affine/W" type: "Parameter" shape { dim: 2 dim: 1 } }
          function { name: "a" type: "Affine" input: "x" input: "a/affine/W" output: "a" affine_param { base_axis: 1 } }
        }""")
    weights = write_weights(tmp_path / "parameters.h5", {"a/affine/W": [[7], [8]]})
    model = nnconv.load(tmp_path)
    assert weight(model) == 7 and weights in model.files


def test_a_run_folder_without_weights_is_an_error(tmp_path):
    with pytest.raises(nnconv.Error, match="no trained weights"):
        nnconv.load(write(tmp_path, network(), "network.ini").parent)


def test_a_project_takes_the_newest_run_with_its_graph(tmp_path, caplog):
    make_run(tmp_path, "20200101_000000", network(), 1)
    make_run(tmp_path, "20200102_000000", network(drop=0.1)[::-1], 2)
    make_run(tmp_path, "20200103_000000", network("Sigmoid"), 3)
    make_run(tmp_path, "20200104_000000", network("Damaged"), 4)
    write(tmp_path / "net.files" / "20200105_000000", network(), "network.ini")
    assert weight(nnconv.load(write(tmp_path, network()))) == 2
    assert "20200102_000000" in caplog.text


def test_a_project_without_a_matching_run_is_untrained(tmp_path, caplog):
    make_run(tmp_path, "20200101_000000", network("Sigmoid"), 1)
    assert not nnconv.load(write(tmp_path, network())).metadata.trained
    assert "untrained" in caplog.text and "net.files" in caplog.text


def test_the_weights_option_wins(tmp_path):
    layers = network(W__File="absent.txt")
    run = make_run(tmp_path, "20200101_000000", layers, 1)
    weights = write_weights(tmp_path / "mine.h5", {"a/affine/W": [[7], [8]]})
    for source in (run, write(tmp_path, layers)):
        assert weight(nnconv.load(source, weights=weights)) == 7
    assert weight(nnconv.load(write(tmp_path / "elsewhere", layers), weights=run)) == 1


def test_a_run_brings_its_learning_curves(tmp_path):
    run = make_run(tmp_path, "run", network(), 1)
    (run / "monitoring_report.yml").write_text("0:\n  cost: 2.5\n  valid_error: 1.0e-01\n1:\n  cost: 1.5\n")
    assert nnconv.load(run).plan.history == {"cost": ((1, 2.5), (2, 1.5)), "valid_error": ((1, 0.1),)}


@pytest.mark.parametrize("place", ["a~affine~W.txt", "old.files/net/a~affine~W.txt"])
def test_a_windows_path_is_looked_for_beside_the_project(load, tmp_path, place):
    file = put(tmp_path / place, "(2L, 1L)\r\n0.5\r\n-1e-1\r\n")
    model = load(network(W__File=r"C:\Users\me\old.files\net\a~affine~W.txt*option"))
    assert model.parameters["a/affine/W"].tolist() == [[0.5], [np.float32(-0.1)]]
    assert file in model.files


def test_a_repeat_lists_one_file_for_each_pass(load, tmp_path):
    put(tmp_path / "one.txt", "(1, 1)\n1\n")
    put(tmp_path / "two.txt", "(1, 1)\n2\n")
    model = load([data(1), *repeat("R", "x", 2, layer("a", "Affine", "R", OutShape=1, W__File="one.txt ; two.txt"))])
    assert [model.parameters[f"a[{index}]/affine/W"].item() for index in (0, 1)] == [1, 2]


@pytest.mark.parametrize("written", ["../outside.txt", "{folder}/outside.txt", "link.txt", "a\0b", "x" * 5000])
def test_no_file_outside_the_folder_of_the_project_is_read(tmp_path, written):
    outside = put(tmp_path / "outside.txt", "(2, 1)\n1\n2\n")
    project = write(tmp_path / "project", network(W__File=written.format(folder=tmp_path)))
    (project.parent / "link.txt").symlink_to(outside)
    with pytest.raises(nnconv.Error, match=r"layer 'a'.*is not in"):
        nnconv.load(project)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("private words\n1\n2\n", "first line must be a shape"),
        ("", "first line must be a shape"),
        ("(2, 1)\n1\nprivate words\n", "must be one number"),
        ("(1, 2)\n1\n2\n", "has the shape (1, 2), but a/affine/W has the shape (2, 1)"),
        ("(2, 1)\n1\n", "holds 1 value(s), but its shape needs 2"),
    ],
)
def test_a_bad_parameter_file_is_named_and_not_quoted(problems, tmp_path, text, fault):
    put(tmp_path / "w.txt", text)
    (problem,) = problems(network(W__File="w.txt"))
    assert "w.txt" in problem and fault in problem and "private" not in problem


def test_a_missing_bias_file_is_only_a_note_while_every_weight_is_random(load, problems, tmp_path, caplog):
    assert not load([data(2), layer("a", "Affine", "x", OutShape=1, b__File="b.txt")]).metadata.trained
    assert "b.txt" in caplog.text
    put(tmp_path / "w.txt", "(2, 1)\n1\n2\n")
    (problem,) = problems([data(2), layer("a", "Affine", "x", OutShape=1, W__File="w.txt", b__File="b.txt")])
    assert "b.txt is not in" in problem
