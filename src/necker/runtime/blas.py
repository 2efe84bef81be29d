"""Hold BLAS to one thread, from any number of threads at once."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_LOCK, _LIMIT = threading.Lock(), ExitStack()
_USERS: list[None] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first to enter sets it and the last lifts it."""
    with _LOCK:
        if not _USERS:
            _LIMIT.enter_context(threadpool_limits(1, "blas"))
        _USERS.append(None)
    try:
        yield
    finally:
        with _LOCK:
            _USERS.pop()
            if not _USERS:
                _LIMIT.close()
