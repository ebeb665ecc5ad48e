"""A suggestion as text and as a plot."""

from __future__ import annotations

import io
from itertools import accumulate
from operator import itemgetter
from typing import TYPE_CHECKING

from rvhd.costs.summary import caveats
from rvhd.text import counted, energy, printable, table

if TYPE_CHECKING:
    from rvhd.suggest.results import Gain, Suggestion

MEASURES = ("cycles", "energy_pj")
_MAX_LINES = 8
_MAX_CURVES = 7
#: The summary warns if more than this share of the cycles is in code that cannot be moved.
_NOTABLE_SHARE = 0.1


def summarise(suggestion: Suggestion) -> str:
    fixed = [
        f"{printable(gain.name)} spends {gain.fixed_share:.0%} of its cycles in code that was left "
        "alone, because the program computes with its address or reads it."
        for gain in suggestion.programs
        if gain.fixed_share > _NOTABLE_SHARE
    ]
    if not suggestion.instructions:
        nothing = "No instruction within the area and the clock gains enough; nothing was changed."
        return "\n".join([nothing, *fixed])
    parts = [_instructions(suggestion), _lines(suggestion), _programs(suggestion)]
    return "\n\n".join([*parts, "\n".join([*fixed, *_notes(suggestion)])])


def _instructions(suggestion: Suggestion) -> str:
    rows = [["instruction", "area", "delay", "cycles saved", "energy saved", "so far", "where"]]
    for index, (instruction, _, places) in enumerate(suggestion.instructions):
        cycles = sum(suggestion.saved(index, "cycles").values())
        picojoules = sum(suggestion.saved(index, "energy_pj").values())
        is_grouped = suggestion.measured_alone <= index < len(suggestion.instructions) - 1
        gains = [
            f"{cycles:,}",
            ("-" if picojoules < 0 else "") + energy(abs(picojoules)),
            f"{suggestion.ratio(_measure(suggestion), index + 1):.2f}x",
        ]
        rows.append(
            [
                instruction.written,
                f"{suggestion.areas_um2[index]:,.0f} µm²",
                f"{instruction.stated.delay_ns:.1f} ns",
                *(["", "", ""] if is_grouped else gains),
                printable(places[0]),
            ]
        )
    return table(rows, left=(0, 6))


def _measure(suggestion: Suggestion) -> str:
    return "energy_pj" if suggestion.objective == "energy" else "cycles"


def _lines(suggestion: Suggestion) -> str:
    """The lines that save the largest shares of their programs' cycles."""
    ranked = []
    for gain in suggestion.programs:
        for place, (before, after) in gain.by_line.items():
            name = f"{gain.name}: {place}" if len(suggestion.programs) > 1 else place
            share = (before - after) / gain.before.cycles
            ranked.append((share, [printable(name), f"{before:,}", f"{after:,}"]))
    ranked.sort(key=itemgetter(0), reverse=True)
    rows = [row for _, row in ranked[:_MAX_LINES]]
    return table([["gains most", "cycles before", "after"], *rows])


def _programs(suggestion: Suggestion) -> str:
    def ratios(of: Gain | Suggestion) -> list[str]:
        return [f"{of.ratio(measure):.2f}x" for measure in MEASURES]

    rows = [["program", "cycles before", "after", "cycles", "energy"]]
    for gain in suggestion.programs:
        cycles = f"{gain.before.cycles:,}", f"{gain.after.cycles:,}"
        rows.append([printable(gain.name), *cycles, *ratios(gain)])
    if len(suggestion.programs) > 1:
        rows.append(["geometric mean", "", "", *ratios(suggestion)])
    return table(rows)


def _notes(suggestion: Suggestion) -> list[str]:
    first = suggestion.programs[0]
    old = f"{1000 / first.before.pricing.clock_ns:.1f}"
    new = f"{suggestion.clock_mhz:.1f}"
    clock = f"stays at {old} MHz" if new == old else f"goes from {old} to {new} MHz"
    notes = [
        f"The logic of the {first.before.system.core.name} core grows by "
        f"{suggestion.added_area:.1%}, of {suggestion.budget:.1%} allowed. The clock {clock}."
    ]
    if suggestion.cost_table:
        notes.append(
            "Area, clock and energy are from gates; each row's delay and its share of the area are "
            "from a model."
        )
    else:
        notes.append(
            "Area, delay, clock and the new logic's energy are from a model; --liberty uses gates."
        )
    if suggestion.slowed_clock_ns and new != old:
        notes.append("The SRAM's access sets this clock, and new instructions lengthen decoding.")
    # The note on the model above replaces the report's caveat about stated costs.
    new_names = {each.instruction.mnemonic for each in suggestion.instructions}
    for caveat in caveats(first.after.description):
        if suggestion.cost_table or caveat.affects_cycles or set(caveat.names) != new_names:
            notes.append(f"Note: {printable(caveat.text)}.")
    if together := len(suggestion.instructions) - suggestion.measured_alone:
        notes.append(f"To save time, the last {together} instructions were measured together.")
    if first.before.measurement:
        notes.append(f"The figures cover only the calls of {first.before.measurement.function}.")
    for instruction, standard, _ in suggestion.instructions:
        if standard:
            notes.append(
                f"{standard.extension} has {instruction.mnemonic}, as {standard.mnemonic}."
            )
    if unproved := sum(gain.unproved for gain in suggestion.programs):
        notes.append(f"Left unchanged, because no proof was found: {counted(unproved, 'block')}.")
    if suggestion.timed:
        names = printable(", ".join(suggestion.timed))
        notes.append(f"Results were compared with clocks and counters stopped, for {names}.")
    notes.append("Every replacement is proved, and each program ran to the same result.")
    return notes


def plot(suggestion: Suggestion) -> bytes:
    """Gain against area, as a PNG file: each point adds one instruction."""
    from rvhd.experiments.drawing import look, shortened, styled_figure

    core_um2 = suggestion.programs[0].before.area.core * 1e6
    shares = [100 * area / core_um2 for area in accumulate(suggestion.areas_um2, initial=0.0)]
    curves: dict[str, Gain | Suggestion] = {g.name: g for g in suggestion.programs[:_MAX_CURVES]}
    if len(suggestion.programs) > 1:
        curves["geometric mean"] = suggestion
    measure = _measure(suggestion)
    counts = sorted({*range(suggestion.measured_alone + 1), len(suggestion.instructions)})
    with styled_figure((7.5, 4.5)) as figure:
        axes = figure.subplots()
        for index, (name, curve) in enumerate(curves.items()):
            ratios = [curve.ratio(measure, count) for count in counts]
            axes.plot([shares[n] for n in counts], ratios, label=shortened(name), **look(index))
        for count, each in enumerate(suggestion.instructions[: suggestion.measured_alone], 1):
            axes.annotate(
                each.instruction.mnemonic,
                (shares[count], suggestion.ratio(measure, count)),
                xytext=(3, -3),
                textcoords="offset points",
                rotation=-40,
                rotation_mode="anchor",
                fontsize=7,
                va="top",
            )
        source = "gates" if suggestion.cost_table else "a model"
        axes.set_xlabel(f"logic added, % of the core's (from {source})")
        axes.set_ylabel(f"gain in {suggestion.objective}, before / after")
        axes.legend(loc="upper left")
        stream = io.BytesIO()
        figure.savefig(stream, format="png")
    return stream.getvalue()
