"""Finds what compiler output needs from `support.s`.

GCC turns plain C into calls of `memcpy` and its kin, depending on the -O level, and leaves
constructors and thread-local data to start-up code. Hand-written source gets none of this: there, a
missing `strlen` is more likely the exercise itself.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rvhd.assembler.expressions import Symbol
from rvhd.assembler.object_file import ObjectFile

SUPPORT_SOURCE = Path(__file__).with_name("support.s")
_BIT_BUILT_INS = ("popcount", "parity", "ctz", "ffs", "clz", "bswap")
_ROUTINES = (
    *("memcpy", "memmove", "memset", "memcmp", "strlen"),
    *("__ashldi3", "__lshrdi3", "__ashrdi3"),
    *("__udivdi3", "__umoddi3", "__divdi3", "__moddi3"),
    *(f"__{name}{size}2" for name in _BIT_BUILT_INS for size in ("si", "di")),
)
_NEED_START_UP = (".tdata", ".tbss", ".init_array", ".preinit_array", ".fini_array")


def missing_routines(objects: Sequence[ObjectFile], shared: Mapping[str, Symbol]) -> list[str]:
    compiled = [obj for obj in objects if obj.is_compiler_output]
    missing = [
        name
        for name in _ROUTINES
        if name not in shared
        and any(name in obj.symbols and not obj.is_defined(name) for obj in compiled)
    ]
    starts_at_main = "main" in shared and not any(obj.is_defined("_start") for obj in objects)
    sections = (name for obj in compiled for name, _ in obj.sections)
    if starts_at_main and any(name.startswith(_NEED_START_UP) for name in sections):
        missing.append("_start")
    return missing
