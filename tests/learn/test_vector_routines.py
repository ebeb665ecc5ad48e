"""Both sets of vector routines against NumPy, at full-range values that training seldom reaches."""

import numpy as np
import pytest
from scipy.linalg import hadamard

from rvhd.learn.guest import kernel_path
from rvhd.simulator import Machine, load_program

LENGTHS = [1, 7, 16, 33, 255, 256, 1001]
random = np.random.default_rng(0)


@pytest.fixture(scope="module", params=["onlinehd.s", "onlinehd_scalar.s"])
def machine(request):
    return Machine(load_program(kernel_path(request.param)))


def draw(dtype, *shape):
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max + 1, shape, dtype)
    extremes = random.choice(np.array([limits.min, limits.max, 0, -1], dtype), shape)
    return np.where(random.random(shape) < 0.2, extremes, values)


def pack(bits):
    return np.packbits(bits, axis=-1, bitorder="little")


def nibbles(values):
    return pack((values[..., None] >> np.arange(4) & 1).reshape(*values.shape[:-1], -1))


def padded(values):
    """As bytes, with zeros up to the next multiple of 128."""
    data = np.ascontiguousarray(values).view(np.uint8)
    return np.pad(data, [(0, 0)] * (data.ndim - 1) + [(0, -data.shape[-1] % 128)])


def check(machine, routine, expected, source, length, *more, start=None):
    """The destination must be as expected, with its padding still zero."""
    out = machine.allocate(padded(np.zeros_like(expected) if start is None else start))
    more = [machine.allocate(padded(m)) if isinstance(m, np.ndarray) else m for m in more]
    machine.call(routine, out, machine.allocate(padded(source)), length, *more)
    wanted = padded(expected)
    np.testing.assert_array_equal(machine.read(out, np.uint8, len(wanted)), wanted, routine)


@pytest.mark.parametrize("n", LENGTHS)
def test_elementwise_routines(machine, n):
    halves, phases, octets = draw(np.int16, n), draw(np.int16, n), draw(np.int8, n)
    table, entries = draw(np.int8, 16), (halves + phases) >> 12 & 15
    check(machine, "vector_copy", octets, octets, n)
    check(machine, "vector_clear", 0 * halves, halves, n, start=halves)
    check(machine, "vector_signs_of_bytes", pack(octets < 0), octets, n)
    check(machine, "vector_signs_of_halves", pack(halves < 0), halves, n)
    machine.call("vector_set_table", machine.allocate(table))
    check(machine, "vector_lookup", table[entries], halves, n, phases)
    machine.call("vector_set_table", machine.allocate(table >> 4))
    sines, spare = nibbles(table[entries] >> 4), machine.allocate(n)
    check(machine, "vector_lookup_nibbles", sines, halves, n, phases, spare)
    ramp = (40503 * np.arange(n)).astype(np.int16)
    sines = nibbles(table[(halves + ramp) >> 12 & 15] >> 4)
    check(machine, "vector_wave_nibbles", sines, halves, n, ramp)
    for shift in (0, 7, 11):
        narrowed = np.clip(halves >> shift, -128, 127).astype(np.int8)
        check(machine, "vector_narrow", narrowed, halves, n, shift)


@pytest.mark.parametrize("n", LENGTHS)
def test_counters_saturate(machine, n):
    counters, octets, bits = draw(np.int16, n), draw(np.int8, n), random.random(n) < 0.5
    spare = machine.allocate(n)
    for routine, source, values in (
        ("update_bytes", octets, octets),
        ("update_nibbles", nibbles(octets >> 4), octets >> 4),
        ("update_bits", pack(bits), 1 - 2 * bits),
        ("bundle_bits", pack(bits), 1 - 2 * bits),
    ):
        for weight in (1, -9, 300):
            total = np.clip(counters + weight * values.astype(int), -32768, 32767).astype(np.int16)
            check(machine, f"vector_{routine}", total, source, n, weight, spare, start=counters)
            if routine == "bundle_bits":
                break


@pytest.mark.parametrize("n", LENGTHS)
def test_sum_of_squares_has_64_bits(machine, n):
    for values in (draw(np.int16, n), np.full(n, -32768, np.int16)):
        machine.call("vector_sum_squares", 0, machine.allocate(padded(values)), n)
        total = machine.registers["a1"] << 32 | machine.registers["a0"]
        assert total == (values.astype(int) ** 2).sum()


