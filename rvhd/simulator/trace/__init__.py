"""Records every instruction of a run, and hands the records to viewers.

All of this needs NumPy, so names are imported on first use.
"""

from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use

if TYPE_CHECKING:
    from rvhd.simulator.trace.following import EVERY_CYCLE, FOREVER, Follower, Viewer
    from rvhd.simulator.trace.formats import Line
    from rvhd.simulator.trace.frames import Frame, Frames
    from rvhd.simulator.trace.recorder import Recorder
    from rvhd.simulator.trace.stretches import Stretches, counted_rows
    from rvhd.simulator.trace.waiting import LineKey
    from rvhd.simulator.trace.writer import LineNumbers, TraceWriter, write_trace

__all__ = [
    "EVERY_CYCLE",
    "FOREVER",
    "Follower",
    "Frame",
    "Frames",
    "Line",
    "LineKey",
    "LineNumbers",
    "Recorder",
    "Stretches",
    "TraceWriter",
    "Viewer",
    "counted_rows",
    "write_trace",
]
__getattr__ = imported_on_use(__name__, "recorder", "following", "stretches", "writer")
