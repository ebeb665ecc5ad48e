"""Keeps NumPy's matrix products on one thread.

The matrices are too small to gain from more, and one thread always rounds the same way. The limit
holds for the whole process, so the first caller sets it and the last to leave lifts it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import threadpool_limits

_lock = Lock()
_limit = ExitStack()
_callers = 0


@contextmanager
def one_thread() -> Iterator[None]:
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
