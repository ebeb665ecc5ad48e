"""The calls of Venus: the number in a0, arguments from a1, the result in a0, and -1 for failure."""

import errno
import re
from collections import defaultdict

from rvhd.isa.registers import A1, A2
from rvhd.isa.words import signed
from rvhd.simulator.host.guest import CallError, call, needs
from rvhd.simulator.host.rars_calls import course_open_flags
from rvhd.simulator.host.services import Services
from rvhd.simulator.stops import GuestFault, ProgramExit

#: The operations of the heap call.
_MALLOC = 1
_CALLOC = 2
_REALLOC = 3
_FREE = 4
_COUNT_BLOCKS = 5
#: The registers that each operation reads.
_HEAP_ARGUMENTS = {_MALLOC: [A1], _CALLOC: [A1, A2], _REALLOC: [A1, A2], _FREE: [A1]}


class VenusCalls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._files, self._memory = services.files, services.memory
        self._at_end: set[int] = set()
        self._next_descriptor = 0
        #: The size of each block in use, and the addresses of freed blocks by size.
        self._blocks: dict[int, int] = {}
        self._freed: dict[int, list[int]] = defaultdict(list)

    @call(5)
    def atoi(self, address: int) -> int:
        if not address:
            raise GuestFault("call 5 converts the string at a1, which is zero; it reads no input")
        found = re.match(rb"\s*([-+]?\d{1,100})", self._memory.string(address))
        return int(found[1]) if found else 0

    @call(17)
    def exit(self, code: int) -> None:
        raise ProgramExit(signed(code))

    @call(9)
    def sbrk(self, size: int) -> int | None:
        return None if signed(size) < 0 else self._services.sbrk(size)

    @call(13)
    def open(self, name: int, mode: int) -> int:
        """No descriptor is given out twice."""
        flags = course_open_flags(self._services.calls, mode)
        descriptor = self._files.open(self._memory.string(name), flags, self._next_descriptor)
        self._next_descriptor = descriptor + 1
        return descriptor

    @call(14)
    def read(self, descriptor: int, address: int, size: int) -> int:
        done = self._services.read_into(descriptor, address, size)
        if done < size:
            self._at_end.add(descriptor)
        if not done:
            raise CallError(errno.EIO)  # the end of a file gives -1
        return done

    @call(15)
    def write(self, descriptor: int, address: int, count: int, size: int) -> int:
        return self._services.write_from(descriptor, address, count * size) // (size or 1)

    @call(16)
    def close(self, descriptor: int) -> int:
        self._files.close(descriptor)
        self._at_end.discard(descriptor)
        return 0

    @call(18, 20)
    def flush_or_error(self, descriptor: int) -> int:
        """Files are not buffered and keep no error, so only a bad descriptor fails."""
        self._files.status(descriptor)
        return 0

    @call(19)
    def is_at_end(self, descriptor: int) -> int:
        self._files.status(descriptor)
        return int(descriptor in self._at_end)

    @call(0x3CC)
    @needs(0)
    def heap(
        self, first: int, second: int, _a3: int, _a4: int, _a5: int, operation: int
    ) -> int | None:
        """C's allocator, with the operation in a6."""
        if self._memory.witness:
            for number in _HEAP_ARGUMENTS.get(operation, ()):
                self._memory.witness.note_argument(number)
        if operation == _MALLOC:
            return self._allocate(first)
        if operation == _CALLOC:
            return self._allocate(first * second, zeroed=True)
        if operation == _REALLOC:
            return self._reallocate(first, second)
        if operation == _FREE:
            self._free(first)
            return None
        if operation == _COUNT_BLOCKS:
            return len(self._blocks)
        raise GuestFault(f"a6 = {signed(operation)} is not a heap operation of Venus")

    def _allocate(self, size: int, zeroed: bool = False) -> int:
        if not size:
            return 0
        wanted = size
        step = 1 << max(3, size.bit_length() - 3)  # few sizes, so that freed blocks fit again
        size += -size % step
        if self._freed.get(size):
            address = self._freed[size].pop()
            if zeroed:
                self._memory.write(address, bytes(size))
        elif (start := self._services.grow_heap(size, 8)) is not None:
            address = start
        else:
            return 0
        self._blocks[address] = size
        if self._memory.witness:
            self._memory.witness.note_block(address, wanted, is_set=zeroed)
        return address

    def _reallocate(self, old: int, size: int) -> int:
        if old and old not in self._blocks:
            raise GuestFault(f"cannot realloc {old:#010x}, which is not a block in use")
        kept = self._memory.view(old, min(size, self._blocks.get(old, 0)))
        new = self._allocate(size)
        if new or not size:
            self._memory.write(new, kept)
            if self._memory.witness:
                self._memory.witness.note_copy(new, old, len(kept))
            self._free(old)
        return new

    def _free(self, address: int) -> None:
        """Course programs also free what came from `sbrk`, which does no harm."""
        if address in self._blocks:
            self._freed[self._blocks.pop(address)].append(address)
        if self._memory.witness:
            self._memory.witness.note_free(address)
