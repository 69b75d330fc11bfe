"""Every fault is reported with its place, and all of them in one run."""

import re

import pytest

import nnconv
from nnconv import limits
from tests.console.projects import SCALE, argument, data, layer, nested, project_text, repeat, unit, write


def test_a_message_names_file_line_network_layer_and_property(tmp_path):
    path = write(tmp_path, [data(4), argument("width", 3), layer("fc", "Affine", "x", OutShape="widht*2")])
    line = path.read_text().splitlines().index("Property_1_Value=widht*2") + 1
    with pytest.raises(nnconv.Error) as caught:
        nnconv.load(path)
    assert str(caught.value) == (
        f"{path}:{line}: network 'Main': layer 'fc' (Affine): OutShape=widht*2: "
        "'widht' is neither another property of the layer nor an Argument (did you mean 'width'?)"
    )


def test_all_problems_come_in_one_run_and_each_only_once(problems):
    layers = [
        *(data(4), data(5, "z"), layer("clash", "Add2", "x", "z"), layer("odd", "Convolutoin", "clash")),
        *(layer("fc", "Affine", "odd", OutShape=0, WithBias="Maybe"), layer("fine", "Affine", "fc", OutShape="Input")),
        *(unit("u", "Absent", "fine"), layer("end", "RepeatEnd", "u")),
    ]
    named = sorted(re.search(r"layer '(\w+)'", problem)[1] for problem in problems(layers))
    assert named == ["clash", "end", "fc", "fc", "odd", "u"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "a number is missing"),
        ("3,,4", "a number is missing"),
        ("2**3", "'*' is not expected"),
        ("(2", "'(' is never closed"),
        ("Input[0)", "')' closes nothing"),
        ("2 3", "'3' is not expected"),
        ("4/0", "divides by zero"),
        ("1e999", "too large"),
        ("1e10", "not a whole number below 2^31"),
        ("2.5", "not a whole number"),
        ("1-2", "below the least value, 1"),
        ("Input[1]", "there is no Input[1]"),
        ("*Nothing", "neither another property"),
        ("OutShape", "neither another property"),
        ("ParameterScope", "uses the text 'y' as a number"),
        ("__import__('os').getpid()", "'(' is not expected"),
        ("(" * 10_000 + "1" + ")" * 10_000, f"limit of {limits.EXPRESSION_DEPTH}"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression(problems, text, fault):
    (problem,) = problems([data(4), layer("y", "Affine", "x", OutShape=text)])
    assert "layer 'y' (Affine): OutShape=" in problem and fault in problem and len(problem) < 400


TANH = layer("t", "Tanh", "x")
STEP = layer("step", "RecurrentInput", "x")
FAULTS = {
    "'y' (Convolutoin): nnconv does not support this layer type (did you mean 'Convolution'?)": [
        layer("y", "Convolutoin", "x")
    ],
    "'y' (Convolution): BorderMode=half: it must be one of valid, same, full": [
        layer("y", "Convolution", "x", BorderMode="half")
    ],
    "'y' (Convolution): Group=3 does not divide the 4 input maps": [layer("y", "Convolution", "x", Group=3)],
    "'y' (Convolution): OutMaps=1,2: it must be one value": [layer("y", "Convolution", "x", OutMaps="1,2")],
    "'y' (PReLU): BaseAxis=3: the input (4,2,2) has no such axis": [layer("y", "PReLU", "x", BaseAxis=3)],
    "'y' (Reshape): ": [layer("y", "Reshape", "x", OutShape=5)],
    "'y' (Tanh): it takes one input, and has 0": [layer("y", "Tanh")],
    "'y' (Add2): it takes two inputs, and has 1": [layer("y", "Add2", "x", "x")],
    "'y' (Tanh): it has a link into pin 1": [layer("y", "Tanh", "x", pins=["x"])],
    "only a Delay may close such a circle": [layer("a", "Add2", "x", "b"), layer("b", "Tanh", "a")],
    "its value depends on itself": [argument("a", "b"), argument("b", "a"), layer("y", "AddScalar", "x", Value="a")],
    "'R' (RepeatStart): no RepeatEnd closes its loop": [layer("R", "RepeatStart", "x"), layer("t", "Tanh", "R")],
    "'e' (RepeatEnd): no RepeatStart comes before it": [layer("e", "RepeatEnd", "x")],
    "'d' (Delay): no RecurrentInput comes before it": [layer("d", "Delay", "x")],
    "'e' (RepeatEnd): it needs a RepeatStart": [STEP, layer("e", "RepeatEnd", "step")],
    "'R' already has a RepeatEnd": [*repeat("R", "x", 2, layer("t", "Tanh", "R")), layer("e", "RepeatEnd", "R")],
    "'a' (Add2): it joins the separate loops": [
        STEP,
        layer("other", "RecurrentInput", "x"),
        layer("a", "Add2", "step", "other"),
        layer("y", "RecurrentOutput", "a"),
    ],
    "a pass turns the size 4,2,2 at 'R' into 100": repeat("R", "x", 2, layer("a", "Affine", "R")),
    "'d' (Delay): its size depends on itself": [
        STEP,
        layer("d", "Delay", "a"),
        layer("a", "Add2", "step", "d"),
        layer("y", "RecurrentOutput", "a"),
    ],
    "'d' (Delay): Size is 3, but 'step' gives it 2,2": [
        STEP,
        layer("d", "Delay", "step", Size=3),
        layer("y", "RecurrentOutput", "d"),
    ],
    "'P' (Parameter): Size=*GraphOutput: it feeds no side pin": [layer("P", "Parameter"), layer("y", "Mul2", "x", "P")],
    "pin W needs a parameter of size 16,100; 'P' is 3": [
        layer("P", "Parameter", Size=3),
        layer("y", "Affine", "x", pins=["P"]),
    ],
    "different values of ParameterScope": [layer("a", "Affine", "x"), layer("b", "Affine", "a", ParameterScope="a")],
    "Network=Main: the reference is circular (Main > Main)": [unit("u", "Main", "x")],
    "the reference is circular (Main > Ping > Pong > Ping)": [unit("u", "Ping", "x")],
    "network 'Forked' ends in u/t, u/a, and a Unit needs exactly one": [unit("u", "Forked", "x")],
    "need different values of Order": [unit("u", "Twins", "x")],
    "network 'Scale' has no Input of that Order": [unit("u", "Scale", "x", pins=["x"])],
    "'u' (Unit): k=oops: 'oops' is neither": [unit("u", "Scale", "x", k="oops")],
}
UNITS = {
    "Scale": SCALE,
    "Ping": [data(1), unit("u", "Pong", "x")],
    "Pong": [data(1), unit("u", "Ping", "x")],
    "Forked": [data(1), TANH, layer("a", "Abs", "x")],
    "Twins": [data(1), data(1, "z"), layer("a", "Add2", "x", "z")],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_network(problems, fault):
    (problem,) = problems({"Main": [data("4,2,2"), *FAULTS[fault]], **UNITS})
    assert re.search(r"net\.sdcproj:\d+: network 'Main': layer '", problem) and fault in problem


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("=NNabla", "=Torch", r":2: \[Engine\]: SDeepEngineType=Torch: this project is for another engine"),
        ("NumLayer=2", "NumLayer=2000000000", r"the section \[Main_Layer_2\] is missing"),
        ("NumLayer=2", "NumLayer=two", "NumLayer=two: this is not a number"),
        ("NumLayer=2", "NumLayer=2\nNumLayer=3", ":8: 'NumLayer=3' contradicts line 7"),
        ("NumLayer=2", "NumLayer 2", ":7: 'NumLayer 2' is neither"),
        ("ID=4\nType", "ID=1\nType", "another layer of network 'Main' has this ID"),
        ("SourceLayerID=1", "SourceLayerID=2", "no layer of network 'Main' has this ID"),
        ("Property_1_Value=4\n", "", r"\[Main_Layer_0\]: Property_1_Value is missing"),
        ("NumLink=1\n", "", "it takes one input"),
    ],
)
def test_a_damaged_file(tmp_path, old, new, fault):
    (tmp_path / "net.sdcproj").write_text(project_text([data(4), TANH]).replace(old, new))
    with pytest.raises(nnconv.Error, match=fault):
        nnconv.load(tmp_path / "net.sdcproj")


