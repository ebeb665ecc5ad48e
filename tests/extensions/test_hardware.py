"""Generated units inside the cores. `test_random_trees` checks their logic alone."""

import math
from pathlib import Path

import pytest
from device_programs import NAMES, interrupted_program

from rvhd.assembler import assemble_text
from rvhd.isa import Extension, load_isa
from rvhd.rtl_model import Design, cosimulate, tailor
from rvhd.rtl_model.gates.characterization import characterize
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.simulator import Machine
from rvhd.system import load_system

OSU018 = Path("/usr/share/qflow/tech/osu018/osu018_stdcells.lib")
PROGRAM = """
        li      t0, 0x1234
        li      t1, -3
        mac     t0, t0, t1              # three cycles, and everything after waits for it
        mac     t0, t0, t0
        sw      t0, -4(sp)
        lw      t2, -4(sp)
        mac     t2, t1, t1              # a load into its third source
        field   a1, t2, 3, 17
        add.shifted a2, a1, t0, -5
        rsubi   a3, a2, -2048
        squares a4, a3
        pick    a5, zero, a3, a4
        tally   a5
        tallied a0
        addi    t3, sp, -16
        sw.post t0, 4(t3)
        lw.post t4, -4(t3)              # the pointer is there at once, and what is loaded is not
        lbu.next t5, (t3)+
        li      t6, 2
1:      loop    t6, 1b
        ret
"""


@pytest.mark.parametrize(("core", "cycles"), [("pipeline", 34), ("single", 29)])
def test_the_core_agrees_with_the_simulator(rvhd, zoo_file, core, cycles):
    Path("p.s").write_text(PROGRAM)
    options = "--core", core, "--backend", "amaranth", "--tailor"
    verdict = rvhd("cosim", "p.s", "--ext", zoo_file, *options).stderr
    assert f"cycles: simulator {cycles}, RTL {cycles}" in verdict


@pytest.mark.slow
def test_they_agree_under_interrupts_among_compressed_code(zoo):
    leaf = """
leaf:   mv t0, s1; lw.post t1, 5(t0); mac a0, t1, a1; sw.post a0, 3(t0); lbu.next a2, (t0)+
        li t1, 3; 1: ori t0, a2, 16; tally t0; loop t1, 1b
        beqi a2, 3, 1f; tallied a3; 1: v.distance a4, s1, s1
"""
    source = interrupted_program(2, 3, streams=True, compressed=True)
    source = source.replace("leaf:", leaf).replace("rdtime", "call leaf; rdtime")
    program = assemble_text(NAMES + source, isa=zoo, origin=0x80000000)
    system = load_system("virt", lanes=32, isa=zoo)
    machine = Machine(program, system=system)
    comparison = cosimulate(machine, Design.of(machine.system, tailored_to=program))
    assert comparison.matches, comparison.summary()
    assert comparison.traps > 10 and machine.report().by_instruction["loop"].count > 20


def test_a_core_without_the_unit_has_all_but_the_streams(zoo):
    built = Design.of(load_system(lanes="none", isa=zoo)).isa
    missing = {i.mnemonic for i in zoo if i.is_user_defined} - built.by_mnemonic.keys()
    assert missing == {"v.distance", "v.offset"}


@pytest.mark.slow
def test_loads_branches_and_streams_are_priced_from_gates(tool, zoo):
    tool("yosys")
    if not OSU018.exists():
        tool("qflow")
    names = "lw.post", "loop", "v.distance"
    source = "1: lw.post a0, 4(a1); add a2, a2, a0; v.distance a0, a1, a2; loop a3, 1b"
    design = Design(lanes=32, isa=tailor(assemble_text(source, isa=zoo), zoo))
    table = characterize(Circuit(design, Library(OSU018)), node_nm=180, effort=0.1)
    assert all("declaration" in table.entries["instructions"][name] for name in names)
    load, branch, stream = (table.rows[name] for name in names)
    assert load.each + load.typical > 0 and branch.each + branch.typical > 0
    assert stream.beat + stream.typical_beat > 0


def test_latency_gives_a_slow_unit_more_cycles_to_settle(tool):
    tool("yosys")
    if not OSU018.exists():
        tool("qflow")  # skips, or fails in CI: its cell library is missing

    def paths(latency):
        mine = Extension("Xmine")

        @mine.instruction("cube rd, rs1", latency=latency)
        def cube(x):
            x.rd = math.prod([x.rs1[:10]] * 8).zext(32)

        isa = load_isa(mine)
        design = Design(isa=tailor(assemble_text("cube a0, a0", isa=isa), isa))
        circuit = Circuit(design, Library(OSU018))
        return circuit.longest_paths()[0], circuit.longest_paths("custom0_cube")[0]

    (quick_clock, quick_unit), (slow_clock, slow_unit) = paths(1), paths(2)
    assert quick_clock == quick_unit and slow_unit / 2 <= slow_clock < 0.7 * slow_unit
