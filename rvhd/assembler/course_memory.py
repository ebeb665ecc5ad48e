"""Where a course file expects its data.

RARS puts `.data` at 0x10010000, and Venus and Ripes at 0x10000000. Exercises often write these
numbers out or go through gp, sometimes with no `.data` at all. A file that does gets its data
there, and the whole static area as memory. But 0x10000000 is also the UART of QEMU's `virt` board,
and memory there would swallow what a driver prints.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rvhd.assembler.dialects import Dialect
from rvhd.assembler.object_file import ObjectFile
from rvhd.flow import values
from rvhd.isa import REGISTER_NUMBERS, STANDARD_ISA, InstructionSet
from rvhd.isa.encoding import AUIPC, JAL, LOAD, LUI, OP, OP_IMM, OPERANDS, STORE
from rvhd.isa.sizes import words_of
from rvhd.program import Symbol

_STATIC_AREA = range(0x10000000, 0x10400000)
_RARS_DATA = 0x10010000
_RARS_GLOBAL_POINTER = 0x10008000
#: Where RARS starts its heap: the highest address that exercises spell out.
_RARS_HEAP = 0x10040000
_GP = REGISTER_NUMBERS["gp"]


class DataPlan(NamedTuple):
    #: None: on the page after the code.
    address: int | None = None
    #: Memory that the program may use without declaring it.
    spare: range = range(0)
    symbols: Sequence[Symbol] = ()


def plan_data(dialect: Dialect, objects: Sequence[ObjectFile], isa: InstructionSet) -> DataPlan:
    if dialect.is_surely_gnu:
        return DataPlan()
    words = set(_code_words(objects, isa))
    uppers = (word & ~0xFFF for word in words if word & 0x7F == LUI)
    named = [upper for upper in uppers if _STATIC_AREA.start <= upper <= _RARS_HEAP]
    if not named and not dialect.is_course:
        return DataPlan()
    if named == [_STATIC_AREA.start] and not dialect.is_course and _drives_uart(objects, isa):
        return DataPlan()
    is_rars = dialect.name == "rars"
    if named and not dialect.stated:
        is_rars = max(named) >= _RARS_DATA or "rars" in dialect.marks
    address = _RARS_DATA if is_rars else _STATIC_AREA.start
    if _relies_on_gp(words):
        gp = _RARS_GLOBAL_POINTER if is_rars else address
        return DataPlan(address, _STATIC_AREA, [Symbol("__global_pointer$", gp, 0, "constant")])
    return DataPlan(address, _STATIC_AREA if named else range(0))


def _code_words(objects: Sequence[ObjectFile], isa: InstructionSet) -> Iterator[int]:
    for obj in objects:
        for section in obj.sections.values():
            if section.kind == "code":
                words = words_of(bytes(section.data), isa.alignment)
                yield from map(isa.expand, words) if isa.compressed else words


def _drives_uart(objects: Sequence[ObjectFile], isa: InstructionSet) -> bool:
    """The code stores a byte at 0x10000000, and uses that address only for a UART's eight bytes."""
    holders, sends = 0, False
    for word in _code_words(objects, isa):
        if not (decoded := STANDARD_ISA.decode(word)):
            continue
        mnemonic, fields = decoded.instruction.mnemonic, decoded.fields
        if decoded.reads & holders:
            offset = values.address_of(dict.fromkeys(range(32), values.ZERO), decoded)
            if mnemonic not in ("sb", "lb", "lbu") or not offset or offset.offset >= 8:
                return False
            sends |= mnemonic == "sb" and offset.offset == 0
        holders &= ~decoded.writes
        if mnemonic == "lui" and fields["imm20"] << 12 == _STATIC_AREA.start:
            holders |= decoded.writes
    return sends


def _relies_on_gp(words: set[int]) -> bool:
    """The code takes an address from gp, and never sets it."""

    def names_gp(operand: str, *opcodes: int) -> bool:
        mask, gp = OPERANDS[operand].mask, OPERANDS[operand].insert(_GP)
        return any(word & mask == gp and word & 0x7F in opcodes for word in words)

    is_set = names_gp("rd", LOAD, OP, OP_IMM, LUI, AUIPC, JAL)
    return not is_set and names_gp("rs1", LOAD, STORE, OP_IMM)
