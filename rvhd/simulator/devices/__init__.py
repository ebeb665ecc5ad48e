"""Memory-mapped devices and their interrupts. A new kind is a `Model`, and a size in `SIZES`."""

from rvhd.simulator.devices.bus import Access, Bus, attachments
from rvhd.simulator.devices.lines import InterruptLines

__all__ = ["Access", "Bus", "InterruptLines", "attachments"]
