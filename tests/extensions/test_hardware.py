"""Generated units inside the cores. `test_random_trees` checks their logic alone."""

import math
from pathlib import Path

import pytest

from rvhd.assembler import assemble_text
from rvhd.isa import Extension, load_isa
from rvhd.rtl_model import Design, tailor
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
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


def test_a_core_without_the_unit_has_all_but_the_streams(zoo):
    built = Design.of(load_system(lanes="none", isa=zoo)).isa
    missing = {i.mnemonic for i in zoo if i.is_user_defined} - built.by_mnemonic.keys()
    assert missing == {"v.distance", "v.offset"}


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
