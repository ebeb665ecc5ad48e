"""Large blocks of host memory that cost nothing until they are touched."""

import ctypes
import gc
import mmap
import sys
from contextlib import suppress

from rvhd.errors import RvhdError
from rvhd.native.threads import wait_for_compilers

HUGE_PAGE = 2 << 20
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0
_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE


def reserve(size: int) -> mmap.mmap:
    """Zeros, which are unmapped when the last reference to them or view of them goes."""
    with suppress(OSError):
        return mmap.mmap(-1, size, _FLAGS)
    # A discarded machine may still be held by its compiler thread, or by a user's cycle.
    wait_for_compilers()
    gc.collect()
    try:
        return mmap.mmap(-1, size, _FLAGS)
    except OSError as error:
        raise RvhdError(
            f"cannot reserve {size / 2**30:.1f} GiB more address space ({error.strerror}); "
            "little of it is used, but `ulimit -v` must allow 8 GiB for one machine"
        ) from error


def address_of(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def prefer_huge_page(memory: mmap.mmap, offset: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # the kernel may have none
            memory.madvise(mmap.MADV_HUGEPAGE, offset, HUGE_PAGE)
