"""Small nets of the layers that a chain takes."""

from unittest import mock

import numpy as np

from nnconv.ir import BATCH, Constant, Graph, Input, constant
from nnconv.ir.shape import resolve
from nnconv.ops.batch_norm import BatchNorm
from nnconv.ops.convolution import Conv
from nnconv.ops.layout import Broadcast, concat, flatten, flip, narrow, reshape, stack
from nnconv.ops.linear import Dense
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.pooling import AveragePool, MaxPool, SumPool
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh, FixedPointQuantize, Pow2Quantize
from nnconv.ops.reduction import Softmax
from nnconv.ops.response_norm import ResponseNorm
from nnconv.ops.unary import Clip, LeakyRelu, Unary
from nnconv.ops.window import Window
from nnconv.passes.chains import join_cpu_chains

relu = Unary("relu")


def normal(*shape, deviation=1.0):
    return np.random.default_rng(shape).standard_normal(shape, np.float32) * np.float32(deviation)


def whole(*shape):
    return np.rint(normal(*shape, deviation=2))


def signs(*shape):
    return np.where(normal(*shape) > 0, np.float32(1), np.float32(-1))


def filters(*shape):
    return normal(*shape, deviation=np.prod(shape[1:]) ** -0.5)


def conv(maps, kernel, strides=(1, 1), pads=(0, 0, 0, 0), dilations=(), groups=1, weights=filters, bias=normal):
    op = Conv(Window(kernel, strides, pads, dilations), groups)
    return lambda x: op(x, weights(maps, x.shape[1] // groups, *kernel), *([bias(maps)] if bias else []))


def dense(outputs, weights=filters, bias=normal):
    return lambda x: Dense()(flatten(x), weights(outputs, flatten(x).shape[1]).T, bias(outputs))


def local(maps, kernel, strides=(1, 1), pads=(0, 0, 0, 0), groups=1):
    def layer(x):
        outputs = [(x.shape[2 + i] + pads[i] + pads[2 + i] - kernel[i]) // strides[i] + 1 for i in (0, 1)]
        w = normal(*outputs, x.shape[1] // groups, *kernel, maps, deviation=0.2)
        return LocalConv(strides, pads, groups)(x, w) + normal(maps, *outputs)

    return layer


def pool(kind, size, stride, pads=(0, 0, 0, 0)):
    return kind(Window((size, size), (stride, stride), pads))


def blur(x):
    for kernel in ((1, 5), (5, 1)):
        x = conv(x.shape[1], kernel, pads=(kernel[0] // 2, kernel[1] // 2) * 2, groups=x.shape[1], bias=None)(x)
    return x


def batch_norm(x):
    gamma, beta, mean, spread = normal(4, x.shape[1])
    return BatchNorm(1e-5)(x, gamma, beta, mean, spread**2 + 0.5)


def norm(window, size, power=0.75):
    return ResponseNorm(window, size, 0.1, power, 2.0)


SAME3, SAME5, ROUNDED_UP = (1, 1, 1, 1), (2, 2, 2, 2), (0, 0, 1, 1)


def towers(x):
    small = Nailbed(1, 2)(blur(x))
    return concat([flatten(pool(MaxPool, 2, 2)(relu(conv(5, (3, 3))(level)))) for level in (x, small)], 1)


def inception(x):
    joined = concat([conv(3, (1, 1))(x), relu(x), pool(MaxPool, 3, 1, SAME3)(x), x], 1)
    return narrow(joined, 1, 2, 14) * Unary("tanh")(narrow(joined, 1, 5, 17))


def residual(x):
    return relu(conv(x.shape[1], (3, 3), pads=SAME3)(relu(x) - x) + x) / (x * x + 1)


def lstm(x):
    """Over the rows of an image, last to first, with the shapes that the console gives them."""
    w, bias, rows = constant(filters(4 * 11, x.shape[3] + 11).T), constant(normal(4 * 11)), flip(x, [2])
    h, c, states = Broadcast((BATCH, 1, 11))(0.0), Broadcast((BATCH, 1, 11))(normal(11)), []
    for step in range(x.shape[2]):
        row = reshape(narrow(rows, 2, step, step + 1), (BATCH, 1, x.shape[3]))
        sums = reshape(Dense()(flatten(concat([row, h], 2)), w, bias), (BATCH, 4, 11))
        keep, show, new = (Unary(kind)(narrow(sums, 1, i, i + 1)) for i, kind in enumerate(("sigmoid", "tanh", "tanh")))
        c = keep * c + (1 - keep) * new
        states.append(h := show * Unary("tanh")(c))
    return stack(states, 2)


ROUNDED = {
    "cifar": [
        (3, 12, 12),
        *(conv(32, (5, 5), pads=SAME5), relu, pool(MaxPool, 3, 2, ROUNDED_UP), norm("pixels", 3)),
        *(conv(40, (5, 5), pads=SAME5), relu, pool(AveragePool, 3, 2, ROUNDED_UP), dense(10)),
    ],
    "odd-sizes": [(9, 7, 11), conv(19, (2, 3), (2, 1), (0, 1, 2, 0)), conv(1, (1, 1)), conv(7, (3, 2), pads=SAME3)],
    "dilated": [(2, 11, 9), conv(17, (3, 2), (1, 2), (3, 1, 2, 4), (2, 3)), LeakyRelu(0.1)],
    "only-padding": [(8, 3, 3), conv(5, (2, 2), (2, 2), (5, 4, 6, 7)), pool(SumPool, 2, 3, (3, 0, 0, 4))],
    "grouped": [(6, 5, 5), conv(32, (3, 3), groups=2), conv(48, (2, 2), pads=SAME3, groups=1), Clip(-0.5, 0.25)],
    "deep-and-wide": [(70, 4, 4), conv(300, (3, 3), pads=SAME3), batch_norm, Unary("tanh"), dense(130), batch_norm],
    "many-pixels": [(1, 40, 131), conv(4, (3, 3)), Unary("abs"), pool(MaxPool, 2, 1), Unary("sigmoid")],
    "depthwise": [(21, 6, 7), conv(21, (3, 3), (2, 2), SAME3, groups=21), relu, conv(8, (1, 1))],
    "local": [(4, 5, 6), local(20, (3, 3), pads=SAME3), relu, local(32, (2, 2), (2, 2), (0, 1, -1, 0), groups=2)],
    "channel-norms": [
        (13, 3, 6),
        norm("channels", 4, 0.6),
        conv(16, (1, 1)),
        norm("channels", 5),
        norm("channels", 99),
    ],
    "pixel-norms": [(5, 6, 4), norm("pixels", 4, 0.5), pool(MaxPool, 1, 1), norm("pixels", 5), norm("pixels", 1)],
    "pyramid": [(3, 17, 16), blur, Nailbed(1, 2), conv(16, (3, 3), pads=SAME3), blur, relu, Nailbed(3, 3)],
    "nails-after-others": [(3, 19, 19), Nailbed(0, 2), local(4, (2, 2)), Nailbed(1, 2), Nailbed(1, 2)],
    "nails-after-pool": [(3, 15, 15), conv(5, (3, 3)), pool(MaxPool, 3, 1, SAME3), Nailbed(2, 2)],
    "operands": [(3, 4, 5), conv(6, (1, 2)), lambda x: (2 * x - normal(4)) / 3, flatten, lambda x: x + normal(1, 96)],
    "towers": [(3, 14, 13), towers, dense(11), Softmax(1)],
    "inception": [(5, 4, 6), conv(6, (2, 2)), inception, Softmax(1)],
    "residual": [(9, 5, 4), residual, residual],
    "few-channels": [(2, 5, 4), residual, lambda x: concat([x, x], 3)],
    "lstm": [(1, 20, 9), lstm],
    "last-state": [(1, 20, 9), lstm, lambda x: narrow(x, 2, 19, 20), dense(3)],
    "reshaped": [
        (40,),
        dense(120),
        lambda x: reshape(x, (BATCH, 10, 3, 4)),
        conv(6, (2, 2)),
        relu,
        lambda x: reshape(x, (BATCH, 2, 6, 3)),
        lambda x: conv(2, (1, 1))(x) + relu(x),
    ],
}
"""The shape of a sample, then the layers."""

EXACT = {
    "signs": [(37, 6, 7), BinaryTanh(), conv(21, (3, 3), (1, 2), SAME3, weights=signs, bias=None)],
    "signs-only-padding": [(3, 2, 2), BinaryTanh(), conv(9, (2, 2), (2, 2), (4, 4, 3, 3), weights=signs, bias=whole)],
    "signs-deep": [(2100,), BinaryTanh(), dense(75, signs, whole), BinaryTanh(), dense(3, signs, whole)],
    "signs-all-different": [(2048,), Unary("abs"), BinaryTanh(), dense(16, lambda *shape: -np.ones(shape), whole)],
    "signs-pooled": [(16, 8, 8), BinaryTanh(), pool(MaxPool, 2, 2), dense(17, signs, whole)],
    "signs-scaled": [
        (20, 4, 4),
        BinaryTanh(),
        conv(8, (3, 3), weights=lambda *s: signs(*s) * whole(8, 1, 1, 1), bias=whole),
    ],
    "bits": [(18, 5, 5), BinarySigmoid(), conv(33, (3, 3), pads=(2, 1, 0, 1), weights=signs, bias=whole)],
    "signs-with-real-weights": [(18, 5, 5), BinaryTanh(), conv(8, (3, 3), pads=SAME3, weights=whole, bias=whole)],
    "quantised": [
        (3, 8, 8),
        *(FixedPointQuantize(True, 6, 0.125, False), conv(12, (3, 3), weights=whole, bias=whole)),
        *(Pow2Quantize(True, True, 5, 4, False), pool(SumPool, 2, 2), dense(9, whole, whole), BinarySigmoid()),
    ],
}
"""Every sum in these is exact in float32."""

NETS = ROUNDED | EXACT


def build(net):
    y = x = Input((BATCH, *net[0]), "x")
    for layer in net[1:]:
        y = layer(y)
    return Graph((x,), {"y": y})


def samples(graph, batch):
    return normal(*resolve(graph.inputs[0].shape, batch), deviation=1.5)


def evaluate(graph, x, output="y"):
    """In NumPy and float64."""
    arrays = {graph.inputs[0]: x.astype(np.float64)}
    with np.errstate(all="ignore"):
        for node in graph.nodes:
            inputs = (v.array.astype(np.float64) if isinstance(v, Constant) else arrays[v] for v in node.inputs)
            arrays[node.output] = node.op.evaluate(*inputs)
            if isinstance(node.op, Broadcast):
                arrays[node.output] = np.broadcast_to(arrays[node.output], resolve(node.output.shape, len(x)))
    return arrays[graph.outputs[output]]


def joined_always(graph, lanes, threads):
    with mock.patch("nnconv.passes.chains.cpu.pays", return_value=True):
        return join_cpu_chains(graph, lanes, threads)


def assert_agrees(name, actual, expected):
    assert actual.shape == expected.shape
    if name in EXACT:
        return np.testing.assert_array_equal(actual, expected)
    np.testing.assert_allclose(actual, expected, 5e-6, 2e-6 * np.abs(expected[np.isfinite(expected)]).max(initial=0))


def random_layer(random, x):
    def pair(low, high):
        return tuple(random.integers(low, high + 1, 2).tolist())

    kernel, strides, (maps, size) = pair(1, 4), pair(1, 2), (int(random.integers(1, 40)), int(random.integers(1, 6)))
    pads = tuple(int(random.integers(k)) for k in kernel * 2)
    window = Window(kernel, strides, pads)
    choices = [
        conv(maps, kernel, strides, (*pair(0, 3), *pair(0, 3)), pair(1, 2)),
        conv(x.shape[1], kernel, strides, pads, pair(1, 2), groups=x.shape[1]),
        local(maps, kernel, strides, pads),
        *(kind(window) for kind in (MaxPool, SumPool, AveragePool)),
        *(norm(kind, size) for kind in ("channels", "pixels")),
        *[Nailbed(size // 2, strides[0] + 1)] * 2,
        *(relu, batch_norm, blur, lambda x: x * normal(*x.shape[2:])),
    ]
    return choices[random.integers(len(choices))](x)
