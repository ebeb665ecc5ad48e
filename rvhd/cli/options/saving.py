"""The options with which `rvhd train` saves its model, and goes on from a saved one."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from rvhd.cli.options import INPUT, option
from rvhd.cli.outputs import Output
from rvhd.errors import RvhdError

if TYPE_CHECKING:
    from rvhd.learn import Model, Result

_MODEL = f"{__name__}.model"


def _load(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """The saved settings become the other options' defaults."""
    if path is None or ctx.resilient_parsing:
        return None
    from rvhd.learn import Model
    from rvhd.learn.sequences.settings import SequenceSettings

    model = Model.load(path)
    ctx.meta[_MODEL] = model
    defaults = asdict(model.settings) | {"method": model.settings.method}
    if defaults.get("hidden") == 0:  # which the method says, and --hidden does not take
        del defaults["hidden"]
    if isinstance(model.settings, SequenceSettings):  # whose data chooses the encoder
        del defaults["encoder"]
    ctx.default_map = {name: value for name, value in defaults.items() if value is not None}
    return path


save: Path | None = option(
    "--save",
    type=Output("model", updates="resume"),
    help="Write the model here, for `rvhd predict`, `rvhd export` and --resume.",
)
resume: Path | None = option(
    "--resume",
    type=INPUT,
    is_eager=True,
    callback=_load,
    help="Go on training this saved model, with its settings as the defaults.",
)


def resumed() -> Model:
    """The model that --resume named."""
    model: Model = click.get_current_context().meta[_MODEL]
    return model


def write(result: Result, stream: BinaryIO) -> None:
    from rvhd.learn import Model

    if result.matches_numpy is False:
        raise RvhdError("the model is not saved, because the kernel's result differs from NumPy's")
    Model.of(result).write(stream)
