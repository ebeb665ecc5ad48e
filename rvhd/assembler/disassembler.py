"""Machine code back to text, from each instruction's declared syntax.

The text always assembles to the same bytes: instructions are shown as they are, never as
pseudo-instructions, and a word that no spelling would give back is shown as `.word`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise

from rvhd.assembler.csr_names import CSR_NAMES
from rvhd.flow import instructions_in
from rvhd.isa import REGISTER_NAMES, STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.compression import Compressed
from rvhd.isa.encoding import BRANCH, OPERANDS, ORDERINGS
from rvhd.isa.march import DEFAULT_MARCH, needed_by, wholes, widened
from rvhd.isa.sizes import BASE_SIZE, is_compressed, placed_words, size_of, word_text
from rvhd.program import Program, Segment, Symbol

_MAX_STORED_ZEROS = 16 << 20
_ROW = re.compile(rb"(?:\0{8})++|.{1,8}", re.DOTALL)

#: Gives the text for a jump to the second address from the first.
NameTarget = Callable[[int, int], str]


def disassemble_word(
    word: int, pc: int, isa: InstructionSet = STANDARD_ISA, program: Program | None = None
) -> str:
    """One instruction. Its target is named after `program`'s labels, or else as `.+8`."""

    def name_target(pc: int, target: int) -> str:
        return (program and program.label_at(target)) or _relative(pc, target)

    return _text(word, pc, isa, name_target)


def _relative(pc: int, target: int) -> str:
    return f".{target - pc:+}"


@cache
def _template(declared: Instruction | Compressed) -> str:
    """A format string with a field for each operand. The `sp` of `c.lwsp` is no operand."""
    operands = re.sub(r"\b(?!sp\b)\w+", r"{\g<0>}", declared.syntax)
    return f"{declared.mnemonic} {operands}".rstrip()


def _text(word: int, pc: int, isa: InstructionSet, name_target: NameTarget) -> str:
    instruction = isa.find(word)
    short = isa.find_compressed(word)
    if instruction is None:
        return "c.unimp" if isa.compressed and not word else _as_data(word, isa)
    if short:
        operands = tuple(short.operands.values())
        fields = short.fields(word)
    else:
        operands = instruction.operands
        fields = instruction.fields(word)
    texts = {}
    for operand in operands:
        value = fields[operand.name]
        if operand.kind == "register":
            text = REGISTER_NAMES[value]
        elif operand.kind == "target":
            text = name_target(pc, pc + value)
        elif operand.kind == "csr":
            text = CSR_NAMES.get(value) or hex(value)
        elif operand.kind == "ordering":
            text = "".join(c for bit, c in enumerate("iorw") if value & 8 >> bit)
        elif operand.name == "imm20" or instruction.mnemonic == "lui":
            text = hex(value & 0xFFFFF)
        else:
            text = str(value)
        texts[operand.name] = text
    if instruction.is_atomic:
        for ending, bits in ORDERINGS.items():
            if instruction.encode(**fields) | bits == word:
                return _template(instruction).replace(" ", f"{ending} ", 1).format(**texts)
    if not all(texts.values()) or not (short or instruction.encode(**fields) == word):
        return _as_data(word, isa)
    return _template(short or instruction).format(**texts)


def _as_data(word: int, isa: InstructionSet) -> str:
    directive = ".word" if size_of(word, isa.alignment) == BASE_SIZE else ".half"
    return f"{directive} 0x{word_text(word, isa.alignment)}"


def disassemble(program: Program, isa: InstructionSet = STANDARD_ISA) -> Iterator[str]:
    """The lines of a source file that gives the program's bytes at the program's addresses."""
    from rvhd.assembler.layout import TEXT_ADDRESS, first_data_page

    segments = sorted(program.segments, key=lambda s: (not s.executable, s.address))
    isa = widened(isa, program.march)
    labels = _labels(program, isa)
    yield "    .option norelax"
    if added := wholes(needed_by(instructions_in(program, isa)) - DEFAULT_MARCH):
        yield "    .option arch, " + ", ".join(f"+{name}" for name in added)
    yield "    .globl _start"
    usual = {True: TEXT_ADDRESS, False: first_data_page(TEXT_ADDRESS)}
    for segment in segments:
        is_usual = usual.pop(segment.executable, None) == segment.address
        if is_usual and segment.executable:
            usual[False] = first_data_page(segment.address + segment.size)
        origin = "" if is_usual else f" {segment.address:#x}"
        yield ""
        if segment.executable:
            yield f"    .text{origin}"
            yield from _code(segment, labels, program.symbols, isa)
        else:
            yield f"    .data{origin}"
            yield from _data(segment, segment.address, labels, is_usual)


