"""Calls with Linux's numbers, and the older ones that newlib and Spike's proxy kernel add.

A failure returns minus `errno`. The same methods serve `ecall` and requests through `tohost`.
"""

import errno
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from rvhd.dialects import GNU, RARS, Calls
from rvhd.isa.words import WORD, signed
from rvhd.simulator.host.files import OPEN_MODES, Status
from rvhd.simulator.host.guest import CHUNK, CallError, call, needs
from rvhd.simulator.host.services import NANOSECONDS, Services
from rvhd.simulator.stops import ProgramExit

AT_FDCWD = -100 & WORD
_AT_REMOVEDIR = 0x200
_AT_EMPTY_PATH = 0x1000
#: The commands of `fcntl`.
_F_DUPFD = 0
_F_GETFD = 1
_F_SETFD = 2
_F_GETFL = 3
_F_SETFL = 4
_F_DUPFD_CLOEXEC = 1030
#: The fields that `statx` fills in: type, mode, links, size and blocks.
_STATX_MASK = 0x607
#: System, node, release, version, machine and domain. C libraries refuse too old a release.
_SYSTEM_NAMES = (b"Linux", b"rvhd", b"6.1.0", b"rvhd", b"riscv32", b"")
_PROCESS_ID = 1
_MAX_VECTORS = 1024
_PAGE = 4096
_MAP_FIXED = 0x10
_MAP_ANONYMOUS = 0x20
#: Where `mmap` finds room: far above a heap that starts after the image.
_MAPPINGS = range(0x40000000, 0x70000000)

_ACCESS = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR)
_O_APPEND = 0x400
_LINUX_FLAGS = {0x40: os.O_CREAT, 0x80: os.O_EXCL, 0x200: os.O_TRUNC, _O_APPEND: os.O_APPEND}
_RARS_MODES = dict(RARS.calls.open_modes)


def open_flags(calls: Calls) -> dict[int, int]:
    """The host's flag for each of a dialect's."""
    meanings = os.O_APPEND, os.O_CREAT, os.O_EXCL, os.O_TRUNC
    return dict(zip(calls.open_flags, meanings, strict=True))


_NEWLIB_FLAGS = open_flags(GNU.calls)


