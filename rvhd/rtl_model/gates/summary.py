"""A cost table, and its comparison with the gates, as text for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from statistics import fmean

from rvhd.rtl_model.gates.validation import LEVELS, Checked
from rvhd.system.cost_table import CostTable
from rvhd.text import counted, energy, printable, table


def summarise_table(costs: CostTable) -> str:
    entries, wires = costs.entries, costs.entries["wires"]
    lanes = f"{costs.lanes} lanes" if costs.lanes else "no hypervector unit"
    components = [["component", "area, µm²", "longest path, ns"]]
    for name, part in entries["units"].items():
        components.append([name, f"{part['area_um2']:,.0f}", f"{part['delay_ns']:.2f}"])
    components.append(
        ["all", f"{costs.core_um2 + costs.unit_um2:,.0f}", f"{max(costs.paths_ns):.2f}"]
    )
    rows = [["instruction", "pJ", "and each beat"]]
    cycle = costs.events["cycle"] + costs.events["unit_cycle"]
    for name, row in costs.rows.items():
        beat = f"{cycle + row.beat + row.typical_beat:.1f}" if row.beat else ""
        rows.append([name, f"{cycle + row.each + row.typical + row.start:.1f}", beat])
    heading = (
        f"{costs.core} core, {lanes}, {costs.technology}, {costs.voltage:g} V: "
        f"{entries['cells']:,} cells, {costs.leakage_uw:.3g} µW of leakage\n"
        f"Wires have {wires['ff_per_um']:g} fF/µm and {wires['ohm_per_um']:g} Ω/µm; "
        f"cells cover {wires['utilisation']:.0%} of the area."
    )
    if not entries["clock_gating"]:
        heading += "\nThe library has no clock gate, so every flip-flop is clocked in every cycle."
    lines = "\n\n".join([table(rows), table(components), heading]).splitlines()
    return "\n".join(map(printable, lines))


def summarise_checks(checks: Sequence[Checked]) -> str:
    rows = [["program", "cycles", "gates", "predicted", "counts", "default", "data"]]
    for check in checks:
        energies = energy(check.gates_pj), energy(check.model_pj["sampled"])
        errors = (f"{check.error(level):+.1%}" for level in LEVELS)
        rows.append([printable(check.name), f"{check.cycles:,}", *energies, *errors])
    for name, combine in (("mean error", fmean), ("worst", max)):
        errors = (f"{combine([abs(c.error(level)) for c in checks]):.1%}" for level in LEVELS)
        rows.append([name, "", "", "", *errors])
    return "\n".join([table(rows), "", *_coverage(checks)])


def _coverage(checks: Sequence[Checked]) -> Iterator[str]:
    """List what ran, because a small error says nothing of an instruction that never did."""
    never = [name for name in checks[0].not_covered if all(name in c.not_covered for c in checks)]
    for check in checks:
        part = counted(check.instructions, "instruction")
        if measured := check.measurement:
            part += f" in {counted(measured.calls, 'call')} of {printable(measured.function)}"
        line = f"{printable(check.name)} covered {part}: {', '.join(sorted(check.covered))}"
        if check.not_covered:
            line += f"; of your instructions, not {', '.join(check.not_covered)}"
        yield textwrap.fill(line, 100, subsequent_indent="  ")
    if never:
        yield (
            f"Not validated: {', '.join(never)} never ran on the gates. "
            "Give --validate-on a program, and --measure the function in it, that uses them."
        )
