"""The layer table of a project with Units and loops."""

import json

from tests.commands.support import invoke
from tests.report.support import nested_project


def inspect(*arguments):
    return invoke("inspect", *arguments).stdout


def test_a_loop_has_one_row_for_each_layer(tmp_path):
    lines = inspect(nested_project(tmp_path)).splitlines()
    (conv,) = (line for line in lines if "Convolution" in line)
    assert conv.split()[:5] == ["block/conv", "Convolution", "2x4x4", "6", "36"]
    assert conv.startswith("      block")
    assert lines[-1].split()[:2] == ["total", str(36 + 32 * 5 + 5)]


def test_unrolled_rows_and_json_have_every_pass(tmp_path):
    project = nested_project(tmp_path)
    lines = inspect(project, "--unroll").splitlines()
    names = [layer["name"] for layer in json.loads(inspect(project, "--json"))["layers"]]
    assert [line.split()[0] for line in lines[5:-2]] == names
    assert sum("Convolution" in line for line in lines) == 6
    assert lines[-1].split() == inspect(project).splitlines()[-1].split()
