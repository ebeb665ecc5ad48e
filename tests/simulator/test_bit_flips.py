import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.assembler import assemble_text
from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.simulator import Machine
from rvhd.simulator.bit_flips import error_mask, flip_bits, symbol_size

pytestmark = pytest.mark.usefixtures("unsampled")

SOURCE = """
        .equ SEVEN, 7
        .data
first:  .word 5
table:  .space 1000
sized:  .word 1, 2
        .size sized, 4
last:   .word 0
        .text
_start: li   t0, 9
        sw   t0, last, t1
show:   lw   a0, last
        li   a7, 1
        ecall
        li   a0, 0
        li   a7, 93
        ecall
never:  li   a0, 0
        ret
"""


@pytest.fixture(scope="module")
def program():
    return assemble_text(SOURCE)


def test_masks_are_seeded_nested_and_even():
    low, high = (np.unpackbits(error_mask(1_000_000, rate, 1)) for rate in (0.01, 0.1))
    assert (low <= high).all()
    np.testing.assert_allclose(high.reshape(-1, 8).mean(axis=0), 0.1, atol=0.004)
    np.testing.assert_allclose(high.reshape(8, -1).mean(axis=1), 0.1, atol=0.004)
    assert (error_mask(999, 0.5, 1) != error_mask(999, 0.5, -1)).any()
    assert list(error_mask(11, 1)) == [255, 7]
    assert not error_mask(999, 0).any()


def test_only_the_symbol_changes_and_the_same_seed_undoes_it(program):
    assert [symbol_size(program, name) for name in ("table", "sized", "last")] == [1000, 4, 4]
    machine = Machine(program)
    before = machine.read("first", np.uint8, 1016)
    count = flip_bits(machine, "table", 0.5, seed=3)
    changed = np.unpackbits(machine.read("first", np.uint8, 1016) ^ before)
    assert changed[32:8032].sum() == changed.sum() == count == pytest.approx(4000, abs=200)
    flip_bits(machine, "table", 0.5, seed=3)
    assert (machine.read("first", np.uint8, 1016) == before).all()


def test_flipped_code_is_what_runs_next(program):
    machine = Machine(program, engine="translator")
    assert machine.call("never") == 0
    flip_bits(machine, machine.address_of("never") + 3, 1, bits=1)
    assert machine.call("never") == 16


@pytest.mark.parametrize(
    ("where", "rate", "message"),
    [("SEVEN", 0.1, "names no bytes"), ("table", 2, "from 0 to 1"), (0x1000, 0.1, "no size")],
)
def test_mistakes_are_named(program, where, rate, message):
    with pytest.raises(RvhdError, match=message):
        flip_bits(Machine(program), where, rate)


@pytest.mark.parametrize(
    ("options", "status", "stdout", "stderr"),
    [
        ("--flip last=1", 0, "9", "flipped 32 of the 32 bits of last"),
        ("--flip last=100% --flip-at show", 0, "-10", "flipped 32"),
        ("--flip last:1=1 --flip-at show", 0, "246", "flipped 8 of the 8"),
        ("--flip last=1 --flip-at _start", 0, "9", "flipped 32"),
        ("--flip last=1 --flip-at show --max-instructions 4", 124, "", "after 4 instructions"),
        ("--flip last=1 --flip-at never", 0, "9", "did not reach never"),
        ("--flip lost=1", 1, "", "did you mean 'last'"),
        ("--flip last:999999=1", 1, "", "outside the program's memory"),
        ("--flip last=5", 1, "", "with a rate from 0 to 1"),
        ("--flip-at show", 1, "", "needs --flip"),
    ],
)
def test_the_run_option(tmp_path, options, status, stdout, stderr):
    (path := tmp_path / "program.s").write_text(SOURCE)
    outcome = CliRunner().invoke(main, ["run", str(path), *options.split()])
    assert (outcome.exit_code, outcome.stdout) == (status, stdout), outcome.stderr
    assert stderr in outcome.stderr
