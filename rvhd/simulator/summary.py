"""A report as text for a terminal."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from rvhd.simulator.accounts import Report
from rvhd.simulator.pricing import Cost

Breakdown = Literal["instruction", "function", "line"]
_PREFIXES = "yzafpnµm kMG"


def quantity(value: float, unit: str) -> str:
    """Four significant digits and an SI prefix, such as `12.35 µJ`."""
    power = int(f"{value:.3e}".partition("e")[2]) // 3
    power = min(max(power, -8), 3)
    return f"{value / 1000**power:#.4g}".rstrip(".") + f" {_PREFIXES[power + 8].strip()}{unit}"


def delay(nanoseconds: float) -> str:
    return quantity(nanoseconds * 1e-9, "s")


def energy(picojoules: float) -> str:
    return quantity(picojoules * 1e-12, "J")


def describe(description: dict[str, Any]) -> str:
    """One line that names what was priced."""
    size = description["memory_bytes"]
    memory = f"{size / 2**20:g} MiB" if size >= 1 << 20 else f"{size / 2**10:g} KiB"
    return (
        "{core} core, {lanes}-bit lanes, {technology}, {voltage:g} V, {clock_mhz:.4g} MHz, "
    ).format(**description) + f"{memory} SRAM"


def table(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,)) -> str:
    """Columns are aligned right, but for those in `left`."""
    widths, to_left = [max(map(len, column)) for column in zip(*rows, strict=True)], set(left)
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index in to_left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def summarise(report: Report, by: Iterable[Breakdown] = ("instruction",), top: int = 0) -> str:
    """The breakdowns, each cut to its `top` rows if that is not zero, then the totals."""
    totals = (
        f"{report.instructions:,} instructions, {report.cycles:,} cycles, CPI {report.cpi:.2f}\n"
        f"delay {delay(report.delay_ns)}, energy {energy(report.energy_pj)}, "
        f"energy-delay product {report.edp:.4g} J·s\n" + describe(report.description)
    )
    tables = [_breakdown(report, kind, top) for kind in by] if report.cycles else []
    return "\n\n".join([*tables, totals])


def _breakdown(report: Report, kind: Breakdown, top: int) -> str:
    costs: list[tuple[str, Cost]] = list(getattr(report, f"by_{kind}").items())
    if top and len(costs) > top + 1:
        rest = Cost(*map(sum, zip(*(cost for _, cost in costs[top:]), strict=True)))
        costs[top:] = [(f"({len(costs) - top} more)", rest)]
    rows = [[kind, "count", "cycles", "share", "delay", "energy"]]
    for name, cost in costs:
        share = f"{cost.cycles / report.cycles:.1%}"
        figures = f"{cost.count:,}", f"{cost.cycles:,}", share, delay(cost.delay_ns)
        rows.append([printable(name), *figures, energy(cost.energy_pj)])
    if kind == "line":
        texts = {f"{line.file}:{line.number}": line.text for line in report.program.lines}
        for row, (name, _) in zip(rows, [("", Cost()), *costs], strict=True):
            row.append(printable(" ".join(texts.get(name, "").split())[:60]))
    return table(rows, left=(0, 6))


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that a terminal obeys none."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
