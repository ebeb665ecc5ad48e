from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvhd.isa import CUSTOM_0, STANDARD_ISA, XHD, DeclarationError, Extension, InstructionSet
from rvhd.isa.encoding import encoding
from rvhd.isa.march import widened
from rvhd.isa.reference import bit_pattern, explain, markdown


@given(st.sampled_from(list(STANDARD_ISA)), st.data())
def test_decoding_undoes_encoding(instruction, data):
    fields = {o.name: data.draw(st.sampled_from(o.values)) for o in instruction.operands}
    decoded = STANDARD_ISA.decode(instruction.encode(**fields))
    assert (decoded.instruction, decoded.fields) == (instruction, fields)


def test_overlapping_encodings_are_refused_with_both_names():
    clash = Extension("Xclash")
    clash.instruction("mine rs1, imm12", encoding(CUSTOM_0, 1))(lambda x: None)
    with pytest.raises(DeclarationError, match=r"mine and hv\.bind\.p overlap"):
        InstructionSet([XHD, clash])


def test_an_explanation_has_the_encoding_and_the_behaviour():
    assert bit_pattern(STANDARD_ISA["sw"]) == "iiiiiii bbbbb aaaaa 010 iiiii 0100011"
    assert "    x.rd = x.rs1.signed >> x.rs2[:5]\n" in explain(STANDARD_ISA["sra"])


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "isa.md"
    assert page.read_text() == markdown(widened(STANDARD_ISA)), (
        "run: rvhd isa --format markdown > docs/isa.md"
    )
