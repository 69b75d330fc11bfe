"""Random layers, generators and repeated evaluation."""

import numpy as np
import onnx
import pytest

import nnconv
from tests.nnabla.support import apply_layer, cases, executor, function, network, run, variable, write
from tests.support import checked_session, noise

DRAWS = 8000
RANDOM = [case for case in cases().values() if case.has("mean")]
STILL = "pad { dim: [0, 0] } min_scale: 1 max_scale: 1 aspect_ratio: 1 seed: 1"


@pytest.mark.parametrize("case", RANDOM, ids=[case.name for case in RANDOM])
def test_each_element_is_distributed_as_in_nnabla(case, tmp_path):
    inputs = {name: sample.repeat(DRAWS, 0) for name, sample in case.section("sample/").items()}
    y = run(case.write(tmp_path), tmp_path, inputs, batch=None if inputs else DRAWS)["y0"].astype(np.float64)
    mean, deviation = case.arrays["mean"], case.arrays["deviation"]
    # Seven standard errors, of the mean and of the variance.
    assert (np.abs(y.mean(0) - mean) <= 7 * deviation / DRAWS**0.5 + 1e-5).all()
    squares = (y - mean) ** 2
    assert (np.abs(squares.mean(0) - deviation**2) <= 7 * squares.std(0) / DRAWS**0.5 + 1e-5).all()


def test_a_crop_is_one_window_of_its_sample(tmp_path):
    x = np.arange(200 * 2 * 4 * 5, dtype=np.float32).reshape(200, 2, 4, 5)
    y = apply_layer(tmp_path, "RandomCrop", x, "shape { dim: [2, 3] } base_axis: 1 seed: 1")
    corners = [divmod(int(crop[0, 0, 0] - sample[0, 0, 0]), 5) for crop, sample in zip(y, x, strict=True)]
    assert set(corners) == {(top, left) for top in range(3) for left in range(3)}
    np.testing.assert_array_equal(y, [x[i, :, top : top + 2, left : left + 3] for i, (top, left) in enumerate(corners)])


def test_axes_flip_independently_and_channels_together(tmp_path):
    image = noise(2, 3, 4)
    y = apply_layer(tmp_path, "RandomFlip", np.stack([image] * 100), "axes: [2, 3] base_axis: 1 seed: 1")
    assert {view.tobytes() for view in y} == {np.flip(image, axes).tobytes() for axes in [(), 1, 2, (1, 2)]}


@pytest.mark.parametrize("setting", ["contrast: 1 brightness: 0.5 brightness_each", "contrast: 2 contrast_each"])
@pytest.mark.parametrize("each", [False, True])
def test_colour_is_drawn_for_each_image_or_channel(setting, each, tmp_path):
    arguments = f"shape {{ dim: [3, 2, 2] }} {STILL} {setting}: {each}"
    y = apply_layer(tmp_path, "ImageAugmentation", np.ones((5, 3, 2, 2)), arguments)
    assert (y == y[:, :, :1, :1]).all()
    assert len(np.unique(y)) == (15 if each else 5)


def test_every_run_draws_anew_and_a_seed_repeats_the_runs(tmp_path):
    source = write(tmp_path, network(variable("x", -1, 100), function("Dropout", "x", "y", "p: 0.5 seed: 7")))
    nnconv.convert(source, tmp_path / "net.onnx")
    runners = [checked_session(tmp_path / "net.onnx") for _ in range(2)]
    first, second = ([runner.run(None, {"x": noise(2, 100)})[0] for _ in range(2)] for runner in runners)
    assert (first[0] != first[1]).any()
    np.testing.assert_array_equal(first, second)


def generated(folder, kind, batch=4, **options):
    generator = f'generator_variable {{ variable_name: "z" type: "{kind}" multiplier: 2 }}'
    parts = network(variable("z", -1, 3), function("Identity", "z", "y"), batch=batch), executor("", extra=generator)
    return run(write(folder, *parts), folder, {}, **options)["y"]


def test_generators(tmp_path):
    np.testing.assert_array_equal(generated(tmp_path, "Constant", batch=2), [[2, 2, 2]] * 2)
    np.testing.assert_array_equal(generated(tmp_path, "Range", batch=2), [[0, 2, 4]] * 2)
    uniform, normal = (generated(tmp_path, kind, batch=DRAWS) for kind in ("Uniform", "Normal"))
    assert -2 <= uniform.min() < -1.99 < 1.99 < uniform.max() <= 2
    np.testing.assert_allclose([uniform.mean(), normal.mean(), normal.std()], [0, 0, 2], atol=0.1)


def evaluated(folder, kind, *layers, x=None, **options):
    repeat = f'num_evaluations: 400 repeat_evaluation_type: "{kind}"'
    source = write(folder, network(variable("x", -1, 50), *layers), executor(extra=repeat))
    return run(source, folder, {"x": [[1] * 50, [10] * 50] if x is None else x}, **options)["y"]


@pytest.mark.parametrize("batch", [None, 2])
@pytest.mark.parametrize(("kind", "expected"), [("mean", 1), ("std", 0.5)])
def test_evaluations_are_summarised_for_each_sample(kind, expected, batch, tmp_path):
    y = evaluated(tmp_path, kind, function("Dropout", "x", "y", "p: 0.2 seed: 1"), batch=batch)
    np.testing.assert_allclose(y, [[expected] * 50, [10 * expected] * 50], rtol=0.25)
    assert len(np.unique(y[0])) > 5


def test_evaluations_share_one_graph_and_the_last_is_a_single_run(tmp_path):
    dropout = function("Dropout", "x", "y", "p: 0.2 seed: 1")
    evaluated(tmp_path, "mean", dropout)
    assert len(onnx.load(tmp_path / "net.onnx").graph.node) < 25
    assert set(evaluated(tmp_path, "last", dropout)[0]) == {0, 1.25}


def test_evaluations_do_not_mix_where_a_layer_works_along_the_batch(tmp_path):
    y = evaluated(tmp_path, "mean", function("Dropout", "x", "d", "p: 0.2 seed: 1"), function("Softmax", "d", "y"))
    np.testing.assert_allclose(y.sum(0), 1, rtol=1e-4)


def test_evaluations_of_a_network_without_draws(tmp_path):
    x = noise(2, 50)
    np.testing.assert_array_equal(evaluated(tmp_path, "mean", function("Abs", "x", "y"), x=x), np.abs(x))
    np.testing.assert_array_equal(evaluated(tmp_path, "std", function("Abs", "x", "y"), x=x), np.zeros_like(x))
    with pytest.raises(nnconv.Error, match="must be mean, last or std, not 'median'"):
        evaluated(tmp_path, "median", function("Abs", "x", "y"))
