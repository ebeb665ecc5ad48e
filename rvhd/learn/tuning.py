"""Chooses the scaling and the bandwidth from training data alone.

The encoder imitates a Gaussian kernel, so a choice is judged by how well ridge regression with that
kernel classifies a random subset, each sample left out in turn. That takes one matrix inverse,
where training on the choice would take a whole run.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.scaling import Floats, Scaling

BANDWIDTHS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6)
_COARSE_BANDWIDTHS = BANDWIDTHS[1::3]
#: Rows that give the columns' statistics, that judge scalings, and that judge bandwidths.
_STATISTICS_ROWS, _SCALING_ROWS, _BANDWIDTH_ROWS = 4000, 500, 1000
_STATISTICS_VALUES = 1 << 24
_RIDGE = 0.3
#: A lead smaller than this counts as only partly right, which keeps the merit smooth.
_SOFTNESS = 0.07
#: The merit that a less plain scaling, or a doubled bandwidth, must gain.
_PREMIUM = 0.01
#: A merit from few rows is noisy, so it must gain more to move the bandwidth from the usual one.
_USUAL_BANDWIDTH, _DOUBT, _AMPLE_ROWS = 0.6, 0.75, 2000
#: The dimension for which the merit picks the right bandwidth.
_JUDGED_DIM = 4096
#: Below this, encodings are so alike that signs alone cannot keep the classes a margin apart.
_LEAST_BINARY_BANDWIDTH = 0.5


def choose_scaling(data: Dataset, settings: Settings) -> Scaling:
    return fit_to_model(judge_scalings(data, settings), settings)


def judge_scalings(data: Dataset, settings: Settings) -> Scaling:
    """The slow part. Of the settings, only the seed and the bandwidth matter."""
    extremes = data.x_train.min(axis=0).astype(float), data.x_train.max(axis=0).astype(float)
    if np.array_equal(*extremes):
        raise RvhdError(f"{data.name}: all training samples are the same; nothing tells them apart")
    count = min(_STATISTICS_ROWS, _STATISTICS_VALUES // data.x_train.shape[1])
    subset = np.random.default_rng([settings.seed, 2]).permutation(len(data.x_train))[:count]
    x, y = data.x_train[subset].astype(float), data.y_train[subset]

    doubt = _DOUBT * max(0, len(data.x_train) ** -0.5 - _AMPLE_ROWS**-0.5)
    scalings = list(_candidates(x, y, *extremes))
    judges = [_Judge(s.normalise(x[:_SCALING_ROWS]), y[:_SCALING_ROWS], doubt) for s in scalings]
    bandwidths = (settings.bandwidth,) if settings.bandwidth else _COARSE_BANDWIDTHS
    best, bandwidth = max(
        product(range(len(scalings)), bandwidths),
        key=lambda pair: judges[pair[0]].merit(pair[1]) - _PREMIUM * bool(pair[0]),
    )
    scaling = scalings[best]
    if not settings.bandwidth:
        judge = _Judge(scaling.normalise(x[:_BANDWIDTH_ROWS]), y[:_BANDWIDTH_ROWS], doubt)
        bandwidth = judge.climb(bandwidth)
    return replace(scaling, bandwidth=bandwidth)


def fit_to_model(scaling: Scaling, settings: Settings) -> Scaling:
    bandwidth = scaling.bandwidth
    if not settings.bandwidth:
        # Fewer dimensions give noisier similarities, which only a smoother kernel stands out from.
        smoother = min(1, settings.dim / _JUDGED_DIM) ** 0.125
        least = _LEAST_BINARY_BANDWIDTH if settings.bits <= 2 else BANDWIDTHS[0]
        bandwidth = max(least, round(bandwidth * smoother, 3))
    return replace(scaling, bandwidth=bandwidth, encoder=settings.encoder)


def _candidates(x: Floats, y: Array, lowest: Floats, highest: Floats) -> Iterator[Scaling]:
    """The plainest first."""
    for name, (low, high) in (("range", _wide_limits(x)), ("robust range", _tight_limits(x))):
        # Where nearly all of a column is one value, the rest is its signal and not outliers.
        is_sparse = low == high
        low = np.where(is_sparse, lowest, np.maximum(low, lowest))
        high = np.where(is_sparse, highest, np.minimum(high, highest))
        plain = Scaling.between(name, low, high, x)
        yield plain
        yield plain.weighted(f"{name} and relevance", _relevance(plain.normalise(x), y), x)


def _wide_limits(x: Floats) -> tuple[Floats, Floats]:
    """Twice the span of the middle 98%: only stray values are clipped."""
    ordered, strays = np.sort(x, axis=0), len(x) // 100
    low, high = ordered[strays], ordered[-1 - strays]
    return low - (high - low) / 2, high + (high - low) / 2


def _tight_limits(x: Floats) -> tuple[Floats, Floats]:
    """Four typical deviations about the median, which tames long tails and frequent outliers."""
    median = np.sort(x, axis=0)[len(x) // 2]
    deviations = np.sort(abs(x - median), axis=0)
    middle_of_nonzero = np.minimum((len(x) + (deviations == 0).sum(axis=0)) // 2, len(x) - 1)
    typical = deviations[middle_of_nonzero, np.arange(x.shape[1])]
    return median - 4 * typical, median + 4 * typical


def _relevance(centred: Floats, y: Array) -> Floats:
    """The root of the share of each column's variance that lies between the classes."""
    members = _one_hot(y)
    between = ((members.T @ centred) ** 2 / members.sum(axis=0)[:, None]).sum(axis=0)
    total = (centred**2).sum(axis=0)
    share = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
    # Adding the share that chance gives keeps columns which matter only in combination.
    relevance: Floats = np.sqrt(share + members.shape[1] / len(y))
    return relevance


def _one_hot(y: Array) -> Floats:
    return np.array(np.equal.outer(y, np.unique(y)), np.float64)


class _Judge:
    def __init__(self, rows: Floats, y: Array, doubt: float) -> None:
        self._doubt = doubt
        products = rows @ rows.T
        lengths = np.diag(products)
        self._squared_distances = lengths[:, None] + lengths - 2 * products
        self._targets = _one_hot(y)

    def merit(self, bandwidth: float) -> float:
        """From -1, every sample clearly wrong, to 1, less the bandwidth's premium."""
        # The floor keeps subnormal numbers, which are slow, out of the inverse.
        kernel = np.exp(np.maximum(-2 * bandwidth**2 * self._squared_distances, -30))
        inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel)))
        left_out = self._targets - inverse @ self._targets / np.diag(inverse)[:, None]
        is_true = self._targets > 0
        lead = left_out[is_true] - np.where(is_true, -1, left_out).max(axis=1)
        unusual = math.log2(bandwidth / _USUAL_BANDWIDTH) ** 2
        premium = _PREMIUM * math.log2(bandwidth) + self._doubt * unusual
        return float(np.tanh(lead / _SOFTNESS).mean()) - premium

    def climb(self, start: float) -> float:
        """Step through the bandwidths while the merit rises."""
        merit = cache(self.merit)
        while True:
            index = BANDWIDTHS.index(start)
            best = max(start, *BANDWIDTHS[max(index - 1, 0) : index + 2], key=merit)
            if best == start:
                return best
            start = best
