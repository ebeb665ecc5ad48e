"""What rvhd needs of the operating system, on Windows for x86-64. `posix` explains each name."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import errno
import io
import mmap
import msvcrt
import os
import re
import signal
import struct
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import byref, c_uint32, c_void_p
from pathlib import Path
from typing import Any, BinaryIO

from rvhd.errors import RvhdError

#: Windows's calling convention, in the object format that LLVM's linker knows best.
TRIPLE_SUFFIX = "-elf"
#: llvmlite has only the older linker here, which may put code and data any distance apart.
USES_JIT_LINK = False
RELOCATION_MODEL = "static"
CODE_MODEL = "large"
#: Windows delivers a fault just below the stack pointer. LLVM allows for that only in functions
#: with the system's own calling convention.
FUNCTION_ATTRIBUTES = "nounwind noredzone"
# Under Wine, such code gave wrong results once it had met one of the faults that commit memory.
MAY_USE_AVX512 = False
#: Stack probes and the delivery of faults read these from the thread's block, at gs.
_THREAD_CELL = "ptr addrspace(256) inttoptr (i64 {} to ptr addrspace(256))"
STACK_TOP_CELLS = (_THREAD_CELL.format(0x8),)
STACK_BOTTOM_CELLS = (_THREAD_CELL.format(0x10), _THREAD_CELL.format(0x1478))
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)
END_OF_INPUT_KEY = "Ctrl-Z and Enter"
HAS_GNU_CPP = True

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileMappingW.restype = _kernel.CreateJobObjectW.restype = c_void_p

_COMMIT_STEP = 256 << 10
#: Enough for the whole address space, at a few reservations for each machine.
_MAX_RESERVATIONS = 1 << 16
_ACCESS_VIOLATION = 0xC0000005
_MEM_COMMIT = 0x1000
_PAGE_READWRITE = 4
_SEC_RESERVE = 0x4000000
#: Windows charges committed memory whether or not it is touched. So a reservation starts with none,
#: and this handler of faults commits it a step at a time. `spans` has each one's start and size,
#: and ends at a start of zero.
_FAULT_HANDLER = f"""
@spans = protected global [{_MAX_RESERVATIONS + 1} x [2 x i64]] zeroinitializer
declare ptr @VirtualAlloc(i64, i64, i32, i32)
define i32 @commit(ptr %fault) nounwind {{
entry:
  %record = load ptr, ptr %fault
  %code = load i32, ptr %record
  %address.cell = getelementptr i8, ptr %record, i64 40
  %address = load i64, ptr %address.cell
  %is_access = icmp eq i32 %code, {_ACCESS_VIOLATION}
  br i1 %is_access, label %search, label %decline
search:
  %span = phi ptr [@spans, %entry], [%next, %compare]
  %start = load volatile i64, ptr %span
  %is_last = icmp eq i64 %start, 0
  br i1 %is_last, label %decline, label %compare
compare:
  %size.cell = getelementptr i64, ptr %span, i64 1
  %size = load volatile i64, ptr %size.cell
  %next = getelementptr i64, ptr %span, i64 2
  %offset = sub i64 %address, %start
  %is_inside = icmp ult i64 %offset, %size
  br i1 %is_inside, label %found, label %search
found:
  %step = and i64 %offset, {-_COMMIT_STEP}
  %first = add i64 %start, %step
  %left = sub i64 %size, %step
  %bytes = call i64 @llvm.umin.i64(i64 %left, i64 {_COMMIT_STEP})
  %given = call ptr @VirtualAlloc(i64 %first, i64 %bytes, i32 {_MEM_COMMIT}, i32 {_PAGE_READWRITE})
  %is_given = icmp ne ptr %given, null
  %resume = sext i1 %is_given to i32
  ret i32 %resume
decline:
  ret i32 0
}}
"""
_spans: Any = None
_spans_lock = threading.Lock()

#: The system, its administrators, and two names for a file's owner.
_TRUSTED = tuple(
    bytes([1, len(parts)]) + authority.to_bytes(6) + struct.pack(f"<{len(parts)}I", *parts)
    for authority, *parts in ((5, 18), (5, 32, 544), (3, 0), (3, 4))
)
#: Such an entry narrows a user's access for sandboxed applications, and admits no other user.
_APPLICATION_AUTHORITY = 15
#: Adding, changing and deleting files, and changing who may.
_WRITE_RIGHTS = 0x500D0046
#: A device, a character that names a stream or a pattern, or an ending that Windows drops.
_SPECIAL_NAME = (
    r"(?is)(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\..*)?"
    r'|.*[<>:"|?*\x00-\x1f].*|.*[. ]'
)
_IS_NAME_SURROGATE = 1 << 29
#: Arguments of `CreateFileW`.
_CREATE_NEW = 1
_OPEN_EXISTING = 3
_OPEN_ALWAYS = 4
_SHARE_EVERYTHING = 7
#: Arguments of `SetInformationJobObject`.
_EXTENDED_LIMIT_INFORMATION = 9
_LIMIT_PROCESS_TIME = 0x2
_LIMIT_PROCESS_MEMORY = 0x100
_KILL_ON_JOB_CLOSE = 0x2000


def _checked(result: int) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def register_at_fork(**_hooks: Callable[[], object]) -> None:
    pass


def reserve(size: int, link: Callable[[str, list[str]], list[int]]) -> mmap.mmap:
    global _spans
    if "AMD64" not in sys.version:
        raise RvhdError("on Windows, rvhd needs the x86-64 build of Python; Arm PCs run it too")
    # `mmap` cannot ask for a section that is only reserved, but it can open one by name.
    name = f"rvhd-{os.urandom(16).hex()}"
    high, low = map(c_uint32, divmod(size, 1 << 32))
    kind = _PAGE_READWRITE | _SEC_RESERVE
    section = _checked(_kernel.CreateFileMappingW(c_void_p(-1), None, kind, high, low, name))
    try:
        memory = mmap.mmap(-1, size, tagname=name)
    finally:
        _winapi.CloseHandle(section)
    with _spans_lock:
        if _spans is None:
            handler, table = link(_FAULT_HANDLER, ["commit", "spans"])
            _kernel.AddVectoredExceptionHandler(1, c_void_p(handler))
            _spans = (ctypes.c_uint64 * 2 * _MAX_RESERVATIONS).from_address(table)
        span = next(span for span in _spans if not span[1])
        span[:] = ctypes.addressof(ctypes.c_char.from_buffer(memory)), size
    weakref.finalize(memory, span.__setitem__, 1, 0).atexit = False
    return memory


def prepare_stack(stack: memoryview) -> None:
    """The handler of faults runs on this stack, so it must be committed already."""
    bytes(stack[:: _COMMIT_STEP // 2])
    bytes(stack[-1:])


def prefer_huge_pages(_memory: mmap.mmap, _offset: int, _size: int) -> None:
    pass


class _Redirected(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # the C library's word for a pipe that was closed
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise

    def isatty(self) -> bool:
        return False  # the C library takes NUL for a terminal


def prepare_streams() -> None:
    """Escape sequences on a console; elsewhere, UTF-8 with bare newlines."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            continue
        if (mode := _console_mode(descriptor)) is not None:
            processes_escapes = 4
            _kernel.SetConsoleMode(_handle(descriptor), mode | processes_escapes)
        else:
            stream = io.BufferedWriter(_Redirected(descriptor, "w", closefd=False))
            text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", "\n", name == "stderr")
            setattr(sys, name, text)


