"""Runs the steps of `rvhd suggest`: profile, search, declare, prove, rewrite and measure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple, get_args

from rvhd.elf.reader import read_elf
from rvhd.errors import RvhdError
from rvhd.isa import Instruction, InstructionSet, load_isa
from rvhd.isa.exports.c_header import c_header
from rvhd.isa.march import march_of, widened
from rvhd.program import Program
from rvhd.simulator import load_program
from rvhd.suggest import naming
from rvhd.suggest.candidates import Candidate
from rvhd.suggest.declaring import Declaration, extension_text
from rvhd.suggest.hardware import Hardware
from rvhd.suggest.results import OWN_FILES, Gain, Suggested, Suggestion
from rvhd.suggest.rewriting import Objective, Rewriter, Rewritten
from rvhd.suggest.running import Progress, Run, Runner
from rvhd.suggest.selection import Selector, encodings
from rvhd.system import System, load_system
from rvhd.tools import temporary_folder

#: If synthesis finds a set too large or too slow, a smaller one is tried, up to this many in all.
_MAX_SYNTHESES = 4
#: The next set aims at this share of the budget, since the model has just proved optimistic.
_AREA_MARGIN = 0.97
#: If a program's runs would take longer than this many instructions do, the last new instructions
#: are measured together.
_MAX_EFFORT = 2_000_000_000
#: Decoding and pricing one address takes as long as running this many instructions.
_EFFORT_PER_ADDRESS = 25_000


def suggest(
    *programs: Program | str | Path,
    system: System | str | Path | None = None,
    area: float = 0.25,
    objective: Objective = "cycles",
    measure: str | None = None,
    liberty: Iterable[str | Path] = (),
    stdin: BinaryIO | None = None,
    arguments: Iterable[str] = (),
    folder: str | Path | None = None,
    max_instructions: int | None = None,
    ignore_timing: bool = False,
    progress: Progress = lambda task, done, total: None,
) -> Suggestion:
    """Find one set of instructions for these programs, and rewrite each to use it.

    `area` is the most logic to add, as a share of the core's. With `liberty`, the files of a cell
    library, area and clock come from gates. Every run reads the same `stdin`, by default the
    process's own. With `ignore_timing`, a program may print its own timing. Nothing is written
    until the result's `save` is called.
    """
    if not 0 <= area <= 100:
        raise RvhdError(f"the area is a share of the core's logic, such as 0.25, not {area}")
    if objective not in get_args(Objective):
        raise RvhdError(f"the objective is cycles or energy, not {objective!r}")
    system = load_system(system)
    liberty = list(liberty)
    loaded = [p if isinstance(p, Program) else load_program(p, system=system) for p in programs]
    _check_names(loaded)
    gates = None
    if liberty:
        from rvhd.suggest.synthesis import Gates

        gates = Gates(liberty, system, progress)
    runner = Runner(stdin, arguments, folder, measure)
    baselines = []
    for done, program in enumerate(loaded):
        progress("profiling", done, len(loaded))
        baselines.append(runner.profile(program, system, max_instructions))
    progress("profiling", len(loaded), len(loaded))
    with temporary_folder() as scratch:
        search = _Search(system, runner, baselines, objective, ignore_timing, scratch, progress)
        budget = area * search.core_area
        barred: list[Candidate] = []
        for _ in range(_MAX_SYNTHESES):
            chosen = search.used(search.selector.select(budget, barred))
            modelled = search.measured(chosen, area)
            if gates is None or not chosen:
                return modelled
            suggestion = gates.priced(modelled)
            if suggestion.added_area > area:
                correction = modelled.added_area / suggestion.added_area
                budget = _AREA_MARGIN * correction * area * search.core_area
            elif slow := gates.too_slow(suggestion):
                barred += [chosen[index] for index in slow]
            else:
                return suggestion
    raise RvhdError("in gates, each set that was tried is too large or too slow for this core")


def _check_names(programs: Sequence[Program]) -> None:
    if not programs:
        raise RvhdError("give at least one program")
    for name, count in Counter([*OWN_FILES, *(Path(p.name).name for p in programs)]).items():
        if count > 1:
            raise RvhdError(f"two of the files to write would be named {name}; rename a program")


class _Extension(NamedTuple):
    text: str
    #: The system's instructions, with those that the text declares.
    isa: InstructionSet
    instructions: dict[Candidate, Instruction]


class _Search:
    def __init__(
        self,
        system: System,
        runner: Runner,
        baselines: list[Run],
        objective: Objective,
        ignores_timing: bool,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self._system = system
        self._runner = runner
        self._baselines = baselines
        self._objective = objective
        self._scratch = scratch
        self._progress = progress
        self._ignores_timing = ignores_timing
        #: For each program whose results depend on its timing, its run with the clock stopped.
        self._timeless: dict[str, Run] = {}
        reports = [run.report for run in baselines]
        self.core_area = min(report.area.core for report in reports) * 1e6
        self._hardware = hardware = Hardware([report.pricing for report in reports])
        self._rewriters = []
        for done, run in enumerate(baselines):
            progress("searching", done, len(baselines))
            self._rewriters.append(Rewriter(run, objective, hardware))
        regions = [region for rewriter in self._rewriters for region in rewriter.matched]
        cost_of = self._rewriters[0].cost_of
        self.selector = Selector(regions, hardware, system.isa, cost_of, len(baselines))
        progress("searching", len(baselines), len(baselines))

    def used(self, chosen: list[Candidate]) -> list[Candidate]:
        """Drop the candidates that no program turns out to have room or registers for."""
        while True:
            rewritten = self._rewritten(self._declare(chosen))
            kept = [c for c in chosen if any(c in program.places for program in rewritten)]
            if kept == chosen:
                return chosen
            chosen = kept

    def _declare(self, chosen: list[Candidate], rewritten: Sequence[Rewritten] = ()) -> _Extension:
        """Write the extension and load it back. With `rewritten`, it says where each is used."""
        isa, hardware = self._system.isa, self._hardware
        matches = encodings(chosen, isa) or {}
        declarations = []
        taken = {name.replace(".", "_") for name in widened(isa).by_mnemonic}
        for index, candidate in enumerate(chosen):
            stem = naming.mnemonic_for(candidate)
            names = (f"{stem}.{number}" if number > 1 else stem for number in range(1, 1000))
            mnemonic = next(name for name in names if name.replace(".", "_") not in taken)
            taken.add(mnemonic.replace(".", "_"))
            earlier = [other.term for other in chosen[:index]]
            stated = {
                "area_um2": round(
                    hardware.area([*earlier, candidate.term]) - hardware.area(earlier)
                ),
                "delay_ns": int(hardware.delay(candidate.term) * 100) / 100,
                "energy_pj": round(hardware.energy(candidate.term), 1),
            }
            remarks = self._remarks(candidate, rewritten) if rewritten else []
            declarations.append(
                Declaration(candidate, mnemonic, matches[candidate], stated, remarks)
            )
        programs = ", ".join(Path(run.report.program.name).name for run in self._baselines)
        heading = (
            f"Instructions from `rvhd suggest`, for {programs}. The stated costs come from a model "
            "of the logic; each area is what the instruction adds to those above it."
        )
        text = extension_text("Xsuggested", heading, declarations)
        path = self._scratch / "extension.py"
        path.write_text(text, "utf-8", newline="\n")
        added = [e for e in load_isa(path).extensions if e.is_user_defined]
        extended = InstructionSet([*isa.extensions, *added], isa.inputs)
        return _Extension(text, extended, {d.candidate: extended[d.mnemonic] for d in declarations})

    def measured(self, chosen: list[Candidate], budget: float) -> Suggestion:
        """Run each program with the first instruction, the first two, and so on up to all."""
        rewritten = self._rewritten(self._declare(chosen))
        extension = self._declare(chosen, rewritten)
        alone = self._affordable_runs(len(chosen))
        stages = [[run] for run in self._baselines]
        last_elf = [b"" for _ in stages]
        for count in range(1, len(chosen) + 1):
            self._progress("measuring", count - 1, len(chosen))
            is_measured = count <= alone or count == len(chosen)
            if is_measured:
                rewritten = self._rewritten(extension, count)
            for index, (runs, program) in enumerate(zip(stages, rewritten, strict=True)):
                if is_measured and program.elf != last_elf[index]:
                    last_elf[index] = program.elf
                    runs.append(self._checked_run(runs[0], program.elf, extension.isa))
                else:
                    runs.append(runs[-1])
        self._progress("measuring", len(chosen), len(chosen))
        instructions = [
            Suggested(instruction, naming.standard_equivalent(c), self._places(c, rewritten))
            for c, instruction in extension.instructions.items()
        ]
        gains = [
            Gain([run.report for run in runs], program.elf, program.unproved, rewriter.fixed_share)
            for runs, program, rewriter in zip(stages, rewritten, self._rewriters, strict=True)
        ]
        return Suggestion(
            instructions=instructions,
            programs=gains,
            extension=extension.text,
            header=c_header(extension.instructions.values()),
            objective=self._objective,
            budget=budget,
            measured_alone=alone,
            slowed_clock_ns=self._hardware.slowed_clock_ns(self._baselines[0].report.pricing),
            timed=[Path(name).name for name in self._timeless],
        )

    def _affordable_runs(self, instruction_count: int) -> int:
        """How many instructions there is time to measure one by one."""
        effort = max(
            run.instructions + _EFFORT_PER_ADDRESS * len(run.report.by_address)
            for run in self._baselines
        )
        runs = _MAX_EFFORT // effort
        # The whole set is always measured, which gives the last instruction's gain.
        return instruction_count if runs >= instruction_count - 1 else runs

    def _rewritten(self, extension: _Extension, count: int | None = None) -> list[Rewritten]:
        """Each program, rewritten with the first `count` instructions, or by default with all."""
        declared = dict(islice(extension.instructions.items(), count))
        return [
            rewriter.rewritten(declared, widened(extension.isa, march_of(run.report.isa)))
            for rewriter, run in zip(self._rewriters, self._baselines, strict=True)
        ]

    def _checked_run(self, baseline: Run, elf: bytes, isa: InstructionSet) -> Run:
        """Run a rewritten program, and refuse it if it behaves differently from the original."""
        original = baseline.report.program
        path = self._scratch / "program"
        path.write_bytes(elf)
        program = replace(read_elf(path), name=original.name)
        system = replace(self._system, isa=isa)
        run = self._runner.run(program, system, baseline.limit)
        if not (difference := run.difference(baseline)):
            return run
        refusal = (
            f"{original.name}: the rewritten program differs in its {difference}, so nothing "
            "was written"
        )
        if run.outcome.reason != "exit":
            raise RvhdError(f"{refusal}\n{run.outcome.message}")
        if original.name not in self._timeless:
            self._timeless[original.name] = self._runner.timeless(baseline, self._system)
        expected = self._timeless[original.name]
        has_ended = expected.outcome.reason == "exit"
        if not has_ended or self._runner.timeless(run, system).difference(expected):
            raise RvhdError(
                f"{refusal}. That happens to a program that reads its own code or prints its "
                "addresses, and to one whose results depend on a timer or on waiting for a counter"
            )
        if not self._ignores_timing:
            raise RvhdError(
                f"{refusal}. It differs only because it reads a clock or a counter such as mcycle, "
                "and is now faster. Add --ignore-timing to compare the two with those stopped"
            )
        return run

    def _places(self, candidate: Candidate, rewritten: Sequence[Rewritten]) -> list[str]:
        """The source lines, or else the functions, where it runs; the busiest first."""
        runs: Counter[str] = Counter()
        for run, program in zip(self._baselines, rewritten, strict=True):
            for pc, count in program.places.get(candidate, {}).items():
                line = run.report.program.line_at(pc)
                function = run.report.functions.name_at(pc)
                runs[f"{Path(line.file).name}:{line.number}" if line else function] += count
        return [place for place, _ in runs.most_common()]

    def _remarks(self, candidate: Candidate, rewritten: Sequence[Rewritten]) -> list[str]:
        places = self._places(candidate, rewritten)
        more = f" and {len(places) - 3} more" if len(places) > 3 else ""
        remarks = [f"For {', '.join(places[:3])}{more}."]
        if standard := naming.standard_equivalent(candidate):
            remarks.append(f"The {standard.extension} extension has this, as {standard.mnemonic}.")
        return remarks
