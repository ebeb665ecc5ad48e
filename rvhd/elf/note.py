"""The ELF note that lets a file that rvhd wrote run just as its source does.

After the standard note header and the name "rvhd" come little-endian words: the version, 1 if host
calls follow Venus's convention and 0 if not, then each address at which the code ends.
"""

import struct
from typing import Any

from rvhd.errors import RvhdError
from rvhd.program import Program

NOTE_SECTION = ".note.rvhd"
_VERSION = 1
_NAME = b"rvhd\0"
_TYPE = 0x52560001
_HEADER = struct.Struct("<III8s")


def note_bytes(program: Program) -> bytes:
    words = [_VERSION, program.calls == "venus", *(end % (1 << 32) for end in program.code_ends)]
    body = struct.pack(f"<{len(words)}I", *words)
    return _HEADER.pack(len(_NAME), len(body), _TYPE, _NAME) + body


def read_note(section: bytes) -> dict[str, Any]:
    """The `Program` keyword arguments that the note's section records."""
    body = section[_HEADER.size :]
    header = _HEADER.pack(len(_NAME), len(body), _TYPE, _NAME)
    if not section.startswith(header) or len(body) < 8 or len(body) % 4:
        raise RvhdError(f"the {NOTE_SECTION} section is damaged; assemble the source again")
    version, is_venus, *code_ends = struct.unpack(f"<{len(body) // 4}I", body)
    if version != _VERSION:
        raise RvhdError(
            f"the {NOTE_SECTION} section has version {version}, and this rvhd reads version "
            f"{_VERSION}; assemble the source again"
        )
    return {"foreign": False, "calls": "venus" if is_venus else "a7", "code_ends": tuple(code_ends)}
