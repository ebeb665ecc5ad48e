"""Stores equal strings and constants once, as GNU ld does for sections with the M flag.

Each entry stays in the first section that has it. A string that is the end of a longer one points
into that one, where its alignment allows.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

from rvhd.assembler.layout import aligned, destination
from rvhd.assembler.sections import Section, Statements


class _Entry:
    def __init__(self, data: bytes, alignment: int, section: Section) -> None:
        self.data = data
        self.alignment = alignment
        self.section = section
        self.offset = 0
        #: The entry that ends in these bytes.
        self.container: _Entry | None = None


def merge_constants(sections: Iterable[Section]) -> None:
    groups: dict[object, list[Section]] = {}
    for section in sections:
        if _can_merge(section):
            shape = section.entry_size, section.alignment, section.holds_strings
            groups.setdefault((destination(section).output, shape), []).append(section)
    for group in groups.values():
        _merge(group)


def _can_merge(section: Section) -> bool:
    size = section.entry_size
    data = section.data
    if size <= 0 or not data or section.kind != "constant" or section.fixups or section.frags:
        return False
    if section.holds_strings:
        return size == 1 and data[-1] == 0
    return size >= section.alignment and len(data) % size == 0


def _merge(group: Sequence[Section]) -> None:
    pieces = {section: list(_pieces(section)) for section in group}
    entries: dict[bytes, _Entry] = {}
    for section in group:
        for _, data, alignment in pieces[section]:
            if data not in entries or entries[data].alignment < alignment:
                entries.pop(data, None)
                entries[data] = _Entry(data, alignment, section)
    if group[0].holds_strings:
        _merge_suffixes(list(entries.values()))
    was_padded = all(len(section.data) % section.alignment == 0 for section in group)
    for section in group:
        section.data = bytearray()
    stored = [entry for entry in entries.values() if not entry.container]
    for entry in stored:
        entry.offset = aligned(len(entry.section.data), entry.alignment)
        entry.section.data += bytes(entry.offset - len(entry.section.data)) + entry.data
    if was_padded:
        last = stored[-1].section
        last.data += bytes(-len(last.data) % last.alignment)
    for section in group:
        _move_labels(section, pieces[section], entries)
        if not section.data:
            section.alignment = 1


def _pieces(section: Section) -> Iterator[tuple[int, bytes, int]]:
    """Each entry's offset, bytes and alignment."""
    data = bytes(section.data)
    size = section.entry_size
    if not section.holds_strings:
        yield from ((at, data[at : at + size], 1) for at in range(0, len(data), size))
        return
    for string in re.finditer(rb"[^\0]*\0", data):
        offset = string.start()
        alignment = min(offset & -offset or section.alignment, section.alignment)
        if len(string[0]) > 1 or alignment == section.alignment:  # other zeros are padding
            yield offset, string[0], alignment


def _merge_suffixes(entries: list[_Entry]) -> None:
    alignments = {entry.alignment for entry in entries}
    common = alignments.pop() if len(alignments) == 1 else 1
    entries.sort(key=lambda entry: ((len(entry.data) - 1) % common, entry.data[::-1]))
    container = entries[-1]
    for entry in reversed(entries[:-1]):
        fits = (len(container.data) - len(entry.data)) % entry.alignment == 0
        if fits and container.alignment >= entry.alignment and container.data.endswith(entry.data):
            entry.container = container
        else:
            container = entry


def _move_labels(
    section: Section, pieces: Sequence[tuple[int, bytes, int]], entries: dict[bytes, _Entry]
) -> None:
    def moved(offset: int) -> tuple[Section, int]:
        start, data, _ = pieces[bisect_right(pieces, offset, key=lambda piece: piece[0]) - 1]
        container = entries[data].container or entries[data]
        within = len(container.data) - len(data) + min(offset - start, len(data))
        return container.section, container.offset + within

    for label in section.labels:
        label.section, label.offset = moved(label.offset)
    lines = section.lines
    kept = {}
    for index, offset in enumerate(lines.offsets):
        home, offset = moved(offset)
        if home is section:
            kept[offset] = index
    section.lines = Statements()
    for offset in sorted(kept):
        section.lines.add(lines[kept[offset]], offset, 0)
