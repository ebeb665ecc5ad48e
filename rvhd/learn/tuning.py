"""Chooses the scaling and the bandwidth from training data alone, and the same for every seed.

Training on each choice would take a whole run, so a stand-in is fitted to a subset, and scores each
sample as if that had been left out. It is ridge regression with the Gaussian kernel that the
encoder imitates, or for naive bundling the sum of each class.

Encodings of D dimensions only estimate that kernel, which adds noise of about |class vector| / √D
to a score. High bandwidths give long class vectors and small scores, so noise drowns them however
well the exact kernel does. A choice's merit is therefore its accuracy under the model's own noise.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array, Dataset, checksums
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.scaling import Floats, Scaling, chunks

#: With less than the first, encodings are so alike that classes can hardly be a margin apart.
BANDWIDTHS = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6)
_COARSE_BANDWIDTHS = BANDWIDTHS[::3]
#: Signs alone need more.
_LEAST_BINARY_BANDWIDTH = 0.5

#: The rows that give the columns' statistics.
_STATISTICS_ROWS = 4000
#: The rows that are searched for neighbours.
_POOL_ROWS = 16_000
#: Wide data gives fewer rows, so that they hold no more values than this.
_POOL_VALUES = 1 << 22
#: Or than this, where that would leave too few to judge by.
_MAX_POOL_VALUES = 1 << 24
#: The rows that a stand-in is fitted to, to judge the columns' scalings.
_SCALING_ROWS = 500
#: The same to judge bandwidths.
_BANDWIDTH_ROWS = 1000
#: Of those, this many are scored. The rest make room for their neighbours.
_SCORED_ROWS = 600

# These were fitted to trained models' accuracy on 41 data sets, clean, noisy and duplicated.
_RIDGE = 0.3
#: A smaller lead of a ridge score counts as only partly right, which keeps the merit smooth.
_RIDGE_SOFTNESS = 0.07
#: The same for a cosine.
_COSINE_SOFTNESS = 0.003
#: Retraining cancels the noise at samples like those it has seen, all but this share.
_LASTING_NOISE = 0.3
#: Retraining to a margin learns wrong labels by heart sooner than ridge regression does. It makes
#: this share more errors for each octave of bandwidth.
_OVERFITTING = 0.02
#: More samples bear a higher bandwidth. Each doubling gives this much merit to an octave.
_MORE_DATA = 0.002
#: The merit that a less plain scaling must gain.
_PREMIUM = 0.005
#: A merit from few rows is uncertain, so it must gain this over √rows to move an octave.
_DOUBT = 0.1
#: Where it moves from.
_USUAL_BANDWIDTH = 0.7

#: More would gain little, since the rest of a run takes longer by then.
_THREADS = 2

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Pool(NamedTuple):
    """Training samples in a random order."""

    x: Array
    y: Array
    drawn_from: int


class _Fit(NamedTuple):
    """A stand-in's view of the scored samples."""

    bandwidth: float
    #: A row for each sample, and a column for each class.
    scores: Array
    is_true: Array
    #: The variance of each sample's scores, if encodings had one dimension.
    noise: Array
    softness: float
    #: How often the subset would have to double, to be the whole training set.
    doublings: float

    def merit(self, settings: Settings) -> float:
        noise = self.noise / settings.dim
        # A softmax gives each class's chance of having the highest score, once noise is added.
        logits = self.scores / np.sqrt(self.softness**2 + noise)[:, None]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        accuracy = float(np.mean(odds[self.is_true] / odds.sum(axis=1)))
        octaves = math.log2(self.bandwidth / _USUAL_BANDWIDTH)
        merit = accuracy - _DOUBT * octaves**2 / math.sqrt(len(odds))
        merit += _MORE_DATA * self.doublings * octaves
        if settings.margin_used and settings.passes > 1 and settings.bits > 2:
            merit -= _OVERFITTING * octaves * (1 - accuracy)
        return merit


class Tuning(NamedTuple):
    """All that depends on the data alone. It is slow to find, and serves any settings."""

    columns: Scaling
    ridge_fits: list[_Fit]
    bundle_fits: list[_Fit]

    def scaling_for(self, settings: Settings) -> Scaling:
        fits = self.bundle_fits if settings.is_naive and settings.passes == 1 else self.ridge_fits
        if settings.bits <= 2:
            fits = [fit for fit in fits if fit.bandwidth >= _LEAST_BINARY_BANDWIDTH]
        bandwidth = settings.bandwidth or max(fits, key=lambda fit: fit.merit(settings)).bandwidth
        return replace(self.columns, bandwidth=bandwidth, encoder=settings.encoder)


def choose_scaling(data: Dataset, settings: Settings) -> Scaling:
    if settings.bandwidth:
        return Tuning(_choose_columns(data, _draw_pool(data)), [], []).scaling_for(settings)
    return tune(data).scaling_for(settings)


