import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.learn.integer_scaling import coarse_features, integer_scaling
from rvhd.learn.scaling import Rounding, Scaling

INFINITE = 0x7F800000


def one_feature(low, high, centre, weight):
    return Scaling("test", *(np.array([float(value)]) for value in (low, high, centre, weight)))


def in_doubles(scaling, rounding, ranks):
    magnitudes = abs(ranks).astype(np.int32).view(np.float32)
    return rounding.whole(scaling.normalise(np.where(ranks < 0, -magnitudes, magnitudes)))


def in_integers(found, rank):
    [line] = found.lines
    for correction in found.corrections:
        if correction.first <= rank <= correction.last:
            return correction.result
    if rank <= line.low:
        return line.below
    return line.above if rank >= line.high else line.at(rank, found.point)


def check_every_float(scaling, rounding):
    """Both rise, so they agree everywhere if they do on each side of every step and correction."""
    found = integer_scaling(scaling, scaling.low, rounding)
    least, most = in_doubles(scaling, rounding, np.array([-INFINITE, INFINITE]))
    results = np.arange(least + 1, most + 1)
    before, after = np.full((2, len(results)), [[-INFINITE], [INFINITE]])
    for _ in range(33):
        middle = (before + after) // 2
        reaches = in_doubles(scaling, rounding, middle) >= results
        before, after = np.where(reaches, before, middle), np.where(reaches, middle, after)
    edges = [rank for c in found.corrections for rank in (c.first - 1, c.last + 1)]
    ranks = np.array([*before, *after, *edges, -INFINITE, -1, 0, 1, INFINITE])
    expected = in_doubles(scaling, rounding, ranks).tolist()
    assert [in_integers(found, rank) for rank in ranks.tolist()] == expected
    return found


@settings(max_examples=60)
@given(
    low=st.sampled_from([0, -1, 0.1, -273.15, 52.52, 1e6, -1e-7]),
    span=st.sampled_from([0, 1, 2, 1.6, 255, 1e3 / 3, 1e30, 1e300]),
    centre=st.sampled_from([0, 0.5, 1 / 3, 1]),
    weight=st.sampled_from([0, 1, 2, 0.7310585, 9.99]),
    rounding=st.sampled_from(
        [Rounding(300 / np.pi), Rounding(128, -127, 127), Rounding(16, 0, 15, is_downward=True)]
    ),
)
def test_every_float_gets_what_doubles_give(low, span, centre, weight, rounding):
    check_every_float(one_feature(low, low + span, centre, weight), rounding)


def test_ties_to_even_are_corrected():
    found = check_every_float(one_feature(0, 1, 0.5, 1), Rounding(16, -127, 127))
    assert [correction.result for correction in found.corrections] == [*range(-8, 8, 2)]


def test_floats_that_subtraction_absorbs_are_one_correction():
    found = check_every_float(one_feature(-1, 1, 0, 1), Rounding(16, 0, 15, is_downward=True))
    [correction] = found.corrections
    assert correction.first < correction.last < 0 and correction.result == 7


def test_a_timestamp_is_coarse_but_exact():
    scaling, rounding = one_feature(1.7e9, 1.7e9 + 3600, 0.4, 1), Rounding(1000 / np.pi)
    assert check_every_float(scaling, rounding).point < 48
    assert coarse_features(scaling, rounding) == [0]
    assert coarse_features(one_feature(-40, 85, 0.4, 1), rounding) == []


@pytest.mark.parametrize(
    "feature", [(0, 1, 0, 1e100), (0, 1, 0, -1), (0, 1e-40, 0, 1), (2**40 - 1, 2**40 + 1, 0, 1)]
)
def test_what_64_bits_cannot_hold_is_declined(feature):
    scaling = one_feature(*feature)
    assert integer_scaling(scaling, scaling.low, Rounding(1000)) is None
