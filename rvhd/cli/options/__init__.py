"""Options that mean the same in every command that has them, each declared once.

This file has the general ones. The modules beside it hold groups, with the code that acts on them,
and `declaring.py` turns a command's typed parameters into click's.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli.options.declaring import Group, argument, choice, command, group, option
from rvhd.cli.outputs import Output
from rvhd.dialects import DialectName
from rvhd.isa import STANDARD_ISA, InstructionSet, load_isa
from rvhd.isa.march import DEFAULT_MARCH, March, parse_march, with_march
from rvhd.program import Program

if TYPE_CHECKING:
    from rvhd.assembler import Options
    from rvhd.simulator import Host
    from rvhd.system import System

__all__ = ["Group", "argument", "choice", "command", "group", "option"]

PATH = click.Path(path_type=Path)
INPUT = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
#: How many rows of a breakdown are shown unless all are asked for.
TOP_ROWS = 12


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(note, err=True)


# Source


def _as_defines(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    pairs = (text.partition("=") for text in given)
    return {name: value if equals else "1" for name, equals, value in pairs}


def _as_venus_defines(
    ctx: click.Context, param: click.Parameter, given: Iterable[str]
) -> dict[str, str]:
    texts = [text for listed in given for text in listed.split(";") if text.strip()]
    if wrong := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{wrong[0]!r} is not of the form WORD=TEXT")
    return _as_defines(ctx, param, map(str.strip, texts))


def _as_flags(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> tuple[str, ...]:
    if not given:
        return ()
    import shlex

    try:
        return tuple(flag for text in given for flag in shlex.split(text))
    except ValueError as error:
        raise click.BadParameter(str(error).lower()) from None


def _as_isa(ctx: click.Context, param: click.Parameter, sources: Iterable[str]) -> object:
    if ctx.resilient_parsing:
        return None
    system = ctx.params.get("base")  # --system; `compare` has several, and adds theirs itself
    described = getattr(system, "isa", STANDARD_ISA)
    isa = with_march(described, DEFAULT_MARCH)
    if sources:
        own: list[Any] = [] if isa is STANDARD_ISA else [*isa.sources]
        isa = load_isa(*own, *sources)
    show_notes(note for extension in isa.extensions for note in extension.unsettled())
    return isa


extensions: InstructionSet = option(
    "--ext",
    multiple=True,
    metavar="FILE.py|NAME",
    callback=_as_isa,
    help="Add the instructions of this Python file or installed extension; may be repeated.",
)
march: March | None = option(
    "--march",
    type=parse_march,
    metavar="ISA",
    help="The standard extensions, such as rv32imac_zbb.  [default: those that the program uses]",
)
programs: tuple[str, ...] = argument(required=True, metavar="PROGRAM [MORE.s]...")
tailored: tuple[str, ...] = option(
    "--tailor",
    metavar="PROGRAM",
    help="Build only the instructions that this program has. Repeat it for more source files.",
)
kernel: Path | None = option(
    "--kernel",
    type=INPUT,
    help="Use your own copy of the kernel, such as one that uses --ext's instructions.",
)


class Source(Group):
    """How to read programs, as the keywords of `load_program`."""

    isa: InstructionSet = extensions
    include_dirs: tuple[Path, ...] = option(
        "-I", type=FOLDER, help="Also look for included files in this folder."
    )
    defines: dict[str, str] = option(
        "-D",
        multiple=True,
        metavar="NAME[=VALUE]",
        callback=_as_defines,
        help="Define a symbol, or a C macro in a .S file. The value defaults to 1.",
    )
    venus_defines: dict[str, str] = option(
        "--def",
        multiple=True,
        metavar="WORD=TEXT[;...]",
        callback=_as_venus_defines,
        help="As in Venus: replace the word with this text, even in a comment like #HOOK.",
    )
    entry: str | None = option(
        "--entry", metavar="LABEL", help="Start here.  [default: where the dialect starts]"
    )
    dialect: DialectName | None = option(
        "--dialect",
        help="The tool that the source was written for.  [default: what the source shows]",
    )
    confined: bool = option(
        "--confine",
        callback=lambda ctx, param, given: given or ctx.params.get("folder") is not None,
        help="Read only from the source's folder, -I folders and --folder, which implies this.",
    )

    cflags: tuple[str, ...] = option(
        "--cflags",
        callback=_as_flags,
        metavar="FLAGS",
        help="For C: more options for the compiler, such as '-O3 -Wall'.  [default: -O2 -g]",
    )
    compiler: str | None = option(
        "--compiler",
        metavar="COMMAND",
        help="For C: the GCC or clang to build with.  [default: the first that is installed]",
    )

    @property
    def options(self) -> "Options":
        """Those that the assembler takes."""
        return {
            "isa": self.isa,
            "include_dirs": self.include_dirs,
            "defines": {**(self.defines or {}), **(self.venus_defines or {})},
            "dialect": self.dialect,
            "entry": self.entry,
            "confined": self.confined,
        }

    def load(self, *paths: str | Path, system: "System | None" = None) -> Program:
        from rvhd.simulator.loader import load_program

        chosen = self.options
        chosen["folder"] = click.get_current_context().params.get("folder")
        program = load_program(
            *paths, system=system, compiler=self.compiler, cflags=self.cflags, **chosen
        )
        show_notes(program.remarks)
        return program


# Running


class Guest(Group):
    """What the running program is given."""

    arguments: tuple[str, ...] = option(
        "--argument", help="Pass this on to the program; may be repeated."
    )
    folder: Path | None = option(
        "--folder",
        is_eager=True,  # for --confine
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Let the program use the files in this folder. Otherwise it sees none.",
    )
    cwd: Path | None = option(
        "--cwd",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Where the program's file names start, inside --folder.  [default: --folder]",
    )
    seed: int = option("--seed", default=0, help="Seeds the program's random numbers.")

    def host(self, *more_arguments: str) -> "Host":
        from rvhd.simulator import Host

        arguments = self.arguments + more_arguments
        return Host(arguments=arguments, folder=self.folder, seed=self.seed, cwd=self.cwd)


def _as_limit(text: Any) -> int:
    """As a function, because click would print the range in the help."""
    return int(click.IntRange(0, 1 << 61).convert(text, None, None))


max_instructions = partial(option, "--max-instructions", type=_as_limit, metavar="N")
measure = partial(
    option,
    "--measure",
    metavar="FUNCTION",
    help="Count only this function's calls, with all that they call.",
)
check = partial(
    option, "--check/--no-check", help="Repeat the work in NumPy, and exit 1 if a bit differs."
)


# Outputs

output = partial(option, "-o", "--output")
json_file: Path | None = option(
    "--json", type=Output("json"), help="Also write the results to this file as JSON."
)
