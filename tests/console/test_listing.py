"""The table of layers that `inspect` shows."""

from nnconv.ir import Costs
from tests.console.projects import DENSE, data, dense, layer, repeat, unit


def table(model):
    return {row.origin.layer: row for row in model.layers}


def test_costs_of_a_small_network(load):
    layers = [
        data("3,8,8"),
        layer("conv", "Convolution", "x", OutMaps=4),
        layer("bn", "BatchNormalization", "conv"),
        layer("pool", "MaxPooling", "bn"),
        layer("bits", "BinaryConnectAffine", "pool", OutShape=3),
        layer("tanh", "Tanh", "bits"),
    ]
    assert [(row.origin.layer, row.inputs, row.shape, row.costs) for row in load(layers).layers] == [
        ("x", (), (3, 8, 8), Costs()),
        ("conv", ("x",), (4, 8, 8), Costs(parameter=112, add=256, multiply_add=256 * 27)),
        ("bn", ("conv",), (4, 8, 8), Costs(parameter=16, add=256, multiply=256)),
        ("pool", ("bn",), (4, 4, 4), Costs(condition=256)),
        ("bits", ("pool",), (3,), Costs(parameter=6 + 3, add=192)),
        ("tanh", ("bits",), (3,), Costs(add=6, division=3, exp=3)),
    ]


def test_each_pass_has_a_row_that_knows_its_units_and_loops(load):
    main = [data(4), *repeat("R", "x", 2, unit("u", "Outer", "R"))]
    rows = table(load({"Main": main, "Outer": [data(4), *repeat("Q", "x", 1, unit("v", "U", "Q"))], "U": DENSE}))
    row = rows["u/v/c_R[1]_u/Q[0]"]
    assert (row.groups, row.costs) == (("R", "u", "u/Q", "u/v"), Costs(parameter=16, multiply_add=16))
    assert (rows["REnd"].groups, rows["R_R[1]"].inputs) == ((), ("u/QEnd_R[0]",))


def test_a_parameter_counts_once(load):
    layers = [data(4), layer("P", "Parameter"), dense("a", "x", pins=["P"]), dense("b", "a")]
    rows = table(load([*layers, dense("c", "b", ParameterScope="b")]))
    assert [rows[name].costs.parameter for name in "Pabc"] == [16, 0, 16, 0]
    assert rows["a"].inputs == ("x", "P")


def test_an_lstm_is_one_row(load):
    _, cell, last = load([data("5,3"), layer("l", "LSTM", "x", Size=2), layer("t", "Abs", "l")]).layers
    assert (cell.origin.layer, cell.origin.type, cell.inputs, cell.shape, cell.groups) == (
        "l",
        "LSTM",
        ("x",),
        (5, 2),
        (),
    )
    assert cell.costs == Costs(parameter=4 * (5 * 2 + 2), add=4 * 2 * 5, multiply_add=4 * 5 * 2 * 5)
    assert last.inputs == ("l",)
