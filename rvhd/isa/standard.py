"""The instruction set that every machine has."""

from rvhd.isa.declaration import InstructionSet
from rvhd.isa.rv32i import RV32I
from rvhd.isa.rv32m import RV32M
from rvhd.isa.system import MACHINE_MODE, ZICSR, ZIFENCEI
from rvhd.isa.xhd import XHD

STANDARD_ISA = InstructionSet([RV32I, RV32M, ZICSR, ZIFENCEI, MACHINE_MODE, XHD])
