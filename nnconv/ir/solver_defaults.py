"""The console's default rate and settings for each solver, under NNabla's names."""

from collections.abc import Mapping

_MOMENTUM = {"momentum": 0.9}
_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
_BOUNDS = {**_ADAM, "final_lr": 0.1, "gamma": 0.001}

SOLVER_DEFAULTS: Mapping[str, tuple[float, Mapping[str, float]]] = {
    "Sgd": (0.01, {}),
    "Momentum": (0.01, _MOMENTUM),
    "Nesterov": (0.01, _MOMENTUM),
    "SgdW": (0.001, _MOMENTUM),
    "Lars": (0.001, {**_MOMENTUM, "coefficient": 0.001, "eps": 1e-6}),
    "Adagrad": (0.01, {"eps": 1e-8}),
    "Adadelta": (1.0, {"decay": 0.95, "eps": 1e-6}),
    "RMSprop": (0.001, {"decay": 0.9, "eps": 1e-8}),
    "Adam": (0.001, _ADAM),
    "AdamW": (0.001, _ADAM),
    "Adamax": (0.002, _ADAM),
    "AMSGRAD": (0.001, _ADAM),
    "AdaBound": (0.001, _BOUNDS),
    "AMSBound": (0.001, _BOUNDS),
    "AdaBelief": (0.001, _ADAM),
}
"""The settings are those that the solver cannot do without, in the order in which a project stores them."""
