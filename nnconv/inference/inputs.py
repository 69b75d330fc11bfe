"""The INPUT arguments of `nnconv run`."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from nnconv.data import arrays
from nnconv.data.convnet_batches import is_batch_folder
from nnconv.data.dataset import SAMPLES, Dataset
from nnconv.data.feed import arrange
from nnconv.data.folders import find_images, open_images
from nnconv.data.opening import file_form, open_dataset
from nnconv.data.slots import Slot
from nnconv.errors import DataError, OptionError
from nnconv.ir import Array
from nnconv.runtime.engine import Port


def read_named(arguments: Sequence[str], slots: Sequence[Slot]) -> dict[str, Path]:
    """The files of a model with several inputs, given as NAME=FILE or as NAME.npy. Empty if they are not so given."""
    names, named = {slot.name for slot in slots}, {}
    for argument in arguments:
        name, _, file = argument.partition("=")
        if name in names and file:
            named[name] = Path(file)
        elif len(slots) > 1 and Path(argument).suffix == ".npy" and Path(argument).stem in names:
            named[Path(argument).stem] = Path(argument)
    is_one_array = len(slots) > 1 and any(argument.endswith(".npy") for argument in arguments)
    if (named or is_one_array) and not len(arguments) == len(named) == len(slots):
        each = " ".join(f"{slot.name}=FILE.npy" for slot in slots)
        raise OptionError(f"give one file for each of the model's inputs, as in {each}; or an .npz with these names")
    return named


def has_batch_axis(ports: Sequence[Port]) -> bool:
    """Whether the first axis of every input counts the samples."""
    if not ports or not all(port.shape for port in ports):
        return False
    later = [size.lower() for port in ports for size in port.shape[1:] if isinstance(size, str)]
    fixed = {port.shape[0] if isinstance(port.shape[0], int) else None for port in ports}
    return len(fixed) == 1 and not any("batch" in name for name in later)


def read_whole(arguments: Sequence[str], slots: Sequence[Slot]) -> tuple[Mapping[str, Array], list[Path]]:
    """The arrays for a model that runs once, as its inputs have no batch axis in common."""
    if named := read_named(arguments, slots):
        return {name: arrays.read_npy(path) for name, path in named.items()}, list(named.values())
    files = list(map(Path, arguments))
    if not slots and not files:
        return {}, []
    if not slots:
        raise OptionError("the model takes no input; leave INPUT out")
    if len(files) != 1 or file_form(files[0]) not in ("npy", "npz"):
        raise OptionError("the model's inputs have no batch axis in common, so it takes one .npy or .npz")
    if file_form(files[0]) == "npy":
        return {slots[0].name: arrays.read_npy(files[0])}, files
    return arrays.read_npz(files[0]), files


def open_inputs(arguments: Sequence[str], slots: Sequence[Slot], batches: Sequence[int]) -> list[Dataset]:
    """The datasets, in order. Images that follow each other form one."""
    if not arguments:
        raise OptionError(f"give an INPUT for {', '.join(slot.name for slot in slots)}: arrays, images or a dataset")
    named = read_named(arguments, slots)
    if len(named) > 1:
        return [_from_arrays({name: arrays.read_npy(path) for name, path in named.items()}, slots, *named.values())]
    datasets = []
    for form, group in itertools.groupby(map(_look_at, named.values() or map(Path, arguments)), lambda found: found[0]):
        _, paths, images = zip(*group, strict=True)
        if form == "image":
            datasets.append(open_images(str(paths[0]), list(itertools.chain(*images))))
        elif form == "npy":
            datasets += [_from_arrays({SAMPLES: arrays.read_npy(path)}, slots, path) for path in paths]
        elif form == "npz":
            datasets += [_from_arrays(arrays.read_npz(path), slots, path) for path in paths]
        else:
            datasets += [open_dataset(path, "test" if form == "splits" else "all", batches) for path in paths]
    if batches and not any(dataset.blocks for dataset in datasets):
        raise OptionError("--range needs a cuda-convnet data folder")
    return datasets


def _look_at(path: Path) -> tuple[str, Path, list[Path]]:
    """Its form, itself, and its images if it has that form."""
    if not path.is_dir():
        return file_form(path), path, [path]
    if is_batch_folder(path):
        return "batch", path, []
    images = find_images(path)
    return "image" if images else "splits", path, images


def _from_arrays(found: Mapping[str, Array], slots: Sequence[Slot], *files: Path) -> Dataset:
    """Arrays that the model does not read are left out, and a lone sample may come without the batch axis."""
    if all(slot.name in found for slot in slots):
        found = {slot.name: found[slot.name] for slot in slots}
    if len(found) == len(slots) and all(map(_is_one_sample, found.values(), slots)):
        found = {name: array[None] for name, array in found.items()}
    dataset = arrays.from_arrays(found, *files)
    if not dataset.size:
        raise DataError(f"{files[0]} holds no samples")
    return dataset


def _is_one_sample(array: Array, slot: Slot) -> bool:
    def suits(samples: Array) -> bool:
        return any(
            arrange(samples, form, array.dtype == "uint8") is not None for form in (slot.shape, slot.stored_shape)
        )

    return not (array.ndim and suits(array[:1])) and suits(array[None])
