"""Decides, once and from the whole program, which tool it was written for.

The signs count in this order: Venus's calls; what only GNU as takes; what only course tools have;
what RARS lacks. A program with none of them is RARS's.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import NamedTuple

from rvhd.assembler.choice import COURSE_MARKS, Choice, Mark
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.entry import labelled_entry, returns_from
from rvhd.assembler.expressions import Relocation, Symbol, split
from rvhd.assembler.host_calls import SERVED, HostCalls
from rvhd.assembler.image import statement_at
from rvhd.assembler.linker import Linker
from rvhd.assembler.sections import Section
from rvhd.dialects import GNU, RARS, RIPES, VENUS, Dialect, MemoryMap
from rvhd.flow import RA_BIT, Code, shape_of, values
from rvhd.isa import STANDARD_ISA, Decoded
from rvhd.isa.encoding import AUIPC, BRANCH, JAL, LOAD, LUI, OP, OP_IMM, OPERANDS, STORE, SYSTEM
from rvhd.isa.registers import GP, RA
from rvhd.isa.sizes import placed_words, words_of
from rvhd.program import SectionKind, Segment

#: Ripes prints a float and counts cycles with these. RARS would need a float register, or sound.
_RIPES_CALLS = {2, 31}
#: Linux's own numbers, from past those of RARS's console, time and chance.
_LINUX_CALLS = range(45, 471)
#: The four custom opcodes, and that of the atomic instructions.
_OPCODES_UNLIKE_RARS = {0x0B, 0x2B, 0x5B, 0x7B, 0x2F}
_MACHINE_LEVEL = 3
_BEFORE_SEMIHOSTING = STANDARD_ISA["slli"].encode(rd=0, rs1=0, shamt=0x1F)
_RS1_BITS = OPERANDS["rs1"].mask
_RS2_BITS = OPERANDS["rs2"].mask
_RA_IN_RS1 = OPERANDS["rs1"].insert(RA)
_RA_IN_RS2 = OPERANDS["rs2"].insert(RA)
_JUPITER_READS = 5
_UART_REGISTERS = 8
_UART_STATUS = 5
#: A loop that prints has no more instructions than this on each side of its store.
_SENDING_LOOP = 6
_BY_SYNTAX = "by its syntax"
_BY_CALLS = "by its host calls"
_BY_ADDRESSES = "by the addresses that it uses"


class Linked(NamedTuple):
    """The program as one reading has linked it."""

    linker: Linker
    shared: Mapping[str, Symbol]
    segments: Sequence[Segment]
    code: Code
    calls: HostCalls


def recognise(marks: Set[Mark], linked: Linked | None, is_for_board: bool) -> Choice:
    """Nothing is linked if the source has too many errors."""
    calls = linked.calls if linked else HostCalls()
    settled = "gnu" not in marks
    if calls.is_venus:
        return Choice(VENUS, _BY_CALLS, settled=settled)
    if "gnu" in marks and not marks & COURSE_MARKS:
        return Choice(GNU, _BY_SYNTAX, settled=True)
    if "venus" in marks and "rars" not in marks and not calls.sites:
        return Choice(VENUS, _BY_SYNTAX, settled=settled)

    words = set(_words(linked)) if linked else set()
    addresses = None if is_for_board or not linked else _by_addresses(linked, words)
    if linked and addresses and not marks & COURSE_MARKS and _sends_text(linked):
        return Choice(GNU, _BY_ADDRESSES)
    if marks & COURSE_MARKS or calls.has_course_calls:
        reason = _BY_CALLS if calls.has_course_calls else _BY_SYNTAX
        likes_ripes = "ripes" in marks or addresses is RIPES or calls.numbers & _RIPES_CALLS
        if likes_ripes and "rars" not in marks:
            return _serving(calls, (RIPES, RARS), reason, settled)
        return _serving(calls, (RARS, RIPES) if marks & COURSE_MARKS else (RARS,), reason, settled)
    if addresses is GNU:
        return Choice(GNU, _BY_ADDRESSES)
    if addresses:
        return _serving(calls, (addresses, RARS), _BY_ADDRESSES, settled=False)
    if is_for_board:
        return Choice(GNU, "by its system")
    if "unlike rars" in marks:
        return Choice(GNU, _BY_SYNTAX)
    if any(number in _LINUX_CALLS and not _has(RARS, number) for number in calls.numbers):
        return Choice(GNU, _BY_CALLS)
    if any(map(_is_unlike_rars, words)):
        return Choice(GNU, "by its instructions")
    if linked and _starts_as_gnu(linked):
        return Choice(GNU, "by its entry point")
    return _serving(calls, (RARS,), "with no sign of another tool", settled=False)


def memory_of(dialect: Dialect, linked: Linked | None) -> MemoryMap:
    """Code stays where listings and traces usually show it, unless the program could tell."""
    memory, usual = dialect.memory, GNU.memory.code
    if dialect is not GNU and linked and linked.calls.sites:
        is_data_there = any(usual in area for area in memory.ram)
        if is_data_there or _handles_code_addresses(linked, memory.code):
            return memory
    return memory._replace(code=usual)


def _handles_code_addresses(linked: Linked, spelt_out: int) -> bool:
    """Other than to call, to return, or to keep ra on the stack meanwhile."""
    code, isa = linked.code, linked.code.isa
    segments = [segment for segment in linked.segments if segment.executable]

    def is_code(address: int) -> bool:
        return any(0 <= address - segment.address <= segment.size for segment in segments)

    outputs = linked.linker.outputs
    data = (part for output in outputs if output.kind != "code" for part in output.parts)
    if "code" in _kinds_named_in(data):
        return True
    uppers = spelt_out, GNU.memory.code
    for pc, word in (p for s in segments for p in placed_words(s.data, s.address, isa.alignment)):
        decoded = _may_handle_code(isa.expand(word), uppers) and isa.decode(word)
        if not decoded:
            continue
        mnemonic = decoded.instruction.mnemonic
        if mnemonic == "lui":
            tells = decoded.fields["imm20"] << 12 in uppers
        elif mnemonic == "auipc" and (lower := code.at(pc + decoded.size)):
            known = values.after({}, decoded, pc)
            made = values.address_of(known, lower) or values.after(known, lower, pc).get(
                decoded.fields["rd"]
            )
            tells = lower.instruction.mnemonic != "jalr" and (not made or is_code(made.offset))
        elif mnemonic in ("jal", "jalr"):
            tells = bool(decoded.writes & ~RA_BIT)
        else:
            tells = bool(decoded.reads & RA_BIT) and mnemonic != "sw"
        if tells:
            return True
    return False


def _may_handle_code(word: int, uppers: Container[int]) -> bool:
    """A quick look at the commonest opcodes, which spares decoding most of a large program."""
    opcode = word & 0x7F
    if opcode == LUI:
        return word & ~0xFFF in uppers
    if opcode in (OP_IMM, LOAD):
        return word & _RS1_BITS == _RA_IN_RS1
    if opcode in (OP, STORE, BRANCH):
        return word & _RS1_BITS == _RA_IN_RS1 or word & _RS2_BITS == _RA_IN_RS2
    return True


def refuse_jupiter(linked: Linked) -> None:
    """Jupiter, which starts at `__start`, has Venus's numbers but for one."""
    if not linked.calls.is_venus or "__start" not in linked.shared:
        return
    message = (
        "tools mean two things by call 5, and '__start' is a sign of Jupiter\n"
        "Jupiter: read an integer; rvhd does that with 5 in a7, as RARS does\n"
        "--dialect venus: convert the string at a1"
    )
    for address, number in linked.calls.sites.items():
        if number == _JUPITER_READS:
            line = statement_at(linked.linker, address)
            linked.linker.context.diagnostics.add(line, Problem(message))
            return


