"""Finds the functions of a linked program that nothing leads to, so that an export can drop them.

The program is cut into pieces at its symbols. Code leads to wherever it jumps, runs on, or computes
an address; any word of data that is an address leads there too. That errs only towards keeping a
function.
"""

from bisect import bisect_right
from collections.abc import Iterator

from rvhd.flow import Code, falls_through, values
from rvhd.isa import InstructionSet
from rvhd.isa.march import widened
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import Program, Segment


def unreachable_functions(program: Program, isa: InstructionSet) -> list[str]:
    """Code that lies outside every function counts as reached."""
    code = Code.of(program.segments, widened(isa, program.march))
    functions = {
        symbol.name: range(symbol.address, symbol.address + symbol.size)
        for symbol in program.symbols
        if symbol.kind == "function" and symbol.size
    }
    pieces = sorted(_pieces(program, functions), key=lambda piece: piece[0].start)
    starts = [span.start for span, _ in pieces]
    droppable = {*functions.values()} & {span for span, _ in pieces}
    waiting = [span.start for span, s in pieces if s.executable and span not in droppable]
    waiting.append(program.entry)
    reached = set()
    while waiting:
        address = waiting.pop()
        span, segment = pieces[bisect_right(starts, address) - 1]
        if address in span and span not in reached:
            reached.add(span)
            data = [span]
            if segment.executable:
                waiting += _named_addresses(code, span)
                data = [part for part in program.data_in_code if part.start in span]
            waiting += (word for part in data for word in _words(segment, part))
    unreached = droppable - reached
    return [name for name, span in functions.items() if span in unreached]


def _pieces(program: Program, functions: dict[str, range]) -> Iterator[tuple[range, Segment]]:
    for segment in program.segments:
        whole = range(segment.address, segment.address + len(segment.data))
        if segment.executable:
            marks = {end for span in functions.values() for end in (span.start, span.stop)}
        else:
            marks = {symbol.address for symbol in program.symbols if symbol.kind != "constant"}
        cuts = sorted({whole.start, whole.stop, *(mark for mark in marks if mark in whole)})
        yield from ((span, segment) for span in map(range, cuts, cuts[1:]))


def _words(segment: Segment, span: range) -> set[int]:
    start = span.start + -span.start % BASE_SIZE
    data = memoryview(segment.data)[start - segment.address : span.stop - segment.address]
    return set(data[: len(data) & -BASE_SIZE].cast("I"))


def _named_addresses(code: Code, span: range) -> Iterator[int]:
    """The upper half that `lui` or `auipc` gives is no address yet, and may lie in any piece."""
    pc = span.start
    known = {0: values.ZERO}
    while pc < span.stop:
        if (decoded := code.at(pc)) is None:
            pc += code.isa.alignment
            continue
        named = [values.address_of(known, decoded)]
        if (target := values.target_of(known, decoded, pc)) is not None:
            yield target
        known = values.after(known, decoded, pc) | {0: values.ZERO}
        if decoded.instruction.mnemonic == "addi":
            named.append(known.get(decoded.fields["rd"]))
        yield from (address.offset for address in named if address)
        pc += decoded.size
        if pc == span.stop and falls_through(decoded) and not decoded.instruction.effects.system:
            yield pc
