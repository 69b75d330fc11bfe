"""The nets of tests/native/chains.py as models."""

from nnconv.ir import Model
from tests.native.chains import build


def model_of(net):
    return Model("net", build(net), {})
