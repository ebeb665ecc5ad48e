"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from rvhd.files import replacing
from rvhd.isa import LANE_WIDTHS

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
json_file = click.option(
    "--json",
    "json_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the results to this file as JSON.",
)


def write_json(path: Path, results: object, inputs: Iterable[str | Path] = ()) -> None:
    with replacing(path, inputs) as stream:
        stream.write(json_bytes(results))


def json_bytes(results: object) -> bytes:
    import json

    return json.dumps(results, indent=1).encode() + b"\n"
