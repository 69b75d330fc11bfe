"""The Chain op: its kernel and its portable form against the layers that it replaces."""

from contextlib import suppress

import numpy as np
import onnx
import pytest

from nnconv.errors import ShapeError
from nnconv.exporters.onnx import export_graph
from nnconv.exporters.onnx.protos import attribute
from nnconv.ir import BATCH, Graph, Input
from nnconv.ops.chain import Chain, SignConv
from nnconv.ops.layout import Reshape, concat, narrow, reshape
from nnconv.ops.pooling import MaxPool
from nnconv.ops.unary import Unary
from nnconv.passes.chains import join_cpu_chains
from nnconv.passes.expansion import expand

from . import chains
from .chains import EXACT, NETS, assert_agrees, build, conv, evaluate, joined_always, pool, random_layer, relu, samples
from .forms import build_info, native_session, stock_session

every_width = pytest.mark.parametrize("kernels", ["baseline", "avx2", "avx512"])


@pytest.fixture
def lanes(kernels, monkeypatch):
    monkeypatch.setenv("NNCONV_CPU_KERNELS", kernels)
    return build_info()["lanes"] or pytest.skip(f"this processor has no {kernels}")


def start(graph, kernels, lanes, threads=2):
    joined = joined_always(graph, lanes, threads)
    assert [type(node.op) for node in joined.nodes] == [Chain], joined.nodes
    session = native_session(export_graph(joined, "chain").serialize(), kernels)
    return lambda x: session.run(None, {"x": x})[0]


@every_width
@pytest.mark.parametrize("name", NETS)
def test_the_kernel_matches_the_layers(name, kernels, lanes):
    graph = build(NETS[name])
    run = start(graph, kernels, lanes)
    assert run(samples(graph, 0)).shape == (0, *graph.outputs["y"].shape[1:])
    for batch in (1, 13):
        x = samples(graph, batch)
        assert_agrees(name, run(x), evaluate(graph, x))


@pytest.mark.parametrize("name", NETS)
def test_the_portable_form_matches_the_layers(name):
    graph = build(NETS[name])
    body, x = body_of(name), samples(graph, 3)
    portable = stock_session(export_graph(expand(body), "chain", inline=True).serialize())
    assert_agrees(name, portable.run(None, {"x": x.reshape(3, *body.inputs[0].shape[1:])})[0], evaluate(graph, x))


@every_width
@pytest.mark.parametrize("name", ["cifar", "deep-and-wide", "many-pixels", "local", "signs-deep", "towers", "lstm"])
def test_no_bit_depends_on_the_batch_or_the_threads(name, kernels, lanes):
    graph = build(NETS[name])
    x = samples(graph, 200 if name == "signs-deep" else 20)
    alone = start(graph, kernels, lanes, threads=1)
    expected = np.concatenate([alone(sample[None]) for sample in x])
    for threads in (1, 3, 256):
        np.testing.assert_array_equal(start(graph, kernels, lanes, threads)(x), expected)


@every_width
@pytest.mark.parametrize("name", ["cifar", "odd-sizes", "depthwise", "channel-norms", "pyramid", "signs", "inception"])
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_value_that_is_not_finite_reaches_only_its_own_windows(name, special, kernels, lanes):
    graph = build(NETS[name])
    x = samples(graph, 3)
    x[1, 1, 2, 1] = special
    assert_agrees(name, start(graph, kernels, lanes)(x), evaluate(graph, x))


