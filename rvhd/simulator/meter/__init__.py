"""Counts the bits that toggle in a run, which a cost table turns into energy.

A stream's routine shows its vectors to the meter through the fields of `meter_layout`.
"""

from rvhd.simulator.meter import meter_layout
from rvhd.simulator.meter.meter import Meter

__all__ = ["Meter", "meter_layout"]
