"""Flags that several commands share."""

import re
from collections.abc import Callable
from typing import Any

import click

PATH = click.Path()


def _shapes(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for value in values:
        name, _, sizes = value.rpartition("=")
        if not name or not re.fullmatch(r"\s*[0-9]{1,9}(\s*[,x]\s*[0-9]{1,9})*\s*", sizes):
            raise click.BadParameter(f"'{value}' is not NAME=SIZES, such as data=3,32,32")
        shapes[name.strip()] = tuple(map(int, re.split("[,x]", sizes)))
    return shapes


def _names(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] if values else None


_SOURCE_OPTIONS = [
    click.option("--params", type=PATH, help="cuda-convnet's layer parameter file.  [default: beside the definition]"),
    click.option("--weights", type=PATH, help="Trained weights for a definition, project or network."),
    click.option("--meta", type=PATH, help="cuda-convnet's batches.meta, for the data mean and label names."),
    click.option(
        "--input-shape",
        "input_shapes",
        multiple=True,
        callback=_shapes,
        metavar="NAME=C,H,W",
        help="The shape of one sample of an input. Repeat it for several inputs.",
    ),
    click.option(
        "--outputs", multiple=True, callback=_names, metavar="A,B", help="Tensors to compute, in place of the outputs."
    ),
    click.option(
        "--crop-border",
        type=int,
        default=0,
        metavar="B",
        help="Pixels that a definition's provider cuts off each side.",
    ),
    click.option("--executor", metavar="NAME", help="Which NNabla executor to take."),
    click.option("--network", metavar="NAME", help="Which NNabla network to take."),
    click.option("--seed", type=int, default=0, metavar="N", help="Seed for random starting weights.  [default: 0]"),
    click.option("--allow-code", is_flag=True, help="Run the Python functions that initWFunc and initBFunc name."),
]


def source_options[F: Callable[..., Any]](command: F) -> F:
    """Add `nnconv.load`'s options, apart from `batch`, whose meaning depends on the command."""
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


fixed_batch_option = click.option("--batch", type=int, metavar="N", help="Fix the batch size.  [default: any size]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where to compute.  [default: auto, a GPU when one works]",
)
