"""On-chip memories, built from single-port macros, with the wires and selectors that join them.

A memory is a square array of one kind of macro. Macros side by side make a bank as wide as the
memory, and only the macros that an access needs get a clock edge. Address and data run to them on
repeated wires, through a tree of selectors that keeps the other banks' wires still.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from rvhd.system.toml_files import Section, read_toml

FORMAT = 2
TECHNOLOGIES_FOLDER = Path(__file__).parent / "technologies"
CACTI_FILE = TECHNOLOGIES_FOLDER / "cacti.toml"
#: The smallest and the largest code or main data SRAM that a system can have.
SMALLEST = 4 << 10
LARGEST = 1 << 30
#: An assumption, not a measurement: 20 pJ a bit, for DRAM and its interface.
OFF_CHIP_PJ_PER_BYTE = 160.0
WORD_BITS = 32
#: The share of a bus's wires that an access toggles, as random data does.
_ACTIVITY = 0.5
_SKY130_NM = 130
_SKY130_VOLTAGE = 1.8


class Footprint(NamedTuple):
    """The bytes that a program has in each memory."""

    code: int = 0
    data: int = 0
    scratch_0: int = 0
    scratch_1: int = 0
    #: Data beside `data`, which went off chip because the given SRAM had no room for it.
    spilled: int = 0
    #: Where there is flash: the code, the constants, and the first values of the variables.
    flash: int = 0
    #: The address of a few bytes that were stored far from all other data, as if to a device.
    stray: int = 0


class Macro(NamedTuple):
    words: int
    bits: int
    read_pj: float
    write_pj: float
    #: From the address's setup until the data is out.
    access_ns: float
    #: The shortest clock period.
    cycle_ns: float
    leakage_uw: float
    area_um2: float


class Wiring(NamedTuple):
    """What one toggle of one bit costs, on a wire with its repeaters and in a two-way selector."""

    wire_pj_per_mm: float
    wire_ns_per_mm: float
    selector_pj: float
    selector_ns: float
    selector_um2: float


class MacroLibrary(NamedTuple):
    source: str
    macros: tuple[Macro, ...]
    wiring: Wiring


class Sram(NamedTuple):
    macro: Macro
    #: The number of macros in a bank.
    columns: int
    banks: int
    wiring: Wiring

    @property
    def size(self) -> int:
        return self.banks * self.columns * self.macro.words * self.macro.bits // 8

    @property
    def area_mm2(self) -> float:
        # Each join of two branches has a selector for the data that is read, and for that written.
        selectors = 2 * (self.banks - 1) * self.columns * self.macro.bits
        macros = self.banks * self.columns
        return (macros * self.macro.area_um2 + selectors * self.wiring.selector_um2) / 1e6

    @property
    def leakage_uw(self) -> float:
        return self.banks * self.columns * self.macro.leakage_uw

    @property
    def latency_ns(self) -> float:
        """The access time, with the way from the middle of an edge to the far corner and back."""
        wiring = self.wiring
        one_way = 1.5 * self._span_mm * wiring.wire_ns_per_mm + self._levels * wiring.selector_ns
        return self.macro.access_ns + 2 * one_way

    def access_pj(self, bits: int, writes: bool) -> float:
        """The energy to access `bits` of one bank. The mean distance is 3/4 of the array's side."""
        macro, wiring = self.macro, self.wiring
        in_macros = math.ceil(bits / macro.bits) * (macro.write_pj if writes else macro.read_pj)
        address_bits = math.log2(self.banks * macro.words)
        toggle = 0.75 * self._span_mm * wiring.wire_pj_per_mm + self._levels * wiring.selector_pj
        return in_macros + (bits + address_bits) * _ACTIVITY * toggle

    @property
    def _span_mm(self) -> float:
        """The array's side, less the macro's own, within which its figures hold."""
        return math.sqrt(self.area_mm2) - math.sqrt(self.macro.area_um2 / 1e6)

    @property
    def _levels(self) -> int:
        return (self.banks - 1).bit_length()


class Memories(NamedTuple):
    """A system's SRAM. After `code`, they are in the order of `Place`."""

    code: Sram
    data: Sram
    scratch_0: Sram | None
    scratch_1: Sram | None


@lru_cache(maxsize=1024)
def build_sram(library: MacroLibrary, size: int, bits: int) -> Sram:
    """The memory of `size` bytes, `bits` wide, with the least product of read energy and area."""
    choices = []
    for macro in library.macros:
        if bits % macro.bits == 0:
            banks = math.ceil(size / (macro.words * bits // 8))
            choices.append(Sram(macro, bits // macro.bits, banks, library.wiring))
    return min(choices, key=lambda sram: sram.access_pj(bits, writes=False) * sram.area_mm2)


@lru_cache(maxsize=1024)
def access_energies(sram: Sram, bits: int) -> tuple[float, float]:
    """The energies of a read and of a write, in pJ."""
    return sram.access_pj(bits, writes=False), sram.access_pj(bits, writes=True)


def read_macros(section: Section) -> MacroLibrary:
    section.allow("format", "source", "wiring", "macros")
    wiring = Wiring(*section.section("wiring").numbers(Wiring._fields))
    return MacroLibrary(section.get("source", str, "text"), _macros(section), wiring)


@cache
def shipped_macros(technology: str) -> MacroLibrary:
    return read_macros(read_toml(TECHNOLOGIES_FOLDER / technology / "memory.toml", FORMAT))


@cache
def cacti_macros(node_nm: float, voltage: float) -> MacroLibrary:
    """For logic that comes without macros: CACTI's, and sky130's wiring, at its node and voltage.

    Capacitance and delay grow with the node, area with its square, and energy with C·V². A
    millimetre of wire has about the same capacitance and delay at any node.
    """
    top = read_toml(CACTI_FILE, FORMAT)
    length = node_nm / top.number("node_nm")
    volts = voltage / top.number("voltage")
    energy = length * volts**2
    macros = tuple(
        macro._replace(
            read_pj=macro.read_pj * energy,
            write_pj=macro.write_pj * energy,
            access_ns=macro.access_ns * length,
            cycle_ns=macro.cycle_ns * length,
            leakage_uw=macro.leakage_uw * volts,
            area_um2=macro.area_um2 * length**2,
        )
        for macro in _macros(top)
    )
    length = node_nm / _SKY130_NM
    volts = voltage / _SKY130_VOLTAGE
    sky130 = shipped_macros("sky130").wiring
    wiring = sky130._replace(
        wire_pj_per_mm=sky130.wire_pj_per_mm * volts**2,
        selector_pj=sky130.selector_pj * (length * volts**2),
        selector_ns=sky130.selector_ns * length,
        selector_um2=sky130.selector_um2 * length**2,
    )
    return MacroLibrary(top.entries["source"], macros, wiring)


def _macros(section: Section) -> tuple[Macro, ...]:
    listed = section.section("macros")
    macros = []
    for row in map(listed.section, listed.entries):
        shape = [row.whole_number(field, 1, 1 << 24) for field in ("words", "bits")]
        macros.append(Macro._make((*shape, *row.numbers(Macro._fields[2:], "words", "bits"))))
    if all(WORD_BITS % macro.bits for macro in macros):
        raise section.refusal("macros", "a table with a macro of 8, 16 or 32 bits a word")
    return tuple(macros)
