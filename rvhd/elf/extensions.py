"""Find compressed or floating-point instructions that a program can really reach.

Code and constants share sections, so this follows jumps, branches and calls from the entry point.
"""

from collections.abc import Sequence

from rvhd.isa import STANDARD_ISA
from rvhd.isa.csrs import CSRS
from rvhd.isa.encoding import AUIPC, SYSTEM
from rvhd.program import Segment, Symbol

#: Enough to get well into `main`. What lies beyond faults when it is executed.
MAX_WALK = 20_000
_FLOAT_OPCODES = {0x07, 0x27, 0x43, 0x47, 0x4B, 0x4F, 0x53}
_FLOAT_CSRS = {1, 2, 3}
_LINK_REGISTERS = {1, 5}


def absent_extension(segments: Sequence[Segment], entry: int, symbols: Sequence[Symbol]) -> str:
    """What and where, or nothing. A program that reads `misa` is trusted to adapt."""
    seen = {s.address for s in symbols if s.name == "$d"}  # the assembler's mark for data in code
    pending = [s.address for s in symbols if s.name == "main"] + [entry]
    found = []
    for _ in range(MAX_WALK):
        if not pending:
            break
        pc = pending.pop()
        if pc in seen:
            continue
        seen.add(pc)
        word = _word_at(segments, pc)
        if not word & 0xFFFF:
            continue
        csr = word >> 20 if word & 0x7F == SYSTEM and word & 0x3000 else None
        if csr == CSRS["misa"].number:
            return ""
        if word & 3 != 3:
            found.append(f"compressed instructions (the C extension), as at {pc:#010x}")
        elif word & 0x7F in _FLOAT_OPCODES or csr in _FLOAT_CSRS:
            found.append(f"floating-point instructions, as at {pc:#010x}")
        else:
            pending += _successors(pc, word, _word_at(segments, pc - 4))
    return found[0] if found else ""


def _word_at(segments: Sequence[Segment], address: int) -> int:
    for segment in segments:
        offset = address - segment.address
        if segment.executable and 0 <= offset < len(segment.data):
            return int.from_bytes(segment.data[offset : offset + 4], "little")
    return 0


def _successors(pc: int, word: int, previous: int) -> list[int]:
    instruction = STANDARD_ISA.find(word)
    if instruction is None:
        return [pc + 4]
    fields = instruction.fields(word)
    if "near" in fields:
        return [pc + fields["near"], pc + 4]
    if instruction.mnemonic not in ("jal", "jalr", "mret"):
        return [pc + 4]
    returns_to = [pc + 4] if fields.get("rd") in _LINK_REGISTERS else []
    if instruction.mnemonic == "jal":
        return [*returns_to, pc + fields["far"]]
    if instruction.mnemonic == "jalr" and previous & 0xFFF == fields["rs1"] << 7 | AUIPC:
        return [*returns_to, (pc - 4 + (previous & ~0xFFF) + fields["imm12"]) & 0xFFFFFFFF]
    return returns_to
