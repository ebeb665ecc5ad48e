"""Finds the mistakes that a teacher would mark, while a program runs.

A checking machine runs a variant of the interpreter, which keeps the state of `check_layout` and
stops when it doubts an instruction. `checker` then has the doubt judged, and lets the run go on.
"""

from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use

if TYPE_CHECKING:
    from rvhd.simulator.check.checker import Checker
    from rvhd.simulator.check.findings import Finding

__all__ = ["Checker", "Finding"]
__getattr__ = imported_on_use(__name__, "findings", "checker")
