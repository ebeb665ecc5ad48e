"""Options that several commands share."""

import re
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from rvhd.assembler.dialects import DIALECTS
from rvhd.files import replacing
from rvhd.isa import LANE_WIDTHS, load_isa

core = click.option(
    "--core",
    default="pipeline",
    show_default=True,
    metavar="single|pipeline|FILE",
    help="The core's timing: a built-in core, or your own copy of its TOML file.",
)
lanes = click.option(
    "--lanes",
    type=click.Choice(LANE_WIDTHS),
    default=256,
    show_default=True,
    help="Bits that the hypervector unit moves in a beat.",
)


def _as_isa(ctx: click.Context, param: click.Parameter, sources: Iterable[str]) -> object:
    if ctx.resilient_parsing:
        return None
    isa = load_isa(*sources)
    for note in (note for extension in isa.extensions for note in extension.unsettled()):
        click.echo(note, err=True)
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
own_kernel = click.option(
    "--kernel",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Use your own copy of kernels/onlinehd.s, such as one with --ext's instructions.",
)
json_file = click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results to this file as JSON.",
)

_Command = TypeVar("_Command", bound=Callable[..., object])


def _as_defines(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    pairs = (text.partition("=") for text in given)
    return {name: value if equals else "1" for name, equals, value in pairs}


def source_options(command: _Command) -> _Command:
    """-I, -D and --dialect, as the parameters `include_dirs`, `defines` and `dialect`."""
    include_dirs = click.option(
        "-I",
        "include_dirs",
        multiple=True,
        type=click.Path(file_okay=False, path_type=Path),
        help="Also look for included files in this folder.",
    )
    defines = click.option(
        "-D",
        "defines",
        multiple=True,
        metavar="NAME[=VALUE]",
        callback=_as_defines,
        help="Define a symbol, or a C macro in a .S file. The value defaults to 1.",
    )
    dialect = click.option(
        "--dialect",
        type=click.Choice(DIALECTS, case_sensitive=False),
        help="The tool that the source was written for.  [default: what the source shows]",
    )
    return include_dirs(defines(dialect(command)))


def as_bytes(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*([0-9]{1,12})\s*(?:([KM])I?)?B?\s*", text.upper())):
        raise click.BadParameter("give a size such as 65536, 64K or 1MiB")
    return int(found[1]) << {None: 0, "K": 10, "M": 20}[found[2]]


_COST_OPTIONS = (
    click.option(
        "--energy",
        type=click.Choice(["sampled", "data", "counts"]),
        default="sampled",
        show_default=True,
        help="Count toggling bits in short windows, in every instruction (slower), or nowhere.",
    ),
    click.option(
        "--clock",
        "clock_mhz",
        type=float,
        metavar="MHZ",
        help="[default: the fastest that logic and memory allow]",
    ),
    click.option(
        "--memory",
        "memory_bytes",
        callback=as_bytes,
        metavar="SIZE",
        help="Data SRAM, such as 64K; the rest is off chip.  [default: enough, up to 4M]",
    ),
    click.option(
        "--cost-table",
        "table",
        type=click.Path(path_type=Path),
        help="Your own table from `rvhd characterize`, or a folder of them.",
    ),
)


def costs(command: _Command) -> _Command:
    """--energy, --clock, --memory and --cost-table, as the one parameter `costs`."""

    @wraps(command)
    def gathered(*arguments: Any, **chosen: Any) -> object:
        from rvhd.simulator import CostOptions

        given = {n: chosen.pop(n) for n in ("energy", "clock_mhz", "memory_bytes", "table")}
        return command(*arguments, costs=CostOptions(**given), **chosen)

    for option in reversed(_COST_OPTIONS):
        option(gathered)
    return cast(_Command, gathered)


def write_json(path: Path, results: object, inputs: Iterable[str | Path] = ()) -> None:
    with replacing(path, inputs) as stream:
        stream.write(json_bytes(results))


def json_bytes(results: object) -> bytes:
    import json

    return json.dumps(results, indent=1).encode() + b"\n"
