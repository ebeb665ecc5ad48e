"""The one description of a chip, which timing, pricing, RTL, sweeps and reports all read.

A field that is None is left to the program: `running` settles the standard extensions and the
hypervector unit from its instructions, and `memories` the SRAM from what it uses. That gives the
smallest system for it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.flow import has_compressed, instructions_in
from rvhd.isa import STANDARD_ISA, UNIT_WIDTHS, XHD, Instruction, InstructionSet
from rvhd.isa.compression import Compressed
from rvhd.isa.coprocessing import PCPI
from rvhd.isa.march import (
    DEFAULT_MARCH,
    March,
    known_extensions,
    march_name,
    march_of,
    needed_by,
    wholes,
    widened,
    with_march,
)
from rvhd.program import Program
from rvhd.system import sram
from rvhd.system.additions import cache_part, with_parts
from rvhd.system.core import OWN_CORES, Core, load_core
from rvhd.system.cost_table import (
    TECHNOLOGIES,
    CostTable,
    load_table,
    refuse_stale,
    shipped_table,
    table_name,
)
from rvhd.system.devices import Device, check_devices, expected_devices, has_timer
from rvhd.system.hierarchy import Hierarchy
from rvhd.system.sram import WORD_BITS
from rvhd.system.timing import MAX_CYCLES, OffChip, Timing

#: The width of the unit in a chip that has none.
NO_UNIT = 0
DEFAULT_LANES = 256
_SLOWEST_MHZ = 0.001
_FASTEST_MHZ = 100_000


def needs_unit(instruction: Instruction) -> bool:
    return instruction.extension == XHD.name or instruction.effects.stream is not None


@dataclass(frozen=True, eq=False)
class System:
    """A chip. Fields that are left open are settled from the program."""

    core: Core = field(default_factory=lambda: load_core("pipeline"))
    #: All the instructions that it has. Its standard extensions follow `march` and the core.
    isa: InstructionSet = STANDARD_ISA
    #: The standard extensions that were asked for.
    march: March | None = None
    #: The bits that the hypervector unit moves in a beat, or `NO_UNIT`.
    lanes: int | None = None
    code_memory_bytes: int | None = None
    #: The data SRAM.
    memory_bytes: int | None = None
    #: The cycles before a burst off chip starts, and the bytes that it then moves in each.
    off_chip_latency: int = OffChip().latency
    off_chip_bandwidth: int = OffChip().bandwidth
    #: Wait states, flash and caches.
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    #: Where memory starts, if there is none below; source is linked there.
    ram_start: int | None = None
    devices: tuple[Device, ...] | None = None
    #: None is the fastest that logic and memory allow.
    clock_mhz: float | None = None
    technology: str = TECHNOLOGIES[0]
    #: In place of the technology's: a table, or a folder of them named as the shipped ones are.
    cost_table: CostTable | Path | None = None
    #: The file that it was read from.
    file: Path | None = None

    def __post_init__(self) -> None:
        if self.lanes not in (None, NO_UNIT, *UNIT_WIDTHS):
            widths = ", ".join(map(str, UNIT_WIDTHS))
            raise RvhdError(f"lanes must be none or one of {widths}, not {self.lanes}")
        if self.clock_mhz is not None and not _SLOWEST_MHZ <= self.clock_mhz <= _FASTEST_MHZ:
            allowed = f"{_SLOWEST_MHZ} to {_FASTEST_MHZ:,} MHz"
            raise RvhdError(f"the clock must be {allowed}, not {self.clock_mhz}")
        for name, least in (("latency", 0), ("bandwidth", 1)):
            value = getattr(self, f"off_chip_{name}")
            if not isinstance(value, int) or not least <= value <= MAX_CYCLES:
                allowed = f"a whole number from {least} to {MAX_CYCLES}"
                raise RvhdError(f"the off-chip {name} must be {allowed}, not {value}")
        for size in (self.memory_bytes, self.code_memory_bytes):
            if size is not None and (size % sram.SMALLEST or not 0 < size <= sram.LARGEST):
                raise RvhdError(
                    f"the memory size must be a multiple of {sram.SMALLEST >> 10} KiB, up to "
                    f"{sram.LARGEST >> 20} MiB, not {size:,} bytes"
                )
        if self.ram_start is not None and (self.ram_start % 0x10000 or self.ram_start <= 0):
            raise RvhdError(f"memory must start at a multiple of 0x10000, not {self.ram_start:#x}")
        check_devices(self.devices or ())
        if self.hierarchy and self.core.rtl == "single":
            raise RvhdError(
                "the single core needs memories that answer within its one cycle, so it can have "
                "neither wait states, nor flash, nor a cache; use --core pipeline"
            )
        if self.technology not in TECHNOLOGIES:
            known = " or ".join(TECHNOLOGIES)
            raise RvhdError(f"the technology must be {known}, not {self.technology}")
        if self.march and self.core.march is not None and (extra := self.march - self.core.march):
            raise RvhdError(
                f"the {self.core.name} core lacks the {wholes(extra)[0].title()} extension of "
                f"{march_name(self.march)}; it has {march_name(self.core.march)}"
            )
        self._refuse_additions()
        if self.fixed_march is not None:
            object.__setattr__(self, "isa", with_march(self.isa, self.fixed_march))

    def _refuse_additions(self) -> None:
        name, architecture = self.core.name, self.core.architecture
        if self.lanes and not architecture.takes_unit:
            raise RvhdError(f"the {name} core cannot have a hypervector unit, so it has no lanes")
        if architecture.custom == "coprocessor":
            for instruction in self.isa:
                if instruction.is_user_defined and (obstacle := PCPI.obstacle(instruction)):
                    raise RvhdError(
                        f"{instruction.mnemonic} cannot be added to the {name} core, whose "
                        f"coprocessor port only takes rs1 and rs2, and gives rd: it {obstacle}"
                    )

    @property
    def fixed_march(self) -> March | None:
        """Its standard extensions, unless they are left to the program."""
        return self.core.march if self.march is None else self.march

    def for_program(self, program: Program) -> System:
        """The system as the program's code settles it.

        An instruction that a fixed `march` lacks is not refused here, since it may never run.
        """
        possible = widened(self.isa, program.march)
        found = instructions_in(program, possible)
        if self.fixed_march is not None:
            found = {i for i in found if i.mnemonic in self.isa.by_mnemonic}
        elif "c" in program.march and has_compressed(program, possible):
            return self.with_compressed().running(found)
        return self.running(found)

    def with_compressed(self) -> System:
        """Add the C extension, which `running` cannot see in expanded instructions."""
        if self.fixed_march is not None and not self.isa.compressed:
            raise RvhdError(
                f"the run had the C extension, which {march_name(self.fixed_march)} lacks"
            )
        return replace(self, isa=widened(self.isa, March({"c"})))

    def why_absent(self, instruction: Instruction | Compressed, wanted: March = frozenset()) -> str:
        """Names a standard instruction that this system lacks, and says what to do about it.

        `wanted` has the other extensions of the program, so that one remedy serves for all.
        """
        has, needed = march_of(self.isa), known_extensions([instruction.extension.lower()])
        start = f"{instruction.mnemonic} needs the {instruction.extension} extension"
        option = f"give --march {march_name(known_extensions(has | needed | wanted))}"
        rebuild = f"build the program with -march={march_name(has)}"
        if needed <= has:
            return f"{start}, but your own extension has taken its name or its encoding"
        if self.core.march is not None and not needed <= self.core.march:
            return f"{start}, which the {self.core.name} core lacks; {rebuild}, or use another core"
        if self.march is not None:
            return f"{start}, which {march_name(has)} lacks; {option}, or {rebuild}"
        return f"{start}, which the program's file does not show that it uses; {option}"

    def running(self, instructions: Iterable[Instruction]) -> System:
        """The system for these instructions, with each extension and unit that they need."""
        instructions = list(instructions)
        system = self
        standard = [i for i in instructions if not i.is_user_defined and not needs_unit(i)]
        if absent := [i for i in standard if i.mnemonic not in self.isa.by_mnemonic]:
            if self.fixed_march is not None:
                raise RvhdError(self.why_absent(min(absent, key=lambda i: i.mnemonic)))
            system = replace(system, isa=widened(self.isa, needed_by(absent)))
        in_unit = sorted(i.mnemonic for i in instructions if needs_unit(i))
        examples = ", ".join(in_unit[:3])
        if in_unit and not self.core.architecture.takes_unit:
            raise RvhdError(
                f"the program has {examples}, but the {self.core.name} core cannot "
                "have a hypervector unit; use scalar code (--scalar for kernels) or another core"
            )
        if self.lanes is None:
            system = replace(system, lanes=self._settled_lanes(is_needed=bool(in_unit)))
        if in_unit and system.lanes == NO_UNIT:
            raise RvhdError(
                f"the program has {examples}, but this system has no hypervector unit; "
                "choose one with --lanes, and a cost table that has it"
            )
        return system

    def with_devices_for(self, program: Program) -> System:
        """If its devices were left open, give it those that the program's code expects."""
        if self.devices is not None:
            return self
        return replace(self, devices=expected_devices(program))

    def memories(self, footprint: sram.Footprint) -> sram.Memories:
        """The SRAMs, each of the size that was given, or else the smallest that suffices."""
        needed = footprint.flash or footprint.code
        if self.code_memory_bytes and needed > self.code_memory_bytes:
            also = ", constants and initial values" if footprint.flash else ""
            raise RvhdError(
                f"the program has {needed:,} bytes of code{also}, "
                f"but this system's code memory holds {self.code_memory_bytes:,}"
            )
        build = partial(sram.build_sram, self.table.macros)
        line_bits = self.unit_bits or WORD_BITS
        scratch = footprint.scratch_0, footprint.scratch_1
        return sram.Memories(
            build(self.code_memory_bytes or max(footprint.code, sram.SMALLEST), WORD_BITS),
            build(self.memory_bytes or max(footprint.data, sram.SMALLEST), line_bits),
            *(build(size, line_bits) if size else None for size in scratch),
        )

    @cached_property
    def timing(self) -> Timing:
        """The core's rules, with this system's memories and interrupts."""
        off_chip = OffChip(self.off_chip_latency, self.off_chip_bandwidth)
        hierarchy = self.hierarchy
        has_slower_memory = hierarchy.longest_data_wait or self.memory_bytes
        return replace(
            self.core.timing,
            off_chip=off_chip,
            hierarchy=hierarchy,
            caches_main=bool(hierarchy.data_cache) and not has_slower_memory,
            is_interruptible=has_timer(self.devices),
            can_straddle=bool(self.isa.compressed),
        )

    @property
    def unit_bits(self) -> int:
        """The unit's width. Until a program settles it, a core that can have a unit has one."""
        if not self.core.architecture.takes_unit:
            return NO_UNIT
        if self.lanes is None:
            own = self.cost_table
            return own.lanes if isinstance(own, CostTable) else DEFAULT_LANES
        return self.lanes

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """How its logic differs from that of a plain RV32IM core, beside the hypervector unit."""
        march = march_of(self.isa)
        parts = wholes(march - DEFAULT_MARCH)
        if "m" not in march:
            parts.append("no-divider" if "zmmul" in march else "no-m")
        hierarchy = self.hierarchy
        has_own_bus = self.core.rtl not in OWN_CORES
        for side, cache, waits, is_slow in (
            ("icache", hierarchy.instruction_cache, "fetch-waits", hierarchy.slows_fetch),
            ("dcache", hierarchy.data_cache, "data-waits", hierarchy.slows_data),
        ):
            if cache:
                parts.append(cache_part(side, cache))
            elif is_slow and not has_own_bus:
                parts.append(waits)
        if self.devices:
            parts += ["devices", *(kind for kind, _ in self.devices if kind != "finisher")]
        return tuple(parts)

    @cached_property
    def table(self) -> CostTable:
        """The costs of exactly this logic. A table for another core or width is refused."""
        core, lanes = self.core.rtl, self.unit_bits
        table = self.cost_table or with_parts(
            shipped_table(core, lanes, self.technology), self.parts
        )
        if isinstance(table, Path):
            table = load_table(table / table_name(core, lanes))
        if table.core != core:
            raise RvhdError(f"{table.name}: core is {table.core}, but this run's core is {core}")
        if table.lanes != lanes:
            raise RvhdError(
                f"{table.name}: lanes is {table.lanes or 'none'}, "
                f"but this run has {lanes or 'none'}"
            )
        return refuse_stale(table, self.isa)

    @property
    def inputs(self) -> list[str]:
        """The user's files that describe it."""
        files: list[Path | str | None] = [self.file, self.core.file]
        if isinstance(self.cost_table, Path):
            files += self.cost_table.glob("*.toml")
        elif self.cost_table:
            files.append(self.cost_table.name)
        return [str(file) for file in (*files, *self.isa.inputs) if file]

    def _settled_lanes(self, is_needed: bool) -> int:
        own = self.cost_table
        if is_needed or isinstance(own, CostTable):
            return self.unit_bits
        lacks_scalar_table = own and not (own / table_name(self.core.rtl, NO_UNIT)).exists()
        return self.unit_bits if lacks_scalar_table else NO_UNIT