class LinuxCalls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._files, self._memory = services.files, services.memory
        self._program = services.guest.program
        self._mapped_from = _MAPPINGS.stop
        #: Set once the program has used the `open` that Linux lacks, as RARS and newlib do.
        self.opens_without_at = False

    @call(93, 94)
    def exit(self, code: int) -> None:
        raise ProgramExit(signed(code))

    @call(63)
    def read(self, descriptor: int, address: int, size: int) -> int:
        return self._services.read_into(descriptor, address, size)

    @call(64)
    def write(self, descriptor: int, address: int, size: int) -> int:
        return self._services.write_from(descriptor, address, size)

    @call(65)
    def readv(self, descriptor: int, vectors: int, count: int) -> int:
        total = 0
        for address, size in self._vectors(vectors, count):
            done = self.read(descriptor, address, size)
            total += done
            if done < size:
                break
        return total

    @call(66)
    def writev(self, descriptor: int, vectors: int, count: int) -> int:
        return sum(self.write(descriptor, *vector) for vector in self._vectors(vectors, count))

    @call(67)
    def pread(self, descriptor: int, address: int, size: int, offset: int) -> int:
        with self._at_offset(descriptor, offset):
            return self.read(descriptor, address, size)

    @call(68)
    def pwrite(self, descriptor: int, address: int, size: int, offset: int) -> int:
        with self._at_offset(descriptor, offset):
            return self.write(descriptor, address, size)

    @call(46)
    def ftruncate(self, descriptor: int, size: int) -> int:
        self._files.truncate(descriptor, signed(size))
        return 0

    @call(23)
    def dup(self, descriptor: int) -> int:
        return self._files.duplicate(descriptor)

    @call(24)
    def dup3(self, descriptor: int, number: int) -> int:
        if number == descriptor:
            raise CallError(errno.EINVAL)
        return self._files.duplicate(descriptor, number, replace=True)

    @call(25)
    @needs(2)
    def fcntl(self, descriptor: int, command: int, argument: int) -> int:
        """Nothing is ever executed or waited for, so those flags are taken and not kept."""
        flags = self._files.flags_of(descriptor)
        appends = _O_APPEND if flags & os.O_APPEND else 0
        if command in (_F_DUPFD, _F_DUPFD_CLOEXEC):
            return self._files.duplicate(descriptor, argument)
        if command == _F_GETFL:
            return _ACCESS.index(flags & (os.O_WRONLY | os.O_RDWR)) | appends
        keeps_appending = command == _F_SETFL and argument & _O_APPEND == appends
        if command in (_F_GETFD, _F_SETFD) or keeps_appending:
            return 0
        raise CallError(errno.EINVAL)

    @call(56)
    def openat(self, folder: int, name: int, flags: int) -> int:
        # Two combinations make no sense on Linux, and are how newlib says "a" and "w".
        is_newlib = flags & 0x8 or flags & 0x640 == 0x600
        table = _NEWLIB_FLAGS if is_newlib else _LINUX_FLAGS
        return self._files.open(self._name(folder, name), host_flags(flags, table))

    @call(1024)
    def open(self, name: int, flags: int) -> int:
        self.opens_without_at = True
        if flags in _RARS_MODES and not self._program.foreign:
            chosen = OPEN_MODES[_RARS_MODES[flags]]
        else:
            chosen = host_flags(flags, _LINUX_FLAGS if flags & 0x40 else _NEWLIB_FLAGS)
        return self._files.open(self._memory.string(name), chosen)

    @call(57)
    def close(self, descriptor: int) -> int:
        self._files.close(descriptor)
        return 0

    @call(62)
    @needs(3)
    def lseek(self, descriptor: int, offset: int, whence: int, a3: int, a4: int) -> int:
        """On 32-bit Linux itself this number is `llseek(fd, high, low, &result, whence)`."""
        if self.opens_without_at or offset not in (0, WORD) or a3 < _PAGE or a4 > os.SEEK_END:
            return self._files.seek(descriptor, signed(offset), whence)
        position = self._files.seek(descriptor, signed(offset) << 32 | whence, a4)
        return self._store(a3, "<q", position)

    @call(80)
    def fstat(self, descriptor: int, address: int) -> int:
        return self._store_status(address, self._files.status(descriptor))

    @call(79)
    def fstatat(self, folder: int, name: int, address: int) -> int:
        return self._store_status(address, self._files.status_of(self._name(folder, name)))

    @call(291)
    def statx(self, folder: int, name: int, flags: int, _mask: int, address: int) -> int:
        if flags & _AT_EMPTY_PATH and not (name and self._memory.string(name)):
            mode, size = self._files.status(folder)
        else:
            mode, size = self._files.status_of(self._name(folder, name))
        fields = _STATX_MASK, _PAGE, 1, mode, size, -(-size // 512)
        return self._store(address, "<II8xI8xH10xQQ200x", *fields)

    @call(1038, 1039)
    def stat(self, name: int, address: int) -> int:
        return self.fstatat(AT_FDCWD, name, address)

    @call(48)
    def faccessat(self, folder: int, name: int) -> int:
        self._files.status_of(self._name(folder, name))
        return 0

    @call(1033)
    def access(self, name: int) -> int:
        return self.faccessat(AT_FDCWD, name)

    @call(35)
    def unlinkat(self, folder: int, name: int, flags: int) -> int:
        remove = self._files.remove_folder if flags & _AT_REMOVEDIR else self._files.remove
        remove(self._name(folder, name))
        return 0

    @call(1026)
    def unlink(self, name: int) -> int:
        return self.unlinkat(AT_FDCWD, name, 0)

    @call(34)
    def mkdirat(self, folder: int, name: int) -> int:
        self._files.make_folder(self._name(folder, name))
        return 0

    @call(1030)
    def mkdir(self, name: int) -> int:
        return self.mkdirat(AT_FDCWD, name)

    @call(38, 276)
    def renameat(self, old_folder: int, old: int, new_folder: int, new: int) -> int:
        self._files.rename(self._name(old_folder, old), self._name(new_folder, new))
        return 0

    @call(37, 1025)
    def link(self) -> int:
        raise CallError(errno.EPERM)

    @call(17)
    def getcwd(self, address: int, size: int) -> int:
        """The guest never learns where its folder is."""
        if size < 2:
            raise CallError(errno.ERANGE)
        self._memory.write(address, b".\0")
        return 2

    @call(29)
    def ioctl(self) -> int:
        raise CallError(errno.ENOTTY)

    @call(214)
    def brk(self, address: int) -> int:
        has_mappings = self._mapped_from < _MAPPINGS.stop
        if not has_mappings or address <= self._mapped_from:
            self._memory.set_brk(address)
        return self._memory.brk

    @call(222)
    @needs(2)
    def mmap(self, _address: int, size: int, _protection: int, flags: int) -> int:
        """Fresh zeroed pages only."""
        if not size or flags & (_MAP_FIXED | _MAP_ANONYMOUS) != _MAP_ANONYMOUS:
            raise CallError(errno.EINVAL)
        if self._program.foreign and self._memory.brk <= _MAPPINGS.start:
            start = self._mapped_from - size & -_PAGE
            if start < _MAPPINGS.start:
                raise CallError(errno.ENOMEM)
            self._mapped_from = start
            return start
        if (grown := self._services.grow_heap(size, _PAGE)) is None:
            raise CallError(errno.ENOMEM)
        return grown

    @call(99, 134, 135, 174, 175, 176, 177, 215, 226, 233)
    def succeed(self) -> int:
        """Robust lists, signal handlers and masks, user and group, munmap, mprotect, madvise."""
        return 0

    @call(96, 172, 178)
    def getpid(self) -> int:
        return _PROCESS_ID

    @call(160)
    def uname(self, address: int) -> int:
        self._memory.write(address, b"".join(name.ljust(65, b"\0") for name in _SYSTEM_NAMES))
        return 0

    @call(129, 130)
    def kill(self, process: int, signal: int) -> int:
        if process not in (0, _PROCESS_ID):
            raise CallError(errno.ESRCH)
        if signal:
            raise ProgramExit(128 + (signal & 127))
        return 0

    @call(131)
    def tgkill(self, _group: int, thread: int, signal: int) -> int:
        return self.kill(thread, signal)

    @call(113, 403)
    def clock_gettime(self, clock: int, address: int) -> int:
        now = self._services.uptime_ns() if clock else self._services.date_ns()
        return self._store(address, "<qq", *divmod(now, NANOSECONDS))

    @call(169)
    def gettimeofday(self, address: int) -> int:
        return self._store(address, "<qi", *divmod(self._services.date_ns() // 1000, 10**6))

    @call(153)
    def times(self, address: int) -> int:
        """In microseconds, which is newlib's CLOCKS_PER_SEC on RISC-V."""
        ticks = self._services.uptime_ns() // 1000 & WORD
        self._store(address, "<4I", ticks, 0, 0, 0)
        return ticks

    @call(1062)
    def time(self, address: int) -> int:
        now = self._services.date_ns() // NANOSECONDS
        self._store(address, "<I", now & WORD)
        return now

    @call(278)
    def getrandom(self, address: int, size: int) -> int:
        data = self._services.random.randbytes(min(size, CHUNK))
        self._memory.write(address, data)
        return len(data)

    @contextmanager
    def _at_offset(self, descriptor: int, offset: int) -> Iterator[None]:
        position = self._files.seek(descriptor, 0, os.SEEK_CUR)
        self._files.seek(descriptor, signed(offset), os.SEEK_SET)
        try:
            yield
        finally:
            self._files.seek(descriptor, position, os.SEEK_SET)

    def _name(self, folder: int, address: int) -> bytes:
        name = self._memory.string(address)
        if folder != AT_FDCWD and not name.startswith(b"/"):  # no descriptor is a folder
            raise CallError(errno.EBADF)
        return name

    def _vectors(self, address: int, count: int) -> list[tuple[int, int]]:
        if count > _MAX_VECTORS:
            raise CallError(errno.EINVAL)
        return list(struct.iter_unpack("<II", self._memory.read(address, 8 * count)))

    def _store(self, address: int, layout: str, *values: int) -> int:
        if address:
            self._memory.write(address, struct.pack(layout, *values))
        return 0

    def _store_status(self, address: int, status: Status) -> int:
        """The 128 bytes of newlib's `struct kernel_stat`: mode, links, size, block size, blocks."""
        blocks = -(-status.size // 512)
        return self._store(address, "<16xII24xqi4xq56x", status.mode, 1, status.size, 4096, blocks)


def host_flags(flags: int, table: dict[int, int]) -> int:
    if flags & 3 == 3:
        raise CallError(errno.EINVAL)
    return _ACCESS[flags & 3] | sum(host for guest, host in table.items() if flags & guest)
