"""A whole project as an NNabla description."""

from dataclasses import dataclass, replace

from nnconv.errors import OptionError, suggestion
from nnconv.importers.console.compiler import compile_networks, network_names
from nnconv.importers.console.ini import Section
from nnconv.importers.console.network import Compiled
from nnconv.importers.console.project import Project
from nnconv.importers.console.roles import Role, describe_executor, describe_training, roles
from nnconv.importers.nnabla.schema import Description, Message
from nnconv.importers.nnabla.source import Source
from nnconv.importers.options import LoadOptions


@dataclass(frozen=True)
class Described:
    description: Message
    networks: dict[str, Compiled]
    executed: Compiled
    """The network of the description's one executor."""

    def source(self, project: Project) -> Source:
        networks = self.networks.items()
        origins = {(network, name): node.origin for network, item in networks for name, node in item.nodes.items()}
        return Source(project.path, self.description, origins=origins)


def choose_executor(project: Project, options: LoadOptions) -> Role:
    """The executor that the options ask for, or the first. A network that none runs gets a plain one."""
    executors, networks = roles(project, "Executor"), network_names(project)
    if options.executor:
        names = [role.name for role in executors]
        executors = [role for role in executors if role.name == options.executor]
        if not executors:
            raise OptionError(
                f"{project.path} has no executor '{options.executor}'; it has {', '.join(names) or 'none'}"
            )
    if options.network and options.network not in networks:
        hint = suggestion(options.network, networks)
        raise OptionError(f"{project.path} has no network '{options.network}'{hint}; it has {', '.join(networks)}")
    for role in executors:
        if options.network in (None, role.network):
            return role
    if options.executor:
        raise OptionError(f"executor '{options.executor}' runs '{executors[0].network}', not '{options.network}'")
    if not options.network and "MainRuntime" not in networks and len(networks) != 1:
        raise OptionError(
            f"{project.path} has no executor; choose among {', '.join(networks) or 'none'} with --network"
        )
    network = options.network or ("MainRuntime" if "MainRuntime" in networks else networks[0])
    datasets = executors[0].datasets if executors else ()
    return Role("Executor", network, datasets, Section(str(project.path), "Executor"))


def describe_inference(project: Project, options: LoadOptions) -> Described:
    return _describe(project, options, [])


def describe_with_training(project: Project, options: LoadOptions, length: tuple[int, int] | None = None) -> Described:
    """`length` replaces the project's steps per epoch and epochs."""
    whole = replace(options, outputs=None)
    described = _describe(project, whole, [*roles(project, "Optimizer"), *roles(project, "Monitor")])
    describe_training(described.description, project, described.networks, length)
    return described


def _describe(project: Project, options: LoadOptions, others: list[Role]) -> Described:
    executor = choose_executor(project, options)
    description = Description()
    wanted = {role.network for role in (executor, *others)}
    networks = compile_networks(description, project, wanted, options)
    describe_executor(description, project, executor, networks[executor.network])
    return Described(description, networks, networks[executor.network])
