"""The declarations in the forms that other tools read, so that none of them needs patching."""

from rvhd.isa.exports.c_header import c_header
from rvhd.isa.exports.gnu_macros import gnu_macros
from rvhd.isa.exports.opcodes import opcodes

__all__ = ["c_header", "gnu_macros", "opcodes"]
