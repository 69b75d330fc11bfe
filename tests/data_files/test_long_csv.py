"""A CSV file that is longer than the pieces in which it is read."""

import tracemalloc

import pytest

from nnconv.data import csv_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
@pytest.mark.parametrize(("header", "last"), [("x", "1"), ("身長", "1"), ("x", "猫.png"), ("身長", "猫.png")])
def test_the_rows_are_those_of_the_whole(tmp_path, monkeypatch, encoding, header, last):
    monkeypatch.setattr(csv_text, "_PIECE_BYTES", 32)
    rows = [[header, "y"], *([str(n), "a\r\nb"] for n in range(30)), [last, "2"]]
    (tmp_path / "data.csv").write_bytes("".join(f'{x},"{y}"\r\n' for x, y in rows).encode(encoding))
    assert [cells for _, cells in csv_text.read_rows(tmp_path / "data.csv")] == rows


def test_one_encoding_holds_for_the_whole(tmp_path, monkeypatch):
    """By itself, the first row would be CP932."""
    monkeypatch.setattr(csv_text, "_PIECE_BYTES", 8)
    rows = ["résumés.png", *["12345678"] * 4, "café"]
    (tmp_path / "data.csv").write_bytes("\n".join(rows).encode("cp1252"))
    assert [cell for _, (cell,) in csv_text.read_rows(tmp_path / "data.csv")] == rows


def test_a_table_of_numbers_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_text, "_PIECE_BYTES", 2**14)
    path = tmp_path / "data.csv"
    path.write_text("身長,y\n" + f"0.{'1' * 200},2\n" * 10_000, "utf-8")
    next(csv_text.read_rows(path))  # imports the decoder
    tracemalloc.start()
    try:
        assert sum(1 for _ in csv_text.read_rows(path)) == 10_001
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
