"""Loading ahead of the computation."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from nnconv.cores import usable_cores


@contextmanager
def prefetch[Job, Result](
    load: Callable[[Job], Result], jobs: Iterable[Job], decodes: bool
) -> Iterator[Iterator[Result]]:
    """`map(load, jobs)`, done a few jobs ahead in the background. An error is raised at its place in the order.

    Args:
        decodes: The work is mostly decoding images, and deserves more threads.
    """
    cores = len(usable_cores())
    workers = min(cores, 8) if decodes else min(-(-cores // 4), 4)
    pool = ThreadPoolExecutor(workers, "nnconv-load")

    def results() -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for job in jobs:
            pending.append(pool.submit(load, job))
            if len(pending) > workers + 3:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
