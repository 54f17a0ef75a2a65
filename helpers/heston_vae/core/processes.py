"""Work that is mostly Python, spread over processes, since threads would take turns at it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

from heston_vae.core.jit import thread_count

_WORTH_IT = 2.0  # seconds of work; a process takes about one to start
_BATCH = 0.25  # seconds of work that are sent at once, with a copy of what they share


def in_processes[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`map`, on Numba's thread count if it proves slow. It needs no `__main__` guard of the caller."""
    quickest = math.inf
    for done, item in enumerate(items):
        # The first item compiles the kernels, and the next ones show the pace.
        if done > 1 and thread_count() > 1 and quickest * (len(items) - done - 1) > _WORTH_IT:
            yield from _in_pool(work, items[done:], math.ceil(_BATCH / quickest))
            return
        start = time.perf_counter()
        result = work(item)
        quickest = min(quickest, time.perf_counter() - start)
        yield result


def _in_pool[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], batch: int
) -> Iterator[Result]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(thread_count(), return_as="generator", max_nbytes=None, batch_size=batch)
    return pool(delayed(work)(item) for item in items)
