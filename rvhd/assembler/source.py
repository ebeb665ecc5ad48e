"""Source text, cut into statements that remember where they were written.

One pass of one pattern over the whole text drops the comments and marks each `;`, stepping over
strings and character constants. Bytes that are not UTF-8 survive as they were, so a string in any
8-bit encoding is stored unchanged.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from rvhd.assembler import limits
from rvhd.errors import RvhdError
from rvhd.files import reading

#: A string or a character constant, inside which no other rule applies.
QUOTED = r""""(?:\\.|[^"\\\n])*"?|'(?:\\.|[^\\\n])'?"""
_COMMENT = r"#.*|//.*|/\*(?s:.*?)(?:\*/|\Z)"
_SEPARATOR = "\0"


class SourceFile:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    @cached_property
    def _lines(self) -> list[str]:
        return as_unicode(self.text).split("\n")

    def line(self, number: int) -> str:
        return self._lines[number - 1].rstrip() if 0 < number <= len(self._lines) else ""


class Line:
    """One statement. `caller` is the statement whose macro produced it."""

    __slots__ = ("after_semicolon", "caller", "file", "number", "text")

    def __init__(
        self,
        text: str,
        file: SourceFile,
        number: int,
        caller: Line | None = None,
        after_semicolon: Literal["", "between", "first"] = "",
    ) -> None:
        self.text = text
        self.file = file
        self.number = number
        self.caller = caller
        #: Whether that `;` stood between two statements, or first on its line.
        self.after_semicolon = after_semicolon

    @property
    def written(self) -> Line:
        """The statement that the user wrote, outside all macros."""
        line = self
        while line.caller:
            line = line.caller
        return line

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.number}"


def as_unicode(text: str) -> str:
    """Put a replacement character in place of each byte that was not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def from_text(name: str, text: str) -> SourceFile:
    if text.startswith("\x7fELF"):
        raise RvhdError(f"{name}: is an ELF file, not assembly source")
    if "\0" in text:
        raise RvhdError(f"{name}: is binary or UTF-16, not assembly source; save it as UTF-8 text")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return SourceFile(name, text)


def read_bytes(path: str | Path, limit: int) -> bytes:
    with reading(path), open(path, "rb") as stream:
        data = bytearray()
        while len(data) <= limit and (chunk := stream.read(1 << 20)):
            data += chunk
    if len(data) > limit:
        raise RvhdError(f"{path}: is larger than the limit of {limit >> 20} MiB")
    return bytes(data)


def read_source(path: str | Path) -> SourceFile:
    data = read_bytes(path, limits.SOURCE_BYTES)
    return from_text(str(path), data.decode(errors="surrogateescape"))


def statements(
    text: str,
    file: SourceFile,
    first: int = 1,
    caller: Line | None = None,
    *,
    semicolon_comments: bool = False,
) -> Iterator[Line]:
    """The statements of `text`, which starts on line `first` of `file`."""
    comments = f"{_COMMENT}|;.*" if semicolon_comments else _COMMENT
    # Without groups, the search can skip to the few characters that a match starts with.
    text = re.sub(rf"{QUOTED}|{comments}|;", partial(_replacement, semicolon_comments), text)
    for number, line in enumerate(text.split("\n"), first):
        if _SEPARATOR not in line:
            if line := line.strip():
                yield Line(line, file, number, caller)
            continue
        opening, *others = (part.strip() for part in line.split(_SEPARATOR))
        if opening:
            yield Line(opening, file, number, caller)
        for part in filter(None, others):
            yield Line(part, file, number, caller, "between" if opening or caller else "first")


def _replacement(semicolon_comments: bool, match: re.Match[str]) -> str:
    found = match[0]
    if found[0] in "\"'":
        return found
    if found == ";" and not semicolon_comments:
        return _SEPARATOR
    if found.startswith("/*") and not found.endswith("*/", 2):
        return "/*"  # left for the parser to refuse
    return " " + "\n" * found.count("\n")
