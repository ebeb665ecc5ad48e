"""The threads on which LLVM works, and the lock that lets only one use it at a time.

LLVM recurses deeply, so it never compiles on a caller's thread, whose stack may be small. It must
not be at work while the process forks or exits.
"""

import atexit
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from rvhd.platforms import platform

_STACK_BYTES = 16 << 20
#: LLVM does one job at a time, so more would only queue, each holding a machine's memory.
_MAX_BACKGROUND_THREADS = 2
#: Python hands the GIL over after 5 ms. Both the engine and LLVM want it back far more often.
_SWITCH_SECONDS = 50e-6
_Result = TypeVar("_Result")

llvm_lock = threading.RLock()
_starting = threading.Lock()
_stopping = threading.Event()


class _CompilerThread(threading.Thread):
    def start(self) -> None:
        with _starting:  # the size is a setting of the whole process
            usual = threading.stack_size(_STACK_BYTES)
            try:
                super().start()
            finally:
                threading.stack_size(usual)


class _QuickSwitching:
    """Shortens Python's switch interval, a setting of the whole process, while any job needs it."""

    def __init__(self) -> None:
        self._jobs = 0
        self._usual = 0.0

    def run(self, job: Callable[[], None]) -> None:
        with _starting:
            if not self._jobs:
                self._usual = sys.getswitchinterval()
                sys.setswitchinterval(min(self._usual, _SWITCH_SECONDS))
            self._jobs += 1
        try:
            job()
        finally:
            with _starting:
                self._jobs -= 1
                if not self._jobs:
                    sys.setswitchinterval(self._usual)


_quick_switching = _QuickSwitching()


class Lookahead(Generic[_Result]):
    """Items for one thread to take, of which another thread may make the next in advance."""

    def __init__(self, items: Iterator[_Result]) -> None:
        self._items = items
        self._ready: list[_Result] = []
        self._making = threading.Lock()

    def prepare(self) -> None:
        """Make the next item, unless it is ready or being made."""
        if not self._making.locked():
            with self._making:
                if not self._ready:
                    self._ready += islice(self._items, 1)

    def is_prepared(self) -> bool:
        return bool(self._ready)

    def __iter__(self) -> Iterator[_Result]:
        return self

    def __next__(self) -> _Result:
        with self._making:
            return self._ready.pop() if self._ready else next(self._items)


def on_large_stack(job: Callable[[], _Result]) -> _Result:
    """Run `job` on a compiler thread, and wait for it."""
    if isinstance(threading.current_thread(), _CompilerThread):
        return job()
    results: list[_Result] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def work() -> None:
        try:
            results.append(job())
        except BaseException as error:
            errors.append(error)
        finally:
            done.set()

    _CompilerThread(target=work, name="rvhd-compiler", daemon=False).start()
    done.wait()  # Ctrl-C in `join` would mark the thread as ended, and exit would not wait for it
    if errors:
        raise errors.pop()
    return results[0]


def compile_in_background(job: Callable[[], None]) -> threading.Thread | None:
    """None if the compiler is too busy. The job should end early once `is_stopping`."""
    if sum(thread.daemon for thread in _compiler_threads()) >= _MAX_BACKGROUND_THREADS:
        return None
    thread = _CompilerThread(
        target=_quick_switching.run, args=[job], name="rvhd-compiler", daemon=True
    )
    thread.start()
    return thread


def is_stopping() -> bool:
    return _stopping.is_set()


@atexit.register
def wait_for_compilers() -> None:
    _stopping.set()
    try:
        for thread in _compiler_threads():
            thread.join()
    finally:
        _stopping.clear()


def _compiler_threads() -> list[threading.Thread]:
    return [t for t in threading.enumerate() if isinstance(t, _CompilerThread) and t.is_alive()]


def _before_fork() -> None:
    wait_for_compilers()
    llvm_lock.acquire()
    _starting.acquire()


def _after_fork() -> None:
    _starting.release()
    llvm_lock.release()


platform.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
)
