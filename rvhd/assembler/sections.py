"""An input section: its bytes, the fixups still to be applied, and its variable-size fragments.

Only relaxation can tell the size of a fragment, or *frag*: a branch that may be too far, padding,
or a `li` of a value defined later. Everything else has a fixed offset. A position is that offset
and the number of frags before it, so its address is one look-up in the running total of sizes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable
from typing import NamedTuple

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import Expression, Symbol
from rvhd.assembler.fields import DataField, Field
from rvhd.assembler.source import Line, SourceFile
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import SectionKind

Evaluate = Callable[[Expression], int]


class Fixup(NamedTuple):
    offset: int
    frag: int
    field: Field | DataField
    expression: Expression
    line: Line


class Fragment(ABC):
    __slots__ = ("line", "offset", "size")

    offset: int
    line: Line
    size: int
    #: Its size is always a multiple of this.
    granule = 1
    #: Its size follows from its own address.
    pads = False

    def estimate(self, section: Section, index: int, position: int) -> int:
        return 0

    @abstractmethod
    def measure(self, section: Section, address: int, evaluate: Evaluate) -> int:
        """Its size, were it at `address` and everything else where it now is."""

    def check(self, evaluate: Evaluate) -> None:
        """Raise what `content` would, in a section that stores none."""
        if not self.pads:
            raise Problem("this section holds only zeros; put this in .data")

    @abstractmethod
    def content(self, address: int, evaluate: Evaluate) -> bytes: ...


class Statements:
    """The statements that have added to a section, as columns, since there may be a million."""

    def __init__(self) -> None:
        #: Where each one's bytes begin: the offset, and the number of frags before it.
        self.offsets, self.frags = array("Q"), array("Q")
        #: The line that the user wrote, outside all macros.
        self.files: list[SourceFile] = []
        self.numbers = array("q")
        #: By index, the statements that are not simply what that line says.
        self._derived: dict[int, Line] = {}

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Line:
        file = self.files[index]
        number = self.numbers[index]
        return self._derived.get(index) or Line(file.line(number).strip(), file, number)

    def add(self, line: Line, offset: int, frags: int) -> None:
        if line.caller or line.after_semicolon:
            self._derived[len(self.files)], line = line, line.written
        self.offsets.append(offset)
        self.frags.append(frags)
        self.files.append(line.file)
        self.numbers.append(line.number)

    def release(self) -> None:
        """Keep only the lines that the user wrote."""
        self._derived.clear()


class Section:
    def __init__(self, name: str, kind: SectionKind, subsection: int = 0) -> None:
        self.name = name
        self.kind = kind
        self.subsection = subsection
        self.alignment = 1
        #: The address that the source asked for.
        self.origin: int | None = None
        #: Equal entries of this size may be shared, or equal strings of such characters.
        self.entry_size = 0
        self.holds_strings = False
        self.data = bytearray()
        #: Zeros that count towards offsets without being in `data`; only in a `zero` section.
        self.reserved = 0
        self.labels: list[Symbol] = []
        self.fixups: list[Fixup] = []
        self.frags: list[Fragment] = []
        self.lines = Statements()
        #: The indexes in `lines` of the statements that are not instructions.
        self.data_lines: list[int] = []
        #: Where GNU as would start a new fragment: after one of `frags`, a fixup or a fill.
        self.gnu_boundaries = [0]
        #: Offsets tell the alignment to so many bytes, whatever size the frags take.
        self.known_alignment = BASE_SIZE
        #: An `.align` that GNU as disregards was seen, with this many labels before it.
        self.deferred_alignment: int | None = None
        # Set by layout.
        self.address = 0
        self.growth = [0]

    @property
    def offset(self) -> int:
        return len(self.data) + self.reserved

    @property
    def size(self) -> int:
        return self.offset + self.growth[-1]

    def place(self, symbol: Symbol) -> Symbol:
        symbol.section = self
        symbol.offset = self.offset
        symbol.frag = len(self.frags)
        return symbol

    def add_frag(self, frag: Fragment, line: Line) -> None:
        frag.offset = self.offset
        frag.line = line
        frag.size = 0
        self.frags.append(frag)
        self.gnu_boundaries.append(frag.offset)
        self.known_alignment = min(self.known_alignment, frag.granule)

    def add_fixup(
        self, field: Field | DataField, expression: Expression, line: Line, ahead: int = 0
    ) -> None:
        """The field starts `ahead` bytes past what the section holds so far."""
        offset = self.offset + ahead
        self.fixups.append(Fixup(offset, len(self.frags), field, expression, line))
        self.gnu_boundaries.append(offset + field.size)

    def begin(self, line: Line) -> None:
        """What is added from here on is data, and comes from `line`."""
        self.data_lines.append(len(self.lines))
        self.lines.add(line, self.offset, len(self.frags))

    def release(self) -> None:
        """Drop what only linking needs. `lines` and its addresses stay, for the reports."""
        self.labels = []
        self.fixups = []
        self.frags = []
        self.gnu_boundaries = []
        self.lines.release()

    def line_addresses(self, which: slice = slice(None)) -> list[int]:
        """Where the bytes of some of `lines` begin, once it is laid out."""
        places = zip(self.lines.offsets[which], self.lines.frags[which], strict=True)
        return [self.address + offset + self.growth[frag] for offset, frag in places]
