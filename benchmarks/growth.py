"""Shows how time and memory grow from a usual size to ten times that, for deep nets and for datasets.

python benchmarks/growth.py [PATTERN]

The usual sizes are ResNet-110's 54 residual blocks and 60,000 samples. Each figure is that of a whole command, less
the same command on a tiny file. Linear growth gives ratios of about 10 or less.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from nets.residual import definition, description, project
from processes import NNCONV, measure

BLOCKS, SAMPLES = 54, 60_000


def converted(path: Path, blocks: int) -> None:
    project(path.with_suffix(".sdcproj"), blocks)
    measure([*NNCONV, "convert", path.with_suffix(".sdcproj"), path])


def table(path: Path, samples: int) -> None:
    """With a classifier for it, net.cfg."""
    layers = "[fc] type=fc inputs=x outputs=10\n[p] type=softmax inputs=fc\n[cost] type=cost.logreg inputs=y,p\n"
    path.with_name("net.cfg").write_text(f"[x] type=data dataIdx=0\n[y] type=data dataIdx=1\n{layers}")
    path.with_name("net-params.cfg").write_text("[fc] epsW=1e-3 epsB=1e-3 momW=0.9 momB=0.9\n[cost] coeff=1\n")
    with path.open("w") as stream:
        stream.write("".join(f"x__{index}," for index in range(16)) + "y\n")
        stream.writelines(f"0.{row:06}," * 16 + f"{row % 10}\n" for row in range(samples))


_VECTORS = "net.cfg --input-shape x=16 --no-mean"
JOBS: list[tuple[str, Callable[[Path, int], None], int, str]] = [
    ("deep.cfg", definition, BLOCKS, "convert {} out.onnx"),
    ("deep.nntxt", description, BLOCKS, "convert {} out.onnx"),
    ("deep.sdcproj", project, BLOCKS, "convert {} out.onnx"),
    ("deep.sdcproj", project, BLOCKS, "convert {} out.py"),
    ("deep.sdcproj", project, BLOCKS, "inspect {}"),
    ("deep.sdcproj", project, BLOCKS, "inspect {} --html out.html"),
    ("deep.onnx", converted, BLOCKS, "convert {} out.onnx"),
    ("data.csv", table, SAMPLES, f"run {_VECTORS} {{}} -o out.csv"),
    ("data.csv", table, SAMPLES, f"eval {_VECTORS} --data {{}}"),
    ("data.csv", table, SAMPLES, f"train {_VECTORS} --data {{}} --epochs 1"),
]


def main() -> None:
    print("| Command | CPU s, usual | Tenfold | Ratio | MiB, usual | Tenfold | Ratio |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, write, usual, command in JOBS:
            if not re.search("".join(sys.argv[1:]), command.format(name)):
                continue
            figures = []
            for size in (usual // 50, usual, 10 * usual):
                write(Path(name), size)
                usage = measure([*NNCONV, *command.format(name).split()])
                figures.append((usage.cpu_seconds, usage.peak_mib))
            cells = [f"`{command.format(name).replace(_VECTORS, 'net.cfg')}`"]
            for tiny, one, ten in zip(*figures, strict=True):
                cells += [f"{one - tiny:.2f}", f"{ten - tiny:.2f}", f"{(ten - tiny) / max(one - tiny, 0.01):.1f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
