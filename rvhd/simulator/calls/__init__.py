"""Follows calls in native code, and counts each calling context apart.

A context is a chain of calls, or for `--measure`, just inside or outside. A machine that tracks
calls keeps a shadow call stack, and adds every count to a row of the current context as well as to
the whole run. Other machines run code that has none of this.

The engines write their share of the tracking with `call_code`, at the offsets of `call_layout`.
"""

from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use
from rvhd.simulator.calls import call_layout
from rvhd.simulator.calls.call_layout import Tracking

if TYPE_CHECKING:
    from rvhd.simulator.calls import call_code
    from rvhd.simulator.calls.contexts import CallTree, Contexts, find_function
    from rvhd.simulator.calls.tracker import CallTracker

__all__ = [
    "CallTracker",
    "CallTree",
    "Contexts",
    "Tracking",
    "call_code",
    "call_layout",
    "find_function",
]
__getattr__ = imported_on_use(__name__, "call_code", "contexts", "tracker")
