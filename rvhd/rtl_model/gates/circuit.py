"""A design in gates: its netlist, area, leakage and timing."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from rvhd.rtl_model import ports
from rvhd.rtl_model.design import AnyDesign, Design
from rvhd.rtl_model.gates import hierarchy, synthesis
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.linking import link
from rvhd.rtl_model.gates.netlist import HYPERVECTOR, SRAM, Netlist
from rvhd.rtl_model.gates.static_timing import AnnotatedNetlist, ExternalPath
from rvhd.rtl_model.gates.wires import UTILISATION
from rvhd.rtl_model.modules.generated.units import SHARED, module_names
from rvhd.system import System
from rvhd.system.core import load_core

#: It is called with a task's name, the number of steps done, and the number in all.
Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    pass


class Gates(ABC):
    """The logic of `system`, in a library's cells. Nothing is synthesised until it is needed."""

    #: A hash of the RTL. A cost table is stale once this or the library has changed.
    fingerprint: str

    def __init__(
        self, design: AnyDesign, system: System, library: Library, progress: Progress
    ) -> None:
        self.design = design
        self.system = system
        self.library = library
        self.progress = progress
        self.has_streams = any(instruction.effects.stream for instruction in system.isa)

    @cached_property
    def netlist(self) -> Netlist:
        return link(*self.synthesise(), self.library)

    @cached_property
    def annotated(self) -> AnnotatedNetlist:
        return AnnotatedNetlist(self.netlist)

    @cached_property
    def identity(self) -> str:
        """A hash that changes with anything outside rvhd that could change what is measured."""
        library, version = self.library, synthesis.yosys()[1]
        inputs = self.fingerprint, library.digest, library.wires, version, list(self.system.isa)
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    @property
    def hypervector_components(self) -> list[str]:
        """Extensions' private registers count with the unit, if there is one."""
        return [HYPERVECTOR, "private_state"] if self.has_streams else []

    @property
    def areas_um2(self) -> dict[str, float]:
        """The area of each component, including the space between its cells."""
        return self.netlist.by_component(self.netlist.by_node("area") / UTILISATION)

    @property
    def leakage_uw(self) -> float:
        return float(self.netlist.by_node("leakage").sum()) / 1000

    def longest_paths(self, component: str | None = None) -> list[float]:
        """The longest paths with no memory access on them, with one and with two, in ns.

        If a component is named, only the paths through it count.
        """
        if component is None:
            return self._within_a_cycle.longest_paths(self._external_paths)
        through = np.flatnonzero(self.netlist.component == self.netlist.components.index(component))
        return self.annotated.longest_paths(self._external_paths, through)

    @cached_property
    def _within_a_cycle(self) -> AnnotatedNetlist:
        return self.annotated

    @cached_property
    @abstractmethod
    def _external_paths(self) -> dict[str, ExternalPath]: ...

    @abstractmethod
    def synthesise(self) -> tuple[hierarchy.Module, dict[str, synthesis.Mapped]]:
        """The top module, and the gates of each module by its text."""


class Circuit(Gates):
    """One of rvhd's own cores, without its retirement port."""

    design: Design

    def __init__(self, design: Design, library: Library, progress: Progress = silent) -> None:
        super().__init__(replace(design, retirement_port=False), design.system, library, progress)
        self._top = hierarchy.split(self.design.rtlil())
        self.fingerprint = self._top.fingerprint

    def synthesise(self) -> tuple[hierarchy.Module, dict[str, synthesis.Mapped]]:
        progress = partial(self.progress, "synthesis")
        return self._top, synthesis.map_modules(self._top, self.library, progress)

    def longest_generated_path(self) -> float:
        """The longest path through the logic of users' instructions within one cycle, in ns."""
        names = SHARED, *module_names(self.design.isa).values()
        numbers = [n for n, name in enumerate(self.netlist.components) if name in names]
        through = np.flatnonzero(np.isin(self.netlist.component, numbers))
        return self._within_a_cycle.longest_paths(self._external_paths, through)[0]

    @cached_property
    def _within_a_cycle(self) -> AnnotatedNetlist:
        """Generated logic has all the cycles of its latency, so only a share of it counts."""
        timed, components = copy(self.annotated), self.netlist.components
        timed.delays = timed.delays.copy()
        for instruction, name in module_names(self.design.isa).items():
            if name in components and not instruction.effects.stream:
                nodes = self.netlist.component == components.index(name)
                timed.delays[nodes] /= load_core(self.design.core).timing.cycles_of(instruction)
        return timed

    @cached_property
    def _external_paths(self) -> dict[str, ExternalPath]:
        """Probes are answered at once. The host and reset are not timed: the core is halted."""
        paths: dict[str, ExternalPath] = {}
        is_synchronous = self.design.core_class.MEMORY_LATENCY

        def add_read(data: str, *request: str) -> None:
            paths[data] = ExternalPath(() if is_synchronous else request, is_access=True)

        add_read("fetch_data", "fetch_address")
        add_read("fetch_absent", "fetch_address")
        for memory in ports.MEMORIES:
            add_read(f"{memory}_read_data", f"{memory}_address", f"{memory}_read")
        for probe in self.design.probes:
            pages = ExternalPath((f"{probe}_first_page", f"{probe}_last_page"), is_access=False)
            paths[f"{probe}_absent"] = paths[f"{probe}_off_chip"] = pages
        for name in self.netlist.inputs:
            if name.startswith(SRAM):
                paths[name] = ExternalPath((), is_access=True)
        paths["fetch_wait_states"] = ExternalPath(("fetch_address",), is_access=False)
        for name in ("data_wait_states", "data_map_off_chip"):
            paths[name] = ExternalPath(("data_map_address",), is_access=False)
        asking = "off_chip_read", "off_chip_write_mask", "off_chip_continues"
        paths["off_chip_ready"] = ExternalPath(asking, is_access=False)
        return {name: path for name, path in paths.items() if name in self.netlist.inputs}
