"""Running a project's model, and formulas that several layers share."""

import numpy as np

import nnconv


def outputs(model, **inputs):
    return nnconv.Session(model, device="cpu").run({name: np.float32(value) for name, value in inputs.items()})


def output(model, **inputs):
    (only,) = outputs(model, **inputs).values()
    return only


def close(got, want):
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def standardised(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
