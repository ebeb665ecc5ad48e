"""A comparison as text for a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rvhd.costs.summary import describe
from rvhd.experiments.comparison.streams import KEPT_BYTES, first_difference
from rvhd.text import counted, delay, energy, printable, table

if TYPE_CHECKING:
    from rvhd.experiments.comparison.comparing import Comparison, Run

_SHOWN_BYTES = 60
_ROWS: dict[str, tuple[str, Callable[[float], str]]] = {
    "instructions": ("instructions", "{:,}".format),
    "cycles": ("cycles", "{:,}".format),
    "delay_ns": ("delay", delay),
    "energy_pj": ("energy", energy),
    "edp_js": ("energy-delay product", "{:.4g} J·s".format),
    "area_um2": ("logic area", lambda um2: f"{um2 / 1e6:.4f} mm²"),
}
_WAITING = {
    "fetch_misses": "instruction cache misses",
    "fetch_cycles": "cycles waiting for code",
    "data_misses": "data cache misses",
    "data_miss_cycles": "cycles of those misses",
    "data_wait_cycles": "cycles of data wait states",
}


def summarise(comparison: Comparison, top: int = 0) -> str:
    """The whole comparison. With `top`, only that many functions are shown."""
    a, b = comparison.a.totals, comparison.b.totals
    ratios = comparison.ratios
    totals = [
        [title, show(a[measure]), show(b[measure]), _times(ratios[measure])]
        for measure, (title, show) in _ROWS.items()
    ]
    totals[2:2] = _waiting(comparison)
    remarks = [*_caveats("A", comparison.a), *_caveats("B", comparison.b), *_verdict(comparison)]
    parts = [
        f"{_setup('A', comparison.a)}\n{_setup('B', comparison.b)}",
        _functions(comparison, top),
        table([["", "A", "B", "A / B"], *totals]),
        "\n".join(remarks),
    ]
    return "\n\n".join(parts)


def _waiting(comparison: Comparison) -> list[list[str]]:
    """A row for each kind of miss or wait that either side has."""
    a, b = comparison.a.report.waiting._asdict(), comparison.b.report.waiting._asdict()
    return [
        [title, f"{a[name]:,}", f"{b[name]:,}", _times(a[name] / b[name] if b[name] else None)]
        for name, title in _WAITING.items()
        if a[name] or b[name]
    ]


def _times(ratio: float | None) -> str:
    if not ratio:
        return "-"
    return f"{ratio:,.2f}x" if ratio >= 0.1 else f"{ratio:.2g}x"


def _setup(side: str, run: Run) -> str:
    own = f" with {', '.join(run.extensions)}" if run.extensions else ""
    report = run.report
    lines = [f"{side}: {printable(report.program.name)}{own}", describe(report.description)]
    if report.measurement:
        lines.append(report.measurement.describe())
    return "\n   ".join(lines)


def _functions(comparison: Comparison, top: int) -> str:
    pairs = list(comparison.by_function.items())
    by_name = comparison.ratios_by_function
    rows = [["function", "cycles A", "cycles B", "cycles", "delay", "energy", "energy-delay"]]
    for name, (a, b) in pairs[: top or None]:
        ratios = [
            by_name[name][measure] for measure in ("cycles", "delay_ns", "energy_pj", "edp_js")
        ]
        rows.append([printable(name), f"{a.cycles:,}", f"{b.cycles:,}", *map(_times, ratios)])
    hidden = len(pairs) - len(rows) + 1
    return table(rows) + (f"\n({hidden} more; --all shows them)" if hidden else "")


def _caveats(side: str, run: Run) -> Iterator[str]:
    """Notes for a side whose area is not that of the hardware which it needs."""
    isa, pricing = run.report.isa, run.report.pricing
    if unknown := run.without_area:
        yield (
            f"{side}'s area and clock leave out {', '.join(unknown)}: "
            "measure with `rvhd characterize --ext`, or state the costs."
        )
    if idle := [mnemonic for mnemonic in pricing.table.rows if mnemonic not in isa.by_mnemonic]:
        yield (
            f"{side}'s cost table is of a core with {printable(', '.join(idle))}, which it "
            "does not use; give --cost-table twice, a table for each."
        )


def _verdict(comparison: Comparison) -> Iterator[str]:
    a, b = comparison.a, comparison.b
    if not comparison.same_output:
        yield from _difference(a, b)
    elif a.output_size:
        yield f"The output is the same: {counted(a.output_size, 'byte')}."
    else:
        yield "Neither prints anything, so only their exit statuses can be compared."
    for side, run in (("A", a), ("B", b)):
        if run.outcome.reason != "exit":
            yield f"{side} did not finish, so its costs are only those up to here:"
        if run.outcome.message:
            yield run.outcome.message
    first, second = a.outcome, b.outcome
    if first.reason == second.reason == "exit" and first.exit_code != second.exit_code:
        yield f"The exit statuses differ: A {first.exit_code}, B {second.exit_code}."


def _difference(a: Run, b: Run) -> Iterator[str]:
    at = first_difference(a.output, b.output)
    if at == KEPT_BYTES:
        yield f"The outputs differ, after their first {KEPT_BYTES >> 20} MiB."
        return
    start = max(a.output.rfind(b"\n", 0, at) + 1, at - _SHOWN_BYTES // 2)
    line = a.output.count(b"\n", 0, at) + 1
    yield f"The outputs differ, first in line {line:,}:"
    for side, run in (("A", a), ("B", b)):
        text = b"".join(run.output[start : start + _SHOWN_BYTES].partition(b"\n")[:2])
        yield f"  {side}: {printable(text.decode(errors='replace')) or '(ends here)'}"
