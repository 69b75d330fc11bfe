import pytest

import nnconv
from tests.console.projects import write
from tests.support import noise, write_weights


@pytest.fixture
def load(tmp_path):
    """Loads a project that is given as layers."""

    def load(networks, executor="MainRuntime", sections=None, executor_name=None, **options):
        path = write(tmp_path, networks, executor=executor, sections=sections)
        return nnconv.load(path, executor=executor_name, **options)

    return load


@pytest.fixture
def trained(load, tmp_path):
    """Loads a project with random weights of the given shapes, which must be exactly its parameters."""

    def trained(networks, shapes, **options):
        weights = {name: noise(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items(), 1)}
        weights |= {name: abs(value) + 0.5 for name, value in weights.items() if name.endswith("/var")}
        model = load(networks, weights=write_weights(tmp_path / "weights.h5", weights), **options)
        assert {name: value.shape for name, value in model.parameters.items()} == shapes
        return model, *weights.values()

    return trained


@pytest.fixture
def problems(load):
    """The problems for which a project is refused."""

    def problems(networks, **options):
        with pytest.raises(nnconv.Error) as caught:
            load(networks, **options)
        return list(getattr(caught.value, "problems", [str(caught.value)]))

    return problems