def test_the_limit_on_unit_nesting(load, problems):
    assert list(load(nested(limits.UNIT_DEPTH, 1)).graph.outputs) == ["u1/" * limits.UNIT_DEPTH + "t"]
    assert f"limit of {limits.UNIT_DEPTH}" in problems(nested(2000, 1))[0]


def test_the_limit_on_expanded_size(problems):
    assert f"{limits.UNROLLED_NODES:,}" in problems(nested(30, 2))[0]
    assert f"{limits.UNROLLED_NODES:,}" in problems([data(4), *repeat("R", "x", 2**30, layer("t", "Tanh", "R"))])[0]


def test_the_limit_on_chains_of_references(problems):
    chain = [argument(f"a{index}", f"a{index + 1}+a{index + 1}") for index in range(2000)]
    (problem,) = problems([*chain, argument("a2000", 1), data(4), layer("y", "AddScalar", "x", Value="a0")])
    assert f"limit of {limits.EXPRESSION_DEPTH}" in problem


def test_a_deep_network_needs_no_recursion(load):
    chain = [layer(f"n{index + 1}", "Abs", f"n{index}") for index in range(1500)]
    model = load([layer("P", "Parameter"), layer("y", "Affine", "n1500", pins=["P"]), *chain[::-1], data(4, "n0")])
    assert model.parameters["P"].shape == (4, 100)
