"""Options that mean the same in every command that has them, each declared once.

This file has the general ones. The modules beside it hold groups, with the code that acts on them.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from rvhd.assembler.dialects import DIALECTS, DialectName
from rvhd.cli.outputs import Output
from rvhd.isa import LANE_WIDTHS, InstructionSet, load_isa
from rvhd.program import Program

Command = TypeVar("Command", bound=Callable[..., object])
Decorator = Callable[[Any], Any]
INPUT = click.Path(dir_okay=False, path_type=Path)
OUTPUT = Output()
#: How many rows of a breakdown are shown unless all are asked for.
TOP_ROWS = 12
_CORES = ("single", "pipeline")


def examples(*lines: str) -> str:
    """The end of a command's help."""
    return "\n  rvhd ".join(["\b\nExamples:", *lines])


def choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def gathered(name: str, build: Callable[..., object], *options: Decorator) -> Decorator:
    """The options as one parameter `name`, which `build` makes from their values."""

    def decorate(command: Any) -> Any:
        @together(*options)
        @wraps(command)
        def with_gathered(*arguments: Any, **chosen: Any) -> object:
            values = {param.name: chosen.pop(param.name) for param in own}
            return command(*arguments, **{name: build(**values)}, **chosen)

        own = with_gathered.__click_params__[-len(options) :]
        return with_gathered

    return decorate


def for_each_side(flag: str, *names: str, help: str, **settings: Any) -> Decorator:
    """As `click.option`, for `rvhd compare`: the value is a pair, or empty if none was given."""

    def pair(ctx: click.Context, param: click.Parameter, given: tuple[Any, ...]) -> object:
        if len(given) > 2:
            raise click.BadParameter("give it once, or once for A and once for B")
        return (given * 2)[:2]

    if default := settings.pop("default", None):
        settings["default"] = [default]
    return click.option(flag, *names, multiple=True, callback=pair, help=help, **settings)


# Source


@dataclass(frozen=True)
class Source:
    """How to read programs, as the keywords of `assemble`."""

    isa: InstructionSet
    include_dirs: tuple[Path, ...]
    defines: dict[str, str]
    dialect: DialectName | None

    def load(self, *paths: str | Path) -> Program:
        from rvhd.simulator.loader import load_program

        program = load_program(*paths, **vars(self))
        show_notes(program.remarks)
        return program


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(note, err=True)


def _as_defines(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    pairs = (text.partition("=") for text in given)
    return {name: value if equals else "1" for name, equals, value in pairs}


def _as_isa(ctx: click.Context, param: click.Parameter, sources: Iterable[str]) -> object:
    if ctx.resilient_parsing:
        return None
    isa = load_isa(*sources)
    show_notes(note for extension in isa.extensions for note in extension.unsettled())
    return isa


#: Gives the parameter `isa`.
extensions = click.option(
    "--ext",
    "isa",
    multiple=True,
    metavar="FILE.py|NAME",
    callback=_as_isa,
    help="Add the instructions of this Python file or installed extension; may be repeated.",
)
source = gathered(
    "source",
    Source,
    extensions,
    click.option(
        "-I",
        "include_dirs",
        multiple=True,
        type=click.Path(file_okay=False, path_type=Path),
        help="Also look for included files in this folder.",
    ),
    click.option(
        "-D",
        "defines",
        multiple=True,
        metavar="NAME[=VALUE]",
        callback=_as_defines,
        help="Define a symbol, or a C macro in a .S file. The value defaults to 1.",
    ),
    click.option(
        "--dialect",
        type=choice(*DIALECTS),
        help="The tool that the source was written for.  [default: what the source shows]",
    ),
)
programs = click.argument("paths", nargs=-1, required=True, metavar="PROGRAM [MORE.s]...")
kernel = click.option(
    "--kernel",
    type=INPUT,
    help="Use your own copy of the kernel, such as one that uses --ext's instructions.",
)


# Hardware and its costs


def core_or_file(text: str) -> str | Path:
    return text.lower() if text.lower() in _CORES else Path(text)


def _as_bytes(text: str) -> int:
    if not (found := re.fullmatch(r"\s*([0-9]{1,12})\s*(?:([KM])I?)?B?\s*", text.upper())):
        raise click.BadParameter("give a size such as 65536, 64K or 1MiB")
    return int(found[1]) << {None: 0, "K": 10, "M": 20}[found[2]]


def machine_options(option: Callable[..., Decorator]) -> tuple[Decorator, ...]:
    """--core, --lanes, --clock, --memory and --cost-table, each declared by `option`."""
    return (
        option(
            "--core",
            type=core_or_file,
            default="pipeline",
            metavar="single|pipeline|FILE",
            show_default=True,
            help="The core's timing: a built-in core, or your own copy of its TOML file.",
        ),
        option(
            "--lanes",
            type=click.Choice(LANE_WIDTHS),
            default=256,
            show_default=True,
            help="Bits that the hypervector unit moves in a beat.",
        ),
        option(
            "--clock",
            "clock_mhz",
            type=float,
            metavar="MHZ",
            help="The clock's rate.  [default: the fastest that logic and memory allow]",
        ),
        option(
            "--memory",
            "memory_bytes",
            type=_as_bytes,
            metavar="SIZE",
            help="Data SRAM, such as 64K; the rest is off chip.  [default: enough, up to 4M]",
        ),
        option(
            "--cost-table",
            "table",
            type=click.Path(path_type=Path),
            help="Your own table from `rvhd characterize`, or a folder of them.",
        ),
    )


def _cost_options(**given: Any) -> object:
    from rvhd.simulator import CostOptions

    return CostOptions(**given)


core, lanes, *_pricing = machine_options(click.option)
energy = click.option(
    "--energy",
    type=choice("sampled", "data", "counts"),
    default="sampled",
    show_default=True,
    help="Count toggling bits in short windows, in every instruction (slower), or nowhere.",
)
costs = gathered("costs", _cost_options, energy, *_pricing)
scalar = click.option("--scalar", is_flag=True, help="Use RV32IM only, with no hypervector unit.")
#: For the commands that build a core, and so can take no timing file.
design = together(
    click.option(
        "--core",
        type=choice(*_CORES),
        default="pipeline",
        show_default=True,
        help="The core to build.",
    ),
    lanes,
    click.option(
        "--tailor",
        "tailored",
        multiple=True,
        metavar="PROGRAM",
        help="Build only the instructions that this program has. Repeat it for more source files.",
    ),
)


# Running


def _as_limit(text: Any) -> int:
    """As a function, because click would print the range in the help."""
    return int(click.IntRange(0, 1 << 61).convert(text, None, None))


max_instructions = partial(click.option, "--max-instructions", type=_as_limit, metavar="N")
arguments = click.option(
    "--argument", "arguments", multiple=True, help="Pass this on to the program; may be repeated."
)
folder = click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Let the program use the files in this folder. Otherwise it sees none.",
)
guest_seed = click.option(
    "--seed", default=0, show_default=True, help="Seeds the program's random numbers."
)
check = partial(
    click.option,
    "--check/--no-check",
    show_default=True,
    help="Repeat the work in NumPy, and exit 1 if a bit differs.",
)


# Outputs

output = partial(click.option, "-o", "--output", type=OUTPUT)
json_file = click.option(
    "--json", "json_file", type=OUTPUT, help="Also write the results to this file as JSON."
)
