"""Progress bars that appear only once a job has proved slow."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE_SECONDS = 2.0


def track(items: Iterable[Item], total: int, label: str, show: bool = True) -> Iterator[Item]:
    """Yield `items`; quick jobs draw nothing and never import tqdm."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    remaining = iter(items)
    for done, item in enumerate(remaining, start=1):
        yield item
        if show and done < total and time.monotonic() > deadline:
            from tqdm import tqdm

            yield from tqdm(remaining, desc=label, total=total, initial=done, mininterval=1)
