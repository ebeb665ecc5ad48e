"""The documented timing rules, worked out by hand and measured on the hardware alone."""

import numpy as np
import pytest
from rtl.helpers import CORES, design, design_of, machine_for

from rvhd.rtl_model import Cosimulation
from rvhd.rtl_model.handover import memory_pages, state_writes
from rvhd.rtl_model.harness import open_harness
from rvhd.rtl_model.ports import MEMORIES

SETUP = """
        .data
        .balign 128
buffer: .space 4096
        .section .scratch0
first:  .space 1024
        .section .scratch1
second: .space 1024
        .text
_start: la s0, buffer
        addi s1, s0, 1024
        addi s2, s1, 1024
        la s3, first
        la s4, second
        li s5, 0xA0000000
        la t0, handler
        csrw mtvec, t0
        li t0, 100
        hv.length zero, t0
"""

#: Code whose first instruction is timed, and its cost on each core with 256 lanes.
RULES = [
    ("add t0, t0, t0; add t0, t0, t0", 1, 1),
    ("mul t0, t0, t0; add t0, t0, t0", 1, 1),
    ("div t0, t0, t0", 1, 34),
    ("remu t0, t0, zero", 1, 34),
    ("lw t0, 0(s0); add t1, t0, t0", 1, 2),
    ("lw t0, 0(s0); sw t0, 4(s0)", 1, 2),
    ("lw t0, 0(s0); nop; add t1, t0, t0", 1, 1),
    ("lw t0, 0(s0); addi t1, zero, 5", 1, 1),  # 5 is t0's number, in the place of rs2
    ("lw zero, 0(s0); add t1, zero, zero", 1, 1),
    ("lw t0, 0(s0); hv.fill.h t0, zero", 1, 2),  # rd is read, as a pointer
    ("lh t0, 1(s0)", 1, 1),
    ("lh t0, 3(s0)", 2, 2),
    ("lw t0, 2(s0); add t1, t0, t0", 2, 3),
    ("sw t0, 1(s0)", 2, 2),
    ("bne t0, t0, 1f; 1:", 1, 1),
    ("beq t0, t0, 1f; 1:", 1, 3),
    ("j 1f; 1:", 1, 3),
    ("csrr t0, cycle", 1, 1),
    ("fence.i", 1, 3),
    ("ecall", 1, 3),
    ("lw t0, 0(zero)", 1, 3),
    ("hv.dot.b t0, t0, s0", 2, 4),  # misaligned, so it traps
    ("hv.sim.p t0, s0, s3", 2 + 1, 4 + 1),
    ("hv.dot.b t0, s0, s3", 2 + 4, 4 + 4),
    ("hv.dot.b t0, s0, s1", 2 + 4 + 4, 4 + 4 + 4),  # both in main memory
    ("hv.dot.hb t0, s0, s1", 2 + 7 + 4, 4 + 7 + 4),
    ("hv.update.b s0, s3, t0", 2 + 7 + 7, 3 + 7 + 7),
    ("hv.lookup.h s4, s0, s3", 2 + 7, 3 + 7),
    ("hv.butterfly.h s3, s0, s1", 2 + 13 + 7, 3 + 13 + 7),
    ("hv.permute.p s3, s0", 2 + 1 + 1, 3 + 1 + 1),
    ("hv.hadamard.h s4, s3, s0", 2, 4),  # 100 is no multiple of 128
    ("lw t0, 0(s3)", 1, 1),
    ("lw t0, 0(s5)", 1 + 10, 1 + 10),
    ("sw t0, 2(s5)", 2 + 10, 2 + 10),
    ("hv.copy.b s0, s5", 2 + 10 + 4 * 8, 3 + 10 + 4 * 8),
    ("hv.copy.b s5, s5", 2 + 8 * (10 + 8), 3 + 8 * (10 + 8)),
]


@pytest.mark.parametrize("core", CORES)
def test_costs(verilator, core):
    harness = open_harness(design(core, 256), "verilator")
    for code, *costs in RULES:
        machine = machine_for(f"{SETUP}timed: {code}\nnop\nhandler: j handler", core, 256)
        machine.allocate(1024, off_chip=True)
        harness.reset()
        for page in memory_pages(machine):
            harness.write(*page)
        harness.set_ranges(machine.memory.ranges)
        harness.set_off_chip(machine.memory.off_chip, machine.timing.off_chip)
        harness.resume(state_writes(machine, harness.design))
        harness.advance(20, 1000)
        executed = harness.take(20)
        is_timed = executed.retired["rvfi_pc_rdata"] == machine.address_of("timed")
        assert executed.cycles[is_timed].tolist() == [costs[CORES.index(core)]], code


def recorded(code, backend, core="pipeline", lanes=256):
    machine = machine_for(f"{SETUP}{code}\nhandler:", core, lanes)
    with Cosimulation(machine, design_of(machine), backend=backend, record_ports=True) as run:
        assert machine.run().reason == "exit"
        stimulus = run.stimulus()
    assert stimulus.counted.sum() == machine.cycles
    assert stimulus.ports["issue"][stimulus.counted].sum() == machine.instructions
    return stimulus


@pytest.mark.parametrize(
    ("instruction", "lines_a", "lines_b", "lines_written"),
    [
        ("hv.update.p s0, s3, t0", 32, 2, 32),
        ("hv.dot.hb t0, s0, s3", 32, 16, 0),
        ("hv.threshold.h s4, s0, zero", 32, 0, 2),
        ("hv.lookup.h s4, s0, s3", 32, 32, 16),
        ("hv.permute.p s0, s0", 3, 0, 2),
    ],
)
def test_each_line_of_memory_is_moved_once(verilator, instruction, lines_a, lines_b, lines_written):
    ports, counted = recorded(f"li t0, 512; hv.length zero, t0; {instruction}", "verilator")
    moved = [ports[name][counted] for name in ("data_read", "scratch0_read")]
    moved.append((ports["data_write_mask"] | ports["scratch1_write_mask"])[counted])
    assert [np.count_nonzero(port) for port in moved] == [lines_a, lines_b, lines_written]


def test_idle_ports_do_not_switch(verilator):
    ports, _ = recorded("li t0, -77; mul t1, t0, t0; div t2, t1, t0; xor t3, t1, t2", "verilator")
    idle = [
        name
        for name in ports.dtype.names
        if name.startswith(("vector_", "data_", "write_", *MEMORIES))
    ]
    assert len(idle) > 20
    assert not any(ports[name].any() for name in idle)


@pytest.mark.parametrize("core", CORES)
def test_both_backends_record_the_same_ports(verilator, core):
    code = "li t0, -3; sw t0, 1(s0); lw t1, 2(s0); hv.update.b s1, s0, t1; hv.dot.h t2, s1, s1"
    first, second = (recorded(code, backend, core, 32) for backend in ("verilator", "amaranth"))
    assert first.ports["write_data"].any()
    for name in first.ports.dtype.names:
        assert first.ports[name].tolist() == second.ports[name].tolist(), name
