"""What a guest program can ask of the world outside it: console, files, time and exit."""

from rvhd.simulator.host.console import Console
from rvhd.simulator.host.guest import Guest
from rvhd.simulator.host.host import Host, argument_count
from rvhd.simulator.host.signature import signature_range, signature_text

__all__ = ["Console", "Guest", "Host", "argument_count", "signature_range", "signature_text"]
