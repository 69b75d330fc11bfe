"""Which inputs of a loss or error measure hold class labels, so that training and testing can check their range."""

from collections.abc import Iterable

from nnconv.importers.nnabla.builder import Builder, unreshaped
from nnconv.importers.nnabla.functions import arguments_of
from nnconv.ir import Input

_READ_LABELS = ("SoftmaxCrossEntropy", "CategoricalCrossEntropy", "TopNError")
_REARRANGE = (
    *("Identity", "Unlink", "Reshape", "Transpose", "Flip", "Broadcast", "Tile"),
    *("Concatenate", "Stack", "Split", "RecurrentInput", "RecurrentOutput"),
)
"""Each element of their inputs reaches an output unchanged."""


def label_classes(builder: Builder, measured: Iterable[str]) -> dict[str, int]:
    """The number of classes for each input that the measured variables read as labels.

    What OneHot encodes for a layer with weights is a feature, for which any index has a meaning.
    """
    classes: dict[str, int] = {}
    direct = set(measured)

    def note(name: str, count: int) -> None:
        classes[name] = min(count, classes.get(name, count))

    for call in reversed(builder.done):
        kind: str = call.function.type
        if is_direct := not direct.isdisjoint(call.outputs) and not _has_weights(kind):
            direct.update(call.inputs)
        if kind in _READ_LABELS:
            scores, labels = call.inputs
            if isinstance(count := builder.values[scores].shape[arguments_of(call.function).axis], int):
                note(labels, count)
        elif kind == "OneHot" and is_direct:
            note(call.inputs[0], max(arguments_of(call.function).shape.dim))
        elif kind in _REARRANGE and all(name in classes for name in call.outputs):
            count = max(classes[name] for name in call.outputs)
            for name in call.inputs:
                note(name, count)
    largest_first = sorted(classes.items(), key=lambda item: -item[1])
    sources = ((unreshaped(builder.values[name]), count) for name, count in largest_first)
    return {value.name: count for value, count in sources if isinstance(value, Input)}


def _has_weights(kind: str) -> bool:
    return kind.lower().endswith(("affine", "convolution"))
