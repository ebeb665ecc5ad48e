"""The options with which `rvhd train` trains a network in place of OnlineHD."""

from dataclasses import fields
from typing import TYPE_CHECKING, Literal

import click
from click.core import ParameterSource

from rvhd.cli.options import Group, option
from rvhd.cli.options.methods import MethodOptions

if TYPE_CHECKING:
    from rvhd.learn.neural import NetworkSettings


class NetworkOptions(Group):
    model: Literal["onlinehd", "mlp", "softmax"] = option(
        "--model",
        default="onlinehd",
        help="mlp: a two-layer network. softmax: a linear classifier. Both have 8-bit weights.",
    )
    hidden: int = option(
        "--hidden", type=click.IntRange(1), default=128, help="mlp: hidden neurons."
    )
    activation: Literal["relu", "sigmoid"] = option(
        "--activation", default="relu", help="mlp: the hidden neurons' function."
    )
    loss: Literal["cross-entropy", "squared"] = option(
        "--loss", default="cross-entropy", help="mlp, softmax: what training lowers."
    )
    batch: int = option(
        "--batch", default=32, help="mlp, softmax: samples between changes of the weights."
    )
    rate: float = option("--rate", default=1.0, help="mlp, softmax: multiplies the learning rates.")

    def settings(self, shared: MethodOptions) -> "NetworkSettings | None":
        """None for OnlineHD. An option that the chosen model would ignore is refused."""
        ctx = click.get_current_context()
        values = vars(shared) | vars(self)
        if (model := self.model) == "onlinehd":
            _refuse(ctx, vars(self).keys() - {"model"}, model)
            return None

        from rvhd.learn import Settings
        from rvhd.learn.neural import NetworkSettings

        names = {field.name for field in fields(NetworkSettings)} & values.keys()
        if model == "softmax":
            _refuse(ctx, {"hidden", "activation"}, model)
            values["hidden"] = 0
        ignored = {field.name for field in fields(Settings)} - names
        if shared.bits == 8:
            ignored.remove("bits")
        _refuse(ctx, ignored, model)
        return NetworkSettings(**{name: values[name] for name in names})


def _refuse(ctx: click.Context, names: set[str], model: str) -> None:
    for param in ctx.command.params:
        name = str(param.name)
        if name in names and ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{param.opts[0]} does not apply to --model {model}")