def _has(dialect: Dialect, call: int) -> bool:
    return call in (dialect.calls.numbers or ())


def _serving(calls: HostCalls, likely: Sequence[Dialect], reason: str, settled: bool) -> Choice:
    """The first of the likely dialects that has every call, or else GNU's, which has them all."""
    needed = calls.numbers & SERVED
    for dialect in () if calls.with_folder else likely:
        if all(_has(dialect, number) for number in needed):
            return Choice(dialect, reason if dialect is likely[0] else _BY_CALLS, settled=settled)
    return Choice(GNU, _BY_CALLS)


def _words(linked: Linked) -> Iterator[int]:
    isa = linked.code.isa
    for segment in linked.segments:
        if segment.executable:
            words = words_of(segment.data, isa.alignment)
            yield from map(isa.expand, words) if isa.compressed else words


def _is_unlike_rars(word: int) -> bool:
    """It is a custom or an atomic instruction, one of machine mode, or part of semihosting."""
    if word & 0x7F == SYSTEM:
        return word >> 28 & 3 == _MACHINE_LEVEL
    return word & 0x7F in _OPCODES_UNLIKE_RARS or word == _BEFORE_SEMIHOSTING


def _starts_as_gnu(linked: Linked) -> bool:
    """At `_start`, or in a function. RARS has nothing for the first function to return to."""
    linker, shared = linked.linker, linked.shared
    if "_start" in shared or "__start" in shared:
        return True
    if any(obj.is_defined("tohost") for obj in linker.objects):
        return True
    first = labelled_entry(linker, shared, ())
    if first is None:
        return False
    start, address = labelled_entry(linker, shared, ("_start",)), linker.evaluate(first)
    if start and start.section and start.name == "_start" and linker.evaluate(start) == address:
        return True
    return returns_from(linked.code, linked.calls, address)


