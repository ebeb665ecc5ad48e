"""Gives jobs' results: from the store where it has them, and else from the workers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from rvhd.errors import RvhdError
from rvhd.experiments.store import Store
from rvhd.experiments.workers import Job, Workers

#: Takes a task's name and its number of jobs, and gives what to call as they end.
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
        #: The keys of the results that were worked out, and not found in the store.
        self.new_keys: set[str] = set()

    def results(self, jobs: Mapping[str, Job], data: object, task: str) -> dict[str, Any]:
        """By key. Each job takes `data`, and returns JSON, which is stored, or an `RvhdError`."""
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
