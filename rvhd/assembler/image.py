"""Turns linked sections into a `Program`: its segments, symbols and lines."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from operator import itemgetter, lt, ne, or_, sub

from rvhd import program
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import split
from rvhd.assembler.layout import OutputSection
from rvhd.assembler.linker import Linker
from rvhd.assembler.source import Line, SourceFile
from rvhd.elf.format import PAGE
from rvhd.program import LineTable, PlacedSection, Segment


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
        data = contents.get(address, b"")
        is_code = kind == "code"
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
            start, *following = part.line_addresses(slice(index, index + 2))
            end = following[0] if following else part.address + part.size
            if start < end:
                spans.append(range(start, end))
    return spans


def statement_at(linker: Linker, address: int) -> Line:
    """The statement that produced the bytes at an address."""
    starts = (
        (start, part.lines, index)
        for output in linker.outputs
        for part in output.parts
        for index, start in enumerate(part.line_addresses())
    )
    _, lines, index = max((each for each in starts if each[0] <= address), key=itemgetter(0))
    return lines[index]


def lines_of(outputs: Sequence[OutputSection]) -> LineTable:
    """Each run of bytes with the line that the user wrote for it, in address order."""
    table = LineTable()
    for part in sorted((p for output in outputs for p in output.parts), key=lambda p: p.address):
        starts = part.line_addresses()
        end = part.address + part.size
        # This works a column at a time, since a loop over a million statements takes seconds.
        has_bytes = bytes(map(lt, starts, [*starts[1:], end]))
        files = list(compress(part.lines.files, has_bytes))
        numbers = list(compress(part.lines.numbers, has_bytes))
        is_new = b"\1" + bytes(map(or_, map(ne, numbers[1:], numbers), map(ne, files[1:], files)))
        starts = list(compress(compress(starts, has_bytes), is_new))
        table.addresses.extend(starts)
        table.sizes.extend(map(sub, [*starts[1:], end], starts))
        table.files += [file.name for file in compress(files, is_new)]
        table.numbers.extend(compress(numbers, is_new))
        table.texts += map(SourceFile.line, compress(files, is_new), compress(numbers, is_new))
    return table