@every_width
@pytest.mark.parametrize("kind", ["tanh", "sigmoid"])
def test_smooth_neurons_hold_over_the_whole_range(kind, kernels, lanes):
    sizes = np.concatenate([np.exp2(np.linspace(-100, 100, 999)), np.linspace(0, 3, 3000), np.linspace(3, 99, 999)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32).reshape(1, 1, 1, -1)
    graph = build([x.shape[1:], conv(1, (1, 1), weights=lambda *shape: np.ones(shape), bias=None), Unary(kind)])
    np.testing.assert_allclose(start(graph, kernels, lanes)(x), evaluate(graph, x), 3e-7, 2e-38)


def assert_all_agree(graph, joined, x):
    actual = native_session(export_graph(joined, "net").serialize()).run(None, {"x": x})
    for name, got in zip(graph.outputs, actual, strict=True):
        assert_agrees("rounded", got, evaluate(graph, x, name))


@pytest.mark.parametrize("seed", range(60))
def test_random_chains(seed):
    random = np.random.default_rng(seed)
    y = x = Input((BATCH, *random.integers(1, 20, 3).tolist()), "x")
    y = relu(y) if seed % 2 else conv(3, (1, 1))(y)
    for _ in range(5):
        with suppress(ShapeError, ValueError):  # a window does not fit
            y = random_layer(random, y)
    graph = Graph((x,), {"y": y})
    run, x = start(graph, "", build_info()["lanes"], threads=3), samples(graph, seed % 7 + 1)
    assert_agrees("random", run(x), evaluate(graph, x))


def random_branch(random, values):
    """A layer on any of the earlier values, perhaps with another that fits."""
    x = values[-1 - int(random.exponential(2)) % len(values)]
    other = [y for y in values if y.shape[2:] == x.shape[2:]][random.integers(2) - 1]
    alike = [y for y in values if y.shape == x.shape][random.integers(2) - 1]
    axis = int(random.integers(1, 4))
    start, stop = sorted(random.integers(x.shape[axis] + 1, size=2).tolist())
    choices = [
        *[lambda: random_layer(random, x)] * 4,
        *(lambda: x + alike, lambda: alike - x, lambda: x * Unary("tanh")(alike), lambda: 1 - x, lambda: relu(x)),
        *(lambda: concat([x, other], 1), lambda: concat([alike, x], axis), lambda: narrow(x, axis, start, stop)),
        lambda: reshape(x, (BATCH, *random.permutation(x.shape[1:]).tolist())),
        lambda: reshape(x, (BATCH, int(np.prod(x.shape[1:])), 1, 1)),
        lambda: Unary("sin")(x),
    ]
    return choices[random.integers(len(choices))]()


@pytest.mark.parametrize("seed", range(100))
def test_random_graphs(seed):
    random = np.random.default_rng(seed)
    values = [x := Input((BATCH, *random.integers(1, 12, 3).tolist()), "x")]
    while len(values) < 14:
        with suppress(ShapeError, ValueError):  # a window does not fit
            if np.prod((y := random_branch(random, values)).shape[1:]) < 4000 and y not in values:
                values.append(y)
    graph = Graph((x,), {f"y{index}": values[index] for index in {13, *random.integers(1, 14, 3).tolist()}})
    assert_all_agree(graph, joined_always(graph, build_info()["lanes"], seed % 3 + 1), samples(graph, seed % 4 + 1))


def body_of(name):
    (node,) = joined_always(build(NETS[name]), 8, 1).nodes
    return node.op.body


@pytest.mark.parametrize("name", [name for name in EXACT if name != "quantised"])
def test_only_binary_weights_are_packed(name):
    assert any(isinstance(node.op, SignConv) for node in body_of(name).nodes) == (name != "signs-with-real-weights")


def exported(name):
    file = export_graph(joined_always(build(NETS[name]), 8, 1), "chain")
    (node,) = file.proto.graph.node
    return {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}


def test_a_blur_computes_only_the_pixels_that_nailbed_keeps():
    attributes = exported("pyramid")
    assert [attributes[f"{i}.image_shape"] for i in (1, 2, 3)] == [[3, 17, 8], [3, 8, 8], [16, 8, 8]]


def test_an_unrolled_loop_holds_its_weights_once():
    attributes = exported("lstm")
    products = [key.removesuffix("kind") for key, value in attributes.items() if value == b"Conv"]
    assert len(products) == 20 and len({attributes[f"{stage}constants"] for stage in products}) == 1


@pytest.mark.parametrize("name", ["cifar", "local", "towers", "residual", "lstm", "signs"])
def test_what_is_taken_whole(name):
    assert [type(node.op) for node in join_cpu_chains(build(NETS[name]), 8, 1).nodes] == [Chain]


@pytest.mark.parametrize(("last", "steps"), [(relu, 2), (chains.BinaryTanh(), 5)])
def test_a_batch_norm_joins_the_weights_unless_a_quantiser_follows(last, steps):
    (node,) = joined_always(build([(3, 4, 4), conv(8, (3, 3)), chains.batch_norm, last]), 8, 1).nodes
    assert sum(not isinstance(inner.op, Reshape) for inner in node.op.body.nodes) == 1 + steps


def test_a_layer_that_no_chain_takes_runs_between_two():
    x = Input((BATCH, 3, 8, 8), "x")
    middle = chains.norm("channels", 3)(conv(8, (3, 3))(x))
    y = pool(MaxPool, 2, 2)(chains.norm("pixels", 3)(Unary("sin")(middle) + relu(middle)))
    graph = Graph((x,), {"middle": middle, "y": y})
    joined = join_cpu_chains(graph, build_info()["lanes"], 1)
    assert [type(node.op).__name__ for node in joined.nodes] == ["Chain", "Unary", "Binary", "Chain"]
    assert_all_agree(graph, joined, samples(graph, 2))


@pytest.mark.parametrize(
    "net",
    [
        [(3, 4, 4), conv(8, (3, 3), weights=lambda *shape: np.full(shape, np.inf)), pool(MaxPool, 2, 2)],
        [(8, 4, 4), conv(8, (3, 3), groups=2), pool(MaxPool, 2, 2)],
        [(8, 4, 4), conv(8, (3, 3), groups=8), conv(8, (1, 1))],
        [(1, 4, 4), conv(2, (3, 3)), relu],
        [(20,), chains.dense(30), relu],
        [(256, 4, 4), conv(256, (3, 3)), pool(MaxPool, 2, 2)],
        [(3, 4, 4), Unary("sin"), conv(8, (3, 3)), relu],
    ],
    ids=["infinite-weights", "narrow-groups", "depthwise", "few-filters", "dense", "large", "partial"],
)
def test_what_is_left_to_onnxruntime(net):
    graph = build(net)
    assert join_cpu_chains(graph, 8, 1) is graph


@pytest.mark.parametrize(
    ("net", "changes", "message"),
    [
        ("cifar", {"lanes": 3}, "attribute lanes is not that|attribute .*constants must lie"),
        ("cifar", {"stages": 99}, r"attribute \d+\.kind is missing"),
        ("cifar", {"stages": 2}, "outputs are not those of its stages"),
        ("cifar", {"threads": 0}, "attribute threads must lie between"),
        ("cifar", {"1.kind": "Cosh"}, "no stage of the kind 'Cosh'"),
        ("cifar", {"1.0.kind": "Cosh"}, "no step of the kind 'Cosh'"),
        ("cifar", {"0.strides": [0, 1]}, r"attribute 0\.strides must lie between"),
        ("cifar", {"0.groups": 2}, "cannot become"),
        ("cifar", {"0.kernel_shape": [2**20, 2**20]}, "a filter is too large"),
        ("cifar", {"0.image_shape": [2**20, 2**20, 2**20]}, "an image is too large"),
        ("cifar", {"0.kernel_shape": [700, 7]}, "the constants are too few"),
        ("cifar", {"0.constants": 2**30}, r"attribute 0\.constants must lie between"),
        ("cifar", {"constant_floats": 2**30}, "the constants must have shape"),
        ("cifar", {"0.input_shape": [3, 12, 13]}, "cannot read its source as images of shape"),
        ("cifar", {"0.input_shape": [3, 12, 13], "input_floats": 468}, "each sample must have 468 elements"),
        ("cifar", {"1.source": 1}, "cannot read the stage 1"),
        ("cifar", {"1.source": -1}, "cannot read its source"),
        ("cifar", {"6.output_shape": [11]}, "cannot become"),
        ("signs", {"2.source": 0}, "cannot read the stage 0"),
        ("lstm", {"0.pieces": [-1, 175, 9]}, "a piece does not fit"),
        ("lstm", {"0.pieces": [-1, 0, 170]}, "a piece does not fit"),
        ("lstm", {"0.pieces": [5, 0, 1]}, "cannot read the stage 5"),
    ],
)
def test_the_kernel_checks_its_attributes(net, changes, message):
    graph = build(NETS[net])
    file = export_graph(joined_always(graph, build_info()["lanes"], 1), "chain")
    for given in file.proto.graph.node[0].attribute:
        if given.name in changes:
            given.CopyFrom(attribute(given.name, changes[given.name]))
    with pytest.raises(Exception, match=message):
        native_session(file.serialize()).run(None, {"x": samples(graph, 1)})
