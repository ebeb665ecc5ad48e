"""Large blocks of host memory that cost nothing until they are touched."""

import ctypes
import gc
import mmap
from contextlib import suppress

from rvhd.errors import RvhdError
from rvhd.native.jit import Library, code_key, load_library
from rvhd.native.threads import wait_for_compilers
from rvhd.platforms import platform

HUGE_PAGE = 2 << 20
#: Code that the system may call at any time.
_permanent: list[Library] = []


def reserve(size: int) -> mmap.mmap:
    """Zeros, which are unmapped when the last reference to them or view of them goes."""
    with suppress(OSError):
        return platform.reserve(size, _link_for_good)
    # A discarded machine may still be held by its compiler thread, or by a user's cycle.
    wait_for_compilers()
    gc.collect()
    try:
        return platform.reserve(size, _link_for_good)
    except OSError as error:
        raise RvhdError(
            f"cannot reserve {size / 2**30:.1f} GiB more address space ({error.strerror}); "
            "little of it is used, but `ulimit -v` must allow 8 GiB for one machine"
        ) from error


def _link_for_good(ir: str, names: list[str]) -> list[int]:
    library = load_library(code_key("permanent", ir), lambda: ir, "none", names)
    _permanent.append(library)
    return [library[name] for name in names]


def address_of(memory: mmap.mmap | bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def prefer_huge_page(memory: mmap.mmap, offset: int) -> None:
    platform.prefer_huge_pages(memory, offset, HUGE_PAGE)
