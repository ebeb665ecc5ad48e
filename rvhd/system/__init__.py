"""The description of a chip: its core's timing, its memories and its technology."""

from rvhd.system.loading import Lanes, load_system
from rvhd.system.system import NO_UNIT, System

__all__ = ["NO_UNIT", "Lanes", "System", "load_system"]
