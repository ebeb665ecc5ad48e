"""What each optional part adds to the cost table of one of rvhd's own cores.

A part is a standard extension, a cache's controller or a device. Each is measured once, on the core
without the hypervector unit, and a system's table is the shipped one plus those of its parts.
Leaving something out is a part too, with figures below zero.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from rvhd.system.cost_table import PATHS, SHIPPED, CostTable
from rvhd.system.toggles import SIGNALS
from rvhd.system.toml_files import read_toml

FORMAT = 1
FILE_NAME = "additions.toml"


class Addition(NamedTuple):
    """Differences from the table, by the table's own names."""

    #: The fingerprints of the core without the part and with it, and the library's digest.
    origin: list[str]
    area_um2: float
    leakage_uw: float
    paths_ns: dict[str, float]
    event_pj: dict[str, float]
    toggle_pj: dict[str, float]
    #: For every instruction's row.
    each: float
    typical: float
    #: A new instruction takes the row of the one that it is `like`, with so much more for `each`.
    instructions: dict[str, dict[str, Any]]


@cache
def shipped_additions(core: str, technology: str) -> dict[str, Addition]:
    """By part."""
    parts = read_toml(SHIPPED / technology / FILE_NAME, FORMAT).entries.get(core, {})
    return {part: Addition(**entries) for part, entries in parts.items()}


@cache
def with_parts(table: CostTable, parts: tuple[str, ...]) -> CostTable:
    """A shipped table, with those of the parts that it lacks and that have been measured."""
    lacking = [part for part in parts if part not in table.parts]
    shipped = shipped_additions(table.core, table.shipped_technology) if lacking else {}
    return added(table, {part: shipped[part] for part in lacking if part in shipped})


def added(table: CostTable, by_part: Mapping[str, Addition]) -> CostTable:
    if not (additions := list(by_part.values())):
        return table
    each = sum(addition.each for addition in additions)
    typical = sum(addition.typical for addition in additions)
    rows = {
        mnemonic: row._replace(each=row.each + each, typical=max(row.typical + typical, 0.0))
        for mnemonic, row in table.rows.items()
    }
    for addition in additions:
        for mnemonic, new in addition.instructions.items():
            like = rows[new["like"]]
            rows[mnemonic] = like._replace(each=like.each + new["each"])
    return replace(
        table,
        parts=(*table.parts, *by_part),
        core_um2=table.core_um2 + sum(addition.area_um2 for addition in additions),
        leakage_uw=table.leakage_uw + sum(addition.leakage_uw for addition in additions),
        paths_ns=tuple(_path(table, name, additions) for name in PATHS),
        events={
            name: price + sum(addition.event_pj.get(name, 0) for addition in additions)
            for name, price in table.events.items()
        },
        signals=tuple(
            price + sum(addition.toggle_pj.get(name, 0) for addition in additions)
            for name, price in zip(SIGNALS, table.signals, strict=True)
        ),
        rows=rows,
    )


def _path(table: CostTable, name: str, additions: list[Addition]) -> float:
    """Parts stand side by side, so the slowest counts. None shortens the unit's own paths."""
    path, changes = table.paths_ns[PATHS.index(name)], [a.paths_ns[name] for a in additions]
    in_unit: float = table.entries["delay_ns"].get("stream", 0.0)
    return max(path + max(0, *changes) + min(0, *changes), min(path, in_unit))
