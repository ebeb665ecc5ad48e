"""Runs two setups on the same input, and works out what the second gains over the first."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from rvhd.costs.pricing import Cost
from rvhd.costs.report import Report
from rvhd.experiments.comparison.streams import Capture, Replay, host_with
from rvhd.experiments.comparison.summary import summarise
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.stamps import stamped_mnemonics
from rvhd.program import Program
from rvhd.simulator import Machine, Outcome
from rvhd.simulator.endings import Ending, run_to_json
from rvhd.system.cost_table import CostTable, shipped_table

JSON_FORMAT = 1
#: For each of these measures, lower is better.
MEASURES = ("instructions", "cycles", "delay_ns", "energy_pj", "edp_js", "area_um2")


class Setup:
    """A program, and the keywords for its `Machine`, such as `system`, `core` and `isa`."""

    def __init__(self, program: Program, **machine: Any) -> None:
        self.program = program
        self.machine = machine


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    #: It is priced without the users' extensions that the program does not use.
    report: Report
    #: The first 16 MiB of what it printed, the size of all of it, and its SHA-256.
    output: bytes
    output_size: int
    output_hash: str
    extensions: tuple[str, ...]
    ending: Ending | None

    @property
    def without_area(self) -> list[str]:
        """The mnemonics of the users' instructions whose area is neither measured nor stated."""
        pricing = self.report.pricing
        unstated = (i for i in self.report.isa if i.is_user_defined and i.stated.area_um2 is None)
        return [i.mnemonic for i in unstated if not pricing.is_measured(i)]

    @property
    def totals(self) -> dict[str, float]:
        report = self.report
        area = (report.area.core + report.area.unit) * 1e6
        figures = report.instructions, report.cycles, report.delay_ns, report.energy_pj, report.edp
        return dict(zip(MEASURES, (*figures, area), strict=True))

    def to_json(self) -> dict[str, Any]:
        return {
            "program": self.report.program.name,
            "extensions": self.extensions,
            "stop": self.outcome.reason,
            "exit_code": self.outcome.exit_code,
            **run_to_json(self.report.program, self.ending),
            "output_bytes": self.output_size,
            "output_sha256": self.output_hash,
            **self.report.to_json(),
            **self.totals,
        }


@dataclass(frozen=True)
class Comparison:
    """A ratio is A over B, so above 1, B is better. It is None where B's figure is zero."""

    a: Run
    b: Run

    @property
    def same_output(self) -> bool:
        return self.a.output_hash == self.b.output_hash

    @property
    def matches(self) -> bool:
        """Whether both ran to their end, printed the same, and gave the same status."""
        a, b = self.a.outcome, self.b.outcome
        return self.same_output and a.reason == b.reason == "exit" and a.exit_code == b.exit_code

    @property
    def ratios(self) -> dict[str, float | None]:
        a, b = self.a.totals, self.b.totals
        return {measure: ratio(a[measure], b[measure]) for measure in MEASURES}

    @property
    def by_function(self) -> dict[str, tuple[Cost, Cost]]:
        """A's and B's own costs for each name, the largest change in cycles first."""
        a, b = self.a.report.by_function, self.b.report.by_function
        pairs = {name: (a.get(name, Cost()), b.get(name, Cost())) for name in a | b}
        changes = {name: abs(first.cycles - other.cycles) for name, (first, other) in pairs.items()}
        return {name: pairs[name] for name in sorted(pairs, key=changes.__getitem__, reverse=True)}

    @property
    def ratios_by_function(self) -> dict[str, dict[str, float | None]]:
        return {name: cost_ratios(*pair) for name, pair in self.by_function.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "matches": self.matches,
            "same_output": self.same_output,
            "ratios": self.ratios,
            "ratios_by_function": self.ratios_by_function,
            "a": self.a.to_json(),
            "b": self.b.to_json(),
        }

    def __repr__(self) -> str:
        return summarise(self)


def ratio(a: float, b: float) -> float | None:
    return a / b if b else None


def cost_ratios(a: Cost, b: Cost) -> dict[str, float | None]:
    def measures(cost: Cost) -> tuple[float, ...]:
        product = cost.delay_ns * cost.energy_pj
        return cost.count, cost.cycles, cost.delay_ns, cost.energy_pj, product

    return dict(zip(MEASURES, map(ratio, measures(a), measures(b)), strict=False))


def compare(
    a: Setup,
    b: Setup,
    *,
    stdin: BinaryIO | None = None,
    arguments: Iterable[str] = (),
    folder: str | Path | None = None,
    max_instructions: int | None = None,
) -> Comparison:
    """Run A, then B. Both read the same `stdin`, by default the process's own."""
    replay = Replay(stdin)
    arguments = list(arguments)
    outputs = Capture(), Capture()
    # Both machines are made first, so that a mistake in B is found before A has run.
    machines = [
        Machine(
            setup.program, host=host_with(replay, output, None, arguments, folder), **setup.machine
        )
        for setup, output in zip((a, b), outputs, strict=True)
    ]
    runs = []
    for machine, output in zip(machines, outputs, strict=True):
        replay.rewind()
        runs.append(finished_run(machine, output, max_instructions))
    return Comparison(*runs)


def finished_run(
    machine: Machine, output: Capture, max_instructions: int | None, built_in: Collection[str] = ()
) -> Run:
    """The extensions named in `built_in` are priced even if the program has no use for them."""
    outcome = machine.run(max_instructions)
    if outcome.reason == "interrupt":
        raise KeyboardInterrupt
    report = _without_unused_extensions(machine.report(), built_in)
    report.require_calls(outcome.message)
    own = tuple(e.name for e in report.isa.extensions if e.is_user_defined)
    digest = output.hash.hexdigest()
    return Run(outcome, report, bytes(output.kept), output.size, digest, own, machine.ending)


def _without_unused_extensions(report: Report, built_in: Collection[str]) -> Report:
    """A baseline must not pay for the area or the clock of what it is compared with."""
    used = {*report.by_instruction, *stamped_mnemonics(report.program.stamps)}
    if report.measurement:
        used.update(i.mnemonic for _, i in report.measurement.executed if i)
    states = {state for i in report.isa if i.mnemonic in used for state in i.effects.states()}
    kept = tuple(
        extension
        for extension in report.isa.extensions
        if not extension.is_user_defined
        or extension.name in built_in
        or used.intersection(i.mnemonic for i in extension.instructions)
        or states.intersection(extension.states)
    )
    if kept == report.isa.extensions:
        return report
    isa = STANDARD_ISA if kept == STANDARD_ISA.extensions else InstructionSet(kept)
    system, table = replace(report.system, isa=isa), report.pricing.table
    if _only_adds_to_shipped(table, isa):
        system = replace(system, cost_table=None, technology=table.shipped_technology)
    return report.repriced(system)


def _only_adds_to_shipped(table: CostTable, isa: InstructionSet) -> bool:
    """Whether it is of a shipped core and cells, plus instructions that `isa` lacks."""
    shipped = shipped_table(table.core, table.lanes, table.shipped_technology)
    origin = "library_sha256", "wires", "memory"
    added = table.rows.keys() - shipped.rows.keys()
    return (
        all(table.entries.get(name) == shipped.entries.get(name) for name in origin)
        and table.rows.keys() > shipped.rows.keys()
        and not added & isa.by_mnemonic.keys()
    )
