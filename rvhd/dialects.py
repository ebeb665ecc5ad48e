"""What GNU's tools, RARS, Venus and Ripes each do with a program: one table for each.

The assembler, the loader, memory and the host all read these. `assembler/recognition.py` chooses
one for a program.
"""

from typing import Literal, NamedTuple, get_args

from rvhd.errors import RvhdError

DialectName = Literal["gnu", "rars", "venus", "ripes"]
DIALECTS: tuple[DialectName, ...] = get_args(DialectName)

_A0 = 10
_A7 = 17


class Syntax(NamedTuple):
    """The grammar takes what any of the tools takes. Here they read the same text differently."""

    #: Spaces separate the values of a list, a number as a target counts from the instruction, and
    #: instructions are always aligned.
    is_course: bool = True
    #: Numbers are aligned to their size, and their labels move with them.
    aligns_data: bool = False
    #: A number that is too large for `.byte` or `.half` loses its upper bits.
    truncates_data: bool = False
    align_counts_bytes: bool = False
    has_octal: bool = False
    #: What may be written for a signed 12-bit operand, and for the 20 bits of `lui` and `auipc`.
    immediates: range = range(-2048, 2048)
    upper_immediates: range = range(1 << 20)


class MemoryMap(NamedTuple):
    code: int
    stack_top: int
    #: Each of these three follows what comes before it if it is zero, or if that reaches further.
    data: int = 0
    bss: int = 0
    heap: int = 0
    #: What gp starts as, unless the program has `__global_pointer$`.
    global_pointer: int = 0
    #: Memory that a program may use without declaring it, besides the stack.
    ram: tuple[range, ...] = ()
    #: The address of the memory-mapped keyboard and display.
    console: int | None = None


class Calls(NamedTuple):
    #: The calls that the tool has. None stands for Linux's, with RARS's in the gaps.
    numbers: frozenset[int] | None
    number_register: int = _A7
    first_argument: int = _A0
    #: The number of the call that writes to a descriptor.
    write: int = 64
    #: What each mode of `open` stands for in C's `fopen`. Without any, it takes flags.
    open_modes: tuple[tuple[int, str], ...] = ()
    #: The bits that say: append, create, fail if it exists, and truncate.
    open_flags: tuple[int, int, int, int] = (0x8, 0x200, 0x800, 0x400)
    hex_format: bytes = b"0x%08x"
    binary_prefix: bytes = b""
    sbrk_alignment: int = 4
    #: `argv[0]` is the program's name, where it is not the first argument.
    passes_name: bool = False

    @property
    def is_linux(self) -> bool:
        """A failure gives minus `errno` and not just -1, and so does an unknown call."""
        return self.numbers is None


class Dialect(NamedTuple):
    name: DialectName
    syntax: Syntax
    memory: MemoryMap
    calls: Calls
    #: A program starts at the first of these that it has, or else at its first instruction.
    entry_labels: tuple[str, ...] = ()
    #: Without a debugger or a trap handler, `ebreak` does nothing.
    passes_ebreak: bool = True
    #: Running off the end of the code gives the status in a0, and not zero.
    ends_with_a0: bool = False


#: The numbers of Linux's calls, and from 1024 on of newlib's, by the method of `LinuxCalls` that
#: serves them. The assembler needs them too, to recognise a dialect.
LINUX_CALLS = {
    "getcwd": (17,),
    "dup": (23,),
    "dup3": (24,),
    "fcntl": (25,),
    "ioctl": (29,),
    "mkdirat": (34,),
    "unlinkat": (35,),
    "link": (37, 1025),
    "renameat": (38, 276),
    "ftruncate": (46,),
    "faccessat": (48,),
    "openat": (56,),
    "close": (57,),
    "lseek": (62,),
    "read": (63,),
    "write": (64,),
    "readv": (65,),
    "writev": (66,),
    "pread": (67,),
    "pwrite": (68,),
    "fstatat": (79,),
    "fstat": (80,),
    "exit": (93, 94),
    "getpid": (96, 172, 178),
    "succeed": (99, 134, 135, 174, 175, 176, 177, 215, 226, 233),
    "clock_gettime": (113, 403),
    "kill": (129, 130),
    "tgkill": (131,),
    "times": (153,),
    "uname": (160,),
    "gettimeofday": (169,),
    "brk": (214,),
    "mmap": (222,),
    "getrandom": (278,),
    "statx": (291,),
    "open": (1024,),
    "unlink": (1026,),
    "mkdir": (1030,),
    "access": (1033,),
    "stat": (1038, 1039),
    "time": (1062,),
}

