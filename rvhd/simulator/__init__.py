"""Loads and runs programs, and accounts for every cycle and picojoule."""

from rvhd.costs.options import CostOptions
from rvhd.costs.pricing import Cost
from rvhd.costs.report import Report
from rvhd.simulator.host import Host
from rvhd.simulator.loader import load_program
from rvhd.simulator.machine import Machine
from rvhd.simulator.stops import GuestFault, InstructionLimit, Outcome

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
