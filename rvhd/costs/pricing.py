"""Turns counts into cycles, delay, energy and area, with a cost table and the SRAM model.

Every price is linear in the counts. `dataclasses.replace` gives the prices for other hardware.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from operator import mul
from pathlib import Path
from typing import Literal, NamedTuple

from rvhd.costs.sampling import SAMPLINGS, Sampling
from rvhd.costs.stand_ins import stand_in
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, Instruction, InstructionSet
from rvhd.system import sram, toggles
from rvhd.system.core import CORES, Core
from rvhd.system.cost_table import (
    CostTable,
    Row,
    load_table,
    refuse_stale,
    shipped_table,
    table_name,
)
from rvhd.system.sram import Footprint, Macro
from rvhd.system.tally import Events
from rvhd.system.timing import Timing

EnergyLevel = Literal["sampled", "data", "counts"]
CLOCKS_MHZ = (0.001, 100_000)


class Cost(NamedTuple):
    count: int = 0  # type: ignore[assignment]
    cycles: int = 0
    delay_ns: float = 0.0
    energy_pj: float = 0.0


class Energy(NamedTuple):
    """Where it goes, in pJ. `unit` is the hypervector unit, and `memory` is on chip."""

    core: float = 0.0
    unit: float = 0.0
    memory: float = 0.0
    off_chip: float = 0.0
    leakage: float = 0.0


class Area(NamedTuple):
    """In mm²."""

    core: float
    unit: float
    memory: float


@dataclass(frozen=True)
class CostOptions:
    """What is priced, and how closely. None of it changes a result or a cycle count."""

    #: Count toggles in windows, everywhere, or not at all.
    energy: EnergyLevel | Sampling = "sampled"
    #: By default, the fastest that logic and memory allow.
    clock_mhz: float | None = None
    #: The data SRAM. By default, the smallest that holds the program's data.
    memory_bytes: int | None = None
    #: A cost table, or a folder of them named as the shipped ones are.
    table: str | Path | CostTable | None = None
    #: False prices a core that is built without the hypervector unit.
    unit: bool = True
    #: False keeps the data SRAM's rows as narrow as the lanes.
    wide_rows: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.energy, Sampling) and self.energy not in SAMPLINGS:
            raise RvhdError(f"energy must be one of {', '.join(SAMPLINGS)}, not {self.energy!r}")
        slowest, fastest = CLOCKS_MHZ
        if self.clock_mhz is not None and not slowest <= self.clock_mhz <= fastest:
            raise RvhdError(f"the clock must be {slowest} to {fastest:,} MHz, not {self.clock_mhz}")
        if self.memory_bytes not in (None, *sram.SIZES):
            raise RvhdError(
                f"the memory size must be a power of two from {sram.SIZES[0] >> 10} KiB to "
                f"{sram.SIZES[-1] >> 20} MiB, not {self.memory_bytes:,} bytes"
            )

    @property
    def sampling(self) -> Sampling:
        return self.energy if isinstance(self.energy, Sampling) else SAMPLINGS[self.energy]

    @property
    def inputs(self) -> list[Path]:
        """The files that may be read."""
        if not isinstance(self.table, str | Path):
            return []
        return [Path(self.table), *Path(self.table).glob("*.toml")]

    @cached_property
    def _own_tables(self) -> dict[Path, CostTable]:
        return {}

    def table_for(self, core: str, lanes: int) -> CostTable:
        """A core with a timing file of its own is taken to be a pipeline."""
        wanted = core if core in CORES else "pipeline", lanes * self.unit
        if self.table is None:
            return shipped_table(*wanted)
        if isinstance(table := self.table, str | Path):
            path = Path(table, table_name(*wanted)) if Path(table).is_dir() else Path(table)
            table = self._own_tables.get(path) or self._own_tables.setdefault(
                path, load_table(path)
            )
        if core in CORES and table.core != core:
            raise RvhdError(f"{table.name}: core is {table.core}, but this run's core is {core}")
        if table.lanes not in (0, lanes):
            raise RvhdError(f"{table.name}: lanes is {table.lanes}, but this run has {lanes}")
        return table


@dataclass(frozen=True, eq=False)
class Pricing:
    core: Core
    lanes: int
    isa: InstructionSet = STANDARD_ISA
    options: CostOptions = field(default_factory=CostOptions)
    footprint: Footprint = field(default_factory=Footprint)

    @property
    def timing(self) -> Timing:
        return self.core.timing

    @cached_property
    def table(self) -> CostTable:
        return refuse_stale(self.options.table_for(self.core.name, self.lanes), self.isa)

    @cached_property
    def memory_bytes(self) -> int:
        return self.options.memory_bytes or sram.size_for(self.footprint.data)

    @cached_property
    def row_bits(self) -> int:
        """The width of the data SRAM's rows. The single-cycle core's memory holds on to none."""
        if self.options.wide_rows and self.table.core != "single":
            return sram.best_row(self.memory_bytes, self.lanes)
        return self.lanes

    @cached_property
    def spilled(self) -> float:
        """The share of the data, and so of its accesses, for which the SRAM has no room."""
        return max(1 - self.memory_bytes / (self.footprint.data or 1), 0.0)

    @cached_property
    def fastest_clock_ns(self) -> float:
        fetch, data = self._code.latency_ns, self._data_sram.latency_ns
        waits = 0, max(fetch, data), fetch + data
        paths = [path + wait for path, wait in zip(self.table.paths_ns, waits, strict=True) if path]
        for instruction in self._stated:
            cycles = 1 if instruction.effects.stream else self.timing.cycles_of(instruction)
            paths.append((instruction.stated.delay_ns or 0) / cycles)
        return max(paths)

    @cached_property
    def clock_ns(self) -> float:
        return 1000 / self.options.clock_mhz if self.options.clock_mhz else self.fastest_clock_ns

    @cached_property
    def area(self) -> Area:
        core, unit = self.table.core_um2, self.table.unit_um2
        for instruction in self._stated:
            if instruction.effects.stream:
                unit += (instruction.stated.area_um2 or 0) * self.lanes / 256
            else:
                core += instruction.stated.area_um2 or 0
        return Area(core / 1e6, unit / 1e6, self._code.area_mm2 + self._data_sram.area_mm2)

    @property
    def description(self) -> dict[str, object]:
        level = self.options.energy
        return {
            "core": self.core.name,
            "lanes": self.lanes,
            "has_unit": bool(self.table.lanes),
            "technology": self.table.technology,
            "voltage": self.table.voltage,
            "clock_mhz": 1000 / self.clock_ns,
            "fastest_clock_mhz": 1000 / self.fastest_clock_ns,
            "memory_bytes": self.memory_bytes,
            "row_bits": self.row_bits if self.table.lanes else 32,
            "code_memory_bytes": sram.size_for(self.footprint.code),
            "data_bytes": self.footprint.data,
            "energy": level if isinstance(level, str) else "sampled",
        }

    def is_measured(self, instruction: Instruction) -> bool:
        """Whether the table has it. If not, it is priced as stated or as a similar one."""
        return instruction.mnemonic in self.table.rows

    def cycles(self, instruction: Instruction | None, events: Events) -> int:
        return self.timing.total_cycles(instruction, events, self.lanes)

    def cycles_by_cause(self, instruction: Instruction | None, events: Events) -> dict[str, int]:
        return self.timing.cycles_by_cause(instruction, events, self.lanes)

    def cost(self, instruction: Instruction | None, events: Events) -> Cost:
        cycles = self.cycles(instruction, events)
        energy = sum(self.energy(instruction, events))
        return Cost(events.count, cycles, cycles * self.clock_ns, energy)

    def energy(self, instruction: Instruction | None, events: Events) -> Energy:
        cycles, prices = self.cycles(instruction, events), self.table.events
        core = cycles * prices["cycle"] + events.traps * prices["trap"]
        core += events.taken * prices["taken"] + self.timing.bubbles(events) * prices["load_use"]
        core += events.crossings * prices["crossing"]
        unit = cycles * prices["unit_cycle"]
        memory, off_chip_bytes = self.timing.fetches(events) * self._code.read_pj, 0.0
        if instruction:
            in_core, in_unit = self._logic(instruction, events)
            in_memory, off_chip_bytes = self._data(instruction, events)
            core, unit, memory = core + in_core, unit + in_unit, memory + in_memory
        leakage_uw = self.table.leakage_uw + self._code.leakage_uw + self._data_sram.leakage_uw
        leakage = leakage_uw * cycles * self.clock_ns / 1000
        return Energy(core, unit, memory, off_chip_bytes * sram.OFF_CHIP_PJ_PER_BYTE, leakage)

    def _logic(self, instruction: Instruction, events: Events) -> tuple[float, float]:
        row, activity = self._row(instruction), events.activity
        core = events.count * row.each + (events.count - sum(activity[:1])) * row.typical
        core += sum(map(mul, self.table.signals, activity[toggles.FIRST_SIGNAL :]))
        if not (stream := instruction.effects.stream):
            return core + sum(map(mul, row.toggles, activity[toggles.FIRST_DEDICATED :])), 0.0
        beats = events.lines(stream.widest, self.lanes)
        covered, *counts = toggles.stream_part(activity, self.lanes) or (0,)
        unit = events.count * row.start + beats * row.beat + (beats - covered) * row.typical_beat
        return core, max(unit + sum(map(mul, row.toggles, counts)), 0.0)

    def _data(self, instruction: Instruction, events: Events) -> tuple[float, float]:
        """The SRAM's energy, and the bytes that go off chip."""
        energy = on_chip = off_chip = 0.0
        if access := instruction.effects.access:
            each = self._word.read_pj if access.stored is None else self._word.write_pj
            energy = (events.count - events.off_chip + events.crossings) * each
            off_chip = events.off_chip * access.size
            on_chip = events.count * access.size - off_chip
        if stream := instruction.effects.stream:
            for index, vector in enumerate(stream.vectors):
                is_read = index < len(stream.sources)
                # Memory that answers within the cycle keeps nothing, and is read in every beat.
                width = stream.widest if is_read and self.table.core == "single" else vector.width
                size, far = events.lines(1, 1) * vector.width / 8, events.off_chip_bytes(index)
                for port, bits in ((self._row_port, self.row_bits), (self._buffers, self.lanes)):
                    accesses = events.lines(width, bits) - far * width / vector.width * 8 / bits
                    energy += accesses * (port.read_pj if is_read else port.write_pj)
                on_chip, off_chip = on_chip + size - far, off_chip + far
        return energy * (1 - self.spilled), off_chip + on_chip * self.spilled

    def _row(self, instruction: Instruction) -> Row:
        row = self.table.rows.get(instruction.mnemonic)
        return row or stand_in(instruction, self.table, self.lanes)

    @cached_property
    def _stated(self) -> list[Instruction]:
        return [i for i in self.isa if i.is_user_defined and not self.is_measured(i)]

    @cached_property
    def _technology(self) -> sram.Technology:
        return sram.Technology(self.table.node_nm, self.table.voltage)

    @cached_property
    def _code(self) -> Macro:
        return self._technology.macro(sram.size_for(self.footprint.code), 32, False)

    @cached_property
    def _word(self) -> Macro:
        return self._technology.macro(self.memory_bytes, 32, bool(self.table.lanes))

    @cached_property
    def _row_port(self) -> Macro:
        return self._technology.macro(self.memory_bytes, self.row_bits, True)

    @cached_property
    def _buffers(self) -> Macro:
        return self._technology.row_buffers(self.row_bits, self.lanes)

    @cached_property
    def _data_sram(self) -> Macro:
        """For its latency, leakage and area."""
        if not self.table.lanes:
            return self._word
        latency = max(self._word.latency_ns, self._row_port.latency_ns)
        area = self._row_port.area_mm2 + self._buffers.area_mm2
        return self._row_port._replace(latency_ns=latency, area_mm2=area)
