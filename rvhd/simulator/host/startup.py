"""Hands a program its arguments: on the stack as Linux does, and in a0 and a1 for `main`."""

import struct
from collections.abc import Sequence
from itertools import accumulate, chain

from rvhd.elf import format as elf
from rvhd.errors import RvhdError
from rvhd.isa.registers import A0, A1, SP, T0
from rvhd.program import Program
from rvhd.simulator.host.guest import Guest

MAX_ARGUMENT_BYTES = 1 << 20
#: Keys of Linux's auxiliary vector.
_AT_PHDR = 3
_AT_PHENT = 4
_AT_PHNUM = 5
_AT_PAGESZ = 6
_AT_ENTRY = 9
_AT_RANDOM = 25
#: The stack starts at a multiple of this, so that it rarely depends on the program's name.
_STEP = 512
#: Spike's boot ROM leaves the address of its device tree in a1.
_SPIKE_DEVICE_TREE = 0x1020


def pass_arguments(guest: Guest, argv: Sequence[bytes]) -> None:
    """A course exercise that was given no arguments keeps its zeroed registers."""
    program, registers = guest.program, guest.registers.values
    at_entry = {s.name: s.kind for s in program.symbols if s.address == program.entry}
    calls = program.dialect.calls
    is_process = program.foreign or (calls.is_linux and "_start" in at_entry)
    is_c_main = calls.is_linux and at_entry.get("main") == "function"
    if not is_process and not is_c_main:
        if len(argv) == 1:
            return
        if not calls.passes_name:
            argv = argv[1:]

    # After argv come an empty environment and the auxiliary vector. The block itself serves as the
    # sixteen bytes that a C library wants for its stack guard. Program headers that no segment
    # holds go above it, as with riscv-pk.
    headers, headers_at = _program_headers(program)
    top = registers[SP]
    if headers_at is None:
        top = headers_at = top - len(headers) & -4

    def block(address: int) -> bytes:
        auxiliary = {
            _AT_PHDR: headers_at,
            _AT_PHENT: elf.PROGRAM_HEADER.size,
            _AT_PHNUM: len(headers) // elf.PROGRAM_HEADER.size,
            _AT_PAGESZ: elf.PAGE,
            _AT_ENTRY: program.entry,
            _AT_RANDOM: address,
        }
        return argument_block(argv, address, "I", [0, *chain(*auxiliary.items()), 0, 0])

    size = len(block(0))
    if size > MAX_ARGUMENT_BYTES:
        raise RvhdError(f"the program's arguments exceed {MAX_ARGUMENT_BYTES >> 20} MiB")
    stack = top - size & -_STEP
    if any(s.address < registers[SP] and stack < s.address + s.size for s in program.segments):
        return  # an image that lies here brings its own stack
    guest.memory.write(stack, block(stack))
    if top < registers[SP]:
        guest.memory.write(top, headers)
    registers[SP] = stack
    if "main" in at_entry or not is_process:
        registers[A0], registers[A1] = len(argv), stack + 4


def _program_headers(program: Program) -> tuple[bytes, int | None]:
    """The table of segments, and its address if one of them holds it."""
    if not (program.foreign and program.elf):
        rows = (
            (elf.PT_LOAD, 0, address, address, len(data), size, 5 if is_code else 6, elf.PAGE)
            for address, data, size, is_code in program.segments
        )
        return b"".join(elf.PROGRAM_HEADER.pack(*row) for row in rows), None
    start, count = struct.unpack_from("<28xI12xH", program.elf)
    opening = program.elf[: start + count * elf.PROGRAM_HEADER.size]
    holders = (s.address + start for s in program.segments if s.data.startswith(opening))
    return opening[start:], next(holders, None)


def boot_like_spike(guest: Guest) -> None:
    """Leave the registers as Spike's boot ROM does, so that the two commit logs are the same."""
    left = {T0: guest.program.entry, A1: _SPIKE_DEVICE_TREE}
    for number in range(32):
        guest.registers.values[number] = left.get(number, 0)


def argument_block(argv: Sequence[bytes], address: int, word: str, after: Sequence[int]) -> bytes:
    """argc, argv, a null pointer and `after` as words of a `struct` type, then the strings."""
    layout = struct.Struct(f"<{len(argv) + 2 + len(after)}{word}")
    starts = accumulate((len(text) + 1 for text in argv[:-1]), initial=address + layout.size)
    return layout.pack(len(argv), *starts, 0, *after) + b"".join(text + b"\0" for text in argv)
