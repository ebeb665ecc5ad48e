"""Both cores with A, Zba, Zbb, Zbs and Zicond, against the simulator."""

from itertools import product

import numpy as np
import pytest
from rtl.helpers import CORES, OFF_CHIP, agreed_records, design_of, machine_for
from rtl.random_programs import EDGES, random_program

from rvhd.isa import STANDARD_ISA
from rvhd.isa.csrs import Cause
from rvhd.isa.march import parse_march, with_march
from rvhd.rtl_model import Cosimulation, Design, cosimulate
from rvhd.simulator.records import REFUSED, TRAPPED

MARCH = "rv32ima_zicond_zba_zbb_zbs"
ISA = with_march(STANDARD_ISA, parse_march(MARCH))
ADDED = [i for i in ISA if i.mnemonic not in STANDARD_ISA.by_mnemonic]


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_random_programs_agree_to_the_cycle(verilator, core):
    batches = []
    for seed, memory in enumerate(OFF_CHIP):
        program = random_program(seed, 3000, isa=ISA)
        machine = machine_for(program, core, isa=ISA, memory_bytes=16 << 10, **memory)
        batches.append(agreed_records(machine))
    records = np.concatenate(batches)
    trapped = records["flags"] & TRAPPED != 0
    assert set(records["instruction"][~trapped]) >= set(map(ISA.index, ADDED))
    assert {Cause.MISALIGNED_LOAD, Cause.MISALIGNED_STORE} <= set(records["data"][trapped])
    stores = records[~trapped & (records["instruction"] == ISA.index(ISA["sc.w"]))]
    assert set(stores["flags"]) == {0, REFUSED}
    assert records["places"][records["instruction"] == ISA.index(ISA["amoadd.w"])].max() == 3


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_edge_operands_agree(verilator, core):
    lines = []
    for instruction in ADDED:
        text = instruction.written.replace("(rs1)", "(sp)").replace("shamt", "31")
        text = text.replace("rd", "t0").replace("rs1", "a0").replace("rs2", "a1")
        lines += ["sw a0, 0(sp)", text]
    source = "f: addi sp, sp, -16\n" + "\n".join(lines) + "\naddi sp, sp, 16; ret"
    machine = machine_for(source, core, isa=ISA)
    with Cosimulation(machine, design_of(machine), backend="verilator"):
        for pair in product(EDGES, repeat=2):
            machine.call("f", *pair)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("core", "source"),
    [
        ("pipeline", "li a1, 40; ctz a0, a1; sh2add a0, a0, a1; bseti a0, a0, 7; csrr a2, misa"),
        (
            "single",
            "li a1, -5; addi a2, sp, -16; amomin.w a0, a1, (a2); lr.w a0, (a2); rol a0, a0, a1",
        ),
    ],
)
def test_a_tailored_core_has_what_its_program_needs(core, source):
    machine = machine_for(f"{source}; li a7, 93; ecall", core, "none")
    design = Design.of(machine.system, tailored_to=machine.program)
    comparison = cosimulate(machine, design, backend="amaranth")
    assert comparison.matches, comparison.summary()
