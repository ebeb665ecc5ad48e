"""Line numbers in DWARF 4: one compilation unit, whose line table covers all the code."""

import os
import struct

from rvhd.program import Program

_ADVANCE_PC = b"\2"
_ADVANCE_LINE = b"\3"
_SET_FILE = b"\4"
_SET_ADDRESS = b"\0\5\2"
_END_SEQUENCE = b"\0\1\1"
#: A special opcode advances the address and the line, and adds a row, all in one byte.
_LINE_BASE = -3
_LINE_RANGE = 12
_OPCODE_BASE = 13
_STANDARD_OPERAND_COUNTS = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
_LANGUAGE_ASSEMBLY = 0x8001
_ABBREVIATIONS = bytes(
    [
        *(1, 0x11, 0),  # entry 1 is a compilation unit without children, and has these:
        *(0x10, 0x17),  # the line table's offset
        *(0x11, 0x01, 0x12, 0x06),  # the lowest address, and the size
        *(0x03, 0x08, 0x1B, 0x08, 0x25, 0x08),  # name, folder and producer, as strings
        *(0x13, 0x05),  # language
        *(0, 0, 0),
    ]
)


def debug_sections(program: Program) -> dict[str, bytes]:
    lines = program.lines
    if not lines:
        return {}
    low, high = lines[0].address, lines[-1].address + lines[-1].size
    info = struct.pack("<HIBBIII", 4, 0, 4, 1, 0, low, high - low)
    info += _string(program.name) + _string(os.getcwd()) + _string("rvhd")
    info += struct.pack("<H", _LANGUAGE_ASSEMBLY)
    return {
        ".debug_info": _with_length(info),
        ".debug_abbrev": _ABBREVIATIONS,
        ".debug_line": _line_table(program),
    }


def _line_table(program: Program) -> bytes:
    files: dict[str, int] = {}
    steps = bytearray()
    address = end = -1
    file = number = 1
    for line in program.lines:
        if line.address != end:
            if end >= 0:
                steps += _ADVANCE_PC + leb128(end - address, False) + _END_SEQUENCE
            steps += _SET_ADDRESS + struct.pack("<I", line.address)
            address, file, number = line.address, 1, 1
        if files.setdefault(line.file, len(files) + 1) != file:
            file = files[line.file]
            steps += _SET_FILE + leb128(file, False)
        distance = line.address - address
        down = line.number - number
        if not 0 <= down - _LINE_BASE < _LINE_RANGE:
            steps += _ADVANCE_LINE + leb128(down, True)
            down = 0
        if distance > 16:
            steps += _ADVANCE_PC + leb128(distance, False)
            distance = 0
        steps.append(_OPCODE_BASE + down - _LINE_BASE + _LINE_RANGE * distance)
        address = line.address
        number = line.number
        end = line.address + line.size
    steps += _ADVANCE_PC + leb128(end - address, False) + _END_SEQUENCE

    header = struct.pack("<BBBbBB", 1, 1, 1, _LINE_BASE, _LINE_RANGE, _OPCODE_BASE)
    header += _STANDARD_OPERAND_COUNTS + b"\0"  # and no folders: each file has its whole path
    header += b"".join(_string(name) + bytes(3) for name in files) + b"\0"
    return _with_length(struct.pack("<H", 4) + _with_length(header) + steps)


def _string(text: str) -> bytes:
    return os.fsencode(text) + b"\0"


def _with_length(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def leb128(value: int, is_signed: bool) -> bytes:
    if not is_signed:
        value %= 1 << 64
    encoded = bytearray()
    while not (-64 <= value < 64 if is_signed else value < 128):
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value & 0x7F])
