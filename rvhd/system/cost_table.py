"""A cost table: what one core's logic costs in one technology, as a TOML file to copy and edit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, UNIT_WIDTHS, Instruction, InstructionSet
from rvhd.system import sram
from rvhd.system.core import CORES
from rvhd.system.toggles import DEDICATED, OPTIONAL, SIGNALS, STREAM
from rvhd.system.toml_files import LARGEST, Section, read_toml

#: Format 1 has no wires or clock tree, and its areas are those of the cells alone.
FORMAT = 2
SHIPPED = sram.TECHNOLOGIES_FOLDER
#: The technology that each cell library is shipped as. The first is the default.
SHIPPED_LIBRARIES = {
    "sky130_fd_sc_hd__tt_025C_1v80": "sky130",
    "sg13g2_stdcell_typ_1p20V_25C": "ihp130",
}
TECHNOLOGIES = tuple(SHIPPED_LIBRARIES.values())
_LATER_EVENTS = (
    *("off_chip", "wait", "stream_wait", "sleep", "latency"),
    *("spared_fetch", "late_fetch", "data_fill"),
)
EVENTS = ("cycle", "unit_cycle", "taken", "load_use", "crossing", "trap", *_LATER_EVENTS)
#: These prices are zero where a table leaves them out.
_OPTIONAL = {*OPTIONAL, *_LATER_EVENTS}
PATHS = ("logic", "one_access", "two_accesses")
_ENTRIES = """format core lanes technology corner voltage node_nm library_sha256 tools rtl flow
cells clock_gating leakage_uw implements area_um2 paths_ns delay_ns units event_pj toggle_pj
instructions wires memory parts wasted_fetches"""


class Row(NamedTuple):
    """The energy of one instruction, in pJ. `typical` replaces the toggles if none were counted."""

    each: float
    typical: float
    #: The price of each of `toggles.DEDICATED` or, in a stream's row, of `toggles.STREAM`.
    toggles: tuple[float, ...] = ()
    #: These three are spent in the hypervector unit.
    start: float = 0.0
    beat: float = 0.0
    typical_beat: float = 0.0
    #: The price of one bit of `toggles.OWN`.
    own: float = 0.0


@dataclass(frozen=True, eq=False)
class CostTable:
    """The area, delays and energies of one core, as measured on its gates."""

    name: str
    core: str
    #: Zero for a core without the hypervector unit.
    lanes: int
    technology: str
    voltage: float
    core_um2: float
    unit_um2: float
    leakage_uw: float
    #: The longest path with no memory access on it, with one, and with two; without the accesses.
    paths_ns: tuple[float, ...]
    events: dict[str, float]
    signals: tuple[float, ...]
    rows: dict[str, Row]
    macros: sram.MacroLibrary
    #: The optional parts that its figures include, as `System.parts` names them.
    parts: tuple[str, ...]
    #: The words that a prefetcher drops at a taken jump, beyond those of the core's flushes.
    wasted_fetches: float
    #: All of the file, with what pricing does not need: its origin, units and delays.
    entries: dict[str, Any]

    @property
    def shipped_technology(self) -> str:
        """The shipped technology with the same cell library, or else the default one."""
        return SHIPPED_LIBRARIES.get(self.technology, TECHNOLOGIES[0])

    @property
    def has_wires(self) -> bool:
        return "wires" in self.entries


def declaration_digest(instruction: Instruction) -> str:
    """The digest in a user's instruction's row, which shows whether it has changed since."""
    from hashlib import sha256

    from rvhd.isa.stamps import describe_declaration

    return sha256(describe_declaration(instruction).encode()).hexdigest()[:16]


def refuse_stale(table: CostTable, isa: InstructionSet) -> CostTable:
    """Refuse a table that was measured on another version of a user's instruction.

    A standard instruction's row is dropped if a user's instruction has taken its name.
    """
    for instruction in (i for i in isa if i.is_user_defined and i.mnemonic in table.rows):
        entry = table.entries["instructions"].get(instruction.mnemonic)
        if entry is None:
            rows = {name: row for name, row in table.rows.items() if name != instruction.mnemonic}
            table = replace(table, rows=rows)
            continue
        measured = entry.get("declaration")
        if measured not in (None, declaration_digest(instruction)):
            raise RvhdError(
                f"{table.name}: {instruction.mnemonic} has changed since this table was made; "
                "run rvhd characterize again"
            )
    return table


def table_name(core: str, lanes: int) -> str:
    return f"{core}-{lanes or 'scalar'}.toml"


@cache
def shipped_table(core: str, lanes: int, technology: str = TECHNOLOGIES[0]) -> CostTable:
    return load_table(SHIPPED / technology / table_name(core, lanes))


def load_table(path: str | Path) -> CostTable:
    return checked_table(read_toml(Path(path), 1, FORMAT).entries, str(path))


def checked_table(entries: dict[str, Any], name: str) -> CostTable:
    top = Section(entries, name)
    top.allow(*_ENTRIES.split())
    core = top.one_of("core", CORES)
    lanes = top.one_of("lanes", (0, *UNIT_WIDTHS))
    listed = top.get("implements", list, "a list of mnemonics")
    rows = top.section("instructions")
    mnemonics = dict.fromkeys([*map(str, listed), *rows.entries])
    paths = top.section("paths_ns")
    paths.number("logic", positive=True)
    if "wires" in entries:
        top.section("wires").numbers(("ff_per_um", "ohm_per_um", "utilisation"))
    core_um2, unit_um2 = top.section("area_um2").numbers(("core", "unit"))
    return CostTable(
        name=name,
        core=core,
        lanes=lanes,
        technology=top.get("technology", str, "text"),
        voltage=top.number("voltage", positive=True),
        core_um2=core_um2,
        unit_um2=unit_um2,
        leakage_uw=top.number("leakage_uw"),
        paths_ns=paths.numbers(PATHS),
        events=dict(zip(EVENTS, _prices(top.section("event_pj"), EVENTS), strict=True)),
        signals=_prices(top.section("toggle_pj"), SIGNALS),
        rows={mnemonic: _row(mnemonic, rows.section(mnemonic)) for mnemonic in mnemonics},
        macros=_macros(top),
        parts=tuple(map(str, top.get("parts", list, "a list of names", []))),
        wasted_fetches=top.number("wasted_fetches") if "wasted_fetches" in entries else 0.0,
        entries=entries,
    )


def _macros(top: Section) -> sram.MacroLibrary:
    if "memory" not in top.entries:
        return sram.cacti_macros(top.number("node_nm", positive=True), top.number("voltage"))
    if isinstance(top.entries["memory"], dict):
        return sram.read_macros(top.section("memory"))
    return sram.shipped_macros(top.one_of("memory", TECHNOLOGIES))


def _prices(section: Section, names: tuple[str, ...], lowest: float = 0) -> tuple[float, ...]:
    section.allow(*names)
    given = (name for name in names if name in section.entries or name not in _OPTIONAL)
    # A spared fetch may have either sign: compressed code saves fetches, but must be expanded.
    prices = {n: section.number(n, -LARGEST if n == "spared_fetch" else lowest) for n in given}
    return tuple(prices.get(name, 0.0) for name in names)


def _row(mnemonic: str, row: Section) -> Row:
    standard = STANDARD_ISA.by_mnemonic.get(mnemonic)
    is_stream = standard.cost == "stream" if standard else "beat" in row.entries
    if is_stream:
        prices = "each", "typical", "start", "beat", "typical_beat"
        each, typical, *per_beat = row.numbers(prices, "toggles", "declaration")
        return Row(each, typical, _prices(row.section("toggles"), STREAM, -LARGEST), *per_beat)
    if standard is None:
        other_entries = ["own", "toggles", "declaration"]
        has_toggles = "toggles" in row.entries
    else:
        has_toggles = standard.cost in ("mul", "div")
        other_entries = ["own", "toggles"] if has_toggles else ["own"]
    each, typical = row.numbers(("each", "typical"), *other_entries)
    toggles = _prices(row.section("toggles"), DEDICATED) if has_toggles else ()
    return Row(each, typical, toggles, own=row.number("own") if "own" in row.entries else 0.0)
