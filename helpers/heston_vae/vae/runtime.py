"""Where torch runs, and leaving it as it was found."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from heston_vae.core.blas import one_blas_thread
from heston_vae.core.device import NO_CARD, failure, has_driver

_THREAD_COUNTS = threading.RLock()


@cache
def torch_problem() -> str:
    """What stops torch from training on a GPU here; "" if nothing does."""
    if not torch.cuda.is_available():
        advice = "install the driver and a CUDA build of torch (see pytorch.org)"
        cause = f"torch {torch.__version__} cannot use the card" if has_driver() else NO_CARD
        return f"{cause}: {advice}"
    try:  # a build of torch has kernels for only some cards
        matrix = torch.eye(2, device="cuda")
        torch.linalg.eigh(matrix @ matrix)[0].cpu()
    except Exception as error:
        return f"torch's trial launch failed ({failure(error)})"
    return ""


@contextmanager
def borrowed_torch() -> Iterator[None]:
    """Products this small gain nothing from threads, and one thread makes a seed repeatable.

    The counts, and torch's generator, belong to the whole process,
    so callers take turns, or one would restore another's.
    """
    with _THREAD_COUNTS, one_blas_thread(), torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
