"""A design in gates: its netlist, area, leakage and timing."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np

from rvhd.rtl_model import ports
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.gates import modules, netlist, synthesis
from rvhd.rtl_model.gates.fitting import own_unit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.static_timing import Annotated, Returns
from rvhd.system.timing import load_timing

#: Told of a task's name, and how much of how much is done.
Progress = Callable[[str, int, int], None]
#: The files whose text decides what the gates are measured to do.
_MEASURING = """bench.py characterization.py exercises.py fitting.py liberty_syntax.py library.py
native.py netlist.py register_file.v simulator.py static_timing.py synthesis.py"""


def silent(task: str, done: int, total: int) -> None:
    pass


class Circuit:
    """The retirement port is left out. Nothing is synthesised until it is needed."""

    def __init__(self, design: Design, library: Library, progress: Progress = silent) -> None:
        self.design = replace(design, retirement_port=False)
        self.library, self.progress = library, progress
        self.top = modules.split(self.design.rtlil())

    @cached_property
    def netlist(self) -> netlist.Netlist:
        mapped = synthesis.map_modules(
            self.top, self.library, lambda done, total: self.progress("synthesis", done, total)
        )
        return netlist.link(self.top, mapped, self.library)

    @cached_property
    def annotated(self) -> Annotated:
        return Annotated(self.netlist)

    @cached_property
    def identity(self) -> str:
        """Changes with anything that could change what the gates are measured to do."""
        digest = hashlib.sha256(repr((self.top.fingerprint, self.library.digest)).encode())
        digest.update(repr((synthesis.yosys()[1], version("rvhd"), list(self.design.isa))).encode())
        for name in _MEASURING.split():
            digest.update(Path(__file__).with_name(name).read_bytes())
        return digest.hexdigest()

    @property
    def hypervector_units(self) -> list[str]:
        """Extensions' private registers count with the unit, if there is one."""
        return [netlist.HYPERVECTOR, "private_state"] * self.design.has_streams

    @property
    def areas_um2(self) -> dict[str, float]:
        return self.netlist.by_unit(self.netlist.by_node("area"))

    @property
    def leakage_uw(self) -> float:
        return float(self.netlist.by_node("leakage").sum()) / 1000

    def longest_paths(self, unit: str | None = None) -> list[float]:
        """In ns, with no memory access, one and two; through one unit, if it is named."""
        if unit is None:
            return self._within_a_cycle.longest_paths(self._returns)
        through = np.flatnonzero(self.netlist.unit == self.netlist.units.index(unit))
        return self.annotated.longest_paths(self._returns, through)

    @cached_property
    def _within_a_cycle(self) -> Annotated:
        """A generated unit has all the cycles of its latency, so only a share of it counts."""
        timed, units = copy(self.annotated), self.netlist.units
        timed.delays = timed.delays.copy()
        for instruction in (i for i in self.design.isa if i.is_user_defined):
            nodes = self.netlist.unit == units.index(own_unit(instruction, units) or "")
            timed.delays[nodes] /= load_timing(self.design.core).cycles_of(instruction)
        return timed

    @cached_property
    def _returns(self) -> Returns:
        """Probes are answered at once. The host and reset act only on a halted core: not timed."""
        at_once = not self.design.core_class.MEMORY_LATENCY
        returns: dict[str, tuple[list[str], bool]] = {
            name: (["fetch_address"] * at_once, True) for name in ("fetch_data", "fetch_absent")
        }
        for port in (ports.SCALAR_PROBE, *ports.VECTOR_PROBES):
            returns[f"{port}_read_data"] = [f"{port}_address", f"{port}_read"] * at_once, True
            returns[f"{port}_absent"] = [f"{port}_first_page", f"{port}_last_page"], False
        return {name: entry for name, entry in returns.items() if name in self.netlist.inputs}
