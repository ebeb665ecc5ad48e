"""Which memory holds what, how accesses to each are counted, and the stalls that they cause."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest

from rvhd.assembler import assemble_text
from rvhd.elf.writer import write_elf
from rvhd.errors import RvhdError
from rvhd.isa import UNIT_WIDTHS
from rvhd.program import SCRATCH
from rvhd.simulator import Machine, load_program
from rvhd.simulator.memory import OFF_CHIP, ON_CHIP
from rvhd.simulator.trace_writer import write_trace
from rvhd.system import load_system
from rvhd.system.tally import Place, merged
from rvhd.views.breakdowns import stalls

SECTIONS = """
        .section .scratch1
        .balign 128
kept:   .word 7
        .section .scratch0, "aw", @nobits
room:   .space 300
        .data
        .word 1
        .text
_start: lw a0, kept
        ret
"""
FILL = "f: sw a0, 0(a0); lui t0, 1; add a0, a0, t0; bne a0, a1, f; ret"


def totals(machine):
    moving = [e for (_, i), e in machine.report().tally.items() if i.cost in ("stream", "store")]
    return merged(moving)


def test_sections_and_allocations_go_to_the_scratch_memories(tmp_path):
    (tmp_path / "a.elf").write_bytes(write_elf(assemble_text(SECTIONS)))
    for program in (assemble_text(SECTIONS), load_program(tmp_path / "a.elf")):
        machine = Machine(program)
        assert [machine.address_of(name) for name in ("room", "kept")] == [s.start for s in SCRATCH]
        assert machine.allocate(10, scratch=0) == SCRATCH[0].start + 384
        assert machine.run().exit_code == 7
        assert machine.memory.heap_start < ON_CHIP.start
        assert machine.report().pricing.footprint[1:4] == (4, 512, 4)


def test_a_scratch_memory_holds_64_kib():
    with pytest.raises(RvhdError, match="scratch0 holds at most 64 KiB"):
        assemble_text("nop\n.section .scratch0\n.space 65537")
    machine = Machine(assemble_text("nop"))
    machine.allocate(65536, scratch=1)
    with pytest.raises(RvhdError, match="0 of the 64 KiB of scratch memory are left"):
        machine.allocate(1, scratch=1)
    with pytest.raises(RvhdError, match="scratch must be 0 or 1"):
        machine.allocate(1, scratch=2)


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_one_run_counts_the_lines_of_every_unit_width(engine):
    program = assemble_text("f: hv.length zero, a3; hv.bind.h a0, a1, a2; ret")
    machine = Machine(program, engine=engine)
    out, signs = machine.allocate(2000, scratch=1), machine.allocate(125, off_chip=True)
    machine.call("f", out, machine.allocate(2000), signs, 1000)
    events = totals(machine)
    for lanes in UNIT_WIDTHS:
        wide, narrow = np.ceil(16_000 / lanes), np.ceil(1000 / lanes)
        assert [events.lines_read(place, lanes) for place in Place] == [wide, 0, 0, narrow]
        assert [events.lines_written(place, lanes) for place in Place] == [0, 0, wide, 0]


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_words_are_counted_where_they_lie(engine):
    machine = Machine(assemble_text("f: sw a0, 0(a0); sw a0, 2(a0); ret"), engine=engine)
    for where in ({}, {}, {"scratch": 1}, {"off_chip": True}):
        machine.call("f", machine.allocate(8, **where))
    assert [totals(machine).words(place) for place in Place] == [6, 0, 3, 3]


def test_what_a_given_sram_has_no_room_for_is_allocated_off_chip():
    program = assemble_text("nop; .data; .space 20000")
    machine = Machine(program, system=load_system(memory_bytes=32 << 10))
    addresses = [machine.allocate(size) for size in (8000, 8000, 500)]
    assert [address in OFF_CHIP for address in addresses] == [False, True, False]
    assert machine.report().pricing.footprint.spilled == 8064


@pytest.mark.parametrize(("memory", "off_chip"), [(None, 0), (64 << 10, 2048 - 15)])
def test_pages_get_the_sram_in_the_order_of_their_first_use(memory, off_chip):
    program = replace(assemble_text(FILL), foreign=True)
    machine = Machine(program, system=load_system(memory_bytes=memory))
    machine.call("f", 0x20000000, 0x20000000 + (8 << 20))
    assert totals(machine).words(Place.OFF_CHIP) == off_chip


def test_an_image_that_is_too_large_leaves_the_stack_its_page():
    source = f"{FILL}; .bss; data: .space 65536; end:"
    machine = Machine(assemble_text(source), system=load_system(memory_bytes=32 << 10))
    machine.call("f", "data", "end")
    stack = machine.registers["sp"] - 4
    machine.call("f", stack, stack + 4096)
    assert totals(machine).words(Place.OFF_CHIP) == 16 - 7
    with pytest.raises(RvhdError, match="run the program on it"):
        machine.report().repriced(load_system(memory_bytes=128 << 10))


STALLING = """
f:      rdcycle t2
        li t0, 100
        hv.length zero, t0
        li t1, 50
1:      hv.bundle.h a0, a1
        lw t0, 0(a2)
        lb t0, 5(a2)
        addi t1, t1, -1
        bnez t1, 1b
        rdcycle a0
        sub a0, a0, t2
        ret
"""


def stalling(**options):
    machine = Machine(assemble_text(STALLING), **options)
    far = machine.allocate(200, off_chip=True)
    machine.prepare_call("f", machine.allocate(200), far, far)
    return machine


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
@pytest.mark.parametrize("measure", [None, "f"])
def test_stalls_reach_the_clock_and_the_report(engine, measure):
    machine = stalling(engine=engine, measure=measure)
    # Seven lines, each written back in place and read in 8 cycles; then a burst of two loads.
    each_round = (3 + 7 + 7 + 10 + 7 * 7) + (11 + 1) + 1 + 3
    assert machine.run().exit_code == 4 + 50 * each_round - 2
    report = machine.report()
    assert report.cycles == machine.cycles
    assert (stalls(report)["conflict"], stalls(report)["off-chip"]) == (50 * 7, 50 * (59 + 10))


def test_a_trace_names_each_stall_s_cause():
    stream = io.BytesIO()
    write_trace(stalling(), stream, "jsonl", 7)
    causes = [json.loads(line)["stalls"] for line in stream.getvalue().splitlines()[4:]]
    assert causes == [{"stream": 9, "conflict": 7, "off-chip": 59}, {"off-chip": 10}, {}]


@pytest.mark.parametrize("lanes", [32, 1024])
def test_a_run_is_repriced_exactly_for_other_lanes_cores_and_off_chip_speeds(lanes, tmp_path):
    file = tmp_path / "slow.toml"
    file.write_text("format = 1\nmemory = { off_chip_latency = 33, off_chip_bandwidth = 3 }")
    system = load_system(file, core="single", lanes=lanes)
    usual, other = stalling(), stalling(system=system)
    usual.run()
    other.run()
    repriced = usual.report().repriced(system)
    assert repriced.cycles == other.cycles != usual.cycles
    assert repriced.description["off_chip_latency"] == 33


def test_a_window_is_not_overshot_by_slow_loads():
    program = assemble_text("f: lw t0, 0(a0); sw t0, 0(a0); j f")
    machine = Machine(program, system=load_system(off_chip_latency=1000))
    machine.prepare_call("f", machine.allocate(4, off_chip=True))
    stream = io.BytesIO()
    write_trace(machine, stream, "jsonl", 1000, window=range(200_600, 200_700))
    assert json.loads(stream.getvalue())["cycle"] == 100 * (1002 + 1001 + 3)
