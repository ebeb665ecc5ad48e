"""The columns of a table that say whose each row is, which recording's, and when it was taken."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from rvhd.learn.data import clocks
from rvhd.learn.data.logs import SPELL, Log
from rvhd.learn.data.spans import Array
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import Numbers
from rvhd.learn.data.tables.roles import Choices, positions
from rvhd.learn.data.tables.schema import Role, Schema
from rvhd.learn.data.tables.table import Table, listed

_NUMBERED = r"[-.]?(id|n[or]\.?|num|number|name|index|#)?"
_NAMES: dict[Role, re.Pattern[str]] = {
    "subject": re.compile(f"(subj|subject|participant|user|person|patient|volunteer){_NUMBERED}"),
    "recording": re.compile(
        f"(recording|session|trial|run|take|file|series|segment|rep|repetition|experiment){_NUMBERED}"
    ),
}
_TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)(?!\d)")
#: Two days lie this many seconds apart if their dates cannot be read, which makes a gap of it.
_UNKNOWN_DAYS = 1e6


def with_named_groups(table: Table, choices: Choices) -> Choices:
    """With the columns that are named as subjects and recordings, unless they have another use."""
    single = [column for column in (choices.label, choices.subject) if column is not None]
    used = [*choices.numeric, *choices.categorical, *choices.recording, *choices.time]
    taken = {*map(table.find, single), *positions(table, used)}
    subjects, recordings = (
        [i + 1 for i in _named(table, role) if i not in taken] for role in _NAMES
    )
    if choices.subject is None and subjects:
        choices = replace(choices, subject=subjects.pop(0))
    return replace(choices, recording=(*choices.recording, *subjects, *recordings))


def _named(table: Table, role: Role) -> list[int]:
    found = (
        i for i, name in enumerate(table.names) if _NAMES[role].fullmatch(cells.name_key(name))
    )
    return [i for i in found if len({*table.column(i)}) <= len(table.rows) / (SPELL / 2)]


def subjects_in(table: Table, position: int) -> Array:
    """A name for each row, in its commonest spelling. An empty cell repeats the one above."""
    texts = table.column(position)
    spelling = cells.spellings(texts)
    names, numbers = np.unique([*spelling.values()], return_inverse=True)
    number_of = dict(zip(spelling, numbers.tolist(), strict=True))
    found = np.fromiter(map(number_of.__getitem__, texts), np.int64, len(texts))
    above = np.maximum.accumulate(np.where((names != "")[found], np.arange(len(found)), 0))
    return np.asarray(names[found[above]])


def read_log(table: Table, schema: Schema, places: Mapping[int, int], notes: list[str]) -> Log:
    """By the model's columns, and by others that a new table has and names as such."""
    unknown = set(range(table.width)) - set(places.values())

    def having(role: Role, named: list[int]) -> list[int]:
        own = [places[index] for index in schema.having(role) if index in places]
        return own + [i for i in named if i in unknown and not (own and role == "time")]

    subjects, recordings = (having(role, _named(table, role)) for role in _NAMES)
    stamps = [i for i, name in enumerate(table.names) if clocks.is_named(name)]
    times = having("time", [i for i in stamps if i not in recordings])
    keys = [subjects_in(table, position) for position in (*subjects, *recordings)]
    log = Log.of(
        len(table.rows),
        keys.pop(0) if subjects else None,
        keys,
        [_times(table, position) for position in times],
        schema.window.max_gap if schema.window else None,
        table.name,
    )
    if schema.window and (used := sorted([*subjects, *recordings, *times])):
        titles = listed([table.names[i] or f"column {i + 1}" for i in used])
        count = int(log.is_start.sum())
        stretches = (
            f"{count:,} stretches, which no window straddles" if count > 1 else "one stretch"
        )
        notes.append(f"{table.name}: by {titles}, it is {stretches}")
    return log


def _times(table: Table, position: int) -> Array:
    """Numbers as they are, and dates and times of day in seconds. NaN where a cell is empty."""
    if cells.number_share(table.sample[position]) >= 0.5:
        return Numbers(table, [position], {}).checked([position])[:, 0]
    texts = [text.strip() for text in table.column(position)]
    with suppress(ValueError, OverflowError):
        return np.array([_iso_seconds(text) if text else np.nan for text in texts])
    # 01/02/2024 may be in January or February, so other dates only show that the day has changed.
    seconds, days, day = np.full(len(texts), np.nan), 0, None
    for row, text in enumerate(texts):
        if text:
            found = _TIME_OF_DAY.search(text)
            date = _TIME_OF_DAY.sub("", text)
            days, day = days + (date != day), date
            hours, minutes, rest = found.groups("0") if found else ("0", "0", "0")
            if "m" in date.lower()[-2:]:  # 12:59 PM comes before 1:00 PM
                hours = str(int(hours) % 12)
            of_day = 3600 * float(hours) + 60 * float(minutes) + float(rest.replace(",", "."))
            seconds[row] = days * _UNKNOWN_DAYS + of_day
    return seconds


def _iso_seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
