"""`rvhd isa`: the instruction set, for people and for other tools."""

from difflib import get_close_matches

import click

from rvhd.cli import options
from rvhd.cli.options import argument, option
from rvhd.errors import RvhdError
from rvhd.isa import Instruction, InstructionSet, reference
from rvhd.isa.compression import Compressed
from rvhd.isa.exports.c_header import c_header
from rvhd.isa.exports.gnu_macros import gnu_macros
from rvhd.isa.exports.opcodes import opcodes
from rvhd.isa.loading import installed_extensions
from rvhd.isa.march import March, widened, with_march

_EXPORTS = {"c-header": c_header, "gnu-macros": gnu_macros, "opcodes": opcodes}


@options.command("isa hv.update.b", "isa --ext mine.py --format c-header > intrinsics.h")
def command(
    names: tuple[str, ...] = argument(metavar="[MNEMONIC|EXTENSION]..."),
    format: str = option(
        "--format",
        type=options.choice("text", "markdown", *_EXPORTS),
        default="text",
        help="c-header and gnu-macros let stock GCC and binutils use instructions that they lack.",
    ),
    march: March | None = options.march,
    isa: InstructionSet = options.extensions,
) -> None:
    """List the instructions, explain some, or export them.

    Naming instructions or extensions keeps the output to those. Without --march, it has all
    the standard extensions.
    """
    isa = widened(isa) if march is None else with_march(isa, march)
    chosen = list(dict.fromkeys(i for name in names for i in _named(name, isa))) or list(isa)
    if format in _EXPORTS:
        whole = [instruction for instruction in chosen if isinstance(instruction, Instruction)]
        if len(whole) < len(chosen):
            raise RvhdError(f"{format} is for 32-bit instructions; other tools know C already")
        text = _EXPORTS[format](whole)
    elif format == "markdown":
        text = reference.markdown(isa, chosen if names else None)
    elif names:
        text = "\n".join(map(reference.explain, chosen))
    else:
        text = reference.listing(isa)
        if installed := sorted(installed_extensions()):
            text += f"\nInstalled, and added by --ext NAME: {', '.join(installed)}\n"
    click.echo(text, nl=False)


def _named(name: str, isa: InstructionSet) -> list[Instruction | Compressed]:
    declared: list[Instruction | Compressed] = [*isa, *isa.compressed]
    found = [i for i in declared if name.lower() in (i.mnemonic, i.extension.lower())]
    if not found:
        names = [*(i.mnemonic for i in declared), *(e.name for e in isa.extensions)]
        near = get_close_matches(name, names, n=3)
        hint = f"did you mean {' or '.join(near)}?" if near else "--ext adds your own"
        raise RvhdError(f"there is no instruction '{name}'; {hint}")
    return found
