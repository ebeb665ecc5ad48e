"""Adds the costs of optional parts to the cost table of one of rvhd's own cores.

A part is a standard extension, a cache's controller or a device. Each is measured once, on the core
without the hypervector unit, and a system's table is the shipped one plus those of its parts.
Leaving something out is a part too, with figures below zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from rvhd.system.cost_table import PATHS, SHIPPED, CostTable
from rvhd.system.hierarchy import Cache
from rvhd.system.toggles import SIGNALS
from rvhd.system.toml_files import read_toml

FORMAT = 1
FILE_NAME = "additions.toml"
CACHE_SIDES = ("icache", "dcache")
#: Other caches' controllers are interpolated from these: a small, a large and a wide one.
MEASURED_CACHES = Cache(1024, 32, 1), Cache(4096, 32, 1), Cache(4096, 32, 4)


class Addition(NamedTuple):
    """Differences from the table, by the table's own names."""

    #: The fingerprints of the core without the part and with it, and the library's digest.
    origin: list[str]
    area_um2: float
    leakage_uw: float
    paths_ns: dict[str, float]
    event_pj: dict[str, float]
    toggle_pj: dict[str, float]
    #: These two are added to every instruction's row.
    each: float
    typical: float
    #: A new instruction takes the row of the one that it is `like`, plus its own `each`.
    instructions: dict[str, dict[str, Any]]
    #: What it adds to the pipeline's path from an address to a stall, where parts are in series.
    address_path_ns: float = 0.0


@cache
def shipped_additions(core: str, technology: str) -> dict[str, Addition]:
    """The measured additions for one core, by the name of the part."""
    parts = read_toml(SHIPPED / technology / FILE_NAME, FORMAT).entries.get(core, {})
    return {part: Addition(**entries) for part, entries in parts.items()}


def cache_part(side: str, geometry: Cache) -> str:
    """The name of a controller for `icache` or `dcache`, with its size, line and ways."""
    return f"{side}-{geometry.size}-{geometry.line}-{geometry.ways}"


@cache
def with_parts(table: CostTable, parts: tuple[str, ...]) -> CostTable:
    """Extend a shipped table by each of these parts that it lacks, if that has been measured."""
    lacking = [part for part in parts if part not in table.parts]
    if not lacking:
        return table
    shipped = shipped_additions(table.core, table.shipped_technology)
    included = []
    terms = []
    address_path_ns = 0.0
    for part in lacking:
        shares = _shares(part)
        if shares.keys() <= shipped.keys():
            included.append(part)
            terms += [(shipped[name], share) for name, share in shares.items()]
            address_path_ns += max(shipped[name].address_path_ns for name in shares)
    if not included:
        return table
    summed = added(table, terms)
    logic_ns, *others = summed.paths_ns
    if address_path_ns:
        logic_ns = max(logic_ns, table.entries["delay_ns"]["memory"] + address_path_ns)
    return replace(summed, parts=(*table.parts, *included), paths_ns=(logic_ns, *others))


def _shares(part: str) -> dict[str, float]:
    """Express a part as a weighted sum of measured parts.

    A cache's controller grows linearly with its ways, and with the flip-flops for its lines.
    """
    side, *numbers = part.split("-")
    if side not in CACHE_SIDES:
        return {part: 1.0}
    wanted = Cache(*map(int, numbers))
    small, large, wide = MEASURED_CACHES
    of_wide = (wanted.ways - small.ways) / (wide.ways - small.ways)
    bits = _state_bits(wanted) - of_wide * _state_bits(wide) - (1 - of_wide) * _state_bits(small)
    of_large = bits / (_state_bits(large) - _state_bits(small))
    shares = {small: 1 - of_wide - of_large, large: of_large, wide: of_wide}
    return {cache_part(side, geometry): share for geometry, share in shares.items() if share}


def _state_bits(geometry: Cache) -> int:
    """The flip-flops that say which of each set's ways are valid, and which is filled next."""
    return geometry.sets * (geometry.ways + geometry.ways.bit_length() - 1)


def added(table: CostTable, terms: Sequence[tuple[Addition, float]]) -> CostTable:
    """The table plus these additions, each multiplied by its weight."""

    def total(field: str, name: str | None = None) -> float:
        values = ((getattr(addition, field), share) for addition, share in terms)
        return float(sum((v.get(name, 0) if name else v) * share for v, share in values))

    each, typical = total("each"), total("typical")
    rows = {
        mnemonic: row._replace(each=row.each + each, typical=max(row.typical + typical, 0.0))
        for mnemonic, row in table.rows.items()
    }
    additions = [addition for addition, share in terms if share > 0]
    for addition in additions:
        for mnemonic, new in addition.instructions.items():
            like = rows[new["like"]]
            rows[mnemonic] = like._replace(each=like.each + new["each"])
    signals = zip(SIGNALS, table.signals, strict=True)
    return replace(
        table,
        core_um2=table.core_um2 + total("area_um2"),
        leakage_uw=table.leakage_uw + total("leakage_uw"),
        paths_ns=tuple(_path(table, name, additions) for name in PATHS),
        events={name: price + total("event_pj", name) for name, price in table.events.items()},
        signals=tuple(price + total("toggle_pj", name) for name, price in signals),
        rows=rows,
    )


def _path(table: CostTable, name: str, additions: list[Addition]) -> float:
    """A path grows by the largest increase and shrinks by the largest cut, down to the unit's."""
    path = table.paths_ns[PATHS.index(name)]
    changes = [addition.paths_ns[name] for addition in additions]
    in_unit: float = table.entries["delay_ns"].get("stream", 0.0)
    return max(path + max(0, *changes) + min(0, *changes), min(path, in_unit))
