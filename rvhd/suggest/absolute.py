"""Replaces `auipc` by `lui`, which names the same address wherever the instruction is moved."""

from rvhd.flow import flow_of, shape_of
from rvhd.isa import Decoded
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD
from rvhd.suggest.control import ControlFlow
from rvhd.suggest.liveness import Liveness


def make_absolute(flow: ControlFlow, liveness: Liveness) -> tuple[dict[int, Decoded], set[int]]:
    """Return the movable instructions, with `lui` for `auipc`, and the pinned addresses.

    An `auipc` whose value serves more than one offset, or outlives it, is pinned where it is.
    """
    code = {pc: flow.code[pc] for pc in sorted(flow.movable)}
    pins = set(flow.pins)
    for pc in [pc for pc, decoded in code.items() if decoded.instruction.mnemonic == "auipc"]:
        upper = code.pop(pc)
        user_pc = _only_use(flow, liveness, pc)
        if user_pc is None:
            pins.update((pc, pc + upper.size))
            continue
        user = code[user_pc]
        offset = next(o.name for o in user.instruction.operands if o.kind == "immediate")
        address = (pc + (upper.fields["imm20"] << 12) + user.fields[offset]) & WORD
        high = (address + 0x800) >> 12
        words = (
            flow.isa["lui"].encode(rd=upper.fields["rd"], imm20=high),
            user.instruction.encode(**user.fields | {offset: address - (high << 12)}),
        )
        code[pc], code[user_pc] = filter(None, map(flow.isa.decode, words))
    return dict(sorted(code.items())), pins


def _only_use(flow: ControlFlow, liveness: Liveness, pc: int) -> int | None:
    """The one instruction that reads the result of the `auipc` at `pc`, as a base for an offset."""
    decoded = flow.code[pc]
    result = decoded.writes
    while flow_of(decoded) == "next":
        previous = pc
        pc += decoded.size
        if pc not in flow.movable or pc in flow.pins or flow.predecessors[pc] != [previous]:
            return None
        decoded = flow.code[pc]
        if (decoded.reads | decoded.writes) & result:
            later = (*flow.successors(pc), *flow.targets.get(pc, ()))
            is_last = decoded.writes & result or not any(liveness.before(a) & result for a in later)
            return pc if is_last and _adds_offset_to(decoded, result) else None
    return None


def _adds_offset_to(decoded: Decoded, register_bit: int) -> bool:
    """Whether it is a standard 32-bit instruction that uses the register only as its base."""
    instruction, fields = decoded.instruction, decoded.fields
    if decoded.size != BASE_SIZE or instruction.is_user_defined:
        return False
    if instruction.mnemonic not in ("addi", "jalr") and not shape_of(instruction).address:
        return False
    return 1 << fields["rs1"] == register_bit and 1 << fields.get("rs2", 0) != register_bit
