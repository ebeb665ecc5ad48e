"""The options with which `rvhd run` flips bits in the program's memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from rvhd.cli.options import together

if TYPE_CHECKING:
    from rvhd.simulator import Machine


class Flip(NamedTuple):
    symbol: str
    size: int | None
    rate: float


def _parse(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> list[Flip]:
    flips = []
    for text in given:
        place, _, rate = text.partition("=")
        symbol, colon, size = place.partition(":")
        try:
            share = float(rate[:-1]) / 100 if rate.endswith("%") else float(rate)
            flip = Flip(symbol, int(size, 0) if colon else None, share)
        except ValueError:
            flip = None
        if not flip or not 0 <= flip.rate <= 1 or (flip.size or 0) < 0:
            raise click.BadParameter(
                f"{text!r} is not like weights=0.01 or weights:64=1%, with a rate from 0 to 1"
            )
        flips.append(flip)
    return flips


#: As the parameters `flips` and `flip_at`.
options = together(
    click.option(
        "--flip",
        "flips",
        multiple=True,
        metavar="SYMBOL[:BYTES]=RATE",
        callback=_parse,
        help="Flip each bit there with this probability, drawn from --seed; may be repeated.",
    ),
    click.option(
        "--flip-at",
        metavar="LABEL|FILE:LINE",
        help="Flip on first reaching this code, not before the start. Traces and GDB begin there.",
    ),
)


def apply(machine: Machine, chosen: dict[str, Any]) -> None:
    """Run up to `flip_at` and flip. What ran is taken off `max_instructions`."""
    if not chosen["flips"]:
        if chosen["flip_at"]:
            raise click.UsageError("--flip-at needs --flip")
        return
    from rvhd.simulator.bit_flips import flip_bits, symbol_size

    flips: list[Flip] = chosen["flips"]
    sizes = [symbol_size(machine.program, f.symbol) if f.size is None else f.size for f in flips]
    if where := chosen["flip_at"]:
        machine.breakpoints.add(where)
        outcome = machine.run(chosen["max_instructions"])
        machine.breakpoints.discard(where)
        if chosen["max_instructions"] is not None:
            chosen["max_instructions"] -= machine.instructions
        if outcome.reason == "interrupt":
            raise KeyboardInterrupt
        if outcome.reason != "breakpoint":
            click.echo(f"nothing was flipped: the program did not reach {where}", err=True)
            return
    for index, (flip, size) in enumerate(zip(flips, sizes, strict=True)):
        count = flip_bits(machine, flip.symbol, flip.rate, (chosen["seed"], index), bits=8 * size)
        if not chosen["quiet"]:
            click.echo(f"flipped {count:,} of the {8 * size:,} bits of {flip.symbol}", err=True)
