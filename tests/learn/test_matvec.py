import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.learn.guest import kernel_path
from rvhd.simulator import Machine, load_program

SIZES = st.tuples(st.integers(0, 40), st.integers(0, 300), st.integers(0, 2**32))


@pytest.fixture(scope="module")
def programs():
    return {name: load_program(kernel_path(f"{name}.s")) for name in ("matvec", "matvec_int8")}


@pytest.mark.parametrize("name", ["matvec", "matvec_int8"])
def test_prints_the_product(programs, name, capfd):
    assert Machine(programs[name]).run(10_000).exit_code == 0
    assert capfd.readouterr().out == "13 20 11\n"


def test_the_plain_kernel_keeps_to_ten_instructions(programs):
    machine = Machine(programs["matvec"])
    machine.run(10_000)
    used = " ".join(sorted(machine.report().by_instruction))
    assert used == "add addi auipc bne ecall jal jalr lw mul sw"


def multiply(program, routine, matrix, vector, columns):
    """Also checks that the word after the result is left alone."""
    machine, rows = Machine(program), len(matrix)
    out = machine.allocate(np.full(rows + 1, 77, np.int32))
    machine.call(routine, out, machine.allocate(matrix), machine.allocate(vector), rows, columns)
    *product, after = machine.read(out, np.int32, rows + 1)
    assert after == 77
    return product


@settings(max_examples=40)
@given(SIZES)
def test_words_match_numpy_and_wrap(programs, size):
    rows, columns, seed = size
    values = np.random.default_rng(seed).integers(-(2**31), 2**31, (rows + 1, columns), np.int32)
    matrix, vector = values[1:], values[0]
    assert multiply(programs["matvec"], "matvec", matrix, vector, columns) == list(matrix @ vector)


@settings(max_examples=40)
@given(SIZES)
def test_bytes_match_numpy_whatever_pads_the_rows(programs, size):
    rows, columns, seed = size
    shape = rows + 1, -(-columns // 128) * 128
    values = np.random.default_rng(seed).integers(-128, 128, shape, np.int8)
    matrix, vector = values[1:], values[0]
    expected = matrix[:, :columns].astype(int) @ vector[:columns]
    assert multiply(programs["matvec_int8"], "matvec_int8", matrix, vector, columns) == list(
        expected
    )
