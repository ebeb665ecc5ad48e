"""Decides what each column of a training table is for.

The label is the last column, unless that cannot hold classes or another is named as the label.
Columns that only tell rows apart are left out: in a sorted file, a row number gives the class away.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import Numbers
from rvhd.learn.data.tables.reader import Table, listed, quoted
from rvhd.learn.data.tables.schema import Column, Schema

#: A text column's commonest values become features; the rest look alike.
MAX_CATEGORIES = 100
#: Numbers mixed with a recurring word, as in 2, 4 and `more`, are categories if they are this few.
_FEW_VALUES = 12
_LABEL_NAME = re.compile(r"(class|target)?(label|class|target)s?")
_LIKELY_LABEL_NAME = re.compile(r"y|outcome|diagnosis|species|category|survived|activity|digit")
_REMARK_NAME = re.compile(r"(remark|note|comment)s?")
_DATE = re.compile(r"\s*(\d+([-/.])\w+\2\d+|\d+ \w{3,9}\.? \d{4}|\w{3,9}\.? \d+, \d{4})([ T].*)?")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|#|unnamed: 0[.\d]*|n[or]\.?"
    r"|(row|serial|sample|record|case)[\W_]?(id|n[or]\.?|num|number|code number))|.*[a-z]I[dD]"
)


@dataclass(frozen=True)
class Choices:
    """Columns by name, or by position from 1, whose role is not to be worked out."""

    label: str | int | None = None
    ignore: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()


def choose_label(table: Table, choices: Choices) -> int:
    if len(table.rows) < 2:
        raise RvhdError(f"{table.name}: needs two or more rows of data")
    if choices.label is not None:
        return table.find(choices.label)
    taken = _positions(table, [*choices.ignore, *choices.categorical, *choices.numeric])
    keys = [cells.name_key(name) for name in table.header or [""] * table.width]
    free = [i for i, key in enumerate(keys) if i not in taken and not _REMARK_NAME.fullmatch(key)]
    while free and not keys[free[-1]] and not "".join(table.column(free[-1])).strip():
        free.pop()
    if len(free) + len(taken) < 2 or not free:
        raise RvhdError(
            f"{table.name}: needs a column of labels and one of features; "
            f"give --separator if it is not {table.separator!r}"
        )
    last = free[-1]
    if _LABEL_NAME.fullmatch(keys[last]):
        return last
    for pattern in (_LABEL_NAME, _LIKELY_LABEL_NAME):
        named = [i for i in free if pattern.fullmatch(keys[i]) and _holds_classes(table, i)]
        if last in named:
            return last
        # A y among other columns may be a coordinate, and a category may describe the sample.
        if len(named) == 1 and (pattern is _LABEL_NAME or not _holds_classes(table, last)):
            return named[0]

    first = next((i for i in free if not _is_identifier(table, i)), last)
    if first != last and _holds_classes(table, first):
        is_constant = len(set(table.column(last))) == 1
        if not _holds_classes(table, last):
            # A constant last column is one class, unless it is a blank pixel among many.
            if not is_constant or (_is_numeric(table, last) and table.width > 16):
                return first
        elif _is_numeric(table, last) and _stands_out(table, first, last, free):
            raise RvhdError(
                f"{table.name}: the label may be in {table.title(first)} or in "
                f"{table.title(last)}; give --label {_option(table, first)} or "
                f"--label {_option(table, last)}"
            )
    values = Counter(table.column(last))
    if len(values) > max(2, len(table.rows) / 2) or _has_fractions(values, least=_FEW_VALUES):
        raise RvhdError(
            f"{table.name}: the last column holds {len(values):,} different values, such as "
            f"{quoted(next(iter(values)).strip())}, and not classes; choose the label with --label"
        )
    return last


def _option(table: Table, position: int) -> str:
    name = table.header[position] if table.header else ""
    return name if name.isidentifier() else str(position + 1)


def _positions(table: Table, wanted: Iterable[str | int]) -> set[int]:
    """Each may be a list with commas, unless a column has that very name."""
    lists = [
        [item] if isinstance(item, int) or item in (table.header or ()) else item.split(",")
        for item in wanted
    ]
    return {table.find(item) for items in lists for item in items}


def _has_fractions(values: Counter[str], least: int) -> bool:
    if len(values) <= least:
        return False
    parsed = [cells.number(text, ",") or cells.number(text) for text in values if "." not in text]
    parsed += [cells.number(text) for text in values if "." in text]
    return 2 * sum(bool(number and number.value % 1 > 0) for number in parsed) > len(values)


def _holds_classes(table: Table, position: int) -> bool:
    values = Counter(table.column(position))
    loners = sum(count == 1 for count in values.values())
    repeats = loners <= max(1, len(table.rows) / 10)
    return len(values) > 1 and repeats and not _has_fractions(values, least=4)


def _is_numeric(table: Table, position: int) -> bool:
    given = [cell for cell in table.sample[position] if not cells.is_missing(cell)]
    return 2 * sum(map(cells.is_number, given)) >= len(given)


def _stands_out(table: Table, first: int, last: int, free: list[int]) -> bool:
    """Whether the last column looks like one more feature, and the first like none of them."""
    between = [i for i in free if first < i < last]
    if not between or len(set(table.column(last))) <= 2:
        return False
    if not all(_is_numeric(table, i) for i in between):
        return False
    values = Counter(table.column(last))
    if _is_numeric(table, first):
        # Nearly all of a corner pixel is blank, where the classes are more even.
        rows, commonest = len(table.rows), max(Counter(table.column(first)).values())
        return len(values) > 8 and max(values.values()) > 0.75 * rows > 2 * commonest
    usual = np.median([len(set(table.sample[i])) for i in between])
    return bool(2 * len(set(table.sample[last])) > usual)


def _is_identifier(table: Table, position: int) -> bool:
    texts = table.column(position)
    return len(set(texts)) > 0.9 * len(texts) and all(
        not cells.is_number(text) or text.strip().isdecimal() for text in table.sample[position]
    )


def choose_schema(
    table: Table, label: int, choices: Choices, notes: list[str]
) -> tuple[Schema, Numbers]:
    """Also gives the numbers that were parsed to decide."""
    names = table.header or [""] * table.width
    ignored, categorical, numeric = (
        _positions(table, wanted)
        for wanted in (choices.ignore, choices.categorical, choices.numeric)
    )
    undecided = set(range(table.width)) - ignored - categorical - {label}
    numbers = Numbers(table, sorted(i for i in undecided if i in numeric or _is_numeric(table, i)))
    columns, remarks = list[Column](), dict[str, list[int]]()
    last = max(undecided, default=None)
    for position, name in enumerate(names):
        if position == label or position in ignored:
            columns.append(Column(name, "label" if position == label else "ignored"))
            continue
        if position in categorical:
            column = Column(name, "category", categories=_categories(table.column(position)))
        elif position in numeric:
            column = Column(name, "number", next(iter(numbers.oddities[position].units), ""))
        else:
            is_alone = position == last and not any(other.features for other in columns)
            column = _classify(table, position, numbers, is_alone)
        columns.append(column)
        if column.role != "number":
            remarks.setdefault(column.role, []).append(position)
    wordings = {
        "category": "read as categories",
        "identifier": "left out as identifiers, dates or free text",
        "ignored": "left out as empty or constant",
    }
    for role, positions in remarks.items():
        titles = listed([names[i] or f"column {i + 1}" for i in positions])
        notes.append(f"{wordings[role]}: {titles}")
    schema = Schema(tuple(columns))
    if not schema.features:
        raise RvhdError(f"{table.name}: no column is left to learn from; {'; '.join(notes)}")
    return schema, numbers


def _classify(table: Table, position: int, numbers: Numbers, is_alone: bool) -> Column:
    name = table.header[position] if table.header else ""
    # pandas and R leave their row names without a heading, however the rows were filtered since.
    is_index = position == 0 and not name and all((table.header or ["", ""])[1:]) and not is_alone
    is_named_id = is_index or _IDENTIFIER_NAME.fullmatch(name[:200]) is not None
    if position in numbers.oddities:
        odd, values = numbers.oddities[position], numbers.column(position)
        given = int((~np.isnan(values)).sum())
        if not given and not odd.text_rows:
            return Column(name, "ignored")
        if not odd.text_rows and len(odd.units) <= 1:
            may_count = position == 0 or (values[0] in (0, 1) and (np.diff(values) > 0).all())
            is_whole = (is_named_id or may_count) and not (values % 1 > 0).any()
            may_count = may_count and is_whole and not is_alone
            if may_count and (is_index or _counts_rows(values, any_step=position == 0)):
                return Column(name, "identifier")
            if not (is_whole and is_named_id):
                return Column(name, "number", next(iter(odd.units), ""))
        elif not is_named_id:
            counts = Counter(texts := table.column(position))
            words = {texts[row] for row in odd.text_rows}
            is_varied = len(counts) > _FEW_VALUES
            are_slips = len(odd.text_rows) <= max(1, given / 4) or (is_varied and len(words) <= 3)
            if are_slips and (is_varied or not all(counts[word] > 1 for word in words)):
                # Numbers with slips, or a word such as <0.1, which reading them will point out.
                return Column(name, "number", next(iter(odd.units), ""))
    texts = table.column(position)
    counts = Counter(map(cells.tidy, set(texts)))
    filled = sum(not cells.is_missing(text) for text in texts)
    if len(counts) > max(_FEW_VALUES if filled > 2 * _FEW_VALUES else 3, filled / 2):
        return Column(name, "identifier")
    is_date = 2 * sum(map(bool, map(_DATE.fullmatch, counts))) > len(counts)
    if is_date or (is_named_id and len(counts) > min(MAX_CATEGORIES, filled / 2)):
        return Column(name, "identifier")
    categories = _categories(texts)
    return Column(name, "category", "", categories) if categories[1:] else Column(name, "ignored")


def _counts_rows(values: NDArray[np.float64], any_step: bool) -> bool:
    """Whether they are consecutive numbers in any order, or rise in even steps."""
    steps = np.diff(np.sort(values))
    is_even = len(values) >= 10 and steps.min() > 0 and np.mean(steps == steps.min()) > 0.7
    is_even = is_even and (any_step or steps.min() == 1)
    return bool(is_even and (steps.max() == 1 or (np.diff(values) > 0).all()))


def _categories(texts: list[str]) -> tuple[str, ...]:
    spelling = cells.spellings(texts)
    commonest = Counter(spelling[text] for text in texts).most_common(MAX_CATEGORIES)
    return tuple(sorted(text for text, _ in commonest))
