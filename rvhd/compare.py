"""The public names of `rvhd.experiments.comparison`."""

from rvhd.experiments.comparison.building import Column
from rvhd.experiments.comparison.comparing import Comparison, Run, Setup, compare
from rvhd.experiments.comparison.table import Cell, Table
from rvhd.experiments.comparison.tabulating import tabulate
from rvhd.experiments.workers import Workers

__all__ = [
    "Cell",
    "Column",
    "Comparison",
    "Run",
    "Setup",
    "Table",
    "Workers",
    "compare",
    "tabulate",
]
