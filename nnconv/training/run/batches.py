"""The data of each training step."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from nnconv.data.crops import Crops
from nnconv.data.dataset import Dataset
from nnconv.data.feed import Feed
from nnconv.data.images import ImageColumn
from nnconv.data.order import Order
from nnconv.data.prefetch import prefetch
from nnconv.data.slots import Slot, find_column
from nnconv.distributed.team import Team
from nnconv.ir import Array, Model
from nnconv.ir.shape import is_static
from nnconv.training.scoring.monitors import slots_of
from nnconv.training.scoring.sources import described

_SHUFFLE, _CROPS = 0, 1
"""Keep the random streams of one seed apart."""


def keep_decoded(dataset: Dataset) -> Dataset:
    for column in dataset.columns.values():
        if isinstance(column, ImageColumn):
            column.keep_decoded()
    return dataset


@dataclass(frozen=True)
class StepData:
    batches: list[dict[str, Array]]
    """This rank's samples, for each optimizer."""
    samples: int
    """Of all ranks."""
    share: float


class Batches:
    """Every rank works out each step's rows and crops for the whole batch, and reads only its own share of them."""

    def __init__(
        self, model: Model, datasets: Mapping[str, Dataset], batch: int, seed: int, shuffle: bool | None, team: Team
    ) -> None:
        self._seed, self._team = seed, team
        wanted: dict[str, dict[str, Slot]] = {name: {} for name in datasets}
        self._homes: list[dict[str, str]] = []
        """For each optimizer, the dataset of each data name."""
        for objective in (optimizer.objective for optimizer in model.plan.optimizers):
            names, homes = objective.datasets or ("",), {}
            for data_name in slots_of(objective, model, names[0]):
                holders = [name for name in names if find_column(datasets[name], data_name, loosely=False)]
                home = homes[data_name] = holders[-1] if holders else names[0]
                wanted[home].setdefault(data_name, slots_of(objective, model, home)[data_name])
            self._homes.append(homes)
        self._feeds = {name: Feed(datasets[name], list(slots.values()), finite=True) for name, slots in wanted.items()}
        for feed in self._feeds.values():
            feed.note_raw_pixels(model.metadata)
        graphs = [optimizer.objective.graph for optimizer in model.plan.optimizers]
        is_fixed = any(is_static(value.shape) for graph in graphs for value in graph.inputs if value.name[:1] != "%")
        full = is_fixed or len(datasets) > 1 or model.metadata.source_format != "cuda-convnet"
        self._orders = {}
        for index, (name, dataset) in enumerate(datasets.items()):
            by_default = described(model.plan, name).shuffle if dataset.table else not dataset.blocks
            stream = [seed, _SHUFFLE, index] if (by_default if shuffle is None else shuffle) else None
            self._orders[name] = Order(dataset.blocks or [dataset.size], batch, stream, full)
        self.steps_per_epoch = next(iter(self._orders.values())).steps_per_epoch

    def load(self, steps: range) -> AbstractContextManager[Iterator[StepData]]:
        jobs = ((step, {name: order.rows(step) for name, order in self._orders.items()}) for step in steps)
        return prefetch(self._read, jobs, any(feed.decodes for feed in self._feeds.values()))

    def _read(self, job: tuple[int, Mapping[str, Array]]) -> StepData:
        step, rows = job
        samples = len(next(iter(rows.values())))
        mine = self._team.share(samples)
        share = (mine.stop - mine.start) / samples
        mine = mine if share else slice(1)  # a rank with no sample still takes the step, with no weight
        read = {}
        for name, feed in self._feeds.items():
            crops = (
                Crops.draw(np.random.default_rng([self._seed, _CROPS, step]), samples)[mine] if feed.has_crop else None
            )
            read[name] = feed.read(rows[name][mine], crops)
        return StepData(
            [{name: read[home][name] for name, home in homes.items()} for homes in self._homes], samples, share
        )
