"""Cleans up when the process is told to end, as by `timeout`, a job scheduler or a closed terminal.

Python dies of those signals without running any `finally` block. So whatever must not be left
behind is registered here: drafts of outputs, temporary folders and running tools. The process still
dies of the signal afterwards. A signal that is ignored, or has another handler, is left alone.
"""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rvhd.platforms import platform

#: How long a command may take to unwind before it is ended by force.
_GRACE_SECONDS = 2

_cleanups: dict[object, Callable[[], object]] = {}
#: The signal that a command is unwinding for, once one has come.
_received: list[int] = []


@contextmanager
def cleaning_up(cleanup: Callable[[], object]) -> Iterator[None]:
    """Call `cleanup` when the block ends, or when the process is told to end before that."""
    token = object()
    handled = _replace_handlers(signal.SIG_DFL, _die)
    try:
        _cleanups[token] = cleanup
        yield
    finally:
        with suppress(OSError):
            cleanup()
        _cleanups.pop(token, None)
        if handled:
            _replace_handlers(_die, signal.SIG_DFL)


def unwind_on_signals() -> None:
    """Also unwind the stack, so that libraries clean up too. The caller must own the process."""
    _replace_handlers(signal.SIG_DFL, _unwind)
    atexit.register(_die_if_told)
    reader, writer = platform.signal_pipe()
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    threading.Thread(target=_enforce, args=(reader,), name="rvhd-signals", daemon=True).start()


def _replace_handlers(old: object, new: signal.Handlers | Callable[[int, object], None]) -> bool:
    numbers = [number for number in platform.ENDING_SIGNALS if signal.getsignal(number) == old]
    try:
        for number in numbers:
            signal.signal(number, new)
    except ValueError:  # only the main thread may
        return False
    return bool(numbers)


def _clean_up() -> None:
    for cleanup in reversed(_cleanups.copy().values()):
        with suppress(OSError):
            cleanup()


def _die(number: int, _frame: object) -> None:
    _clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives a signal that it does not handle


def _unwind(number: int, _frame: object) -> None:
    if _received:  # `timeout` sends it twice
        return
    _received.append(number)
    _clean_up()
    for descriptor in (1, 2):  # a full pipe would block; a terminal needs its cursor back
        if not os.isatty(descriptor):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raise SystemExit


def _die_if_told() -> None:
    if _received:
        _die(_received[0], None)


def _enforce(reader: int) -> None:
    """Python's handlers wait for native code to return, which can take minutes in a library."""
    while (number := os.read(reader, 1)[0]) not in platform.ENDING_SIGNALS:
        pass
    time.sleep(_GRACE_SECONDS)
    _clean_up()
    os._exit(128 + number)


def _forget_parent() -> None:
    """A forked worker that is ended must not take its parent's files with it."""
    _cleanups.clear()
    _replace_handlers(_die, signal.SIG_DFL)
    if _replace_handlers(_unwind, signal.SIG_DFL):
        signal.set_wakeup_fd(-1)


platform.register_at_fork(after_in_child=_forget_parent)
