"""The tree that a flame chart draws, from the measured cost of each chain of calls."""

from __future__ import annotations

from dataclasses import dataclass, field

from rvhd.costs.calls import UNRESOLVED, Chain
from rvhd.simulator import Report

#: Bars narrower than this share of the run are not drawn.
SMALLEST_SHARE = 0.0005


@dataclass(eq=False)
class Flame:
    """A function under one chain of callers. The costs include those of what it calls."""

    name: str
    cycles: int = 0
    energy_pj: float = 0.0
    children: list[Flame] = field(default_factory=list)


def flame_of(report: Report, name: str) -> Flame:
    """Where calls were not profiled, it has one row: each function's own cost."""
    if report.by_chain is None:
        own = report.by_function.items()
        root = Flame(name, report.cycles, report.energy_pj)
        root.children = [Flame(function, cost.cycles, cost.energy_pj) for function, cost in own]
        return _pruned(root, report)
    nodes: dict[Chain, Flame] = {(): Flame(name)}
    for chain, cost in report.by_chain.items():
        for length in range(len(chain) + 1):
            prefix = chain[:length]
            if prefix not in nodes:
                nodes[prefix] = Flame(_name_of(prefix[-1], report))
                nodes[prefix[:-1]].children.append(nodes[prefix])
            nodes[prefix].cycles += cost.cycles
            nodes[prefix].energy_pj += cost.energy_pj
    return _pruned(nodes[()], report)


def _name_of(address: int, report: Report) -> str:
    if address == UNRESOLVED:
        return "(other calls)"
    if report.functions.start_at(address) == address:
        return report.functions.name_at(address)
    return report.program.label_at(address) or f"{address:#010x}"


def _pruned(flame: Flame, report: Report) -> Flame:
    """Drops the bars that are too narrow, and puts the widest first."""
    wide = [
        _pruned(child, report)
        for child in flame.children
        if child.cycles > SMALLEST_SHARE * report.cycles
        or child.energy_pj > SMALLEST_SHARE * report.energy_pj
    ]
    flame.children = sorted(wide, key=lambda child: (-child.cycles, child.name))
    return flame
