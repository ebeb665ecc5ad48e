"""The options that say how to read data."""

from typing import TYPE_CHECKING, Literal

import click

from rvhd.cli.options import Group, group, option

if TYPE_CHECKING:
    from rvhd.learn import DataOptions


class Reading(Group):
    """The fields of `DataOptions`."""

    test: str | None = option(
        "--test", metavar="FILE", help="Test on this file, and train on all of DATA."
    )
    test_sheet: str | None = option("--test-sheet", metavar="NAME", help="The test file's sheet.")
    test_share: float | None = option(
        "--test-share", help="The share of each class that is kept for testing.  [default: 0.2]"
    )
    split_seed: int | None = option(
        "--split-seed", help="Seeds the choice of test samples.  [default: 0]"
    )
    split: Literal["random", "time", "subject"] | None = option(
        "--split",
        help="How to choose the test samples.  [default: by subject if there are several, or else "
        "a log by time and any other table at random]",
    )
    window_length: int | None = option(
        "--window-length", metavar="ROWS", help="Learn from windows of this many rows of a log."
    )
    window_step: int | None = option(
        "--window-step",
        metavar="ROWS",
        help="Start a window every so many rows.  [default: the model's, or half the length]",
    )
    max_gap: float | None = option(
        "--max-gap",
        metavar="TIME",
        help="Let no window span a longer gap in time.  [default: from the log's usual steps]",
    )
    text: str | None = option(
        "--text", metavar="COLUMN", help="Learn from this column of free text."
    )
    subject: str | None = option(
        "--subject",
        metavar="COLUMN",
        help="The column that says which person or thing each row is from.  [default: detected]",
    )
    recording: tuple[str, ...] = option(
        "--recording",
        metavar="COLUMNS",
        help="The columns that say which recording each row belongs to.  [default: detected]",
    )
    time: tuple[str, ...] = option(
        "--time",
        metavar="COLUMNS",
        help="The columns that say when each row was taken.  [default: detected]",
    )
    ignore: tuple[str, ...] = option(
        "--ignore", metavar="COLUMNS", help="Leave out these columns, such as `name,date` or `1,2`."
    )
    categorical: tuple[str, ...] = option(
        "--categorical", metavar="COLUMNS", help="Learn from these columns as categories."
    )
    numeric: tuple[str, ...] = option(
        "--numeric",
        metavar="COLUMNS",
        help="Learn from these columns as numbers, whatever they look like.",
    )
    label: str | None = option(
        "--label",
        metavar="COLUMN",
        help="The labels' column, by name or by position from 1.  "
        "[default: one named label, class or target, or else the last]",
    )
    header: bool | None = option(
        "--header/--no-header",
        default=None,
        help="Whether a row names the columns.  [default: as the file shows]",
    )
    separator: str | None = option(
        "--separator",
        metavar="CHAR|tab|space",
        help="The separator between cells.  [default: as the file shows]",
    )
    decimal: Literal[".", ","] | None = option(
        "--decimal", help="The decimal mark.  [default: as the file shows]"
    )
    sheet: str | None = option(
        "--sheet",
        metavar="NAME",
        help="The sheet of an .xlsx file.  [default: the one with a table]",
    )
    encoding: str = option(
        "--encoding",
        default="utf-8",
        metavar="NAME",
        help="The file's text encoding, such as cp1252 or utf-16.",
    )

    def options(self) -> "DataOptions":
        from rvhd.learn import DataOptions

        if self.test == "":
            raise click.UsageError("--test needs a file's name")
        return DataOptions(**vars(self))


#: For `load_samples`: a saved model has settled the rest.
NEW_SAMPLES: Reading = group(
    without=[
        *("test", "test_sheet", "test_share", "split_seed", "split", "window_length"),
        *("ignore", "categorical", "numeric", "text", "subject", "recording", "time"),
    ]
)
