"""Finds floating-point instructions that a program can really reach.

Code and constants share sections, so this follows jumps, branches and calls from the entry point.
"""

from collections.abc import Sequence

from rvhd.flow import Code
from rvhd.isa import STANDARD_ISA
from rvhd.isa.absent import FLOAT_CSRS, FLOAT_OPCODES
from rvhd.isa.csrs import CSRS
from rvhd.isa.encoding import SYSTEM
from rvhd.isa.march import widened
from rvhd.isa.sizes import is_compressed, size_of
from rvhd.program import Segment, Symbol

#: Enough to get well into `main`. What lies beyond faults when it is executed.
MAX_WALK = 20_000


def absent_extension(segments: Sequence[Segment], entry: int, symbols: Sequence[Symbol]) -> str:
    """Describe the first one, if any. A program that reads `misa` is trusted to adapt."""
    seen = {s.address for s in symbols if s.name == "$d"}  # the assembler's mark for data in code
    pending = [(s.address, False) for s in symbols if s.name == "main"] + [(entry, False)]
    code = Code.of((s for s in segments if s.executable), widened(STANDARD_ISA))
    found = []
    for _ in range(MAX_WALK):
        if not pending:
            break
        pc, is_conditional = pending.pop()
        if pc in seen:
            continue
        seen.add(pc)
        word = code.fetch(pc) or 0
        if not word & 0xFFFF:
            continue
        csr = word >> 20 if word & 0x7F == SYSTEM and word & 0x3000 else None
        if csr == CSRS["misa"].number:
            return ""
        if not is_conditional and (_is_float(word) or csr in FLOAT_CSRS):
            found.append(f"floating-point instructions, as at {pc:#010x}")
        elif code.at(pc) is None:  # it may be a user's instruction
            pending.append((pc + size_of(word), is_conditional))
        else:
            is_conditional |= len(code.successors(pc)) > 1
            targets = *code.successors(pc), code.callee(pc)
            pending += [(to, is_conditional) for to in targets if to is not None]
    return found[0] if found else ""


def _is_float(word: int) -> bool:
    if is_compressed(word):  # in quadrants 0 and 2, every other funct3 is a load or store of theirs
        return word & 0x2001 == 0x2000
    return word & 0x7F in FLOAT_OPCODES
