"""What `rvhd sweep` and `rvhd reproduce` share: lists of values, workers, and the output folder."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli.options import (
    Decorator,
    check,
    choice,
    show_notes,
    together,
)
from rvhd.cli.progress import sample_bars
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions
    from rvhd.learn.experiments import Runner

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
    flag: str, parse: Callable[[str], Iterable[object]], default: str, help: str, *aliases: str
) -> Decorator:
    """An option that takes values between commas, and may be repeated."""

    def values(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[object]:
        found: list[object] = []
        for text in given:
            if flag in ("--dim", "--hidden") and re.search(r"(^|,)\s*\d,\d{3}\b", text):
                raise click.BadParameter(
                    f"commas part the values in {text!r}; leave them out of thousands, "
                    f"or give {flag} once for each value"
                )
            for item in filter(None, map(str.strip, text.split(","))):
                try:
                    found += parse(item)
                except ValueError as error:
                    raise click.BadParameter(f"{item!r} is not {error}") from error
        return found

    return click.option(
        flag,
        *aliases,
        multiple=True,
        default=[default],
        callback=values,
        metavar="LIST",
        help=f"{help}  [default: {default or 'all'}]",
    )


def running(folder: str) -> Decorator:
    """The parameters `output`, `jobs`, `scheduler`, `check` and `plots`."""
    return together(
        click.option(
            "-o",
            "--output",
            type=click.Path(file_okay=False, path_type=Path),
            default=folder,
            show_default=True,
            help="The folder for the results. Runs found in it are not repeated.",
        ),
        click.option("-j", "--jobs", type=int, help="Local processes.  [default: one a core]"),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this existing Dask cluster."),
        check(default=False),
        click.option(
            "--plots",
            type=choice("png", "svg", "pdf"),
            default="png",
            show_default=True,
            help="The plots' format.",
        ),
    )


@contextmanager
def runner_for(
    data: str,
    data_options: DataOptions,
    isa: InstructionSet,
    kernel: Path | None,
    given: dict[str, Any],
) -> Iterator[Runner]:
    """`given` holds the parameters of `running`, and `costs`."""
    from rvhd.learn import load_dataset
    from rvhd.learn.experiments import Runner, Study, Workers

    note = partial(click.echo, err=True)
    workers = Workers(given["jobs"], given["scheduler"], note)
    dataset = load_dataset(data, data_options)
    show_notes(dataset.notes)
    study = Study(
        dataset, isa, kernel, given["check"], given["costs"], [str(data_options.test or data)]
    )
    try:
        with sample_bars() as progress:
            yield Runner(study, given["output"], workers, progress)
    except KeyboardInterrupt:
        note("interrupted; finished runs are kept, so the same command goes on from here")
        raise
