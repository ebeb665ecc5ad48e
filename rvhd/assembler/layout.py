"""Gives every section its address, in the order of GNU ld's default script.

Code starts at 0x10000. Data follows on a page of its own or, for a course file, lies where that
course's simulator has it. Addresses and the sizes of gaps depend on each other, so both are worked
out in turn until nothing moves.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.sections import Evaluate, Gap, Section, SectionKind

TEXT_ADDRESS = 0x10000
PAGE = 0x1000

#: Each output section, and patterns for the input sections that go into it, in order.
_SCRIPT = {
    ".init": [r"\.init"],
    ".text": [
        r"\.text\.(.*_)?unlikely(\..*)?",
        *(rf"\.text\.{part}(\..*)?" for part in ("exit", "startup", "hot")),
        r"\.text(\..*)?",
    ],
    ".fini": [r"\.fini"],
    "code": [],
    ".rodata": [r"\.rodata(\..*)?"],
    "constant": [],
    ".tdata": [r"\.tdata(\..*)?"],
    ".tbss": [r"\.tbss(\..*)?"],
    ".init_array": [r"\.preinit_array", r"\.init_array\.\d+", r"\.init_array"],
    ".fini_array": [r"\.fini_array\.\d+", r"\.fini_array"],
    ".data": [r"\.data(\..*)?"],
    "data": [],
    ".got": [r"\.got"],
    ".sdata": [
        *(rf"\.srodata\.cst{size}" for size in (16, 8, 4, 2)),
        r"\.srodata(\..*)?",
        r"\.sdata(\..*)?",
    ],
    ".sbss": [r"\.sbss(\..*)?"],
    ".bss": [r"\.bss(\..*)?", "COMMON .*"],
    "zero": [],
}
_ORDER = list(_SCRIPT)


class OutputSection:
    """The sections of one kind from all files, end to end."""

    def __init__(self, name: str, rank: int) -> None:
        self.name = name
        self.rank = rank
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
    ranked = [(_destination(section), section) for section in sections]
    for (rank, _, _, name), section in sorted(ranked, key=lambda pair: pair[0][:3]):
        outputs.setdefault(name, OutputSection(name, rank)).parts.append(section)
    return sorted(outputs.values(), key=lambda output: output.kind != "code")


def _destination(section: Section) -> tuple[int, int, str, str]:
    """The output section's rank, the section's rank in it, its priority, and the output's name."""
    name = section.name
    if name in (".text", ".data", ".bss"):  # spares small programs the compiling of patterns
        return _ORDER.index(name), len(_SCRIPT[name]) - 1 - (name == ".bss"), "", name
    if section.origin is None:
        for output, patterns in _SCRIPT.items():
            if output[:3] == name[:3] or output[:2] == name[:2] == ".s" or output == ".bss":
                for rank, pattern in enumerate(patterns):
                    if re.fullmatch(pattern, name):
                        priority = name if output.endswith("_array") else ""
                        return _ORDER.index(output), rank, priority, output
    return _ORDER.index(section.kind), 0, "", name


def aligned(address: int, boundary: int) -> int:
    return address + -address % boundary


def first_data_page(code_end: int) -> int:
    """The address just past the code ends a run, so it is never data."""
    return aligned(code_end + 4, PAGE)


class Layout:
    def __init__(self, outputs: Sequence[OutputSection], data_address: int | None) -> None:
        self.data_address = data_address
        self.outputs = list(outputs)
        if data_address is not None:  # course files expect their first .data there
            self.outputs.sort(key=lambda output: (output.kind != "code", output.name != ".data"))
        self._elastic = [part for output in outputs for part in output.parts if part.gaps]
        for section in self._elastic:
            growth = 0
            for index, gap in enumerate(section.gaps):
                gap.size = gap.first_guess(section, index, gap.offset + growth)
                growth += gap.size
        self._place()

    def improve(self, evaluate: Evaluate) -> Gap | None:
        """Measure every gap again, and return one that changed."""
        changed = None
        for section in self._elastic:
            shift = 0
            for gap, growth in zip(section.gaps, section.growth, strict=False):
                # Padding depends on its own address alone, so it follows earlier changes at once.
                address = section.address + gap.offset + growth + shift * gap.pads
                with suppress(Problem):  # reported when its content is asked for
                    size = min(gap.measure(section, address, evaluate), limits.IMAGE_END)
                    if size != gap.size:
                        shift += size - gap.size
                        gap.size, changed = size, gap
        if changed:
            self._place()
        return changed

    def _place(self) -> None:
        for section in self._elastic:
            section.growth = list(accumulate((gap.size for gap in section.gaps), initial=0))
        address, in_code = TEXT_ADDRESS, True
        for output in self.outputs:
            if in_code and output.kind != "code":
                address, in_code = max(first_data_page(address), self.data_address or 0), False
            origin = output.parts[0].origin
            position = output.address = origin or aligned(address, output.alignment)
            for part in output.parts:
                # A later subsection carries straight on; its own padding aligns it.
                part.address = aligned(position, 1 if part.subsection or origin else part.alignment)
                position = part.address + part.size
            output.end = position
            if origin is None:
                address = position
