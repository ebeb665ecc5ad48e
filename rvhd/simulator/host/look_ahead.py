"""Predict where the next few instructions will store, without executing them."""

from collections.abc import Iterator

from rvhd.isa import STANDARD_ISA
from rvhd.isa.words import WORD
from rvhd.simulator.host.guest import Guest
from rvhd.simulator.stops import GuestFault

_DISTANCE = 24


def stores_ahead(guest: Guest) -> Iterator[int]:
    """The address of each store from pc up to the next branch, where the registers settle it."""
    pc = guest.pc
    known: list[int | None] = list(guest.registers.values)
    for _ in range(_DISTANCE):
        try:
            decoded = STANDARD_ISA.decode(int.from_bytes(guest.memory.read(pc, 4), "little"))
        except GuestFault:
            return
        if decoded is None or "near" in decoded.fields:
            return
        mnemonic, fields = decoded.instruction.mnemonic, decoded.fields
        base = known[fields.get("rs1", 0)]
        offset = fields.get("imm12", 0) + fields.get("offset12", 0) + (fields.get("imm20", 0) << 12)
        total = None if base is None else base + offset & WORD
        result, following = None, pc + 4
        if "offset12" in fields and total is not None:
            yield total
        elif mnemonic in ("addi", "lui"):
            result = total
        elif mnemonic == "auipc":
            result = pc + offset & WORD
        elif mnemonic == "jal":
            result, following = following, pc + fields["far"] & WORD
        elif mnemonic == "jalr":
            if total is None:
                return
            result, following = following, total & ~1
        if fields.get("rd"):
            known[fields["rd"]] = result
        pc = following
