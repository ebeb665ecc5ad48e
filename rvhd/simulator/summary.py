"""A report as text for a terminal, or as plain HTML for a notebook."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from rvhd.simulator.accounts import Report
from rvhd.simulator.pricing import Cost

Breakdown = Literal["instruction", "function", "line"]
_ENERGY_PARTS = ("core", "hypervector unit", "memory", "off-chip memory", "leakage")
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
    lanes = "{lanes}-bit lanes" if description["has_unit"] else "no hypervector unit"
    line = "{core} core, " + lanes + ", {technology}, {voltage:g} V, {clock_mhz:.4g} MHz, "
    line = line.format(**description) + f"{memory_size(description['memory_bytes'])} SRAM"
    if (spilled := description["data_bytes"] - description["memory_bytes"]) > 0:
        line += f"; {spilled / description['data_bytes']:.1%} of the data does not fit on chip"
    if description["clock_mhz"] > (fastest := description["fastest_clock_mhz"]):
        line += f"; this hardware reaches only {fastest:.4g} MHz"
    if stated := description.get("stated", ()):
        line += f"; costs as stated: {', '.join(stated)}"
    if names := [name for name in description.get("estimated", ()) if name not in stated]:
        line += f"; not from gates: {', '.join(names)}"
    return printable(line)


def memory_size(size: int) -> str:
    return f"{size / 2**20:g} MiB" if size >= 1 << 20 else f"{size / 2**10:g} KiB"


def energy_split(report: Report) -> str:
    parts = zip(_ENERGY_PARTS, report.energy_split, strict=True)
    return "energy of " + ", ".join(f"{name} {energy(part)}" for name, part in parts if part)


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
    tables = [table(_breakdown(report, kind, top), (0, 6)) for kind in by] if report.cycles else []
    return "\n\n".join([*tables, _totals(report)])


def summarise_html(report: Report, top: int = 10) -> str:
    kinds: list[Breakdown] = ["instruction", "function"] if report.cycles else []
    tables = [html_table(_breakdown(report, kind, top)) for kind in kinds]
    return html_sections(_totals(report), tables)


def html_table(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,), head: bool = True) -> str:
    """As `table`. It brings no colours or fonts, so it follows the notebook's."""
    from html import escape

    lines, to_left = [], set(left)
    for number, row in enumerate(rows):
        tag = "th" if head and not number else "td"
        sides = ("left" if index in to_left else "right" for index in range(len(row)))
        cells = zip(sides, map(escape, row), strict=True)
        lines.append("".join(f'<{tag} style="text-align: {s}">{c}</{tag}>' for s, c in cells))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def html_sections(text: str, tables: Iterable[str]) -> str:
    """Tables side by side under some lines. The classes keep `$` from being taken for TeX."""
    from html import escape

    lines = "<br>".join(escape(printable(line)) for line in text.split("\n"))
    side_by_side = "display: flex; flex-wrap: wrap; gap: 0 3em; align-items: flex-start"
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>'
        f'<div style="{side_by_side}">{"".join(tables)}</div></div>'
    )


def _totals(report: Report) -> str:
    return (
        f"{report.instructions:,} instructions, {report.cycles:,} cycles, CPI {report.cpi:.2f}\n"
        f"delay {delay(report.delay_ns)}, energy {energy(report.energy_pj)}, "
        f"energy-delay product {report.edp:.4g} J·s\n"
        + f"{energy_split(report)}\n" * bool(report.cycles)
        + describe(report.description)
    )


def _breakdown(report: Report, kind: Breakdown, top: int) -> list[list[str]]:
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
    return rows


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that a terminal obeys none."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )
