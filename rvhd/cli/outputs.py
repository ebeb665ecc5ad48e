"""The files that a command writes: whole or not at all, under a fitting name, and over no input.

An option of type `Output` names such a file, or stdout as `-`. A command opens them all before its
work starts, so that a bad path wastes no run, and they appear only if that work succeeds.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from rvhd.files import replacing
from rvhd.suffixes import output_format
from rvhd.text import printable

STDOUT = Path("-")
_MAX_CAUSES_SHOWN = 10


class Output(click.Path):
    """A file in one of `formats`. `updates` names the one parameter whose file it may replace."""

    def __init__(self, *formats: str, updates: str = "") -> None:
        super().__init__(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
        self.formats = formats
        self.updates = updates


class OutputFolder(click.Path):
    formats = ("folder",)

    def __init__(self) -> None:
        super().__init__(file_okay=False, path_type=Path)


def check_names() -> None:
    """Check new files' names before a command starts. `opened` checks those that exist."""
    given = {param: path for param, path in _parameters() if path}
    _refuse_sharing({p: path for p, path in given.items() if isinstance(p.type, Output)})
    for param, path in given.items():
        if isinstance(param.type, Output | OutputFolder) and not os.path.exists(path):
            output_format(path, *param.type.formats)


@contextmanager
def opened(*inputs: str | Path, **defaults: Path) -> Iterator[dict[Path, BinaryIO]]:
    """A stream for each `Output` that was given or has a default here, by its path.

    `inputs` are the files read, besides standard input and those that options name.
    """
    given = {
        param: path
        for param, value in _parameters()
        if isinstance(param.type, Output) and (path := value or defaults.get(str(param.name)))
    }
    _refuse_sharing(given)
    with ExitStack() as stack:
        files = {}
        for param, path in given.items():
            assert isinstance(param.type, Output)
            read = [*inputs, *_named_inputs(but=param.type.updates)]
            is_file = path != STDOUT
            stream = stack.enter_context(replacing(path, read)) if is_file else sys.stdout.buffer
            output_format(path, *param.type.formats)
            files[path] = stream
        yield files


def report(text: str) -> None:
    """Print to stdout, unless an output goes there."""
    taken = any(isinstance(p.type, Output) and path == STDOUT for p, path in _parameters())
    click.echo(text, err=taken)


def show_failures(failures: Iterable[tuple[str, str]]) -> None:
    """Each failure is a place and a cause. A cause is printed once, with its first place."""
    places: dict[str, list[str]] = {}
    for place, cause in failures:
        places.setdefault(cause, []).append(place)
    for cause, (first, *others) in list(places.items())[:_MAX_CAUSES_SHOWN]:
        more = f" and {len(others):,} more" if others else ""
        click.echo(f"{printable(first)}{more}: {cause}", err=True)


def write_json(stream: BinaryIO, results: object) -> None:
    import json

    stream.write(json.dumps(results, indent=1).encode() + b"\n")


def _parameters() -> list[tuple[click.Parameter, Any]]:
    ctx = click.get_current_context()
    return [(param, ctx.params.get(str(param.name))) for param in ctx.command.params]


def _refuse_sharing(given: dict[click.Parameter, Path]) -> None:
    writers: dict[Path, click.Parameter] = {}
    for param, path in given.items():
        if path == STDOUT or path.is_file() or not path.exists():  # a device can be shared
            other = writers.setdefault(path if path == STDOUT else path.resolve(), param)
            if other is not param:
                raise click.UsageError(f"{other.opts[0]} and {param.opts[0]} name the same file")


def _named_inputs(but: str) -> Iterator[str | Path]:
    yield "/dev/stdin"
    for param, value in _parameters():
        if isinstance(param.type, Output) or param.name == but:
            continue
        for one in value if isinstance(value, tuple) else [value]:
            if isinstance(one, Path):
                yield one
                yield from one.glob("*.toml") if param.name == "table" else ()
            yield from getattr(one, "inputs", ())  # the files of --ext
