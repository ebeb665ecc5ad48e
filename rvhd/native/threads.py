"""The threads on which LLVM works, and the lock that lets only one use it at a time.

LLVM recurses deeply, so it never compiles on a caller's thread, whose stack may be small. It must
not be at work while the process forks or exits.
"""

import atexit
import threading
from collections.abc import Callable
from typing import TypeVar

from rvhd.platforms import platform

_STACK_BYTES = 16 << 20
#: LLVM does one job at a time, so more would only queue, each holding a machine's memory.
_MAX_BACKGROUND_THREADS = 2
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
    thread = _CompilerThread(target=job, name="rvhd-compiler", daemon=True)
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
