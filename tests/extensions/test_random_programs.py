"""Loops of users' loads, stores, branches and jumps: the translator against the interpreter."""

from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rvhd.assembler import assemble_text
from rvhd.isa import Extension, load_isa
from rvhd.simulator import CostOptions, Machine

jumps = Extension("Xjumps")


@jumps.instruction("jnz rs1, rs2")
def jump_unless_zero(x):
    x.jump(x.rs2, when=x.rs1 != 0)


@jumps.instruction("jskip rd, rs1, uimm3")
def jump_past(x):
    x.rd = x.pc + 4
    x.jump(x.rs1 + (x.imm << 2))


@jumps.instruction("bodd rs1, rs2, near")
def branch_if_odd(x):
    x.jump(x.pc + x.imm, when=x.rs1[0])
    x.rs1, x.rs2 = x.rs1 >> 1, x.rs2 + x.rs1


#: s0 and s1 are pointers. Labels 1 and 2 are local to a snippet.
SNIPPETS = (
    "mac {0}, {1}, {2}",
    "pick {0}, {1}, {2}, {0}",
    "add.shifted {0}, {1}, {2}, -3",
    "addi {0}, {1}, 77",
    "lw.post {0}, 4(s0)",
    "lw.post {0}, -3(s0)",
    "lbu.next {0}, (s1)+",
    "sw.post {0}, 4(s1)",
    "lw {0}, 8(s0)",
    "sw {0}, 4(s0)",
    "andi t6, {1}, 12\nlw.indexed {0}, t6(s1)",
    "ori t6, {0}, 16\ntally t6\ntallied {1}",
    "bodd {0}, {1}, 1f\nmac {2}, {0}, {1}\n1:",
    "bodd {0}, {1}, 1f\nsquares {2}, {0}\nj 2f\n1: rsubi {2}, {1}, 5\n2:",
    "andi t6, {0}, 1\nbeqi t6, 1, 1f\naddi {1}, {1}, 1\n1:",
    "andi t6, {0}, 2\nla t5, 1f\njnz t6, t5\naddi {1}, {1}, 1\n1:",
    "la t5, 1f\njskip {0}, t5, 1\n1: addi {1}, {1}, 1",
    "la t5, leaf\njskip ra, t5, 0",
    "li t6, 3\n1: loop t6, 1b",
)


@pytest.fixture(scope="module")
def isa(zoo_file):
    return load_isa(zoo_file, jumps)


# Counting toggles keeps so short a run in the interpreter, but breaks it into different pieces.
@pytest.mark.parametrize("energy", ["counts", "data"])
@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(0, 1 << 32))
def test_the_engines_agree(isa, energy, seed):
    random = Random(seed)
    body = "\n".join(
        random.choice(SNIPPETS).format(*random.choices(("a0", "a1", "a2", "a3", "zero"), k=3))
        for _ in range(25)
    )
    source = f"f: mv s3, ra\nli s2, 20\nagain: {body}\nloop s2, again\njr s3\nleaf: ret"
    program, contents = assemble_text(source, isa=isa), random.randbytes(8192)
    arguments, ends = [random.getrandbits(32) for _ in range(4)], []
    for engine in ("interpreter", "translator"):
        machine = Machine(program, isa=isa, engine=engine, costs=CostOptions(energy))
        area = machine.allocate(8192)
        machine.memory.write(area, contents)
        machine.registers["s0"] = machine.registers["s1"] = area + 4000
        machine.call("f", *arguments)
        registers, memory = list(machine.registers.items()), machine.memory.read(area, 8192)
        costs = machine.cycles, machine.report().by_address
        ends.append((registers, memory, machine.state["total"], costs))
    assert ends[0] == ends[1], source
