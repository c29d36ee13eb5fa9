"""Map a function over a stream on a thread pool, in order and with bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from wetread.errors import WetreadError

THREADS_VARIABLE = "WETREAD_THREADS"

Item = TypeVar("Item")
Result = TypeVar("Result")


def get_cpu_count() -> int:
    """Return `WETREAD_THREADS` if it is set, else the CPUs that the affinity mask and container quota allow.

    Raises:
        WetreadError: `WETREAD_THREADS` is not a positive integer.
    """
    if value := os.environ.get(THREADS_VARIABLE):
        if not value.isdecimal() or int(value) == 0:
            raise WetreadError(f'{THREADS_VARIABLE} must be a positive integer; got "{value}"')
        return int(value)
    import loky  # imported here to keep `wetread --help` fast

    return int(loky.cpu_count())


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], prefetch: int = 0
) -> Iterator[Result]:
    """Apply a function to each item, on one thread per CPU.

    Args:
        function: A thread-safe function.
        items: The inputs, which are consumed lazily.
        prefetch: How many extra items to process while the caller handles a result. With 0, each result
            is yielded as soon as it is ready.

    Yields:
        The results, in the order of `items`.
    """
    thread_count = get_cpu_count()
    max_pending = 2 * thread_count + prefetch
    pending: deque[Future[Result]] = deque()
    caller_thread = threading.get_ident()
    pool = ThreadPoolExecutor(thread_count)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) > max_pending or (prefetch == 0 and pending[0].done())):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # The garbage collector can close an abandoned generator on a pool thread, which cannot join itself.
        pool.shutdown(wait=threading.get_ident() == caller_thread, cancel_futures=True)


def map_in_batches(
    function: Callable[[Item], Result], items: Iterable[Item], batch_size: int
) -> Iterator[list[Result]]:
    """Yield the results of `map_in_threads` in lists of `batch_size`, prefetching one batch."""
    results = map_in_threads(function, items, prefetch=batch_size)
    while batch := list(islice(results, batch_size)):
        yield batch
