"""The signature of an architecture test: the memory between two symbols, as Spike writes it."""

from rvhd.errors import RvhdError
from rvhd.program import Program
from rvhd.simulator.host.guest import Guest

MAX_SIGNATURE = 64 << 20


def signature_range(program: Program) -> range:
    """Raises if the program has no signature, so it can be checked before a run."""
    begin, end = (program.symbol(f"{edge}_signature").address for edge in ("begin", "end"))
    if not 0 <= end - begin <= MAX_SIGNATURE:
        raise RvhdError(
            f"{program.name}: end_signature must follow begin_signature "
            f"within {MAX_SIGNATURE >> 20} MiB"
        )
    return range(begin, end)


def signature_text(guest: Guest, granularity: int = 16) -> str:
    """A line for every `granularity` bytes, as one hexadecimal number; the last is zero-filled."""
    if not 1 <= granularity <= 4096:
        raise RvhdError(f"a signature line holds 1 to 4096 bytes, not {granularity}")
    area = signature_range(guest.program)
    data = guest.memory.read(area.start, len(area))
    return "".join(
        data[start : start + granularity].ljust(granularity, b"\0")[::-1].hex() + "\n"
        for start in range(0, len(data), granularity)
    )
