"""Cutting a dataset into the batches that a model takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nnconv.api import load
from nnconv.data.feed import Feed
from nnconv.data.order import minibatches
from nnconv.data.prefetch import prefetch
from nnconv.distributed.team import Team
from nnconv.errors import ModelError
from nnconv.inference.session import Session
from nnconv.ir import Array, Model


def load_for_batches(
    source: Path, batch: int | None, options: Mapping[str, Any], use: Callable[[Model], object] = id
) -> Model:
    """The model for any batch size; or for `batch`, if it or the `use` that is made of it needs a fixed one."""
    try:
        use(model := load(source, **options))
    except ModelError as error:
        if batch is None or not error.batch_obstacles:
            raise
        use(model := load(source, batch=batch, **options))
    return model


def pad_rows(feeds: Mapping[str, Array], rows: int) -> dict[str, Array]:
    """Each array filled up to `rows` with copies of its first sample."""
    return {name: np.concatenate([x, np.repeat(x[:1], rows - len(x), 0)]) for name, x in feeds.items()}


def fixed_batch(session: Session) -> int | None:
    return next((port.shape[0] for port in session.inputs if port.shape and isinstance(port.shape[0], int)), None)


@contextmanager
def in_turns[Result](
    feed: Feed, batch: int, team: Team, read: Callable[[Array], Result]
) -> Iterator[Iterator[tuple[Array, Result] | None]]:
    """This rank's batches, read ahead: their rows and what `read` gives. None is a last turn without one."""
    batches = minibatches([feed.dataset.size], batch)
    turns = (batches[start + team.rank : start + team.rank + 1] for start in range(0, len(batches), team.size))

    def load_turn(turn: Sequence[range]) -> tuple[Array, Result] | None:
        if not turn:
            return None
        rows = np.arange(turn[0].start, turn[0].stop)
        return rows, read(rows)

    with prefetch(load_turn, turns, feed.decodes) as loaded:
        yield loaded
