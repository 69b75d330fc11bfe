"""nnconv and its peers, set up to do the same work: arrays in host memory go in, and results come back to it."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

import nnconv
from nnconv.ir import Array, Graph
from nnconv.ir.shape import resolve
from nnconv.passes.expansion import expand, strip_training
from nnconv.passes.folding import fold
from nnconv.runtime.replay import REPEATS

CHECKED_STEPS = 3


@dataclass(frozen=True)
class Work:
    """One row of the table."""

    name: str
    model: nnconv.Model
    batch: int
    training: bool
    device: str
    threads: int
    folder: Path

    @cached_property
    def graph(self) -> Graph:
        """With the weights quantised once, as anyone would before inference."""
        return fold(expand(strip_training(self.model.graph)), self.model.parameters)

    @cached_property
    def x(self) -> Array:
        """Sixteenths, whose binary sums are exact in any order: no quantiser then sees two sides of a boundary."""
        shape = resolve(self.graph.inputs[0].shape, self.batch)
        return np.random.default_rng(0).integers(-16, 17, shape, np.int8) / np.float32(16)

    @cached_property
    def labels(self) -> Array:
        return np.random.default_rng(1).integers(10, size=self.batch)

    @property
    def feeds(self) -> dict[str, Array]:
        return {self.graph.inputs[0].name: self.x}


class Contender(Protocol):
    def result(self) -> Array:
        """What all must agree on: the output, or the first losses."""

    def least_time(self, seconds: float) -> float:
        """Of runs back to back for that long, and at least one."""


Contenders = Iterator[tuple[str, Contender]]


@dataclass
class Local:
    run: Callable[[], Array | float]
    training: bool = False

    def result(self) -> Array:
        return np.array([self.run() for _ in range(CHECKED_STEPS)] if self.training else self.run())

    def least_time(self, seconds: float) -> float:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while not times or time.perf_counter() < end:
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        return min(times)


def ours(work: Work) -> Contender:
    if work.training:
        trainer = nnconv.Trainer(work.model, work.device, threads=work.threads)
        batch = {**work.feeds, "labels": work.labels}
        return Local(lambda: trainer.step(batch), training=True)
    session, feeds = nnconv.Session(work.model, work.device, threads=work.threads), work.feeds
    (output,) = work.graph.outputs
    for _ in range(REPEATS if work.device == "cuda" else 0):  # until it has recorded its graph
        session.run(feeds)
    return Local(lambda: session.run(feeds)[output])


def stock_onnxruntime(work: Work) -> Contenders:
    """The `--inline` file, with all of onnxruntime's optimisations and its threads left spinning."""
    path, feeds, (output,) = work.folder / "inline.onnx", work.feeds, work.graph.outputs
    nnconv.convert(work.model, path, inline=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = work.threads, 3

    def start(provider: object) -> onnxruntime.InferenceSession:
        return onnxruntime.InferenceSession(path, options, [provider], enable_fallback=False)

    plain = start(("CUDAExecutionProvider", {"use_tf32": 0}) if work.device == "cuda" else "CPUExecutionProvider")
    yield "onnxruntime", Local(lambda: plain.run([output], feeds)[0])
    if work.device == "cpu":
        return
    try:
        captured = start(("CUDAExecutionProvider", {"use_tf32": 0, "enable_cuda_graph": 1}))
    except Exception:  # a node has no CUDA kernel; onnxruntime's exceptions share no base class
        return
    x, y = (onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda") for array in (work.x, *plain.run(None, feeds)))
    binding = captured.io_binding()
    binding.bind_ortvalue_input(*feeds, x)
    binding.bind_ortvalue_output(output, y)

    def replay() -> Array:
        x.update_inplace(work.x)
        captured.run_with_iobinding(binding)
        return y.numpy()

    yield "onnxruntime captured", Local(replay)


class Nnabla:
    """nnabla_peer.py, in a process that lasts as long as `stack`."""

    def __init__(self, work: Work, python: str, stack: ExitStack) -> None:
        samples, self._output = work.folder / "x.npy", work.folder / "y.npy"
        np.save(samples, work.x)
        command = [python, Path(__file__).with_name("nnabla_peer.py"), work.model.files[0], samples, self._output]
        pipe = subprocess.PIPE
        self._process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

    def result(self) -> Array:
        self.least_time(0)
        return np.load(self._output)

    def least_time(self, seconds: float) -> float:
        assert self._process.stdout
        print(seconds, file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith("seconds"):
                return float(line.split()[1])
        raise SystemExit("nnabla stopped")
