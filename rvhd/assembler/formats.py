"""The text image as raw bytes or hexadecimal words, and the listing."""

import re
from array import array
from collections.abc import Iterator
from pathlib import Path

from rvhd.assembler import limits
from rvhd.assembler.disassembler import disassemble_word
from rvhd.assembler.layout import TEXT_ADDRESS
from rvhd.assembler.source import read_bytes, read_source
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.march import ALL_EXTENSIONS, widened
from rvhd.isa.sizes import placed_words, whole_instructions, word_text
from rvhd.program import Program, Segment, SourceLine

_DATA_SHOWN = 8


def text_image(program: Program) -> bytes:
    """The code, from its lowest address to its highest."""
    code = sorted(segment for segment in program.segments if segment.executable)
    if code and code[-1].address - code[0].address > limits.IMAGE_BYTES:
        raise RvhdError(f"{program.name}: its code lies too far apart for one flat image")
    image = bytearray()
    for segment in code:
        image += bytes(segment.address - code[0].address - len(image)) + segment.data
    return bytes(image)


def hex_image(program: Program) -> bytes:
    """One 32-bit word a line, as Verilog's `$readmemh` reads them."""
    image = text_image(program)
    words = array("I", image + bytes(-len(image) % 4))
    words.byteswap()  # the most significant byte is written first
    return (words.tobytes().hex("\n", 4) + "\n").encode() if image else b""


def listing(program: Program, isa: InstructionSet = STANDARD_ISA) -> Iterator[str]:
    """Each address with its contents, what they decode to and their source line; then symbols."""
    isa = widened(isa, program.march)
    labels: dict[int, list[str]] = {}
    for symbol in program.symbols:
        if symbol.kind != "constant":
            labels.setdefault(symbol.address, []).append(symbol.name)
    segments = iter(program.segments)
    segment = Segment(0, b"", 0)
    file = ""
    for line in sorted([*program.lines, *program.read_data_lines()]):
        while line.address >= segment.address + segment.size:
            segment = next(segments)
        if line.file != file:
            file = line.file
            yield f"{file}:"
        yield from (f"{line.address:08x} <{name}>:" for name in labels.pop(line.address, ()))
        source = f"{line.number:5}  {line.text.expandtabs(4)}"
        for address, contents in _rows(program, isa, segment, line):
            yield f"{address:08x}  {contents:<42}{source}".rstrip()
            source = ""
    yield ""
    yield "Symbols:"
    for name, address, size, kind, is_global in sorted(program.symbols, key=lambda s: s.address):
        yield f"{address:08x}  {size:8}  {kind:<8}  {'global' if is_global else 'local':<6}  {name}"


def _rows(
    program: Program, isa: InstructionSet, segment: Segment, line: SourceLine
) -> Iterator[tuple[int, str]]:
    start = line.address - segment.address
    is_code = segment.executable and line.address % isa.alignment == 0
    code = memoryview(segment.data)[start : start + line.size]
    if is_code and len(whole_instructions(code, isa.alignment)) == line.size:
        for pc, word in placed_words(code, line.address, isa.alignment):
            text = disassemble_word(word, pc, isa, program)
            yield pc, f"{word_text(word, isa.alignment):<8}  {text}"
    else:
        shown = min(line.size, _DATA_SHOWN)
        data = segment.data[start : start + shown].ljust(shown, b"\0")
        yield line.address, data.hex(" ") + (f" ... {line.size} bytes" if line.size > shown else "")


def read_image(path: Path) -> Program:
    """A `.bin` or `.hex` file as a program at the usual address."""
    data: bytes | bytearray
    if path.suffix.lower() == ".bin":
        data = read_bytes(path, limits.IMAGE_BYTES)
    else:
        data = bytearray()
        for number, line in enumerate(read_source(path).text.split("\n"), 1):
            for word in re.split("//|#", line)[0].split():
                if not re.fullmatch(r"(0[xX])?[0-9a-fA-F]{8}", word):
                    raise RvhdError(f"{path}:{number}: expected words of eight hexadecimal digits")
                data += int(word, 16).to_bytes(4, "little")
    code = Segment(TEXT_ADDRESS, bytes(data), len(data), True)
    return Program(str(path), [code], TEXT_ADDRESS, march=ALL_EXTENSIONS - {"c"})
