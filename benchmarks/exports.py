"""Times the PyTorch export and the HTML report of a ResNet-50 against its ONNX conversion.

python benchmarks/exports.py

Each is a whole process. They take turns, so that they meet the same load, and each figure is the best of five.
"""

import tempfile
from pathlib import Path

from nets.nnabla import resnet50
from processes import NNCONV, measure

ROUNDS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source = resnet50(folder / "net.nnp")
        commands = {
            "ONNX": ["convert", source, folder / "net.onnx"],
            "PyTorch": ["convert", source, folder / "net.py"],
            "HTML report": ["inspect", source, "--html", folder / "report.html"],
        }
        rounds = [{name: measure([*NNCONV, *words]) for name, words in commands.items()} for _ in range(ROUNDS)]
    best = {name: min(figures[name] for figures in rounds) for name in commands}
    print("| ResNet-50 to | Seconds | Times ONNX | Peak memory, MiB |")
    print("|---|---|---|---|")
    for name, (seconds, _, memory) in best.items():
        print(f"| {name} | {seconds:.2f} | {seconds / best['ONNX'].seconds:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    main()
