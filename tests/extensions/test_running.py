"""Every shape of instruction through the assembler, both engines, the trace and the accounts."""

import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvhd.assembler import AssemblyError, assemble_text
from rvhd.assembler.disassembler import disassemble_word
from rvhd.isa import Extension, concat, load_isa, remainder
from rvhd.simulator import CostOptions, GuestFault, Machine
from rvhd.simulator.trace import write_trace

ENGINES = ("interpreter", "translator")


@pytest.fixture(params=ENGINES)
def machine_for(request, zoo):
    def make(source, isa=zoo, **options):
        program = assemble_text(f"f: {source}\nret", isa=isa)
        return Machine(
            program, isa=isa, engine=request.param, costs=CostOptions("counts"), **options
        )

    return make


@given(st.data())
def test_disassembly_assembles_to_the_same_word(zoo, data):
    instruction = data.draw(st.sampled_from(zoo.extensions[-1].instructions))
    fields = {o.name: data.draw(st.sampled_from(o.values)) for o in instruction.operands}
    word = instruction.encode(**fields)
    program = assemble_text(disassemble_word(word, 0, zoo), isa=zoo)
    assert program.segments[0].data == word.to_bytes(4, "little")


def test_an_immediate_that_does_not_fit_is_refused_at_its_line(zoo):
    with pytest.raises(AssemblyError, match=r"p\.s:2: error: 8 is out of range.* -8 to 7"):
        assemble_text("nop\nadd.shifted a0, a1, a2, 8", "p.s", isa=zoo)


def test_register_operations(machine_for):
    machine = machine_for("""
        pick a0, a0, a1, a2
        field a0, a0, 4, 12
        squares a0, a0
        add.shifted a0, a3, a0, -4
        mac a0, a3, a3
        rsubi a0, a0, -7""")
    assert machine.call("f", 1, 0xF3009, 0x5551, 3) == -7 - (0x090 + 3 + 9)
    assert machine.call("f", 0, 0xF3209, 0x5501, 3) == -7 - (0x099 + 3 + 9)


def test_post_increment_copies(machine_for):
    machine = machine_for("lw.post t0, 8(a1)\nsw.post t0, -4(a0)\nloop a2, f")
    source, target = machine.allocate(np.arange(200, dtype="i4")), machine.allocate(400)
    assert machine.call("f", target + 396, source, 100) == target - 4
    assert machine.read(target, "i4", 100).tolist() == list(range(198, -1, -2))


def test_a_fault_changes_no_register_and_no_state(machine_for):
    machine = machine_for("tally a0\nlbu.next a0, (a1)+")
    with pytest.raises(GuestFault, match="tally does not allow these operands"):
        machine.call("f", 13, 4)
    with pytest.raises(GuestFault, match="load"):
        machine.call("f", 7, 4)
    assert (machine.state["total"], machine.registers["a0"], machine.registers["a1"]) == (7, 7, 4)


def test_of_two_writes_to_one_register_the_later_wins(machine_for):
    machine = machine_for("lbu.next a0, (a0)+")
    address = machine.allocate(4)
    assert machine.call("f", address) == address + 1


def test_branches_of_ones_own(machine_for):
    machine = machine_for("loop a1, f\n1: addi a0, a0, -1\nbeqi a0, -16, 2f\nj 1b\n2:")
    assert machine.call("f", 4, 50) == -16
    counts = {name: cost.count for name, cost in machine.report().by_instruction.items()}
    assert counts == {"loop": 50, "addi": 20, "beqi": 20, "jal": 19, "jalr": 1}
    assert machine.cycles == 110 + 2 * (49 + 1 + 19 + 1)


@pytest.mark.parametrize(
    ("source", "core", "cycles"),
    [
        ("mac a0, a0, a0", "pipeline", 3),
        ("mac a0, a0, a0", "single", 3),
        ("lbu.next t0, (a0)+\nmv t1, t0", "pipeline", 2),
        ("lbu.next t0, (a0)+\nmv t1, a0", "pipeline", 1),  # the pointer needs no load
        ("hv.length zero, a1\nv.distance t0, a0, a0", "pipeline", 4 + 4 + 4),
    ],
)
def test_timing(machine_for, source, core, cycles):
    machine = machine_for(source, core=core)
    machine.call("f", machine.allocate(128), 100)
    report = machine.report()
    own = [
        cost.cycles
        for name, cost in report.by_instruction.items()
        if machine.isa[name].is_user_defined
    ]
    assert own == [cycles] and report.cycles == machine.cycles


def test_the_longest_latency_and_a_deep_tree(machine_for):
    extension = Extension("Xslow")

    @extension.instruction("slow rd, rs1", latency=1000)
    def slow(x):
        x.rd = sum([x.rs1] * 1500)

    source = "slow a0, a0\n" * 7 + "addi a1, a1, -1\naddi a0, a0, 1\nbnez a1, f"
    machine = machine_for(source, load_isa(extension))
    expected = 0
    for _ in range(20_000):
        expected = (expected * 1500**7 + 1) % 2**32
    assert machine.call("f", 0, 20_000) % 2**32 == expected
    assert machine.cycles == machine.report().cycles == 20_000 * 7005 + 1


def test_a_changed_declaration_is_not_served_from_the_cache(machine_for):
    def run(number, latency):
        extension = Extension("Xmine")
        extension.instruction("op rd", latency=latency)(lambda x: setattr(x, "rd", number))
        machine = machine_for("op a0", load_isa(extension), core="single")
        return machine.call("f"), machine.cycles - 1

    assert [run(1, 1), run(2, 1), run(2, 5)] == [(1, 1), (2, 1), (2, 5)]


def test_the_trace_shows_both_writes(zoo):
    program = assemble_text("li a0, 9\nsw.post a0, -4(sp)\nlw.post a1, 8(sp)\nret", isa=zoo)
    machine, stream = Machine(program, isa=zoo), io.BytesIO()
    top = machine.registers["sp"]
    write_trace(machine, stream, "jsonl")
    _, store, load, _ = map(json.loads, stream.getvalue().splitlines())
    assert store["instruction"] == "sw.post a0, -4(sp)" and store["store"]["value"] == 9
    assert load["registers"] == {"a1": 0, "sp": top + 4} and load["load"]["address"] == top - 4


def test_a_long_stream_of_odd_widths(machine_for):
    """LLVM aborts on vectors of these widths, and narrow partial sums must not overflow."""
    extension = Extension("Xodd")

    @extension.instruction("odd rd, rs1, rs2")
    def odd(x):
        a = x.vector(x.rs1, 2)
        left = remainder(concat(a, a)[1:].signed, x.rs2[:3].signed)
        x.write_vector(x.rs1, (a.zext(24) << a.sext(13))[1:3])
        x.rd = x.sum(left.zext(25) * 0x3FFFFF)[16:48]

    machine = machine_for("hv.length zero, a2\nodd a0, a0, a1", load_isa(extension))
    vector = machine.allocate(np.full(1 << 18, 0xFF, "u1"))
    assert machine.call("f", vector, 3, 1 << 20) == (7 * 0x3FFFFF << 20) >> 16
    assert not machine.read(vector, "u1", 1 << 18).any()
