"""Standard, quantised and recurrent nets as .nnp files."""

from pathlib import Path

from nets.nnp import Net

LSTM_STEPS, LSTM_INPUTS, LSTM_UNITS = 28, 28, 128


def lenet(path: Path) -> Path:
    net = Net(1, 28, 28)
    x = net.input
    for _ in range(2):
        x = net.layer("ReLU", net.pool("MaxPooling", net.convolution(x, 16, 5, bias=True), 2, 2))
    return net.save(net.layer("Softmax", net.affine(net.layer("ReLU", net.affine(x, 50)), 10), axis=1), path)


def resnet50(path: Path) -> Path:
    net = Net(3, 224, 224)
    x = net.pool("MaxPooling", net.layer("ReLU", net.normalize(net.convolution(net.input, 64, 7, 2, 3))), 3, 2, 1)
    for maps, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and maps > 64 else 1
            y = net.layer("ReLU", net.normalize(net.convolution(x, maps, 1)))
            y = net.layer("ReLU", net.normalize(net.convolution(y, maps, 3, stride, 1)))
            y = net.normalize(net.convolution(y, 4 * maps, 1))
            shortcut = x if block else net.normalize(net.convolution(x, 4 * maps, 1, stride))
            x = net.layer("ReLU", net.layer("Add2", y, shortcut))
    return net.save(net.affine(net.pool("AveragePooling", x, 7, 7, including_pad=True), 1000), path)


def chain(path: Path, layers: int) -> Path:
    """Small residual blocks of four layers each."""
    net = Net(4, 8, 8)
    x = net.input
    for _ in range(layers // 4):
        x = net.layer("Add2", x, net.layer("ReLU", net.normalize(net.convolution(x, 4, 3, pad=1))))
    return net.save(x, path)


def _binarized(net: Net, x: str) -> str:
    return net.layer("BinaryTanh", net.normalize(x))


def binary_lenet(path: Path) -> Path:
    net = Net(1, 28, 28)
    x = net.input
    for _ in range(2):
        x = _binarized(net, net.pool("MaxPooling", net.convolution(x, 64, 5, weights="binary"), 2, 2))
    x = _binarized(net, net.affine(x, 512, weights="binary"))
    return net.save(net.layer("Softmax", net.normalize(net.affine(x, 10, weights="binary")), axis=1), path)


def binary_mlp(path: Path) -> Path:
    net = Net(1, 28, 28)
    x = net.input
    for _ in range(3):
        x = _binarized(net, net.affine(x, 2048, weights="binary"))
    return net.save(net.layer("Softmax", net.normalize(net.affine(x, 10, weights="binary")), axis=1), path)


def binary_convolution(path: Path) -> Path:
    net = Net(128, 16, 16)
    return net.save(net.convolution(net.layer("BinaryTanh", net.input), 128, 3, pad=1, weights="binary"), path)


def binary_affine(path: Path) -> Path:
    net = Net(2048)
    return net.save(net.affine(net.layer("BinaryTanh", net.input), 2048, weights="binary"), path)


def pow2_lenet(path: Path) -> Path:
    """Weights and activations are powers of two."""
    net = Net(1, 28, 28)

    def quantized(x: str) -> str:
        return net.layer("Pow2Quantize", x, sign=False, with_zero=True, n=4, m=2)

    x = net.input
    for maps in (32, 64):
        x = net.layer("ReLU", net.convolution(quantized(x), maps, 5, bias=True, weights="pow2"))
        x = net.pool("MaxPooling", x, 2, 2)
    x = net.layer("ReLU", net.affine(quantized(x), 256, weights="pow2"))
    return net.save(net.layer("Softmax", net.affine(quantized(x), 10, weights="pow2"), axis=1), path)


def lstm(path: Path) -> Path:
    """Reads an image row by row. The loop is unrolled, as in every file that NNabla writes."""
    net = Net(LSTM_STEPS * LSTM_INPUTS)
    width = LSTM_INPUTS + LSTM_UNITS
    gates = net.weight((width, 4 * LSTM_UNITS), width**-0.5), net.weight((4 * LSTM_UNITS,), 0.1)

    def part(x: str, index: int, size: int) -> str:
        return net.layer("Slice", x, start=[index * size], stop=[(index + 1) * size], step=[1])

    h = c = net.layer("MulScalar", part(net.input, 0, LSTM_UNITS), val=0)
    for step in range(LSTM_STEPS):
        joined = net.layer("Concatenate", part(net.input, step, LSTM_INPUTS), h, axis=1)
        sums = net.layer("Affine", joined, *gates, base_axis=1)
        kinds = enumerate(("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"))
        write, keep, new, show = (net.layer(kind, part(sums, index, LSTM_UNITS)) for index, kind in kinds)
        c = net.layer("Add2", net.layer("Mul2", keep, c), net.layer("Mul2", write, new))
        h = net.layer("Mul2", show, net.layer("Tanh", c))
    return net.save(net.layer("Softmax", net.affine(h, 10), axis=1), path)
