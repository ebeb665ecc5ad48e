"""Two programs, or two machines, side by side."""

from rvhd.compare.comparison import Comparison, Run, Setup, compare

__all__ = ["Comparison", "Run", "Setup", "compare"]
