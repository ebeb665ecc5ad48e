"""Loads and runs programs, and accounts for every cycle and picojoule."""

from typing import TYPE_CHECKING

from rvhd.costs.options import CostOptions
from rvhd.costs.pricing import Cost
from rvhd.costs.report import Report
from rvhd.lazy import imported_on_use
from rvhd.simulator.loader import load_program
from rvhd.simulator.stops import GuestFault, InstructionLimit, Outcome

if TYPE_CHECKING:
    from rvhd.simulator.host import Host
    from rvhd.simulator.machine import Machine

__all__ = [
    "Cost",
    "CostOptions",
    "GuestFault",
    "Host",
    "InstructionLimit",
    "Machine",
    "Outcome",
    "Report",
    "load_program",
]
# These two need LLVM, and loading a program does not.
__getattr__ = imported_on_use(__name__, "host", "machine")
