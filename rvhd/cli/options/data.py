"""The options that say how to read data. A command gets them all as one `data_options`."""

from typing import Any

import click

from rvhd.cli.options import (
    Decorator,
    choice,
    gathered,
)

_READING: dict[str, dict[str, Any]] = {
    "--label": {
        "metavar": "COLUMN",
        "help": "The labels' column, by name or by position from 1.  [default: the last]",
    },
    "--header/--no-header": {
        "default": None,
        "help": "Whether a row names the columns.  [default: as the file shows]",
    },
    "--separator": {
        "metavar": "CHAR|tab|space",
        "help": "What stands between cells.  [default: as the file shows]",
    },
    "--decimal": {
        "type": choice(".", ","),
        "help": "The decimal mark.  [default: as the file shows]",
    },
    "--encoding": {
        "default": "utf-8",
        "metavar": "NAME",
        "help": "Of the text, such as cp1252 or utf-16.  [default: utf-8]",
    },
}
_COLUMNS = {"multiple": True, "metavar": "COLUMNS"}
_TRAINING: dict[str, dict[str, Any]] = {
    "--test": {"metavar": "FILE", "help": "Test on this file, and train on all of DATA."},
    "--test-share": {
        "type": float,
        "help": "The share of each class that is kept for testing.  [default: 0.2]",
    },
    "--split-seed": {"type": int, "help": "Seeds the choice of test samples.  [default: 0]"},
    "--ignore": {**_COLUMNS, "help": "Leave out these columns, such as `name,date` or `1,2`."},
    "--categorical": {**_COLUMNS, "help": "These columns hold codes, not amounts."},
    "--numeric": {**_COLUMNS, "help": "These columns hold amounts, whatever they look like."},
}


def _data_options(**given: Any) -> object:
    from rvhd.learn.data.sources import DataOptions

    if given.get("test") == "":
        raise click.UsageError("--test needs a file's name")
    return DataOptions(**given)


def _gathered(declared: dict[str, dict[str, Any]]) -> Decorator:
    options = (click.option(flag, **settings) for flag, settings in declared.items())
    return gathered("data_options", _data_options, *options)


#: For `load_dataset`.
training_data = _gathered(_TRAINING | _READING)
#: For `load_samples`.
new_data = _gathered(_READING)