def _handle(descriptor: int) -> c_void_p:
    return c_void_p(msvcrt.get_osfhandle(descriptor))


def _console_mode(descriptor: int) -> int | None:
    mode = c_uint32()
    return mode.value if _kernel.GetConsoleMode(_handle(descriptor), byref(mode)) else None


def has_input(stream: BinaryIO) -> bool:
    descriptor, waiting = stream.fileno(), c_uint32()
    if _console_mode(descriptor) is not None:
        return msvcrt.kbhit()
    is_open_pipe = _kernel.PeekNamedPipe(_handle(descriptor), None, 0, None, byref(waiting), None)
    return not is_open_pipe or waiting.value > 0


def as_typed(stream: BinaryIO, data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n") if b"\r" in data and stream.isatty() else data


def signal_pipe() -> tuple[int, int]:
    return os.pipe()


def kill_tree(pid: int) -> None:
    from subprocess import run

    taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
    run([taskkill, "/F", "/T", "/PID", str(pid)], capture_output=True)
    with suppress(OSError):
        os.kill(pid, signal.SIGTERM)


@contextmanager
def limited(
    command: Sequence[str], seconds: int, memory: int
) -> Iterator[tuple[list[str], Callable[[int], None]]]:
    def admit(pid: int) -> None:
        process = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, pid)
        _kernel.AssignProcessToJobObject(c_void_p(job), c_void_p(process))  # it may have ended
        _winapi.CloseHandle(process)

    # This is a JOBOBJECT_EXTENDED_LIMIT_INFORMATION, which counts time in units of 100 ns.
    flags = _LIMIT_PROCESS_TIME | _LIMIT_PROCESS_MEMORY | _KILL_ON_JOB_CLOSE
    limits = struct.pack("<q8xI92xQ24x", seconds * 10**7, flags, memory)
    job = _checked(_kernel.CreateJobObjectW(None, None))
    try:
        _checked(
            _kernel.SetInformationJobObject(
                c_void_p(job), _EXTENDED_LIMIT_INFORMATION, limits, len(limits)
            )
        )
        yield list(command), admit
    finally:
        _winapi.CloseHandle(job)


