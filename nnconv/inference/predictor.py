"""A model that takes the rows of a dataset, in batches of any size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnconv.data.convnet_meta import read_meta
from nnconv.data.dataset import Dataset
from nnconv.data.feed import Feed
from nnconv.data.slots import Slot
from nnconv.distributed.team import Team
from nnconv.errors import DataError, OptionError
from nnconv.inference.batching import fixed_batch, load_for_batches, pad_rows
from nnconv.inference.session import Session, runs_as_it_is
from nnconv.ir import Array, Model, Preprocessing


class Predictor:
    """
    Args:
        batch: Samples in one run. By default it suits their size. A model with a fixed batch takes its own.
        no_mean: Do without a mean image that the model's files lack.
        options: As for `nnconv.load`.
    """

    def __init__(
        self,
        source: Path,
        device: str,
        team: Team,
        batch: int | None,
        no_mean: bool,
        options: Mapping[str, Any],
        precision: str = "fp32",
    ) -> None:
        if batch is not None and batch < 1:
            raise OptionError(f"--batch must be at least 1, not {batch}")
        given = {name: value for name, value in options.items() if value}
        self.model: Model | None = None
        self._no_mean, meta = no_mean, None
        if runs_as_it_is(source, {**given, "meta": None, "seed": None}):
            meta = Path(given["meta"]) if "meta" in given else None
        else:
            self.model = load_for_batches(source, batch, given)
        self.session = Session(self.model or source, device, precision=precision, threads=team.threads)
        self.metadata, self.files = self.session.metadata, self.session.files
        self.slots = [self._slot(port.name, port.shape, port.dtype) for port in self.session.inputs]
        if meta:
            facts = read_meta(meta)
            self.slots = [
                slot.with_mean(facts.mean, str(meta)) if facts.mean is not None else slot for slot in self.slots
            ]
            self.metadata = replace(self.metadata, labels=facts.labels or self.metadata.labels)
            self.files += (meta,)
        self._fixed, self._batch = fixed_batch(self.session), batch

    def _slot(self, name: str, shape: Sequence[object], dtype: str) -> Slot:
        form = tuple(size if isinstance(size, int) else None for size in shape[1:])
        steps = self.metadata.preprocessing.get(name, Preprocessing())
        return Slot(name, form, self.metadata.data_names.get(name, ""), steps, dtype)

    def settle_mean(self, slot: Slot, dataset: Dataset) -> Slot:
        """Random weights were trained with no mean, so they miss none."""
        do_without = self._no_mean or (dataset.mean is None and not self.metadata.trained)
        return slot.with_mean(None) if do_without else slot

    def bind(self, dataset: Dataset, *further: Slot, finite: bool = False) -> Feed:
        feed = Feed(dataset, [*(self.settle_mean(slot, dataset) for slot in self.slots), *further], finite)
        feed.note_raw_pixels(self.metadata)
        return feed

    def batch(self, feed: Feed) -> int:
        if chosen := self._fixed or self._batch:
            return chosen
        if feed.decodes and any(None in slot.shape for slot in self.slots):
            return 1  # each image keeps its own size
        values = sum(math.prod(sample.shape) for sample in feed.read(np.arange(1)).values())
        return 1024 if values <= 2**8 else 128 if values <= 2**15 else 16

    def run(self, feeds: Mapping[str, Array], dataset: Dataset, rows: Array) -> dict[str, Array]:
        """The outputs, each with one row for each sample. A lone batch may also have outputs that are not so."""
        inputs = {slot.name: feeds[slot.name] for slot in self.slots}
        padded = self._fixed or len(rows)
        try:
            outputs = self.session.run(inputs if padded == len(rows) else pad_rows(inputs, padded))
        except DataError as error:
            raise DataError(f"{dataset.locate(rows[0])}, or one of the next {len(rows) - 1}: {error}") from error
        for name, output in outputs.items():
            if not isinstance(output, np.ndarray):
                outputs[name] = _from_sequence(output)
            elif output.shape[:1] == (padded,):
                outputs[name] = output[: len(rows)]
            elif padded == 1:
                outputs[name] = output[None]
            elif not padded == len(rows) == dataset.size:
                raise DataError(
                    f"the output '{name}' has no row for each sample, so it cannot be computed in batches; "
                    f"leave it out with --outputs, or run all samples at once with --batch {dataset.size}"
                )
        return outputs


def _from_sequence(items: Sequence[Any]) -> Array:
    """The class scores that scikit-learn's models give as one map for each sample, or a sequence of tensors."""
    return np.array([list(item.values()) if isinstance(item, Mapping) else item for item in items])
