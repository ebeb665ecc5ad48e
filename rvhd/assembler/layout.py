"""Gives every section its address, in the order of GNU ld's default script.

Code and data lie where the dialect's memory map has them, and data at least on a page of its own.
Addresses and the sizes of frags depend on each other, so both are worked out in turn until nothing
moves.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.sections import Evaluate, Fragment, Section
from rvhd.dialects import GNU, MemoryMap
from rvhd.elf.format import PAGE
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import SCRATCH, SectionKind

TEXT_ADDRESS = GNU.memory.code
_PASSES_LIKE_GNU = 8

#: Each output section, and the input sections that go into it, in order. Sections with other names
#: go by their kind.
_SCRIPT = {
    ".init": [".init"],
    ".text": [
        *(f".text.{part} .text.{part}.*" for part in ("unlikely", "exit", "startup", "hot")),
        ".text .text.*",
    ],
    ".fini": [".fini"],
    "code": [],
    ".rodata": [".rodata .rodata.*"],
    "constant": [],
    ".tdata": [".tdata .tdata.*"],
    ".tbss": [".tbss .tbss.*"],
    ".init_array": [".preinit_array", ".init_array.*", ".init_array"],
    ".fini_array": [".fini_array.*", ".fini_array"],
    ".data": [".data.rel.ro .data.rel.ro.*", ".data .data.*"],
    "data": [],
    ".got": [".got"],
    ".sdata": [
        *(f".srodata.cst{size}" for size in (16, 8, 4, 2)),
        ".srodata .srodata.*",
        ".sdata .sdata.*",
    ],
    ".sbss": [".sbss .sbss.*"],
    ".bss": [".bss .bss.*", "COMMON.*"],
    "zero": [],
    ".scratch0": [".scratch0 .scratch0.*"],
    ".scratch1": [".scratch1 .scratch1.*"],
}
_ORDER = list(_SCRIPT)
SCRATCH_SECTIONS = {".scratch0": SCRATCH[0], ".scratch1": SCRATCH[1]}


class Destination(NamedTuple):
    """Where an input section goes."""

    output_rank: int
    #: Its rank among the output section's patterns.
    rank: int
    #: Constructors and destructors are ordered by the names of their sections.
    priority: str
    output: str

    @property
    def order(self) -> tuple[int, int, str]:
        return self.output_rank, self.rank, self.priority


class OutputSection:
    """The sections of one kind from all files, end to end."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.parts: list[Section] = []
        self.address = self.end = 0

    @property
    def kind(self) -> SectionKind:
        kinds = {part.kind for part in self.parts}
        order: tuple[SectionKind, ...] = ("code", "data", "constant", "zero")
        return next(kind for kind in order if kind in kinds)

    @property
    def alignment(self) -> int:
        return max(part.alignment for part in self.parts)


def gather(sections: Sequence[Section]) -> list[OutputSection]:
    outputs: dict[str, OutputSection] = {}
    destinations = {section: destination(section) for section in sections}
    for section in sorted(sections, key=lambda section: destinations[section].order):
        name = destinations[section].output
        outputs.setdefault(name, OutputSection(name)).parts.append(section)
    return sorted(outputs.values(), key=lambda output: output.kind != "code")


def destination(section: Section) -> Destination:
    name = section.name
    for output, patterns in _SCRIPT.items() if section.origin is None else ():
        for rank, pattern in enumerate(patterns):
            if _matches(name, pattern):
                priority = name if output.endswith("_array") else ""
                return Destination(_ORDER.index(output), rank, priority, output)
    return Destination(_ORDER.index(section.kind), 0, "", name)


def _matches(name: str, patterns: str) -> bool:
    return any(name.startswith(p[:-1]) if p[-1] == "*" else name == p for p in patterns.split())


def aligned(address: int, boundary: int) -> int:
    return address + -address % boundary


def first_data_page(code_end: int) -> int:
    """The address just past the code ends a run, so it is never data."""
    return aligned(code_end + BASE_SIZE, PAGE)


class Layout:
    def __init__(self, outputs: Sequence[OutputSection], memory: MemoryMap) -> None:
        self._memory = memory
        self.outputs = list(outputs)
        if memory.data:  # course files expect their first .data there
            self.outputs.sort(key=lambda output: (output.kind != "code", output.name != ".data"))
        self._passes = 0
        self._relaxable = [part for output in outputs for part in output.parts if part.frags]
        for section in self._relaxable:
            growth = section.growth = [0]
            for index, frag in enumerate(section.frags):
                frag.size = frag.estimate(section, index, frag.offset + growth[-1])
                growth.append(growth[-1] + frag.size)
        self._place()

    def relax(self, evaluate: Evaluate) -> Fragment | None:
        """Measure every frag again, and return one that changed."""
        self._passes += 1
        # A branch at the edge of its reach fits if it is short and does not if it is long, so the
        # order of work decides. GNU as moves things as it goes, and sees later labels where they
        # were. That mends only a thousand branches a pass, so large sections then go all at once.
        like_gnu = self._passes <= _PASSES_LIKE_GNU
        # A branch and the padding after it can chase each other for ever; the long form is safe.
        may_shrink = self._passes <= limits.LAYOUT_PASSES // 2
        changed = None
        for section in self._relaxable:
            growth = section.growth
            total = 0
            for index, frag in enumerate(section.frags):
                if like_gnu:
                    growth[index] = total
                address = section.address + frag.offset + (total if frag.pads else growth[index])
                try:
                    size = min(frag.measure(section, address, evaluate), limits.IMAGE_END)
                except Problem:  # reported when its content is asked for
                    size = frag.size
                if size > frag.size or (size < frag.size and (may_shrink or frag.pads)):
                    frag.size = size
                    changed = frag
                total += frag.size
        if changed:
            self._place()
        return changed

    def _place(self) -> None:
        for section in self._relaxable:
            section.growth = list(accumulate((frag.size for frag in section.frags), initial=0))
        address = self._memory.code
        in_code = True
        for output in self.outputs:
            if in_code and output.kind != "code":
                address = max(first_data_page(address), self._memory.data)
                in_code = False
            if output.name == ".bss":
                address = max(address, self._memory.bss)
            origin = output.parts[0].origin
            scratch = SCRATCH_SECTIONS.get(output.name)
            start = scratch.start if scratch else address
            position = aligned(start, output.alignment) if origin is None else origin
            output.address = position
            for part in output.parts:
                # A later subsection carries straight on; its own padding aligns it.
                part.address = aligned(position, 1 if part.subsection or origin else part.alignment)
                position = part.address + part.size
            output.end = position
            if origin is None and not scratch:
                address = position
