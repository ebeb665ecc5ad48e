"""The options with which `rvhd train` chooses a hypervector method and its settings."""

from typing import Literal

from rvhd.cli.options import Group, option


class MethodOptions(Group):
    """The fields of `Settings`."""

    dim: int = option("--dim", default=4096, help="Dimensions of a hypervector.")
    epochs: int = option("--epochs", default=20, help="Retraining passes after the first.")
    bits: int = option("--bits", default=8, help="Model width: 1, 2, 4, 8, 16 or 32.")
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
    method: Literal["onlinehd", "onlinehd-single", "naive-retrain", "naive-single"] = option(
        "--method", default="onlinehd", help="The trainer. The single ones make one pass."
    )
    rule: Literal["rvhd", "paper"] = option(
        "--rule",
        default="rvhd",
        help="paper: OnlineHD as published, with no margin, bundled start or falling rate.",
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
        help="Hold out this share of them, to stop retraining and keep the best pass.",
    )
    patience: int = option(
        "--patience", default=5, help="Stop after this many passes without improving."
    )
    bit_error_rate: float = option(
        "--bit-error-rate",
        default=0.0,
        help="Flip each bit of the stored model with this probability before testing.",
    )
