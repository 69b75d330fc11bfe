"""Real projects against what the console itself made of them. Skipped where that collection is absent."""

import gzip
import math
import re
from collections import defaultdict
from dataclasses import astuple

import pytest

from nnconv.importers.console.description import describe_inference, describe_with_training
from nnconv.importers.console.listing import list_layers
from nnconv.importers.console.project import read_project
from nnconv.importers.console.roles import roles
from nnconv.importers.nnabla.network import Network
from nnconv.importers.nnabla.schema import block_name
from nnconv.importers.nnabla.text import parse_text
from nnconv.importers.options import LoadOptions
from nnconv.ir import Costs
from tests.support import CORPUS

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the collection of real projects")

# Where nnconv departs from the console, as docs/console.md says: the layers whose function or shape differs.
DEPARTURES = {
    "arithmetic": {"r", "t"},
    "concat_after_dropout": {"c"},
    "dropout_duplicate_link": {"c"},
    "all_layers": {"Concatenate"},
    "crelu_axis1": {"s", "L", "L_T"},
    "stack_last_axis": {"s", "L", "L_T"},
    "pool_border": {"s", "c", "L", "L_T"},
    "reduce_axis_key": {"s"},
}
COSTS = ("CostParameter", "CostAdd", "CostMultiply", "CostMultiplyAdd", "CostDivision", "CostExp", "CostIf")


def compiled_by_the_console():
    for path in sorted(CORPUS.rglob("*.nntxt*")):
        project = "network.ini" if path.name == "net.nntxt" else path.name.split(".")[0] + ".sdcproj"
        yield pytest.param(path.with_name(project), path, id=str(path.relative_to(CORPUS)))


def read(path):
    return gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()


def facts(description):
    """What a description says, without its order, memory hints and caches."""
    # The console leaves out a dataset that has no file.
    datasets = {dataset.name: dataset for dataset in description.dataset if dataset.uri}
    found = {"training": str(description.training_config)}
    for network in description.network:
        found |= {f"{network.name}: {name}": fact for name, fact in network_facts(network)}
    for role in (*description.optimizer, *description.monitor, *description.executor):
        for field, value in role.ListFields():
            if field.name == "dataset_name":
                value = [name for name in value if name in datasets]
            many = field.name.endswith("_variable")
            in_order = role in description.executor and field.name in ("data_variable", "output_variable")
            found[f"{role.name}.{field.name}"] = (list if in_order else sorted)(map(str, value)) if many else str(value)
    for dataset in datasets.values():
        found[dataset.name] = (dataset.shuffle, dataset.no_image_normalization, dataset.batch_size)
    return {key: value for key, value in found.items() if value != "[]"}


def network_facts(network):
    skipped = {item.name: item.input[0] for item in network.function if item.dropout_param.skipped}
    yield "loops", sorted((info.id, info.times) for info in network.repeat_info)
    for variable in network.variable:
        if variable.name not in skipped:
            # The console declares a batch axis, and one more of size 1, even where a reduction has removed them.
            shape = tuple(variable.shape.dim)
            yield f"shape of {variable.name}", shape if variable.type == "Parameter" else shape[1:] or (1,)
            yield f"variable {variable.name}", (variable.type, list(variable.repeat_id), str(variable.initializer))
    for function in network.function:
        if function.name not in skipped:
            block = getattr(function, block_name(function.type) or "context")
            arguments = {field.name: str(value) for field, value in block.ListFields() if field.name != "inplace"}
            inputs = [skipped.get(name, name) for name in function.input]
            yield function.name, (function.type, inputs, list(function.repeat_id), arguments)


@pytest.mark.parametrize(("path", "compiled"), list(compiled_by_the_console()))
def test_the_description_is_that_of_the_console(path, compiled):
    project, want, got = read_project(path), facts(parse_text(read(compiled), "")[0]), {}
    for executor in roles(project, "Executor"):
        got |= facts(describe_with_training(project, LoadOptions(executor=executor.name)).description)
    different = {key.split()[-1] for key in got | want if got.get(key) != want.get(key)}
    assert different == DEPARTURES.get(path.stem, set())


def costs_of_the_console(ini, network):
    """Each drawn layer's type, output size, costs for one pass, and number of passes."""
    prefix = f"{network.name}_" if "NumNetwork" in ini["Global"] else ""
    for index, layer in enumerate(network.layers):
        if size := layer.stored("Output"):
            costs = [float(entry.text) if (entry := layer.stored(name)) else 0 for name in COSTS]
            yield layer, size.text, costs, math.prod(ini[f"{prefix}Layer_{index}"].integers("RepeatTimes"))


@pytest.mark.parametrize("complete", sorted(CORPUS.rglob("*.complete.ini.gz")), ids=lambda path: path.name)
def test_the_costs_are_those_of_the_console(complete, tmp_path):
    (tmp_path / "complete.ini").write_text(read(complete))
    evaluated = read_project(tmp_path / "complete.ini")
    project = read_project(complete.with_name(complete.name.removesuffix(".complete.ini.gz")))
    for name, network in evaluated.networks.items():
        described = describe_inference(project, LoadOptions(network=name))
        rows = defaultdict(list)
        for row in list_layers(described.executed, Network(described.source(project), name)):
            # A row belongs to a drawn layer, or to the outermost Unit around it. Passes only add to the name.
            loops = "|".join(map(re.escape, row.groups))
            rows[re.split(rf"/|_(?:{loops})\[", row.origin.layer)[0]].append(row)
        shared = len(described.executed.stored) < sum(
            pin.parameter and pin.name in node.implied
            for node in described.executed.nodes.values()
            for pin in node.type.pins
        )
        for layer, size, costs, passes in costs_of_the_console(evaluated.ini, network):
            found = rows[layer.name]
            parameters, *operations = astuple(sum((row.costs for row in found), Costs()))
            assert operations == pytest.approx([passes * cost for cost in costs[1:]], rel=1e-6), (name, layer.name)
            # The console counts a parameter again for each recurrent step, each sharing layer and a linked Embed.
            counts = [passes * costs[0], costs[0], *([0] if shared or layer.type == "Embed" else [])]
            assert parameters in [pytest.approx(count, rel=1e-6) for count in counts], (name, layer.name)
            assert ",".join(map(str, found[-1].shape)) == size, (name, layer.name)
