"""The nets of the side-by-side benchmark, with random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import nnconv
from nets import convnet, nnabla


@dataclass(frozen=True)
class Net:
    write: Callable[[Path], Path]
    kind: Literal["standard", "special", "binary layer"]
    """Decides the target. A special net has norm, local, nailbed or quantised layers."""
    image: int | None = None
    """The side of a cuda-convnet definition's input. NNabla's files hold their own."""
    trained: bool = False
    """Whether a training step is timed too."""

    def load(self, folder: Path) -> nnconv.Model:
        if self.image is None:
            return nnconv.load(self.write(folder / "net.nnp"))
        path = self.write(folder / "net.cfg")
        return nnconv.load(path, convnet.params_of(path), input_shapes={"data": (3, self.image, self.image)})


NETS = {
    "80sec": Net(convnet.cifar_80sec, "standard", 32, trained=True),
    "18pct": Net(convnet.cifar_18pct, "special", 32, trained=True),
    "conv-local-11pct": Net(convnet.cifar_local_11pct, "special", 24, trained=True),
    "AlexNet": Net(convnet.alexnet, "special", 227),
    "multi-scale": Net(convnet.multi_scale, "special", 64),
    "LeNet": Net(nnabla.lenet, "standard"),
    "binary-LeNet": Net(nnabla.binary_lenet, "special"),
    "binary-MLP": Net(nnabla.binary_mlp, "special"),
    "binary-convolution": Net(nnabla.binary_convolution, "binary layer"),
    "binary-affine": Net(nnabla.binary_affine, "binary layer"),
    "Pow2-LeNet": Net(nnabla.pow2_lenet, "special"),
    "LSTM": Net(nnabla.lstm, "standard"),
    "ResNet-50": Net(nnabla.resnet50, "standard"),
}
