"""Writes a trace a batch at a time: joins the lines' templates, then fills all holes with NumPy.

Every hole has a fixed width. Decimal ones are padded with zero bytes, which are then dropped.
"""

import binascii
from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from operator import or_
from typing import Any, BinaryIO
from weakref import WeakMethod

import numpy as np
from numpy.typing import NDArray

from rvhd.costs.pricing import Pricing
from rvhd.errors import RvhdError
from rvhd.simulator import records
from rvhd.simulator.machine import Machine
from rvhd.simulator.stops import Outcome
from rvhd.simulator.trace.following import EVERY_CYCLE, Follower, Viewer
from rvhd.simulator.trace.formats import HEADINGS, TEMPLATES, Hole, Line, TraceFormat
from rvhd.simulator.trace.waiting import LineKey

_WIDTHS = {"hex2": 2, "hex4": 4, "hex8": 8, "signed": 13, "unsigned": 16, "column": 16}
#: Past this many, the templates are forgotten, so memory stays constant.
_MAX_TEMPLATES = 1 << 18

# Four digits at a time: in full, as the leading group, and as the leading group that is also last.
_FULL = np.array([b"%04d" % n for n in range(10_000)]).view("<u4")
_ONLY = np.array([(b"%d" % n).rjust(4, b"\0") for n in range(10_000)], "S4").view("<u4")
_LEADING = np.concatenate([np.zeros(1, "<u4"), _ONLY[1:]])


def write_trace(
    machine: Machine,
    stream: BinaryIO,
    format: TraceFormat = "text",
    max_instructions: int | None = None,
    *,
    window: range = EVERY_CYCLE,
    functions: Iterable[str | int] = (),
) -> Outcome:
    """Run the machine, writing a line for every instruction, or for those of a window or calls."""
    writer = TraceWriter(machine, stream, format, window)
    return Follower(machine, writer, functions=functions).run(max_instructions)


class TraceWriter(Viewer):
    def __init__(
        self,
        machine: Machine,
        stream: BinaryIO,
        format: TraceFormat = "text",
        window: range = EVERY_CYCLE,
    ) -> None:
        super().__init__(window)
        if format not in TEMPLATES:
            raise RvhdError(f"unknown trace format '{format}': choose {', '.join(TEMPLATES)}")
        self._stream = stream
        self._formatter = Formatter(machine, format)
        self._heading = HEADINGS.get(format, "").encode()
        self._waiting: list[NDArray[Any]] = []

    def take(self, records: NDArray[Any], next_pc: int) -> None:
        if len(inside := records[self.in_window(records)]):
            self._waiting.append(inside)

    def flush(self) -> None:
        if parts := self._waiting:
            batch = parts[0]
            if len(parts) > 1:  # as plain bytes: joining arrays with fields is slow
                batch = np.concatenate([part.view(np.uint8) for part in parts]).view(batch.dtype)
            self._stream.write(self._heading)
            self._stream.write(self._formatter.render(batch))
            self._stream.flush()
            self._heading = b""
            self._waiting = []


