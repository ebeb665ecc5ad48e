"""The fixed-point functions of kernels/nn in NumPy, on whole arrays. The kernels give these bits.

Qn means that n bits follow the binary point. Values are int64 throughout, so nothing overflows
unless `wrap` says so.
"""

import numpy as np
from numpy.typing import ArrayLike

from rvhd.learn.data.dataset import Array

ONE = 1 << 16
#: exp(-12) rounds to zero in Q16.
EXP_LIMIT = 12
_LOG2_E = round(2**31 / np.log(2))
_LN_2 = round(2**32 * np.log(2))
#: 2^-f on 0..1 by Horner's rule with alternating signs, in Q30, highest power first.
_POWER_OF_HALF = (7_404_120, 57_281_792, 257_193_590, 744_184_696, 1 << 30)
_LOG_BITS = 20


def whole(values: ArrayLike) -> Array:
    return np.asarray(values).astype(np.int64)


def wrap(values: Array) -> Array:
    """What a 32-bit register keeps."""
    return whole(values.astype(np.int32))


def rounded(values: Array, shift: Array | int) -> Array:
    """values / 2^shift, with halves rounded up."""
    return whole((2 * values + (1 << shift)) >> (shift + 1))


def truncated(dividend: Array, divisor: Array | int) -> Array:
    """Division towards zero."""
    return whole(np.sign(dividend) * (abs(dividend) // divisor))


def to_byte(values: Array, lowest: int = -128) -> Array:
    return whole(np.minimum(np.maximum(values, lowest), 127))


def exp_negative(x: Array, point: int = 16) -> Array:
    """exp(-x) in Q16, for x >= 0 with `point` fraction bits."""
    exponent = np.minimum(x, EXP_LIMIT << point) * _LOG2_E >> (point + 5)
    halvings, fraction = exponent >> 26, exponent & (1 << 26) - 1
    power = _POWER_OF_HALF[0]
    for coefficient in _POWER_OF_HALF[1:]:
        power = coefficient - (power * fraction >> 26)
    return rounded(whole(power), 14 + halvings)


def log(x: Array) -> Array:
    """ln x for x >= 1, both Q16. Each squaring of the mantissa yields a bit of log2 x."""
    length = np.frexp(x)[1].astype(np.uint64)
    mantissa, bits = x.astype(np.uint64) << (32 - length), length - 17
    for _ in range(_LOG_BITS):
        square = mantissa * mantissa >> 32
        bit = square >> 31
        mantissa, bits = square << (1 - bit), 2 * bits + bit
    return rounded(whole(bits * _LN_2 >> 32), _LOG_BITS - 16)


def softmax(scores: ArrayLike, point: int = 16) -> Array:
    """Q16 probabilities along the last axis, from scores with `point` fraction bits."""
    scores = whole(scores)
    powers = exp_negative(scores.max(axis=-1, keepdims=True) - scores, point)
    total = powers.sum(axis=-1, keepdims=True)
    excess = whole(np.frexp(total)[1]) - 17
    return rounded(powers * (0xFFFFFFFF // (total >> excess)), 16 + excess)


def cross_entropy(scores: ArrayLike, labels: ArrayLike) -> Array:
    """-ln softmax(scores)[label] for each row, Q16, saturating at 2^32 - 1."""
    gaps = whole(scores).max(axis=-1, keepdims=True) - whole(scores)
    own = np.take_along_axis(gaps, whole(labels)[..., None], axis=-1)[..., 0]
    return whole(np.minimum(own + log(exp_negative(gaps).sum(axis=-1)), 0xFFFFFFFF))


def _logistic(x: Array) -> Array:
    upper = 0xFFFFFFFF // (ONE + exp_negative(abs(x)))
    return whole(np.where(x < 0, ONE - upper, upper))


def sigmoid(x: Array) -> Array:
    """Q4 to Q7."""
    return to_byte(rounded(_logistic(x << 12), 9))


def tanh(x: Array) -> Array:
    """Q4 to Q7."""
    return to_byte(rounded(2 * _logistic(x << 13) - ONE, 9))


def elu(x: Array) -> Array:
    """Q4 to Q4."""
    return np.where(x < 0, rounded(exp_negative(abs(x), 4) - ONE, 12), x)
