"""From a project or a run folder to a Model."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from nnconv.errors import Error, FileError
from nnconv.importers import nnabla
from nnconv.importers.console import runs
from nnconv.importers.console.description import Described, describe_inference, describe_with_training
from nnconv.importers.console.listing import list_layers
from nnconv.importers.console.network import Compiled
from nnconv.importers.console.parameter_files import StartingValues, read_starting_values
from nnconv.importers.console.project import Project, read_project
from nnconv.importers.console.roles import roles
from nnconv.importers.nnabla.model import build_model
from nnconv.importers.nnabla.network import Network
from nnconv.importers.nnabla.plan import build_plan
from nnconv.importers.options import LoadOptions
from nnconv.ir import Array, Model, Value
from nnconv.ir.plan import Plan

_log = logging.getLogger(__name__)


def load(path: Path, options: LoadOptions) -> Model:
    options.refuse("a Neural Network Console project", "params", "meta", "crop_border")
    if options.weights and (in_run := runs.weights_of(options.weights)):
        options = replace(options, weights=in_run)
    return _load_folder(path, options) if path.is_dir() else _load_project(path, options)


def _load_folder(folder: Path, options: LoadOptions) -> Model:
    """A run, or a project's folder of runs."""
    weights, snapshot = runs.weights_of(folder), folder / runs.SNAPSHOT
    if not weights and (newest := next(runs.runs_in(folder), None)):
        _log.warning("taking the newest run, %s", newest)
        return _load_folder(newest, options)
    if not weights and not _has_weights(options):
        raise FileError(f"{folder} holds no trained weights, such as results.nnp; --weights gives them from elsewhere")
    if snapshot.is_file():
        return _load_project(snapshot, options)
    # With the project gone, what the console compiled from it is all there is.
    source = weights if weights and weights.suffix == ".nnp" else next(iter(sorted(folder.glob("*.nntxt"))), None)
    if source is None:
        raise FileError(f"{folder} holds neither {runs.SNAPSHOT} nor an .nnp or .nntxt file")
    if source != weights and not _has_weights(options):
        options = replace(options, weights=weights)
    model = nnabla.load(source, options)
    return replace(model, files=(*model.files, source, *filter(None, [weights])))


def _has_weights(options: LoadOptions) -> bool:
    return bool(options.weights or options.trained)


def _load_project(path: Path, options: LoadOptions) -> Model:
    project = read_project(path)
    described = describe_inference(project, options)
    _announce_executor(project, described, options)
    run = None if _has_weights(options) else _find_run(project, described, options)
    if run:
        options = replace(options, weights=runs.weights_of(run))
    starting = StartingValues() if _has_weights(options) else _starting_values(project, described, {})
    source = replace(described.source(project), starting=starting.values)
    model = build_model(source, options)
    tensors = model.graph.tensors
    return replace(
        model,
        graph=replace(model.graph, tensors={**dict(_unit_results(described.executed, tensors)), **tensors}),
        metadata=replace(model.metadata, source_format="console"),
        files=(*model.files, path, *starting.files, *filter(None, [options.weights, run and run / runs.SNAPSHOT])),
        list_layers=lambda: list_layers(described.executed, Network(source, described.executed.message.name)),
        make_plan=partial(_plan, project, options, model, run),
    )


def _announce_executor(project: Project, described: Described, options: LoadOptions) -> None:
    if options.executor or options.network:
        return
    executors = [role.name for role in roles(project, "Executor")]
    if len(executors) > 1:
        _log.warning("taking the executor '%s'; --executor chooses among %s", executors[0], ", ".join(executors))
    elif not executors:
        _log.warning(
            "%s has no executor for any of its networks; taking the network '%s'",
            project.path,
            described.executed.message.name,
        )


def _find_run(project: Project, described: Described, options: LoadOptions) -> Path | None:
    """The run whose weights belong to the project."""
    path = project.path
    if path.name == runs.SNAPSHOT:
        return path.parent if runs.weights_of(path.parent) else None
    folder, wanted = path.with_suffix(".files"), _computation(described.executed)
    candidates = list(runs.runs_in(folder))
    for run in candidates:
        try:
            if _computation(describe_inference(read_project(run / runs.SNAPSHOT), options).executed) == wanted:
                _log.warning("taking the weights of the run %s, the newest with this network", run)
                return run
        except Error as error:
            _log.warning("passing over the run %s: %s", run, error)
    if candidates:
        _log.warning("no run in %s has this network; to convert a run as it was, give its folder as the source", folder)
    return None


def _computation(compiled: Compiled) -> set[object]:
    """All that decides what a network computes from given weights."""
    network = compiled.message
    dropped = {item.name: item.input[0] for item in network.function if item.dropout_param.skipped}
    facts: set[object] = {feed._replace(order=0) for feed in compiled.feeds}
    facts.update((item.name, *item.shape.dim) for item in network.variable if item.name not in dropped)
    for function in network.function:
        if function.name not in dropped:
            copy = type(function)()
            copy.CopyFrom(function)
            copy.input[:] = [dropped.get(name, name) for name in function.input]
            facts.add(copy.SerializeToString())
    return facts


def _starting_values(project: Project, described: Described, known: Mapping[str, Array]) -> StartingValues:
    folder = runs.project_folder(project.path.parent) if project.path.name == runs.SNAPSHOT else project.path.parent
    return read_starting_values(described.networks.values(), folder, known)


def _unit_results(compiled: Compiled, tensors: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    """A Unit's result, under the Unit's own name, for those who ask for it as an output."""
    for node in compiled.nodes.values():
        # An LSTM is expanded after the Units around it, which therefore know only the LSTM as their result.
        results = [node]
        for unit in node.units():
            if node.name not in tensors or not unit.inner or unit.inner.result not in results:
                break
            results.append(unit)
            yield unit.name, tensors[node.name]


def _plan(
    project: Project, options: LoadOptions, model: Model, run: Path | None, length: tuple[int, int] | None = None
) -> Plan:
    described = describe_with_training(project, options, length)
    source = replace(
        described.source(project),
        stored=model.parameters if model.metadata.trained else {},
        starting=_starting_values(project, described, model.parameters).values,
    )
    return replace(
        build_plan(source, options, model.parameters),
        history=runs.history_of(run) if run else {},
        retimed=lambda per_epoch, epochs: _plan(project, options, model, run, (per_epoch, epochs)),
    )
