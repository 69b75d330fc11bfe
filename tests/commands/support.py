"""Ways to call the command, and to read what it writes."""

import csv
import json
import subprocess
import sys
import time

import numpy as np
from click.testing import CliRunner

from nnconv.cli import main

COMMAND = [sys.executable, "-m", "nnconv"]


def invoke(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, (arguments, result.output)
    return result


def refusal(*arguments):
    return invoke(*arguments, status=1).stderr


def as_json(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


def outputs(folder, *arguments):
    """The arrays that `run` writes."""
    invoke("run", *arguments, "-o", folder / "out.npz")
    return dict(np.load(folder / "out.npz"))


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def start(*arguments, launcher=(), **options):
    command = [*launcher, *COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)
