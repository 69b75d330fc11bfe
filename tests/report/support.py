"""Small models for the report."""

from tests.console import projects
from tests.console.projects import data, layer
from tests.support import EXAMPLE

DIGITS = EXAMPLE / "checkpoint"


def nested_project(folder):
    """A Unit that holds a loop of three passes, inside a loop of two."""
    main = [
        data("2,4,4"),
        layer("outer", "RepeatStart", "x", Times=2),
        layer("block", "Unit", "outer", Network="Block"),
        layer("outer_end", "RepeatEnd", "block"),
        layer("fc", "Affine", "outer_end", OutShape=5),
    ]
    block = [
        data("2,4,4", "in"),
        layer("inner", "RepeatStart", "in", Times=3),
        layer("conv", "Convolution", "inner", OutMaps=2, KernelShape="1,1"),
        layer("sum", "Add2", "conv", "inner"),
        layer("inner_end", "RepeatEnd", "sum"),
    ]
    return projects.write(folder, {"Main": main, "Block": block})
