"""The trials behind each of the paper's results, and what they measured.

The comparison of accuracy and the convergence curves use the paper's encoder. The scans, which
need many more runs, use the Hadamard encoder unless told otherwise. Results share their runs:
OnlineHD's single pass is the start of its curve, and Tables 2 and 3 use the same models.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from rvhd.errors import RvhdError
from rvhd.experiments.counts import Chip
from rvhd.experiments.paper import baselines
from rvhd.experiments.runner import Runner
from rvhd.experiments.simulation import Outcome
from rvhd.experiments.study import Trial
from rvhd.learn.data.dataset import Array
from rvhd.learn.neural import NetworkSettings
from rvhd.learn.onlinehd.settings import EncoderName, Settings

WIDTHS = (32, 16, 8, 4, 2, 1)
SHARES = (0.05, 0.1, 0.25, 0.5, 1.0)
ERROR_RATES = (0.01, 0.02, 0.05, 0.1, 0.15)
ERROR_WIDTHS = (1, 2, 4, 8)
#: Table 2 asks for the dimension at which a width comes this near the best accuracy of any.
NEAR_BEST = 0.01
#: The scan over dimensions divides the plan's dimension by each of these.
_DIVISORS = (40, 20, 10, 5, 2.5, 1)
MIN_DIM = 40

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Plan:
    seeds: Sequence[int] = (0, 1, 2)
    #: The dimension of the comparisons, which is also the largest of the scans.
    dim: int = 10_000
    epochs: int = 20
    #: The encoder of the scans and the tables.
    encoder: EncoderName = "hadamard"

    def __post_init__(self) -> None:
        object.__setattr__(self, "seeds", tuple(dict.fromkeys(self.seeds)))
        for seed in self.seeds:
            replace(self.settings, seed=seed)  # the settings refuse a bad seed
        if not self.seeds or self.dim < MIN_DIM or not self.epochs:
            raise RvhdError(f"the paper's results need a seed, an epoch and {MIN_DIM} dimensions")

    @property
    def settings(self) -> Settings:
        """OnlineHD as published, at full precision."""
        return Settings(self.dim, self.epochs, bits=32, rule="paper", encoder=self.encoder)

    @property
    def dims(self) -> list[int]:
        return [round(self.dim / divisor) for divisor in _DIVISORS]


def percent(outcomes: Sequence[Outcome]) -> Array:
    return np.array([100 * outcome.accuracy for outcome in outcomes])


class Measurements:
    """Each measurement is run on first use. A list, or an array's first axis, is over seeds."""

    def __init__(self, runner: Runner, plan: Plan, chip: Chip) -> None:
        self.runner = runner
        self.plan = plan
        self._chip = chip
        self._network = NetworkSettings(epochs=plan.epochs)

    @cached_property
    def curves(self) -> dict[str, Array]:
        """Percent right after each pass."""
        paper = self._varied(encoder="gaussian")
        trials = {
            "naive": Trial(replace(paper, method="naive-retrain"), curve=True),
            "paper": Trial(paper, curve=True),
            "rvhd": Trial(Settings(self.plan.dim, self.plan.epochs), curve=True),
        }
        found = self._outcomes(trials, "convergence")
        return {name: 100 * np.array([o.curve for o in runs]) for name, runs in found.items()}

    @cached_property
    def others(self) -> dict[str, Array]:
        """Percent right of the models that have no curve. The host's are fitted once."""
        trials = {
            "naive": Trial(self._varied(method="naive-single", encoder="gaussian")),
            "DNN": Trial(self._network),
            "hadamard": Trial(self._varied(encoder="hadamard")),
        }
        found = {name: percent(runs) for name, runs in self._outcomes(trials, "accuracy").items()}
        keys = {name: baselines.key(self.runner.study, name) for name in baselines.NAMES}
        jobs = {key: partial(baselines.accuracy, name=name) for name, key in keys.items()}
        fitted = self.runner.compute(jobs, "SVM and AdaBoost")
        return found | {name: np.array([100 * fitted[key]]) for name, key in keys.items()}

    @cached_property
    def by_dim(self) -> dict[int, Array]:
        """For each width, percent right at each of the plan's dimensions."""
        dims = self.plan.dims
        trials = {(b, dim): Trial(self._varied(bits=b, dim=dim)) for b in WIDTHS for dim in dims}
        found = self._outcomes(trials, "dimension")
        return {b: np.column_stack([percent(found[b, dim]) for dim in dims]) for b in WIDTHS}

    @cached_property
    def by_share(self) -> dict[str, Array]:
        """For each method, percent right with each of the `SHARES` of the training samples."""
        methods = ("naive-single", "naive-retrain", "onlinehd-single", "onlinehd")
        trials = {(m, s): Trial(self._varied(method=m, share=s)) for m in methods for s in SHARES}
        found = self._outcomes(trials, "share of data")
        return {m: np.column_stack([percent(found[m, s]) for s in SHARES]) for m in methods}

    @cached_property
    def against_network(self) -> dict[tuple[str, str], Outcome]:
        """Binary models by encoder and method, and the DNN. Costs hardly vary, so one seed does."""
        trials = {
            (encoder, method): Trial(self._varied(bits=1, encoder=encoder, method=method))
            for encoder in ("gaussian", "hadamard")
            for method in ("onlinehd", "onlinehd-single")
        } | {("", "DNN"): Trial(self._network)}
        return {key: runs[0] for key, runs in self._outcomes(trials, "costs", seeds=1).items()}

    @cached_property
    def enough_dims(self) -> dict[int, int | None]:
        """For each width, where its mean accuracy first comes near the best; None if nowhere."""
        means = {bits: found.mean(axis=0) for bits, found in self.by_dim.items()}
        target = max(mean.max() for mean in means.values()) - 100 * NEAR_BEST
        return {bits: crossing(self.plan.dims, mean, target) for bits, mean in means.items()}

    @cached_property
    def at_enough_dims(self) -> dict[tuple[int | None, float], list[Outcome]]:
        """By width and bit error rate. The width None is the DNN."""
        trials: dict[tuple[int | None, float], Trial] = {
            (None, rate): Trial(replace(self._network, bit_error_rate=rate))
            for rate in (0, *ERROR_RATES)
        }
        for bits, dim in self.enough_dims.items():
            for rate in (0, *ERROR_RATES) if bits in ERROR_WIDTHS else (0,):
                settings = self._varied(bits=bits, dim=dim or self.plan.dim, bit_error_rate=rate)
                trials[bits, rate] = Trial(settings)
        return self._outcomes(trials, "Tables 2 and 3")

    def _varied(self, **changes: Any) -> Settings:
        return replace(self.plan.settings, **changes)

    def _outcomes(
        self, trials: Mapping[_Key, Trial], task: str, seeds: int | None = None
    ) -> dict[_Key, list[Outcome]]:
        trials = {key: self._chip.trial_for(trial) for key, trial in trials.items()}
        seeded = {
            key: [replace(t, settings=t.settings.changed(seed=s)) for s in self.plan.seeds[:seeds]]
            for key, t in trials.items()
        }
        runner = self.runner
        runner.measure((trial for group in seeded.values() for trial in group), task)
        if runner.failures:
            raise next(iter(runner.failures.values()))
        return {key: [runner.outcomes[trial] for trial in group] for key, group in seeded.items()}


def crossing(dims: Sequence[int], accuracies: Array, target: float) -> int | None:
    """The dimension at which accuracy reaches the target, or None if it never does.

    It is interpolated on a logarithmic axis, and rounded to two digits.
    """
    reached = np.flatnonzero(accuracies >= target)
    if not len(reached):
        return None
    first = int(reached[0])
    if first == 0:
        return dims[0]
    pair = slice(first - 1, first + 1)
    dim = np.exp(np.interp(target, accuracies[pair], np.log(dims[pair])))
    return min(int(float(f"{dim:.2g}")), dims[first])
