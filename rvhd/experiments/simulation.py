"""A worker's job: train once on the simulator, then test at each bit error rate."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from rvhd.errors import RvhdError
from rvhd.experiments.counts import Counts, counts_of
from rvhd.experiments.study import Brief, Trial, code_digest
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.neural import NetworkResult, NetworkSettings, train_network
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.onlinehd.reference import OnlineHDReference
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.onlinehd.training_loop import used_share
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware
from rvhd.learn.training import Result, train
from rvhd.learn.tuning import fit_to_model, judge_scalings
from rvhd.simulator import CostOptions, Report

_MAX_SCALINGS = 64
_scalings: dict[object, Scaling] = {}
#: A worker's threads share its compiler and its limit on NumPy's threads.
_one_at_a_time = Lock()


class Outcome(NamedTuple):
    accuracy: float
    #: None without the check.
    matches_numpy: bool | None
    #: Test accuracy after each pass, if the trial asked for it.
    curve: list[float]
    training: Counts
    #: Of the whole test split.
    inference: Counts
    #: Whether the kernel may have seen its own speed, so that other hardware needs its own run.
    reads_time: bool


def simulate(data: Dataset, brief: Brief, trials: Sequence[Trial]) -> list[Outcome] | RvhdError:
    """The trials differ only in their bit error rates. An error is returned, so others go on."""
    try:
        with _one_at_a_time, threadpool_limits(1):
            return _simulate(data, brief, trials)
    except RvhdError as error:
        return RvhdError(str(error))


def _simulate(data: Dataset, brief: Brief, trials: Sequence[Trial]) -> list[Outcome]:
    trial, isa = trials[0].training, brief.load_isa()
    if code_digest(isa, brief.kernel) != brief.code_digest:
        raise RvhdError("a worker's rvhd, extensions or kernel differ from those of this sweep")
    settings, costs = trial.settings, CostOptions(brief.sampling)
    hardware = Hardware(trial.core, trial.lanes, trial.scalar, isa, costs=costs)
    result: Result
    if isinstance(settings, NetworkSettings):
        used = used_share(data, Settings(seed=settings.seed, share=trial.share))
        result = train_network(used, settings, hardware, check=brief.check, curve=trial.curve)
    else:
        hardware = replace(hardware, kernel=brief.kernel)
        scaling = fit_to_model(_judged(data, brief, settings), settings)
        result = train(
            data, settings, hardware, check=brief.check, curve=trial.curve, scaling=scaling
        )
    run, outcomes = result.run, []
    training, curve = counts_of(run.training), [point.accuracy for point in run.curve]
    reads_time = any(i and i.cost in ("csr", "system") for _, i in run.total.tally)
    for rate in (trial.settings.bit_error_rate for trial in trials):
        tested = _Tested(run.learned.predictions, run.phases["inference"], result.matches_numpy)
        if rate:
            tested = _with_errors(result, rate, brief.check)
        accuracy = float(np.mean(tested.predictions == data.y_test))
        matches, inference = result.matches_numpy and tested.matches, counts_of(tested.report)
        outcomes.append(Outcome(accuracy, matches, curve, training, inference, reads_time))
    return outcomes


def _judged(data: Dataset, brief: Brief, settings: Settings) -> Scaling:
    key = brief.data_digest, settings.seed, settings.share, settings.bandwidth
    if key not in _scalings:
        if len(_scalings) == _MAX_SCALINGS:
            del _scalings[next(iter(_scalings))]
        _scalings[key] = judge_scalings(used_share(data, settings), settings)
    return _scalings[key]


class _Tested(NamedTuple):
    predictions: Array
    report: Report
    matches: bool | None


def _with_errors(result: Result, rate: float, check: bool) -> _Tested:
    """Inference on a new machine, with a damaged copy of the model."""
    data, hardware, seed = result.data, result.run.hardware, result.settings.seed
    if isinstance(result, NetworkResult):
        numbered = replace(result.network, classes=np.arange(len(data.classes)))
        found = numbered.with_bit_flips(rate, seed).predict(data.x_test, hardware, check=check)
        return _Tested(found.labels, found.report, found.matches_numpy)
    rows, matches = result.scaling.rows(data.x_test), None
    shape = rows.shape[1], len(data.classes)
    kernel = OnlineHDKernel(*shape, result.settings, hardware)
    kernel.counters = result.run.learned.counters
    kernel.flip_bits(rate, seed)
    before = kernel.machine.report()
    predictions = kernel.predict(kernel.load(rows))
    if check:
        reference = OnlineHDReference(*shape, result.settings)
        reference.counters = result.run.learned.counters
        reference.flip_bits(rate, seed)
        matches = np.array_equal(predictions, reference.predict(reference.load(rows)))
    return _Tested(predictions, kernel.machine.report() - before, matches)
