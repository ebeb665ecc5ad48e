"""The options with which `rvhd run` flips bits in the program's memory."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import click

from rvhd.cli.options import Group, option

if TYPE_CHECKING:
    from rvhd.simulator import Machine


class Flip(NamedTuple):
    symbol: str
    size: int | None
    rate: float


def _as_flip(text: str) -> Flip:
    place, _, rate = text.partition("=")
    symbol, colon, size = place.partition(":")
    with suppress(ValueError):
        share = float(rate[:-1]) / 100 if rate.endswith("%") else float(rate)
        flip = Flip(symbol, int(size, 0) if colon else None, share)
        if 0 <= flip.rate <= 1 and (flip.size or 0) >= 0:
            return flip
    raise click.BadParameter(
        f"{text!r} is not like weights=0.01 or weights:64=1%, with a rate from 0 to 1"
    )


class Flipping(Group):
    flips: tuple[Flip, ...] = option(
        "--flip",
        type=_as_flip,
        metavar="SYMBOL[:BYTES]=RATE",
        help="Flip each bit there with this probability, drawn from --seed; may be repeated.",
    )
    flip_at: str | None = option(
        "--flip-at",
        metavar="LABEL|FILE:LINE",
        help="Flip on first reaching this code, not before the start. Traces and GDB begin there.",
    )

    def apply(self, machine: "Machine", limit: int | None, seed: int, quiet: bool) -> None:
        """Run up to `flip_at`, for at most `limit` instructions, and flip."""
        if not self.flips:
            if self.flip_at:
                raise click.UsageError("--flip-at needs --flip")
            return
        from rvhd.simulator.bit_flips import flip_bits, symbol_size

        program = machine.program
        sizes = [symbol_size(program, f.symbol) if f.size is None else f.size for f in self.flips]
        if where := self.flip_at:
            machine.breakpoints.add(where)
            outcome = machine.run(limit)
            machine.breakpoints.discard(where)
            if outcome.reason == "interrupt":
                raise KeyboardInterrupt
            if outcome.reason != "breakpoint":
                click.echo(f"nothing was flipped: the program did not reach {where}", err=True)
                return
        for index, (flip, size) in enumerate(zip(self.flips, sizes, strict=True)):
            count = flip_bits(machine, flip.symbol, flip.rate, (seed, index), bits=8 * size)
            if not quiet:
                click.echo(f"flipped {count:,} of the {8 * size:,} bits of {flip.symbol}", err=True)
