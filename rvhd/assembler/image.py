"""Turns linked sections into a `Program`: its segments, symbols and lines."""

from collections.abc import Sequence
from contextlib import suppress

from rvhd import program
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import split
from rvhd.assembler.layout import OutputSection
from rvhd.assembler.linker import Linker
from rvhd.assembler.source import Line
from rvhd.elf.format import PAGE
from rvhd.program import PlacedSection, Segment, SourceLine


def placed_sections(linker: Linker) -> list[PlacedSection]:
    """The sections in address order."""
    return [
        PlacedSection(o.name, o.kind, o.address, o.end - o.address, o.alignment)
        for o in sorted(linker.outputs, key=lambda output: output.address)
        if o.end > o.address
    ]


def segments_of(linker: Linker, sections: Sequence[PlacedSection]) -> list[Segment]:
    """Neighbouring sections make one segment, if both are code or neither is."""
    contents = {output.address: data for output, data in linker.contents.items() if data}
    segments: list[Segment] = []
    for _, kind, address, size, _ in sections:
        data, is_code = contents.get(address, b""), kind == "code"
        last = segments[-1] if segments else None
        if last and last.executable == is_code:
            stored_gap = address - last.address - (len(last.data) if data else last.size)
            if stored_gap < PAGE:
                data = last.data + bytes(stored_gap) + data if data else last.data
                segments[-1] = Segment(last.address, data, address + size - last.address, is_code)
                continue
        segments.append(Segment(address, data, size, is_code))
    return segments


def symbols_of(linker: Linker) -> list[program.Symbol]:
    symbols = []
    for obj in linker.objects:
        for name, symbol in obj.symbols.items():
            if not symbol.line or symbol.target or name.startswith(".L"):
                continue
            label, addend = (symbol, 0) if symbol.value is None else split(symbol.value)
            section = (label.target or label).section if label else None
            if section and section.kind == "dropped":
                continue
            # An alias has the kind and size of what it names, unless it was given its own.
            like = label if label and not addend else symbol
            kind = like.kind if symbol.kind == "label" else symbol.kind
            with suppress(Problem):  # a name that nothing uses may rest on an undefined one
                address = linker.evaluate(symbol) % (1 << 32)
                size = linker.evaluate(symbol.size or like.size) % (1 << 32)
                is_global = symbol.binding != "local"
                symbols.append(
                    program.Symbol(name, address, size, kind if section else "constant", is_global)
                )
    return symbols


def handwritten_code(linker: Linker) -> list[range]:
    written = (obj for obj in linker.objects if not obj.is_compiler_output)
    parts = (part for obj in written for part in obj.sections.values() if part.kind == "code")
    return [range(part.address, part.address + part.size) for part in parts]


def data_in(outputs: Sequence[OutputSection]) -> list[range]:
    """The bytes of each data directive, in address order."""
    spans = []
    for part in sorted((p for output in outputs for p in output.parts), key=lambda p: p.address):
        for index in part.data_lines:
            this_and_next = part.lines[index : index + 2]
            starts = [offset + part.growth[frag] for offset, frag, _ in this_and_next]
            start, end, *_ = *starts, part.size
            if start < end:
                spans.append(range(part.address + start, part.address + end))
    return spans


def statement_at(linker: Linker, address: int) -> Line:
    """The one that produced the bytes there."""
    starts = (
        (part.address + offset + part.growth[frag], line)
        for output in linker.outputs
        for part in output.parts
        for offset, frag, line in part.lines
    )
    return max((pair for pair in starts if pair[0] <= address), key=lambda pair: pair[0])[1]


def lines_of(outputs: Sequence[OutputSection]) -> list[SourceLine]:
    """Each run of bytes with the line that the user wrote for it, in address order."""
    lines: list[SourceLine] = []
    for part in sorted((p for output in outputs for p in output.parts), key=lambda p: p.address):
        base, growth = part.address, part.growth
        starts = [base + offset + growth[frag] for offset, frag, _ in part.lines]
        ends = [*starts[1:], base + part.size]
        last_file, last_number = None, 0
        for start, end, (_, _, line) in zip(starts, ends, part.lines, strict=False):
            if end <= start:
                continue
            written = line.written if line.caller else line
            file, number = written.file, written.number
            if number == last_number and file is last_file:
                lines[-1] = lines[-1]._replace(size=end - lines[-1].address)
                continue
            text = file.line(number).strip()
            lines.append(SourceLine(start, end - start, file.name, number, text))
            last_file, last_number = file, number
    return lines
