"""Repeat loops, recurrent loops and the LSTM layer."""

import numpy as np

from tests.console.projects import DENSE, data, dense, layer, repeat, unit
from tests.console.support import close, output, outputs, sigmoid
from tests.support import noise

X, SEQUENCE = noise(2, 4), noise(2, 5, 3)


def squares(*names):
    return dict.fromkeys(names, (4, 4))


def test_each_pass_of_a_repeat_has_its_own_weights(trained):
    layers = [data(4), *repeat("R", "x", 2, dense("a", "R", ParameterScope="s/t"))]
    model, first, second = trained(layers, squares("s[0]/t/affine/W", "s[1]/t/affine/W"))
    close(output(model, x=X), X @ first @ second)


def test_nested_repeats_with_a_unit(trained):
    inner = [data(4, "i"), *repeat("Q", "i", 2, dense("c", "Q"))]
    main = [data(4), *repeat("R", "x", 2, *repeat("S", "R", 1, unit("u", "U", "S")))]
    names = [f"u[{outer}][0]/c[{inner}]/affine/W" for outer in (0, 1) for inner in (0, 1)]
    model, *weights = trained({"Main": main, "U": inner}, squares(*names))
    close(output(model, x=X), np.linalg.multi_dot([X, *weights]))


def test_a_unit_without_scope_in_a_repeat(trained):
    main = [data(4), *repeat("R", "x", 2, unit("u", "U", "R", ParameterScope=""))]
    model, first, second = trained({"Main": main, "U": DENSE}, squares("[0]/c/affine/W", "[1]/c/affine/W"))
    close(output(model, x=X), X @ first @ second)


def test_a_parameter_layer_in_a_repeat(trained):
    layers = [data(4), layer("P", "Parameter"), *repeat("R", "x", 2, dense("a", "R", pins=["P"]))]
    model, first, second = trained(layers, squares("P_R[0]", "P_R[1]"))
    close(output(model, x=X), X @ first @ second)


def test_a_loop_reads_a_value_from_outside_whatever_the_order(load):
    body = [layer("a", "Add2", "z", "R"), layer("s", "Sub2", "z", pins=["a"]), layer("m", "Mul2", "z", "s")]
    model = load([data(4, "z"), data(4), *repeat("R", "x", 3, *body)])
    close(output(model, x=X, z=np.full_like(X, 2)), -8 * X)


def test_the_steps_of_a_recurrent_loop_share_weights(trained):
    layers = [
        layer("out", "RecurrentOutput", "h", Axis=1),
        layer("all", "RecurrentOutput", "before"),
        layer("before", "Delay", "h", Size=2, Initial__GeneratorMultiplier=0.5),
        layer("h", "Tanh", "a"),
        dense("a", "z", 2),
        layer("z", "Concatenate", "step", "before"),
        layer("step", "RecurrentInput", "x"),
        data("5,3"),
    ]
    model, w = trained(layers, {"a/affine/W": (5, 2)})
    states = [np.full((2, 2), 0.5)]
    for step in range(5):
        states.append(np.tanh(np.hstack([SEQUENCE[:, step], states[-1]]) @ w))
    got = outputs(model, x=SEQUENCE)
    close(got["out"], np.stack(states[1:], 2))
    close(got["all"], np.stack(states[:-1], 1))


def test_a_delay_starts_from_its_linked_pin(load):
    loop = [layer("step", "RecurrentInput", "x"), layer("d", "Delay", "step", pins=["z"])]
    model = load([data("5,3"), data(3, "z"), *loop, layer("y", "RecurrentOutput", "d")])
    close(output(model, x=SEQUENCE, z=X[:, :3]), np.hstack([X[:, None, :3], SEQUENCE[:, :-1]]))


def lstm_shapes(scope):
    gates = ("Affine", "IGate", "FGate", "OGate")
    return {f"{scope}/{gate}/affine/{pin}": shape for gate in gates for pin, shape in (("W", (5, 2)), ("b", (2,)))}


def lstm(x, weights):
    h = c = np.zeros((2, 2))
    steps = []
    for step in range(x.shape[1]):
        z = np.hstack([h, x[:, step]])
        new, write, keep, show = (z @ w + b for w, b in zip(weights[::2], weights[1::2], strict=True))
        c = sigmoid(write) * np.tanh(new) + sigmoid(keep) * c
        h = sigmoid(show) * np.tanh(c)
        steps.append(h)
    return np.stack(steps, 1)


def test_lstm(trained):
    model, *weights = trained([data("5,3"), layer("l", "LSTM", "x", Size="Input[1]-1")], lstm_shapes("l"))
    close(outputs(model, x=SEQUENCE)["l/RecurrentOutput"], lstm(SEQUENCE, weights))


def test_lstm_results_go_last_in_running_order(trained):
    cells = [layer("back", "LSTM", "flip", Size=2, ParameterScope="l"), layer("l", "LSTM", "x", Size=2)]
    layers = [data("5,3"), layer("flip", "Flip", "x"), *cells, layer("c", "Concatenate", "back", "l", "x", Axis=1)]
    model, *weights = trained(layers, lstm_shapes("l"))
    want = [SEQUENCE, lstm(SEQUENCE, weights), lstm(SEQUENCE[:, ::-1], weights)]
    close(output(model, x=SEQUENCE), np.concatenate(want, 2))


def test_lstm_passes_on_the_settings_of_its_gates(load):
    model = load([data("5,3"), layer("l", "LSTM", "x", Size=2, FGate__b__InitializerMultiplier=1)])
    assert model.parameters["l/FGate/affine/b"].tolist() == [1, 1]
    assert model.parameters["l/IGate/affine/b"].tolist() == [0, 0]
