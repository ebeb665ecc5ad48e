"""A linked program: what the assembler and the ELF loader make, and the simulator runs."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from operator import add, attrgetter, itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

from rvhd.dialects import GNU, Dialect
from rvhd.errors import RvhdError

SectionKind = Literal["code", "constant", "data", "zero", "dropped"]
#: The addresses of the two scratch memories, where the sections `.scratch0` and `.scratch1` go.
SCRATCH = (range(0x7B100000, 0x7B110000), range(0x7B200000, 0x7B210000))


class PlacedSection(NamedTuple):
    name: str
    kind: SectionKind
    address: int
    size: int
    alignment: int = 1


class Segment(NamedTuple):
    """`size` bytes at `address`: `data`, then zeros."""

    address: int
    data: bytes
    size: int
    executable: bool = False


class Symbol(NamedTuple):
    name: str
    address: int
    size: int = 0
    kind: Literal["function", "object", "label", "constant"] = "label"
    is_global: bool = False


class SourceLine(NamedTuple):
    """The line that produced the `size` bytes at `address`. `text` is empty where unknown."""

    address: int
    size: int
    file: str
    number: int
    text: str = ""


class LineTable(Sequence[SourceLine]):
    """Source lines as columns, since there may be a million. A text may still be indented."""

    def __init__(self, lines: Sequence[SourceLine] = ()) -> None:
        addresses, sizes, files, numbers, texts = (map(itemgetter(n), lines) for n in range(5))
        self.addresses, self.sizes = array("q", addresses), array("q", sizes)
        self.numbers = array("q", numbers)
        self.files: list[str] = list(files)
        self.texts: list[str] = list(texts)

    def __len__(self) -> int:
        return len(self.addresses)

    def __iter__(self) -> Iterator[SourceLine]:
        texts = map(str.strip, self.texts)
        return map(SourceLine, self.addresses, self.sizes, self.files, self.numbers, texts)

    def __getitem__(self, index: int) -> SourceLine:  # type: ignore[override]
        place = self.files[index], self.numbers[index], self.texts[index].strip()
        return SourceLine(self.addresses[index], self.sizes[index], *place)

    def places_of(self, addresses: Iterable[int]) -> "Places":
        """The line of each address, in rising order. Where none is known, the file is None."""
        # Each column gets one more item, which the index -1 selects.
        starts = [*self.addresses, inf]
        ends = [*map(add, self.addresses, self.sizes), 0]
        index = -1
        found = array("q")
        for pc in addresses:
            while pc >= starts[index + 1]:
                index += 1
            found.append(index if pc < ends[index] else -1)
        return Places(
            list(map([*self.files, None].__getitem__, found)),
            array("q", map((self.numbers + array("q", [0])).__getitem__, found)),
            list(map([*self.texts, ""].__getitem__, found)),
        )


class Places(NamedTuple):
    """Columns of a `LineTable`, with an item for each of some addresses."""

    files: list[str | None]
    numbers: Sequence[int]
    texts: list[str]


@dataclass(frozen=True, eq=False)
class Program:
    """A program's image, its symbols and lines, and what it was built for."""

    name: str
    segments: Sequence[Segment]
    entry: int
    symbols: Sequence[Symbol] = ()
    #: Gives the lines of the code in address order; called only when a report needs them.
    read_lines: Callable[[], Sequence[SourceLine]] = tuple
    #: Likewise for the lines of the data, which only the assembler knows.
    read_data_lines: Callable[[], Sequence[SourceLine]] = field(default=tuple, kw_only=True)
    #: Built by another toolchain: all memory but the lowest pages is RAM.
    foreign: bool = False
    #: The tool whose memory map and host calls it expects, and why that was chosen.
    dialect: Dialect = field(default=GNU, repr=False)
    dialect_reason: str = ""
    #: Addresses just past assembled code. Reaching one ends the run cleanly.
    code_ends: Sequence[int] = ()
    #: Every file that was read to build it.
    inputs: Sequence[str] = ()
    #: Where the source files that its debugging information names may be read.
    source_dirs: Sequence[str | Path] = ()
    #: The assembler's notes and warnings, such as `.warning` text.
    remarks: Sequence[str] = ()
    #: The encodings of the users' instructions in it; see `rvhd.isa.stamps`.
    stamps: bytes = b""
    #: What its compiler was allowed to use, as in `rv32i2p1_m2p0_zbb1p0`; empty if unknown.
    architecture: str = ""
    #: The standard extensions that its code may use; see `rvhd.isa.march`.
    march: frozenset[str] = frozenset({"m", "zmmul"})
    #: In address order; empty where they are not known.
    sections: Sequence[PlacedSection] = ()
    #: The stretches of code sections that data directives filled, in address order.
    data_in_code: Sequence[range] = ()
    #: The code that no compiler wrote; None where that is not known.
    handwritten: Sequence[range] | None = None
    #: The ELF file that it was read from, if any.
    elf: bytes = field(default=b"", repr=False)

    @cached_property
    def lines(self) -> LineTable:
        lines = self.read_lines()
        return lines if isinstance(lines, LineTable) else LineTable(lines)

    @cached_property
    def image_digest(self) -> str:
        """A digest of what is loaded into memory, and of the entry point."""
        from hashlib import sha256

        parts = [(s.address, s.size, sha256(s.data).hexdigest()) for s in self.segments]
        return sha256(repr((self.entry, parts)).encode()).hexdigest()

    @cached_property
    def symbols_by_name(self) -> dict[str, Symbol]:
        """Where names repeat, the global one wins."""
        return {s.name: s for s in sorted(self.symbols, key=lambda s: s.is_global)}

    def symbol(self, name: str) -> Symbol:
        if name not in self.symbols_by_name:
            from difflib import get_close_matches

            near = get_close_matches(name, self.symbols_by_name, n=1)
            hint = f"; did you mean '{near[0]}'?" if near else ""
            raise RvhdError(f"{self.name} has no symbol '{name}'{hint}")
        return self.symbols_by_name[name]

    def locate(self, name: str) -> int:
        """The address of a symbol, or of the first code from `file:line` or a later line."""
        if name in self.symbols_by_name:
            return self.symbols_by_name[name].address
        file, _, number = name.rpartition(":")
        if not file or not number.isdecimal():
            return self.symbol(name).address
        later = [
            (line.number, line.address)
            for line in self.lines
            if line.number >= int(number) and f"/{line.file}".endswith(f"/{file}")
        ]
        if not later:
            raise RvhdError(f"{self.name} has no code at or after {name}")
        return min(later)[1]

    def line_at(self, address: int) -> SourceLine | None:
        index = bisect_right(self.lines.addresses, address) - 1
        if index < 0 or address >= self.lines.addresses[index] + self.lines.sizes[index]:
            return None
        return self.lines[index]

    def label_at(self, address: int) -> str | None:
        """The nearest label at or before `address` in its segment, as `name` or `name+0x10`."""
        index = bisect_right(self._labels, address, key=attrgetter("address")) - 1
        if index < 0:
            return None
        label = self._labels[index]
        offset = address - label.address
        for segment in self.segments:
            if segment.address <= label.address and address <= segment.address + segment.size:
                return f"{label.name}+{offset:#x}" if offset else label.name
        return None

    def describe_address(self, address: int) -> str:
        label = self.label_at(address)
        return f"{address:#010x} <{label}>" if label else f"{address:#010x}"

    @cached_property
    def _labels(self) -> list[Symbol]:
        placed = (s for s in self.symbols if s.kind != "constant")
        return sorted(placed, key=lambda s: (s.address, s.kind == "function", s.is_global))
