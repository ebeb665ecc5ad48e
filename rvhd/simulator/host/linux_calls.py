"""Calls with Linux's numbers, and the older ones that newlib and Spike's proxy kernel add.

A failure returns minus `errno`. The same methods serve `ecall` and requests through `tohost`.
"""

import errno
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from rvhd.dialects import GNU, LINUX_CALLS, RARS, Calls
from rvhd.isa.words import WORD, signed
from rvhd.simulator.host.files import OPEN_MODES, Status
from rvhd.simulator.host.guest import CHUNK, CallError, needs, numbered_by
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
#: A file's status counts its size in blocks of this many bytes.
_BLOCK = 512
_MAP_FIXED = 0x10
_MAP_ANONYMOUS = 0x20
#: Where `mmap` finds room: far above a heap that starts after the image.
_MAPPINGS = range(0x40000000, 0x70000000)

_ACCESS = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR)
#: Linux's flags of `open`. newlib has other values; see `Calls.open_flags`.
_O_CREAT = 0x40
_O_EXCL = 0x80
_O_TRUNC = 0x200
_O_APPEND = 0x400
_LINUX_FLAGS = {
    _O_CREAT: os.O_CREAT,
    _O_EXCL: os.O_EXCL,
    _O_TRUNC: os.O_TRUNC,
    _O_APPEND: os.O_APPEND,
}
_NEWLIB_APPEND = GNU.calls.open_flags[0]
_RARS_MODES = dict(RARS.calls.open_modes)


def open_flags(calls: Calls) -> dict[int, int]:
    """The host's flag for each of a dialect's."""
    meanings = os.O_APPEND, os.O_CREAT, os.O_EXCL, os.O_TRUNC
    return dict(zip(calls.open_flags, meanings, strict=True))


_NEWLIB_FLAGS = open_flags(GNU.calls)


