"""Turns counts into cycles, delay, energy and area, with a cost table and the SRAM model.

Every price is linear in the counts.
"""

from __future__ import annotations

from functools import cached_property
from operator import mul
from typing import NamedTuple

from rvhd.costs.sampling import EnergyLevel, Sampling
from rvhd.costs.slow_memories import FLASH_PJ_PER_WORD, CacheSrams, Flash, waiting_events
from rvhd.costs.stand_ins import stand_in
from rvhd.isa import Instruction
from rvhd.isa.march import march_name, march_of
from rvhd.system import System, sram, toggles
from rvhd.system.cost_table import Row
from rvhd.system.sram import WORD_BITS, Footprint
from rvhd.system.tally import Events, Place, Wait
from rvhd.system.timing import OFF_CHIP


class Cost(NamedTuple):
    count: int = 0  # type: ignore[assignment]
    cycles: int = 0
    delay_ns: float = 0.0
    energy_pj: float = 0.0


class Energy(NamedTuple):
    """Where the energy goes, in pJ. `unit` is the hypervector unit, and `memory` is on chip."""

    core: float = 0.0
    unit: float = 0.0
    memory: float = 0.0
    off_chip: float = 0.0
    leakage: float = 0.0


class Area(NamedTuple):
    """The areas are in mm²."""

    core: float
    unit: float
    memory: float


