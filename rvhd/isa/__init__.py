"""What each instruction is: its encoding, syntax, behaviour and cost class, declared once."""

from rvhd.isa.behaviour import UNIT_WIDTHS, VECTOR_ALIGNMENT, VECTOR_LENGTH, Hart
from rvhd.isa.declaration import Decoded, Extension, Instruction, InstructionSet
from rvhd.isa.encoding import CUSTOM_0, CUSTOM_1, CUSTOM_2, CUSTOM_3
from rvhd.isa.errors import DeclarationError
from rvhd.isa.loading import load_isa
from rvhd.isa.registers import REGISTER_NAMES, REGISTER_NUMBERS
from rvhd.isa.standard import STANDARD_ISA
from rvhd.isa.values import (
    Value,
    choose,
    concat,
    constant,
    lookup,
    maximum,
    minimum,
    quotient,
    remainder,
    select,
)
from rvhd.isa.xhd import XHD

__all__ = [
    "CUSTOM_0",
    "CUSTOM_1",
    "CUSTOM_2",
    "CUSTOM_3",
    "REGISTER_NAMES",
    "REGISTER_NUMBERS",
    "STANDARD_ISA",
    "UNIT_WIDTHS",
    "VECTOR_ALIGNMENT",
    "VECTOR_LENGTH",
    "XHD",
    "DeclarationError",
    "Decoded",
    "Extension",
    "Hart",
    "Instruction",
    "InstructionSet",
    "Value",
    "choose",
    "concat",
    "constant",
    "load_isa",
    "lookup",
    "maximum",
    "minimum",
    "quotient",
    "remainder",
    "select",
]
