"""A simulated core with memory and a host around it, under Verilator or Amaranth's simulator."""

from pathlib import Path
from typing import Literal

from rvhd.errors import RvhdError
from rvhd.rtl_model.design import AnyDesign, Design
from rvhd.rtl_model.harness import verilator_build
from rvhd.rtl_model.harness.base import Harness
from rvhd.rtl_model.harness.verilator import VerilatorHarness

Backend = Literal["auto", "verilator", "amaranth"]


def open_harness(design: AnyDesign, backend: Backend = "auto", vcd: Path | None = None) -> Harness:
    """`auto` is Verilator where it and a C++ compiler are installed."""
    if backend not in ("auto", "verilator", "amaranth"):
        raise RvhdError(f"unknown RTL simulator '{backend}': choose auto, verilator or amaranth")
    if not design.retirement_port:
        raise RvhdError("only a design with a retirement port can be co-simulated")
    if isinstance(design, Design):
        if backend == "amaranth" or (backend == "auto" and verilator_build.missing_tools()):
            from rvhd.rtl_model.harness.python import PythonHarness

            return PythonHarness(design, vcd)
    elif backend == "amaranth":
        raise RvhdError(f"the RTL of {design.core} is Verilog, which only Verilator runs")
    return VerilatorHarness(design, vcd)
