"""A report as text for a terminal, or as plain HTML for a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rvhd.costs.breakdowns import ROWS_IN_A_PIECE, Figures
from rvhd.costs.waiting import describe_waiting, headings
from rvhd.system.devices import TITLES
from rvhd.system.hierarchy import Cache
from rvhd.system.timing import DEVICE, INTERRUPT, SLEEP
from rvhd.text import (
    counted,
    delay,
    energy,
    html_sections,
    html_table,
    memory_size,
    printable,
    table,
)

if TYPE_CHECKING:
    from rvhd.costs.report import Report

Breakdown = Literal["instruction", "function", "line"]
#: For users' instructions on a core into which rvhd does not build them.
_TIMED = {
    "execute": "timed as if inside the execute stage, which the core's RTL does not offer",
    "coprocessor": "timed on the core's coprocessor port",
}


class Caveat(NamedTuple):
    text: str
    #: What it is about, such as mnemonics.
    names: Sequence[str] = ()
    #: Otherwise it concerns only time, energy and area.
    affects_cycles: bool = False

    def __str__(self) -> str:
        return f"{self.text}: {', '.join(self.names)}" if self.names else self.text


def describe(description: dict[str, Any]) -> str:
    """One line that names what was priced."""
    parts = [
        describe_logic(description),
        description.get("march", "rv32im"),
        "{technology}, {voltage:g} V, {clock_mhz:.4g} MHz".format(**description),
        _describe_memories(description),
        *_describe_caches_and_regions(description),
    ]
    parts += [TITLES[kind] for kind in description.get("devices", ())]
    line = ", ".join(parts)
    if description["system"]:
        line = f"{description['system']}: {line}"
    return printable("; ".join([line, *map(str, caveats(description))]))


def caveats(description: dict[str, Any]) -> list[Caveat]:
    """Where the figures are borrowed or estimated, or are not what the system's name suggests."""
    found = []
    if description["memory_source"].startswith("CACTI"):
        found.append(Caveat("SRAM is scaled from CACTI"))
    if description.get("has_flash"):
        found.append(Caveat("flash's area and energy are assumed"))
    if not description.get("has_wires"):
        found.append(Caveat("without wires"))
    if parts := description.get("cycles_estimated_for"):
        found.append(Caveat(estimating(parts), affects_cycles=True))
    if description["borrowed_from"]:
        found.append(Caveat(borrowing(description["borrowed_from"])))
    if left_out := description.get("unmeasured_parts"):
        found.append(Caveat(unmeasured(left_out)))
    if spilled := description.get("spilled_bytes"):
        text = f"{spilled / description['data_bytes']:.1%} of the data does not fit on chip"
        found.append(Caveat(text, affects_cycles=True))
    if description["clock_mhz"] > (fastest := description["fastest_clock_mhz"]):
        found.append(Caveat(f"this hardware reaches only {fastest:.4g} MHz"))
    if (own := description.get("own_instructions")) and description["custom"] in _TIMED:
        found.append(Caveat(_TIMED[description["custom"]], own, affects_cycles=True))
        if measured := [name for name in own if name not in description["estimated"]]:
            found.append(Caveat("logic measured in rvhd's pipeline", measured))
    if stated := description.get("stated", ()):
        found.append(Caveat("costs as stated", stated))
    if names := [name for name in description.get("estimated", ()) if name not in stated]:
        found.append(Caveat("not from gates", names))
    return found


def _describe_memories(description: dict[str, Any]) -> str:
    data, scratch, code = (
        memory_size(description[key])
        for key in ("memory_bytes", "scratch_bytes", "code_memory_bytes")
    )
    beside = f", {scratch} of scratch" if description["scratch_bytes"] else ""
    in_flash = " of flash" if description.get("has_flash") else ""
    return (
        f"{data} SRAM for data{_wait_states(description.get('data_wait_states'))}{beside} "
        f"and {code}{in_flash} for code{_wait_states(description.get('code_wait_states'))}"
    )


def _wait_states(count: int | None) -> str:
    return f" ({counted(count, 'wait state')})" if count else ""


def _describe_caches_and_regions(description: dict[str, Any]) -> list[str]:
    parts = [
        f"{side} cache of {Cache(**description[f'{side}_cache'])}"
        for side in ("instruction", "data")
        if description.get(f"{side}_cache")
    ]
    if regions := description.get("regions"):
        parts.append(f"wait states of their own in {counted(len(regions), 'region')}")
    return parts


def describe_logic(description: dict[str, Any]) -> str:
    unit = f"{description['lanes']} lanes" if description["lanes"] else "no hypervector unit"
    return f"{description['core']} core, {unit}"


def estimating(parts: Sequence[str]) -> str:
    return f"cycles are estimated on this core, with {' and '.join(parts)}"


def borrowing(lender: object) -> str:
    return f"clock, delay, area and energy are borrowed from rvhd's {lender} core"


