"""Keeps Ctrl-C waiting until the machine is between two instructions.

Python raises KeyboardInterrupt anywhere, which could leave a host call done but not counted, or a
slot half decoded. A run that is resumed would then repeat the call, or hang. Holding costs
more than a short call takes, so it starts only when Python first changes something.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _State(threading.local):
    """Signals reach only the main thread, so the others never have one waiting."""

    is_held = False
    has_handler = False
    is_waiting = False
    is_allowed = False


state = _State()


def hold() -> None:
    """Until `release`, the first Ctrl-C only sets `state.is_waiting`. A second one raises."""
    if not state.is_held:
        state.is_held = True
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            state.has_handler = True
            signal.signal(signal.SIGINT, _receive)


def release() -> bool:
    """Returns whether a Ctrl-C was waiting."""
    if not state.is_held:
        return False
    if state.has_handler:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    was_waiting = state.is_waiting
    state.is_held = state.has_handler = state.is_waiting = False
    return was_waiting


@contextmanager
def allowed() -> Iterator[None]:
    """Let Ctrl-C through during a wait for input, which may never end."""
    state.is_allowed = True
    try:
        if state.is_waiting:
            raise KeyboardInterrupt
        yield
    finally:
        state.is_allowed = False


def _receive(*_: object) -> None:
    if state.is_waiting or state.is_allowed:
        raise KeyboardInterrupt
    state.is_waiting = True
