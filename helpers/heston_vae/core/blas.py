"""Small products gain nothing from BLAS's threads, which then spin and slow down whatever runs next."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_LOCK, _LIMIT = threading.Lock(), ExitStack()
_users = 0


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes longer than a fit."""
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The count belongs to the whole process, so the last caller to leave restores it."""
    global _users
    with _LOCK:
        if not _users:
            _LIMIT.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _LOCK:
            _users -= 1
            if not _users:
                _LIMIT.close()
