"""The guest's file descriptors: the console, and regular files inside the one folder it was given.

Every name is resolved on the host, links included, and refused unless it ends up in that folder.
The guest cannot make links, so it cannot change what a name means between the check and the use.
Where hosts give different errors, the case is tested for here, and gets Linux's.
"""

import errno
import os
import stat
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, ParamSpec, TypeVar

from rvhd.errors import RvhdError
from rvhd.platforms import platform
from rvhd.simulator.host.console import Console
from rvhd.simulator.host.guest import CallError
from rvhd.simulator.stops import GuestFault

MAX_OPEN = 128
MAX_CREATED = 10_000
#: Bytes by which the guest may grow its files, in all.
MAX_GROWTH = 1 << 30
MAX_PATH = 4096
MAX_NAME = 255

#: C's `fopen` modes.
OPEN_MODES = {
    "r": os.O_RDONLY,
    "r+": os.O_RDWR,
    "w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    "w+": os.O_RDWR | os.O_CREAT | os.O_TRUNC,
    "a": os.O_WRONLY | os.O_CREAT | os.O_APPEND,
    "a+": os.O_RDWR | os.O_CREAT | os.O_APPEND,
}

Stream = Literal["stdin", "stdout", "stderr"]
STREAMS: tuple[Stream, ...] = ("stdin", "stdout", "stderr")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Status(NamedTuple):
    """All that the guest learns about a file. Owners and dates would differ from run to run."""

    mode: int
    size: int


