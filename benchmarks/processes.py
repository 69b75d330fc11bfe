"""The time and memory that a whole process takes."""

import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

NNCONV = (sys.executable, "-m", "nnconv")

# A child's peak memory starts at its parent's, so a small process does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: Sequence[object], repeats: int = 1) -> Usage:
    """The quickest of the runs. A command that fails ends the benchmark with its message."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr[-2000:])
        runs.append(Usage(*map(float, done.stdout.split())))
    return min(runs)
