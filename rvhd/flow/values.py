"""Follows constants and addresses through registers, without running anything."""

from collections.abc import Mapping
from typing import NamedTuple

from rvhd.flow.shapes import direct_target, shape_of
from rvhd.isa import Decoded
from rvhd.isa.words import WORD


class Symbolic(NamedTuple):
    """What the register `origin` held at the start, plus an offset. With x0, that is a constant."""

    origin: int
    offset: int

    def plus(self, amount: int) -> "Symbolic":
        return Symbolic(self.origin, (self.offset + amount) & WORD)


#: By register number. A register whose value is unknown is left out.
Known = Mapping[int, Symbolic]
ZERO = Symbolic(0, 0)


def after(known: Known, decoded: Decoded, pc: int) -> dict[int, Symbolic]:
    """What is known once the instruction at `pc` has run."""
    still_known = {n: value for n, value in known.items() if not decoded.writes >> n & 1}
    if decoded.writes and (result := _result(known, decoded, pc)):
        still_known[decoded.fields["rd"]] = result
    return still_known


def address_of(known: Known, decoded: Decoded) -> Symbolic | None:
    """Where a load or store goes."""
    operands = shape_of(decoded.instruction).address
    if operands is None:
        return None
    register, offset = (decoded.fields[name] for name in operands)
    return known[register].plus(offset) if register in known else None


def target_of(known: Known, jump: Decoded, pc: int) -> int | None:
    """Where a jump leads, if it says so or its register holds a constant."""
    if jump.instruction.mnemonic != "jalr":
        return direct_target(jump, pc)
    base = known.get(jump.fields["rs1"])
    return base.plus(jump.fields["imm12"]).offset & ~1 if base and base.origin == 0 else None


def _result(known: Known, decoded: Decoded, pc: int) -> Symbolic | None:
    fields = decoded.fields
    first, second = (known.get(fields.get(name, -1)) for name in ("rs1", "rs2"))
    match decoded.instruction.mnemonic:
        case "lui":
            return ZERO.plus(fields["imm20"] << 12)
        case "auipc":
            return ZERO.plus(pc + (fields["imm20"] << 12))
        case "jal" | "jalr":
            return ZERO.plus(pc + decoded.size)
        case "addi" if first:
            return first.plus(fields["imm12"])
        case "add" if first and second and second.origin == 0:
            return first.plus(second.offset)
        case "sub" if first and second and second.origin == 0:
            return first.plus(-second.offset)
    return None
