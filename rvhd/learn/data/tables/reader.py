"""Finds the table in a text file: its separator, what stands above and below it, and its header.

Whatever the file's separator and quoting, each row is kept as one string with tabs between its
cells. That takes little more memory than the file, and NumPy parses such rows at C speed.
"""

from __future__ import annotations

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.cells import Mark, is_missing, is_number, name_key, number, tidy

MAX_CHARACTERS = 2 << 30
MAX_LINE = 64 << 20
MAX_COLUMNS = 1 << 20
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
#: The layout is judged from this many rows at the top, and columns from as many spread throughout.
_SAMPLE_ROWS, _SAMPLE_CELLS = 300, 30_000
_FOOTER_ROWS = 30
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_COMMENT = ("# ", "#\t", "##")
_SPACED_NUMBERS = re.compile(r"\s*((-?\d+(,\d+)?|[^\s,]+)(\s+|$))*+")


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None: as the file itself shows."""

    separator: str | None = None
    decimal: Mark | None = None
    header: bool | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    separator: str
    decimal: Mark | None
    width: int
    header: list[str] | None
    rows: list[str]
    #: Where each row starts in the file.
    lines: list[int]
    notes: tuple[str, ...] = ()

    def column(self, position: int) -> list[str]:
        if position < self.width // 2:
            return [row.split("\t", position + 1)[position] for row in self.rows]
        after = self.width - position
        return [row.rsplit("\t", after)[-after] for row in self.rows]

    @cached_property
    def sample(self) -> list[tuple[str, ...]]:
        """For each column, its cells in some rows."""
        count = min(len(self.rows), _sample_size(self.width))
        chosen = np.sort(np.random.default_rng(0).permutation(len(self.rows))[:count])
        return list(zip(*(self.rows[index].split("\t") for index in chosen), strict=True))

    def only(self, kept: Sequence[int]) -> Table:
        return replace(self, rows=[self.rows[i] for i in kept], lines=[self.lines[i] for i in kept])

    def title(self, position: int) -> str:
        name = self.header[position] if self.header else ""
        return f"column {quoted(name) if name else position + 1}"

    def error(self, row: int, position: int, problem: str) -> RvhdError:
        cell = self.rows[row].split("\t")[position].strip()
        place = f"{self.name}:{self.lines[row]}: {self.title(position)}"
        return RvhdError(f"{place}: {quoted(cell)} {problem}")

    def find(self, wanted: str | int) -> int:
        """A column by its name, or by its position from 1; -1 is the last."""
        text = str(wanted)
        keys = [name_key(name) for name in self.header or ()]
        found = [i for i, name in enumerate(self.header or ()) if name == text]
        found = found or [i for i, key in enumerate(keys) if key == name_key(text)]
        if found and isinstance(wanted, str):
            if len(found) > 1:
                raise RvhdError(f"{self.name}: several columns are named {text!r}; give a position")
            return found[0]
        text = {"first": "1", "last": "-1"}.get(text, text)
        if re.fullmatch(r"-?\d{1,9}", text) and 0 < abs(int(text)) <= self.width:
            return int(text) - 1 if int(text) > 0 else self.width + int(text)
        names = f"or one of {listed(self.header)}" if self.header else "since it has no header"
        raise RvhdError(
            f"{self.name}: has no column {text!r}; give a position from 1 to {self.width}, {names}"
        )


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(texts: Sequence[str], most: int = 8) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def read_table(path: str | Path, dialect: Dialect, known_names: Collection[str] = ()) -> Table:
    """`known_names` are those of an earlier table's columns, which give the header away."""
    name, lines = str(path), _lines(path, dialect.encoding)
    top = list(islice(lines, _SAMPLE_ROWS))
    separator = SEPARATORS.get(dialect.separator or "", dialect.separator)
    if top and (hint := re.fullmatch(r'"?sep=(.)"?\n', top[0])):
        separator, top[0] = separator or hint[1], ""
    separator = separator or _separator(top)
    if len(separator) != 1 or separator in '"\r\n':
        raise RvhdError(f"a separator is one character, `tab` or `space`, not {separator!r}")
    starts, rows = [], []
    for start, row in _rows(chain(top, lines), separator, name):
        starts.append(start)
        rows.append(row)
    if not rows:
        raise RvhdError(f"{name}: is empty")
    widths = Counter(row.count("\t") + 1 for row in rows)
    width = max(widths, key=lambda width: (widths[width] * min(width - 1, 2), width))
    if width > MAX_COLUMNS:
        raise RvhdError(f"{name}: has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    whole = Table(name, separator, dialect.decimal, width, None, rows, starts)
    return _trimmed(_body(whole, dialect.header, {name_key(name) for name in known_names} - {""}))


def _lines(path: str | Path, encoding: str) -> Iterator[str]:
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    advice = "save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            size = 0
            while line := stream.readline(MAX_LINE):
                if not size and line.count("\0") > len(line) // 3:
                    raise RvhdError(f"{path}: is not {encoding} text; {advice}")
                size += len(line)
                if size > MAX_CHARACTERS or len(line) == MAX_LINE:
                    raise RvhdError(
                        f"{path}: a table holds at most {MAX_CHARACTERS >> 30} GiB, and a line "
                        f"{MAX_LINE >> 20} MiB"
                    )
                yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise RvhdError(f"{path}: is not {encoding} text; {advice}") from error
    except LookupError as error:
        raise RvhdError(f"there is no text encoding named {encoding!r}") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise RvhdError(f"{path}: cannot read: {reason}") from error


def _separator(top: list[str]) -> str:
    """Of those that cut most lines into equally many cells, the one that gives most numbers."""
    lines = [line[:4000] if len(line) > 1 << 20 else line for line in top if line.strip()]
    lines = lines[: max(20, 200_000 // max(map(len, lines), default=1))]
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines)).splitlines()
    scores = {}
    for candidate in "\t;|, ":
        cut = [line.split(candidate.strip(" ") or None) for line in unquoted]
        widths = Counter(len(cells) for cells in cut if len(cells) > 1)
        if widths:
            cells = [cell for cells in cut[-20:] for cell in cells[:50]]
            scores[candidate] = max(widths.values()), sum(map(is_number, cells)) / len(cells)
    spaced = scores.pop(" ", (0, 0.0))[0]
    best = max((lines for lines, _ in scores.values()), default=0)
    has_decimal_commas = set(scores) == {","} and all(map(_SPACED_NUMBERS.fullmatch, unquoted))
    if spaced > len(unquoted) / 2 and (2 * best < spaced or has_decimal_commas):
        return " "
    fitting = [candidate for candidate, (lines, _) in scores.items() if lines >= 0.8 * best]
    return max(fitting, key=lambda candidate: scores[candidate][1], default=",")


def _rows(lines: Iterator[str], separator: str, name: str) -> Iterator[tuple[int, str]]:
    """Each row that is not blank, with the number of its first line."""
    last = 0
    for line in lines:
        start = last = last + 1
        if '"' in line and not line.startswith("# "):
            first = line.strip() + "\n" if separator == " " and line.count('"') % 2 == 0 else line
            reader = csv.reader(chain([first], lines), delimiter=separator, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error as error:
                raise RvhdError(f"{name}:{start}: a quote is not closed: {error}") from error
            last += reader.line_num - 1
            row = "\t".join(cells)
            if row.count("\t") >= len(cells) or "\n" in row:
                if any(_holds_rows(cell, separator, line) for cell in cells):
                    raise RvhdError(f"{name}:{start}: a quote is not closed")
                row = "\t".join(" ".join(cell.split()) for cell in cells)
        elif separator == " ":
            row = "\t".join(line.split())
        elif separator == "\t":
            row = line.rstrip("\n")
        else:
            row = line.rstrip("\n").replace("\t", " ").replace(separator, "\t")
        if row.strip(" \t\xa0\0\x1a"):
            yield start, row


def _holds_rows(cell: str, separator: str, line: str) -> bool:
    """Whether a stray quote has swallowed lines that look like the one on which it stands."""
    count = line.count(separator)
    return count > 1 and any(part.count(separator) == count for part in cell.split("\n")[1:])


def _sample_size(width: int) -> int:
    return max(12, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))


def _body(whole: Table, has_header: bool | None, known: set[str]) -> Table:
    """The rows of data under their header, each of the table's width."""
    width, rows = whole.width, whole.rows
    full = (row.split("\t") for row in rows if row.count("\t") + 1 == width)
    columns = list(zip(*islice(full, _sample_size(width)), strict=True))
    numeric = [i for i, cells in enumerate(columns) if _mostly_numbers(cells[len(cells) // 2 :])]

    split = (row.split("\t") for row in rows)
    above = list(takewhile(lambda cells: not _is_data(cells, width, numeric), split))
    first, names = len(above), [_as_names(cells, width, columns) for cells in above]
    header = max(filter(None, names), key=lambda names: _header_merit(names, known), default=None)
    if has_header is False:
        header, first = None, next((i for i, found in enumerate(names) if found), first)
    elif first < len(rows) and (not header or _header_merit(header, known)[1] <= width // 2):
        candidate = _as_names(rows[first].split("\t"), width, columns)
        if candidate and (has_header or _heads(candidate, columns, numeric, known)):
            header, first = candidate, first + 1
        elif not header and above and sum(map(bool, above[-1])) > 2 and above[-1][0][:1] != "#":
            raise _ragged(whole, first, len(above[-1]), whole.lines[first - 1])
    return replace(_samples_from(whole, first), header=header)


def _is_data(cells: list[str], width: int, numeric: list[int]) -> bool:
    """Whether a row at the top is no title, comment, row of units, or header above numbers."""
    given = [cells[i] for i in numeric if i < len(cells) and not is_missing(cells[i])]
    numbers = sum(map(is_number, given))
    if cells[0].startswith("# "):
        return False
    if len(cells) < width or "".join(cells[width:]).strip():
        return len(cells) > width // 2 and numbers > max(1, len(given) / 2)  # but a ragged one
    if width > 2 and not "".join(cells[1:]).strip():
        return is_number(cells[0])
    if given:
        return 2 * numbers >= len(given) and (numbers > 1 or len(given) < 2 or width > 2)
    is_rule = not "".join(cells).strip("-=: ")
    return not is_rule and not any(cells[i].strip() == "-" for i in numeric)


def _samples_from(whole: Table, first: int) -> Table:
    width, rows, end = whole.width, whole.rows, len(whole.rows)
    while end > max(first + 1, len(rows) - _FOOTER_ROWS) and _is_footer(
        rows[end - 1], rows[first : end - 1], width
    ):
        end -= 1
    headings, kept = set(rows[:first]), []
    for index in range(first, end):
        row = rows[index]
        if row in headings:  # joined files repeat their header
            continue
        if row.count("\t") + 1 != width:
            cells = row.split("\t")
            if row.startswith(_COMMENT) or (row[0] == "#" and len(cells) == 1):
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                raise _ragged(whole, index, width, None)
            rows[index] = "\t".join(cells[:width])
        kept.append(index)
    if not kept:
        raise RvhdError(f"{whole.name}: has no rows of data")
    if end < len(rows):
        place, text = f"{whole.name}:{whole.lines[end]}", quoted(rows[end].partition("\t")[0])
        whole = replace(whole, notes=(f"{place}: {text} is taken as the table's end",))
    return whole.only(kept)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, given)) > len(given)


def _as_names(cells: list[str], width: int, columns: list[tuple[str, ...]]) -> list[str] | None:
    """A row as a header, if it could be one."""
    names = [tidy(cell) for cell in cells]
    if names[0] == "#" and len(names) > width:  # NumPy writes its header as a comment
        del names[0]
    names[0] = names[0].removeprefix("# ") if names else ""
    if len(names) == width - 1 > 1:
        # Either the rows end in a separator, or R has left its row names without a heading.
        names.insert(0 if "".join(columns[-1]).strip() else width, "")
    if len(names) < width or any(names[width:]) or (width > 2 and not any(names[1:])):
        return None
    return names[:width]


def _header_merit(names: list[str], known: set[str]) -> tuple[int, int]:
    """Rows of titles, groups and units have fewer different cells than the names have."""
    keys = {name_key(name) for name in names} - {""}
    return len(keys & known), len(keys)


def _heads(
    names: list[str], columns: list[tuple[str, ...]], numeric: list[int], known: set[str]
) -> bool:
    """Whether a row that might be data is the header: it has text only, or numbers as names."""
    familiar = _header_merit(names, known)[0]
    if 2 * familiar > len(names) and not all(map(is_number, names)):
        return True
    if known and not familiar:
        return False
    values = [parsed.value for name in names if is_number(name) and (parsed := number(name))]
    strangers = regulars = 0
    for position, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if position in numeric[:1] + numeric[-1:]:
            strangers += bool(name) and not is_number(name) and not is_missing(name)
        elif not is_number(name) and len(cells) > 3 and len(set(cells)) <= 1 + len(cells) / 2:
            recurs = sum(name_key(cell) == name_key(name) for cell in cells) > 1
            strangers, regulars = strangers + (not recurs), regulars + recurs
    counted = [name for name in names if is_number(name)]
    if counted[2:] and counted == [*map(str, range(len(counted)))] and not regulars:
        # pandas numbers nameless columns from 0, as a short row of small values might go.
        is_usual = all(names[i] in columns[i][1:] for i in numeric)
        return len(counted) > 4 or (len(columns[0]) > 3 and not is_usual)
    is_series = len(values) > 2 and all(a < b for a, b in pairwise(values))
    return strangers > regulars and (is_series or not values)


def _is_footer(row: str, earlier: list[str], width: int) -> bool:
    """A row of totals, or a remark such as a source."""
    text, *rest = row.split("\t")
    if width > 2 and not "".join(rest).strip():
        return not is_number(text)
    if not _SUMMARY.fullmatch(text.strip()) or any(r.startswith(f"{text}\t") for r in earlier):
        return False
    # `average` may also be a category or a label.
    has_gap = not all(map(str.strip, rest))
    return has_gap or is_number(earlier[0].partition("\t")[0]) or "total" in text.lower()


def _ragged(table: Table, index: int, expected: int, other_line: int | None) -> RvhdError:
    cells = table.rows[index].count("\t") + 1
    other = f"line {other_line} has" if other_line else "most rows have"
    advice = "put cells that hold the separator in quotes" if cells > expected else "fill it in"
    return RvhdError(
        f"{table.name}:{table.lines[index]}: has {cells:,} cells, but {other} {expected:,}; "
        f"{advice}, or give --separator if it is not {table.separator!r}"
    )


def _trimmed(table: Table) -> Table:
    """Without the nameless, empty columns that separators at the ends of rows leave."""
    spare = min(len(row) - len(row.rstrip("\t")) for row in table.rows)
    if table.header:
        spare = min(spare, next((i for i, name in enumerate(table.header[::-1]) if name), 0))
    if not spare:
        return table
    header = table.header and table.header[:-spare]
    rows = [row[:-spare] for row in table.rows]
    return replace(table, width=table.width - spare, header=header, rows=rows)
