"""Plain-text tables."""

from collections.abc import Mapping, Sequence


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]], footer: Sequence[object] = ()) -> str:
    """Text is aligned left and numbers right. Nothing is cut, so the output suits grep as well as a terminal."""
    body = [*rows, footer] if footer else list(rows)
    numeric = [any(isinstance(row[column], int | float) for row in body) for column in range(len(header))]
    cells = [list(header), *([_cell(value) for value in row] for row in body)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = ["-" * width for width in widths]
    if footer:
        cells.insert(-1, rule)
    cells.insert(1, rule)

    def line(row: list[str]) -> str:
        columns = zip(row, widths, numeric, strict=True)
        return "  ".join(text.rjust(width) if right else text.ljust(width) for text, width, right in columns).rstrip()

    return "\n".join(map(line, cells))


def format_facts(facts: Mapping[str, object]) -> str:
    """A line for each name, with the values aligned."""
    width = max(map(len, facts))
    return "\n".join(f"{name:{width}}  {fact}" for name, fact in facts.items())


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "".join(character if character.isprintable() else "?" for character in str(value))
