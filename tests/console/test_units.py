"""Units, Arguments, Imports and the arithmetic of properties."""

import numpy as np
import pytest

from tests.console.projects import DENSE, SCALE, argument, data, layer, unit
from tests.console.support import close, output, outputs
from tests.support import noise

X = noise(2, 4)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1/4", 0.25),
        ("20-n-3", 10),
        ("-n", -7),
        ("2*-3", -6),
        ("2*1e-3", 0.002),
        ("1e3", 1000),
        (" ( n + 1 ) * .5 ", 4),
        ("Input", 4),
        ("sizes[1]*sizes", 15),
        ("sizes[n-6]", 5),
        ("*n", 7),
        ("N", 7),
        ("threshold", 0.6),
        ("word/2", 48),
        ("twice", 14),
    ],
)
def test_arithmetic_in_a_real_property(load, text, value):
    arguments = [argument("n", 7, "Int"), argument("sizes", "3,5", "PIntArray"), argument("threshold", 0.6, "PInt")]
    arguments += [argument("word", 96, "Text"), argument("twice", "2*n")]
    close(output(load([*arguments, data(4), layer("y", "AddScalar", "x", Value=text)]), x=X), X + value)


@pytest.mark.parametrize(
    ("text", "shape"), [("7/2*2", (6,)), ("Input[0]/3,2*3", (1, 6)), ("*Input", (4,)), ("2,3,", (2, 3))]
)
def test_an_integer_property_truncates_each_division(load, text, shape):
    assert load([data(4), layer("y", "Affine", "x", OutShape=text)]).parameters["y/affine/b"].shape == shape


def test_a_property_may_pass_on_an_argument_of_its_own_name(load):
    model = load([argument("Value", 3), data(4), layer("y", "MulScalar", "x", Value="*Value")])
    close(output(model, x=X), 3 * X)


@pytest.mark.parametrize(("passed", "factor"), [({}, 2), ({"k": "*Default"}, 2), ({"k": "Input[0]/8"}, 0.5)])
def test_arguments_are_evaluated_in_the_caller(load, passed, factor):
    model = load({"Main": [data(4), unit("u", "Scale", "x", **passed)], "Scale": SCALE})
    close(outputs(model, x=X)["u/m"], factor * X)


def test_nested_units_pass_arguments_and_overrides_down(load):
    networks = {
        "Main": [data(4), unit("u", "Outer", "x", k=5, b__m__Value=7)],
        "Outer": [data(1, "i"), argument("k", 1), unit("a", "Scale", "i", k="k+1"), unit("b", "Scale", "a")],
        "Scale": SCALE,
    }
    close(outputs(load(networks), x=X)["u/b/m"], 42 * X)


def test_a_unit_can_be_asked_for_by_its_own_name(load):
    main = [data(4), unit("u", "Scale", "x"), layer("t", "Tanh", "u")]
    close(outputs(load({"Main": main, "Scale": SCALE}, outputs=["u"]), x=X)["u"], 2 * X)


def test_order_picks_the_pin_and_generators_stay(load):
    inner = [data(1, "j", Order=1), data(1, "i"), data(4, "g", Generator="Constant", GeneratorMultiplier=3)]
    inner += [layer("s", "Sub2", "i", pins=["j"]), layer("m", "Mul2", "s", "g")]
    model = load({"Main": [data(4), layer("t", "Tanh", "x"), unit("u", "U", "x", pins=["t"])], "U": inner})
    close(output(model, x=X), 3 * (X - np.tanh(X)))


def test_unit_results_go_last_in_the_order_of_the_layer_list(load):
    main = [
        data(4),
        unit("a", "Scale", "x", k=2),
        unit("b", "Scale", "x", k=3),
        layer("c", "Concatenate", "b", "a", "x"),
    ]
    close(output(load({"Main": main, "Scale": SCALE}), x=X), np.hstack([X, 2 * X, 3 * X]))


def test_a_port_goes_after_the_other_inputs(load):
    inner = [data(9, "i"), layer("t", "Tanh", "i"), layer("c", "Concatenate", "i", "t")]
    close(output(load({"Main": [data(4), unit("u", "U", "x")], "U": inner}), x=X), np.hstack([np.tanh(X), X]))


def test_parameter_scopes_of_units(trained):
    main = [
        data(4),
        unit("u", "U", "x"),
        unit("v", "U", "u", ParameterScope=""),
        unit("w", "U", "v", ParameterScope="u"),
    ]
    model, scoped, bare = trained({"Main": main, "U": DENSE}, {"u/c/affine/W": (4, 4), "c/affine/W": (4, 4)})
    close(output(model, x=X), X @ scoped @ bare @ scoped)


def test_an_import_brings_its_arguments(load):
    main = [data(4), unit("u", "Scale", "x", k="*shared"), layer("i", "Import", Network="Settings")]
    close(output(load({"Main": main, "Scale": SCALE, "Settings": [argument("shared", 9)]}), x=X), 9 * X)


def test_comments_and_structure_search_change_nothing(load):
    extras = [layer("c", "Comment", Comment="*2 [a]=b"), layer("s", "StructureSearch", Search=False)]
    close(output(load([*extras, data(4), layer("y", "Tanh", "x")]), x=X), np.tanh(X))


def test_a_library_without_executor_converts_by_network(load, problems):
    library = {"Scale": SCALE, "Dense": DENSE}
    close(output(load(library, None, network="Scale", input_shapes={"i": (4,)}), i=X), 2 * X)
    assert load(library, None, network="Dense", input_shapes={"i": (4,)}).parameters["c/affine/W"].shape == (4, 4)
    (problem,) = problems(library, executor=None)
    assert "--network" in problem and "Scale, Dense" in problem
