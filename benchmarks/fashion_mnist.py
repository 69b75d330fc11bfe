"""Trains two nets on Fashion-MNIST with `nnconv train` and in PyTorch, and compares their test errors.

python benchmarks/fashion_mnist.py [--data DIR] [--epochs N] [--threads N] [--only local|binary]

The data is Zalando Research's, as Debian's dataset-fashion-mnist installs it. The PyTorch nets are no exports;
they start from the same weights and see the samples in the same order. The last epoch counts, not the best.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from fashion_torch import pytorch_error
from nets.fashion import BATCH, write_definition, write_project
from processes import NNCONV

import nnconv
from nnconv.training.scoring.evaluation import evaluate


def nnconv_error(source: Path, data: Path, epochs: int, threads: int) -> float:
    out = source.with_suffix(".run")
    flags = ["--data", data, "--out", out, "--epochs", str(epochs), "--batch", str(BATCH), "--threads", str(threads)]
    subprocess.run([*NNCONV, "train", source, *flags], check=True, stdout=sys.stderr)
    return (evaluate(out / "last.onnx", data, threads=threads) or {})["error"]


NETS = {"local": ("cmrnorm and local layers", write_definition), "binary": ("binary LeNet", write_project)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--only", choices=NETS)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    print(f"| Test error after {arguments.epochs} epoch(s) | nnconv | PyTorch | Points | nnconv, s | PyTorch, s |")
    print("|---|---|---|---|---|---|")
    gaps = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in [arguments.only] if arguments.only else NETS:
            title, write = NETS[name]
            source, is_binary = write(Path(scratch)), name == "binary"
            start = nnconv.load(source, input_shapes=None if is_binary else {"data": (1, 28, 28)}).parameters
            began = time.perf_counter()
            ours = nnconv_error(source, arguments.data, arguments.epochs, arguments.threads)
            between = time.perf_counter()
            theirs = pytorch_error(is_binary, start, arguments.data, arguments.epochs)
            seconds = f"{between - began:.0f} | {time.perf_counter() - between:.0f}"
            gaps.append(100 * (ours - theirs))
            print(f"| {title} | {ours:.2%} | {theirs:.2%} | {gaps[-1]:+.2f} | {seconds} |", flush=True)
    sys.exit(max(map(abs, gaps)) > 1)


if __name__ == "__main__":
    main()
