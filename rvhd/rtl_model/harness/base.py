"""What the two harnesses share: the memory, the host's commands, and the format of their logs.

A harness trusts the core as little as it can. It counts the clock cycles itself, and notes writes
as they reach the memory ports, charging them to the instruction that was issued last.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.native import reserve
from rvhd.rtl_model.design import AnyDesign
from rvhd.rtl_model.ports import CLOCKING, HOST_REGISTERS, RETIREMENT, Port
from rvhd.system.hierarchy import Span
from rvhd.system.timing import OffChip

#: A command is a cycle's host inputs: data in bits 0 to 31, the address from bit 32, and these.
WRITE = 1 << 45
RESUME = 1 << 46
RESET = 1 << 47
READ = 1 << 49
#: More cycles than a core takes to halt and to carry out a few dozen commands.
_COMMAND_CYCLES = 1000
#: The most cycles to run without giving Python a chance to see Ctrl-C.
_SLICE_CYCLES = 1 << 16
_NO_LIMIT = 1 << 62


class Log(IntEnum):
    ISSUES = 0
    RETIREMENTS = 1
    #: The bytes written by streams.
    STREAMED = 2
    PORTS = 3
    #: The answers to `READ` commands.
    READS = 4


def port_dtype(ports: Iterable[Port]) -> np.dtype[Any]:
    """A field for each port: a 32-bit word, or for a wider port several, lowest first."""
    return np.dtype([(p.name, "<u4", (p.words,) if p.words > 1 else ()) for p in ports])


#: An instruction's first cycle, and the `size` bytes from `address` on that it wrote, in any order.
#: `writes` counts each write of a byte, and `head` holds the first four bytes of a scalar store.
ISSUE = np.dtype([("cycle", "<u8"), *((n, "<u4") for n in ("address", "size", "writes", "head"))])
RETIRED_PORTS = tuple(port for port in RETIREMENT if port.name not in ("issue", "rvfi_valid"))
RETIRED = port_dtype(RETIRED_PORTS)


def recorded_ports(design: AnyDesign) -> tuple[Port, ...]:
    """Every port but the clock and those that describe a retirement."""
    return (CLOCKING[1], *(port for port in design.ports if not port.name.startswith("rvfi_")))


class Executed(NamedTuple):
    """Consecutive instructions. `cycles` is each one's cost: the time until the next was issued."""

    issues: NDArray[Any]
    cycles: NDArray[Any]
    retired: NDArray[Any]
    streamed: bytes


class Harness(ABC):
    name: ClassVar[str]

    def __init__(self, design: AnyDesign) -> None:
        self.design = design
        self.memory = reserve(1 << 32)

    @property
    def retired(self) -> int:
        """How many retirements wait to be taken."""
        return self._log_size(Log.RETIREMENTS) // RETIRED.itemsize

    @property
    def issued(self) -> int:
        return self._log_size(Log.ISSUES) // ISSUE.itemsize

    def write(self, address: int, data: bytes | memoryview) -> None:
        self.memory[address : address + len(data)] = data

    def resume(self, writes: Iterable[tuple[int, int]] = ()) -> None:
        """Once the core has halted, write through the host port and let it run."""
        for address, value in writes:
            self._command(WRITE | address << 32 | value)
        self._command(RESUME)

    def read_registers(self) -> list[int]:
        """What a halted core's register file holds."""
        for number in range(32):
            self._command(READ | (HOST_REGISTERS + number) << 32)
        self.advance(_NO_LIMIT, _COMMAND_CYCLES)
        return list(memoryview(self._take_log(Log.READS)).cast("I"))

    def advance(self, count: int, cycles: int) -> None:
        """Run until `count` instructions can be taken, the core halts, or the cycles run out."""
        while cycles > 0 and not self._clock(count, min(cycles, _SLICE_CYCLES)):
            cycles -= _SLICE_CYCLES

    def take(self, count: int) -> Executed:
        """Up to `count` instructions. If no other follows the last, its cost is given as zero."""
        count = min(count, self.retired, self.issued)
        ends = min(count + 1, self.issued)
        issues = np.frombuffer(self._read_log(Log.ISSUES, ends * ISSUE.itemsize), ISSUE)
        cycles = np.zeros(count, np.uint64)
        cycles[: max(ends - 1, 0)] = issues["cycle"][1:] - issues["cycle"][:-1]
        self._drop_log(Log.ISSUES, count * ISSUE.itemsize)
        retired = np.frombuffer(self._take_log(Log.RETIREMENTS, count * RETIRED.itemsize), RETIRED)
        streamed = int(issues["size"][:count][retired["rvfi_mem_wmask"] == 0].sum())
        streamed = min(streamed, self._log_size(Log.STREAMED))
        return Executed(issues[:count], cycles, retired, self._take_log(Log.STREAMED, streamed))

    def peek(self) -> tuple[np.void, np.void] | None:
        """The issue and the retirement of the next instruction, which stays to be taken."""
        if not self.issued or not self.retired:
            return None
        issue = np.frombuffer(self._read_log(Log.ISSUES, ISSUE.itemsize), ISSUE)
        retired = np.frombuffer(self._read_log(Log.RETIREMENTS, RETIRED.itemsize), RETIRED)
        return issue[0], retired[0]

    def reset(self) -> list[tuple[int, int]]:
        """Reset the core. Gives the address and size of what instructions not yet taken wrote."""
        self._command(RESET)
        self.advance(_NO_LIMIT, _COMMAND_CYCLES)
        issues = np.frombuffer(self._take_log(Log.ISSUES), ISSUE)
        self._take_log(Log.RETIREMENTS)
        self._take_log(Log.STREAMED)
        return [(int(issue["address"]), int(issue["size"])) for issue in issues if issue["size"]]

    def take_ports(self) -> NDArray[Any]:
        """A row for each recorded cycle, with the ports' values just before its clock edge."""
        return np.frombuffer(self._take_log(Log.PORTS), port_dtype(recorded_ports(self.design)))

    @abstractmethod
    def record_ports(self, enable: bool = True) -> None: ...

    @abstractmethod
    def set_ranges(self, ranges: Sequence[range]) -> None:
        """Say which addresses exist: whole pages, with neighbouring ranges merged."""

    @abstractmethod
    def set_off_chip(self, ranges: Sequence[range], device: OffChip) -> None:
        """Say which pages lie off chip, and how slowly the device there answers."""

    @abstractmethod
    def set_wait_states(self, maps: Mapping[str, Sequence[Span]]) -> None:
        """Give the address maps for `fetch` and for `data`."""

    @abstractmethod
    def close(self) -> None: ...

    def _take_log(self, log: Log, size: int | None = None) -> bytes:
        data = self._read_log(log, self._log_size(log) if size is None else size)
        self._drop_log(log, len(data))
        return data

    @abstractmethod
    def _command(self, command: int) -> None:
        """Queue a command. All but a reset wait for the core to halt. A reset zeroes the time."""

    @abstractmethod
    def _clock(self, count: int, cycles: int) -> bool:
        """Run as `advance` does, and return False if the cycles ran out."""

    @abstractmethod
    def _log_size(self, log: Log) -> int: ...

    @abstractmethod
    def _read_log(self, log: Log, size: int) -> bytes: ...

    @abstractmethod
    def _drop_log(self, log: Log, size: int) -> None: ...
