"""A model's scaling in integer arithmetic, with the same result for every single-precision float.

A feature's scaling is a straight line, rounded to a whole number. `Scaling` works it out in
doubles, and a `Line` in fixed point. Both are so close to the true line that they can differ only
for a float that all but lies on the boundary between two whole numbers. So every boundary is
visited, any such floats are tried both ways, and those that differ are listed as corrections.

Floats are handled by their ranks: the bits of the magnitude, negated for a negative number. Ranks
have the floats' order, and neighbouring floats have neighbouring ranks.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvhd.learn.data.dataset import Array
from rvhd.learn.scaling import Floats, Rounding, Scaling

#: Leaves 16 bits of a 64-bit sum for the result.
_MOST_FRACTION_BITS = 48
#: With fewer, corrections would be many.
_LEAST_FRACTION_BITS = 28
#: These bound the time and the memory that visiting the boundaries takes.
_MAX_BOUNDARIES = 1 << 28
_MAX_FEATURE_BOUNDARIES = 1 << 23
#: Up to this slope, subnormal floats are too small to count, and so need no case of their own.
_MAX_SLOPE = 2.0**64
#: Products are rounded down. This many last places make up for it, so that a float exactly on a
#: boundary gets the number above.
_LIFT = 3
#: In last places, more than a `Line` is ever off.
_LINE_ERROR = 16
#: As a share of a feature's size, more than the operations on doubles are ever off together.
_DOUBLE_ERROR = 2.0**-47
_INFINITE_RANK = 0x7F800000
_SIGNIFICAND_BITS = 23
#: A float whose exponent field is e lies below 2^(e - _EXPONENT_OF_HALF).
_EXPONENT_OF_HALF = 126


class Line(NamedTuple):
    """How one feature is scaled. Only the low 64 bits of `offset`, and 16 of a result, matter."""

    #: The ranks up to which the result is `below`, and from which it is `above`.
    low: int
    high: int
    slope: int
    offset: int
    below: int
    above: int
    #: The result for NaN.
    missing: int
    #: The largest exponent field between `low` and `high`.
    exponent: int

    def at(self, rank: int, point: int) -> int:
        """For a float between `low` and `high`."""
        exponent, fraction = divmod(abs(rank), 1 << _SIGNIFICAND_BITS)
        significand = (1 << _SIGNIFICAND_BITS | fraction) << 8
        product = significand * self.slope >> 32 + self.exponent - exponent
        return (self.offset - product if rank < 0 else self.offset + product) >> point


class Correction(NamedTuple):
    feature: int
    #: The ranks of the floats whose result this is.
    first: int
    last: int
    result: int


class IntegerScaling(NamedTuple):
    #: The fraction bits of the offsets.
    point: int
    lines: list[Line]
    corrections: list[Correction]


def integer_scaling(scaling: Scaling, fill: Floats, rounding: Rounding) -> IntegerScaling | None:
    """None if the scaling is too steep for 64 bits, which takes a bandwidth of hundreds, or a
    feature whose whole range holds only a few floats."""
    boundaries = scaling.weight * rounding.gain
    if not (
        0 <= boundaries.min() <= boundaries.max() <= _MAX_FEATURE_BOUNDARIES
        and boundaries.sum() <= _MAX_BOUNDARIES
        and _slopes(scaling, rounding).max() <= _MAX_SLOPE
    ):
        return None
    features = [_Feature(scaling, index, rounding) for index in range(len(fill))]
    whole_bits = max(math.ceil(feature.largest_product).bit_length() for feature in features)
    point = min(_MOST_FRACTION_BITS, 63 - whole_bits)
    if point < _LEAST_FRACTION_BITS:
        return None
    lines = [feature.line(point, median) for feature, median in zip(features, fill, strict=True)]
    corrections = [
        Correction(index, *run)
        for index, (feature, line) in enumerate(zip(features, lines, strict=True))
        for run in feature.differences(line, point)
    ]
    return IntegerScaling(point, lines, corrections)


def coarse_features(scaling: Scaling, rounding: Rounding) -> list[int]:
    """Those in whose range neighbouring floats can lie more than one whole number apart."""
    sizes = np.maximum(abs(scaling.low), abs(scaling.high))
    limits = np.finfo(np.float32)
    spacings = np.maximum(sizes * float(limits.eps) / 2, float(limits.smallest_subnormal))
    slopes = abs(_slopes(scaling, rounding))
    is_coarse = (slopes > 1 / spacings) | ((sizes > float(limits.max)) & (slopes > 0))
    return [int(index) for index in np.flatnonzero(is_coarse)]


def _slopes(scaling: Scaling, rounding: Rounding) -> Floats:
    spans = np.where(scaling.high > scaling.low, scaling.high - scaling.low, np.inf)
    with np.errstate(over="ignore"):
        return scaling.weight * rounding.gain / spans


class _Feature:
    """Its true line is the whole part of `slope * x + offset`."""

    def __init__(self, scaling: Scaling, index: int, rounding: Rounding) -> None:
        own = slice(index, index + 1)
        self._scaling = replace(
            scaling,
            low=scaling.low[own],
            high=scaling.high[own],
            centre=scaling.centre[own],
            weight=scaling.weight[own],
        )
        self._rounding = rounding
        self._start, self._end = float(scaling.low[index]), float(scaling.high[index])
        self._centre = float(scaling.centre[index])
        self._height = float(scaling.weight[index]) * rounding.gain
        self._half = 0 if rounding.is_downward else 0.5
        self._below, self._above = self._scaled(self._start), self._scaled(self._end)
        self._low = self._high = _INFINITE_RANK
        self._slope = self._offset = Fraction(0)
        self._exponent = 0
        if self._below == self._above:
            return

        height = Fraction(scaling.weight[index]) * Fraction(rounding.gain)
        self._slope = height / Fraction(self._end - self._start)
        self._offset = Fraction(self._half) - height * Fraction(self._centre)
        self._offset -= self._slope * Fraction(self._start)
        # Where the rounding saturates, the range ends early.
        least, most = self._reaching(np.array([rounding.least, rounding.most]) + 0.5)
        self._low = int(_rank_at_most(max(self._start, least)))
        self._high = int(-_rank_at_most(-min(self._end, most)))
        if self._low + 1 < self._high:
            self._exponent = max(abs(self._low + 1), abs(self._high - 1)) >> _SIGNIFICAND_BITS

    @property
    def largest_product(self) -> Fraction:
        return self._slope * Fraction(2) ** (self._exponent - _EXPONENT_OF_HALF)

    def line(self, point: int, median: float) -> Line:
        return Line(
            low=self._low,
            high=self._high,
            slope=round(self.largest_product * 2**point),
            offset=round(self._offset * 2**point) + _LIFT,
            below=self._below,
            above=self._above,
            missing=self._scaled(median),
            exponent=self._exponent,
        )

    def differences(self, line: Line, point: int) -> Iterator[tuple[int, int, int]]:
        """The first and last rank of each run of floats that `line` gets wrong, and its result."""
        if line.low + 1 >= line.high:
            return
        size = self._end - self._start + max(abs(self._start), abs(self._end))
        doubt = size * _DOUBLE_ERROR + _LINE_ERROR * 2.0**-point / float(self._slope)
        boundaries = self._reaching(np.arange(line.below, line.above + 2))
        firsts = np.maximum(-_rank_at_most(doubt - boundaries), line.low + 1)
        lasts = np.minimum(_rank_at_most(boundaries + doubt), line.high - 1)
        for index in np.flatnonzero(firsts <= lasts):
            yield from self._bisect(line, point, int(firsts[index]), int(lasts[index]))

    def _bisect(
        self, line: Line, point: int, first: int, last: int
    ) -> Iterator[tuple[int, int, int]]:
        """Neither way ever falls, so one with the same result at both ends has it throughout."""
        wanted = {self._scaled(_float_of(rank)) for rank in {first, last}}
        given = {line.at(rank, point) for rank in {first, last}}
        if len(wanted) > 1 or len(given) > 1:
            middle = (first + last) // 2
            runs = [*self._bisect(line, point, first, middle)]
            for start, end, result in self._bisect(line, point, middle + 1, last):
                if runs and runs[-1][1:] == (start - 1, result):
                    start = runs.pop()[0]
                runs.append((start, end, result))
            yield from runs
        elif wanted != given:
            yield first, last, wanted.pop()

    def _scaled(self, x: float) -> int:
        return int(self._rounding.whole(self._scaling.normalise(np.array([x])))[0])

    def _reaching(self, heights: Array) -> Floats:
        """Where the true line has these heights."""
        with np.errstate(over="ignore"):
            shares = (heights - self._half) / self._height + self._centre
            places: Floats = self._start + (self._end - self._start) * shares
        return places


def _rank_at_most(x: ArrayLike) -> Array:
    """That of the largest float which is not above x."""
    exact = np.asarray(x, np.float64)
    with np.errstate(over="ignore"):
        nearest = exact.astype(np.float32)
    magnitude = abs(nearest).view(np.int32)
    ranks: Array = np.where(nearest < 0, -magnitude, magnitude) - (nearest > exact)
    return ranks


def _float_of(rank: int) -> float:
    return math.copysign(np.int32(abs(rank)).view(np.float32), rank)
