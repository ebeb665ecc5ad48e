"""A cost table: what one core's logic costs in one technology, as a TOML file to copy and edit."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa import LANE_WIDTHS, STANDARD_ISA, Instruction, InstructionSet
from rvhd.system.timing import CORES, read_table
from rvhd.system.toggles import DEDICATED, SIGNALS, STREAM

FORMAT = 1
SHIPPED = Path(__file__).parent / "tables"
EVENTS = ("cycle", "unit_cycle", "taken", "load_use", "crossing", "trap")
PATHS = ("logic", "one_access", "two_accesses")
_LARGEST = 1e12
_ENTRIES = """format core lanes technology corner voltage node_nm library_sha256 tools rtl cells
clock_gating leakage_uw implements area_um2 paths_ns delay_ns units event_pj toggle_pj
instructions"""


class Row(NamedTuple):
    """One instruction, in pJ. `typical` stands in for the toggles where none were counted."""

    each: float
    typical: float
    #: For each of `toggles.DEDICATED` or, in a stream's row, of `toggles.STREAM`.
    toggles: tuple[float, ...] = ()
    #: In the hypervector unit.
    start: float = 0.0
    beat: float = 0.0
    typical_beat: float = 0.0


@dataclass(frozen=True, eq=False)
class CostTable:
    name: str
    core: str
    #: Zero for a core without the hypervector unit.
    lanes: int
    technology: str
    node_nm: float
    voltage: float
    core_um2: float
    unit_um2: float
    leakage_uw: float
    #: The longest path with no memory access on it, with one, and with two; without the accesses.
    paths_ns: tuple[float, ...]
    events: dict[str, float]
    signals: tuple[float, ...]
    rows: dict[str, Row]
    #: All of the file, with what pricing does not need: its origin, units and delays.
    entries: dict[str, Any]


def declaration_digest(instruction: Instruction) -> str:
    """What a user's instruction has in its row, to show that it has not changed since."""
    from hashlib import sha256

    from rvhd.isa.stamps import describe_declaration

    return sha256(describe_declaration(instruction).encode()).hexdigest()[:16]


def refuse_stale(table: CostTable, isa: InstructionSet) -> CostTable:
    for instruction in (i for i in isa if i.is_user_defined and i.mnemonic in table.rows):
        measured = table.entries["instructions"][instruction.mnemonic].get("declaration")
        if measured not in (None, declaration_digest(instruction)):
            raise RvhdError(
                f"{table.name}: {instruction.mnemonic} has changed since this table was made; "
                "run rvhd characterize again"
            )
    return table


def table_name(core: str, lanes: int) -> str:
    return f"{core}-{lanes or 'scalar'}.toml"


@cache
def shipped_table(core: str, lanes: int) -> CostTable:
    return load_table(SHIPPED / table_name(core, lanes))


def load_table(path: str | Path) -> CostTable:
    return checked_table(read_table(Path(path), FORMAT), str(path))


def checked_table(entries: dict[str, Any], name: str) -> CostTable:
    top = _Section(entries, name, "")
    top.numbers((), *_ENTRIES.split())
    core, lanes = top.one_of("core", CORES), top.one_of("lanes", (0, *LANE_WIDTHS))
    listed, rows = top.get("implements", list, "a list of mnemonics"), top.section("instructions")
    paths = top.section("paths_ns")
    paths.number("logic", positive=True)
    core_um2, unit_um2 = top.section("area_um2").numbers(("core", "unit"))
    return CostTable(
        name,
        core,
        lanes,
        top.get("technology", str, "text"),
        top.number("node_nm", positive=True),
        top.number("voltage", positive=True),
        core_um2,
        unit_um2,
        top.number("leakage_uw"),
        paths.numbers(PATHS),
        dict(zip(EVENTS, top.section("event_pj").numbers(EVENTS), strict=True)),
        top.section("toggle_pj").numbers(SIGNALS),
        {m: _row(m, rows.section(m)) for m in dict.fromkeys([*map(str, listed), *rows.entries])},
        entries,
    )


def _row(mnemonic: str, row: _Section) -> Row:
    standard = STANDARD_ISA.by_mnemonic.get(mnemonic)
    if standard.cost == "stream" if standard else "beat" in row.entries:
        each, typical, *rest = row.numbers(
            ("each", "typical", "start", "beat", "typical_beat"), "toggles"
        )
        return Row(
            each, typical, row.section("toggles")._replace(lowest=-_LARGEST).numbers(STREAM), *rest
        )
    is_own = standard.cost in ("mul", "div") if standard else "toggles" in row.entries
    others = ["toggles"] * is_own + ["declaration"] * (not standard)
    each, typical = row.numbers(("each", "typical"), *others)
    return Row(each, typical, row.section("toggles").numbers(DEDICATED) if is_own else ())


class _Section(NamedTuple):
    entries: dict[str, Any]
    file: str
    prefix: str
    lowest: float = 0

    def get(self, name: str, kind: type, wanted: str) -> Any:
        if not isinstance(self.entries.get(name), kind):
            raise self._refusal(name, wanted)
        return self.entries[name]

    def section(self, name: str) -> _Section:
        return _Section(self.get(name, dict, "a table"), self.file, f"{self.prefix}{name}.")

    def one_of(self, name: str, choices: tuple[Any, ...]) -> Any:
        value = self.entries.get(name)
        if value not in choices or type(value) is not type(choices[0]):
            raise self._refusal(name, f"one of {', '.join(map(str, choices))}")
        return value

    def number(self, name: str, positive: bool = False) -> float:
        value = self.entries.get(name, math.nan)
        if (
            type(value) not in (int, float)
            or not self.lowest <= value <= _LARGEST
            or (positive and not value)
        ):
            raise self._refusal(
                name, f"a number {'above' if positive else 'from'} {self.lowest:g} to 1e+12"
            )
        return float(value)

    def numbers(self, names: Iterable[str], *others: str) -> tuple[float, ...]:
        """All of the section, but for the `others`."""
        for name in sorted(self.entries.keys() - {*names, *others}):
            known = ", ".join([*names, *others])
            raise RvhdError(f"{self.file}: unknown entry {self.prefix}{name}; use {known}")
        return tuple(map(self.number, names))

    def _refusal(self, name: str, wanted: str) -> RvhdError:
        found = repr(self.entries[name])[:40] if name in self.entries else "missing"
        return RvhdError(f"{self.file}: {self.prefix}{name} is {found}; it must be {wanted}")
