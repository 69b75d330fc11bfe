"""Times `nnconv convert` against `nnabla_cli convert`, and both exports in onnxruntime.

python benchmarks/nnabla_convert.py [--nnabla-cli PATH]

nnabla_cli needs a Python 3.10 environment of its own, with nnabla and nnabla-converter 1.39. Without it, only nnconv
is measured. Conversions are whole processes, and each figure is the best of several.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from nets.nnabla import chain, lenet, resnet50
from processes import NNCONV, measure

NETS = (("LeNet", lenet, 64), ("ResNet-50", resnet50, 1))
SECONDS_OF_RUNS = 3.0


def run_times(paths: Sequence[Path], batch: int) -> list[float]:
    """Milliseconds for each file, on one thread. They take turns, so that they meet the same load."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    sessions = [onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"]) for path in paths]
    feeds = {"x": np.random.default_rng(0).random((batch, *sessions[0].get_inputs()[0].shape[1:]), np.float32)}
    ours, *others = (session.run(None, feeds)[0] for session in sessions)
    for other in others:
        np.testing.assert_allclose(ours, other, atol=1e-4 * np.abs(other).max())
    best = [np.inf] * len(sessions)
    deadline = time.perf_counter() + SECONDS_OF_RUNS
    while time.perf_counter() < deadline:
        for index, session in enumerate(sessions):
            start = time.perf_counter()
            session.run(None, feeds)
            best[index] = min(best[index], 1000 * (time.perf_counter() - start))
    return best


def compare(folder: Path, nnabla_cli: str | None) -> None:
    print("| Net | Converter | Conversion, s | Peak memory, MiB | Batch | Run in onnxruntime, ms |")
    print("|---|---|---|---|---|---|")
    for name, write, batch in NETS:
        source, targets = write(folder / "net.nnp"), [folder / "ours.onnx"]
        figures = {"nnconv": measure([*NNCONV, "convert", source, targets[0]], 3)}
        if nnabla_cli:
            targets.append(folder / "theirs.onnx")
            figures["nnabla_cli"] = measure([nnabla_cli, "convert", "-b", batch, source, targets[1]], 2)
        for (tool, (seconds, _, memory)), run in zip(figures.items(), run_times(targets, batch), strict=True):
            print(f"| {name} | {tool} | {seconds:.2f} | {memory:.0f} | {batch} | {run:.3g} |", flush=True)


def growth(folder: Path) -> None:
    print("\n| Layers | Conversion, s | ms for each further layer | Peak memory, MiB |")
    print("|---|---|---|---|")
    before = None
    for layers in (4, 500, 2000, 8000):
        seconds, _, memory = measure([*NNCONV, "convert", chain(folder / "net.nnp", layers), folder / "ours.onnx"], 2)
        slope = f"{1000 * (seconds - before[1]) / (layers - before[0]):.2f}" if before else ""
        print(f"| {layers} | {seconds:.2f} | {slope} | {memory:.0f} |", flush=True)
        before = layers, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nnabla-cli", default=shutil.which("nnabla_cli"), metavar="PATH")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), arguments.nnabla_cli)
        growth(Path(scratch))


if __name__ == "__main__":
    main()
