"""The ELF note that lets a file that rvhd wrote run just as its source does.

After the standard note header and the name "rvhd" come little-endian words: the version, the
dialect's number, then each address at which the code ends. Version 1 had only the numbers 0 and 1,
for calls in a7 and for Venus's. GNU's table serves all calls in a7, and has the memory of then.
"""

import struct
from typing import Any

from rvhd.dialects import TABLES
from rvhd.errors import RvhdError
from rvhd.program import Program

NOTE_SECTION = ".note.rvhd"
_VERSION = 2
_NAME = b"rvhd\0"
_TYPE = 0x52560001
_DAMAGED = f"the {NOTE_SECTION} section is damaged; assemble the source again"
_HEADER = struct.Struct("<III8s")


def note_bytes(program: Program) -> bytes:
    words = [
        _VERSION,
        TABLES.index(program.dialect),
        *(end % (1 << 32) for end in program.code_ends),
    ]
    body = struct.pack(f"<{len(words)}I", *words)
    return _HEADER.pack(len(_NAME), len(body), _TYPE, _NAME) + body


def read_note(section: bytes) -> dict[str, Any]:
    """The `Program` keyword arguments that the note's section records."""
    body = section[_HEADER.size :]
    header = _HEADER.pack(len(_NAME), len(body), _TYPE, _NAME)
    if not section.startswith(header) or len(body) < 8 or len(body) % 4:
        raise RvhdError(_DAMAGED)
    version, number, *code_ends = struct.unpack(f"<{len(body) // 4}I", body)
    if not 1 <= version <= _VERSION:
        raise RvhdError(
            f"the {NOTE_SECTION} section has version {version}, and this rvhd reads up to version "
            f"{_VERSION}; assemble the source again"
        )
    if number >= len(TABLES):
        raise RvhdError(_DAMAGED)
    return {"foreign": False, "dialect": TABLES[number], "code_ends": tuple(code_ends)}
