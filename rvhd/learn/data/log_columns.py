"""The columns of a table that say whose each row is, which recording's, and when it was taken."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from rvhd.learn.data import clocks
from rvhd.learn.data.logs import SPELL, Log, group_role
from rvhd.learn.data.spans import Array
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import Numbers
from rvhd.learn.data.tables.roles import GROUP_NAMES, Choices, has_fractions, positions
from rvhd.learn.data.tables.schema import Role, Schema
from rvhd.learn.data.tables.table import GAP, Table, listed

#: With fewer values, a column such as `patient` in a table that is no log may hold yes and no.
_LEAST_SUBJECTS = 3
_TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)(?!\d)")
#: Two days lie this many seconds apart if their dates cannot be read, which makes a gap of it.
_UNKNOWN_DAYS = 1e6


def with_named_groups(table: Table, choices: Choices) -> Choices:
    """With the columns that are named as subjects and recordings, unless they have another use."""
    taken = _taken(table, choices)
    subjects = [i for i in _named(table, "subject") if i not in taken]
    recordings = [i for i in _named(table, "recording") if i not in taken]
    return _with_groups(choices, subjects, recordings)


def with_named_subject(table: Table, choices: Choices) -> Choices:
    """For a table that is no log, but has several rows of some subjects, as of patients' visits."""
    if choices.subject is not None:
        return choices
    taken = _taken(table, choices)
    for position in _named(table, "subject", rows_each=1.1):
        values = {*table.column(position)}
        has_codes = any(character.isdigit() for value in values for character in value)
        is_topic = cells.name_key(table.names[position]) == "subject" and not has_codes
        if position not in taken and len(values) >= _LEAST_SUBJECTS and not is_topic:
            return replace(choices, subject=position + 1)
    return choices


def with_found_groups(
    table: Table, choices: Choices, schema: Schema, log: Log, labels: Array
) -> Choices:
    """With the columns of a log that behave as subjects and recordings, under any name."""
    taken = _taken(table, choices)
    top = [table.rows[row].split(GAP) for row in log.order[: SPELL // 2]]
    found: dict[Role | None, list[int]] = defaultdict(list)
    for position in [*schema.having("identifier", "category"), *schema.having("number")]:
        # Most columns are measurements, which a few rows show without reading them all.
        if position in taken or len({row[position] for row in top}) > 1:
            continue
        values = np.unique(table.column(position), return_inverse=True)[1]
        is_switch = schema.columns[position].role == "number" and values.max() < 2
        if not is_switch:
            role = group_role(values[log.order], labels[log.order], log.is_start)
            found[role].append(position)
    return _with_groups(choices, found["subject"], found["recording"])


def _taken(table: Table, choices: Choices) -> set[int]:
    single = [column for column in (choices.label, choices.subject) if column is not None]
    if choices.text is not None:
        single.append(choices.text)
    used = [*choices.numeric, *choices.categorical, *choices.recording, *choices.time]
    return {*map(table.find, single), *positions(table, used)}


def _with_groups(choices: Choices, subjects: list[int], recordings: list[int]) -> Choices:
    """There is one subject's column, so any others count as recordings."""
    if choices.subject is None and subjects:
        choices, subjects = replace(choices, subject=subjects[0] + 1), subjects[1:]
    added = [position + 1 for position in (*subjects, *recordings)]
    return replace(choices, recording=(*choices.recording, *added))


def _named(table: Table, role: Role, rows_each: float = SPELL / 2) -> list[int]:
    """The columns with such a name whose values repeat. A processor's `user` time is no subject."""
    found = []
    for position, name in enumerate(table.names):
        if GROUP_NAMES[role].fullmatch(cells.name_key(name)):
            values = Counter(table.column(position))
            if len(values) * rows_each <= len(table.rows) and not has_fractions(values):
                found.append(position)
    return found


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
        if own and role == "time":
            return own
        return own + [position for position in named if position in unknown]

    subjects, recordings = (having(role, _named(table, role)) for role in GROUP_NAMES)
    stamps = [i for i, name in enumerate(table.names) if clocks.is_named(name)]
    times = having("time", [i for i in stamps if i not in recordings])
    keys = [subjects_in(table, position) for position in (*subjects, *recordings)]
    log = Log.of(
        len(table.rows),
        keys.pop(0) if subjects else None,
        keys,
        [times_in(table, position) for position in times],
        schema.window,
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


def times_in(table: Table, position: int) -> Array:
    """Numbers as they are, and dates and times of day in seconds. NaN where a cell is empty."""
    if cells.number_share(table.sample[position]) >= 0.5:
        return Numbers(table, [position], {}).checked([position])[:, 0]
    texts = [text.strip() for text in table.column(position)]
    with suppress(ValueError, OverflowError):
        return np.array([_iso_seconds(text) if text else np.nan for text in texts])
    # 01/02/2024 may be in January or February, so other dates only show that the day has changed.
    seconds = np.full(len(texts), np.nan)
    days = 0
    last_date = None
    for row, text in enumerate(texts):
        if text:
            found = _TIME_OF_DAY.search(text)
            date = _TIME_OF_DAY.sub("", text)
            if date != last_date:
                days += 1
            last_date = date
            hours, minutes, rest = found.groups("0") if found else ("0", "0", "0")
            if "m" in date.lower()[-2:]:  # 12:59 PM comes before 1:00 PM
                hours = str(int(hours) % 12)
            of_day = 3600 * float(hours) + 60 * float(minutes) + float(rest.replace(",", "."))
            seconds[row] = days * _UNKNOWN_DAYS + of_day
    return seconds


def _iso_seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
