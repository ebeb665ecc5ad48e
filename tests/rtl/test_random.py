from itertools import product

import numpy as np
import pytest
from rtl.helpers import (
    CORES,
    LANES,
    OFF_CHIP,
    agree,
    agreed_records,
    at_each_width,
    design_of,
    machine_for,
)
from rtl.random_programs import EDGES, random_program

from rvhd.isa import STANDARD_ISA, UNIT_WIDTHS
from rvhd.isa.csrs import Cause
from rvhd.rtl_model import Cosimulation, Design, cosimulate, tailor
from rvhd.simulator.records import HOST_CALL, TRAPPED

#: The SRAM holds the first two pages of a random program's data.
SMALL = 16 << 10
SUMS = "; ".join(f"hv.sum t0, {row}" for row in range(8))


@at_each_width
@pytest.mark.parametrize("core", CORES)
def test_every_instruction_and_trap_agrees_to_the_cycle(verilator, core, lanes):
    batches = []
    for seed, memory in enumerate(OFF_CHIP, lanes):
        machine = machine_for(random_program(seed, 2500), core, lanes, memory_bytes=SMALL, **memory)
        batches.append(agreed_records(machine))

    records = np.concatenate(batches)
    trapped = records["flags"] & TRAPPED != 0
    assert set(records["instruction"][~trapped]) == set(range(len(STANDARD_ISA.by_mnemonic)))
    assert set(records["data"][trapped]) == set(Cause) - {Cause.USER_ECALL}  # no user mode
    assert np.count_nonzero(records["flags"] & HOST_CALL) > 20
    assert len(set(records["places"])) > 40 and records["bursts"].any()


@pytest.mark.parametrize("lanes", [32, 256])
@pytest.mark.parametrize("core", CORES)
def test_every_stream_with_its_vectors_in_every_combination_of_memories(verilator, core, lanes):
    streams = [i for i in STANDARD_ISA if i.effects.stream]
    operands = {i: ", ".join(f"a{n}" for n in range(len(i.operands))) for i in streams}
    source = "".join(f"f{n}: {i.mnemonic} {operands[i]}; ret\n" for n, i in enumerate(streams))
    source = source.replace("hv.dot8.n a0, a1, a2;", f"li a0, 512; hv.dot8.n a0, a1, a2; {SUMS};")
    machine = machine_for(source, core, lanes, off_chip_latency=2, off_chip_bandwidth=3)
    random = np.random.default_rng(lanes)
    places = [{}, {"scratch": 0}, {"scratch": 1}, {"off_chip": True}]
    vectors = [[machine.allocate(random.bytes(4096), **at) for at in places] for _ in range(3)]
    with Cosimulation(machine, design_of(machine), backend="verilator"):
        for number, instruction in enumerate(streams):
            used = {vector.pointer for vector in instruction.effects.stream.vectors}
            choices = [
                addresses if name in used else [-77]
                for name, addresses in zip(("rd", "rs1", "rs2"), vectors, strict=True)
            ]
            for arguments in product(*choices):
                granule = instruction.effects.stream.granule
                machine.state["length"] = granule * int(random.integers(1, 600 // granule + 3))
                machine.call(f"f{number}", *arguments)
    assert machine.report().cycles == machine.cycles


@pytest.mark.parametrize(
    ("core", "lanes"),
    list(zip(CORES * 2, sorted(set(UNIT_WIDTHS) - set(LANES)), strict=False)),
)
@pytest.mark.slow
def test_other_widths_agree_under_amaranth(core, lanes):
    program = random_program(lanes, 140, rounds=1, longest=150)
    memory = {"memory_bytes": SMALL, "off_chip_latency": 1, "off_chip_bandwidth": 48}
    machine = machine_for(program, core, lanes, **memory)
    assert agree(machine, "amaranth").instructions > 300


@pytest.mark.parametrize("core", CORES)
def test_a_run_can_be_cut_anywhere_and_resumed(verilator, core):
    """Each resumption hands the hardware every register, CSR and private register afresh."""
    machine = machine_for(random_program(7, 500), core, memory_bytes=SMALL)
    machine.run(300)
    before = machine.cycles
    with Cosimulation(machine, design_of(machine), backend="verilator") as cosimulation:
        while machine.run(7).reason == "limit":
            pass
    assert machine.outcome.reason == "exit"
    assert cosimulation.comparison.cycles_rtl == machine.cycles - before


@pytest.mark.parametrize("core", CORES)
def test_every_pair_of_corner_values(verilator, core):
    corners = sorted({sign * value % 2**32 for value in EDGES for sign in (1, -1)})
    operations = [f"{i.mnemonic} t2, t0, t1" for i in STANDARD_ISA if i.match & 0x7F == 0x33]
    operations += [f"{i.mnemonic} t0, t1, . + 4" for i in STANDARD_ISA if i.cost == "branch"]
    source = f"""
        .data
first:  .word {", ".join(map(str, corners))}
end:    .text
_start: la s0, first
        la s2, end
1:      la s1, first
2:      lw t0, 0(s0)
        lw t1, 0(s1)
        {"; ".join(operations)}
        addi s1, s1, 4
        bne s1, s2, 2b
        addi s0, s0, 4
        bne s0, s2, 1b
    """
    assert agree(machine_for(source, core)).instructions > len(corners) ** 2 * len(operations)


@pytest.mark.parametrize(
    "instruction", [i for i in STANDARD_ISA if i.effects.stream], ids=lambda i: i.mnemonic
)
@pytest.mark.slow
def test_each_stream_works_in_a_core_that_has_no_other(instruction):
    operands = ", ".join(f"a{n}" for n in range(len(instruction.operands)))
    core = CORES[STANDARD_ISA.index(instruction) % 2]
    machine = machine_for(f"{instruction.mnemonic} {operands}", core, 32)
    noise = np.random.default_rng(0).integers(0, 256, (3, 1024), np.uint8)
    for number, row in enumerate(noise):
        machine.registers[f"a{number}"] = machine.allocate(row)
    if "rs2" not in (vector.pointer for vector in instruction.effects.stream.vectors):
        machine.registers["a2"] = -13
    if instruction.effects.stream.row_sums:
        machine.registers["a0"] = 128
    machine.state["length"] = max(37, instruction.effects.stream.granule)
    machine.state["table1"] = 0x89ABCDEF
    design = Design(core, 32, tailor(machine.program))
    comparison = cosimulate(machine, design, backend="amaranth")
    assert (comparison.matches, comparison.instructions) == (True, 1), comparison.summary()


@pytest.mark.parametrize(("core", "lanes"), [("pipeline", 64), ("single", 512), ("pipeline", 1024)])
@pytest.mark.slow
def test_streams_whose_logic_changes_with_the_width(core, lanes):
    source = f"""
        hv.hadamard.h a0, a1, a2; hv.radix8.h a1, a0; hv.radix4.h a1, a1; hv.radix2.h a0, a1
        hv.wave.h a2, a0, a3; hv.dot8.n a4, a0, a2; {SUMS}
    """
    machine, noise = machine_for(source, core, lanes), np.random.default_rng(lanes)
    for name, scratch in (("a0", None), ("a1", 0), ("a2", 1)):
        machine.registers[name] = machine.allocate(noise.bytes(4096), scratch=scratch)
    machine.registers["a3"], machine.registers["a4"] = 40503, 384
    machine.state["length"], machine.state["table1"] = 512, 0x89ABCDEF
    comparison = cosimulate(
        machine, Design(core, lanes, tailor(machine.program)), backend="amaranth"
    )
    assert (comparison.matches, comparison.instructions) == (True, 14), comparison.summary()
