"""A fault names its line, address and label, and leaves exact state, also in translated code."""

import pytest

from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.simulator import GuestFault, InstructionLimit, Machine, memory

pytestmark = pytest.mark.usefixtures("unsampled")

ENGINES = ["interpreter", "translator"]


def fault(source):
    program = assemble_text(source, "bad.s", dialect="gnu")
    machines = [Machine(program, engine=engine) for engine in ENGINES]
    first, second = ((m.run(), list(m.registers.values), m.report().total) for m in machines)
    assert first == second
    assert first[0][:2] == ("fault", 125)
    return first[0].message


def test_a_loop_that_walks_off_its_array():
    message = fault(
        """
        .data
        array: .space 4096
        .text
        main:  la t0, array
        fill:  addi t1, t1, 1
               sw t1, 0(t0)
               addi t0, t0, 4
               j fill
        """
    )
    assert message.startswith("bad.s:7: fault: store to 0x")
    for part in ("<array+0x1000>", "sw t1, 0(t0)", "<fill+0x4>", "t1 = 0x00000401"):
        assert part in message


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        (
            "nop\nhere: .word 0xffffffff\nnop",
            ["bad.s:2", "illegal instruction 0xffffffff", "<here>"],
        ),
        ("nop\nlw a0, 0(zero)", ["bad.s:2", "load from 0x00000000"]),
        ("li ra, 0x1234000\nback: ret\nnop", ["bad.s:2", "no code at 0x01234000", "<back>"]),
        ("li t1, 0x10002\njr t1", ["not a multiple of 4"]),
        ("la t1, x\njr t1\n.data\nx: .word 0", ["bad.s:2", "illegal instruction", "<x>"]),
        ("nop\nebreak", ["bad.s:2", "ebreak"]),
        ("nop\ncsrw cycle, a0", ["bad.s:2", "cycle is read-only"]),
        ("li a7, 4\nli a0, 16\necall", ["bad.s:3", "0x00000010"]),
        ("f: addi sp, sp, -1024\nsw ra, 0(sp)\njal f", ["bad.s:2", "64 MiB of it are used up"]),
        ("li t0, 64\ncsrw mtvec, t0\necall", ["start of the trap handler", "entered for: ecall"]),
    ],
)
def test_messages(source, parts):
    message = fault(source)
    assert all(part in message for part in parts), message


def test_a_fault_deep_in_code_translated_from_a_profile(settle):
    source = """
        main:  li s0, 3000000
        loop:  addi s0, s0, -1
               snez t0, s0
               mul a0, t0, sp
               jal peek
               j loop
        peek:  addi a1, a1, 3
               lw a2, 0(a0)
               addi a1, a1, 4
               ret
        """
    machine = Machine(assemble_text(source, "hot.s"))
    while machine.run(3_000_000).reason == "limit":
        settle()
    assert machine.translated_instructions > 10_000_000
    assert machine.outcome.message.startswith("hot.s:9: fault: load from 0x00000000")
    assert machine.registers["a1"] == 7 * 3_000_000 - 4
    assert machine.report().instructions == machine.instructions == 2 + 9 * 3_000_000 - 4


def test_touching_too_much_memory_is_a_fault(monkeypatch):
    monkeypatch.setattr(memory, "MAX_TOUCHED", 16 << 20)
    source = "li a0, 1 << 28; li a7, 9; ecall; li t0, 1 << 21; 1: sw t0, (a0); add a0, a0, t0; j 1b"
    assert "touched its limit" in Machine(assemble_text(source)).run().message


def test_calls_raise_and_the_machine_stays_usable():
    machine = Machine(assemble_text("spin: nop; j spin\nwild: lw a0, (a0)\nret"))
    with pytest.raises(InstructionLimit, match="after 1,001 instructions"):
        machine.call("spin", max_instructions=1001)
    with pytest.raises(GuestFault, match="load from 0x00000004"):
        machine.call("wild", 4)
    with pytest.raises(RvhdError, match="did you mean 'wild'"):
        machine.call("wilt")
    with pytest.raises(GuestFault, match="outside"):
        machine.write(0x5000_0000, [1])
    assert machine.call("wild", machine.allocate([-7])) == -7
