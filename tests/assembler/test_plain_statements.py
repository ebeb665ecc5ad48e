"""Plain statements are assembled by look-up. A label in front sends them the general way."""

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


@pytest.mark.parametrize("march", ["rv32im", "rv32imc"])
def test_look_up_gives_what_the_general_way_does(march):
    random, forms = Random(3), forms_of(STANDARD_ISA)
    plain, looked_up = PlainInstructions(forms, False, lambda word: False), 0
    for mnemonic in sorted(forms.mnemonics):
        for form in forms["lui"] * 40 if mnemonic == "li" else forms[mnemonic] * 3:
            kinds = (KINDS.get(slot, NUMBERS) for slot in form.slots)
            operands = [random.choice(random.choice([k] * 7 + [*KINDS.values()])) for k in kinds]
            statement = f"{mnemonic} {','.join(operands)}"
            if plain.assemble(statement):
                looked_up += 1
                assert outcome(statement, march) == outcome(f"here: {statement}", march), statement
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


def test_a_constant_that_is_named_like_a_register():
    (segment,) = assemble_text(".equ a2, 7\naddi a0, a1, a2").segments
    assert segment.data == assemble_text("addi a0, a1, 7").segments[0].data
