import pytest

from nnconv.ticks import round_ticks


@pytest.mark.parametrize(
    ("span", "ticks"),
    [
        ((0.3, 0.9), [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ((-12, -3), [-15, -10, -5, 0]),
        ((-1, 7), [-2, 0, 2, 4, 6, 8]),
        ((0, 0), [0, 1]),
        ((0, 2, 1), [0, 1, 2]),
    ],
)
def test_ticks_are_round_and_enclose_zero(span, ticks):
    assert round_ticks(*span) == pytest.approx(ticks)
