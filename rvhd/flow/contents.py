"""Finds the instructions of a program, run or not, and tells them from the data among them.

Code is what the file says is code: its executable sections, without the objects and the stretches
that are marked as data. Two things need more than that.

- Linker scripts often put constants in `.text`. So in another toolchain's file, only functions are
  sure to be code. Outside them, code runs from a label for as long as the words are instructions.
- People encode instructions by hand, with `.word`. So data that control can reach is code.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise, takewhile

from rvhd.flow.code import Code, falls_through
from rvhd.flow.shapes import flow_of
from rvhd.isa import STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.compression import Compressed
from rvhd.isa.sizes import (
    placed_words,
    short_words,
    size_of,
    whole_instructions,
    word_bytes,
    words_of,
)
from rvhd.program import Program, Segment

#: What a byte of an executable segment is taken for.
_OUTSIDE = 0
_UNCLAIMED = 1
_DATA = 2
_CODE = 3
#: The opcode and, for a compressed instruction, its funct3.
_LOW_BITS = 0xE07F
_RETURN = STANDARD_ISA["jalr"].encode(rd=0, rs1=1, imm12=0)


def instructions_in(program: Program, isa: InstructionSet = STANDARD_ISA) -> set[Instruction]:
    """The distinct instructions in a program's code."""
    return isa.find_all(_code_of(program, isa))


def compressed_uses(program: Program, isa: InstructionSet) -> Counter[Compressed]:
    """How many times each 16-bit encoding occurs in a program's code."""
    uses = Counter[Compressed]()
    for word, times in Counter(words_of(_code_of(program, isa), isa.alignment)).items():
        if short := isa.find_compressed(word):
            uses[short] += times
    return uses


def has_compressed(program: Program, isa: InstructionSet) -> bool:
    return any(
        isa.find_compressed(word)
        for survey in _surveys(program, isa)
        for span in survey.code_spans()
        for word in short_words(survey.bytes_of(span))
    )


def instruction_uses(program: Program, isa: InstructionSet = STANDARD_ISA) -> Counter[Instruction]:
    """How many times each instruction occurs in a program's code."""
    return Counter(filter(None, map(isa.find, words_of(_code_of(program, isa), isa.alignment))))


def jumps_in(program: Program, isa: InstructionSet) -> Iterator[tuple[int, int]]:
    """Each branch, jump or call in a program's code that names a target: its address, and that."""
    for survey in _surveys(program, isa):
        for span in survey.code_spans():
            yield from survey.jumps(span)


def code_spans(program: Program, isa: InstructionSet) -> list[range]:
    """The stretches of a program that hold instructions."""
    return [span for survey in _surveys(program, isa) for span in survey.code_spans()]


def _code_of(program: Program, isa: InstructionSet) -> bytes:
    """The program's instructions, with nothing between them."""
    stretches: list[memoryview] = []
    for survey in _surveys(program, isa):
        for span in survey.code_spans():
            stretches.append(whole_instructions(survey.bytes_of(span), isa.alignment))
    return b"".join(stretches)


def _surveys(program: Program, isa: InstructionSet) -> Iterator["_Survey"]:
    for segment in program.segments:
        if segment.executable:
            survey = _Survey(program, segment, isa)
            survey.classify()
            yield survey


