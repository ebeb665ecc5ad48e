"""What the C header and the assembler macros share."""

from collections.abc import Iterable

from rvhd.isa.declaration import Instruction
from rvhd.isa.encoding import CUSTOM_0
from rvhd.isa.reference import summary
from rvhd.isa.stamps import STAMP_SECTION, stamp


def unknown_to_gnu(instructions: Iterable[Instruction]) -> list[Instruction]:
    """The instructions that stock tools lack, which are Xhd's and the users' own."""
    return [i for i in instructions if i.is_user_defined or i.match & 0x7F == CUSTOM_0]


def comment(instruction: Instruction, remark: str = "") -> str:
    text = ": ".join(filter(None, (instruction.written, summary(instruction)))) + remark
    printable = "".join(c if c.isprintable() else " " for c in text)
    return "/* " + printable.replace("*/", "* /").replace("/*", "/ *") + " */"


def stamp_lines(instruction: Instruction) -> list[str]:
    """Directives that record its encoding. The linker merges repeats."""
    if not instruction.is_user_defined:
        return []
    section = f'.pushsection {STAMP_SECTION}, "MS", @progbits, 1'
    return [section, f'.asciz "{stamp(instruction)}"', ".popsection"]
