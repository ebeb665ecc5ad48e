"""The options with which `rvhd train` trains a network in place of OnlineHD."""

from __future__ import annotations

from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from rvhd.cli.options import choice, together

if TYPE_CHECKING:
    from rvhd.learn.neural import NetworkSettings

_OWN = ("hidden", "activation", "loss", "batch", "rate")


option = partial(click.option, show_default=True)
options = together(
    option(
        "--model",
        type=choice("onlinehd", "mlp", "softmax"),
        default="onlinehd",
        help="mlp: a two-layer network. softmax: a linear classifier. Both have 8-bit weights.",
    ),
    option("--hidden", type=click.IntRange(1), default=128, help="mlp: hidden units."),
    option(
        "--activation",
        type=choice("relu", "sigmoid"),
        default="relu",
        help="mlp: the hidden units' function.",
    ),
    option(
        "--loss",
        type=choice("cross-entropy", "squared"),
        default="cross-entropy",
        help="mlp, softmax: what training lowers.",
    ),
    option("--batch", default=32, help="mlp, softmax: samples between changes of the weights."),
    option("--rate", default=1.0, help="mlp, softmax: multiplies the learning rates."),
)


def settings(chosen: dict[str, Any]) -> NetworkSettings | None:
    """None for OnlineHD. An option that the chosen model would ignore is refused."""
    ctx = click.get_current_context()
    values = dict(chosen)
    if (model := values["model"]) == "onlinehd":
        _refuse(ctx, set(_OWN), model)
        return None

    from rvhd.learn import Settings
    from rvhd.learn.neural import NetworkSettings

    names = {field.name for field in fields(NetworkSettings)} & values.keys()
    if model == "softmax":
        _refuse(ctx, {"hidden", "activation"}, model)
        values["hidden"] = 0
    ignored = {field.name for field in fields(Settings)} - names
    if values.get("bits") == 8:
        ignored.remove("bits")
    _refuse(ctx, ignored, model)
    return NetworkSettings(**{name: values[name] for name in names})


def _refuse(ctx: click.Context, names: set[str], model: str) -> None:
    for param in ctx.command.params:
        name = str(param.name)
        if name in names and ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{param.opts[0]} does not apply to --model {model}")
