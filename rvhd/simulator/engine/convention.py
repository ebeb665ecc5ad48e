"""How translated code is called.

It takes base, the clock, the pc to start at and copies of a few guest registers. It gives back the
next pc, the clock and a copy of a0. An odd pc asks for the instruction there to be interpreted, and
comes with no copy. The copies only save waiting for memory, where every register is up to date.
"""

from collections.abc import Callable

from rvhd.isa.registers import A0, A1, SP
from rvhd.native import Function, Term

PASSED = (SP, A0, A1)
_RESULT = "{i32, i64, i32}"


def header(name: str) -> str:
    copies = "".join(f", i32 %passed{register}" for register in PASSED)
    return f"preserve_nonecc {_RESULT} @{name}(ptr %base, i64 %clock, i32 %pc{copies})"


def passed() -> dict[int, Term]:
    return {register: f"%passed{register}" for register in PASSED}


def call(f: Function, native: str, clock: Term, pc: Term, read: Callable[[int], Term]) -> list[str]:
    """The returned pc, clock and a0."""
    # On AArch64, LLVM's fast selection would put the arguments in C's registers. It leaves a call
    # to the full selection if an argument is `inreg`, which has no other effect on a 64-bit host.
    result = f.let(_call(native, "ptr inreg %base", clock, pc, read))
    return [f.let(f"extractvalue {_RESULT} {result}, {index}") for index in range(3)]


def transfer(f: Function, native: str, clock: Term, pc: Term, read: Callable[[int], Term]) -> None:
    result = f.let("musttail " + _call(native, "ptr %base", clock, pc, read))
    f.end(f"ret {_RESULT} {result}")


def return_from_region(f: Function, pc: Term, clock: Term, read: Callable[[int], Term]) -> None:
    result = f.let(f"insertvalue {_RESULT} poison, i32 {pc}, 0")
    result = f.let(f"insertvalue {_RESULT} {result}, i64 {clock}, 1")
    if isinstance(pc, str) or pc % 2 == 0:
        result = f.let(f"insertvalue {_RESULT} {result}, i32 {read(A0)}, 2")
    f.end(f"ret {_RESULT} {result}")


def _call(native: str, base: str, clock: Term, pc: Term, read: Callable[[int], Term]) -> str:
    copies = "".join(f", i32 {read(register)}" for register in PASSED)
    return f"call preserve_nonecc {_RESULT} {native}({base}, i64 {clock}, i32 {pc}{copies})"
