"""The options with which `rvhd train` chooses a hypervector method and its settings."""

from functools import partial

import click

from rvhd.cli.options import choice, together

option = partial(click.option, show_default=True)
#: One parameter for each field of `Settings`.
options = together(
    option("--dim", default=4096, help="Dimensions of a hypervector."),
    option("--epochs", default=20, help="Retraining passes after the first."),
    option("--bits", default=8, help="Model width: 1, 2, 4, 8, 16 or 32."),
    option("--seed", default=0, help="Seeds the encoder and the shuffling."),
    option(
        "--margin",
        default=12,
        help="Also learn from right predictions that lead by under this many 256ths of a cosine.",
    ),
    option(
        "--bandwidth",
        type=float,
        help="How fast similarity falls with distance.  [default: chosen from the training data]",
    ),
    option(
        "--method",
        type=choice("onlinehd", "onlinehd-single", "naive-retrain", "naive-single"),
        default="onlinehd",
        help="The trainer. The single ones make one pass.",
    ),
    option(
        "--rule",
        type=choice("rvhd", "paper"),
        default="rvhd",
        help="paper: OnlineHD as published, with no margin, bundled start or falling rate.",
    ),
    option(
        "--encoder",
        type=choice("hadamard", "gaussian"),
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
)
