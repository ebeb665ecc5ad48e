"""What each instruction is: its encoding, syntax, behaviour and cost class, declared once."""

from rvhd.isa.behaviour import LANE_WIDTHS, VECTOR_ALIGNMENT, VECTOR_LENGTH, Hart
from rvhd.isa.declaration import Decoded, Extension, Instruction, InstructionSet
from rvhd.isa.encoding import CUSTOM_0, CUSTOM_1, CUSTOM_2, CUSTOM_3
from rvhd.isa.errors import DeclarationError
from rvhd.isa.registers import REGISTER_NAMES, REGISTER_NUMBERS
from rvhd.isa.rv32i import RV32I
from rvhd.isa.rv32m import RV32M
from rvhd.isa.system import MACHINE_MODE, ZICSR, ZIFENCEI
from rvhd.isa.values import (
    Value,
    choose,
    concat,
    constant,
    maximum,
    minimum,
    quotient,
    remainder,
    select,
)
from rvhd.isa.xhd import XHD

STANDARD_ISA = InstructionSet([RV32I, RV32M, ZICSR, ZIFENCEI, MACHINE_MODE, XHD])

__all__ = [
    "CUSTOM_0",
    "CUSTOM_1",
    "CUSTOM_2",
    "CUSTOM_3",
    "LANE_WIDTHS",
    "REGISTER_NAMES",
    "REGISTER_NUMBERS",
    "STANDARD_ISA",
    "VECTOR_ALIGNMENT",
    "VECTOR_LENGTH",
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
    "maximum",
    "minimum",
    "quotient",
    "remainder",
    "select",
]
