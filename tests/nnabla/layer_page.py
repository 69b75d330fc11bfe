"""Writes docs/layers.md from the table of layers: python -m tests.nnabla.layer_page"""

from nnconv.importers.nnabla.layers import LAYERS
from tests.support import ROOT

PAGE = ROOT / "docs" / "layers.md"

INTRODUCTION = """\
# NNabla layers

<!-- Generated from the code: python -m tests.nnabla.layer_page -->

nnconv converts these {count} function types, from NNabla's files and from console projects alike. Any other type is
refused by name. The layers that exist only in projects, such as Unit and LSTM, are in [console.md](console.md).

Each layer computes what nnabla 1.39 computes, gradient included. A **note** adds to the console's layer reference, or
corrects it. A **departure** is a case in which nnconv differs from nnabla on purpose.
"""


def render():
    families = {}
    for name, layer in sorted(LAYERS.items(), key=lambda item: item[0].lower()):
        families.setdefault(layer.family, {}).setdefault((layer.note, layer.departure), []).append(name)
    parts = [INTRODUCTION.format(count=len(LAYERS))]
    for family, groups in sorted(families.items()):
        rows = [f"| {', '.join(names)} | {' | '.join(texts)} |\n" for texts, names in groups.items()]
        parts.append(f"## {family}\n\n| Layers | Note | Departure |\n|---|---|---|\n{''.join(sorted(rows))}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
