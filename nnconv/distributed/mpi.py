"""A team of MPI ranks."""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from mpi4py import MPI

from nnconv.cores import usable_cores
from nnconv.distributed.nccl import Nccl, select_gpu
from nnconv.distributed.team import Team
from nnconv.errors import DeviceError, Error
from nnconv.ir import Array


class MpiTeam(Team):
    def __init__(self, launched: int, threads: int) -> None:
        self._world = MPI.COMM_WORLD
        self.rank, self.size = self._world.Get_rank(), self._world.Get_size()
        if self.size != launched:
            raise DeviceError(
                f"a launcher started {launched} processes, but MPI sees {self.size}: the launcher belongs to another "
                f"MPI than the one that mpi4py loaded ({MPI.get_vendor()[0]})"
            )
        machine = self._world.Split_type(MPI.COMM_TYPE_SHARED)
        select_gpu(machine.Get_rank())
        mine = usable_cores()
        sharers = sum(bool(mine & theirs) for theirs in machine.allgather(mine))
        super().__init__(threads or max(1, len(mine) // sharers))
        self._shared_error: Error | None = None

    @contextmanager
    def working(self) -> Iterator[Team]:
        """The leader reports an error that all ranks share. One that is a single rank's ends the job from there."""
        logger = logging.getLogger("nnconv")
        level = logger.level
        logger.setLevel(level if self.leads else logging.ERROR)
        try:
            yield self
        except BaseException as error:
            if error is not self._shared_error:
                self._abort(error)
            if not self.leads:
                raise SystemExit(1) from error
            raise
        finally:
            logger.setLevel(level)

    def _abort(self, error: BaseException) -> None:
        if isinstance(error, Error):
            print(f"Error: rank {self.rank}: {error}", file=sys.stderr, flush=True)
        elif not isinstance(error, KeyboardInterrupt | BrokenPipeError):
            traceback.print_exception(error)
        self._world.Abort(1)

    def sum(self, array: Array) -> None:
        self._world.Allreduce(MPI.IN_PLACE, array)

    @cached_property
    def _nccl(self) -> Nccl:
        return Nccl(self)

    def sum_on_device(self, pointer: int, count: int) -> None:
        self._nccl.sum(pointer, count)

    def gather[T](self, item: T) -> list[T]:
        return self._world.gather(item) or []

    def broadcast[T](self, item: T) -> T:
        return self._world.bcast(item)

    def shared(self, error: Error) -> Error:
        self._shared_error = error
        return error

    @contextmanager
    def together(self) -> Iterator[None]:
        failure = None
        try:
            yield
        except Error as error:
            failure = error
        failures = np.array([failure is not None], np.int32)
        self.sum(failures)
        if failures[0]:
            first = next(filter(None, self._world.allgather(str(failure or ""))))
            raise self.shared(failure or Error(first))
