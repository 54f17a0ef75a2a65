"""How kernels are compiled and spread over threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Item = TypeVar("Item")
Result = TypeVar("Result")

# Fused multiply-adds, but no reordering: the kernels rely on NaN, infinity and exact differences.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}

kernel: Any = numba.njit(cache=True, nogil=True, **_OPTIONS)
"""An entry point from Python, cached on disk."""

part: Any = register_jitable(**_OPTIONS)
"""A function that kernels call."""

inline: Any = register_jitable(forceinline=True, **_OPTIONS)
"""A part that is merged into its caller's loop, so that the loop can be vectorised."""

reduction: Any = register_jitable(error_model="numpy", fastmath={"contract", "reassoc"})
"""A part whose sums may be reordered, which vectorising them needs."""


def threaded(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on Numba's thread count: in order, and only a few items ahead of the reader.

    Fixed items and a fixed order make results independent of the thread count, and Python gets
    control back between items, for progress bars and interrupts.
    """
    threads = numba.get_num_threads()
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


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`threaded`, without the cost of starting threads for a single item."""
    return threaded(work, items) if len(items) > 1 else map(work, items)
