"""The hardware: Amaranth cores, their Verilog, and the check that the simulator agrees with them.

Names are imported on first use, so that a table of instructions does not wait for Amaranth.
"""

from typing import TYPE_CHECKING

from rvhd.lazy import imported_on_use

if TYPE_CHECKING:
    from rvhd.rtl_model.bench import bench_verilog
    from rvhd.rtl_model.cosim import Cosimulation, Stimulus, cosimulate
    from rvhd.rtl_model.cosim_result import Comparison, Mismatch
    from rvhd.rtl_model.design import Design
    from rvhd.rtl_model.interfaces import coprocessor_verilog
    from rvhd.rtl_model.soc import Soc
    from rvhd.rtl_model.tailoring import format_table, instruction_table, tailor

__all__ = [
    "Comparison",
    "Cosimulation",
    "Design",
    "Mismatch",
    "Soc",
    "Stimulus",
    "bench_verilog",
    "coprocessor_verilog",
    "cosimulate",
    "format_table",
    "instruction_table",
    "tailor",
]
__getattr__ = imported_on_use(
    __name__, "tailoring", "design", "cosim_result", "cosim", "bench", "interfaces", "soc"
)
