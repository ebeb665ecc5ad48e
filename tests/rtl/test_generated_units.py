"""Units generated from users' declarations, against the simulator's lowering of the same."""

import pytest
from rtl.helpers import agree, machine_for
from rtl.random_declarations import dense_program, random_isa
from rtl.random_programs import random_program

from rvhd.isa import (
    CUSTOM_1,
    STANDARD_ISA,
    VECTOR_LENGTH,
    Extension,
    InstructionSet,
    concat,
    maximum,
    minimum,
    quotient,
    remainder,
    select,
)
from rvhd.isa.encoding import encoding
from rvhd.rtl_model import Design, cosimulate, tailor

MINE = Extension("Xmine")
TOTAL = MINE.state("total", 40)


@MINE.instruction("mac rd, rs1, rs2", encoding(CUSTOM_1, 0), "mul")
def mac(x):
    x.rd = x.rd + x.rs1[:16].sext(32) * x.rs2[16:].sext(32)


@MINE.instruction("blend rd, rs1, rs2, rs3", encoding(CUSTOM_1, 1))
def blend(x):
    x.rd = select(x.rs1.signed <= x.rs2.signed, x.rs3 << x.rs1, x.rs3.signed >> x.rs2[:6])


@MINE.instruction("tally rd, rs1, imm12", encoding(CUSTOM_1, 2))
def tally(x):
    x.require(x.rs1[:2] != 3)
    x.rd = x[TOTAL][8:] + x.pc + x.field("rs1").popcount()
    x[TOTAL] = x[TOTAL] - (x.rs1 ^ x.imm).zext(40) + x[VECTOR_LENGTH].zext(40)


@MINE.instruction("divide4 rd, rs1, rs2", encoding(CUSTOM_1, 3), "div")
def divide4(x):
    a, b = x.rs1[:8], x.rs2[:8]
    signed = (quotient(a.signed, b.signed), remainder(a.signed, b.signed))
    x.rd = concat(quotient(a, b), remainder(a, b), *signed)
    x[TOTAL] = x[TOTAL] + 1


@MINE.instruction("order rd, rs1, rs2", encoding(CUSTOM_1, 4))
def order(x):
    a, b = x.rs1[:7], x.rs2[:7]
    extremes = (minimum(a, b), maximum(a, b), minimum(a.signed, b.signed), abs(a.signed))
    x.rd = concat(*extremes, a < b, a <= b, a.signed < b.signed, a == b) | x.rs1 >> x.rs2 & 0xFF


@MINE.instruction("step rs1", encoding(CUSTOM_1, 5))
def step(x):
    x.rs1 = x.rs1 + 4


ISA = InstructionSet([*STANDARD_ISA.extensions, MINE])


@pytest.mark.parametrize(
    ("core", "backend", "snippets"), [("pipeline", "verilator", 4000), ("single", "amaranth", 200)]
)
def test_they_agree_among_all_the_hazards(verilator, core, backend, snippets):
    machine = machine_for(random_program(1, snippets, isa=ISA, longest=20), core, isa=ISA)
    agree(machine, backend)
    counts = machine.report().by_instruction
    assert all(counts[instruction.mnemonic].count for instruction in MINE.instructions)


def test_a_tailored_core_keeps_only_the_state_in_use_and_can_be_given_it():
    machine = machine_for("li t0, 5\ntally t1, t0, -9\ntally t2, t0, 1", isa=ISA)
    machine.state["total"] = 0xAB_0000_0100
    isa = tailor(machine.program, ISA)
    assert isa.states == [VECTOR_LENGTH, TOTAL]
    assert cosimulate(machine, Design(isa=isa), backend="amaranth").matches


SCALARS = {"compute": 6, "load": 8, "store": 3, "branch": 3, "jump": 2}
STREAMS = {"stream": 7, "paired": 4, "matrix": 3}


def check_random_declarations(seed, kinds, core, lanes, backend, snippets):
    isa = random_isa(seed, **kinds)
    machine = machine_for(
        dense_program(seed, isa, snippets), core, lanes, isa=isa, memory_bytes=0x6000
    )
    comparison = cosimulate(
        machine, Design(core, lanes, tailor(machine.program, isa)), backend=backend
    )
    assert comparison.matches, comparison.summary()
    assert comparison.outcome.reason == "exit" and comparison.traps
    assert comparison.cycles_rtl == machine.cycles
    return machine.report().by_instruction


@pytest.mark.slow
@pytest.mark.parametrize(("core", "lanes"), [("pipeline", 64), ("single", 32)])
def test_random_declarations_of_every_kind(verilator, core, lanes):
    counts = check_random_declarations(lanes, SCALARS | STREAMS, core, lanes, "verilator", 3000)
    for kind, number in (SCALARS | STREAMS).items():
        assert sum(f"{kind}{n}" in counts for n in range(number)) > number / 2