class Pricing:
    """`system` has its unit settled. Memories that it leaves open are sized for the footprint."""

    def __init__(
        self, system: System, footprint: Footprint, energy: EnergyLevel | Sampling = "sampled"
    ) -> None:
        self.system = system
        self.footprint = footprint
        self.energy_level = energy
        self.timing = system.timing
        self.isa = system.isa
        self.lanes = system.unit_bits
        self.table = system.table
        self.memories = system.memories(footprint)
        self.memory_bytes = system.memory_bytes or self.memories.data.size
        self._srams = [memory for memory in self.memories if memory]
        self._fetch_pj = self.memories.code.access_pj(WORD_BITS, writes=False)
        hierarchy = system.hierarchy
        self._flash = None
        #: The SRAM that the fetch port reads, and that the data ports do.
        self._fetch_srams, self._data_srams = self._srams[:1], self._srams[1:]
        if hierarchy.flash is not None:
            self._flash = Flash.holding(system.code_memory_bytes or footprint.flash)
            self._fetch_pj = FLASH_PJ_PER_WORD
            self._fetch_srams = []
        self._instruction_cache, self._data_cache = (
            CacheSrams(cache, self.table.macros) if cache else None
            for cache in (hierarchy.instruction_cache, hierarchy.data_cache)
        )
        self._fetch_srams += self._instruction_cache.srams if self._instruction_cache else []
        self._data_srams += self._data_cache.srams if self._data_cache else []
        self._srams = self._fetch_srams + self._data_srams
        self._leakage_uw = self.table.leakage_uw + sum(s.leakage_uw for s in self._srams)

    @cached_property
    def fastest_clock_ns(self) -> float:
        # Flash is taken to have enough wait states, so that it never sets the clock.
        fetch = max((s.latency_ns for s in self._fetch_srams), default=0.0)
        data = max(s.latency_ns for s in self._data_srams)
        # The table's paths pass through no memory, through one, and through both.
        waits = 0, max(fetch, data), fetch + data
        paths = [path + wait for path, wait in zip(self.table.paths_ns, waits, strict=True) if path]
        paths += [memory.macro.cycle_ns for memory in self._srams]
        for instruction in self._stated:
            cycles = 1 if instruction.effects.stream else self.timing.cycles_of(instruction)
            paths.append((instruction.stated.delay_ns or 0) / cycles)
        return max(paths)

    @cached_property
    def clock_ns(self) -> float:
        return 1000 / self.system.clock_mhz if self.system.clock_mhz else self.fastest_clock_ns

    @cached_property
    def area(self) -> Area:
        core = self.table.core_um2
        unit = self.table.unit_um2
        for instruction in self._stated:
            if instruction.effects.stream:
                unit += (instruction.stated.area_um2 or 0) * self.lanes / 256
            else:
                core += instruction.stated.area_um2 or 0
        flash = self._flash.area_mm2 if self._flash else 0
        return Area(core / 1e6, unit / 1e6, sum(s.area_mm2 for s in self._srams) + flash)

    @property
    def estimated_for(self) -> list[str]:
        """The parts of the system with which this core's cycles are not those of its RTL."""
        hierarchy = self.timing.hierarchy
        parts = []
        if not self.timing.is_exact:
            has_cache = hierarchy.instruction_cache or hierarchy.data_cache
            parts.append("caches" if has_cache else "wait states")
        if self.timing.prefetch and self.footprint.spilled:
            parts.append("off-chip memory")
        return parts

    @property
    def description(self) -> dict[str, object]:
        level = self.energy_level
        system = self.system
        return {
            "system": system.file and system.file.stem,
            "core": system.core.name,
            "borrowed_from": system.core.rtl if system.core.is_borrowing else None,
            "cycles_are_exact": not self.estimated_for,
            "cycles_estimated_for": self.estimated_for,
            "march": march_name(march_of(self.isa)),
            "unmeasured_parts": [part for part in system.parts if part not in self.table.parts],
            "lanes": self.lanes,
            "has_unit": bool(self.lanes),
            "devices": dict(system.devices or ()),
            "technology": self.table.technology,
            "voltage": self.table.voltage,
            "has_wires": self.table.has_wires,
            "clock_mhz": 1000 / self.clock_ns,
            "fastest_clock_mhz": 1000 / self.fastest_clock_ns,
            "memory_bytes": self.memory_bytes,
            "off_chip_latency": system.off_chip_latency,
            "off_chip_bandwidth": system.off_chip_bandwidth,
            "scratch_bytes": sum(memory.size for memory in self.memories[2:] if memory),
            "memory_source": self.table.macros.source,
            "row_bits": self.lanes or WORD_BITS,
            "code_memory_bytes": system.code_memory_bytes
            or (self._flash or self.memories.code).size,
            **system.hierarchy.to_json(),
            "code_bytes": self.footprint.code,
            "data_bytes": self.footprint.data + self.footprint.spilled,
            "spilled_bytes": self.footprint.spilled,
            "stray_store": self.footprint.stray or None,
            "energy": level if isinstance(level, str) else "sampled",
        }

    def is_measured(self, instruction: Instruction) -> bool:
        """Whether the table has a row for it. If not, `stand_in` gives its prices."""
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
        cycles = self.cycles(instruction, events)
        prices = self.table.events
        awake = cycles - events.sleep
        core = awake * prices["cycle"] + events.traps * prices["trap"]
        core += events.taken * prices["taken"] + self.timing.bubbles(events) * prices["load_use"]
        core += events.crossings * prices["crossing"]
        core += events.sleep * prices["sleep"] + events.latency * prices["latency"]
        core -= sum(events.spared_fetches[:1]) * prices["spared_fetch"]
        unit = awake * prices["unit_cycle"]
        if events.elsewhere:
            core += events.words(Place.OFF_CHIP) * prices["off_chip"]
            core += self.timing.memory_cycles(events, self.lanes)[OFF_CHIP] * prices["wait"]
        elif events.stream:
            unit += self.timing.memory_cycles(events, self.lanes)[OFF_CHIP] * prices["stream_wait"]
        memory = self.fetch_energy(events)
        off_chip_bytes = 0.0
        if instruction:
            in_core, in_unit = self._logic(instruction, events)
            in_memory, off_chip_bytes = self._data(instruction, events)
            core = core + in_core
            unit = unit + in_unit
            memory = memory + in_memory
        if events.waits:
            waiting = waiting_events(events, self.system.hierarchy)
            core += sum(count * prices[name] for name, count in waiting.items())
            in_memory, filled_bytes = self._slow_data(events)
            memory = memory + in_memory
            off_chip_bytes = off_chip_bytes + filled_bytes
        leakage = self._leakage_uw * cycles * self.clock_ns / 1000
        return Energy(core, unit, memory, off_chip_bytes * sram.OFF_CHIP_PJ_PER_BYTE, leakage)

    def fetch_energy(self, events: Events) -> float:
        """The part of `Energy.memory` that goes on reading instructions."""
        fetches = self.timing.fetches(events) + events.taken * self.table.wasted_fetches
        cache = self._instruction_cache
        if not cache:
            return fetches * self._fetch_pj
        miss_pj = cache.fill_pj + cache.line_words * self._fetch_pj
        return fetches * cache.read_pj + events.waited(Wait.FETCH_MISSES) * miss_pj

    def toggle_prices(self, instruction: Instruction) -> list[float]:
        """What each count of an activity costs in the core, in pJ."""
        row = self._row(instruction)
        prices = [0.0] * toggles.FIRST_DEDICATED
        prices[toggles.FIRST_SIGNAL : toggles.FIRST_SIGNAL + len(self.table.signals)] = (
            self.table.signals
        )
        if not instruction.effects.stream:
            prices[toggles.OWN :] = row.own, *row.toggles
        return prices

    def typical_toggles_pj(self, instruction: Instruction) -> float:
        """What the toggles of one execution are taken to cost, where none were counted."""
        return self._row(instruction).typical

    def _slow_data(self, events: Events) -> tuple[float, float]:
        """As `_data`, for flash, the data cache, and the lines that fill it."""
        waits = events.waits
        words = self.lanes // WORD_BITS if events.stream else 1
        energy = waits[Wait.FLASH_ACCESSES] * words * FLASH_PJ_PER_WORD
        if not (cache := self._data_cache):
            return energy, 0.0
        misses = waits[Wait.DATA_MISSES]
        from_flash = waits[Wait.FLASH_FILLS]
        from_off_chip = waits[Wait.OFF_CHIP_FILLS]
        main_pj, _ = sram.access_energies(self.memories.data, WORD_BITS)
        each_word = from_flash * FLASH_PJ_PER_WORD + (misses - from_flash - from_off_chip) * main_pj
        energy += (waits[Wait.LOAD_HITS] + misses) * cache.read_pj
        energy += misses * cache.fill_pj + cache.line_words * each_word
        energy += waits[Wait.CACHED_STORES] * cache.look_up_pj
        energy += waits[Wait.STORE_HITS] * cache.write_pj
        return energy, from_off_chip * cache.line_words * WORD_BITS / 8

    def _logic(self, instruction: Instruction, events: Events) -> tuple[float, float]:
        row = self._row(instruction)
        activity = events.activity
        core = events.count * row.each + (events.count - sum(activity[:1])) * row.typical
        if activity:
            core += sum(map(mul, self.toggle_prices(instruction), activity))
        if not (stream := instruction.effects.stream):
            return core, 0.0
        beats = events.lines(stream.widest, self.lanes)
        covered, *counts = toggles.stream_part(activity, self.lanes) or (0,)
        unit = events.count * row.start + beats * row.beat + (beats - covered) * row.typical_beat
        return core, max(unit + sum(map(mul, row.toggles, counts)), 0.0)

    def _data(self, instruction: Instruction, events: Events) -> tuple[float, float]:
        """The SRAM's energy, and the bytes that go off chip."""
        energy = off_chip = 0.0
        access = instruction.effects.access
        stream = instruction.effects.stream
        if not (access or stream):
            return energy, off_chip
        bits = WORD_BITS if access else self.lanes
        for place in Place if stream or events.elsewhere else [Place.MAIN]:
            if access:
                words = events.words(place, access.words)
                writes = 0 if access.stored is None else words // access.words
                reads = words - writes
            else:
                reads = events.lines_read(place, bits)
                writes = events.lines_written(place, bits)
                reads -= events.waited(Wait.FLASH_ACCESSES) if place == Place.MAIN else 0
            if place == Place.OFF_CHIP:
                off_chip = (reads + writes) * bits / 8
            elif reads or writes:
                # A trace is priced as its run starts, when a scratch memory may be unused so far.
                memory = self.memories[1 + place] or self.memories.data
                read_pj, write_pj = sram.access_energies(memory, bits)
                energy += reads * read_pj + writes * write_pj
        return energy, off_chip

    def _row(self, instruction: Instruction) -> Row:
        row = self.table.rows.get(instruction.mnemonic)
        return row or stand_in(instruction, self.table, self.lanes)

    @cached_property
    def _stated(self) -> list[Instruction]:
        return [i for i in self.isa if i.is_user_defined and not self.is_measured(i)]
