"""Hand a program its arguments: on the stack as Linux does, and in a0 and a1 for `main`."""

import struct
from collections.abc import Sequence
from itertools import accumulate

from rvhd.errors import RvhdError
from rvhd.simulator.host.guest import A0, A1, SP, Guest

MAX_ARGUMENT_BYTES = 1 << 20
#: Keys of Linux's auxiliary vector.
_AT_PAGESZ = 6
_AT_ENTRY = 9
_AT_RANDOM = 25
#: The stack starts at a multiple of this, so that it rarely depends on the program's name.
_STEP = 512
_T0 = 5
_SPIKE_DEVICE_TREE = 0x1020


def pass_arguments(guest: Guest, argv: Sequence[bytes]) -> None:
    """A course exercise that was given no arguments keeps its zeroed registers."""
    program, registers = guest.program, guest.registers.values
    at_entry = {s.name: s.kind for s in program.symbols if s.address == program.entry}
    is_process = program.foreign or "_start" in at_entry
    if not is_process and at_entry.get("main") != "function":
        if len(argv) == 1:
            return
        if program.calls == "a7":  # RARS leaves out the program's name; Venus does not
            argv = argv[1:]

    # After argv come an empty environment and the auxiliary vector. The block itself serves as the
    # sixteen bytes that a C library wants for its stack guard.
    def block(address: int) -> bytes:
        auxiliary = [_AT_PAGESZ, 4096, _AT_ENTRY, program.entry, _AT_RANDOM, address, 0, 0]
        return argument_block(argv, address, "I", [0, *auxiliary])

    size = len(block(0))
    if size > MAX_ARGUMENT_BYTES:
        raise RvhdError(f"the program's arguments exceed {MAX_ARGUMENT_BYTES >> 20} MiB")
    stack = registers[SP] - size & -_STEP
    if any(s.address < stack + size and stack < s.address + s.size for s in program.segments):
        return  # an image that lies here brings its own stack
    guest.memory.write(stack, block(stack))
    registers[SP] = stack
    if "main" in at_entry or not is_process:
        registers[A0], registers[A1] = len(argv), stack + 4


def boot_like_spike(guest: Guest) -> None:
    """Leave the registers as Spike's boot ROM does, so that the two commit logs are the same."""
    left = {_T0: guest.program.entry, A1: _SPIKE_DEVICE_TREE}
    for number in range(32):
        guest.registers.values[number] = left.get(number, 0)


def argument_block(argv: Sequence[bytes], address: int, word: str, after: Sequence[int]) -> bytes:
    """argc, argv, a null pointer and `after` as words of a `struct` type, then the strings."""
    layout = struct.Struct(f"<{len(argv) + 2 + len(after)}{word}")
    starts = accumulate((len(text) + 1 for text in argv[:-1]), initial=address + layout.size)
    return layout.pack(len(argv), *starts, 0, *after) + b"".join(text + b"\0" for text in argv)
