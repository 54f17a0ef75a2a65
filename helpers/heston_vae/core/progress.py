"""Progress bars that appear only once a job has proved slow, and notes beside them."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache

PATIENCE_SECONDS = 2.0


def track[Item](items: Iterable[Item], total: int, label: str, show: bool = True) -> Iterator[Item]:
    """Yield `items`; quick jobs draw nothing and never import tqdm."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    remaining = iter(items)
    for done, item in enumerate(remaining, start=1):
        yield item
        if show and done < total and time.monotonic() > deadline:
            yield from _bar()(remaining, desc=label, total=total, initial=done, mininterval=1)


@cache
def _bar() -> type:
    from tqdm import tqdm

    class Bar(tqdm):
        _lock = threading.RLock()  # tqdm's own would fix multiprocessing's start method

    return Bar


def note(text: str) -> None:
    """Say that a result did not come from the work that was asked for."""
    print(text, file=sys.stderr)
