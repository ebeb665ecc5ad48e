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
from itertools import takewhile

from rvhd.flow.code import Code, falls_through
from rvhd.flow.shapes import flow_of, shape_of
from rvhd.isa import INSTRUCTION_ALIGNMENT, STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.sizes import placed_words, size_of, word_bytes, words_of
from rvhd.program import Program, Segment

#: What a byte of an executable segment is taken for.
_OUTSIDE, _UNCLAIMED, _DATA, _CODE = range(4)
_RUNS = [re.compile(b"%c+" % kind) for kind in (_OUTSIDE, _UNCLAIMED, _DATA, _CODE)]
_RETURN = word_bytes(STANDARD_ISA["jalr"].encode(rd=0, rs1=1, imm12=0))


def instructions_in(program: Program, isa: InstructionSet = STANDARD_ISA) -> set[Instruction]:
    """The distinct instructions in a program's code."""
    return isa.find_all(_code_of(program, isa))


def instruction_uses(program: Program, isa: InstructionSet = STANDARD_ISA) -> Counter[Instruction]:
    """How many times each instruction stands in a program's code."""
    return Counter(filter(None, map(isa.find, words_of(_code_of(program, isa)))))


def jumps_in(program: Program, isa: InstructionSet) -> Iterator[tuple[int, int]]:
    """Each branch, jump or call in a program's code that names a target: its address, and that."""
    for survey in _surveys(program, isa):
        for span in survey.spans(_CODE):
            yield from survey.jumps(span)


def _code_of(program: Program, isa: InstructionSet) -> bytes:
    """The program's instructions, with nothing between them."""
    stretches: list[memoryview] = []
    for survey in _surveys(program, isa):
        stretches += (words_of(survey.bytes_of(span)) for span in survey.spans(_CODE))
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
        sections = [
            self._clipped(range(s.address, s.address + s.size))
            for s in program.sections
            if s.kind == "code"
        ] or [self._span]
        sure = sections
        if program.foreign and self._symbols:
            sure = self._sized("function") or sections
        elif program.foreign:
            sure = list(map(self._through_last_jump, sections))
        data = sorted([*program.data_in_code, *self._sized("object")], key=lambda s: s.start)
        self._mark(sections, _UNCLAIMED)
        self._mark(sure, _CODE)
        data = [span for span in data if self._kind(span.start) != _OUTSIDE]
        self._mark(data, _DATA)

        starts = {program.entry, *(s.address for s in self._symbols)}
        starts.update(span.stop for span in program.data_in_code)
        ends = (span.stop for span in sure if self._kind(span.stop) == _UNCLAIMED)
        starts.update(filter(self._runs_into, ends))
        for start in sorted(starts):
            if self._kind(start) == _UNCLAIMED:
                self._mark([self._instructions_from(start)], _CODE)
        for span in data:
            if self._kind(span.start) == _DATA:
                self._claim_if_reached(span)

    def spans(self, kind: int) -> Iterator[range]:
        """The longest runs of bytes of one kind, each from its first aligned address."""
        offset, base = 0, self._span.start
        while (offset := self._kinds.find(kind, offset)) >= 0:
            span = range(base + offset, self._end_of_run(base + offset))
            yield span[-span.start % INSTRUCTION_ALIGNMENT :]
            offset = span.stop - base

    def bytes_of(self, span: range) -> memoryview:
        base = self._span.start
        return memoryview(self._segment.data)[span.start - base : span.stop - base]

    def _claim_if_reached(self, data: range) -> None:
        """Follow the data as code for as long as it goes on; keep that if control gets there."""
        pc = data.start
        while pc < data.stop and (decoded := self._code.at(pc)):
            pc += decoded.size
            if not falls_through(decoded):
                break
        if pc == data.start or data.start % INSTRUCTION_ALIGNMENT:
            return
        if self._runs_into(data.start) or data.start in self._entries or self._has_no_way_in(pc):
            self._mark([range(data.start, pc)], _CODE)

    def _has_no_way_in(self, pc: int) -> bool:
        """Whether this is code that only what stands before it can lead to."""
        return self._kind(pc) == _CODE and pc not in self._labels and pc not in self._entries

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
        jumps = (jump for span in self.spans(_CODE) for jump in self.jumps(span))
        return {self._program.entry, *functions, *(target for _, target in jumps)}

    def jumps(self, span: range) -> Iterator[tuple[int, int]]:
        """Each branch or jump that names a target in this segment: its address, and that target."""
        code = self.bytes_of(span)
        found = {word: self._isa.find(word) for word in set(words_of(code))}
        jumping = {word for word, i in found.items() if i and shape_of(i).flow != "next"}
        for pc, word in placed_words(code, span.start):
            target = self._code.target(pc) if word in jumping else None
            if target is not None and target in self._span and target % INSTRUCTION_ALIGNMENT == 0:
                yield pc, target

    def _through_last_jump(self, section: range) -> range:
        """Without symbols: constants come last in a section, and hold no return or sound jump."""
        base = self._span.start
        last_return = self._segment.data.rfind(_RETURN, section.start - base, section.stop - base)
        if last_return < 0 or (base + last_return) % INSTRUCTION_ALIGNMENT:
            return section
        tail = range(base + last_return + len(_RETURN), section.stop)
        ends = (pc + size_of(self._code.fetch(pc) or 0) for pc, _ in self.jumps(tail))
        return range(section.start, max(ends, default=tail.start))

    def _instructions_from(self, start: int) -> range:
        words = words_of(self.bytes_of(range(start, self._end_of_run(start))))
        return range(start, start + sum(map(size_of, takewhile(self._isa.find, words))))

    def _sized(self, kind: str) -> list[range]:
        symbols = (s for s in self._symbols if s.kind == kind and s.size)
        return [range(s.address, s.address + s.size) for s in symbols]

    def _kind(self, address: int) -> int:
        return self._kinds[address - self._span.start] if address in self._span else _OUTSIDE

    def _end_of_run(self, address: int) -> int:
        run = _RUNS[self._kind(address)].match(self._kinds, address - self._span.start)
        return self._span.start + (run.end() if run else 0)

    def _clipped(self, span: range) -> range:
        start = max(span.start, self._span.start)
        return range(start, max(start, min(span.stop, self._span.stop)))

    def _mark(self, spans: Iterable[range], kind: int) -> None:
        base = self._span.start
        for span in map(self._clipped, spans):
            self._kinds[span.start - base : span.stop - base] = kind.to_bytes() * len(span)
