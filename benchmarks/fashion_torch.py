"""The nets of nets/fashion.py and their solvers, written directly in PyTorch."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from nets.fashion import ALPHA, BATCH, BIAS_RATE, DECAY, EPSILON, FALL, MOMENTUM, POWER, RATES, SCALE
from torch.nn import functional

from nnconv.data.arrays import read_idx
from nnconv.data.order import Order
from nnconv.ir import Array

Weights = dict[str, torch.Tensor]


def local_net(w: Weights, x: torch.Tensor, training: bool) -> torch.Tensor:
    def conv(name: str, x: torch.Tensor, size: int) -> torch.Tensor:
        filters = w[f"{name}/weights0"].T.reshape(-1, x.shape[1], size, size)
        return functional.conv2d(x, filters, w[f"{name}/biases"].ravel(), padding=size // 2).relu()

    def norm(x: torch.Tensor) -> torch.Tensor:
        return functional.local_response_norm(x, 5, SCALE, POWER)

    x = norm(functional.max_pool2d(conv("c1", x, 5), 3, 2, ceil_mode=True))
    x = functional.max_pool2d(norm(conv("c2", x, 3)), 3, 2, ceil_mode=True)
    x = torch.einsum("nkp,pkf->nfp", functional.unfold(x, 3, padding=1), w["l3/weights0"].reshape(49, -1, 16))
    return (x.flatten(1) + w["l3/biases"].ravel()).relu() @ w["out/weights0"] + w["out/biases"]


def binary_net(w: Weights, x: torch.Tensor, training: bool) -> torch.Tensor:
    def signs(layer: str) -> torch.Tensor:
        (real,) = (array for name, array in w.items() if name.startswith(layer) and name.endswith("/W"))
        return real.detach().sign() + (real - real.detach())

    def norm(layer: str, x: torch.Tensor) -> torch.Tensor:
        mean, variance, gamma, beta = (w[f"{layer}/bn/{name}"].ravel() for name in ("mean", "var", "gamma", "beta"))
        return functional.batch_norm(x, mean.detach(), variance.detach(), gamma, beta, training, 0.1, EPSILON)

    def binary_tanh(x: torch.Tensor) -> torch.Tensor:
        clipped = functional.hardtanh(x)
        return torch.where(x > 0, 1.0, -1.0) + (clipped - clipped.detach())

    for n in (1, 2):
        x = binary_tanh(norm(f"n{n}", functional.max_pool2d(functional.conv2d(x, signs(f"w{n}")), 2)))
    return norm("n4", binary_tanh(norm("n3", x.flatten(1) @ signs("w3"))) @ signs("w4"))


def momentum_rule(w: Weights) -> Callable[[float], None]:
    """cuda-convnet's, whose increments hold the rate. The returned function takes the run's progress."""
    increments = {name: torch.zeros_like(array) for name, array in w.items()}

    def update(progress: float) -> None:
        for name, array in w.items():
            rate, decay = (BIAS_RATE, 0) if name.endswith("biases") else (RATES[name.partition("/")[0]], DECAY)
            increments[name].mul_(MOMENTUM).sub_(array.grad + decay * array, alpha=rate * FALL**-progress)
            array += increments[name]

    return update


def adam_rule(w: Weights) -> Callable[[float], None]:
    adam = torch.optim.Adam(w.values())

    def update(progress: float) -> None:
        adam.param_groups[0]["lr"] = ALPHA * (1 + math.cos(math.pi * progress)) / 2
        adam.step()

    return update


def pytorch_error(is_binary: bool, start: Mapping[str, Array], data: Path, epochs: int) -> float:
    x, test_x = (read_idx(data / f"{split}-images-idx3-ubyte.gz")[:, None] for split in ("train", "t10k"))
    y, test_y = (torch.tensor(read_idx(data / f"{split}-labels-idx1-ubyte.gz")).long() for split in ("train", "t10k"))
    mean, scale = (0, 255) if is_binary else (x.mean(0), 1)
    x, test_x = (torch.tensor((images - mean) / scale, dtype=torch.float32) for images in (x, test_x))
    w = {name: torch.tensor(array, requires_grad=True) for name, array in start.items()}
    net, update = (binary_net, adam_rule(w)) if is_binary else (local_net, momentum_rule(w))
    order = Order([len(x)], BATCH, [0, 0, 0], full=False)
    steps = epochs * order.steps_per_epoch
    for step in range(steps):
        rows = order.rows(step)
        functional.cross_entropy(net(w, x[rows], True), y[rows]).backward()
        with torch.no_grad():
            update(step / steps)
        for array in w.values():
            array.grad = None
    with torch.no_grad():
        return float(
            (torch.cat([net(w, part, False) for part in test_x.split(500)]).argmax(1) != test_y).float().mean()
        )
