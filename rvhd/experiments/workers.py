"""Runs jobs on the same data, in local processes or on a Dask cluster, yielding each as it ends."""

import logging
import os
import signal
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock, Thread
from typing import Any

from rvhd.errors import RvhdError
from rvhd.platforms import platform

#: A job takes the data that all jobs share. It must be picklable.
Job = Callable[[Any], Any]
#: Each job's index and what it returned.
Finished = Generator[tuple[int, Any], None, None]

CONNECT_SECONDS = 10
MAX_JOBS = 1024
#: A job holds this while it runs, since a worker's threads share its caches and the GIL.
one_at_a_time = Lock()
_HOW_TO_RESUME = "finished runs are kept, so the same command goes on from here"


@dataclass(frozen=True)
class Workers:
    #: The number of local processes, by default one for each core.
    jobs: int | None = None
    #: The address of a Dask scheduler, whose workers run the jobs instead.
    scheduler: str | None = None
    #: It is called with anything that the user should know about the cluster.
    note: Callable[[str], object] = lambda text: None

    def __post_init__(self) -> None:
        if self.jobs is not None and not 1 <= self.jobs <= MAX_JOBS:
            raise RvhdError(f"jobs must be from 1 to {MAX_JOBS:,}, not {self.jobs}")
        if self.scheduler is not None:
            if self.jobs:
                raise RvhdError("a cluster has its own workers; give jobs or a scheduler, not both")
            if not self.scheduler.strip():
                raise RvhdError("the scheduler's address is empty; give one like tcp://host:8786")
            _import_dask()

    def run(self, data: object, jobs: Sequence[Job]) -> Finished:
        if self.scheduler and jobs:
            return _on_cluster(data, jobs, self.scheduler, self.note)
        return _locally(data, jobs, self.jobs)


def _locally(data: object, jobs: Sequence[Job], processes: int | None) -> Finished:
    from joblib import Parallel, cpu_count, delayed

    processes = processes or cpu_count()
    if processes == 1 or len(jobs) <= 1:
        yield from enumerate(job(data) for job in jobs)
        return
    pool = Parallel(
        min(processes, len(jobs)),
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
    )
    finished = pool(delayed(_numbered)(index, job, data) for index, job in enumerate(jobs))
    try:
        for result in finished:  # noqa: UP028, since the warning below must be silenced
            yield result
    except BrokenExecutor as error:
        message = (
            f"a worker was killed, perhaps for lack of memory: try fewer --jobs; {_HOW_TO_RESUME}"
        )
        raise RvhdError(message) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # that jobs were cancelled
            finished.close()


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        platform.wait_for_end_of_parent(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def _numbered(index: int, job: Job, data: object) -> tuple[int, Any]:
    return index, job(data)


def _import_dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        message = "a scheduler needs Dask; install the cluster extra: pip install 'rvhd[cluster]'"
        raise RvhdError(message) from error
    return distributed


def _on_cluster(
    data: object, jobs: Sequence[Job], address: str, note: Callable[[str], object]
) -> Finished:
    dask = _import_dask()
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise RvhdError(f"{address}: no Dask scheduler answers there: {error}") from error
    with _quiet("distributed.client"), client:
        try:
            threads = client.nthreads()
            if not threads:
                note(f"{address} has no workers yet; waiting for one")
            elif max(threads.values()) > 1:
                note("a worker runs one simulation at a time; start workers with --nthreads 1")
            # Scattered data dies with its worker. A task's argument stays with the scheduler.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                shared = client.submit(_unwrapped, _Wrapped(data), pure=False)
            futures = {
                client.submit(_Wrapped(job), shared, key=f"rvhd-{shared.key}-{index}"): index
                for index, job in enumerate(jobs)
            }
            for future in dask.as_completed(list(futures), loop=client.loop):
                yield futures.pop(future), _result(future, dask)
        except (OSError, CancelledError) as error:
            raise RvhdError(f"{address}: lost the scheduler; {_HOW_TO_RESUME}") from error
        except (ImportError, AttributeError, RuntimeError) as error:
            raise RvhdError(
                f"{address}: the cluster could not run a job ({error}); its scheduler and "
                "workers need the same rvhd as this machine"
            ) from error


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs a traceback when it loses its scheduler, which gets a message of its own here."""
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _result(future: Any, dask: Any) -> Any:
    try:
        return future.result()
    except dask.KilledWorker:
        return RvhdError("every worker that tried it died, perhaps for lack of memory")


class _Wrapped:
    """Keeps Dask from taking dataclasses and tuples apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, data: object) -> Any:
        return self.value(data)


def _unwrapped(wrapped: _Wrapped) -> Any:
    return wrapped.value
