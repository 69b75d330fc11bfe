"""The least time that a net's arithmetic and memory traffic take, at this machine's measured rates."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch

from nnconv.ir import Constant, Graph, Node
from nnconv.ir.shape import resolve, static
from nnconv.ops.convolution import Conv
from nnconv.ops.layout import Reshape
from nnconv.ops.linear import Dense
from nnconv.ops.local import LocalConv
from nnconv.ops.pooling import MaxPool
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh

BITS = 32
"""A binary multiply-add counts as this fraction of a float one, and a binary weight as one bit."""


class Machine:
    """Its rates are the best seen so far, since other work can only slow a measurement down."""

    def __init__(self, device: str) -> None:
        self._device = device
        self.flops = 0.0
        self._bandwidths: dict[int, float] = {}

    def measure(self) -> None:
        """The quicker of a large matrix product and a large convolution."""
        side = 8192 if self._device == "cuda" else 768
        a = torch.rand(side, side, device=self._device)
        self.flops = max(self.flops, 2 * side**3 / self._seconds(lambda: a @ a))
        if self._device == "cpu":  # cuDNN would use a fast algorithm, which does fewer operations
            x, w = (torch.rand(n, 128, k, k).to(memory_format=torch.channels_last) for n, k in ((4, 38), (128, 3)))
            self.flops = max(self.flops, 2 * 4 * 36**2 * w.numel() / self._seconds(lambda: torch.conv2d(x, w)))

    def bandwidth(self, footprint: float) -> float:
        """Bytes read in a second from a buffer of about that size, which may fit a cache."""
        exponent = min(max(int(math.log2(footprint)), 22), 28)
        data = torch.ones(2**exponent // 4096, 1024, device=self._device)
        rate = 2**exponent / min(self._seconds(data.sum), self._seconds(lambda: data @ data[0]))
        self._bandwidths[exponent] = max(self._bandwidths.get(exponent, 0), rate)
        return self._bandwidths[exponent]

    def exchange(self, size: int) -> float:
        """Seconds for a GPU to fetch that many bytes of page-locked memory and tell the host."""
        if self._device != "cuda":
            return 0
        source = torch.ones(size, dtype=torch.uint8).pin_memory()
        target = source.cuda()
        return self._seconds(lambda: target.copy_(source, non_blocking=True))

    def _seconds(self, work: Callable[[], torch.Tensor]) -> float:
        times = []
        for _ in range(16):
            start = time.perf_counter()
            work()
            if self._device == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return min(times)


def floor(machine: Machine, graph: Graph, batch: int, training: bool) -> float:
    """Seconds for a folded graph: for each layer with weights, the longer of its multiply-adds and reading its weights.

    Every other layer is free, as are taps on padding and the traffic between layers. Training adds both gradients of
    each layer, but not the first layer's input gradient, and reads and writes each weight and its momentum.
    On a GPU, the samples and results travel meanwhile.
    """
    layers = list(_layers(graph, batch, training))
    up, down = (
        4 * sum(math.prod(resolve(x.shape, batch)) for x in xs) for xs in (graph.inputs, graph.outputs.values())
    )
    ends = up + down
    weights = {node.inputs[1]: size for node, _, size in layers}
    bandwidth = machine.bandwidth(ends + sum(weights.values()))
    total = sum(max(2 * work / machine.flops, weights.pop(node.inputs[1], 0) / bandwidth) for node, work, _ in layers)
    return max(total, ends / bandwidth, machine.exchange(max(up, down)))


def _layers(graph: Graph, batch: int, training: bool) -> Iterator[tuple[Node, float, float]]:
    for node in graph.nodes:
        if isinstance(node.op, Conv | LocalConv | Dense):
            x, w = node.inputs[:2]
            share = 1 / BITS if _is_binary(node) else 1
            passes = (3 if x.node else 2) if training else 1
            size = 4 * math.prod(static(w.shape)) * (4 if training else 1)
            yield node, batch * _multiply_adds(node) * passes * share, size * share


def _multiply_adds(node: Node) -> float:
    x, w, y = (resolve(value.shape, 1) for value in (*node.inputs[:2], node.output))
    if isinstance(node.op, Dense):
        return math.prod(w)
    window = node.op.window(w[3:5]) if isinstance(node.op, LocalConv) else node.op.window
    taps = window.patches(np.ones((1, 1, *x[2:])))[0, 0, : y[2], : y[3]].sum()
    return taps * y[1] * x[1] / node.op.groups


def _is_binary(node: Node) -> bool:
    source, w = node.inputs[0].node, node.inputs[1]
    while source and isinstance(source.op, Reshape | MaxPool):
        source = source.inputs[0].node
    binary_input = source is not None and isinstance(source.op, BinaryTanh | BinarySigmoid)
    return binary_input and isinstance(w, Constant) and bool((abs(w.array) == 1).all())
