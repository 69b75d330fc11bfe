"""Unrolling of a network's Repeat and Recurrent loops."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from nnconv import limits
from nnconv.errors import ModelError
from nnconv.importers.nnabla.schema import Message

Passes = Mapping[str, int]
"""The current pass of each enclosing loop, outermost first."""

LOOP_TYPES = frozenset({"RepeatStart", "RepeatEnd", "RecurrentInput", "RecurrentOutput", "Delay"})


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """One copy of a function, joined to the copies of the variables that it reads and writes."""

    function: Message
    passes: Passes
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Unrolled:
    """A network without loops."""

    batch_size: int
    functions: Sequence[Call]
    variables: Mapping[str, Message]
    """The declaration of each variable, by the name of its copy."""
    copies: Mapping[str, Sequence[str]]
    """The names of each declared variable's copies."""


def unroll(network: Message) -> Unrolled:
    """Copy each variable and function once for every pass of the loops around it.

    Afterwards RepeatStart, RepeatEnd and Delay have the one input that they pass on, RecurrentInput has an output for
    each step, and RecurrentOutput an input for each step.
    """
    loops = _Loops(network)
    copies: dict[str, list[str]] = {}
    variables = {}
    for variable in network.variable:
        names = [copy_name(variable.name, passes) for passes in loops.passes(variable.repeat_id)]
        copies[variable.name] = names
        variables.update(dict.fromkeys(names, variable))
    calls = [call for function in network.function for call in loops.calls(function)]
    return Unrolled(network.batch_size, calls, variables, copies)


def copy_name(name: str, passes: Passes) -> str:
    """The name of one copy: `{loop}` becomes `[i]`, and a name without that marker gains `_loop[i]`."""
    for loop, index in passes.items():
        marker = f"{{{loop}}}"
        name = name.replace(marker, f"[{index}]") if marker in name else f"{name}_{loop}[{index}]"
    return name


class _Loops:
    def __init__(self, network: Message) -> None:
        self._times = {info.id: info.times for info in network.repeat_info}
        self._around = {variable.name: tuple(variable.repeat_id) for variable in network.variable}
        self._check_size(network)

    def _count(self, loop: str) -> int:
        if loop not in self._times:
            raise ModelError(f"the loop {loop!r} has no repeat_info")
        if self._times[loop] < 1:
            raise ModelError(f"the loop {loop!r} runs {self._times[loop]} times; it must run at least once")
        return int(self._times[loop])

    def _check_size(self, network: Message) -> None:
        """Refuse a network that is too large before any of it is made."""
        calls = [(self._copies(function), len(function.input) + len(function.output)) for function in network.function]
        totals = {
            "layers": (sum(copies for copies, _ in calls), 1),
            "variables": (sum(map(self._copies, network.variable)), limits.LINKS_PER_NODE),
            "links": (sum(copies * (links - 1) for copies, links in calls), limits.LINKS_PER_NODE),
        }
        for kind, (total, share) in totals.items():
            what = f"the number of {kind} after unrolling its loops"
            limits.require_within(total, limits.UNROLLED_NODES * share, what)

    def _copies(self, item: Message) -> int:
        """Of a function or a variable, whose type may be any text."""
        gathers = item.type == "RecurrentOutput" and hasattr(item, "recurrent_param")
        loops = [*item.repeat_id, *([item.recurrent_param.repeat_id] if gathers else [])]
        if loops:
            limits.require_within(len(loops), limits.UNIT_DEPTH, f"the number of loops around {item.name[:80]!r}")
            names = [item.name, *getattr(item, "input", ()), *getattr(item, "output", ())]
            length = max(map(len, names)) + sum(map(len, loops))
            limits.require_within(
                length, limits.NAME_LENGTH, f"the length of the names of {item.name[:80]!r} and its loops"
            )
        return math.prod(map(self._count, loops))

    def passes(self, loops: Sequence[str]) -> Iterator[Passes]:
        if len(set(loops)) < len(loops):
            raise ModelError(f"a loop lies inside itself: {', '.join(loops)}")
        for indices in itertools.product(*(range(self._count(loop)) for loop in loops)):
            yield dict(zip(loops, indices, strict=True))

    def _copy(self, name: str, passes: Passes, function: Message) -> str:
        """The copy of a variable that a function sees during the given passes."""
        around = self._around.get(name, ())
        for loop in around:
            if loop not in passes:
                raise ModelError(f"layer {function.name!r} uses {name!r} outside its loop {loop!r}")
        return copy_name(name, {loop: passes[loop] for loop in around})

    def calls(self, function: Message) -> Iterator[Call]:
        loops = list(function.repeat_id)
        own = self._own_loop(function) if function.type in LOOP_TYPES else ""
        if function.type == "RecurrentInput":
            loops.remove(own)
        for passes in self.passes(loops):
            reads, writes = self._wiring(function, passes, own)
            yield Call(
                function,
                passes,
                tuple(self._copy(name, during, function) for name, during in reads),
                tuple(self._copy(name, during, function) for name, during in writes),
            )

    def _own_loop(self, function: Message) -> str:
        """The loop that a loop-control function opens, closes or looks back in."""
        block = function.repeat_param if function.type.startswith("Repeat") else function.recurrent_param
        inside = function.type not in ("RepeatEnd", "RecurrentOutput")
        loop: str = block.repeat_id or (function.repeat_id[-1] if inside and function.repeat_id else "")
        wanted = 2 if function.type in ("RepeatStart", "Delay") else 1
        where = f"layer {function.name!r} ({function.type})"
        if len(function.input) != wanted or len(function.output) != 1:
            raise ModelError(f"{where} takes {wanted} input(s) and gives one output")
        if loop not in self._times or (loop in function.repeat_id) != inside:
            raise ModelError(f"{where} is not paired with a loop")
        return loop

    def _wiring(
        self, function: Message, passes: Passes, loop: str
    ) -> tuple[list[tuple[str, Passes]], list[tuple[str, Passes]]]:
        """What one copy reads and writes, as (variable, passes)."""
        reads = [(name, passes) for name in function.input]
        writes = [(name, passes) for name in function.output]

        def during(name: str, *indices: int) -> list[tuple[str, Passes]]:
            return [(name, {**passes, loop: index}) for index in indices]

        match function.type:
            case "RepeatStart" | "Delay":
                first, carried = function.input if function.type == "RepeatStart" else function.input[::-1]
                reads = during(carried, passes[loop] - 1) if passes[loop] else [(first, passes)]
            case "RepeatEnd":
                reads = during(function.input[0], self._count(loop) - 1)
            case "RecurrentInput":
                writes = during(function.output[0], *range(self._count(loop)))
            case "RecurrentOutput":
                reads = during(function.input[0], *range(self._count(loop)))
        return reads, writes
