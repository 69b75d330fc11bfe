"""No layer type goes untested."""

import re
from pathlib import Path

from nnconv.importers.console.catalog import LAYER_TYPES
from tests.console import test_layer_values as values

DRAWN = re.compile(r'(?:layer\([^,]+, |one\(|through\(|drawn\(load, )"(\w+)"|\("(\w+Normalization)", ')


def test_every_layer_type_has_a_case():
    """A type that only a faulty project or a message names does not count."""
    tables = values.ONE_INPUT + values.MAIN_PIN + values.SIDE_PIN + values.LOSSES
    files = [path for path in Path(__file__).parent.glob("*.py") if path.name != "test_bad_projects.py"]
    drawn = {"".join(match) for path in files for match in DRAWN.findall(path.read_text(encoding="utf-8"))}
    assert LAYER_TYPES.keys() - drawn - {row[0] for row in tables} == set()