@numbered_by(LINUX_CALLS)
class LinuxCalls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._files, self._memory = services.files, services.memory
        self._program = services.guest.program
        self._mapped_from = _MAPPINGS.stop
        #: Set once the program has used the `open` that Linux lacks, as RARS and newlib do.
        self.opens_without_at = False

    def exit(self, code: int) -> None:
        raise ProgramExit(signed(code))

    def read(self, descriptor: int, address: int, size: int) -> int:
        return self._services.read_into(descriptor, address, size)

    def write(self, descriptor: int, address: int, size: int) -> int:
        return self._services.write_from(descriptor, address, size)

    def readv(self, descriptor: int, vectors: int, count: int) -> int:
        total = 0
        for address, size in self._vectors(vectors, count):
            done = self.read(descriptor, address, size)
            total += done
            if done < size:
                break
        return total

    def writev(self, descriptor: int, vectors: int, count: int) -> int:
        return sum(self.write(descriptor, *vector) for vector in self._vectors(vectors, count))

    def pread(self, descriptor: int, address: int, size: int, offset: int) -> int:
        with self._at_offset(descriptor, offset):
            return self.read(descriptor, address, size)

    def pwrite(self, descriptor: int, address: int, size: int, offset: int) -> int:
        with self._at_offset(descriptor, offset):
            return self.write(descriptor, address, size)

    def ftruncate(self, descriptor: int, size: int) -> int:
        self._files.truncate(descriptor, signed(size))
        return 0

    def dup(self, descriptor: int) -> int:
        return self._files.duplicate(descriptor)

    def dup3(self, descriptor: int, number: int) -> int:
        if number == descriptor:
            raise CallError(errno.EINVAL)
        return self._files.duplicate(descriptor, number, replace=True)

    @needs(2)
    def fcntl(self, descriptor: int, command: int, argument: int) -> int:
        """Nothing is ever executed or waited for, so those flags are accepted and ignored."""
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

    def openat(self, folder: int, name: int, flags: int) -> int:
        # Two combinations make no sense on Linux, and are how newlib says "a" and "w".
        is_newlib_write = flags & (_O_CREAT | _O_TRUNC | _O_APPEND) == _O_TRUNC | _O_APPEND
        is_newlib = flags & _NEWLIB_APPEND or is_newlib_write
        table = _NEWLIB_FLAGS if is_newlib else _LINUX_FLAGS
        return self._files.open(self._name(folder, name), host_flags(flags, table))

    def open(self, name: int, flags: int) -> int:
        self.opens_without_at = True
        if flags in _RARS_MODES and not self._program.foreign:
            chosen = OPEN_MODES[_RARS_MODES[flags]]
        else:
            chosen = host_flags(flags, _LINUX_FLAGS if flags & _O_CREAT else _NEWLIB_FLAGS)
        return self._files.open(self._memory.string(name), chosen)

    def close(self, descriptor: int) -> int:
        self._files.close(descriptor)
        return 0

    @needs(3)
    def lseek(self, descriptor: int, offset: int, whence: int, a3: int, a4: int) -> int:
        """On 32-bit Linux itself this number is `llseek(fd, high, low, &result, whence)`."""
        if self.opens_without_at or offset not in (0, WORD) or a3 < _PAGE or a4 > os.SEEK_END:
            return self._files.seek(descriptor, signed(offset), whence)
        position = self._files.seek(descriptor, signed(offset) << 32 | whence, a4)
        return self._store(a3, "<q", position)

    def fstat(self, descriptor: int, address: int) -> int:
        return self._store_status(address, self._files.status(descriptor))

    def fstatat(self, folder: int, name: int, address: int) -> int:
        return self._store_status(address, self._files.status_of(self._name(folder, name)))

    def statx(self, folder: int, name: int, flags: int, _mask: int, address: int) -> int:
        if flags & _AT_EMPTY_PATH and not (name and self._memory.string(name)):
            mode, size = self._files.status(folder)
        else:
            mode, size = self._files.status_of(self._name(folder, name))
        fields = _STATX_MASK, _PAGE, 1, mode, size, -(-size // _BLOCK)
        return self._store(address, "<II8xI8xH10xQQ200x", *fields)

    def stat(self, name: int, address: int) -> int:
        return self.fstatat(AT_FDCWD, name, address)

    def faccessat(self, folder: int, name: int) -> int:
        self._files.status_of(self._name(folder, name))
        return 0

    def access(self, name: int) -> int:
        return self.faccessat(AT_FDCWD, name)

    def unlinkat(self, folder: int, name: int, flags: int) -> int:
        remove = self._files.remove_folder if flags & _AT_REMOVEDIR else self._files.remove
        remove(self._name(folder, name))
        return 0

    def unlink(self, name: int) -> int:
        return self.unlinkat(AT_FDCWD, name, 0)

    def mkdirat(self, folder: int, name: int) -> int:
        self._files.make_folder(self._name(folder, name))
        return 0

    def mkdir(self, name: int) -> int:
        return self.mkdirat(AT_FDCWD, name)

    def renameat(self, old_folder: int, old: int, new_folder: int, new: int) -> int:
        self._files.rename(self._name(old_folder, old), self._name(new_folder, new))
        return 0

    def link(self) -> int:
        raise CallError(errno.EPERM)

    def getcwd(self, address: int, size: int) -> int:
        """The guest never learns where its folder is."""
        if size < 2:
            raise CallError(errno.ERANGE)
        self._memory.write(address, b".\0")
        return 2

    def ioctl(self) -> int:
        raise CallError(errno.ENOTTY)

    def brk(self, address: int) -> int:
        has_mappings = self._mapped_from < _MAPPINGS.stop
        if not has_mappings or address <= self._mapped_from:
            self._memory.set_brk(address)
        return self._memory.brk

    @needs(2)
    def mmap(self, _address: int, size: int, _protection: int, flags: int) -> int:
        """It maps only fresh pages of zeros, and never a file."""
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

    def succeed(self) -> int:
        """These do nothing: munmap, mprotect, madvise, and robust lists, signals and user ids."""
        return 0

    def getpid(self) -> int:
        return _PROCESS_ID

    def uname(self, address: int) -> int:
        self._memory.write(address, b"".join(name.ljust(65, b"\0") for name in _SYSTEM_NAMES))
        return 0

    def kill(self, process: int, signal: int) -> int:
        if process not in (0, _PROCESS_ID):
            raise CallError(errno.ESRCH)
        if signal:
            raise ProgramExit(128 + (signal & 127))
        return 0

    def tgkill(self, _group: int, thread: int, signal: int) -> int:
        return self.kill(thread, signal)

    def clock_gettime(self, clock: int, address: int) -> int:
        now = self._services.uptime_ns() if clock else self._services.date_ns()
        return self._store(address, "<qq", *divmod(now, NANOSECONDS))

    def gettimeofday(self, address: int) -> int:
        return self._store(address, "<qi", *divmod(self._services.date_ns() // 1000, 10**6))

    def times(self, address: int) -> int:
        """It counts microseconds, which is newlib's CLOCKS_PER_SEC on RISC-V."""
        ticks = self._services.uptime_ns() // 1000 & WORD
        self._store(address, "<4I", ticks, 0, 0, 0)
        return ticks

    def time(self, address: int) -> int:
        now = self._services.date_ns() // NANOSECONDS
        self._store(address, "<I", now & WORD)
        return now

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
        blocks = -(-status.size // _BLOCK)
        return self._store(address, "<16xII24xqi4xq56x", status.mode, 1, status.size, _PAGE, blocks)


def host_flags(flags: int, table: dict[int, int]) -> int:
    if flags & 3 == 3:
        raise CallError(errno.EINVAL)
    return _ACCESS[flags & 3] | sum(host for guest, host in table.items() if flags & guest)
