"""Training runs: the folders `<project>.files/<date>_<time>/`."""

import re
from collections.abc import Iterator
from pathlib import Path

from nnconv.files import read_text, reading

SNAPSHOT = "network.ini"
"""The project as it was when the run began."""

# Best first: results.nnp is what the console itself evaluates.
_WEIGHT_FILES = ("results.nnp", "results_best_*.nnp", "results_current_*.nnp", "parameters.h5", "parameters.protobuf")

_EPOCH = re.compile(r"([0-9]{1,9}):")
_MEASURE = re.compile(r"\s++([^:]+):\s*([-+]?[0-9]++\.?[0-9]*(?:[eE][-+]?[0-9]+)?)\s*")


def weights_of(run: Path) -> Path | None:
    for pattern in _WEIGHT_FILES:
        # A longer name has the later epoch.
        if files := sorted(run.glob(pattern), key=lambda path: (len(path.name), path.name)):
            return files[-1]
    return None


def runs_in(folder: Path) -> Iterator[Path]:
    """The runs that have a project and weights, newest first. A run's name is the time at which it began."""
    with reading(folder):
        found = sorted((path.parent for path in folder.glob(f"*/{SNAPSHOT}")), reverse=True)
    return (run for run in found if weights_of(run))


def project_folder(folder: Path) -> Path:
    """For a run's folder, the one that holds its project. Any other is its own."""
    runs = folder.absolute().parent
    return runs.parent if runs.suffix == ".files" else folder


def history_of(run: Path) -> dict[str, tuple[tuple[float, float], ...]]:
    """The run's learning curves, as (epochs done, value) pairs."""
    report = run / "monitoring_report.yml"
    curves: dict[str, list[tuple[float, float]]] = {}
    epoch = 0
    for line in read_text(report).splitlines() if report.is_file() else ():
        if match := _EPOCH.match(line):
            epoch = int(match[1]) + 1
        elif match := _MEASURE.fullmatch(line):
            curves.setdefault(match[1], []).append((epoch, float(match[2])))
    return {name: tuple(points) for name, points in curves.items()}