class LineNumbers:
    """Numbers the distinct lines from 0 on, and tells the method `on_new` of each."""

    def __init__(self, machine: Machine, on_new: Callable[[int, Line], None]) -> None:
        self._machine = machine
        self._on_new = WeakMethod(on_new)  # a cycle with its owner would keep the machine alive
        self.is_stream = np.zeros(records.NO_INSTRUCTION + 1, bool)
        self.is_stream[[n for n, i in enumerate(machine.isa) if i.effects.stream]] = True
        self._numbers: dict[tuple[int, ...], int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def of(self, batch: NDArray[Any]) -> NDArray[np.int64]:
        """Each record's number. The records are sorted, so Python sees each run of equals once."""
        flags = batch["flags"].copy()  # a field is slow to read in place
        shows_data = self.is_stream.take(batch["instruction"]) | (flags & records.TRAPPED != 0)
        variant = np.where(shows_data, batch["data"], batch["cycles"]) << 3 | flags & 0b111
        place = batch["pc"].astype(np.uint64) << 32 | variant
        # These rarely differ at one place, so they need not be sorted by.
        events = batch["places"].astype(np.uint16) << 10 | batch["bursts"].astype(np.uint16) << 8
        events |= flags & 0xFF
        words = (batch["stalls"].astype(np.uint64) << 16 | events) << 32 | batch["word"]
        columns = [place, words]
        if self._machine.waits:
            waits = batch["cycles"].astype(np.uint64) << 16 | batch["fetch_wait"]
            columns.append(waits << 16 | flags)
        order = place.argsort()
        columns = [column.take(order) for column in columns]
        is_new = np.append(True, reduce(or_, (c[1:] != c[:-1] for c in columns)))
        (firsts,) = is_new.nonzero()
        keys = zip(*(column[firsts].tolist() for column in columns), strict=True)
        known = self._numbers
        found = [
            known[key] if key in known else self._add(key, batch[index])
            for key, index in zip(keys, order[firsts].tolist(), strict=True)
        ]
        numbers = np.empty(len(batch), np.int64)
        numbers[order] = np.repeat(found, np.diff(firsts, append=len(batch)))
        return numbers

    @cached_property
    def _pricing(self) -> Pricing:
        """The prices for the memory that is in use when the first line is met."""
        return self._machine.report().pricing

    def _add(self, key: tuple[int, ...], record: Any) -> int:
        number = self._numbers[key] = len(self._numbers)
        known = LineKey(*(int(record[name]) for name in LineKey._fields))
        line = Line(self._machine, known, self._pricing)
        if on_new := self._on_new():
            on_new(number, line)
        return number


class Formatter:
    def __init__(self, machine: Machine, format: TraceFormat) -> None:
        self._machine = machine
        self._template_for = TEMPLATES[format]
        self._forget()

    def render(self, batch: NDArray[Any]) -> bytes | bytearray:
        if len(self._numbers) > _MAX_TEMPLATES:
            self._forget()
        numbers = self._numbers.of(batch)
        # Strings join several times faster than bytes, so each byte is kept as a character.
        text = bytearray("".join(self._texts.take(numbers).tolist()), "latin-1")
        lengths = self._lengths.take(numbers)
        starts = np.cumsum(lengths) - lengths
        is_padded = False
        for hole, offsets in self._holes.items():
            in_line = offsets.take(numbers)
            (rows,) = (in_line >= 0).nonzero()
            if rows.size:
                width = _WIDTHS[hole.style]
                cells: NDArray[Any] = np.ndarray(len(text) - width + 1, f"V{width}", text, 0, 1)
                characters = _characters(batch[hole.field][rows], hole.style)
                cells[(starts + in_line).take(rows)] = characters.view(f"V{width}").ravel()
                is_padded |= not hole.style.startswith("hex")
        return text.translate(None, b"\0") if is_padded else text

    def _forget(self) -> None:
        self._numbers = LineNumbers(self._machine, self._add)
        self._texts = np.empty(1024, object)
        self._lengths = np.zeros(1024, np.int64)
        #: For each hole, its offset in every template, or -1.
        self._holes: dict[Hole, NDArray[np.int64]] = {}

    def _add(self, number: int, line: Line) -> None:
        if number == len(self._texts):
            self._texts, self._lengths = np.tile(self._texts, 2), np.tile(self._lengths, 2)
            for hole, offsets in self._holes.items():
                self._holes[hole] = np.append(offsets, np.full(number, -1))
        text = b""
        for part in self._template_for(line):
            if isinstance(part, Hole):
                while part in self._holes and self._holes[part][number] >= 0:
                    part = part._replace(repeat=part.repeat + 1)
                if part not in self._holes:
                    self._holes[part] = np.full(len(self._texts), -1)
                self._holes[part][number] = len(text)
                text += bytes(_WIDTHS[part.style])
            else:
                text += part.encode()
        self._texts[number] = text.decode("latin-1")
        self._lengths[number] = len(text)


def _characters(values: NDArray[Any], style: str) -> NDArray[np.uint8]:
    width = _WIDTHS[style]
    if style.startswith("hex"):
        digits = binascii.hexlify(values.astype(f">u{width // 2}").data)
        return np.frombuffer(digits, np.uint8)
    if style == "signed":
        numbers = values.astype(np.int32).astype(np.int64)
        sign = np.where(numbers < 0, ord("-"), 0).astype(np.uint8)
        return np.column_stack([sign, _decimal(np.abs(numbers), 3)])
    characters = _decimal(values.astype(np.int64), 4)
    if style == "column":
        characters[:, -8:] |= ord(" ")  # digits have this bit already
    return characters


def _decimal(numbers: NDArray[np.int64], groups: int) -> NDArray[np.uint8]:
    packed = np.zeros((len(numbers), groups), "<u4")
    for group in range(1, groups + 1):
        higher = numbers // 10_000
        digits = numbers - higher * 10_000
        leading = _ONLY if group == 1 else _LEADING
        packed[:, -group] = np.where(higher, _FULL[digits], leading[digits])
        if not higher.any():
            break
        numbers = higher
    return packed.view(np.uint8)
