"""Layers and corners that no recorded net has, against their formulas."""

import numpy as np
import pytest

import nnconv
from tests.convnet.support import DATA, apply_layers, write_net
from tests.support import noise

X = noise(3, 4, 6, 6)
FLAT = X.reshape(3, -1)
BLOCKS = X.reshape(3, 4, 3, 2, 3, 2).transpose(0, 1, 2, 4, 3, 5).reshape(3, 4, 3, 3, 4)
POOL = "[y] type=pool inputs=data channels=4 sizeX=2 stride=2 "
TWICE = "[b] type=neuron inputs=data neuron=linear[2,0]\n"

FORMULAS = {
    "maxabs": (POOL + "pool=maxabs", None, np.take_along_axis(BLOCKS, np.abs(BLOCKS).argmax(-1)[..., None], -1)),
    "sum pool": (POOL + "pool=avg sum=true", None, BLOCKS.sum(-1)),
    "max beyond the image": (
        POOL + "pool=max start=-2 outputsX=6",
        None,
        np.pad(BLOCKS.max(-1), [(0, 0), (0, 0), (1, 2), (1, 2)], constant_values=-2e38),
    ),
    "avg beyond the image": (
        POOL + "pool=avg outputsX=4",
        None,
        np.pad(BLOCKS.mean(-1), [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan),
    ),
    "stride above size": (POOL + "pool=max sizeX=1 stride=5", None, X[:, :, ::5, ::5]),
    "cmpool": (
        "[y] type=cmpool pool=max inputs=data channels=4 size=3 stride=2 start=-1 outputs=3",
        None,
        np.stack([X[:, :2].max(1), X[:, 1:4].max(1), X[:, 3]], 1),
    ),
    "crop": ("[y] type=crop inputs=data channels=4 startX=1 startY=2 sizeX=3", None, X[:, :, 2:5, 1:4]),
    "crop's startY": ("[y] type=crop inputs=data channels=4 startX=1 sizeX=3", None, X[:, :, 1:4, 1:4]),
    "href": ("[y] type=href inputs=data channels=4", None, X[..., ::-1]),
    "concat": (TWICE + "[y] type=concat inputs=b,data", None, np.concatenate([2 * X, X], 1)),
    "pass of unlike maps": (
        POOL.replace("[y]", "[p]") + "pool=max\n[y] type=pass inputs=p,data",
        None,
        np.concatenate([BLOCKS.max(-1).reshape(3, -1), FLAT], 1),
    ),
    "dropout": ("[y] type=dropout inputs=data", None, X),
    "dropout2": ("[y] type=dropout2 inputs=data", "[y] keep=0.8", 0.8 * X),
    "dropout2's default": ("[y] type=dropout2 inputs=data", "[y] enable=false", 0.5 * X),
    "hs": ("[y] type=hs inputs=data keep=0.25", None, 0.25 * X),
    "coeffs in the parameter file": (TWICE + "[y] type=eltsum inputs=data,b", "[y] coeffs=3,-1", X),
    "log": ("[y] type=neuron inputs=data neuron=log[9]", None, np.log(9 + X)),
    "drelu": ("[y] type=neuron inputs=data neuron=drelu[2]", None, X - 2 * np.tanh(X / 2)),
    "minDiv": (
        "[y] type=cmrnorm inputs=data channels=4 size=4 blocked=true",
        "[y] scale=2 pow=0.75 minDiv=3",
        X * (3 + 0.5 * (X**2).sum(1, keepdims=True)) ** -0.75,
    ),
    "rscale at test time": (
        "[y] type=rscale inputs=data channels=4 maxScale=2 tgtSize=3",
        None,
        X[:, :, ::2, ::2],
    ),
}


@pytest.mark.parametrize("case", FORMULAS)
def test_formula(case, tmp_path):
    layers, params, expected = FORMULAS[case]
    y, _ = apply_layers(tmp_path, layers, X, params)
    np.testing.assert_allclose(y.reshape(3, -1), expected.reshape(3, -1), rtol=1e-5, atol=1e-6)


def test_split_fc(tmp_path):
    y, model = apply_layers(tmp_path, "[y] type=sfc inputs=data outputs=5 parts=3 initW=1 initB=2", X)
    blocks = zip(np.split(FLAT, 3, 1), np.split(model.parameters["y/weights0"], 3), strict=True)
    np.testing.assert_allclose(y, np.concatenate([x @ w for x, w in blocks], 1) + 2, atol=1e-4)


def test_modules_x_and_one_value_for_several_inputs(tmp_path):
    layers = "[y] type=conv inputs=data,data channels=4 filters=1 filterSize=1 modulesX=7 initW=1 sumWidth=4"
    y, model = apply_layers(tmp_path, layers, X)
    weights = (model.parameters["y/weights0"] + model.parameters["y/weights1"]).ravel()
    expected = np.pad(np.einsum("nchw,c->nhw", X, weights), [(0, 0), (0, 1), (0, 1)])
    np.testing.assert_allclose(y[:, 0], expected, atol=1e-5)


def test_data_layer_selects_features(tmp_path):
    path = write_net(tmp_path, "[data] type=data dataIdx=0 start=2 end=5\n[y] type=neuron inputs=data neuron=abs")
    y = nnconv.Session(path, input_shapes={"data": [144]}).run({"data": FLAT})["y"]
    np.testing.assert_array_equal(y, np.abs(FLAT[:, 2:5]))


@pytest.mark.parametrize("cost", ["cost.crossent", "cost.bce", "cost.dce"])
def test_costs_with_a_target_vector(cost, tmp_path):
    squash = "type=softmax" if cost == "cost.crossent" else "type=neuron neuron=logistic"
    definition = f"{DATA}[t] type=data dataIdx=2\n[p] {squash} inputs=data\n[cost] type={cost} inputs=t,p"
    model = nnconv.load(write_net(tmp_path, definition, "[cost] coeff=1 posWeight=3"), input_shapes={"data": [144]})
    t = np.abs(np.tanh(noise(3, 144, seed=1)))
    if cost == "cost.crossent":
        expected = -t * np.log(np.exp(FLAT) / np.exp(FLAT).sum(1, keepdims=True))
    else:
        p = 1 / (1 + np.exp(-FLAT))
        expected = -3 * t * np.log(p) - (1 - t) * np.log(1 - p)
    got = nnconv.Session(nnconv.Model("cost", model.plan.monitors[0].graph, {})).run({"data": FLAT, "t": t})
    np.testing.assert_allclose(got["cost"], expected.sum(1).mean(), rtol=1e-5)


def test_top_k_error_shares_ties(tmp_path):
    definition = DATA + "[l] type=data dataIdx=1\n[p] type=softmax inputs=data\n[c] type=cost.logreg inputs=l,p"
    model = nnconv.load(write_net(tmp_path, definition, "[c] coeff=1 topk=2"), input_shapes={"data": [4]})
    session = nnconv.Session(nnconv.Model("cost", model.plan.monitors[0].graph, {}))
    got = session.run({"data": [[1, 1, 1, 1], [3, 2, 1, 0]], "l": [0, 1]})
    assert (got["c/error"], got["c/top2_error"]) == ((0.75 + 1) / 2, (0.5 + 0) / 2)


def test_rscale_in_training_draws_scales_and_crops_inside_the_image(tmp_path):
    layers = "[y] type=rscale inputs=data channels=1 maxScale=2 tgtSize=4\n[c] type=cost.sum2 inputs=y"
    model = nnconv.load(write_net(tmp_path, DATA + layers, "[c] coeff=1"), input_shapes={"data": [1, 8, 8]})
    session = nnconv.Session(nnconv.Model("cost", model.plan.optimizers[0].objective.graph, {}))
    constant = [session.run({"data": np.ones((1, 64))})["c"] for _ in range(20)]
    ramp = [float(session.run({"data": np.arange(64)[None]})["c"]) for _ in range(20)]
    np.testing.assert_allclose(constant, 16, rtol=1e-5)
    assert len(set(ramp)) > 3
