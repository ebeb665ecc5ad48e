"""Which instruction is in which stage in every cycle, worked out from trace records.

A record gives the cycle in which an instruction enters execute, and its cost. It stays there for
that cost less any bubble or flush, then takes a cycle in each later stage. Its follower
waits in decode meanwhile, and the one after that in fetch. After a jump, those two are flushed.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import Any

from numpy.typing import NDArray

from rvhd.assembler.disassembler import disassemble_word
from rvhd.isa import REGISTER_NAMES
from rvhd.isa.sizes import size_of, straddles
from rvhd.simulator import Machine
from rvhd.simulator.trace import EVERY_CYCLE, FOREVER, Frame, Line, LineKey, Viewer
from rvhd.system.tally import Wait
from rvhd.views.pipeline_text import sheet_text, text_columns, text_legend
from rvhd.views.rendering import render
from rvhd.views.stages import STAGES, Row, Sheet, overlap

#: How many instructions are drawn of a window with no end.
USUAL_INSTRUCTIONS = 40
#: A page has room for more.
PAGE_INSTRUCTIONS = 200
#: The most instructions that are drawn of any window.
MAX_INSTRUCTIONS = 1000
#: More cycles than this in which nothing moves are drawn as one column.
_LONGEST_WAIT = 3
#: The most stages before execute.
_FRONT = 2
#: The most stages after it.
_BACK = 2


class PipelineDiagram(Viewer):
    """The stages in a window of cycles. Following a function, it shows the first call."""

    def __init__(
        self, machine: Machine, window: range = EVERY_CYCLE, instructions: int = USUAL_INSTRUCTIONS
    ) -> None:
        super().__init__(window)
        self._machine = machine
        self._limit = instructions if window.stop >= FOREVER else MAX_INSTRUCTIONS
        self._stages = STAGES[machine.system.core.stages]
        self.has_stages = len(self._stages) > 1
        #: Whether the limit on instructions ended it.
        self.is_cut_short = False
        self._rows: list[Row] = []
        self._count = 0
        self._forget()

    @property
    def rows(self) -> list[Row]:
        """The rows with a cycle in the window. Cycles -2 and -1 fill the pipeline, uncounted."""
        return [row for row in self._rows if overlap(row.cycles, self._shown)]

    def sheets(self, width: int) -> list[Sheet]:
        """The diagram in parts of at most so many columns, as even as can be."""
        columns = list(self._columns())
        rows = self.rows
        count = ceil(len(columns) / width)
        cuts = [len(columns) * part // max(count, 1) for part in range(count + 1)]
        parts = [columns[start:end] for start, end in pairwise(cuts)]
        spans = [range(part[0].start, part[-1].stop) for part in parts]
        return [
            Sheet(part, [row for row in rows if overlap(row.cycles, span)])
            for part, span in zip(parts, spans, strict=True)
        ]

    @property
    def remark(self) -> str:
        """Why there is less to see than might be expected."""
        if not self.rows:
            return "The run never reached the chosen window or function."
        if self.is_cut_short:
            return f"The diagram ends after {self._count:,} instructions."
        return ""

    def text(self, width: int = 100, colour: bool = False) -> str:
        sheets = self.sheets(text_columns(self.rows, width))
        parts = [sheet_text(sheet, colour) for sheet in sheets]
        legend = text_legend(self._stages) if sheets else ""
        return "\n\n".join([*parts, "\n".join(filter(None, (legend, self.remark)))])

    def svgs(self, columns: int = 24) -> list[str]:
        """A picture of each sheet."""
        sheets = self.sheets(columns)
        return [render("pipeline.svg", sheet=s, stages=self._stages) for s in sheets]

    def restart(self, stack: Sequence[Frame]) -> None:
        self.is_done = bool(self._count)
        if not self.is_done:
            self._rows.clear()
            self._forget()

    def take(self, records: NDArray[Any], next_pc: int) -> None:
        # What is fetched in the window may execute after it, and the other way round.
        first = max(int(records["cycle"].searchsorted(self.window.start)) - _FRONT - _BACK - 1, 0)
        if first:
            self._forget()
        fields = ["cycle", *LineKey._fields]
        for cycle, *known in records[fields][first : first + self._limit + 16].tolist():
            line = Line(self._machine, LineKey(*known))
            self._add(cycle, line)
            if cycle + line.cycles > self.window.start:
                self._count += 1
            is_past_window = self._rows[-1].cycles.start >= self.window.stop
            if is_past_window or self._count >= self._limit:
                self.is_done = True
                self.is_cut_short = not is_past_window
                return

    @property
    def _shown(self) -> range:
        return range(self.window.start or -_FRONT, self.window.stop)

    def _forget(self) -> None:
        #: When the next instruction was in fetch, unless it is the first or follows a jump.
        self._next_fetch: range | None = None
        self._writers: dict[int, Row] = {}

    def _add(self, start: int, line: Line) -> None:
        end = start + line.cycles
        stalls = line.stalls
        if not self.has_stages:
            self._rows.append(Row(line.pc, line.text, {"EX": range(start, end)}, stalls=stalls))
            return
        timing = self._machine.timing
        has_decode = "ID" in self._stages
        flush = timing.cycles_with("flush", line.events)
        if line.is_trap or (line.decoded and line.decoded.instruction.effects.system):
            flush = min(line.cycles - 1, self._stages.index("EX") + flush)
        leaves = end - flush - timing.cycles_with("bubble", line.events)
        first = start - self._stages.index("EX")
        alignment = self._machine.isa.alignment
        size = size_of(line.word, alignment)
        words = 2 if straddles(line.pc, size) else 1  # after a jump, they are read in turn
        fetch = self._next_fetch or range(first + 1 - words, first + 1)
        if line.fetch_wait:
            start += line.fetch_wait
            fetch = range(fetch.start, max(start - 1, fetch.stop))
        decode = range(fetch.stop, start)
        stages = {"IF": fetch, "ID": decode} if has_decode else {"IF": range(fetch.start, start)}
        stages["EX"] = range(start, leaves)
        for cycle, name in enumerate(self._stages[len(stages) :], leaves):
            stages[name] = range(cycle, cycle + 1)
        if "MEM" in stages and (missed := line.events.waited(Wait.MISS_CYCLES)):
            stages["EX"] = range(start, leaves - missed)  # a load waits for its line a stage later
            stages["MEM"] = range(leaves - missed, leaves + 1)
        row = Row(line.pc, line.text, stages, stalls=stalls)
        self._rows.append(row)
        if has_decode:
            self._note_operands(row, line)
        behind = decode if has_decode else stages["EX"]
        self._next_fetch = None if flush else behind
        following = line.pc + size
        if flush > 1 and has_decode:
            second = following + size_of(self._machine.memory.word_at(following), alignment)
            self._add_flushed(following, {"IF": decode, "ID": stages["EX"]})
            self._add_flushed(second, {"IF": stages["EX"]})
        elif flush:  # it decides one stage after fetch
            self._add_flushed(following, {"IF": behind})

    def _add_flushed(self, pc: int, stages: dict[str, range]) -> None:
        machine = self._machine
        text = "(no memory)"
        if (word := machine.memory.fetch(pc)) is not None:
            text = disassemble_word(word, pc, machine.isa, machine.program)
        self._rows.append(Row(pc, text, stages, is_flushed=True))

    def _note_operands(self, row: Row, line: Line) -> None:
        if line.decoded is None:
            return
        for number, writer in self._writers.items():
            if line.decoded.reads >> number & 1 and row.stages["EX"].start <= writer.cycles.stop:
                row.forwarded[REGISTER_NAMES[number]] = writer
        if not line.is_trap:
            self._writers.update((number, row) for number, _ in line.register_writes())

    def _columns(self) -> Iterator[range]:
        shown = self._shown
        spans = (span for row in self.rows for span in row.stages.values())
        edges = {min(max(e, shown.start), shown.stop) for s in spans for e in (s.start, s.stop)}
        for start, end in pairwise(sorted(edges)):
            if end - start > _LONGEST_WAIT + 1:
                yield from (range(start, start + 1), range(start + 1, end - 1), range(end - 1, end))
            else:
                yield from (range(cycle, cycle + 1) for cycle in range(start, end))

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        pictures = "".join(f"<div>{picture}</div>" for picture in self.svgs())
        return f"{pictures}<p>{self.remark}</p>"
