"""Dataclasses from the JSON of a checkpoint, which may have been edited."""

from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from nnconv.errors import FileError


def restore[T](cls: type[T], stored: Any, checkpoint: object) -> T:
    types = get_type_hints(cls)
    if not (isinstance(stored, dict) and all(key in types and _is(stored[key], types[key]) for key in stored)):
        raise FileError(f"{checkpoint} holds no run to resume; give it as --weights for a new one")
    return cls(**stored)


def _is(value: Any, kind: Any) -> bool:
    """Whole numbers are counts, and so never negative."""
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        return any(_is(value, part) for part in parts)
    if container in (dict, Mapping):
        return isinstance(value, dict) and all(_is(item, parts[1]) for item in value.values())
    if container in (list, Sequence):
        return isinstance(value, list) and all(_is(item, parts[0]) for item in value)
    if kind is int:
        return isinstance(value, int) and value >= 0
    return kind is Any or isinstance(value, int | float if kind is float else kind)
