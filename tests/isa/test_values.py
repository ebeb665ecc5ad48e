"""The widths and signs that plain integers take. `tests/extensions` checks what values compute."""

import numpy as np

from rvhd.isa import choose, constant, select

BYTE, INDEX = constant(5, 8), constant(1, 2)


def shape(value):
    return value.width, value.is_signed


def test_an_integer_takes_the_shape_of_the_value_beside_it():
    assert shape(3 - BYTE.signed) == shape(np.int64(3) * BYTE.signed) == (8, True)
    assert shape(select(BYTE[0], 0, BYTE)) == shape(choose(INDEX, [0, 1, 2, BYTE])) == (8, False)


def test_integers_alone_are_words():
    assert shape(select(BYTE[0], 1, 2)) == shape(choose(INDEX, range(4))) == (32, False)
    assert shape(1 << BYTE) == (32, False) and shape(-8 >> BYTE) == (32, True)