def _reported(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make the host's errors the guest's."""

    @wraps(method)
    def reporting(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return method(*arguments, **keywords)
        except OSError as error:
            raise CallError(error.errno or errno.EIO) from None

    return reporting


class Files:
    def __init__(
        self, console: Console, folder: str | Path | None, cwd: str | Path | None = None
    ) -> None:
        for given in (folder, cwd):
            if given is not None and not os.path.isdir(given):
                raise RvhdError(f"{given}: is not a folder")
        self._console = console
        self._root = None if folder is None else Path(os.path.realpath(folder))
        #: Where relative names start.
        self._cwd = self._root if cwd is None else Path(os.path.realpath(cwd))
        if self._cwd and not (self._root and self._cwd.is_relative_to(self._root)):
            raise RvhdError(f"{cwd}: the working directory must lie in the folder of --folder")
        #: A console stream or a host descriptor, by the guest's descriptor.
        self._open: dict[int, Stream | int] = dict(enumerate(STREAMS))
        #: The flags with which each host descriptor was opened.
        self._flags: dict[int, int] = {}
        self._created = 0
        self._growth = 0
        self._explained = False
        weakref.finalize(self, _close_all, self._open)

    def read(self, descriptor: int, size: int) -> bytes:
        if self._open.get(descriptor) == "stdin":
            return self._console.read(size)
        return _reported(os.read)(self._file(descriptor), size)

    def write(self, descriptor: int, data: bytes) -> int:
        target = self._open.get(descriptor)
        if target == "stdout":
            self._console.write(data)
        elif target == "stderr":
            self._console.write_error(data)
        else:
            return self._write_file(self._file(descriptor), data)
        return len(data)

    @_reported
    def open(self, name: bytes, flags: int, lowest: int = 0) -> int:
        """`flags` are the host's. The descriptor is the first that is free from `lowest` on."""
        path = self._resolve(name)
        if path.is_dir():
            raise CallError(errno.EISDIR)
        if path.exists() and not path.is_file():  # a pipe could block, and a device is outside
            raise CallError(errno.EACCES)
        descriptor = self._free_descriptor(lowest)
        if flags & os.O_CREAT and not path.exists():
            self._count_creation()
        file = platform.open_file(path, flags)
        self._open[descriptor] = file
        self._flags[file] = flags
        return descriptor

    def open_stream(self, stream: Stream) -> int:
        descriptor = self._free_descriptor()
        self._open[descriptor] = stream
        return descriptor

    @_reported
    def close(self, descriptor: int) -> None:
        if not self.is_console(descriptor):
            os.close(self._file(descriptor))
        elif descriptor < len(STREAMS):
            return
        del self._open[descriptor]

    @_reported
    def duplicate(self, descriptor: int, number: int = 0, *, replace: bool = False) -> int:
        """A second descriptor for one file: `number` itself, or the first free from there on."""
        if descriptor not in self._open or number >= MAX_OPEN:
            raise CallError(errno.EBADF)
        if not (replace and number in self._open):
            number = self._free_descriptor(number)
        copy = original = self._open[descriptor]
        if isinstance(original, int):
            copy = os.dup(original)
            self._flags[copy] = self._flags[original]
        if isinstance(replaced := self._open.get(number), int):
            os.close(replaced)
        self._open[number] = copy
        return number

    def flags_of(self, descriptor: int) -> int:
        """The host's flags with which it was opened."""
        if self.is_console(descriptor):
            return os.O_RDONLY if self._open[descriptor] == "stdin" else os.O_WRONLY
        return self._flags[self._file(descriptor)]

    @_reported
    def truncate(self, descriptor: int, size: int) -> None:
        is_writable = self.flags_of(descriptor) & (os.O_WRONLY | os.O_RDWR)
        if size < 0 or self.is_console(descriptor) or not is_writable:
            raise CallError(errno.EINVAL)
        file = self._file(descriptor)
        growth = max(size - os.fstat(file).st_size, 0)
        self._refuse_growth(growth)
        os.ftruncate(file, size)
        self._growth += growth

    @_reported
    def seek(self, descriptor: int, offset: int, whence: int) -> int:
        if self.is_console(descriptor):
            raise CallError(errno.ESPIPE)
        file = self._file(descriptor)
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise CallError(errno.EINVAL)
        if whence == os.SEEK_CUR:
            offset += os.lseek(file, 0, os.SEEK_CUR)
        elif whence == os.SEEK_END:
            offset += os.fstat(file).st_size
        if not 0 <= offset < 1 << 31:
            raise CallError(errno.EINVAL)
        return os.lseek(file, offset, os.SEEK_SET)

    def is_console(self, descriptor: int) -> bool:
        return isinstance(self._open.get(descriptor), str)

    @_reported
    def status(self, descriptor: int) -> Status:
        if self.is_console(descriptor):  # the same when piped, so that cycle counts are too
            return Status(stat.S_IFCHR | 0o620, 0)
        return Status(stat.S_IFREG | 0o644, os.fstat(self._file(descriptor)).st_size)

    @_reported
    def status_of(self, name: bytes) -> Status:
        found = self._resolve(name).stat()
        if stat.S_ISDIR(found.st_mode):
            return Status(stat.S_IFDIR | 0o755, 0)
        return Status(stat.S_IFREG | 0o644, found.st_size)

    @_reported
    def remove(self, name: bytes) -> None:
        path = self._entry(name)
        if _is_folder(path):
            raise CallError(errno.EISDIR)
        platform.remove(path)

    @_reported
    def rename(self, old: bytes, new: bytes) -> None:
        source, target = self._entry(old), self._entry(new)
        source.lstat()  # raises if it is missing
        if source != target:
            if source in target.parents:
                raise CallError(errno.EINVAL)
            if os.path.lexists(target) and _is_folder(source) != _is_folder(target):
                raise CallError(errno.ENOTDIR if _is_folder(source) else errno.EISDIR)
            if _is_folder(target) and os.listdir(target):
                raise CallError(errno.ENOTEMPTY)
        platform.rename(source, target)

    @_reported
    def make_folder(self, name: bytes) -> None:
        path = self._entry(name)
        self._count_creation()
        path.mkdir()

    @_reported
    def remove_folder(self, name: bytes) -> None:
        path = self._entry(name)
        if os.path.lexists(path) and not _is_folder(path):
            raise CallError(errno.ENOTDIR)
        path.rmdir()

    @_reported
    def _write_file(self, file: int, data: bytes) -> int:
        size = os.fstat(file).st_size
        self._refuse_growth(max(os.lseek(file, 0, os.SEEK_CUR) - size, 0) + len(data))
        written = os.write(file, data)
        self._growth += os.fstat(file).st_size - size
        return written

    def _refuse_growth(self, size: int) -> None:
        if self._growth + size > MAX_GROWTH:
            raise GuestFault(
                f"the program has written its limit of {MAX_GROWTH >> 20} MiB of files"
            )

    def _count_creation(self) -> None:
        if self._created >= MAX_CREATED:
            raise GuestFault(f"the program has created its limit of {MAX_CREATED:,} files")
        self._created += 1

    def _file(self, descriptor: int) -> int:
        file = self._open.get(descriptor)
        if not isinstance(file, int):
            raise CallError(errno.EBADF)
        return file

    def _free_descriptor(self, lowest: int = 0) -> int:
        if len(self._open) >= MAX_OPEN:
            raise CallError(errno.EMFILE)
        return next(number for number in count(lowest) if number not in self._open)

    def _resolve(self, name: bytes) -> Path:
        """The file that `name` leads to."""
        if not name or b"\0" in name:
            raise CallError(errno.ENOENT)
        if len(name) >= MAX_PATH or max(map(len, name.split(b"/"))) > MAX_NAME:
            raise CallError(errno.ENAMETOOLONG)
        if self._root is None or self._cwd is None:
            raise self._refusal(name, "it was given no folder (see --folder)")
        text = _as_text(name)
        if not platform.is_ordinary_name(text, self._cwd):
            raise self._refusal(name, "on this system, that names no ordinary file in its folder")
        path = _real_path(self._cwd / text)
        if path is None or path.parts[: len(self._root.parts)] != self._root.parts:
            raise self._refusal(name, "that is outside its folder")
        if any(parent.is_file() for parent in path.parents[: -len(self._root.parts)]):
            raise CallError(errno.ENOTDIR)
        return path

    def _entry(self, name: bytes) -> Path:
        """The folder entry that `name` is: a link itself, and never the guest's own folder."""
        self._resolve(name)
        parent, last = os.path.split(_as_text(name).rstrip("/"))
        if last in ("", ".", ".."):
            raise CallError(errno.EINVAL)
        return self._resolve(os.fsencode(parent) or b".") / last

    def _refusal(self, name: bytes, reason: str) -> CallError:
        """Few programs check whether `open` worked, so the user is told why it did not, once."""
        if not self._explained:
            self._explained = True
            shown = repr(name[:200].decode(errors="replace"))
            self._console.write_error(
                f"rvhd: the program asked for {shown}, but {reason}\n".encode()
            )
        return CallError(errno.EACCES)


def _as_text(name: bytes) -> str:
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not platform.is_link(path)


def _real_path(path: Path) -> Path | None:
    """The path with every link followed, or None if the links form a loop."""
    real = Path(os.path.realpath(path))
    # At a loop `realpath` gives up, and leaves the links after it unfollowed.
    return None if any(platform.is_link(part) for part in (real, *real.parents)) else real


def _close_all(files: dict[int, Stream | int]) -> None:
    for file in files.values():
        if isinstance(file, int):
            with suppress(OSError):
                os.close(file)
