"""Takes trials' outcomes from the store, and has the workers simulate those that are missing."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rvhd.errors import RvhdError
from rvhd.experiments.jobs import JobRunner, Progress, unreported
from rvhd.experiments.simulation import Outcome, simulate
from rvhd.experiments.store import Store
from rvhd.experiments.study import Study, Trial
from rvhd.experiments.workers import Job, Workers


class Runner(JobRunner):
    def __init__(
        self,
        study: Study,
        folder: str | Path,
        workers: Workers | None = None,
        progress: Progress = unreported,
    ) -> None:
        self.study = study
        self.folder = Path(folder)
        super().__init__(Store(self.folder / "runs"), workers, progress)
        #: These are filled as runs end, so an interruption keeps all that has finished.
        self.outcomes: dict[Trial, Outcome] = {}
        self.failures: dict[Trial, RvhdError] = {}
        #: How many trainings were simulated, and not found in the store.
        self.simulated = 0

    def measure(self, trials: Iterable[Trial], task: str = "runs") -> None:
        """Put each trial in `outcomes` or in `failures`."""
        missing: dict[Trial, list[Trial]] = {}
        for trial in dict.fromkeys(trials):
            if trial in self.outcomes or trial in self.failures:
                continue
            if stored := self._store.load(self.study.key(trial)):
                self.outcomes[trial] = Outcome(**stored)
            else:
                missing.setdefault(trial.training, []).append(trial)
        groups = sorted(missing.values(), key=lambda group: _order(group[0]))

        def keep(index: int, outcomes: list[Outcome] | RvhdError) -> None:
            if isinstance(outcomes, RvhdError):
                self.failures |= dict.fromkeys(groups[index], outcomes)
                return
            for trial, outcome in zip(groups[index], outcomes, strict=True):
                self._store.save(self.study.key(trial), outcome._asdict())
                self.outcomes[trial] = outcome
            self.simulated += 1

        jobs = [partial(simulate, portable=self.study.portable, trials=group) for group in groups]
        self._run(jobs, self.study.data, keep, task)

    def compute(self, jobs: Mapping[str, Job], task: str) -> dict[str, Any]:
        """Run other jobs on the study's data, by key. Each returns JSON, which is stored too."""
        results = self.results(jobs, self.study.data, task)
        for result in results.values():
            if isinstance(result, RvhdError):
                raise result
        return results


def _order(trial: Trial) -> tuple[bool, int, int]:
    """Long runs go first, so that none is left for the end. A seed's runs share their scaling."""
    return not trial.scalar, trial.settings.seed, -getattr(trial.settings, "dim", 0)
