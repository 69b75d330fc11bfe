"""The costs of the activations that the layer reference lacks."""

import pytest

from nnconv.ir import Costs
from tests.console.projects import data, layer

PER_ELEMENT = {
    "ReLU6": Costs(condition=2),
    "HardTanh": Costs(condition=2),
    "HardSigmoid": Costs(add=1, multiply=1, condition=2),
    "LogSigmoid": Costs(add=1, exp=2),
    "SoftPlus": Costs(add=1, exp=2),
    "SoftSign": Costs(add=1, division=1, condition=1),
    "TanhShrink": Costs(add=3, division=1, exp=1),
    "GELU": Costs(add=4, multiply=6, division=1, exp=1),
    "Mish": Costs(add=3, multiply=1, division=1, exp=3),
    "Sinc": Costs(division=1, exp=1, condition=1),
    "LogSoftmax": Costs(add=1, division=1, exp=1),
}


@pytest.mark.parametrize("kind", PER_ELEMENT)
def test_an_activation_costs_its_formula(load, kind):
    assert load([data(5), layer("y", kind, "x")]).layers[-1].costs == PER_ELEMENT[kind] * 5
