"""Predict where the next few instructions will store, without executing them."""

from collections.abc import Iterator

from rvhd.flow import Code, shape_of, values
from rvhd.isa import STANDARD_ISA
from rvhd.simulator.host.guest import Guest

_DISTANCE = 24


def stores_ahead(guest: Guest) -> Iterator[int]:
    """The address of each store from pc up to the next branch, where the registers settle it."""
    code, pc = Code(guest.memory.fetch, STANDARD_ISA), guest.pc
    known = dict(enumerate(map(values.ZERO.plus, guest.registers.values)))
    for _ in range(_DISTANCE):
        decoded = code.at(pc)
        if decoded is None or (shape := shape_of(decoded.instruction)).flow == "branch":
            return
        if not shape.is_load and (address := values.address_of(known, decoded)):
            yield address.offset
        following = pc + decoded.size
        if shape.flow in ("jump", "indirect"):
            if (target := values.target_of(known, decoded, pc)) is None:
                return
            following = target
        known, pc = values.after(known, decoded, pc), following
