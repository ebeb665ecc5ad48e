"""The options that say how to read data. A command gets them all as one `data_options`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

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
        "type": click.Choice([".", ","]),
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


def _gathered(options: dict[str, dict[str, Any]]) -> _Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_data_options(*arguments: Any, **given: Any) -> Any:
            from rvhd.learn.sources import DataOptions

            names = (flag[2:].partition("/")[0].replace("-", "_") for flag in options)
            chosen = DataOptions(**{name: given.pop(name) for name in names})
            return command(*arguments, data_options=chosen, **given)

        decorated: Callable[..., Any] = with_data_options
        for flag, settings in reversed(options.items()):
            decorated = click.option(flag, **settings)(decorated)
        return decorated

    return decorate


#: For `load_dataset`.
training_data = _gathered(_TRAINING | _READING)
#: For `load_samples`.
new_data = _gathered(_READING)
