"""A worker's job: train once on the simulator, then test at each bit error rate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.experiments.counts import Counts, counts_of
from rvhd.experiments.study import PortableStudy, Trial, code_digest
from rvhd.experiments.workers import one_at_a_time
from rvhd.learn.classifier import Prediction
from rvhd.learn.data.dataset import Dataset
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.result import accuracy
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware
from rvhd.learn.training import train
from rvhd.learn.tuning import Tuning, tune
from rvhd.system import System
from rvhd.system.core import load_core

_MAX_TUNINGS = 16
_tunings: dict[object, Tuning] = {}


class Outcome(NamedTuple):
    accuracy: float
    #: Whether it gave the same bits as NumPy, or None if that was not checked.
    matches_numpy: bool | None
    #: Test accuracy after each pass, if the trial asked for it.
    curve: list[float]
    training: Counts
    #: The counts for classifying the whole test split.
    inference: Counts
    #: Whether the kernel may have seen its own speed, so that other hardware needs its own run.
    reads_time: bool


def simulate(
    data: Dataset, portable: PortableStudy, trials: Sequence[Trial]
) -> list[Outcome] | RvhdError:
    """The trials differ only in their bit error rates. An error is returned, so others go on."""
    try:
        with one_at_a_time:
            return _simulate(data, portable, trials)
    except RvhdError as error:
        return RvhdError(str(error))


def _simulate(data: Dataset, portable: PortableStudy, trials: Sequence[Trial]) -> list[Outcome]:
    trial = trials[0].training
    isa = portable.load_isa()
    if code_digest(isa, portable.kernel) != portable.code_digest:
        raise RvhdError("a worker's rvhd, extensions or kernel differ from those of this sweep")
    # A study's kernel is a copy of onlinehd.s, so other kinds of model keep their own.
    kernel = portable.kernel if trial.settings.KIND == Settings.KIND else None
    system = System(
        march=portable.march,
        memory_bytes=trial.memory_bytes,
        hierarchy=trial.hierarchy,
        off_chip_latency=trial.off_chip.latency,
        off_chip_bandwidth=trial.off_chip.bandwidth,
    )
    lanes = trial.lanes if load_core(trial.core).architecture.takes_unit else None
    hardware = Hardware(
        trial.core, lanes, trial.scalar, isa, kernel, system=system, energy=portable.sampling
    )
    tuner = partial(_shared_scaling, portable.data_digest)
    result = train(
        data, trial.settings, hardware, check=portable.check, curve=trial.curve, tune=tuner
    )
    numbered = replace(result.classifier, classes=np.arange(len(data.classes)))
    run = result.run
    training = counts_of(run.training)
    curve = [point.accuracy for point in run.curve]
    outcomes = []
    reads_time = any(i and i.cost in ("csr", "system") for i in run.total.events_by_instruction)
    for rate in (trial.settings.bit_error_rate for trial in trials):
        tested = Prediction(run.learned.predictions, run.phases["inference"], result.matches_numpy)
        if rate:
            tested = numbered.predict(
                data.x_test,
                hardware,
                check=portable.check,
                bit_error_rate=rate,
                as_in_training=True,
            )
        right = accuracy(tested.labels, data.y_test)
        matches = result.matches_numpy and tested.matches_numpy
        inference = counts_of(tested.report)
        outcomes.append(Outcome(right, matches, curve, training, inference, reads_time))
    return outcomes


def _shared_scaling(data_digest: str, used: Dataset, settings: Settings) -> Scaling:
    """Choose a scaling. Runs on the same samples share the slow part of that work."""
    key = data_digest, settings.share, settings.seed if settings.share < 1 else None
    if key not in _tunings:
        if len(_tunings) == _MAX_TUNINGS:
            del _tunings[next(iter(_tunings))]
        _tunings[key] = tune(used)
    return _tunings[key].scaling_for(settings)
