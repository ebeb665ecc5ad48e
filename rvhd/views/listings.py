"""The code that ran, with costs beside each line: source where it is at hand, else disassembly.

An ELF file can name any file at all, and a page gets passed around. So a file that the assembler
did not read itself is shown only if it looks like source and lies under one of the program's
`source_dirs`.
"""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from heapq import nlargest
from importlib.resources import files
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from rvhd import flow
from rvhd.assembler.disassembler import disassemble_word
from rvhd.assembler.source import QUOTED, as_unicode, read_source
from rvhd.costs.totals import total_of
from rvhd.errors import RvhdError
from rvhd.isa import Instruction
from rvhd.isa.sizes import size_of
from rvhd.program import LineTable, Program
from rvhd.simulator import Cost, Report
from rvhd.system.packed_tally import runs_in
from rvhd.views.breakdowns import stalls_of

#: With more lines than this in all, only the costliest are shown, each with its neighbours.
MAX_LINES = 4000
_NEIGHBOURS = 3
_LONGEST_LINE = 300
_ASSEMBLY_SUFFIXES = {".s", ".asm", ".inc"}
_SOURCE_SUFFIXES = _ASSEMBLY_SUFFIXES | {".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".rs", ".zig"}
_BEFORE_ASSEMBLY_COMMENT = re.compile(rf"(?:{QUOTED}|(?!#|//).)*+")
_BEFORE_C_COMMENT = re.compile(rf"(?:{QUOTED}|(?!//|/\*).)*+")


class ListedLine(NamedTuple):
    #: Its number, or its address.
    label: str
    code: str
    comment: str
    cost: Cost | None
    #: Its cycles beyond one an instruction, by cause.
    stalls: Counter[str]
    follows_gap: bool


@dataclass(eq=False)
class Listing:
    """A source file, or a function's disassembly with a line number for each aligned address."""

    title: str
    is_source: bool
    text_of: Callable[[int], str]
    numbers: range
    remark: str = ""
    #: Its position on the page.
    key: int = 0
    costs: dict[int, Cost] = field(default_factory=dict)
    stalls: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    shown: set[int] = field(default_factory=set)
    #: In a disassembly, the address of each line.
    addresses: array[int] = field(default_factory=partial(array, "I"))
    total: Cost = field(default_factory=Cost)
    #: The most that any line has of each figure.
    highest: Cost = field(default_factory=Cost)

    def settle(self) -> None:
        """Sum up its costs, and let go of the lines that are not shown, which may be a million."""
        costs = self.costs.values()
        self.total = total_of(costs)
        self.highest = Cost._make(max(map(attrgetter(name), costs)) for name in Cost._fields)
        self.costs = {number: self.costs[number] for number in self.shown if number in self.costs}
        self.text_of = {number: self.text_of(number) for number in self.shown}.__getitem__

    def label(self, number: int) -> str:
        return str(number) if self.is_source else f"{self.addresses[number]:08x}"

    def line(self, number: int) -> ListedLine:
        text = self.text_of(number)[:_LONGEST_LINE].expandtabs().rstrip()
        is_assembly = not self.is_source or Path(self.title).suffix.lower() in _ASSEMBLY_SUFFIXES
        code = (_BEFORE_ASSEMBLY_COMMENT if is_assembly else _BEFORE_C_COMMENT).match(text)
        end = code.end() if code else 0
        follows_gap = number - 1 in self.numbers and number - 1 not in self.shown
        cost = self.costs.get(number)
        stalls = self.stalls[number]
        return ListedLine(self.label(number), text[:end], text[end:], cost, stalls, follows_gap)

    def lines(self) -> Iterator[tuple[int, ListedLine]]:
        return ((number, self.line(number)) for number in sorted(self.shown))


class _Places(NamedTuple):
    """For each site, its listing and the number of its line there."""

    listings: list[Listing]
    numbers: list[int]


class _KeptLines(NamedTuple):
    """The assembler keeps the lines that made code, which is all there is of a pipe or a string."""

    numbers: array[int]
    texts: list[str]

    def agree_with(self, lines: list[str]) -> bool:
        return max(self.numbers, default=0) <= len(lines) and all(
            lines[number - 1] == text or lines[number - 1].strip() == text.strip()
            for number, text in zip(self.numbers, self.texts, strict=True)
        )


class Listings:
    """The listings of one report, and which of their lines the page shows."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._program = report.program
        self._code = flow.Code.of(report.program.segments, report.isa)
        self._function_at = report.functions.name_at
        self._disassemblies: dict[str, Listing] = {}
        self._sites = report.sites.tally

        places = self._places()
        self._add_costs(places)
        #: The first line of each function that ran.
        self.openings = self._openings(places)
        listings = list(dict.fromkeys(places.listings))
        #: The lines that ran, costliest first, but no more of them than a page could want.
        self.costliest = _costliest(listings)
        self.is_whole = sum(len(listing.numbers) for listing in listings) <= MAX_LINES
        self._choose_lines(listings)
        self._add_stalls(places)
        for listing in listings:
            listing.settle()
        shown = (listing for listing in listings if listing.shown)
        self.listings = sorted(shown, key=lambda listing: -listing.total.cycles)
        for key, listing in enumerate(self.listings):
            listing.key = key

    def name_of(self, listing: Listing, number: int) -> str:
        if listing.is_source:
            return f"{Path(listing.title).name}:{number}"
        address = listing.addresses[number]
        return self._program.label_at(address) or f"{address:#010x}"

    def _choose_lines(self, listings: list[Listing]) -> None:
        if self.is_whole:
            for listing in listings:
                listing.shown.update(listing.numbers)
            return
        room = MAX_LINES
        for listing, number in self.costliest:
            around = range(number - _NEIGHBOURS, number + _NEIGHBOURS + 1)
            new = {near for near in around if near in listing.numbers} - listing.shown
            room -= len(new)
            if room < 0:
                return
            listing.shown |= new

    def _add_costs(self, places: _Places) -> None:
        for listing, number, cost in zip(*places, self._report.sites.costs, strict=True):
            earlier = listing.costs.get(number)
            listing.costs[number] = total_of((earlier, cost)) if earlier else cost

    def _add_stalls(self, places: _Places) -> None:
        for listing, number, row in zip(*places, self._sites.numbers, strict=True):
            if number in listing.shown:
                listing.stalls[number].update(stalls_of(self._report, *self._sites.rows[row]))

    def _openings(self, places: _Places) -> dict[str, tuple[Listing, int]]:
        addresses = self._sites.addresses
        firsts = (bisect_left(addresses, start) for start in self._report.functions.starts)
        return {
            self._function_at(addresses[first]): (places.listings[first], places.numbers[first])
            for first in firsts
            if first < len(addresses)
        }

    def _places(self) -> _Places:
        listings: list[Listing] = []
        numbers: list[int] = []
        lines = self._report.site_lines
        kept = _kept_lines(self._program.lines)
        sources = {
            file: _source_listing(self._program, file, kept[file])
            for file in set(lines.files)
            if file is not None
        }
        for pc, file, number in zip(self._sites.addresses, lines.files, lines.numbers, strict=True):
            listing = None if file is None else sources[file]
            if listing and number in listing.numbers:
                numbers.append(number)
            else:
                listing = self._disassembly_through(pc)
                numbers.append(len(listing.addresses) - 1)
            listings.append(listing)
        for listing in self._disassemblies.values():
            listing.numbers = range(len(listing.addresses))
        return _Places(listings, numbers)

    def _disassembly_through(self, pc: int) -> Listing:
        """Extend the disassembly of the function at `pc` to end with that address."""
        name = self._function_at(pc)
        if name not in self._disassemblies:
            addresses = array("I", [pc])
            text_of = partial(self._disassembly, addresses)
            self._disassemblies[name] = Listing(name, False, text_of, range(0), addresses=addresses)
        listing = self._disassemblies[name]
        if pc > listing.addresses[-1] + self._code.isa.alignment:
            listing.addresses.extend(self._between(listing.addresses[-1], pc))
        if pc != listing.addresses[-1]:
            listing.addresses.append(pc)
        return listing

    def _between(self, earlier: int, later: int) -> Iterator[int]:
        """The instructions that did not run. More than a page could show are left out."""
        pc = earlier
        isa = self._code.isa
        for _ in range(MAX_LINES):
            word = self._code.fetch(pc)
            is_instruction = word is not None and isa.find(word)
            pc += size_of(word or 0) if is_instruction else isa.alignment
            if pc >= later:
                return
            yield pc

    def _ran_at(self, pc: int) -> Instruction | None:
        sites = self._sites
        last = bisect_right(sites.addresses, pc) - 1
        return sites.rows[sites.numbers[last]][0] if sites.addresses[last] == pc else None

    def _disassembly(self, addresses: array[int], number: int) -> str:
        program = self._program
        isa = self._report.isa
        pc = addresses[number]
        decoded = self._code.at(pc)
        ran = self._ran_at(pc)
        if ran and (decoded is None or decoded.instruction is not ran):
            return f"{ran.mnemonic}  # written by the program as it ran"
        text = disassemble_word(decoded.word, pc, isa, program) if decoded else ""
        line = program.line_at(pc)
        target = decoded and flow.direct_target(decoded, pc)
        notes = []
        if target and not program.label_at(target):
            notes.append(f"to {target:08x}")
        if line:
            notes.append(f"{Path(line.file).name}:{line.number}")
        return f"{text:<31} # {', '.join(notes)}" if notes else text


def _costliest(listings: list[Listing]) -> list[tuple[Listing, int]]:
    lines = ((listing, number) for listing in listings for number in listing.costs)
    return nlargest(MAX_LINES + 1, lines, key=lambda line: line[0].costs[line[1]].cycles)


def _kept_lines(table: LineTable) -> defaultdict[str, _KeptLines]:
    kept: defaultdict[str, _KeptLines] = defaultdict(lambda: _KeptLines(array("q"), []))
    for file, run in runs_in(table.files):
        texts = table.texts[run]
        kept[file].numbers.extend(compress(table.numbers[run], texts))
        kept[file].texts.extend(filter(None, texts))
    return kept


def _source_listing(program: Program, name: str, kept: _KeptLines) -> Listing | None:
    """It shows the file if that still agrees with the kept lines, and otherwise only those."""
    path = _readable(program, name)
    try:
        lines = as_unicode(read_source(path).text).rstrip("\n").split("\n") if path else []
    except RvhdError:
        lines = []
    if not kept.agree_with(lines):
        path = None
        lines = [""] * max(kept.numbers)
        for number, text in zip(*kept, strict=True):
            lines[number - 1] = text.strip()
    if not lines:
        return None
    title = _short_name(name)
    listing = Listing(title, True, lambda number: lines[number - 1], range(1, len(lines) + 1))
    if path and not kept.texts and _is_newer(path, Path(program.name)):
        listing.remark = "This file is newer than the program, so its lines may have moved."
    return listing


def _is_newer(source: Path, built: Path) -> bool:
    return built.is_file() and source.stat().st_mtime > built.stat().st_mtime


def _short_name(name: str) -> str:
    """Where rvhd is installed, or the current folder is, says nothing about the program."""
    path = Path(name)
    for folder in (Path(str(files("rvhd.kernels"))).parent, Path.cwd()):
        if path.is_relative_to(folder):
            return str(path.relative_to(folder))
    return name


def _readable(program: Program, name: str) -> Path | None:
    try:
        if name in program.inputs:
            return Path(name) if Path(name).is_file() else None
        folders = [Path(folder).resolve() for folder in program.source_dirs]
        for path in ((folder / name).resolve() for folder in (Path(), *folders)):
            is_near = any(path.is_relative_to(folder) for folder in folders)
            if is_near and path.suffix.lower() in _SOURCE_SUFFIXES and path.is_file():
                return path
    except (OSError, ValueError, RuntimeError):  # not a path that this system can have
        pass
    return None
