"""Units generated from users' declarations, against the simulator's lowering of the same."""

import os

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
    load_isa,
    maximum,
    minimum,
    quotient,
    remainder,
    select,
)
from rvhd.isa.encoding import encoding
from rvhd.rtl_model import Design, cosimulate, tailor
from rvhd.rtl_model.design import without_unit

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


KINDS = {"compute": 5, "load": 6, "store": 2, "branch": 2, "jump": 2}
KINDS |= {"stream": 5, "paired": 2, "matrix": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("core", "lanes", "backend", "snippets"),
    [("pipeline", 64, "verilator", 3000), ("single", 32, "amaranth", 100)],
)
def test_random_declarations_of_every_kind(verilator, core, lanes, backend, snippets):
    """Set RVHD_DECLARATIONS to a number of seeds, for a longer search."""
    for seed in range(int(os.environ.get("RVHD_DECLARATIONS", 1))):
        isa = random_isa(lanes + seed, **KINDS)
        program = dense_program(seed, isa, snippets)
        machine = machine_for(program, core, lanes, isa=isa, memory_bytes=0x6000)
        comparison = cosimulate(machine, Design(core, lanes, tailor(program, isa)), backend=backend)
        assert comparison.matches, comparison.summary()
        assert comparison.outcome.reason == "exit" and comparison.traps
        assert comparison.cycles_rtl == machine.cycles
        ran = machine.report().by_instruction
        assert {mnemonic.rstrip("0123456789") for mnemonic in ran} >= KINDS.keys()


def test_instructions_share_operators_among_themselves_and_with_the_core():
    def operators(*behaviours):
        extension = Extension("Xshared")
        for number, behaviour in enumerate(behaviours):
            extension.instruction(f"op{number} rd, rs1, rs2")(
                lambda x, behaviour=behaviour: setattr(x, "rd", behaviour(x.rs1, x.rs2))
            )
        rtlil = Design(isa=without_unit(load_isa(extension)), retirement_port=False).rtlil()
        return [rtlil.count(f"cell ${kind} ") for kind in ("add", "mul")]

    adders, multipliers = operators()
    borrowing = (
        lambda a, b: (a << 2) + b,
        lambda a, b: a.rotate_left(b),
        minimum,
        lambda a, b: a * b,
    )
    assert operators(*borrowing) == [adders, multipliers]
    one = operators(lambda a, b: (a ^ b) * b + a)
    assert one[0] > adders and one[1] == multipliers + 1
    assert operators(lambda a, b: (a ^ b) * b + a, lambda a, b: (a & b) * a - b) == one
