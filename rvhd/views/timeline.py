"""A run against simulated time, in the Trace Event Format that Perfetto opens.

One track has a slice for every call, and another one for every stream, host call and trap. Two
counters show power and instructions per cycle. Time is measured from trace records, and energy
is priced as in a trace.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.files import replacing
from rvhd.isa.csrs import cause_text
from rvhd.simulator import Machine, Report
from rvhd.simulator.records import HOST_CALL, TRAPPED
from rvhd.simulator.trace import EVERY_CYCLE, FOREVER, Frame, Frames, Line, LineNumbers, Viewer
from rvhd.suffixes import output_format

FORMAT = 1
#: It ends after about so many events.
MAX_EVENTS = 250_000
#: In a window with no end, it also ends after so many instructions.
MAX_INSTRUCTIONS = 20_000_000
#: Deeper calls get no slice of their own.
MAX_DEPTH = 200
_TRACKS = {"calls": 1, "streams, host calls and traps": 2}
#: A counter's value is the mean over 8 instructions, or over this share of all so far.
_SAMPLE_SHARE = 1 / 500


class _Moment(NamedTuple):
    """A cycle, and the instructions and energy that the timeline has seen before it."""

    cycle: int
    instructions: int
    energy_pj: float


class Timeline(Viewer):
    def __init__(self, machine: Machine, window: range = EVERY_CYCLE) -> None:
        super().__init__(window)
        self._machine = machine
        self._frames = Frames(machine)
        self._lines = LineNumbers(machine, self._price)
        self._line_energies = np.zeros(1024)
        #: Whether one of the limits ended it.
        self.is_cut_short = False
        self._now = _Moment(0, 0, 0.0)
        #: The entry and the start of each frame, while inside the window.
        self._open: list[tuple[int, _Moment]] = []
        self._calls: list[tuple[int, int, _Moment, _Moment]] = []
        self._operations: list[tuple[int, int, str, int, float]] = []
        #: A cycle, and the picojoules and instructions per cycle from then on.
        self._samples: list[tuple[int, float, float]] = []

    @property
    def remark(self) -> str:
        """Why there is less to see than might be expected."""
        if not self._samples:
            return "The timeline is empty: the run never reached the chosen window or function."
        if self.is_cut_short:
            return f"The timeline is full, and ends at cycle {self._now.cycle:,}."
        return ""

    def restart(self, stack: Sequence[Frame]) -> None:
        self._close_all()
        self._frames.restart(stack)

    def take(self, records: NDArray[Any], next_pc: int) -> None:
        inside = self.in_window(records)
        frames = self._frames
        if inside.stop < len(records):
            records, next_pc = records[: inside.stop], int(records["pc"][inside.stop])
        if inside.start:
            entry = int(records["pc"][inside.start]) if inside.start < len(records) else next_pc
            for transfer in frames.transfers(records[: inside.start], entry):
                frames.apply(transfer)
                if not frames.stack:
                    frames.enter(transfer.target)
        if inside.start < len(records):
            self._record(records[inside.start :], next_pc)
        is_long = self.window.stop >= FOREVER and self._now.instructions >= MAX_INSTRUCTIONS
        if is_long or len(self._calls) + len(self._operations) + len(self._samples) >= MAX_EVENTS:
            self.is_done = self.is_cut_short = True

    def save(self, path: str | Path) -> None:
        with replacing(path, self._machine.program.inputs) as stream:
            output_format(path, "json")
            self.write(stream)

    def write(self, stream: BinaryIO) -> None:
        self._close_all()
        report = self._machine.report()
        about = {"format": FORMAT, "program": report.program.name, **report.description}
        stream.write(f'{{"displayTimeUnit": "ns", "otherData": {json.dumps(about)},\n'.encode())
        events = ",\n".join(self._events(report))
        stream.write(f'"traceEvents": [\n{events}\n]}}\n'.encode())

    def _record(self, records: NDArray[Any], next_pc: int) -> None:
        numbers = self._lines.of(records)
        frames = self._frames
        opened = self._open
        energies = self._line_energies[numbers]
        # Entry n of each is the moment before record n.
        cycles = np.append(records["cycle"], records["cycle"][-1:] + records["cycles"][-1:])
        counts = np.append(self._now.instructions, records["flags"] & TRAPPED == 0).cumsum()
        spent = np.append(self._now.energy_pj, energies).cumsum()

        def moment(row: int) -> _Moment:
            return _Moment(cycles.item(row), counts.item(row), spent.item(row))

        if not opened:
            opened += [(frame.entry, moment(0)) for frame in frames.stack]
        for transfer in frames.transfers(records, next_pc):
            frames.apply(transfer)
            if len(frames.stack) == len(opened):
                continue
            self._now = moment(transfer.row + 1)
            self._close(len(frames.stack))
            if not frames.stack:  # it has returned to a caller that was not known
                frames.enter(transfer.target)
            if len(frames.stack) > len(opened):
                opened.append((transfer.target, self._now))
        self._now = moment(len(records))

        special = records["flags"] & (TRAPPED | HOST_CALL) != 0
        rows = np.flatnonzero(self._lines.is_stream[records["instruction"]] | special)
        fields = records[["cycle", "cycles", "flags", "word", "data", "pc"]][rows].tolist()
        for (cycle, cost, *what, pc), energy in zip(fields, energies[rows].tolist(), strict=True):
            self._operations.append((cycle, cycle + cost, self._operation(*what), pc, energy))

        step = max(8, int(self._now.instructions * _SAMPLE_SHARE))
        edges = np.append(np.arange(0, len(records), step), len(records))
        lengths = np.diff(cycles[edges])
        columns = (
            cycles[edges[:-1]],
            np.diff(spent[edges]) / lengths,
            np.diff(counts[edges]) / lengths,
        )
        self._samples += zip(*(column.tolist() for column in columns), strict=True)

    def _price(self, number: int, line: Line) -> None:
        if number == len(self._line_energies):
            self._line_energies = np.tile(self._line_energies, 2)
        self._line_energies[number] = line.energy_pj

    def _operation(self, flags: int, word: int, data: int) -> str:
        if flags & TRAPPED:
            return f"trap: {cause_text(data)}"
        decoded = self._machine.isa.decode(word)
        return decoded.instruction.mnemonic if decoded and not flags & HOST_CALL else "host call"

    def _close(self, depth: int) -> None:
        while len(self._open) > depth:
            entry, start = self._open.pop()
            if start.cycle < self._now.cycle and len(self._open) < MAX_DEPTH:
                self._calls.append((len(self._open), entry, start, self._now))

    def _close_all(self) -> None:
        if self._open:
            self._close(0)
            self._samples.append((self._now.cycle, 0.0, 0.0))

    def _events(self, report: Report) -> Iterator[str]:
        clock_ns = report.pricing.clock_ns
        quoted = cache(json.dumps)
        functions = report.functions

        def span(track: int, name: str, start: int, end: int) -> str:
            # In whole nanoseconds, as Perfetto keeps them, so that slices nest exactly.
            first, last = round(start * clock_ns), round(end * clock_ns)
            return (
                f'{{"ph":"X","pid":1,"tid":{track},"name":{quoted(name)},"ts":{first / 1000:.3f},'
                f'"dur":{(last - first) / 1000:.3f},"args":{{"cycle":{start},"cycles":{end - start}'
            )

        named = [("process", 0, self._machine.program.name)]
        for kind, track, name in named + [("thread", n, name) for name, n in _TRACKS.items()]:
            label = {"name": f"{kind}_name", "args": {"name": name}}
            yield json.dumps({"ph": "M", "pid": 1, "tid": track, **label})
        for _, entry, start, end in sorted(self._calls, key=lambda call: (call[2].cycle, call[0])):
            yield (
                f"{span(1, functions.name_at(entry), start.cycle, end.cycle)},"
                f'"instructions":{end.instructions - start.instructions},'
                f'"energy_pj":{end.energy_pj - start.energy_pj:.1f}}}}}'
            )
        for first, last, name, pc, energy in self._operations:
            yield f'{span(2, name, first, last)},"pc":"{pc:#010x}","energy_pj":{energy:.1f}}}}}'
        for cycle, energy, rate in self._samples:
            head = f'{{"ph":"C","pid":1,"ts":{round(cycle * clock_ns) / 1000:.3f},"name":'
            yield f'{head}"power","args":{{"mW":{energy / clock_ns:.4g}}}}}'
            yield f'{head}"instructions","args":{{"per cycle":{rate:.4g}}}}}'