def _by_addresses(linked: Linked, words: set[int]) -> Dialect | None:
    """Exercises often spell out where their data lies, or go through gp.

    Ripes has its data at 0x10000000. There RARS has only spare memory, which programs draw in, and
    QEMU's `virt` board has its UART.
    """
    base = RIPES.memory.data
    uppers = {word & ~0xFFF for word in words if word & 0x7F == LUI}
    named = {upper for upper in uppers if base <= upper <= RARS.memory.heap}
    if named != {base}:
        return RARS if named or _relies_on_gp(words) else None
    uses = list(_uses_of(base, linked))
    if _drives_uart(uses):
        return GNU
    outputs = linked.linker.outputs
    if all(output.kind == "code" or output.end == output.address for output in outputs):
        return RARS
    accesses = (shape_of(d.instruction) for d in uses if shape_of(d.instruction).address)
    first = next(accesses, None)
    code = (part for output in outputs if output.kind == "code" for part in output.parts)
    names_its_data = _kinds_named_in(code) - {"code"}
    return RIPES if (first and first.is_load) or not names_its_data else RARS


def _uses_of(address: int, linked: Linked) -> Iterator[Decoded]:
    """In the order of the code, the instructions that read this address or a sum with it."""
    holders, setters = 0, {STANDARD_ISA["lui"].encode(rd=n, imm20=address >> 12) for n in range(32)}
    for word in _words(linked):
        if not (holders or word in setters) or not (decoded := STANDARD_ISA.decode(word)):
            continue
        mnemonic, reads_it = decoded.instruction.mnemonic, decoded.reads & holders
        if reads_it:
            yield decoded
        holders &= ~decoded.writes
        if word in setters or (reads_it and mnemonic in ("add", "addi")):
            holders |= decoded.writes


def _drives_uart(uses: Sequence[Decoded]) -> bool:
    """They store a byte at the address, and touch nothing but a UART's eight bytes."""
    sends = False
    for decoded in uses:
        mnemonic = decoded.instruction.mnemonic
        place = values.address_of(dict.fromkeys(range(32), values.ZERO), decoded)
        if mnemonic not in ("sb", "lb", "lbu") or not place or place.offset >= _UART_REGISTERS:
            return False
        sends |= mnemonic == "sb" and place.offset == 0
    return sends


def _sends_text(linked: Linked) -> bool:
    """A short loop copies bytes to the UART's address, which makes no sense for memory.

    It may store words, as the test benches of many cores expect.
    """
    uses = set()
    for decoded in _uses_of(RIPES.memory.data, linked):
        place = values.address_of(dict.fromkeys(range(32), values.ZERO), decoded)
        register = _UART_STATUS if shape_of(decoded.instruction).is_load else 0
        if not place or place.offset != register:
            return False
        uses.add(decoded.word)
    words = list(_words(linked)) if uses else []

    def first_few(indexes: range) -> list[Decoded]:
        instructions = filter(None, (STANDARD_ISA.decode(words[index]) for index in indexes))
        return list(islice(instructions, _SENDING_LOOP))

    for index, word in enumerate(words):
        if word in uses and (store := STANDARD_ISA.decode(word)) and "rs2" in store.fields:
            before, after = first_few(range(index - 1, -1, -1)), first_few(range(index, len(words)))
            bytes_read = (d for d in before if d.instruction.mnemonic in ("lb", "lbu"))
            is_byte = any(load.fields["rd"] == store.fields["rs2"] for load in bytes_read)
            if is_byte and any(map(_jumps_back, after)):
                return True
    return False


def _jumps_back(decoded: Decoded) -> bool:
    distance = shape_of(decoded.instruction).distance
    return bool(distance and decoded.fields[distance] < 0 and not decoded.writes)


def _kinds_named_in(sections: Iterable[Section]) -> set[SectionKind]:
    """Those of the sections whose labels these use."""
    kinds = set()
    for fixup in (fixup for section in sections for fixup in section.fixups):
        value = fixup.expression
        label = split(value.argument if isinstance(value, Relocation) else value)[0]
        if section := label and (label.target or label).section:
            kinds.add(section.kind)
    return kinds


def _relies_on_gp(words: set[int]) -> bool:
    """The code takes an address from gp, and never sets it."""

    def names_gp(operand: str, *opcodes: int) -> bool:
        mask, gp = OPERANDS[operand].mask, OPERANDS[operand].insert(GP)
        return any(word & mask == gp and word & 0x7F in opcodes for word in words)

    is_set = names_gp("rd", LOAD, OP, OP_IMM, LUI, AUIPC, JAL)
    return not is_set and names_gp("rs1", LOAD, STORE, OP_IMM)
