"""Options that take lists and ranges of values, as the axes of a sweep do."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import click

from rvhd.cli.options import option

T = TypeVar("T")
_LONGEST_RANGE = 100_000


def whole_numbers(text: str) -> Iterable[int]:
    """One, or a range such as `0..4`, or one that doubles such as `256..4096x2`."""
    number = r"(0|[1-9]\d{0,19})"
    if not (found := re.fullmatch(rf"{number}(?:\.\.{number}(?:([+x])([1-9]\d{{0,19}}))?)?", text)):
        raise ValueError("a whole number, or a range such as 0..4, 100..500+100 or 256..4096x2")
    first, last, step = int(found[1]), int(found[2] or found[1]), int(found[4] or 1)
    if first > last or (found[3] == "x" and (step < 2 or not first)):
        raise ValueError("a range that rises")
    if found[3] == "x":
        return [first * step**n for n in range(last.bit_length()) if first * step**n <= last]
    if (last - first) // step >= _LONGEST_RANGE:
        raise ValueError(f"a range of at most {_LONGEST_RANGE:,} values")
    return range(first, last + 1, step)


def fractions(text: str) -> Iterable[float]:
    if not re.fullmatch(r"((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+|\s*%)?", text.lower()):
        raise ValueError("a number such as 0.05, or a percentage such as 5%")
    return [float(text[:-1].rstrip() + "e-2" if text.endswith("%") else text)]


def names(text: str) -> Iterable[str]:
    return [text.lower()]


def axis(
    flag: str,
    parse: Callable[[str], Iterable[T]],
    default: str,
    help: str,
    *aliases: str,
    shown: str = "all",
) -> tuple[T, ...]:
    """An option that takes values between commas, and may be repeated.

    `shown` says in the help what an empty default means.
    """

    def values(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> tuple[T, ...]:
        found: list[T] = []
        for text in given:
            if flag in ("--dim", "--hidden") and re.search(r"(^|,)\s*\d,\d{3}\b", text):
                raise click.BadParameter(
                    f"commas separate the values in {text!r}; leave them out of thousands, "
                    f"or give {flag} once for each value"
                )
            for item in filter(None, map(str.strip, text.split(","))):
                try:
                    found += parse(item)
                except ValueError as error:
                    raise click.BadParameter(f"{item!r} is not {error}") from error
        return tuple(found)

    declared: tuple[T, ...] = option(
        flag,
        *aliases,
        type=str,
        default=[default],
        show_default=False,
        callback=values,
        metavar="LIST",
        help=f"{help}  [default: {default or shown}]",
    )
    return declared
