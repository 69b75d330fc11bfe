"""Times whole `nnconv` processes on cuda-convnet models, beside the cost of importing the onnx package.

python benchmarks/convnet_convert.py

No other converter reads these files. Each figure is the best of five.
"""

import sys
import tempfile
from pathlib import Path

from nets.convnet import alexnet
from processes import NNCONV, measure

DIGITS = Path(__file__).parents[1] / "examples" / "digits" / "checkpoint"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "net.onnx")
        large = [alexnet(Path(scratch, "alexnet.cfg")), target, "--input-shape", "data=3,224,224"]
        commands = {
            "`python -c 'import onnx'`": [sys.executable, "-c", "import onnx"],
            "`nnconv --help`": [*NNCONV, "--help"],
            "`convert`, the digits checkpoint": [*NNCONV, "convert", DIGITS, target],
            "`convert`, AlexNet's definition": [*NNCONV, "convert", *large],
        }
        print("| Process | Seconds | Peak memory, MiB | Written, MiB |\n|---|---|---|---|")
        for title, command in commands.items():
            seconds, _, memory = measure(command, 5)
            written = f"{target.stat().st_size / 2**20:.2f}" if target.exists() else ""
            print(f"| {title} | {seconds:.2f} | {memory:.0f} | {written} |", flush=True)


if __name__ == "__main__":
    main()
