"""One configuration of the hardware, and its Verilog."""

from __future__ import annotations

import hashlib
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from amaranth.back import rtlil, verilog
from amaranth.hdl import Elaboratable, Signal

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, UNIT_WIDTHS, XHD, InstructionSet
from rvhd.program import Program
from rvhd.rtl_model import ports
from rvhd.rtl_model.makers.design import MakerDesign
from rvhd.rtl_model.makers.sources import SOURCES
from rvhd.rtl_model.modules.core import Core
from rvhd.rtl_model.modules.pipeline import PipelinedCore
from rvhd.rtl_model.modules.single import SingleCycleCore
from rvhd.rtl_model.modules.slow_ports import SlowMemories
from rvhd.rtl_model.modules.uart import SerialLine
from rvhd.rtl_model.tailoring import tailor
from rvhd.system import NO_UNIT, System, load_system
from rvhd.system.devices import TITLES, Device
from rvhd.system.system import DEFAULT_LANES, needs_unit

TOP_MODULE = "rvhd_core"
CORES: dict[str, type[Core]] = {"single": SingleCycleCore, "pipeline": PipelinedCore}

_READ_TIMING = (
    "Memory answers a read within the same cycle.",
    "Memory is synchronous: a read's data comes in the next cycle, and stays until the port's next "
    "read.",
)


def without_unit(isa: InstructionSet = STANDARD_ISA) -> InstructionSet:
    """The instruction set without Xhd, and without users' streams."""
    return InstructionSet(
        e.part(i for i in e.instructions if not needs_unit(i)) if e.is_user_defined else e
        for e in isa.extensions
        if e is not XHD
    )


