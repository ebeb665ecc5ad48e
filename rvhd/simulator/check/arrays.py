"""Where each variable ends, and which one a line of source names."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rvhd.program import Program, SourceLine, Symbol

_OPERAND = re.compile(r"(?P<name>[A-Za-z_.$][\w.$]*)\s*(?P<sign>[-+])?")
_PADDING = re.compile(r"(\S+:\s*)*\.(b|p2)?align\b", re.IGNORECASE)
_NUMBERS = re.compile(r"\.(byte|half|short|2byte)\b")
_POINTERS = re.compile(r"\.(word|long|4byte)\s+([^#]*)")
#: Such a label marks where the data before it ends, even if it has some of its own.
_END_MARK = re.compile(r"(^|_)(?i:end|top)($|_)|[a-z](End|Top)$")
_LINKER_MARK = re.compile(r"^_|^[se]?(bss|data)|_(start|begin)$")


class Array(NamedTuple):
    name: str
    start: int
    end: int


class Arrays:
    """A label's array reaches to the next label, without padding, unless `.size` says otherwise."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._lines = program.read_data_lines()
        self._line_starts = [line.address for line in self._lines]
        self._by_name: defaultdict[str, list[Array]] = defaultdict(list)
        self.by_start: dict[int, Array] = {}
        for array in self._find():
            self._by_name[array.name].append(array)
            longest = self.by_start.get(array.start)
            if longest is None or array.end > longest.end:
                self.by_start[array.start] = array
        #: Where a linker's symbols, such as `__bss_start`, coincide with an array.
        self.group_starts = {
            symbol.address
            for symbol in program.symbols
            if symbol.address in self.by_start and symbol.name not in self._by_name
            if not symbol.name.startswith("$")
        }
        self._starts = sorted(self.by_start)

    def named_in(self, text: str, address: int) -> Array | None:
        """The array that a line names, given an address that the line makes.

        It may be a macro, which makes other addresses too. So only an operand with an offset, such
        as `table+8`, is taken for an address other than the array's start.
        """
        operands = list(_OPERAND.finditer(text.partition("#")[0].rpartition(":")[2]))[1:]
        for operand in operands:
            for array in self._by_name.get(operand["name"], ()):
                is_near = 2 * array.start - array.end <= address <= array.end
                if address == array.start or (operand["sign"] and is_near):
                    return array
        return None

    def containing(self, address: int) -> Array | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return None
        array = self.by_start[self._starts[index]]
        return array if address < array.end else None

    def holds_numbers(self, start: int) -> bool:
        line = self._line_at(start)
        return line is not None and _NUMBERS.search(line.text) is not None

    def is_misplaced_by_linker(self, address: int, size: int) -> bool:
        """It is a variable that is aligned within its section, but the section is not."""
        sections = (s for s in self._program.sections if 0 <= address - s.address < s.size)
        return address in self.by_start and any((address - s.address) % size == 0 for s in sections)

    def pointers(self) -> Iterator[tuple[int, str]]:
        """The address and the text of each `.word` operand that is the name of an array."""
        for line in self._lines:
            found = _POINTERS.search(line.text)
            operands = found[2].replace(",", " ").split() if found else []
            if line.size == 4 * len(operands) and line.address % 4 == 0:
                for index, operand in enumerate(operands):
                    if operand in self._by_name:
                        yield line.address + 4 * index, f".word {operand}"

    def _find(self) -> Iterator[Array]:
        labels: defaultdict[int, list[Symbol]] = defaultdict(list)
        for symbol in self._program.symbols:
            if symbol.kind in ("object", "label"):
                labels[symbol.address].append(symbol)
        addresses = sorted(labels)
        for section in self._program.sections:
            if section.kind == "code":
                yield from self._sized_in(section.address, section.size)
                continue
            stop = section.address + section.size
            inside = addresses[
                bisect_left(addresses, section.address) : bisect_left(addresses, stop)
            ]
            for start, following in zip(inside, [*inside[1:], stop], strict=False):
                for symbol in labels[start]:
                    end = start + symbol.size
                    if not symbol.size and self._owns_data(symbol, len(labels[start])):
                        end = self._without_padding(start, following)
                    if end > start:
                        yield Array(symbol.name, start, end)

    def _sized_in(self, start: int, size: int) -> Iterator[Array]:
        for name, address, length, kind, _ in self._program.symbols:
            if kind == "object" and length and start <= address < start + size:
                yield Array(name, address, address + length)

    def _owns_data(self, label: Symbol, labels_there: int) -> bool:
        """Of several labels at one address, the others may end an array or start a group."""
        is_from_linker = self._program.foreign and _LINKER_MARK.search(label.name)
        if is_from_linker or _END_MARK.search(label.name):
            return False
        if labels_there == 1:
            return True
        line = self._line_at(label.address)
        return line is not None and line.text.startswith(f"{label.name}:")

    def _line_at(self, address: int) -> SourceLine | None:
        index = bisect_right(self._line_starts, address) - 1
        line = self._lines[index] if index >= 0 else None
        return line if line and address < line.address + line.size else None

    def _without_padding(self, start: int, end: int) -> int:
        index = bisect_left(self._line_starts, end) - 1
        while index >= 0 and end > start and _PADDING.match(self._lines[index].text):
            end = self._lines[index].address
            index -= 1
        return end
