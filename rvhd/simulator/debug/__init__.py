"""Breakpoints, call stacks, explanations of faults, and the GDB server."""

from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use
from rvhd.simulator.debug.breakpoints import Breakpoints, Watchpoints

if TYPE_CHECKING:
    from rvhd.simulator.debug.faults import Explainer
    from rvhd.simulator.debug.gdb_server import serve_gdb
    from rvhd.simulator.debug.unwinding import MAX_FRAMES, Unwinder

__all__ = ["MAX_FRAMES", "Breakpoints", "Explainer", "Unwinder", "Watchpoints", "serve_gdb"]
__getattr__ = imported_on_use(__name__, "unwinding", "faults", "gdb_server")
