"""Generates host code: writes LLVM IR, compiles it and links it into the process.

Write IR with `Function`. `load_library` compiles, caches and links code that many machines share.
For code that belongs to one machine, `compile_module` and `Library` are the separate steps, and
`compile_in_background` gives them a thread. `reserve` gives memory for generated code to work in.
All of this may be called from any thread.
"""

from rvhd.native.emitter import HASH_FACTOR, RARELY, USUALLY, Field, Function, Term, weights
from rvhd.native.jit import Effort, Library, code_key, compile_module, load_library
from rvhd.native.memory import HUGE_PAGE, address_of, prefer_huge_page, reserve
from rvhd.native.threads import Lookahead, compile_in_background, is_stopping

__all__ = [
    "HASH_FACTOR",
    "HUGE_PAGE",
    "RARELY",
    "USUALLY",
    "Effort",
    "Field",
    "Function",
    "Library",
    "Lookahead",
    "Term",
    "address_of",
    "code_key",
    "compile_in_background",
    "compile_module",
    "is_stopping",
    "load_library",
    "prefer_huge_page",
    "reserve",
    "weights",
]