def unmeasured(parts: Iterable[str]) -> str:
    return f"clock, area and energy are from a cost table made without: {', '.join(parts)}"


def energy_split(report: Report) -> str:
    split = report.energy_split
    memory = report.memory_split
    parts = {
        "core": split.core,
        "hypervector unit": split.unit,
        "fetch": memory["fetch"],
        "data memory": memory["data"],
        "off-chip memory": split.off_chip,
        "leakage": split.leakage,
    }.items()
    return "energy of " + ", ".join(f"{name} {energy(part)}" for name, part in parts if part)


def summarise(report: Report, by: Iterable[Breakdown] = ("instruction",), top: int = 0) -> str:
    """The breakdowns, each cut to its `top` rows if that is not zero, then the totals."""
    return "".join(summary_pieces(report, by, top))


def summary_pieces(report: Report, by: Iterable[Breakdown], top: int) -> Iterator[str]:
    """Yield that text a piece at a time, since a breakdown may have a million rows."""
    for kind in by if report.cycles else ():
        lines = _breakdown_lines(report, kind, top)
        while piece := "\n".join(islice(lines, ROWS_IN_A_PIECE)):
            yield piece + "\n"
        yield "\n"
    yield _totals(report)


def summarise_html(report: Report, top: int = 10) -> str:
    kinds: list[Breakdown] = ["instruction", "function"] if report.cycles else []
    tables = [_breakdown_html(report, kind, top) for kind in kinds]
    return html_sections(_totals(report), tables)


def _totals(report: Report) -> str:
    lines = [
        f"{report.instructions:,} instructions, {report.cycles:,} cycles, CPI {report.cpi:.2f}",
        f"delay {delay(report.delay_ns)}, energy {energy(report.energy_pj)}, "
        f"energy-delay product {report.edp:.4g} J·s",
    ]
    if report.cycles:
        lines.append(energy_split(report))
    if waited := describe_waiting(report.waiting, report.system.hierarchy, report.instructions):
        lines.insert(1, waited)
    if report.system.devices:
        lines[1:1] = _waiting(report)
    if report.measurement:
        lines.insert(0, report.measurement.describe())
    if stray := report.description["stray_store"]:
        lines.append(
            f"a store to {stray:#010x}, far from the program's other data, went to plain memory: "
            "this system has no device there"
        )
    return "\n".join([*lines, describe(report.description)])


def _waiting(report: Report) -> list[str]:
    """A line about the cycles that devices account for, if they do."""
    cycles = report.device_cycles
    parts = []
    if cycles[SLEEP]:
        parts.append(f"asleep for {counted(cycles[SLEEP], 'cycle')}")
    if report.interrupts:
        entering = counted(cycles[INTERRUPT], "cycle")
        parts.append(f"{counted(report.interrupts, 'interrupt')}, entered in {entering}")
    if cycles[DEVICE]:
        parts.append(f"stores waited {counted(cycles[DEVICE], 'cycle')} for the UART")
    return ["; ".join(parts)] if parts else []


def _breakdown_lines(report: Report, kind: Breakdown, top: int) -> Iterator[str]:
    """Many rows have the same figures, so those are laid out once."""
    rows = report.rows(kind).shortened(top)
    distinct = list(dict.fromkeys(rows.figures()))
    heading, *laid_out = table(_figures(report, distinct), left=()).split("\n")
    cells = map(dict(zip(distinct, laid_out, strict=True)).__getitem__, rows.figures())
    names = list(map(printable, rows.names))
    width = max(len(kind), max(map(len, names)))
    yield f"{kind:{width}}  {heading}"
    for name, figures, text in zip(names, cells, rows.texts or repeat(""), strict=False):
        yield f"{name.ljust(width)}  {figures}  {printable(' '.join(text.split())[:60])}".rstrip()


def _breakdown_html(report: Report, kind: Breakdown, top: int) -> str:
    rows = report.rows(kind).shortened(top)
    cells = zip([kind, *rows.names], _figures(report, rows.figures()), strict=True)
    return html_table([[printable(name), *figures] for name, figures in cells])


def _figures(report: Report, rows: Iterable[Figures]) -> list[list[str]]:
    """The headings, and then each row's cells."""
    shown = headings(report.system.hierarchy)
    all_cycles = report.cycles

    @cache  # sampled sites differ only in energy
    def before_energy(count: int, cycles: int, delay_ns: float) -> tuple[str, ...]:
        return f"{count:,}", f"{cycles:,}", f"{cycles / all_cycles:.1%}", delay(delay_ns)

    cells = [["count", "cycles", "share", "delay", "energy", *shown.values()]]
    for cost, waiting in rows:
        cells.append([*before_energy(*cost[:-1]), energy(cost.energy_pj)])
        cells[-1] += [f"{getattr(waiting, name):,}" for name in shown]
    return cells
