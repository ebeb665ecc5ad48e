"""Successors, blocks, register use and known values, on small pieces of assembly."""

import pytest

from rvhd import assemble_text
from rvhd.flow import Code, basic_blocks, inputs_of, registers_in, values, written_by
from rvhd.isa import REGISTER_NAMES, REGISTER_NUMBERS, STANDARD_ISA


def assembled(text):
    """The code, and its instructions by address."""
    program = assemble_text(text.replace("; ", "\n"))
    code, instructions, pc = Code.of(program.segments, STANDARD_ISA), {}, program.entry
    while decoded := code.at(pc):
        instructions[pc] = decoded
        pc += decoded.size
    return program, code, instructions


@pytest.mark.parametrize(
    ("text", "successors", "callee"),
    [
        ("add a0, a0, a1", ["next"], None),
        ("beqz a0, far", ["far", "next"], None),
        ("j back", ["back"], None),
        ("tail back", ["back"], None),
        ("jal far", ["next"], "far"),
        ("call back", ["next"], "back"),
        ("call t0, far", ["next"], "far"),
        ("auipc t1, 0; jalr a0", ["next"], None),
        ("auipc zero, 0; jr zero", [], None),
        ("jr a0", [], None),
        ("ret", [], None),
        ("mret", [], None),
        ("ecall", ["next"], None),
    ],
)
def test_where_control_goes(text, successors, callee):
    program, code, _ = assembled(f"back: nop; {text}; next: nop; far: nop")
    following = program.locate("next")
    pc = following - code.before(following).size
    assert code.successors(pc) == [program.locate(name) for name in successors]
    assert code.callee(pc) == (callee and program.locate(callee))


def test_blocks_end_at_jumps_entries_and_gaps():
    program, _, code = assembled("a: nop; b: nop; bnez a0, b; c: jal a; d: nop; gap: nop; e: nop")
    del code[program.locate("gap")]
    blocks = basic_blocks(code, {program.locate("b")})
    assert [(program.label_at(block[0]), len(block)) for block in blocks] == [
        ("a", 1),
        ("b", 2),
        ("c", 1),
        ("d", 1),
        ("e", 1),
    ]


def test_a_register_that_is_written_first_is_no_input():
    code = assembled("add t0, a0, a1; sw t0, 0(sp); addi a0, a0, 1; mv zero, t0")[2].values()
    assert [REGISTER_NAMES[n] for n in registers_in(inputs_of(code))] == ["sp", "a0", "a1"]
    assert [REGISTER_NAMES[n] for n in registers_in(written_by(code))] == ["t0", "a0"]


def test_constants_and_offsets_are_followed_until_a_load():
    text = "li t0, 70000; sub sp, sp, t0; la a0, end; li a1, 1; lw a1, 8(sp); end:"
    program, _, code = assembled(text)
    sp, a0, a1 = (REGISTER_NUMBERS[name] for name in ("sp", "a0", "a1"))
    known = {0: values.ZERO, sp: values.Symbolic(sp, 0)}
    for pc, decoded in code.items():
        known = values.after(known, decoded, pc)
    assert known[a0] == (0, program.locate("end"))
    assert a1 not in known
    assert values.address_of(known, decoded) == (sp, 2**32 - 70000 + 8)
