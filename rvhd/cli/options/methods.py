"""The options with which `rvhd train` chooses a model and its settings."""

from typing import TYPE_CHECKING, Literal

import click
from click.core import ParameterSource

from rvhd.cli.options import Group, option

if TYPE_CHECKING:
    from rvhd.learn.settings import ModelSettings

Method = Literal["onlinehd", "onlinehd-single", "naive-retrain", "naive-single", "mlp", "softmax"]
_OF_SEQUENCES = ("ngram", "levels")


class MethodOptions(Group):
    """The fields of every kind of model's settings."""

    method: Method = option(
        "--method",
        default="onlinehd",
        help="What to train. A -single method makes one pass. mlp is a two-layer network and "
        "softmax a linear classifier, both with 8-bit weights.",
    )
    # No mere alias, because `--method naive-single --model onlinehd` names one method.
    model: Method | None = option("--model", metavar="METHOD", help="The same as --method.")
    dim: int = option("--dim", default=4096, help="Dimensions of a hypervector.")
    epochs: int = option("--epochs", default=20, help="Retraining passes after the first.")
    bits: int | None = option(
        "--bits",
        help="Bits in each element of a class vector: 1, 2, 4, 8, 16 or 32.  "
        "[default: 4, or 8 where training is exhaustive]",
    )
    seed: int = option("--seed", default=0, help="Seeds the encoder and the shuffling.")
    margin: int = option(
        "--margin",
        default=12,
        help="Also learn from right predictions that lead by under this many 256ths of a cosine.",
    )
    bandwidth: float | None = option(
        "--bandwidth",
        help="How fast similarity falls with distance.  [default: chosen from the training data]",
    )
    rule: Literal["rvhd", "paper"] = option(
        "--rule",
        default="rvhd",
        help="paper: OnlineHD as published, with no margin, bundled start or falling rate.",
    )
    exhaustive: bool = option(
        "--exhaustive",
        help="Visit every sample in every pass and score every class in full, as the paper's "
        "rule and the naive methods always do.",
    )
    encoder: Literal["hadamard", "gaussian"] = option(
        "--encoder", default="hadamard", help="gaussian: the paper's dense projection."
    )
    share: float = option(
        "--share", default=1.0, help="Use this share of each class's training samples."
    )
    validation: float = option(
        "--validation",
        default=0.0,
        help="Hold out this share of the training samples, to stop early and keep the best pass.",
    )
    patience: int = option(
        "--patience",
        default=5,
        help="With --validation, stop after this many passes without a gain.",
    )
    bit_error_rate: float = option(
        "--bit-error-rate",
        default=0.0,
        help="Flip each bit of the stored model with this probability before testing.",
    )
    ngram: int | None = option(
        "--ngram", metavar="N", help="Windows, text: rows or bytes bound together.  [default: 3]"
    )
    levels: int | None = option(
        "--levels", metavar="N", help="Windows: steps in each channel's range.  [default: 16]"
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

    def settings(self) -> "ModelSettings":
        """An option that the chosen model would ignore is refused."""
        from rvhd.learn.classifier import settings_for

        method = self.method
        if self.model and self.model not in (method, settings_for(method).KIND):
            if _is_typed("method"):
                raise click.UsageError(f"--model {self.model} and --method {method} disagree")
            method = self.model
        used = set(vars(settings_for(method))) - {"method"}
        if method == "softmax":
            used -= {"hidden", "activation"}
        allowed = {*used, *_OF_SEQUENCES, "model", "method"}
        if self.bits == 8:  # as a network's weights have
            allowed.add("bits")
        for name in vars(self):
            if name not in allowed and _is_typed(name):
                raise click.UsageError(f"--{name} does not apply to --model {method}")
        return settings_for(method, **{name: getattr(self, name) for name in used})

    def of_sequences(self) -> dict[str, int]:
        """The settings that were given for windows or texts. Only the data says if they apply."""
        return {name: value for name in _OF_SEQUENCES if (value := getattr(self, name)) is not None}


def _is_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE
