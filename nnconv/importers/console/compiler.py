"""From a project's drawn networks to those of an NNabla description."""

from collections.abc import Collection, Iterator, Sequence

from nnconv.errors import ModelError, Problems
from nnconv.importers.console import derived
from nnconv.importers.console.graph import Node, find_readers, needed_for
from nnconv.importers.console.loops import assign_loops
from nnconv.importers.console.network import Compiled, describe
from nnconv.importers.console.project import Project
from nnconv.importers.console.shapes import infer_shapes
from nnconv.importers.console.units import flatten
from nnconv.importers.nnabla.schema import Message
from nnconv.importers.options import LoadOptions

_DERIVED = ("MainValidation", "MainRuntime")


def network_names(project: Project) -> list[str]:
    """The drawn networks, and those that the console derives from Main."""
    return list(dict.fromkeys([*project.networks, *(_DERIVED if "Main" in project.networks else ())]))


def compile_networks(
    description: Message, project: Project, wanted: Collection[str], options: LoadOptions
) -> dict[str, Compiled]:
    """Add the wanted networks to `description`. All their problems are raised together."""
    problems = Problems()
    batch = project.ini["Config"].integer("BatchSize", 64)
    compiled = {}
    for drawn in project.networks:
        names = [drawn, *(name for name in _DERIVED if drawn == "Main" and name not in project.networks)]
        if names := [name for name in names if name in wanted]:
            with problems.at():
                for name, nodes, results in _variants(project, drawn, names, options):
                    message = description.network.add(name=name, batch_size=batch)
                    compiled[name] = describe(message, nodes, results, problems)
    problems.raise_if_any()
    return compiled


def _variants(
    project: Project, drawn: str, names: list[str], options: LoadOptions
) -> Iterator[tuple[str, list[Node], list[derived.Result]]]:
    """The named networks that come from one drawing. Each is made from the one before it, in place."""
    problems = Problems()
    flat = flatten(project, project.networks[drawn], problems)
    nodes = flat.nodes
    if not nodes and not problems:
        raise ModelError(f"{project.path}: network '{drawn}' has no layers")
    for node in nodes:
        if node.kind == "Input" and node.name in options.input_shapes:
            node.values["Size"] = options.input_shapes[node.name]
    _evaluate(nodes, options, problems)
    runtime = derived.for_runtime
    if problems and (part := _sound_part(nodes, options.outputs or ())):
        nodes, problems, runtime = part, Problems(), _as_they_are
        _evaluate(nodes, options, problems)
    problems.raise_if_any()

    def for_testing(nodes: list[Node]) -> list[Node]:
        nodes = derived.for_testing(nodes)
        infer_shapes(nodes, find_readers(nodes), options.batch, problems)
        problems.raise_if_any()
        return nodes

    if flat.for_testing:
        nodes = for_testing(nodes)
    if drawn in names:
        yield drawn, nodes, derived.as_drawn(nodes)
    if names != [drawn]:
        nodes = for_testing(nodes)
    if drawn == "Main" and "MainValidation" in names:
        yield "MainValidation", nodes, derived.as_drawn(nodes)
    if drawn == "Main" and "MainRuntime" in names:
        yield "MainRuntime", *runtime(nodes)


def _evaluate(nodes: Sequence[Node], options: LoadOptions, problems: Problems) -> None:
    for node in nodes:
        node.loops = ()
    readers = find_readers(nodes)
    assign_loops(nodes, readers, problems)
    infer_shapes(nodes, readers, options.batch, problems)


def _sound_part(nodes: Sequence[Node], outputs: Collection[str]) -> list[Node]:
    """What the named layers and Units need; nothing if a name is unknown or any of that is at fault."""
    names = {node: {owner.name for owner in (node, *node.units())}.intersection(outputs) for node in nodes}
    part = needed_for(nodes, (node for node in nodes if names[node]))
    return part if set().union(*names.values()) == set(outputs) and not any(node.broken for node in part) else []


def _as_they_are(nodes: Sequence[Node]) -> tuple[list[Node], list[derived.Result]]:
    return list(nodes), derived.as_drawn(nodes)