def tune(data: Dataset) -> Tuning:
    pool = _draw_pool(data)
    columns = _choose_columns(data, pool)
    rows = _normalised(columns, pool.x)
    scored = len(rows) if len(rows) <= _BANDWIDTH_ROWS else _SCORED_ROWS
    subset = _with_neighbours(rows, scored)
    judge = _Judge(rows[subset], pool.y[subset], scored, len(rows), pool.drawn_from)
    return Tuning(
        columns, _side_by_side(judge.ridge, BANDWIDTHS), _side_by_side(judge.bundle, BANDWIDTHS)
    )


def _normalised(scaling: Scaling, x: Array) -> Array:
    """In single precision."""
    rows = np.empty(x.shape, np.float32)
    for chunk in chunks(x):
        rows[chunk] = scaling.normalise(x[chunk])
    return rows


def _side_by_side(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """NumPy lets other threads run while it works. The results are those of one thread."""
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(function, items))


def _choose_columns(data: Dataset, pool: _Pool) -> Scaling:
    """Each column's range and weight, which are the same for every model."""
    extremes = data.x_train.min(axis=0).astype(float), data.x_train.max(axis=0).astype(float)
    if np.array_equal(*extremes):
        raise RvhdError(f"{data.name}: all training samples are the same; nothing tells them apart")
    x, y = pool.x[:_STATISTICS_ROWS], pool.y[:_STATISTICS_ROWS]
    ordered = np.array(x.T, np.result_type(x, np.float32), order="C")  # rows are quicker to sort
    ordered.sort()

    def judged(name: str) -> list[tuple[Scaling, float]]:
        scalings = _candidates(name, *_LIMITS[name](ordered), x, y, *extremes)
        return [(s, _merit(s, x[:_SCALING_ROWS], y[:_SCALING_ROWS])) for s in scalings]

    candidates = [one for pair in _side_by_side(judged, _LIMITS) for one in pair]
    merits = [merit for _, merit in candidates]
    merits[0] += _PREMIUM
    return candidates[np.argmax(merits)][0]


def _merit(scaling: Scaling, x: Array, y: Array) -> float:
    judge = _Judge(_normalised(scaling, x), y, len(y), len(y), len(y))
    return max(judge.ridge(bandwidth).merit(Settings()) for bandwidth in _COARSE_BANDWIDTHS)


