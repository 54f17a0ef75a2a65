"""How kernels are compiled and spread over threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

from heston_vae.core.source import source_hash

# Everything is merged into its caller. That lets loops vectorise, and leaves one copy of the code: a
# function that is called has two, which round differently, and Numba picks by what it compiled first.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "forceinline": True}
# Fused multiply-adds, but no reordering: the kernels rely on NaN, infinity and exact differences.
_FUSED = {"contract"}

inline: Any = register_jitable(fastmath=_FUSED, **_OPTIONS)
"""A function that kernels call."""

reduction: Any = register_jitable(fastmath=_FUSED | {"reassoc"}, **_OPTIONS)
"""One whose sums may be reordered, which vectorising them needs."""


def kernel(function: Callable[..., Any]) -> Any:
    """An entry point from Python, cached on disk if there is a folder to write to.

    It must not call another kernel, whose rounding would depend on whether that one was loaded.
    """
    compiled = numba.njit(function, nogil=True, fastmath=_FUSED, **_OPTIONS)
    with suppress(RuntimeError):
        compiled.enable_caching()
        # Numba would look at the kernel's own file alone, and miss a change in what it calls.
        compiled._cache._cache_file._source_stamp = source_hash(function.__module__)
    return compiled


def thread_count() -> int:
    """Numba's, without starting its pool: that resets torch's threads and fixes multiprocessing's mode."""
    try:
        numba.threading_layer()
    except ValueError:  # not started, so nobody has called `set_num_threads`
        return numba.config.NUMBA_NUM_THREADS
    return numba.get_num_threads()


def threaded[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` on Numba's thread count: in order, and only a few items ahead of the reader.

    Fixed items and a fixed order make results independent of the thread count, and Python gets
    control back between items, for progress bars and interrupts.
    """
    threads = thread_count()
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_chunks(work: Callable[[slice], object], count: int, size: int) -> None:
    """Call `work` on slices that cover range(count), in threads if there are several."""
    deque(each(work, [slice(i, i + size) for i in range(0, count, size)]), maxlen=0)


def each[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`threaded`, without the cost of starting threads for a single item."""
    return threaded(work, items) if len(items) > 1 else map(work, items)
