"""Decides what each column of a training table is for.

The label is the last column, unless that cannot hold classes or another is named as the label.
Columns that only tell rows apart are left out: in a sorted file, a row number gives the class away.
So are columns that repeat the label in another form.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data import clocks, label_copies
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import Numbers
from rvhd.learn.data.tables.schema import Column, Role, Schema
from rvhd.learn.data.tables.table import Table, listed, quoted

#: A text column's commonest values become features; the rest look alike.
MAX_CATEGORIES = 100
#: Numbers mixed with a recurring word, as in 2, 4 and `more`, are categories if they are this few.
_FEW_VALUES = 12
_LABEL_NAME = re.compile(r"(class|target)?(label|class|target)s?")
_LIKELY_LABEL_NAME = re.compile(
    r"y|outcome|diagnosis|species|category|survived|activity|gesture|digit"
)
_NUMBERED = r"[-.]?(id|n[or]\.?|num|number|code|name|index|#)"
GROUP_NAMES: dict[Role, re.Pattern[str]] = {
    "subject": re.compile(
        f"(subj|subject|participant|user|person|patient|volunteer|wearer|speaker)({_NUMBERED})?"
    ),
    "recording": re.compile(
        "(recording|session|trial|run|take|file|clip|series|segment|rep|repetition|experiment"
        f"|device)({_NUMBERED})?|(sensor|node|tag)[-.]?id"
    ),
}
_REMARK_NAME = re.compile(r"(remark|note|comment)s?")
_DATE = re.compile(
    r"(\d+([-/.])\w+\2\d+|\d+ \w{3,9}\.? \d{4}|\w{3,9}\.? \d+, \d{4})([ T].*)?|\d{8}T\d{4}.*"
    r"|(19|20)\d\d-[01]\d|(.{,30}\s)?\d\d?:\d\d:\d\d\b.*|\d\d?:[0-5]\d(\.\d+| ?[AaPp][Mm])?"
)
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|idx|#|unnamed: 0[.\d]*|n[or]\.?"
    r"|(row|serial|sample|record|case)[\W_]?(id|n[or]\.?|num|number|code number))|.*[a-z]I[dD]"
)
#: The role of each kind of column that is not a role itself.
_ROLES = {
    "clock": "time",
    "date": "time",
    "counter": "identifier",
    "sorted": "number",
    "words": "identifier",
    "prose": "identifier",
    "beside text": "ignored",
    "label copy": "ignored",
}
_FEATURES = ("number", "sorted", "category")
_NOTES = {
    ("text",): "learning from the text of",
    ("beside text",): "left out, since the text alone is learned from",
    ("identifier", "date", "words"): "left out as identifiers, dates or free text",
    ("prose",): "left out as free text (--text learns from it instead)",
    ("subject",): "left out as the subject",
    ("recording",): "left out as the recording",
    ("category",): "read as categories",
    ("ignored",): "left out as empty or constant",
    ("clock", "counter"): clocks.NOTE,
    ("label copy",): label_copies.NOTE,
    ("sorted",): "kept, though the rows are in their order (--ignore leaves out a clock)",
}
#: These are noted even if an option chose them, since a name may have.
_ALWAYS_NOTED = ("subject", "recording", "beside text")


@dataclass(frozen=True)
class Choices:
    """Columns by name, or by position from 1, whose role is not to be worked out."""

    label: str | int | None = None
    ignore: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()
    #: The column of free text to learn from, in place of all others.
    text: str | int | None = None
    #: Whose each row is, which recording it belongs to, and when it was taken.
    subject: str | int | None = None
    recording: Sequence[str | int] = ()
    time: Sequence[str | int] = ()

    def roles(self, table: Table) -> dict[int, Role]:
        """By position, for all but the label. A subject that is also ignored is still a subject."""
        lists: dict[Role, Sequence[str | int]] = {
            "number": self.numeric,
            "category": self.categorical,
            "ignored": self.ignore,
            "time": self.time,
            "recording": self.recording,
            "subject": [] if self.subject is None else [table.find(self.subject) + 1],
            "text": [] if self.text is None else [table.find(self.text) + 1],
        }
        return {place: role for role, named in lists.items() for place in positions(table, named)}


def choose_label(table: Table, choices: Choices) -> int:
    if len(table.rows) < 2:
        raise RvhdError(f"{table.name}: needs two or more rows of data")
    if choices.label is not None:
        return table.find(choices.label)
    taken = choices.roles(table)
    keys = [*map(cells.name_key, table.names)]
    free = [i for i, key in enumerate(keys) if i not in taken and not _REMARK_NAME.fullmatch(key)]
    while free and not keys[free[-1]] and not "".join(table.column(free[-1])).strip():
        free.pop()
    if len(free) + len(taken) < 2 or not free:
        advice = f"give --separator if it is not {table.separator!r}"
        raise RvhdError(f"{table.name}: needs a column of labels and one of features; {advice}")
    last = free[-1]
    if _LABEL_NAME.fullmatch(keys[last]):
        return last
    values = Counter(table.column(last))
    is_subject = GROUP_NAMES["subject"].fullmatch(keys[last])
    last_may_be_label = _are_classes(values) and not is_subject
    for pattern in (_LABEL_NAME, _LIKELY_LABEL_NAME):
        named = [i for i in free if pattern.fullmatch(keys[i])]
        named = [i for i in named if _are_classes(Counter(table.column(i)))]
        # A y among other columns may be a coordinate, and a category may describe the sample.
        if last in named or (len(named) == 1 and (pattern is _LABEL_NAME or not last_may_be_label)):
            return named[-1]

    unclocked = (i for i in free if not clocks.is_named(table.names[i]))
    first = next((i for i in unclocked if not _tells_rows_apart(table, i)), last)
    if first != last and _are_classes(firsts := Counter(table.column(first))):
        # A constant last column is one class, unless it is a blank pixel among many.
        is_pixel = _is_numeric(table, last) and table.width > 16
        if not _are_classes(values) and (len(values) > 1 or is_pixel):
            return first
        others = [i for i in free if i > first]
        if len(values) > 2 and others[1:] and _stands_out(table, first, others, firsts, values):
            either = " or ".join(
                f"--label {quote(table.names[i] or str(i + 1))}" for i in (first, last)
            )
            raise RvhdError(f"{table.name}: the label may be first or last; give {either}")
    if len(values) > max(2, len(table.rows) / 2) or has_fractions(values):
        raise RvhdError(
            f"{table.name}: the last column holds {len(values):,} different values, such as "
            f"{quoted(next(iter(values)).strip())}, and not classes; choose the label with --label"
        )
    return last


def positions(table: Table, wanted: Iterable[str | int]) -> set[int]:
    """Each may be a list with commas, unless a column has that very name."""
    lists = (
        [one] if isinstance(one, int) or one in table.names else one.split(",") for one in wanted
    )
    return {table.find(item) for items in lists for item in items}


def has_fractions(values: Counter[str], least: int = _FEW_VALUES) -> bool:
    """Whether there are over `least` values, and most are not whole numbers."""
    fractions = (text for text in values if re.search(r"[.,]\d*[1-9]|%", text))
    parsed = (cells.number(text, "." if "." in text else ",") for text in fractions)
    return len(values) > least and 2 * sum(n.value % 1 > 0 for n in parsed if n) > len(values)


def _are_classes(values: Counter[str]) -> bool:
    repeats = [*values.values()].count(1) <= max(1, values.total() / 10)
    return len(values) > 1 and repeats and not has_fractions(values, least=4)


def _is_numeric(table: Table, position: int) -> bool:
    return position not in table.nominal and cells.number_share(table.sample[position]) >= 0.5


def _stands_out(
    table: Table, first: int, others: list[int], firsts: Counter[str], lasts: Counter[str]
) -> bool:
    """Whether the last column looks like one more feature, and the first like none of them."""
    if not all(_is_numeric(table, i) for i in others):
        return False
    if _is_numeric(table, first):
        # Nearly all of a corner pixel is blank, where the classes are more even.
        most = 0.75 * len(table.rows)
        return len(lasts) > 8 and max(lasts.values()) > most > 2 * max(firsts.values())
    *between, last = (len(set(table.sample[i])) for i in others)
    return bool(2 * last > np.median(between))


def _tells_rows_apart(table: Table, position: int) -> bool:
    texts = table.sample[position]
    is_amount = any(cells.is_number(text) and not text.strip().isdecimal() for text in texts)
    return not is_amount and len(set(table.column(position))) > 0.9 * len(table.rows)


def choose_schema(
    table: Table,
    label: int,
    labels: NDArray[Any],
    choices: Choices,
    is_windowed: bool,
    notes: list[str],
) -> tuple[Schema, Numbers]:
    """Also gives the numbers that were parsed to decide."""
    given = choices.roles(table)
    if (other := given.get(label)) in ("text", "subject", "recording", "time"):
        raise RvhdError(f"{table.name}: {table.title(label)} cannot be both label and {other}")
    given[label] = "label"
    free = [i for i in range(table.width) if i not in given]
    amounts = [i for i in given if given[i] == "number"] + [
        i for i in free if _is_numeric(table, i)
    ]
    numbers = Numbers(table, sorted(amounts), {})
    kinds = {i: _kind(table, i, numbers, labels) for i in free} | given
    copies = _label_copies(table, kinds, numbers, label, labels)
    kinds |= {position: "label copy" for position in copies if position not in given}
    _settle(table, kinds)
    for noted, wording in _NOTES.items():
        found = [i for i in kinds if kinds[i] in noted and (i in free or kinds[i] in _ALWAYS_NOTED)]
        if found:
            titles = [table.names[i] or f"column {i + 1}" for i in sorted(found)]
            notes.append(f"{wording}: {listed(titles)}")

    roles = dict(_ROLES)
    if is_windowed and {"time", "clock", "date"}.isdisjoint(kinds.values()):
        roles["counter"] = "time"
    if choices.time:
        roles |= {"clock": "identifier", "date": "identifier"}
    columns = []
    for position, name in enumerate(table.names):
        role = roles.get(kinds[position], kinds[position])
        unit = numbers.units.get(position, "") if role == "number" else ""
        categories = (
            _categories(table, position, Counter(table.column(position)))
            if role == "category"
            else ()
        )
        columns.append(Column(name, cast(Role, role), unit, categories))
    schema = Schema(tuple(columns), tuple(map(str, np.unique(labels))))
    if not schema.features:
        raise RvhdError(f"{table.name}: no column is left to learn from; {'; '.join(notes)}")
    return schema, numbers


def _label_copies(
    table: Table, kinds: dict[int, str], numbers: Numbers, label: int, labels: NDArray[Any]
) -> list[int]:
    # The numbers of many classes, one after another, also look like a counter.
    classes = len(np.unique(labels))
    codes = [i for i in kinds if kinds[i] == "counter" and len({*table.column(i)}) <= classes]
    amounts = [i for i in numbers.index if kinds[i] in ("number", "sorted") or i in codes]
    categories = [i for i in kinds if kinds[i] == "category"]
    features = amounts + categories
    x = numbers.values
    if features != list(numbers.index):
        numbered = (_numbered(table.column(position)) for position in categories)
        x = np.column_stack([x[:, [numbers.index[i] for i in amounts]], *numbered])
    names = [table.names[position] for position in features]
    # In a small table, single words are more likely the rows' names than texts to learn from.
    texts = ("prose", "words") if len(labels) >= label_copies.LONG_ROWS else ("prose",)
    has_text = any(kind in texts for kind in kinds.values())
    return [features[i] for i in label_copies.find(x, labels, names, table.names[label], has_text)]


def _numbered(texts: list[str]) -> list[float]:
    """A number for each category, however it is spelled, and NaN for an empty cell."""
    spelling = cells.spellings(texts)
    numbers = {text: float(index) for index, text in enumerate(spelling.values())} | {"": np.nan}
    return [numbers[spelling[text]] for text in texts]


def _settle(table: Table, kinds: dict[int, str]) -> None:
    """Decide the kinds that depend on what else there is to learn from."""

    def having(*wanted: str) -> list[int]:
        return [position for position, kind in kinds.items() if kind in wanted]

    features = having(*_FEATURES, "text", "prose")
    if len(features) == 1 and kinds[features[0]] == "category":
        # As categories, sentences that repeat would teach nothing about a new one.
        texts = {*map(cells.tidy, table.column(features[0]))}
        if len(texts) > _FEW_VALUES and _are_sentences(texts):
            kinds[features[0]] = "prose"
    if not having(*_FEATURES, "text"):
        prose = having("prose") or having("words")
        if prose[1:]:
            either = " or ".join(f"--text {quote(table.names[i] or str(i + 1))}" for i in prose[:8])
            raise RvhdError(f"{table.name}: has several columns of free text; give {either}")
        # Where counters are all that there is to learn from, they are a grid of measurements.
        if having("prose") or not having("counter"):
            kinds |= dict.fromkeys(prose, "text")
        else:
            kinds |= dict.fromkeys(having("counter"), "number")
    if having("text"):
        kinds |= dict.fromkeys(having(*_FEATURES, "prose"), "beside text")


def _kind(table: Table, position: int, numbers: Numbers, labels: NDArray[Any]) -> str:
    """A role, or one of the finer kinds in `_ROLES`."""
    name = table.names[position]
    # pandas and R leave their row names without a heading, however the rows were filtered since.
    is_index = position == 0 and not name and table.width > 2 and all(table.names[1:])
    is_named_id = is_index or _IDENTIFIER_NAME.fullmatch(name[:200]) is not None
    if position in numbers.index and position not in numbers.problems:
        values = np.ascontiguousarray(numbers.values[:, numbers.index[position]])
        if np.isnan(values[0]) and np.isnan(values).all():
            return "ignored"
        is_named_id = is_named_id and not (abs(np.modf(values)[0]) > 0).any()
        if is_named_id and (is_index or len(np.unique(values)) > len(values) / 2):
            return "identifier"
        kind = clocks.kind(name, values, labels, is_first=position == 0)
        if not is_named_id or kind in ("clock", "counter"):
            return kind
    counts = Counter(table.column(position))
    if position in numbers.problems and not is_named_id:
        words = [n for text, n in counts.items() if not cells.number_share([text])]
        is_varied = len(counts) > _FEW_VALUES
        are_slips = sum(words) <= max(1, counts.total() / 5) or (is_varied and len(words) <= 3)
        if are_slips and (is_varied or min(words, default=1) == 1):
            return "number"  # with slips, or a word such as <0.1, which reading will point out
    texts = {*map(cells.tidy, counts)}
    filled = sum(count for text, count in counts.items() if not cells.is_missing(text))
    most = max(_FEW_VALUES if filled > 2 * _FEW_VALUES else 3, filled / 2)
    if position in table.nominal:
        most = max(most, filled - 1)
    elif is_named_id:
        most = min(MAX_CATEGORIES, filled / 2)
    if 2 * sum(map(bool, map(_DATE.fullmatch, texts))) > len(texts):
        return "date"
    if len(texts) > most:
        if is_named_id or position in numbers.index:
            return "identifier"
        return "prose" if _are_sentences(texts) else "words"
    return "category" if _categories(table, position, counts)[1:] else "ignored"


def _are_sentences(texts: set[str]) -> bool:
    return sum(text.count(" ") for text in texts) > 2 * len(texts)


def _categories(table: Table, position: int, counts: Counter[str]) -> tuple[str, ...]:
    spelling = cells.spellings(counts, table.nominal.get(position, ()))
    commonest = Counter(map(spelling.__getitem__, counts.elements())).most_common(MAX_CATEGORIES)
    return tuple(sorted(text for text, _ in commonest))
