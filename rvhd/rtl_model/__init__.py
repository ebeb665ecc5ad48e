"""The hardware: Amaranth cores, their Verilog, and the proof that the simulator agrees with them.

Names are imported on first use, so that a table of instructions does not wait for Amaranth.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rvhd.rtl_model.bench import bench_verilog
    from rvhd.rtl_model.cosim import Comparison, Cosimulation, Mismatch, Stimulus, cosimulate
    from rvhd.rtl_model.design import Design
    from rvhd.rtl_model.tailoring import format_table, instruction_table, tailor

__all__ = [
    "Comparison",
    "Cosimulation",
    "Design",
    "Mismatch",
    "Stimulus",
    "bench_verilog",
    "cosimulate",
    "format_table",
    "instruction_table",
    "tailor",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in ("tailoring", "design", "cosim", "bench"):
            if name in (names := vars(import_module(f"{__name__}.{module}"))):
                return names[name]
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
