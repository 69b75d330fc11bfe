"""Finding properties that were typed wrongly. A project stores many others that bear on no result."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from nnconv.importers.console.catalog import LAYER_TYPES
from nnconv.importers.console.layer_type import LayerType
from nnconv.importers.console.project import DrawnLayer

_KNOWN = {
    spelling.lower()
    for kind in LAYER_TYPES.values()
    for item in kind.properties.values()
    for spelling in (item.name, item.alias)
}


def misspellings(layer: DrawnLayer, kind: LayerType) -> Iterator[tuple[str, str]]:
    """Each unknown name that is close to a property which the layer leaves at its default, with that property."""
    for name in layer.property_names:
        if (meant := _closest(name.lower(), kind)) and not layer.stored(meant):
            yield name, meant


@lru_cache(4096)
def _closest(name: str, kind: LayerType) -> str | None:
    editable = {item.name.lower(): item.name for item in kind.properties.values() if item.editable}
    close = [] if name in _KNOWN else get_close_matches(name, editable, 1, 0.85)
    return editable[close[0]] if close else None
