"""Wine lets a program touch a section that is only reserved. Have that fault, as on Windows."""

import ctypes

from rvhd.platforms import platform

MEM_COMMIT = 0x1000
PAGE_NOACCESS = 1
_reserve = platform.reserve


def reserve(size, link):
    memory = _reserve(size, link)
    start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(memory)))
    allocate = ctypes.WinDLL("kernel32").VirtualAlloc
    allocate.restype = ctypes.c_void_p
    assert allocate(start, ctypes.c_size_t(size), MEM_COMMIT, PAGE_NOACCESS)
    return memory


platform.reserve = reserve
