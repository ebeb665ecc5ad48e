"""The public names of `rvhd.experiments.comparison`."""

from rvhd.experiments.comparison.comparing import Comparison, Run, Setup, compare

__all__ = ["Comparison", "Run", "Setup", "compare"]
