"""The table of layers, and what their rules have in common.

A rule is `rule(p, *inputs)`, where `p` is the function's argument block. Its signature says how many inputs it takes,
and a keyword `batch` asks for the network's Batching.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nnconv.importers.nnabla.schema import Message
from nnconv.ir import BATCH, Dim, Shape, Value
from nnconv.ir.shape import require, show


@dataclass(frozen=True)
class Batching:
    size: Dim = BATCH
    """What a -1 in the file stands for."""
    saved: int = 0
    """The network's own `batch_size`."""

    def resolve(self, dims: Sequence[int]) -> Shape:
        require(0 not in dims, f"the shape {show(dims)} has a size of 0")
        return tuple(self.size if dim < 0 else dim for dim in dims)


@dataclass(frozen=True)
class Results:
    """What a rule returns when one value will not do."""

    outputs: Sequence[Value]
    overwritten: Mapping[Value, Value] = field(default_factory=dict)
    """The new content of inputs that the function writes to."""
    steps: int = 1
    """How many layers it counts as. A rule that unrolls a loop of its own gives the loop's length."""


Rule = Callable[..., Value | Results]


@dataclass(frozen=True)
class LayerType:
    rule: Rule
    family: str
    note: str
    """What the layer reference does not say, or says wrongly."""
    departure: str
    """Where nnconv differs from nnabla."""

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.rule).parameters

    @cached_property
    def _arity(self) -> tuple[int, float]:
        inputs = [item for item in list(self._parameters.values())[1:] if item.kind != item.KEYWORD_ONLY]
        named = [item for item in inputs if item.kind != item.VAR_POSITIONAL]
        return sum(item.default is item.empty for item in named), len(named) if named == inputs else math.inf

    def apply(self, arguments: Message, inputs: Sequence[Value], batch: Batching) -> Results:
        least, most = self._arity
        if not least <= len(inputs) <= most:
            wanted = least if least == most else f"{least} or more" if most == math.inf else f"{least} to {most}"
            require(False, f"it takes {wanted} input(s), not {len(inputs)}")
        keywords: dict[str, Any] = {"batch": batch} if "batch" in self._parameters else {}
        result = self.rule(arguments, *inputs, **keywords)
        return Results([result]) if isinstance(result, Value) else result


LAYERS: dict[str, LayerType] = {}


@dataclass(frozen=True)
class Family:
    """Registers the layers of one module: `@layer("ReLU")`, after `layer = Family("Activations")`."""

    title: str

    def __call__[R: Rule](self, *types: str, note: str = "", departure: str = "") -> Callable[[R], R]:
        def register(rule: R) -> R:
            LAYERS.update(dict.fromkeys(types, LayerType(rule, self.title, note, departure)))
            return rule

        return register


def trailing(values: Sequence[int], x: Value, what: str) -> list[tuple[int, int]]:
    """Pair each of a list's entries with its axis. A short list applies to the last axes."""
    require(len(values) <= x.rank, f"{what} has {len(values)} entries, but the input is {show(x.shape)}")
    return list(enumerate(values, x.rank - len(values)))


def boundary(base_axis: int, x: Value) -> int:
    """`base_axis` counted from the front. The axes before it index samples."""
    require(-x.rank <= base_axis <= x.rank, f"base_axis {base_axis} does not fit an input of shape {show(x.shape)}")
    return base_axis + x.rank if base_axis < 0 else base_axis


def require_same_shape(*values: Value) -> None:
    if len({value.shape for value in values}) > 1:
        require(False, f"its inputs must have one shape, not {' and '.join(show(value.shape) for value in values)}")
