"""A suggestion as text and as a plot."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

from rvhd.costs.summary import caveats
from rvhd.text import counted, energy, printable, table
from rvhd.tools import temporary_folder

if TYPE_CHECKING:
    from rvhd.suggest.results import Gain, Suggestion

_MOST_LINES = 8
_MOST_CURVES = 7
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
        cycles, picojoules = (
            sum(suggestion.saved(index, measure).values()) for measure in ("cycles", "energy_pj")
        )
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
    gains = [(g, place, pair) for g in suggestion.programs for place, pair in g.by_line.items()]
    gains.sort(key=lambda row: (row[2][1] - row[2][0]) / row[0].before.cycles)
    rows = [["gains most", "cycles before", "after"]]
    for gain, place, (before, after) in gains[:_MOST_LINES]:
        name = f"{gain.name}: {place}" if len(suggestion.programs) > 1 else place
        rows.append([printable(name), f"{before:,}", f"{after:,}"])
    return table(rows)


def _programs(suggestion: Suggestion) -> str:
    def ratios(of: Gain | Suggestion) -> list[str]:
        return [f"{of.ratio(measure):.2f}x" for measure in ("cycles", "energy_pj")]

    rows = [["program", "cycles before", "after", "cycles", "energy"]]
    for gain in suggestion.programs:
        cycles = f"{gain.before.cycles:,}", f"{gain.after.cycles:,}"
        rows.append([printable(gain.name), *cycles, *ratios(gain)])
    if len(suggestion.programs) > 1:
        rows.append(["geometric mean", "", "", *ratios(suggestion)])
    return table(rows)


def _notes(suggestion: Suggestion) -> list[str]:
    first = suggestion.programs[0]
    old, new = f"{1000 / first.before.pricing.clock_ns:.1f}", f"{suggestion.clock_mhz:.1f}"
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
    # The note above stands for the one on stated costs.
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
        notes.append(f"Left as they were, for want of a proof: {counted(unproved, 'block')}.")
    if suggestion.timed:
        names = printable(", ".join(suggestion.timed))
        notes.append(f"Results were compared with clocks and counters stopped, for {names}.")
    notes.append("Every replacement is proved, and each program ran to the same result.")
    return notes


def plot(suggestion: Suggestion) -> bytes:
    """Gain against area, as a PNG file: each point adds one instruction."""
    from rvhd.experiments.drawing import figure_at, look, shortened

    core_um2 = suggestion.programs[0].before.area.core * 1e6
    shares = [100 * area / core_um2 for area in accumulate(suggestion.areas_um2, initial=0.0)]
    curves: dict[str, Gain | Suggestion] = {g.name: g for g in suggestion.programs[:_MOST_CURVES]}
    if len(suggestion.programs) > 1:
        curves["geometric mean"] = suggestion
    with temporary_folder() as folder:
        with figure_at(folder / "gains.png", (7.5, 4.5), ()) as figure:
            axes = figure.subplots()
            counts = sorted({*range(suggestion.measured_alone + 1), len(suggestion.instructions)})
            for index, (name, of) in enumerate(curves.items()):
                ratios = [of.ratio(_measure(suggestion), count) for count in counts]
                axes.plot([shares[n] for n in counts], ratios, label=shortened(name), **look(index))
            for count, each in enumerate(suggestion.instructions[: suggestion.measured_alone], 1):
                axes.annotate(
                    each.instruction.mnemonic,
                    (shares[count], suggestion.ratio(_measure(suggestion), count)),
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
        return (folder / "gains.png").read_bytes()
