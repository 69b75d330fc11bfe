"""The errors that a user can cause, and a collector that reports many of them at once."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_FIX_THE_BATCH = "; give one with --batch"
_MOST_PROBLEMS = 200
_LONGEST_PROBLEM = 4000
_LONGEST_WORD = 200


class Error(Exception):
    """Something is wrong with the files, options or machine that nnconv was given."""


class FileError(Error):
    """A file is missing, unreadable, damaged or cannot be written."""


class OptionError(Error):
    """An option does not suit the model."""


class DataError(Error):
    """Input data does not suit the model."""


class DeviceError(Error):
    """The requested device or runtime does not work here."""


class ModelError(Error):
    """The model is invalid or uses something that nnconv does not implement."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(map(_shortened, problems))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  ".join([f"{len(self.problems)} problems:", *self.problems])

    @property
    def batch_obstacles(self) -> list[str]:
        """Of the problems that a fixed batch size would cure, each without its advice."""
        return [problem.partition(_FIX_THE_BATCH)[0] for problem in self.problems if _FIX_THE_BATCH in problem]


class ShapeError(ModelError):
    """Tensors do not fit the operation that they are given to."""


class FixedBatchError(ShapeError):
    """The operation only makes sense for a known batch size."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} needs a fixed batch size{_FIX_THE_BATCH}")


class Problems:
    """Gathers what is wrong with a model, so that one run reports all of it."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self._found)

    def add(self, where: object, message: str) -> None:
        """Raises all that was found once there is more than anyone would read."""
        if len(self._found) >= _MOST_PROBLEMS:
            raise ModelError(*self._found, f"stopped after {_MOST_PROBLEMS} problems")
        self._found[f"{where}: {message}" if where else message] = None

    @contextmanager
    def at(self, where: object = None) -> Iterator[None]:
        """Record a ModelError of the block as having happened at `where`, and carry on after the block."""
        try:
            yield
        except ModelError as error:
            for problem in error.problems:
                self.add(where, problem)

    def raise_if_any(self) -> None:
        if self._found:
            raise ModelError(*self._found)


def _shortened(problem: str) -> str:
    """A message may quote a value of any length."""
    half = _LONGEST_PROBLEM // 2
    return problem if len(problem) <= _LONGEST_PROBLEM + 5 else f"{problem[:half]} ... {problem[-half:]}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message about the unknown `word`; empty when nothing in `known` is close."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known if len(name) <= _LONGEST_WORD}
    close = get_close_matches(word.lower(), spellings, n=1, cutoff=0.74)
    return f" (did you mean '{spellings[close[0]]}'?)" if close else ""


_WARNING_FILTERS = threading.Lock()
"""All threads share the filters, so two that changed them at once could leave them changed."""


@contextmanager
def without_warnings() -> Iterator[None]:
    """For a short call of a library that warns of a file's oddities, and then reads it or raises."""
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        yield