def _labels(program: Program, isa: InstructionSet) -> dict[int, list[str]]:
    """Valid and distinct names for the symbols, and for the targets that have none."""
    labels: dict[int, list[str]] = {}
    taken = {"_start", "."}
    for symbol in sorted(program.symbols, key=lambda s: (not s.is_global, s.kind != "function")):
        if symbol.kind == "constant" or symbol.name == "_start" or symbol.name[:1] in ("$", ""):
            continue
        name = re.sub(r"[^\w.$]|^(?=\d|\.L|\.(text|data|bss)$)", "_", symbol.name, flags=re.ASCII)
        if name in taken:
            name += f".{symbol.address:x}"
        if name not in taken:
            taken.add(name)
            labels.setdefault(symbol.address, []).append(name)
    labels.setdefault(program.entry, []).append("_start")
    for segment in program.segments:
        if not segment.executable:
            continue
        starts = _starts(segment, program.symbols, isa)
        for pc, word in _words(segment, program.symbols, isa):
            decoded = isa.decode(word)
            for operand in decoded.instruction.operands if decoded else ():
                if decoded and operand.kind == "target":
                    target = pc + decoded.fields[operand.name]
                    if target in starts:
                        labels.setdefault(target, [f".L{target:x}"])
    return labels


def _words(
    segment: Segment, symbols: Sequence[Symbol], isa: InstructionSet
) -> Iterator[tuple[int, int]]:
    """Yield each address and word. Data can put compressed code out of step, so symbols resync."""
    end = segment.address + len(segment.data)
    inner = (s.address for s in symbols if segment.address < s.address < end)
    starts = sorted({address for address in inner if address % isa.alignment == 0})
    for start, stop in pairwise([segment.address, *(starts if isa.compressed else ()), end]):
        code = segment.data[start - segment.address : stop - segment.address]
        yield from placed_words(code, start, isa.alignment)


def _starts(segment: Segment, symbols: Sequence[Symbol], isa: InstructionSet) -> Container[int]:
    """The addresses of `_words`."""
    if isa.compressed:
        return {pc for pc, _ in _words(segment, symbols, isa)}
    return range(segment.address, segment.address + len(segment.data) - BASE_SIZE + 1, BASE_SIZE)


def _code(
    segment: Segment,
    labels: Mapping[int, list[str]],
    symbols: Sequence[Symbol],
    isa: InstructionSet,
) -> Iterator[str]:
    def name_target(word: int, pc: int, target: int) -> str:
        # To a label near the edge of its reach, a branch may come out in its long form.
        short = isa.find_compressed(word)
        reach = (short.operands["offset"] if short else OPERANDS["near"]).values.stop
        is_edge = (short or word & 0x7F == BRANCH) and target - pc >= reach // 2
        if is_edge or target not in starts:
            return _relative(pc, target)
        return labels[target][0]

    starts = _starts(segment, symbols, isa)
    functions = {s.address for s in symbols if s.kind == "function"}
    objects = (s for s in symbols if s.kind == "object")
    object_ends = {s.address + -s.address % isa.alignment: s.address + s.size for s in objects}
    data_end = 0
    end = segment.address
    is_compressing = None
    for pc, word in _words(segment, symbols, isa):
        if pc > end:  # the first half of what would be an instruction
            size = pc - segment.address
            before = segment._replace(data=segment.data[:size], size=size)
            yield from _data(before, end, labels, is_usual=False)
        data_end = 0 if pc in functions else object_ends.get(pc, data_end)
        if pc < data_end:
            text = _as_data(word, isa)
        else:
            text = _text(word, pc, isa, partial(name_target, word))
        wanted = _needs_compression(word) if isa.compressed and text[0] != "." else None
        if wanted not in (None, is_compressing):
            is_compressing = wanted
            yield "    .option rvc" if is_compressing else "    .option norvc"
        for name in labels.get(pc, ()):
            if pc in functions:
                yield f"    .type {name}, @function"
            yield f"{name}:"
        yield f"    {text:<35} # {pc:8x}: {word_text(word, isa.alignment)}"
        end = pc + size_of(word, isa.alignment)
    yield from _data(segment, end, labels, is_usual=False)


def _needs_compression(word: int) -> bool | None:
    """Whether C must be on or off for its text to give this word. None if either will do."""
    from rvhd.assembler.compressed import may_be_shortened

    if is_compressed(word):
        return True
    return False if may_be_shortened(word) else None


def _data(
    segment: Segment, start: int, labels: Mapping[int, list[str]], is_usual: bool
) -> Iterator[str]:
    stored_end = segment.address + len(segment.data)
    end = segment.address + segment.size
    stops = {address for address in labels if start <= address < end} | {start, stored_end, end}
    for address, stop in pairwise(sorted(stops)):
        # GNU as takes no address after .bss, so elsewhere the zeros stay in .data if they can.
        if address == stored_end and (is_usual or end - address > _MAX_STORED_ZEROS):
            yield "    .bss" if is_usual else f"    .bss {address:#x}"
        yield from (f"{name}:" for name in labels.get(address, ()))
        data = segment.data[address - segment.address : stop - segment.address]
        if not data:
            yield f"    {f'.zero {stop - address}':<52} # {address:8x}"
        for row in _ROW.finditer(data):
            if any(row[0]):
                text = ".byte " + ", ".join(f"{byte:#04x}" for byte in row[0])
                shown = ": " + "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row[0])
            else:
                text = f".zero {len(row[0])}"
                shown = ""
            yield f"    {text:<52} # {address + row.start():8x}{shown}"
