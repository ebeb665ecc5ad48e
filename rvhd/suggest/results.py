"""What `suggest` has found, and the files that it becomes."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from rvhd.costs.report import Report
from rvhd.files import write_all, writing
from rvhd.isa import Instruction
from rvhd.isa.march import march_name
from rvhd.suggest.summary import MEASURES, plot, summarise
from rvhd.termination import cleaning_up

JSON_FORMAT = 1
OWN_FILES = ("extension.py", "intrinsics.h", "report.txt", "report.json", "gains.png", "costs.toml")


class Suggested(NamedTuple):
    instruction: Instruction
    #: The instruction of a standard extension that does the same.
    standard: Instruction | None
    #: The source lines, or else the functions, where it runs; the busiest first.
    places: list[str]


class Gain(NamedTuple):
    """What the new instructions gain in one program."""

    #: The reports of its runs with no new instruction, with the first, the first two, and so on.
    reports: list[Report]
    #: The rewritten program.
    elf: bytes
    #: The regions that were left alone because the solver could not prove them.
    unproved: int
    #: The share of its cycles in code that could not safely be moved.
    fixed_share: float

    @property
    def name(self) -> str:
        return Path(self.before.program.name).name

    @property
    def before(self) -> Report:
        return self.reports[0]

    @property
    def after(self) -> Report:
        return self.reports[-1]

    def ratio(self, measure: str = "cycles", count: int = -1) -> float:
        """Before over after, of `cycles` or `energy_pj`, with the first `count` instructions."""
        before, after = (getattr(report, measure) for report in (self.before, self.reports[count]))
        return before / after if after else 1.0

    @property
    def by_line(self) -> dict[str, tuple[int, int]]:
        """The cycles before and after of each line, or else function, that gains; most first."""
        before = _cycles_by_place(self.before)
        after = _cycles_by_place(self.after)
        return {place: (before[place], after[place]) for place, _ in (before - after).most_common()}


def _cycles_by_place(report: Report) -> Counter[str]:
    cycles: Counter[str] = Counter()
    for pc, cost in report.by_address.items():
        line = report.program.line_at(pc)
        place = f"{line.file}:{line.number}" if line else report.functions.name_at(pc)
        cycles[place] += cost.cycles
    return cycles


@dataclass(frozen=True, repr=False)
class Suggestion:
    instructions: list[Suggested]
    programs: list[Gain]
    #: The texts of `extension.py` and `intrinsics.h`.
    extension: str
    header: str
    objective: str
    #: The most logic that might be added, as a share of the core's.
    budget: float
    #: How many instructions were measured one by one. The last has the gain of all the rest.
    measured_alone: int
    #: The clock's period as the model expects it, if the SRAM sets the clock.
    slowed_clock_ns: float | None
    #: The programs that give the same results only while their clocks and counters are stopped.
    timed: list[str]
    #: The text of the cost table, if area and clock are from gates.
    cost_table: str | None = None

    @property
    def added_area(self) -> float:
        """The added logic, as a share of the core's."""
        return max(gain.after.area.core / gain.before.area.core - 1 for gain in self.programs)

    @property
    def areas_um2(self) -> list[float]:
        """What each instruction adds to those before it. A total from gates is split by model."""
        stated = [each.instruction.stated.area_um2 or 0.0 for each in self.instructions]
        added = max(gain.after.area.core - gain.before.area.core for gain in self.programs) * 1e6
        return [area * added / sum(stated) for area in stated]

    @property
    def clock_mhz(self) -> float:
        """The clock with the new instructions. Unlike a report's, it allows for decoding them."""
        clock_ns = self.programs[0].after.pricing.clock_ns
        if self.instructions and self.slowed_clock_ns and not self.cost_table:
            clock_ns = max(clock_ns, self.slowed_clock_ns)
        return 1000 / clock_ns

    def ratio(self, measure: str = "cycles", count: int = -1) -> float:
        """The geometric mean of `Gain.ratio`."""
        return geometric_mean(gain.ratio(measure, count) for gain in self.programs)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "objective": self.objective,
            "area_budget": self.budget,
            "added_area": self.added_area,
            "clock_mhz": self.clock_mhz,
            "measured_alone": self.measured_alone,
            "area_and_clock_from": "gates" if self.cost_table else "model",
            "ratios": {measure: self.ratio(measure) for measure in MEASURES},
            "instructions": [self._instruction_json(n) for n in range(len(self.instructions))],
            "programs": [self._program_json(gain) for gain in self.programs],
        }

    def _program_json(self, gain: Gain) -> dict[str, Any]:
        original = gain.before.program
        return {
            "program": gain.name,
            "original": {"digest": original.image_digest, "march": march_name(original.march)},
            "ratios": {measure: gain.ratio(measure) for measure in MEASURES},
            "timing_ignored": gain.name in self.timed,
            "unproved_regions": gain.unproved,
            "fixed_share": gain.fixed_share,
            "cycles_by_line": gain.by_line,
            "before": gain.before.to_json(),
            "after": gain.after.to_json(),
        }

    def saved(self, index: int, measure: str) -> dict[str, float]:
        """What one instruction saves in each program, beyond those before it."""
        return {
            gain.name: getattr(gain.reports[index], measure)
            - getattr(gain.reports[index + 1], measure)
            for gain in self.programs
        }

    def _instruction_json(self, index: int) -> dict[str, Any]:
        instruction, standard, places = self.instructions[index]
        equivalent = None
        if standard:
            equivalent = {"extension": standard.extension, "mnemonic": standard.mnemonic}
        return {
            "mnemonic": instruction.mnemonic,
            "syntax": instruction.syntax,
            "standard": equivalent,
            "area_um2": self.areas_um2[index],
            "delay_ns": instruction.stated.delay_ns,
            "cycles_saved": self.saved(index, "cycles"),
            "energy_saved_pj": self.saved(index, "energy_pj"),
            "places": places,
        }

    def save(self, folder: str | Path) -> None:
        """Write all the files into `folder`, or none. Other files there are left alone."""
        folder = Path(folder)
        texts = {
            "extension.py": self.extension,
            "intrinsics.h": self.header,
            "report.txt": summarise(self) + "\n",
            "report.json": json.dumps(self.to_json(), indent=1) + "\n",
            "costs.toml": self.cost_table,
        }
        contents = {name: text.encode(errors="replace") for name, text in texts.items() if text}
        contents |= {"gains.png": plot(self), **{gain.name: gain.elf for gain in self.programs}}
        inputs = [p for gain in self.programs for p in gain.before.program.inputs]
        inputs += self.programs[0].before.system.inputs
        with ExitStack() as stack:
            for missing in reversed([p for p in (folder, *folder.parents) if not p.exists()]):
                with writing(missing):
                    missing.mkdir(exist_ok=True)
                stack.enter_context(cleaning_up(missing.rmdir))  # only if it stays empty
            write_all({folder / name: content for name, content in contents.items()}, inputs)

    def __repr__(self) -> str:
        return summarise(self)
