"""Fuzz one parser with atheris: `python -m fuzz.fuzz TARGET FOLDER`, from the project's root.

The targets are those of tests/robustness/targets.py. An input that gives a warning, or anything but an nnconv.Error or
a valid result, is kept in FOLDER/TARGET/failures, one for each place that raises, and the run goes on. `--replay` runs
the kept inputs again.
"""

import argparse
import logging
import os
import pkgutil
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from importlib import import_module
from pathlib import Path

import atheris

MEMORY_BYTES = 3 * 2**30
CPU_SECONDS = 5


class Hang(BaseException):
    """Not an Exception, so that no reader takes it for a damaged file."""


class Warned(BaseException):
    """A warning, which no reader can catch either."""


def _hang(*_):
    raise Hang


def _warned(message, *_):
    raise Warned(repr(message))


def failure(target, data, scratch):
    """A name for the kind of failure and its traceback, or None."""
    import nnconv

    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        with warnings.catch_warnings(action="always"):
            warnings.showwarning = _warned
            target.use(data, scratch)
    except (Exception, Hang, Warned) as error:
        cause = error.__cause__ if isinstance(error.__cause__, MemoryError) else error
        if not isinstance(cause, nnconv.Error):
            ours = [frame for frame in traceback.extract_tb(cause.__traceback__) if "/nnconv/" in frame.filename]
            place = (
                f"{Path(ours[-1].filename).stem}.{ours[-1].name}" if ours else re.sub(r"[\W\d]", "", str(error))[-40:]
            )
            return f"{type(cause).__name__}-{place}", traceback.format_exc()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def fuzz(target, folder, scratch, seconds):
    seeds = list(target.seeds(scratch))
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed{number}").write_bytes(seed)

    def run(data):
        if (found := failure(target, data, scratch)) and not (kept := folder / "failures" / found[0]).exists():
            kept.write_bytes(data)

    def mutate(data, max_size, seed):
        source = random.Random(seed)
        if source.random() < 0.4:  # most of a grown corpus is refused early
            data = source.choice(seeds)
        return (atheris.Mutate(data, max_size) if source.random() < 0.2 else target.mutate(data, source))[:max_size]

    flags = [f"-max_total_time={seconds}", "-max_len=100000", "-rss_limit_mb=0", "-print_final_stats=1"]
    atheris.Setup(
        [sys.argv[0], str(folder / "corpus"), f"-artifact_prefix={folder}/failures/", *flags],
        run,
        custom_mutator=mutate,
    )
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--replay", action="store_true")
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _hang)
    logging.disable()
    if not arguments.replay:
        with atheris.instrument_imports(include=["nnconv"]):
            for package in map(import_module, ["nnconv.importers", "nnconv.data", "nnconv.exporters.onnx"]):
                for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                    import_module(module.name)
    from nnconv import limits
    from tests.robustness.targets import SMALL_LIMITS, TARGETS

    vars(limits).update(SMALL_LIMITS)
    target, folder = TARGETS[arguments.target], arguments.folder / arguments.target
    for name in ("corpus", "failures", "scratch"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not arguments.replay:
        fuzz(target, folder, folder / "scratch", arguments.seconds)
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted((folder / "failures").iterdir()):
            found = failure(target, path.read_bytes(), Path(scratch))
            print(f"{path}: {found[1] if found else 'passes'}")


if __name__ == "__main__":
    main()
