"""The processes of a job. Without a launcher there is one, and MPI is never imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from nnconv.errors import DeviceError, Error
from nnconv.ir import Array


class Team:
    """A team of one. In a larger team, all ranks call each method but `share` at the same point."""

    rank = 0
    size = 1

    def __init__(self, threads: int = 0) -> None:
        self.threads = threads
        """CPU threads for each rank; 0 is one for each core."""

    @property
    def leads(self) -> bool:
        """Whether this is the rank that prints and writes."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """This rank's part of `count` items. Shares differ by at most one, and the last ranks' may be empty."""
        each, rest = divmod(count, self.size)
        start = self.rank * each + min(self.rank, rest)
        return slice(start, start + each + (self.rank < rest))

    def sum(self, array: Array) -> None:
        """Replace `array` with its sum over the ranks."""

    def sum_on_device(self, pointer: int, count: int) -> None:
        """Replace `count` float32 values in GPU memory with their sum over the ranks."""

    def gather[T](self, item: T) -> list[T]:
        """The items of all ranks, in order, for the leader. The others get nothing."""
        return [item]

    def broadcast[T](self, item: T) -> T:
        """The leader's item."""
        return item

    def shared(self, error: Error) -> Error:
        """Mark an error that every rank is about to raise, so that it is reported once."""
        return error

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block raises an nnconv.Error on any rank, it does on all. It must not call the team itself."""
        yield


def _launched_processes() -> int:
    names = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"]
    if "SLURM_PTY_PORT" not in os.environ:  # the shell of `srun --pty` is one process, whatever its step has
        names.append("SLURM_STEP_NUM_TASKS")
    return next((int(size) for name in names if (size := os.environ.get(name, "")).isdecimal()), 1)


@contextmanager
def join(threads: int = 0) -> Iterator[Team]:
    """The team that this process belongs to. Without `threads`, the ranks of a machine divide its cores."""
    launched = _launched_processes()
    if launched == 1:
        yield Team(threads)
        return
    try:
        from nnconv.distributed.mpi import MpiTeam
    except (ImportError, RuntimeError) as error:  # mpi4py raises the second when it finds no MPI library
        raise DeviceError(
            f"a launcher started {launched} processes, but MPI cannot be loaded ({str(error).splitlines()[0]}); "
            "install nnconv with its [mpi] extra, and an MPI library"
        ) from error
    with MpiTeam(launched, threads).working() as team:
        yield team
