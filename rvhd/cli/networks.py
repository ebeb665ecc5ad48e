"""The options with which `rvhd train` trains a network in place of OnlineHD."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import click
from click.core import ParameterSource

from rvhd.cli import methods

if TYPE_CHECKING:
    from rvhd.learn.neural import NetworkSettings

_Command = TypeVar("_Command", bound=Callable[..., object])
_OWN = ("hidden", "activation", "loss", "batch", "rate")


def _keep(ctx: click.Context, param: click.Parameter, value: object) -> None:
    ctx.meta.setdefault(__name__, {})[param.name] = value


def options(command: _Command) -> _Command:
    """They are not passed to the command; `settings` gathers them."""
    option = partial(click.option, show_default=True, expose_value=False, callback=_keep)
    declared = [
        option(
            "--model",
            type=click.Choice(["onlinehd", "mlp", "softmax"], case_sensitive=False),
            default="onlinehd",
            help="mlp: a two-layer network. softmax: a linear classifier. Both have 8-bit weights.",
        ),
        option("--hidden", type=click.IntRange(1), default=128, help="mlp: hidden units."),
        option(
            "--activation",
            type=click.Choice(["relu", "sigmoid"], case_sensitive=False),
            default="relu",
            help="mlp: the hidden units' function.",
        ),
        option(
            "--loss",
            type=click.Choice(["cross-entropy", "squared"], case_sensitive=False),
            default="cross-entropy",
            help="mlp, softmax: what training lowers.",
        ),
        option("--batch", default=32, help="mlp, softmax: samples between changes of the weights."),
        option("--rate", default=1.0, help="mlp, softmax: multiplies the learning rates."),
    ]
    for decorate in reversed(declared):
        command = decorate(command)
    return command


def settings() -> NetworkSettings | None:
    """None for OnlineHD. An option that the chosen model would ignore is refused."""
    ctx = click.get_current_context()
    values = ctx.params | methods.chosen() | ctx.meta[__name__]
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