class _Survey:
    """Gives a kind to each byte of one executable segment."""

    def __init__(self, program: Program, segment: Segment, isa: InstructionSet) -> None:
        self._program = program
        self._segment = segment
        self._span = range(segment.address, segment.address + len(segment.data))
        self._symbols = [
            s for s in program.symbols if s.address in self._span and s.kind != "constant"
        ]
        self._isa = isa
        self._code = Code.of([segment], isa)
        self._kinds = bytearray(len(segment.data))

    def classify(self) -> None:
        program = self._program
        placed = (s for s in program.sections if s.kind == "code")
        sections = self._merged(range(s.address, s.address + s.size) for s in placed)
        sections = sure = sections or [self._span]
        if program.foreign and self._symbols:
            sure = self._sized("function") or sections
        elif program.foreign:
            sure = list(map(self._through_last_jump, sections))
        self._mark(sections, _UNCLAIMED)
        self._mark(sure, _CODE)
        self._mark(self._merged(program.data_in_code), _DATA)
        self._mark(self._sized("object"), _OUTSIDE)
        if _UNCLAIMED in self._kinds or _DATA in self._kinds:
            self._claim_more(sure)

    def _claim_more(self, sure: list[range]) -> None:
        """Find the code that lies outside functions, or that was written as data."""
        program = self._program
        starts = {program.entry, *self._labels}
        starts.update(end for span in program.data_in_code for end in (span.start, span.stop))
        ends = (span.stop for span in sure if self._kind(span.stop) == _UNCLAIMED)
        starts.update(filter(self._runs_into, ends))
        ordered = sorted(start for start in starts if start % self._isa.alignment == 0)
        for start, limit in pairwise([*ordered, self._span.stop]):
            if self._kind(start) == _UNCLAIMED:
                run = self.bytes_of(range(start, self._end_of_run(start, limit)))
                words = words_of(run, self._isa.alignment)
                size = sum(map(size_of, takewhile(self._isa.find, words)))
                self._mark([range(start, start + size)], _CODE)
        followed_to = 0
        for start in ordered:
            if start >= followed_to and self._kind(start) == _DATA:
                followed_to = self._claim_if_reached(start)

    def code_spans(self) -> Iterator[range]:
        """The longest runs of code, each from its first aligned address."""
        offset = 0
        base = self._span.start
        while (offset := self._kinds.find(_CODE, offset)) >= 0:
            span = range(base + offset, self._end_of_run(base + offset, self._span.stop))
            yield span[-span.start % self._isa.alignment :]
            offset = span.stop - base

    def bytes_of(self, span: range) -> memoryview:
        base = self._span.start
        return memoryview(self._segment.data)[span.start - base : span.stop - base]

    def _claim_if_reached(self, start: int) -> int:
        """Follow data as code, and keep that if control gets there. Gives where it ended."""
        pc = start
        is_reached = self._runs_into(start)
        while self._kind(pc) == _DATA and (decoded := self._code.at(pc)):
            is_reached = is_reached or start in self._entries
            pc += decoded.size
            if not falls_through(decoded) or pc in self._labels:
                break
            if not is_reached and pc in self._entries:
                break
            is_reached |= self._kind(pc) == _CODE  # there is no other way into that code
        if is_reached:
            self._mark([range(start, pc)], _CODE)
        return pc

    def _runs_into(self, pc: int) -> bool:
        """Whether code runs on to `pc`. Before a label, a call or `ecall` may be one that ends."""
        before = self._code.before(pc) if self._kind(pc - 1) == _CODE else None
        if before is None or not falls_through(before):
            return False
        may_end = flow_of(before) == "call" or before.instruction.effects.system is not None
        return not (may_end and (pc in self._labels or self._kind(pc) == _UNCLAIMED))

    @cached_property
    def _labels(self) -> set[int]:
        return {symbol.address for symbol in self._symbols}

    @cached_property
    def _entries(self) -> set[int]:
        """Where functions start and jumps lead."""
        functions = (s.address for s in self._symbols if s.kind == "function")
        jumps = (jump for span in self.code_spans() for jump in self.jumps(span))
        return {self._program.entry, *functions, *(target for _, target in jumps)}

    def jumps(self, span: range) -> Iterator[tuple[int, int]]:
        """Each branch or jump that names a target in this segment: its address, and that target."""
        code = self.bytes_of(span)
        alignment = self._isa.alignment
        for pc, word in placed_words(code, span.start, alignment):
            target = self._code.target(pc) if word & _LOW_BITS in self._jumping else None
            if target is not None and target in self._span and target % alignment == 0:
                yield pc, target

    @cached_property
    def _jumping(self) -> set[int]:
        """What a branch or jump can have in its `_LOW_BITS`."""
        encodings = [(i.mask, i.match) for i in self._isa if i.effects.jump]
        encodings += [(c.mask, c.match) for c in self._isa.compressed if c.base.effects.jump]
        return {
            bits
            for bits in (high << 13 | low for high in range(8) for low in range(128))
            if any(not (bits ^ match) & mask & _LOW_BITS for mask, match in encodings)
        }

    def _through_last_jump(self, section: range) -> range:
        """Without symbols: constants come last in a section, and hold no return or sound jump."""
        returns = [_RETURN, *(short.compress(_RETURN) for short in self._isa.compressed)]
        code = bytes(self.bytes_of(section))
        last_end = 0
        for encoded in map(word_bytes, filter(None, returns)):
            offset = code.rfind(encoded)
            if offset >= 0 and (section.start + offset) % self._isa.alignment == 0:
                last_end = max(last_end, offset + len(encoded))
        if not last_end:
            return section
        tail = range(section.start + last_end, section.stop)
        ends = (pc + size_of(self._code.fetch(pc) or 0) for pc, _ in self.jumps(tail))
        return range(section.start, max(ends, default=tail.start))

    def _sized(self, kind: str) -> list[range]:
        symbols = (s for s in self._symbols if s.kind == kind)
        return self._merged(range(s.address, s.address + s.size) for s in symbols)

    def _merged(self, spans: Iterable[range]) -> list[range]:
        """What the spans cover of the segment, in order and without overlaps."""
        merged: list[range] = []
        for start, stop in sorted((span.start, span.stop) for span in spans):
            start, stop = max(start, self._span.start), min(stop, self._span.stop)
            if start < stop and merged and start <= merged[-1].stop:
                merged[-1] = range(merged[-1].start, max(stop, merged[-1].stop))
            elif start < stop:
                merged.append(range(start, stop))
        return merged

    def _kind(self, address: int) -> int:
        return self._kinds[address - self._span.start] if address in self._span else _OUTSIDE

    def _end_of_run(self, address: int, limit: int) -> int:
        base = self._span.start
        same_kind = re.compile(b"%c+" % self._kind(address))
        run = same_kind.match(self._kinds, address - base, limit - base)
        return base + run.end() if run else address

    def _mark(self, spans: Iterable[range], kind: int) -> None:
        base = self._span.start
        for span in spans:
            self._kinds[span.start - base : span.stop - base] = kind.to_bytes() * len(span)
