"""Times each native kernel against its portable body and a plain copy, on the CPU and on a GPU if there is one.

python benchmarks/kernels.py [--threads N] [--device cpu|cuda] [WORD...]

Words select the rows whose names contain them. Tensors stay bound on the device, so no transfer is timed.
"""

import argparse
import os
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import onnxruntime

import nnconv
from nnconv.exporters.onnx import export_graph
from nnconv.ir import Array, Constant, Graph, Input, Value, constant
from nnconv.ir.shape import static
from nnconv.ops.local import LocalConv
from nnconv.ops.nailbed import Nailbed
from nnconv.ops.quantize import BinarySigmoid, BinaryTanh, FixedPointQuantize, Pow2Quantize
from nnconv.ops.response_norm import ResponseNorm
from nnconv.runtime.devices import cuda_obstacle

SECONDS_PER_ROW = 1.0
GPU_CHAIN = 10
"""Runs queued between two synchronisations, so that a GPU's start-up latency is not what gets measured."""


def layers(device: str) -> Iterator[tuple[str, Value]]:
    x = Input((128 if device == "cuda" else 16, 96, 56, 56), "x")
    small = Input((2048 if device == "cuda" else 128, 32, 16, 16), "x")
    yield "cmrnorm 5", ResponseNorm("channels", 5, 2e-5, 0.75)(x)
    yield "cmrnorm 4, pow 0.6", ResponseNorm("channels", 4, 2e-5, 0.6)(x)
    yield "cmrnorm 4, blocked", ResponseNorm("channel_blocks", 4, 2e-5, 0.75)(x)
    yield "rnorm 3", ResponseNorm("pixels", 3, 5e-6, 0.75)(small)
    yield "rnorm 5", ResponseNorm("pixels", 5, 5e-6, 0.75)(x)
    yield "cnorm 7", ResponseNorm("contrast", 7, 2e-5, 0.5)(small)
    yield "nailbed 2", Nailbed(1, 2)(x)
    for batch in (1, 128):
        weights = constant(random((6, 6, 64, 3, 3, 64)), "w")
        yield "local 3x3, 64 filters", LocalConv((1, 1), (1, 1, 1, 1))(Input((batch, 64, 6, 6), "x"), weights)
    yield "BinaryTanh", BinaryTanh()(x)
    yield "BinarySigmoid", BinarySigmoid()(x)
    yield "FixedPointQuantize", FixedPointQuantize(True, 8, 0.0625, False)(x)
    yield "Pow2Quantize", Pow2Quantize(True, True, 5, 1, False)(x)


def rows(device: str) -> Iterator[tuple[str, Value]]:
    for name, y in layers(device):
        yield name, y
        assert y.node
        if y.shape[0] == 1 or name == "BinarySigmoid":
            continue
        # A layer's weights are constants only while it is not being trained.
        trained = y.node.op(*(Input(v.shape, v.name) if isinstance(v, Constant) else v for v in y.node.inputs))
        assert trained.node
        gradients = y.node.op.gradient(trained.node, Input(y.shape, "dy"))
        for suffix, dx in zip(("backward", "weight gradient"), gradients, strict=False):
            if dx and dx.node:
                yield f"{name}, {suffix}", dx


def random(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


class Run:
    """One op in a session of its own, with its tensors bound."""

    def __init__(self, y: Value, library: str | None, device: str, threads: int) -> None:
        inputs = tuple(value for value in (y.node.inputs if y.node else [y]) if isinstance(value, Input))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Otherwise one session's idle threads spin through the next one's run.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if library:
            options.register_custom_ops_library(library)
        provider = ("CUDAExecutionProvider", {"use_tf32": 0}) if device == "cuda" else "CPUExecutionProvider"
        model = export_graph(Graph(inputs, {"y": y}), "kernel", inline=not library).serialize()
        self.session = onnxruntime.InferenceSession(model, options, [provider], enable_fallback=False)
        self.binding = self.session.io_binding()
        place = partial(onnxruntime.OrtValue.ortvalue_from_numpy, device_type=device)
        self.tensors = {value.name: place(random(static(value.shape))) for value in inputs}
        for name, tensor in self.tensors.items():
            self.binding.bind_ortvalue_input(name, tensor)
        self.result = place(np.zeros(static(y.shape), np.float32))
        self.binding.bind_ortvalue_output("y", self.result)
        self.chain = GPU_CHAIN if device == "cuda" else 1
        self.queued = onnxruntime.RunOptions()
        self.queued.add_run_config_entry("disable_synchronize_execution_providers", "1")
        # With one thread, CPU time leaves out whatever else the machine is doing.
        self.clock = time.thread_time if device == "cpu" and threads == 1 else time.perf_counter

    def milliseconds(self) -> float:
        start = self.clock()
        for _ in range(self.chain - 1):
            self.session.run_with_iobinding(self.binding, self.queued)
        self.session.run_with_iobinding(self.binding)
        return (self.clock() - start) * 1000 / self.chain


def floats_moved(y: Value) -> int:
    """What the op has to read and write. Nailbed skips whole rows."""
    assert y.node
    read = sum(int(np.prod(static(value.shape))) for value in y.node.inputs)
    return int(np.prod(static(y.shape))) + (read // y.node.op.stride if isinstance(y.node.op, Nailbed) else read)


def table(library: str, device: str, threads: int, words: list[str]) -> None:
    where = "GPU" if device == "cuda" else f"CPU, {threads} thread{'s' * (threads > 1)}"
    print(f"\n{where}; onnxruntime {onnxruntime.__version__}; least time in milliseconds\n")
    print("| Op | Input | Native | Portable | Speed-up | Copy | Copy GB/s | Share of copy speed |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, y in rows(device):
        if words and not any(word in name for word in words):
            continue
        assert y.node
        # The copy is the quicker of Identity, which is memcpy, and Neg, which uses every thread.
        copy = Input((floats_moved(y) // 2,), "x")
        runs = [Run(y, library, device, threads)]
        runs += [Run(value, None, device, threads) for value in (y, copy, -copy)]
        best = np.array([run.milliseconds() for run in runs])
        np.testing.assert_allclose(runs[0].result.numpy(), runs[1].result.numpy(), rtol=1e-4, atol=1e-4, err_msg=name)
        end = time.perf_counter() + SECONDS_PER_ROW
        while time.perf_counter() < end:
            best = np.minimum(best, [min(run.milliseconds() for _ in range(3)) for run in runs])
        native, portable, copied = *best[:2], min(best[2:])
        shape = "x".join(map(str, y.node.inputs[0].shape))
        print(
            f"| {name} | {shape} | {native:.3f} | {portable:.3f} | {portable / native:.1f}x | {copied:.3f} "
            f"| {floats_moved(y) * 4e-6 / copied:.0f} | {copied / native:.0%} |",
            flush=True,
        )
    print("\nThe portable form is what `--inline` writes; for cmrnorm 5 that is onnxruntime's own LRN.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the native kernels.")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--device", choices=["cpu", "cuda"])
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    obstacle = cuda_obstacle()
    if arguments.device == "cuda" and obstacle:
        parser.exit(1, f"CUDA does not work here: {obstacle}\n")
    for device in [arguments.device] if arguments.device else ["cpu"] if obstacle else ["cpu", "cuda"]:
        table(nnconv.custom_ops_path(), device, arguments.threads, arguments.words)


if __name__ == "__main__":
    main()