@pytest.mark.parametrize("n", [256, 512, 1024, 2048, 4096, 8192, 16384])
def test_hadamard_is_sylvesters_matrix(machine, n):
    values, bits = draw(np.int16, n), random.random(n) < 0.5
    out, source, signs, spare = map(machine.allocate, (2 * n, values, pack(bits), 2 * n))
    result = machine.call("vector_hadamard", out, source, n, signs, spare)
    square = np.where(bits, -values, values).reshape(-1, 128)  # the matrix is a Kronecker product
    expected = (hadamard(n // 128) @ square @ hadamard(128)).astype(np.int16).ravel()
    np.testing.assert_array_equal(machine.read(result, np.int16, n), expected)


@pytest.mark.parametrize(("rows", "n"), list(zip([1, 2, 3, 4, 7, 9, 6], LENGTHS, strict=True)))
def test_rows_are_compared(machine, rows, n):
    matrix, vector = draw(np.int8, rows, n), draw(np.int8, n)
    dots = matrix.astype(np.int32) @ vector
    check(machine, "matrix_dot", dots, matrix, n, vector, rows, padded(vector).size)
    matrix, vector = matrix < 0, vector < 0
    agreeing = (matrix == vector).sum(axis=1, dtype=np.int32)
    check(machine, "matrix_agree", agreeing, pack(matrix), n, pack(vector), rows, 128)


@pytest.mark.parametrize(("rows", "n"), [(1, 1), (2, 33), (7, 1024), (8, 300), (19, 2501)])
def test_rows_of_nibbles_are_compared(machine, rows, n):
    matrix, drawn = draw(np.int8, rows, n) >> 4, draw(np.int8, n) >> 4
    matrix[0], matrix[-1] = 7, -8
    listed = random.permutation(rows)[: rows // 2 + 1]
    every_second_word = np.repeat(listed, 2).astype(np.int32)
    for vector in (drawn, np.full(n, -8), np.full(n, 7)):
        dots, stride = (matrix.astype(int) @ vector).astype(np.int32), padded(nibbles(vector)).size
        operands = nibbles(matrix), n, nibbles(vector)
        check(machine, "matrix_dot_nibbles", dots, *operands, rows, stride)
        selection = len(listed), stride, every_second_word
        check(machine, "matrix_dot_listed_nibbles", dots[listed], *operands, *selection)


def test_the_baseline_takes_under_two_cycles_a_product():
    """A weak baseline would flatter the unit."""
    machine = Machine(load_program(kernel_path("onlinehd_scalar.s")))
    out, matrix, vector = map(machine.allocate, (128, 26 * 512, 512))
    machine.call("matrix_dot_nibbles", out, matrix, 1024, vector, 26, 512)
    assert machine.report().cycles < 2 * 26 * 1024


def test_square_root_rounds_down(machine):
    for root in (1, 2, 255, 4097, 65535):
        assert machine.call("square_root", root**2) == root
        assert machine.call("square_root", root**2 - 1) == root - 1


@pytest.mark.parametrize("n", LENGTHS)
def test_routines_for_other_widths(machine, n):
    halves, others, octets = draw(np.int16, n), draw(np.int16, n), draw(np.int8, n)
    bits, spare = halves < 0, machine.allocate(n)
    check(machine, "vector_xor", pack(bits ^ (octets < 0)), pack(bits), n, pack(octets < 0))
    check(machine, "vector_rotate", pack(np.roll(bits, 1)), pack(bits), n)
    for cut in (0, 1, 32767):
        check(
            machine, "vector_within", pack((-cut <= halves) & (halves < cut)), halves, n, cut, spare
        )
    small = np.clip(halves >> 11, -8, 7)
    check(machine, "vector_narrow_to_nibbles", nibbles(small), halves, n, 11, spare)
    assert machine.registers["a0"] == (small.astype(int) ** 2).sum()
    first, second = (machine.allocate(padded(values)) for values in (halves, others))
    machine.call("vector_dot_halves", 0, first, n, second)
    total = machine.registers.signed("a1") << 32 | machine.registers["a0"]
    assert total == halves.astype(int) @ others
