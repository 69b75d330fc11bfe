"""Finding the data for the datasets of a plan: where the flags say, or else where the model's files do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from nnconv.data.convnet_batches import numbered_batches
from nnconv.data.dataset import SAMPLES, Dataset, Split
from nnconv.data.feed import located
from nnconv.data.folders import entries
from nnconv.data.images import ImageColumn, is_channels_last
from nnconv.data.opening import open_dataset, open_split
from nnconv.data.paths import find_file
from nnconv.data.slots import find_column
from nnconv.errors import DataError, OptionError, suggestion
from nnconv.ir import Model
from nnconv.ir import plan as plans


def described(plan: plans.Plan, name: str) -> plans.Dataset:
    return next((dataset for dataset in plan.datasets if dataset.name == name), plans.Dataset(name, shuffle=True))


def training_names(plan: plans.Plan) -> list[str]:
    """The datasets that the optimizers read, the main one first."""
    objectives = (optimizer.objective for optimizer in plan.optimizers)
    return list(dict.fromkeys(name for objective in objectives for name in objective.datasets or [""]))


def held_out_monitors(plan: plans.Plan) -> list[plans.Objective]:
    """Those that read one dataset which is not trained on; failing that, the first that reads any."""
    usable = [monitor for monitor in plan.monitors if monitor.data_names and len(monitor.datasets) <= 1]
    return [monitor for monitor in usable if not set(monitor.datasets) & set(training_names(plan))] or usable[:1]


@dataclass
class Sources:
    model_path: Path
    data: Mapping[str, Path]
    """By the name of the plan's dataset; "" for the main one."""
    validation: Path | None = None
    train_range: Sequence[int] = ()
    test_range: Sequence[int] = ()
    _opened: dict[tuple[object, ...], Dataset] = field(default_factory=dict)

    def require_known(self, plan: plans.Plan) -> None:
        known = [dataset.name for dataset in plan.datasets]
        for name in self.data.keys() - {"", *known}:
            hint = f"{suggestion(name, known)}; it has {', '.join(known) or 'none'}"
            raise OptionError(f"--data {name}={self.data[name]}: no such file, nor has the model such a dataset{hint}")

    def sample_shape(self) -> tuple[int, ...] | None:
        """Of the training samples: (features,), (channels, height, width), or for image files (height, width)."""
        if "" not in self.data:
            return None
        dataset = self._open(self.data[""], "train", self._training_batches(self.data[""]), (), ())
        name = find_column(dataset, SAMPLES)
        if name is None:
            return None
        with located(dataset):
            shape = dataset.columns[name].shape() or (1,)
        if isinstance(dataset.columns[name], ImageColumn):
            return shape[1:]
        return (shape[2], *shape[:2]) if is_channels_last(shape) else (1, *shape) if len(shape) == 2 else shape

    def training(self, model: Model, name: str) -> Dataset:
        wanted = described(model.plan, name)
        is_main = name == training_names(model.plan)[0]
        path = self.data.get(name) if name else None
        path = path or self._inside_data(wanted) or (self.data.get("") if is_main else None) or self._recorded(wanted)
        if path is None:
            raise self._not_found(wanted, "--data PATH" if is_main else f"--data '{name}=PATH'")
        return self._open(path, "train", self._training_batches(path), wanted.batches, model.metadata.labels)

    def _training_batches(self, path: Path) -> Sequence[int]:
        """With --test-range alone, they are all the others."""
        if self.train_range or not self.test_range or self.validation or not path.is_dir():
            return self.train_range
        return [number for number in numbered_batches(path) if number not in self.test_range]

    def held_out(self, wanted: plans.Dataset, labels: Sequence[str], is_trained_on: bool) -> Dataset | None:
        """The data for validation, if there is any that training does not read."""
        own = None if is_trained_on else self.data.get(wanted.name) or self._inside_data(wanted)
        if path := self.validation or own:
            return self._open(path, "validation", self.test_range, wanted.batches, labels)
        recorded = None if is_trained_on else self._recorded(wanted)
        whole = self.data.get("") or (recorded if wanted.batches else None)
        if whole and (split := open_split(whole, "validation", self.test_range, wanted.batches, labels)):
            is_unlabelled = isinstance(split.columns.get(SAMPLES), ImageColumn) and len(split.columns) == 1
            return None if is_unlabelled else split
        return None if whole == recorded or recorded is None else self._open(recorded, "validation", (), (), labels)

    def test(self, wanted: plans.Dataset, labels: Sequence[str]) -> Dataset:
        path = self._inside_data(wanted) or self.data.get("") or self._recorded(wanted)
        if path is None:
            raise self._not_found(wanted, "--data PATH")
        return self._open(path, "test", self.test_range, wanted.batches, labels)

    def _open(
        self, path: Path, split: Split, batches: Sequence[int], recorded: Sequence[int], labels: Sequence[str]
    ) -> Dataset:
        key = (path, split, tuple(batches), tuple(recorded), tuple(labels))
        if key not in self._opened:
            self._opened[key] = open_dataset(path, split, batches, recorded, labels)
        return self._opened[key]

    def _inside_data(self, wanted: plans.Dataset) -> Path | None:
        """--data may be the folder that holds a project's CSV files."""
        folder = self.data.get("")
        return find_file(wanted.uri, folder) if folder and folder.is_dir() and _is_table(wanted) else None

    def _recorded(self, wanted: plans.Dataset) -> Path | None:
        """The path is from the author's machine, so its end is also looked for near the model and the other data."""
        if not _is_table(wanted):
            return Path(wanted.uri) if wanted.uri and "" not in self.data and Path(wanted.uri).is_dir() else None
        from nnconv.importers.console.runs import project_folder

        home = self.model_path.absolute() if self.model_path.is_dir() else self.model_path.absolute().parent
        project = project_folder(home)
        for folder in [*(path.parent for path in self.data.values()), home, project]:
            if found := find_file(wanted.uri, folder):
                return found
        below = (find_file(PureWindowsPath(wanted.uri).name, folder) for folder in entries(project)[1])
        return next(iter(candidates)) if len(candidates := set(filter(None, below))) == 1 else None

    @staticmethod
    def _not_found(wanted: plans.Dataset, flag: str) -> DataError:
        was = (
            f"the dataset '{wanted.name}' was at {wanted.uri}, which is not here" if wanted.uri else "there is no data"
        )
        return DataError(f"{was}; give it with {flag}")


def _is_table(dataset: plans.Dataset) -> bool:
    return dataset.uri.lower().endswith(".csv")