def wait_for_end_of_parent(parent: int) -> None:
    with suppress(OSError):  # it has ended already
        process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        _winapi.WaitForSingleObject(process, _winapi.INFINITE)


def is_own_connection(_local: tuple[str, int], _remote: tuple[str, int]) -> bool:
    return True


def is_private(folder: Path) -> bool:
    security = ctypes.WinDLL("advapi32", use_last_error=True)
    found, size = ctypes.create_string_buffer(1 << 16), byref(c_uint32())
    own_token = c_void_p(-4)
    token_user = 1
    _checked(security.GetTokenInformation(own_token, token_user, found, len(found), size))
    user = _identifier(found.raw, c_void_p.from_buffer(found).value - ctypes.addressof(found))  # type: ignore[operator]
    owner_and_access = 1 | 4
    _checked(security.GetFileSecurityW(str(folder), owner_and_access, found, len(found), size))
    descriptor = found.raw
    owner, access_list = struct.unpack_from("<4xI8xI", descriptor)
    if not owner or not access_list:  # as on FAT, where everyone may do anything
        return False
    writers = [_identifier(descriptor, owner)]
    entry = access_list + 8
    for _ in range(struct.unpack_from("<4xH", descriptor, access_list)[0]):
        kind, length, rights = struct.unpack_from("<BxHI", descriptor, entry)
        is_denial = kind == 1
        if rights & _WRITE_RIGHTS and not is_denial:
            writers.append(_identifier(descriptor, entry + 8))
        entry += length
    return all(who in (user, *_TRUSTED) or who[7] == _APPLICATION_AUTHORITY for who in writers)


def _identifier(data: bytes, offset: int) -> bytes:
    """The security identifier that starts there."""
    return data[offset : offset + 8 + 4 * data[offset + 1]]


def changed_ns(status: os.stat_result) -> int:
    return status.st_mtime_ns


def make_executable(_descriptor: int) -> None:
    pass


def open_file(path: str | Path, flags: int) -> int:
    read, write = _winapi.GENERIC_READ, _winapi.GENERIC_WRITE
    access = (read, write, read | write)[flags & 3] | (write if flags & os.O_TRUNC else 0)
    creation = _OPEN_EXISTING
    if flags & os.O_CREAT:
        creation = _CREATE_NEW if flags & os.O_EXCL else _OPEN_ALWAYS
    _kernel.CreateFileW.restype = ctypes.c_ssize_t
    handle = _kernel.CreateFileW(
        str(path), c_uint32(access), _SHARE_EVERYTHING, None, creation, 0, None
    )
    _checked(handle != -1)
    descriptor = msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)
    if flags & os.O_TRUNC:
        os.ftruncate(descriptor, 0)
    return descriptor


def remove(path: Path) -> None:
    """An open file may keep its name until it is closed, so it is given another first."""
    if not os.access(path, os.W_OK):
        path.unlink()  # which says why not
    else:
        _move_aside(path).unlink()


def _move_aside(path: Path) -> Path:
    return path.rename(path.with_name(f".removed-{os.urandom(6).hex()}"))


def rename(old: Path, new: Path) -> None:
    try:
        old.replace(new)
    except PermissionError:  # `new` may be open, or an empty folder
        if not os.path.lexists(new) or new.samefile(old):
            raise
        aside = _move_aside(new)
        try:
            old.rename(new)
        except OSError:
            aside.rename(new)
            raise
        if aside.is_dir():
            aside.rmdir()
        else:
            aside.unlink()


def is_ordinary_name(name: str, folder: Path) -> bool:
    """Only to look at another drive could open a device, or log in to another computer."""
    path = Path(name)
    if re.match(r"[\\/]{2}", name) and not path.drive:
        return False
    if path.drive and not (path.root and path.drive.lower() == folder.drive.lower()):
        return False
    parts = path.parts[1:] if path.anchor else path.parts
    return not any(part != ".." and re.fullmatch(_SPECIAL_NAME, part) for part in parts)


def is_link(path: Path) -> bool:
    """Junctions count too."""
    try:
        return bool(path.lstat().st_reparse_tag & _IS_NAME_SURROGATE)
    except OSError:
        return False
