"""Takes jobs' results from the store, and has the workers compute those that are missing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from rvhd.errors import RvhdError
from rvhd.experiments.store import Store
from rvhd.experiments.workers import Job, Workers

#: It takes a task's name and its number of jobs, and returns a function to call as they end.
Progress = Callable[[str, int], Callable[[int], object]]


def unreported(task: str, jobs: int) -> Callable[[int], None]:
    return lambda done: None


class JobRunner:
    def __init__(
        self, store: Store, workers: Workers | None = None, progress: Progress = unreported
    ) -> None:
        self._store = store
        self._workers = workers or Workers()
        self._progress = progress
        #: The keys of the results that were computed, and not found in the store.
        self.new_keys: set[str] = set()

    def results(self, jobs: Mapping[str, Job], data: object, task: str) -> dict[str, Any]:
        """The results by key. Each job takes `data`, and returns JSON or an `RvhdError`.

        Errors are not stored, so those jobs are tried again next time.
        """
        results = {key: self._store.load(key) for key in jobs}
        missing = [key for key, result in results.items() if result is None]

        def keep(index: int, result: Any) -> None:
            if not isinstance(result, RvhdError):
                self._store.save(missing[index], result)
            results[missing[index]] = result
            self.new_keys.add(missing[index])

        self._run([jobs[key] for key in missing], data, keep, task)
        return results

    def _run(
        self, jobs: Sequence[Job], data: object, keep: Callable[[int, Any], None], task: str
    ) -> None:
        if not jobs:
            return
        self._store.prepare()
        advance = self._progress(task, len(jobs))
        with closing(self._workers.run(data, jobs)) as finished:
            for index, result in finished:
                keep(index, result)
                advance(1)
