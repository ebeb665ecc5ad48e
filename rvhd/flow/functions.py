"""Finds where functions start, for programs with or without `.type` directives or symbols."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable

from rvhd.flow.code import Code
from rvhd.flow.shapes import shape_of
from rvhd.isa import Instruction, InstructionSet
from rvhd.program import Program

#: The instructions that a run has met, each with its address.
Executed = Iterable[tuple[int, Instruction | None]]


class Functions:
    """Tells which function an address lies in."""

    def __init__(
        self, program: Program, isa: InstructionSet, executed: Executed, called: Iterable[int] = ()
    ) -> None:
        self._names = function_starts(program, isa, executed, called)
        self.starts = list(self._names)

    def start_at(self, pc: int) -> int:
        return self.starts[bisect_right(self.starts, pc) - 1]

    def name_at(self, pc: int) -> str:
        return self._names[self.start_at(pc)]


def function_starts(
    program: Program, isa: InstructionSet, executed: Executed, called: Iterable[int] = ()
) -> dict[int, str]:
    """Distinct names by address, in order, from address 0 on.

    A function starts at a symbol typed as one. Outside those, it starts at the entry, at a global
    label, and wherever an executed call names its target or `called` has it.
    """
    typed = [symbol for symbol in program.symbols if symbol.kind == "function"]
    guessed = {
        program.entry,
        *called,
        *(s.address for s in program.symbols if s.is_global and s.kind == "label"),
    }
    code = Code.of(program.segments, isa)
    for pc, instruction in executed:
        if instruction and shape_of(instruction).flow in ("jump", "indirect"):
            target = code.callee(pc)
            if target is not None:
                guessed.add(target)
    starts = {symbol.address for symbol in typed}
    bodies = (range(s.address, s.address + s.size, isa.alignment) for s in typed)
    inside = {address for body in bodies for address in guessed.intersection(body)}
    starts |= guessed - inside

    names = {address: program.label_at(address) or f"{address:#010x}" for address in sorted(starts)}
    uses = Counter(names.values())
    distinct = {a: name if uses[name] == 1 else f"{name}@{a:#x}" for a, name in names.items()}
    return {0: "(no function)", **distinct}
