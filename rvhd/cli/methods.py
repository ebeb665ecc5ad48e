"""The options with which `rvhd train` chooses among the hypervector methods."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., object])


def _keep(ctx: click.Context, param: click.Parameter, value: object) -> None:
    ctx.meta.setdefault(__name__, {})[param.name] = value


def options(command: _Command) -> _Command:
    """They are not passed to the command; `chosen` gathers them."""
    option = partial(click.option, show_default=True, expose_value=False, callback=_keep)
    choice = partial(click.Choice, case_sensitive=False)
    declared = [
        option(
            "--method",
            type=choice(["onlinehd", "onlinehd-single", "naive-retrain", "naive-single"]),
            default="onlinehd",
            help="The trainer. The single ones make one pass.",
        ),
        option(
            "--rule",
            type=choice(["rvhd", "paper"]),
            default="rvhd",
            help="paper: OnlineHD as published, with no margin, bundled start or falling rate.",
        ),
        option(
            "--encoder",
            type=choice(["hadamard", "gaussian"]),
            default="hadamard",
            help="gaussian: the paper's dense projection.",
        ),
        option("--share", default=1.0, help="Use this share of each class's training samples."),
        option(
            "--validation",
            default=0.0,
            help="Hold out this share of them, to stop retraining and keep the best pass.",
        ),
        option("--patience", default=5, help="Stop after this many passes without improving."),
        option(
            "--bit-error-rate",
            default=0.0,
            help="Flip each bit of the stored model with this probability before testing.",
        ),
    ]
    for decorate in reversed(declared):
        command = decorate(command)
    return command


def chosen() -> dict[str, Any]:
    """As keywords for `Settings`."""
    return dict(click.get_current_context().meta[__name__])
