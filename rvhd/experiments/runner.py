"""Gives trials' outcomes: from the store where it has them, and else from the workers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rvhd.errors import RvhdError
from rvhd.experiments.simulation import Outcome, simulate
from rvhd.experiments.store import Store
from rvhd.experiments.study import Study, Trial
from rvhd.experiments.workers import Job, Workers
from rvhd.learn.training import Progress


class Runner:
    def __init__(
        self,
        study: Study,
        folder: str | Path,
        workers: Workers | None = None,
        progress: Progress = lambda task, jobs: lambda done: None,
    ) -> None:
        self.study = study
        self.folder = Path(folder)
        self._workers = workers or Workers()
        self._progress = progress
        self._store = Store(self.folder / "runs")
        #: Filled as runs end, so an interruption leaves all that is finished.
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
        self._run(jobs, keep, task)

    def compute(self, jobs: Mapping[str, Job], task: str) -> dict[str, Any]:
        """Other jobs on the data, by key. Each returns JSON, which is stored too."""
        results = {key: self._store.load(key) for key in jobs}
        missing = [key for key, result in results.items() if result is None]

        def keep(index: int, result: Any) -> None:
            if isinstance(result, RvhdError):
                raise result
            self._store.save(missing[index], result)
            results[missing[index]] = result

        self._run([jobs[key] for key in missing], keep, task)
        return results

    def _run(self, jobs: Sequence[Job], keep: Callable[[int, Any], None], task: str) -> None:
        if not jobs:
            return
        self._store.prepare()
        advance = self._progress(task, len(jobs))
        with closing(self._workers.run(self.study.data, jobs)) as finished:
            for index, result in finished:
                keep(index, result)
                advance(1)


def _order(trial: Trial) -> tuple[bool, int, int]:
    """Long runs first, so that none is left for the end; a seed's runs share their scaling."""
    return not trial.scalar, trial.settings.seed, -getattr(trial.settings, "dim", 0)
