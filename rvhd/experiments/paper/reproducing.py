"""The OnlineHD paper's results on one data set: as text, as JSON and as plots."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

from rvhd.costs.summary import borrowing, describe_logic
from rvhd.errors import RvhdError
from rvhd.experiments.counts import Chip
from rvhd.experiments.paper.findings import FINDINGS, Finding
from rvhd.experiments.paper.plan import Measurements, Plan
from rvhd.experiments.runner import Runner
from rvhd.experiments.study import Study
from rvhd.files import replacing
from rvhd.system import Lanes, load_system
from rvhd.text import printable, table

JSON_FORMAT = 1
_PRICED_WITH = ("core", "borrowed_from", "lanes", "technology", "voltage", "energy")


@dataclass(frozen=True, eq=False)
class Reproduction:
    study: Study
    plan: Plan
    chip: Chip
    findings: dict[str, Finding]
    #: Whether every run gave NumPy's bits; None without the check.
    matches_numpy: bool | None

    @property
    def _priced(self) -> dict[str, Any]:
        """What was priced. The clock and the SRAM are left out, since they differ by model."""
        description = self.chip.description
        return {name: description[name] for name in _PRICED_WITH}

    def summary(self) -> str:
        seeds = ", ".join(map(str, self.plan.seeds))
        priced = self._priced
        chip = f"{describe_logic(priced)}, {priced['technology']}, {priced['voltage']:g} V"
        if priced["borrowed_from"]:
            chip += f"; {borrowing(priced['borrowed_from'])}"
        name = printable(self.study.data.name)
        head = f"{name}: mean ± standard deviation over seeds {seeds}\n{printable(chip)}"
        parts = (
            f"{found.title}\n{fill(found.caption, 100)}\n"
            + table(found.table, left=(0, 1) if key == "cost" else (0,))
            for key, found in self.findings.items()
        )
        return "\n\n".join([head, *parts])

    def to_json(self) -> dict[str, Any]:
        findings = {
            key: found._asdict()
            | {"x": [*found.x], "series": {n: rows.tolist() for n, rows in found.series.items()}}
            for key, found in self.findings.items()
        }
        return {
            "format": JSON_FORMAT,
            "data": self.study.data.name,
            **asdict(self.plan),
            **self._priced,
            "matches_numpy": self.matches_numpy,
            "findings": findings,
        }

    def write(self, folder: str | Path, suffix: str = "png") -> list[Path]:
        """Write results.txt, results.json, a plot for each finding, and one of them all."""
        from rvhd.experiments.paper.paper_plots import draw

        inputs = self.study.inputs
        name = Path(self.study.data.name).name
        paths = []
        for kind, text in (("txt", self.summary()), ("json", json.dumps(self.to_json(), indent=1))):
            paths.append(Path(folder, f"results.{kind}"))
            with replacing(paths[-1], inputs) as stream:
                stream.write(text.encode() + b"\n")
        pictures = {key: {key: found} for key, found in self.findings.items()}
        for stem, shown in (pictures | {"overview": self.findings}).items():
            paths.append(draw(shown, name, Path(folder, f"{stem}.{suffix}"), inputs))
        return paths


def reproduce(
    runner: Runner,
    plan: Plan | None = None,
    only: Iterable[str] = (),
    core: str | None = None,
    lanes: Lanes | None = None,
) -> Reproduction:
    """Runs what the runner's folder lacks. `only` names some of `findings.FINDINGS`."""
    system = load_system(runner.study.system, core=core, lanes=lanes)
    plan = plan or Plan()
    chip = Chip(system, runner.study.energy)
    wanted = {*only} or {*FINDINGS}
    if unknown := wanted - {*FINDINGS}:
        raise RvhdError(f"no result is named {min(unknown)}; choose from {', '.join(FINDINGS)}")
    measured = Measurements(runner, plan, chip)
    findings = {name: find(measured, chip) for name, find in FINDINGS.items() if name in wanted}
    checks = [outcome.matches_numpy for outcome in runner.outcomes.values()]
    matches = all(checks) if runner.study.check else None
    return Reproduction(runner.study, plan, chip, findings, matches)