@dataclass(frozen=True)
class Design:
    """A core that implements exactly `isa`. The retirement port is there only for checking."""

    core: str = "pipeline"
    lanes: int = DEFAULT_LANES
    isa: InstructionSet = STANDARD_ISA
    retirement_port: bool = True
    #: With a timer, the core has interrupts.
    devices: tuple[Device, ...] = ()
    slow: SlowMemories = field(default_factory=SlowMemories)

    def __post_init__(self) -> None:
        if self.core in SOURCES:
            raise RvhdError(
                f"rvhd does not write the RTL of {self.core}; its makers' is in the package "
                f"{SOURCES[self.core].package}"
            )
        if self.core not in CORES:
            raise RvhdError(f"there is RTL for the cores {' and '.join(CORES)}, not '{self.core}'")
        if any(self.slow) and not self.core_class.MEMORY_LATENCY:
            raise RvhdError("the single core can have neither wait states nor a cache")
        if self.lanes not in UNIT_WIDTHS:
            widths = ", ".join(map(str, UNIT_WIDTHS))
            raise RvhdError(f"the number of lanes is one of {widths}, not {self.lanes}")

    @classmethod
    def of(
        cls, system: System, retirement_port: bool = True, tailored_to: Program | None = None
    ) -> Design:
        isa = system.isa if system.unit_bits else without_unit(system.isa)
        if tailored_to:
            system = system.with_devices_for(tailored_to).for_program(tailored_to)
            isa = tailor(tailored_to, system.isa)
        lanes = system.unit_bits or DEFAULT_LANES
        slow = SlowMemories.of(system.timing)
        return cls(system.core.rtl, lanes, isa, retirement_port, system.devices or (), slow)

    @property
    def system(self) -> System:
        """The system whose logic this is."""
        lanes = self.lanes if any(map(needs_unit, self.isa)) else NO_UNIT
        return load_system(
            System(devices=self.devices or None, hierarchy=self.slow.hierarchy),
            core=self.core,
            lanes=lanes,
            isa=self.isa,
        )

    @property
    def core_class(self) -> type[Core]:
        return CORES[self.core]

    @cached_property
    def has_streams(self) -> bool:
        return any(instruction.effects.stream for instruction in self.isa)

    @property
    def line_bits(self) -> int:
        """The width of the data memories."""
        return self.lanes if self.has_streams else 32

    @property
    def probes(self) -> tuple[str, ...]:
        return (ports.SCALAR_PROBE, *(ports.VECTOR_PROBES if self.has_streams else ()))

    @cached_property
    def ports(self) -> tuple[ports.Port, ...]:
        """Every port except the clock and the reset."""
        return (
            *ports.HOST,
            *ports.FETCH,
            *(ports.FETCH_WAITS if self.slow.slows_fetch else ()),
            *(ports.DATA_WAITS if self.slow.slows_data else ()),
            *ports.data_ports(self.line_bits, self.probes),
            *(port for device in self.devices for port in ports.DEVICES[device.kind]),
            *(ports.RETIREMENT if self.retirement_port else ()),
        )

    def build(self, serial: SerialLine | None = None) -> Core:
        """The Amaranth top level. `serial` is for a core that goes into a whole chip."""
        return self.core_class(self.isa, self.ports, self.devices, self.slow, serial)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes whenever the hardware does."""
        return hashlib.sha256(self.rtlil().encode()).hexdigest()

    def rtlil(self) -> str:
        core = self.build()
        text: str = rtlil.convert(
            core, name=TOP_MODULE, ports=[*core.ports.values()], emit_src=False
        )
        return text

    def _cache_remarks(self) -> list[str]:
        caches = {"instruction": self.slow.instruction_cache, "data": self.slow.data_cache}
        return [
            f"The {side} cache of {cache} is inside; its *_array modules are single-port SRAM."
            for side, cache in caches.items()
            if cache
        ]

    def verilog(self) -> str:
        lanes = f", with {self.lanes} lanes" if self.has_streams else ""
        paragraphs = [
            f"{TOP_MODULE}: the {self.core} core of rvhd{lanes}. Generated by `rvhd rtl`.",
            "Instructions: " + " ".join(i.mnemonic for i in (*self.isa, *self.isa.compressed)),
            "Each memory has one port, and is little-endian. "
            + _READ_TIMING[self.core_class.MEMORY_LATENCY],
            *(f"The {TITLES[kind]} is inside, at {start:#010x}." for kind, start in self.devices),
            *self._cache_remarks(),
            "To start: reset, load memory, write pc and sp through the host port, and resume.",
        ]
        core, table = self.build(), (*ports.CLOCKING, *self.ports)
        return documented_verilog(core, core.ports, TOP_MODULE, paragraphs, table)


AnyDesign = Design | MakerDesign


def design_of(system: System, tailored_to: Program | None = None) -> AnyDesign:
    """The RTL of a system's core, whoever made it."""
    if system.core.rtl in CORES:
        return Design.of(system, tailored_to=tailored_to)
    if tailored_to:
        raise RvhdError(f"only rvhd's own cores can be tailored, and not {system.core.rtl}")
    return MakerDesign(system.core.rtl)


def documented_verilog(
    top: Elaboratable,
    signals: Mapping[str, Signal],
    name: str,
    paragraphs: Iterable[str],
    table: Iterable[ports.Port],
) -> str:
    """The design's Verilog, under a comment with the paragraphs and the table of its ports."""
    lines = [line for text in paragraphs for line in [*textwrap.wrap(text, 96), ""]]
    lines += [f"{port.direction:6} {port.width:4} {port.name:22} {port.meaning}" for port in table]
    header = "".join(f"// {line}".rstrip() + "\n" for line in lines)
    modules = verilog.convert(
        top, name=name, ports=[*signals.values()], emit_src=False, strip_internal_attrs=True
    )
    # Yosys leaves operands for Verilog's rules to widen, and Verilator stops at that warning.
    # A tailored core may also have a comparison that is always true.
    for warning in ("UNSIGNED", "WIDTH"):
        modules = (
            f"/* verilator lint_off {warning} */\n{modules}/* verilator lint_on {warning} */\n"
        )
    return f"{header}\n{modules}"