_TOP = 1 << 32
_STATIC_AREA = range(0x10000000, 0x10400000)
_TOP_OF_STACK = range(0x7FFFF000, 0x80000000)

GNU = Dialect(
    "gnu",
    Syntax(is_course=False, has_octal=True),
    # The stack has a page above this, which forgives a store at 0(sp).
    MemoryMap(code=0x10000, stack_top=0x7FFFDFF0),
    Calls(None),
    entry_labels=("_start", "__start", "main"),
    passes_ebreak=False,
)

RARS = Dialect(
    "rars",
    Syntax(
        aligns_data=True,
        truncates_data=True,
        has_octal=True,
        upper_immediates=range(-2048, 1 << 20),
    ),
    MemoryMap(
        code=0x400000,
        stack_top=0x7FFFEFFC,
        data=0x10010000,
        heap=0x10040000,
        global_pointer=0x10008000,
        ram=(_STATIC_AREA, _TOP_OF_STACK, range(0xFFFF0000, _TOP)),
        console=0xFFFF0000,
    ),
    Calls(
        frozenset(
            {1, 4, 5, 8, 9, 10, 11, 12, 17, 30, 32, 34, 35, 36, 40, 41, 42}
            | {55, 56, 57, 59, 62, 63, 64, 93, 1024}
        ),
        open_modes=((0, "r"), (1, "w"), (9, "a")),
    ),
)

VENUS = Dialect(
    "venus",
    Syntax(immediates=range(-2048, 4096)),
    MemoryMap(
        code=0,
        stack_top=0x7FFFFFF0,
        data=0x10000000,
        heap=0x10008000,
        global_pointer=0x10000000,
        ram=(range(_STATIC_AREA.stop), _TOP_OF_STACK),
    ),
    Calls(
        frozenset({1, 4, 5, 9, 10, 11, *range(13, 21), 34, 0x3CC}),
        number_register=_A0,
        first_argument=_A0 + 1,
        write=15,
        open_modes=tuple(enumerate(("r", "w", "a", "r+", "w+", "a+"))),
        hex_format=b"0x%08X",
        sbrk_alignment=1,
        passes_name=True,
    ),
    entry_labels=("main",),
    ends_with_a0=True,
)

RIPES = Dialect(
    "ripes",
    Syntax(align_counts_bytes=True, immediates=range(-2048, 4096)),
    MemoryMap(
        code=0,
        stack_top=0x7FFFFFF0,
        data=0x10000000,
        bss=0x11000000,
        global_pointer=0x10000000,
        ram=(range(_TOP),),
    ),
    Calls(
        frozenset({1, 2, 4, 10, 11, 17, 30, 31, 34, 35, 36, 57, 62, 63, 64, 80, 93, 214, 1024}),
        open_flags=(0x2000, 0x100, 0x200, 0x1000),
        hex_format=b"0x%04x",
        binary_prefix=b"0b",
    ),
)

#: In the order of their numbers in ELF files.
TABLES = (GNU, VENUS, RARS, RIPES)


def dialect_named(name: str) -> Dialect:
    for dialect in TABLES:
        if dialect.name == name:
            return dialect
    raise RvhdError(f"unknown dialect '{name}'; choose from {', '.join(DIALECTS)}")


def advice(having: list[Dialect], what: str) -> str:
    """The end of a message, such as `; --dialect venus or ripes takes it`, if any dialect helps."""
    names = [name for name in DIALECTS if dialect_named(name) in having]
    if not names:
        return ""
    listed = f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else names[0]
    return f"; --dialect {listed} {what}"
