"""What rvhd needs of the operating system, on Linux and macOS."""

import mmap
import os
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

#: Added to the process's target triple.
TRIPLE_SUFFIX = ""
#: How LLVM is to generate and link code.
USES_JIT_LINK = True
RELOCATION_MODEL = "pic"
CODE_MODEL = "small"
FUNCTION_ATTRIBUTES = "nounwind"
MAY_USE_AVX512 = True
#: IR pointers to where the system keeps the top, and the bottom, of the thread's stack.
STACK_TOP_CELLS: tuple[str, ...] = ()
STACK_BOTTOM_CELLS: tuple[str, ...] = ()
#: The signals that ask a process to end, apart from Ctrl-C's.
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)
END_OF_INPUT_KEY = "Ctrl-D"
#: On macOS, the command `cpp` is clang's.
HAS_GNU_CPP = sys.platform != "darwin"

_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0

register_at_fork = os.register_at_fork
remove = os.unlink
rename = os.replace


def reserve(size: int, _link: Callable[[str, list[str]], list[int]]) -> mmap.mmap:
    """Zeros that cost nothing until touched. `_link` gives the addresses of names in some IR."""
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)


def prepare_stack(_stack: memoryview) -> None:
    """Make reserved memory fit to be a stack."""


def prefer_huge_pages(memory: mmap.mmap, offset: int, size: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # the kernel may have none
            memory.madvise(mmap.MADV_HUGEPAGE, offset, size)


def prepare_streams() -> None:
    """Make a command's standard streams write UTF-8, bare newlines and escape sequences."""


def has_input(stream: BinaryIO) -> bool:
    """Whether a read would return at once."""
    import select

    return bool(select.select([stream], [], [], 0)[0])


def as_typed(_stream: BinaryIO, data: bytes) -> bytes:
    """What was read from a stream, with a terminal's Enter key as one newline."""
    return data


def signal_pipe() -> tuple[int, int]:
    """A pipe that `signal.set_wakeup_fd` accepts."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    return reader, writer


def kill_tree(pid: int) -> None:
    """Kill a process and all that it has started, as a compiler driver starts the compiler."""
    children: list[str] = []
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)  # so that it starts no more
        if sys.platform == "linux":
            for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                children += listing.read_text("ascii").split()
        else:
            with os.popen(f"pgrep -P {pid}") as listed:
                children = listed.read().split()
    for child in children:
        kill_tree(int(child))
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)


@contextmanager
def limited(
    command: Sequence[str], seconds: int, memory: int
) -> Iterator[tuple[list[str], Callable[[int], None]]]:
    """Bound the processor time and bytes of a tool and of those that it starts.

    Gives the command to start, and a function to call with its process's number.
    """
    limits = f"ulimit -t {seconds}; ulimit -v {memory >> 10}; ulimit -f 2048; ulimit -c 0"
    # macOS may refuse the limit on memory.
    yield ["sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh", *command], lambda pid: None


def wait_for_end_of_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)


def is_own_connection(local: tuple[str, int], remote: tuple[str, int]) -> bool:
    """False if another user holds the `local` end. Only Linux's tables of sockets are read."""
    if sys.platform != "linux":
        return True
    from socket import inet_aton

    here, there = (
        f"{int.from_bytes(inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (local, remote)
    )
    for table in ("tcp", "tcp6"):  # an IPv6 socket can reach an IPv4 address, which ends its own
        with suppress(OSError):
            for row in Path("/proc/net", table).read_text("ascii").splitlines()[1:]:
                _, source, destination, _, _, _, _, user, _, inode, *_ = row.split()
                is_open = inode != "0"  # once it is closed, it is listed as root's
                if is_open and source.endswith(here) and destination.endswith(there):
                    return int(user) in (0, os.getuid())
    return False


def is_private(folder: Path) -> bool:
    """Whether only this user can write there."""
    status = folder.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def changed_ns(status: os.stat_result) -> int:
    """When a file last changed. No edit can put the inode's change time back."""
    return status.st_ctime_ns


def make_executable(descriptor: int) -> None:
    if stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
        os.fchmod(descriptor, mode | (mode & 0o444) >> 2)


def open_file(path: str | Path, flags: int) -> int:
    """As `os.open`, for bytes. It follows no last link, and the open file can be removed."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def is_ordinary_name(_name: str, _folder: Path) -> bool:
    """Whether looking `name` up from `folder` is harmless, and means what it spells."""
    return True


def is_link(path: Path) -> bool:
    return os.path.islink(path)
