"""The public name of the function that writes a trace."""

from rvhd.simulator.trace import write_trace

__all__ = ["write_trace"]
