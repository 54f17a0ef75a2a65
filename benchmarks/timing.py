"""What the benchmarks share. It needs only NumPy and Numba, so `gpu.py` can use it."""

import time
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"


def once(job):
    """Seconds, and the result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def seconds(job, budget=1.0):
    """The median time of a warm call, over about `budget` seconds."""
    job()
    times = [once(job)[0]]
    while sum(times) < budget and len(times) < 20_000:
        times.append(once(job)[0])
    return float(np.median(times))


@contextmanager
def one_core():
    import torch
    from threadpoolctl import threadpool_limits

    ours, torchs = numba.get_num_threads(), torch.get_num_threads()
    numba.set_num_threads(1)
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        numba.set_num_threads(ours)
        torch.set_num_threads(torchs)


def duration(value):
    for unit, size in (("h", 3600), ("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if value >= size or unit == "ns":
            return f"{value / size:,.{0 if value >= 100 * size else 1 if value >= 10 * size else 2}f} {unit}"


def versus(job, ours, peer, theirs):
    return job, duration(ours), peer, duration(theirs), f"{theirs / ours:,.1f}×"


VERSUS = "Job", "Ours", "Peer", "Peer's time", "Ratio"


def table(header, rows):
    """Prints Markdown, a row at a time."""
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
