"""Most instructions are assembled by look-up. A mnemonic in capitals goes the general way."""

import re
from random import Random

import pytest

from rvhd.assembler import AssemblyError, assemble_text
from rvhd.assembler.forms import forms_of
from rvhd.assembler.plain import PlainInstructions
from rvhd.isa import STANDARD_ISA

REGISTERS = ["zero", "sp", "x8", "a0", " a5", "t6", "A0"]
NUMBERS = ["0", "1", "-1", "31", "32", "0x7ff", "-0x800", "2048", "0xfffff", "010", "0xffffffff"]
ADDRESSES = ["0(sp)", "4(a0)", "-2048(x8)", "2048(a0)", "(a0)", "4 (a0)", "4(nothing)"]
KINDS = {"register": REGISTERS, "immediate": NUMBERS, "memory": ADDRESSES}


def outcome(source, march):
    try:
        program = assemble_text(source, march=march)
    except AssemblyError as error:
        return [diagnostic.message for diagnostic in error.diagnostics]
    return [segment.data for segment in program.segments], program.dialect.name


def in_capitals(source):
    return re.sub(r"(?m)^[a-z.]+", lambda word: word[0].upper(), source)


@pytest.mark.parametrize("march", ["rv32im", "rv32imc"])
def test_look_up_gives_what_the_general_way_does(march):
    random, forms = Random(3), forms_of(STANDARD_ISA)
    plain, looked_up = PlainInstructions(forms, False, ()), 0
    for mnemonic in sorted(forms.mnemonics):
        for form in forms["lui"] * 40 if mnemonic == "li" else forms[mnemonic] * 3:
            kinds = (KINDS.get(slot, NUMBERS) for slot in form.slots)
            operands = [random.choice(random.choice([k] * 7 + [*KINDS.values()])) for k in kinds]
            statement = f"{mnemonic} {','.join(operands)}"
            if plain.assemble(statement):
                looked_up += 1
                expected = outcome(in_capitals(statement), march)
                assert outcome(statement, march) == expected, statement
                assert outcome(f"here: {statement}", march) == expected, statement
    assert looked_up > 100


@pytest.mark.parametrize(
    ("change", "meaning"),
    [
        (".macro addi a, b, c\nnop\n.endm", "nop"),
        (".eqv a1 a2", "addi a0, a2, 2"),
    ],
)
def test_what_has_been_looked_up_follows_later_definitions(change, meaning):
    (segment,) = assemble_text(f"addi a0, a1, 1\n{change}\naddi a0, a1, 2").segments
    assert segment.data[4:8] == assemble_text(meaning).segments[0].data


WITH_LABEL = [
    *("beqz a0, {}", "bltu a0,a1,{}", "j {}", "jal {}", "call {}@plt", "tail {}", "li a0, {}"),
    *("la a0, {}", "lga a0, {}", "lw a0, {}", "lui a0, %hi({})", "sw a0, %lo({})(a5)"),
    *("add a0, a0, {}", "csrr a0, {}", "jalr {}"),
]
#: Labels before and after, a numbered one, and names that are no labels.
NAMES = ["back", "ahead", "1b", "1f", ".", "number", "late", "alias", "A1", "counter", "mepc"]
DEFINITIONS = ".equ number, 8\n.equ counter, s1\nback:\n.equ alias, back + 4\n1:\n"


@pytest.mark.parametrize("march", ["rv32im_zicsr", "rv32imc_zicsr"])
@pytest.mark.parametrize("spelling", WITH_LABEL)
def test_a_template_gives_what_the_general_way_does(spelling, march):
    for name in NAMES:
        body = "\n".join(map(spelling.format, ["first", name, "first"]))
        before, after = f".option nopic\n{DEFINITIONS}", "\n1: ahead: nop\n.equ late, 12\n"
        after += ".equ first, 4" if spelling.startswith(("add", "csrr", "jalr")) else "first:"
        ours, general = (outcome(before + b + after, march) for b in (body, in_capitals(body)))
        assert ours == general, name


@pytest.mark.parametrize(
    "change", [".option pic", ".option rvc", ".macro la a, b\nnop\n.endm", ".eqv a0 a1"]
)
def test_templates_follow_later_definitions(change):
    body = "la a0, here\nbeqz a0, here\n"
    sources = (f"here:\n{first}{change}\n{body}" for first in (body, body.replace(", h", " , h")))
    with_templates, without = (outcome(source, None) for source in sources)
    assert with_templates == without


def test_a_name_for_text_may_become_a_number():
    (segment,) = assemble_text(".eqv X t0\nadd a0, a0, X\n.eqv X 5\nadd a0, a0, X").segments
    assert segment.data[4:] == assemble_text("addi a0, a0, 5").segments[0].data


def test_a_constant_that_is_named_like_a_register():
    (segment,) = assemble_text(".equ a2, 7\naddi a0, a1, a2").segments
    assert segment.data == assemble_text("addi a0, a1, 7").segments[0].data
