"""Frees `auipc` from its place. A static program can name the same address with `lui`."""

from rvhd.flow import flow_of, shape_of
from rvhd.isa import Decoded
from rvhd.isa.words import WORD
from rvhd.suggest.control import ControlFlow
from rvhd.suggest.liveness import Liveness


def make_absolute(flow: ControlFlow, liveness: Liveness) -> tuple[dict[int, Decoded], set[int]]:
    """The movable instructions, with `lui` for `auipc`; and the pins, with those that this adds.

    An `auipc` whose value serves more than one offset, or outlives it, stays where it is.
    """
    code, pins = {pc: flow.code[pc] for pc in sorted(flow.movable)}, set(flow.pins)
    for pc in [pc for pc, decoded in code.items() if decoded.instruction.mnemonic == "auipc"]:
        upper = code.pop(pc)
        place = _only_use(flow, liveness, pc)
        if place is None:
            pins.update((pc, pc + upper.size))
            continue
        user = code[place]
        offset = next(o.name for o in user.instruction.operands if o.kind == "immediate")
        address = pc + (upper.fields["imm20"] << 12) + user.fields[offset] & WORD
        high = address + 0x800 >> 12
        words = (
            flow.isa["lui"].encode(rd=upper.fields["rd"], imm20=high),
            user.instruction.encode(**user.fields | {offset: address - (high << 12)}),
        )
        code[pc], code[place] = filter(None, map(flow.isa.decode, words))
    return dict(sorted(code.items())), pins


def _only_use(flow: ControlFlow, liveness: Liveness, pc: int) -> int | None:
    """The one instruction that reads the result of the `auipc` at `pc`, as a base for an offset."""
    register, decoded = flow.code[pc].writes, flow.code[pc]
    while flow_of(decoded) == "next":
        earlier, pc = pc, pc + decoded.size
        if pc not in flow.movable or pc in flow.pins or flow.predecessors[pc] != [earlier]:
            return None
        decoded = flow.code[pc]
        if (decoded.reads | decoded.writes) & register:
            instruction, fields = decoded.instruction, decoded.fields
            has_offset = instruction.mnemonic in ("addi", "jalr") or shape_of(instruction).address
            is_base = has_offset and 1 << fields["rs1"] == register != 1 << fields.get("rs2", 0)
            later = (*flow.successors(pc), *flow.targets.get(pc, ()))
            is_last = decoded.writes & register or not any(
                liveness.before(to) & register for to in later
            )
            is_plain = decoded.size == 4 and not instruction.is_user_defined
            return pc if is_base and is_last and is_plain else None
    return None
