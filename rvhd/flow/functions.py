"""Finds where functions start, for programs with or without `.type` directives or symbols."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable

from rvhd.flow.shapes import direct_target, flow_of, shape_of
from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.program import Program

#: The instructions that a run has met, each with its address.
Executed = Iterable[tuple[int, Instruction | None]]


class Functions:
    """Tells which function an address lies in."""

    def __init__(self, program: Program, isa: InstructionSet, executed: Executed) -> None:
        self._names = function_starts(program, isa, executed)
        self._starts = list(self._names)

    def start_at(self, pc: int) -> int:
        return self._starts[bisect_right(self._starts, pc) - 1]

    def name_at(self, pc: int) -> str:
        return self._names[self.start_at(pc)]


def function_starts(program: Program, isa: InstructionSet, executed: Executed) -> dict[int, str]:
    """Distinct names by address, in order, from address 0 on.

    A function starts at a symbol typed as one. Outside those, it starts at the entry, at a global
    label, and wherever an executed call names its target.
    """
    typed = [symbol for symbol in program.symbols if symbol.kind == "function"]
    guessed = {
        program.entry,
        *(s.address for s in program.symbols if s.is_global and s.kind == "label"),
    }
    for pc, instruction in executed:
        if instruction and shape_of(instruction).flow in ("jump", "indirect"):
            target = call_target(program, isa, pc)
            guessed.update(() if target is None else (target,))
    starts = {symbol.address for symbol in typed}
    inside = {
        a for s in typed for a in guessed.intersection(range(s.address, s.address + s.size, 4))
    }
    starts |= guessed - inside

    names = {address: program.label_at(address) or f"{address:#010x}" for address in sorted(starts)}
    uses = Counter(names.values())
    distinct = {a: name if uses[name] == 1 else f"{name}@{a:#x}" for a, name in names.items()}
    return {0: "(no function)", **distinct}


def call_target(program: Program, isa: InstructionSet, pc: int) -> int | None:
    """Where a `jal`, or the `auipc` and `jalr` of a `call`, leads."""
    call = decode_at(program, isa, pc)
    return known_target(program, isa, pc) if call and flow_of(call) == "call" else None


def known_target(program: Program, isa: InstructionSet, pc: int) -> int | None:
    """Where a branch or jump leads, if the code says: by itself, or with an `auipc` before it."""
    call = decode_at(program, isa, pc)
    if call is None:
        return None
    before = (
        decode_at(program, isa, pc - 4) if shape_of(call.instruction).flow == "indirect" else None
    )
    if before and before.instruction.mnemonic == "auipc" and before.writes == call.reads != 0:
        return (pc - 4 + (before.fields["imm20"] << 12) + call.fields.get("imm12", 0)) & 0xFFFFFFFF
    return direct_target(call, pc)


def decode_at(program: Program, isa: InstructionSet, pc: int) -> Decoded | None:
    for address, data, *_ in program.segments:
        if address <= pc <= address + len(data) - 4:
            return isa.decode(int.from_bytes(data[pc - address : pc - address + 4], "little"))
    return None