def _draw_pool(data: Dataset) -> _Pool:
    x, y = data.x_train, data.y_train
    random = np.random.default_rng(0)
    order = random.permutation(len(x))
    # Chance copies will be met again in new data. Copies of the whole set say nothing about it.
    copies = 0
    for row in x[order[:16]]:
        if copies != 1:
            copies = math.gcd(copies, int((x == row).all(axis=1).sum()))
    if 1 < copies < len(x) / 16:
        order = random.permutation(np.lexsort((y, checksums(x)))[::copies])
    least = min(_BANDWIDTH_ROWS, _MAX_POOL_VALUES // x.shape[1])
    drawn = order[: min(_POOL_ROWS, max(_POOL_VALUES // x.shape[1], least))]
    return _Pool(x[drawn], y[drawn], len(order))


def _with_neighbours(rows: Array, scored: int) -> Array:
    """The first rows, then the nearest other row to each, then any.

    In a random subset, samples would lack the close neighbours and copies that the model will have.
    """
    if len(rows) <= _BANDWIDTH_ROWS:
        return np.arange(len(rows))
    half_lengths = np.einsum("ij,ij->i", rows, rows) / 2

    def nearest(some: Array) -> Array:
        closeness = rows[some] @ rows.T
        closeness -= half_lengths
        closeness[np.arange(len(some)), some] = -np.inf
        return np.asarray(closeness.argmax(axis=1))

    neighbours = np.concatenate(_side_by_side(nearest, np.array_split(np.arange(scored), _THREADS)))
    wanted = [*range(scored), *neighbours.tolist(), *range(len(rows))]
    return np.array([*dict.fromkeys(wanted)][:_BANDWIDTH_ROWS])


class _Judge:
    """Fits stand-ins to some rows of a pool, and scores the first of them."""

    def __init__(self, rows: Array, y: Array, scored: int, pooled: int, total: int) -> None:
        self._squared_distances = distances = rows @ rows.T
        lengths = distances.diagonal().copy()
        distances *= -2
        distances += lengths
        distances += lengths[:, None]
        self._targets = _one_hot(y).astype(np.float32)
        self._scored = slice(scored)
        self._is_true = self._targets[:scored] > 0
        #: The neighbours come from the whole pool, whose class vectors would be longer.
        self._growth = math.sqrt(pooled / len(y))
        self._doublings = math.log2(total / len(y))

    def ridge(self, bandwidth: float) -> _Fit:
        targets, kernel = self._targets, self._kernel(bandwidth)
        np.fill_diagonal(kernel, 1 + _RIDGE)
        weights, variances = _solve(kernel, targets, len(self._is_true))
        scores = targets[self._scored] - weights[self._scored] * variances[:, None]
        squared_length = (weights * (targets - _RIDGE * weights)).sum(axis=0).mean()
        novelty = variances - _RIDGE
        noise = squared_length * self._growth * (novelty + _LASTING_NOISE)
        return _Fit(bandwidth, scores, self._is_true, noise, _RIDGE_SOFTNESS, self._doublings)

    def bundle(self, bandwidth: float) -> _Fit:
        targets = self._targets
        dots = self._kernel(bandwidth) @ targets
        squared_lengths = (dots * targets).sum(axis=0) - targets * (2 * dots - 1)
        cosines = (dots - targets) / np.sqrt(np.maximum(squared_lengths, 1))
        scores = cosines[self._scored]
        # What a sample shares with the class vectors is not noise.
        noise = _LASTING_NOISE * np.maximum(1 - scores.max(axis=1) ** 2, 0)
        return _Fit(bandwidth, scores, self._is_true, noise, _COSINE_SOFTNESS, self._doublings)

    def _kernel(self, bandwidth: float) -> Array:
        exponents = self._squared_distances * (-2 * bandwidth**2)
        # The floor keeps subnormal numbers, which are slow, out of the inverse.
        kernel: Array = np.exp(exponents.clip(-15, 0, out=exponents), out=exponents)
        return kernel


def _solve(kernel: Array, targets: Array, scored: int) -> tuple[Array, Array]:
    """inverse(kernel) @ targets, and 1 / diagonal(inverse(kernel)) for the first `scored` rows.

    The other rows are eliminated first, which spares most of the inverse.
    """
    others = _inverse_cholesky(kernel[scored:, scored:])
    link = kernel[:scored, scored:] @ others.T
    root = _inverse_cholesky(kernel[:scored, :scored] - link @ link.T)
    whitened = others @ targets[scored:]
    first = root.T @ (root @ (targets[:scored] - link @ whitened))
    rest = others.T @ (whitened - link.T @ first)
    return np.concatenate([first, rest]), 1 / np.einsum("ij,ij->j", root, root)


def _inverse_cholesky(matrix: Array) -> Array:
    """By halves, in single precision, which is several times as fast as NumPy's inverse."""
    if len(matrix) <= 48:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    root[:half, :half] = first = _inverse_cholesky(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    root[half:, half:] = second = _inverse_cholesky(matrix[half:, half:] - below @ below.T)
    root[half:, :half] = -second @ (below @ first)
    return root


def _candidates(
    name: str, low: Floats, high: Floats, x: Array, y: Array, lowest: Floats, highest: Floats
) -> tuple[Scaling, Scaling]:
    """With these limits: plain, and weighted by relevance."""
    # Where nearly all of a column is one value, the rest is its signal and not outliers.
    is_sparse = low == high
    low = np.where(is_sparse, lowest, np.maximum(low, lowest))
    high = np.where(is_sparse, highest, np.minimum(high, highest))
    plain, centred = Scaling.between(name, low, high, x)
    return plain, plain.weighted(f"{name} and relevance", _relevance(centred, y), centred)


def _wide_limits(ordered: Array) -> tuple[Floats, Floats]:
    """Twice the span of the middle 98%: only stray values are clipped."""
    strays = ordered.shape[1] // 100
    low, high = ordered[:, strays].astype(float), ordered[:, -1 - strays].astype(float)
    return low - (high - low) / 2, high + (high - low) / 2


def _tight_limits(ordered: Array) -> tuple[Floats, Floats]:
    """Four typical deviations about the median, which tames long tails and frequent outliers."""
    columns, count = ordered.shape
    middle = ordered[:, count // 2]
    median = middle.astype(float)

    def above_median(places: Array) -> Floats:
        return np.asarray(ordered[np.arange(columns), np.minimum(places, count - 1)] - median)

    # The typical deviation is the middle one of those that are not zero. The values that deviate no
    # more lie side by side, so bisection finds the first of them.
    rank = np.minimum((count + (ordered == middle[:, None]).sum(axis=1)) // 2, count - 1)
    first, last = np.zeros(columns, int), count - 1 - rank
    while (is_open := first < last).any():
        tried = (first + last) // 2
        is_later = is_open & (-above_median(tried) > above_median(tried + rank + 1))
        first, last = np.where(is_later, tried + 1, first), np.where(is_later, last, tried)
    typical = np.maximum(abs(above_median(first)), abs(above_median(first + rank)))
    return median - 4 * typical, median + 4 * typical


#: The plainest first.
_LIMITS = {"range": _wide_limits, "robust range": _tight_limits}


def _relevance(centred: Floats, y: Array) -> Floats:
    """The root of the share of each column's variance that lies between the classes."""
    members = _one_hot(y)
    between = ((members.T @ centred) ** 2 / members.sum(axis=0)[:, None]).sum(axis=0)
    total = np.einsum("ij,ij->j", centred, centred)
    share = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
    # Adding the share that chance gives keeps columns which matter only in combination.
    relevance: Floats = np.sqrt(share + members.shape[1] / len(y))
    return relevance


def _one_hot(y: Array) -> Floats:
    return np.array(np.equal.outer(y, np.unique(y)), np.float64)
