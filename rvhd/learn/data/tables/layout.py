"""Finds the table among a file's rows: what lies above and below it, and its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.cells import is_missing, is_number, name_key, number, number_share, tidy
from rvhd.learn.data.tables.table import GAP, Table, quoted

MAX_COLUMNS = 1 << 20
_FOOTER_ROWS = 30
_TITLE_ROWS = 10
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_COMMENT = re.compile(f"#[ #{GAP}]|#[^{GAP}]*$")

Columns = Sequence[Sequence[str]]


def find_table(table: Table, has_header: bool | None, known: list[str], notes: list[str]) -> Table:
    """`known` names an earlier table's columns, which give the header away."""
    widths = [row.count(GAP) + 1 for row in table.rows]
    counts = Counter(widths)
    width = max(counts, key=lambda width: (counts[width] * min(width - 1, 2), width))
    if width > MAX_COLUMNS:
        raise RvhdError(f"{table.name}: has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    table = replace(table, width=width)
    if table.header:
        return table
    header, first = _header(table, has_header, {*map(name_key, known)} - {""})
    rows, end = table.rows, len(table.rows)
    header_rows = 1 if header else 0
    if header_rows < first < end:
        notes.append(f"{table.name}:{table.lines[first]}: the data starts here, below other text")
    while end > max(first + 1, len(rows) - _FOOTER_ROWS) and _is_footer(rows[first:end], width):
        end -= 1
    if end < len(rows):
        text = quoted(rows[end].partition(GAP)[0])
        notes.append(f"{table.name}:{table.lines[end]}: {text} is taken as the table's end")
    headings = set(rows[:first])
    kept = []
    for index in range(first, end):
        if headings and rows[index] in headings:  # joined files repeat their header
            continue
        if widths[index] == width:
            kept.append(index)
        elif not _COMMENT.match(rows[index]):
            *cells, rest = rows[index].split(GAP, width)
            if len(cells) < width or rest.strip():
                raise _ragged(table, index, f"most rows have {width:,}")
            rows[index] = GAP.join(cells)
            kept.append(index)
    if not kept:
        raise RvhdError(f"{table.name}: has no rows of data")
    table = table.only(kept)
    # Separators at the ends of rows leave nameless, empty columns.
    spare = width - max((i + 1 for i, name in enumerate(header or ()) if name), default=0)
    if spare:
        spare = min(spare, *(len(row) - len(row.rstrip(GAP)) for row in table.rows))
    if spare:
        table = replace(table, width=width - spare, rows=[row[:-spare] for row in table.rows])
    return replace(table, header=header[: table.width] if header else None)


def _header(table: Table, has_header: bool | None, known: set[str]) -> tuple[list[str] | None, int]:
    """The columns' names, and the first row of data."""
    width, rows = table.width, table.rows
    full = (row.split(GAP) for row in rows if row.count(GAP) + 1 == width)
    columns = list(zip(*islice(full, table.sample_size), strict=True))
    numeric = [i for i, cells in enumerate(columns) if number_share(cells[len(cells) // 2 :]) > 0.5]

    def merit(names: list[str]) -> tuple[int, int]:
        """Rows of titles, groups and units have fewer different cells than the names have."""
        keys = {*map(name_key, names)} - {""}
        return len(keys & known), len(keys)

    split = (row.split(GAP) for row in rows)
    above = list(takewhile(lambda cells: not _is_data(cells, columns, numeric), split))
    if not numeric and has_header is not False:
        above = above or _titles_above_text(rows, columns)
    first, names = len(above), [_as_names(cells, columns) for cells in above]
    if has_header is False:
        return None, next((i for i, found in enumerate(names) if found), first)
    header = max(filter(None, names), key=merit, default=None)
    if first == len(rows) or (header and merit(header)[1] > width // 2):
        return header, first
    if candidate := _as_names(rows[first].split(GAP), columns):
        familiar = merit(candidate)[0]
        is_known = 2 * familiar > width and not all(map(is_number, candidate))
        may_be_header = familiar or not known
        if has_header or is_known or (may_be_header and _heads(candidate, columns, numeric)):
            return candidate, first + 1
    if not header and above and sum(map(bool, above[-1])) > 2 and above[-1][0][:1] != "#":
        raise _ragged(table, first, f"line {table.lines[first - 1]} has {len(above[-1]):,}")
    return header, first


def _titles_above_text(rows: list[str], columns: Columns) -> list[list[str]]:
    """Without numbers, titles show only by their empty cells, and by a header that follows them."""
    top = [row.split(GAP) for row in rows[:_TITLE_ROWS]]
    titles = list(takewhile(lambda cells: not "".join(cells[1:]).strip(), top))
    below = top[len(titles) :]
    names = _as_names(below[0], columns) if below else None
    return titles if names and _heads(names, columns, []) else []


def _is_data(cells: list[str], columns: Columns, numeric: list[int]) -> bool:
    """Whether a row at the top is no title, comment, row of units, or header above numbers."""
    given = [cells[i] for i in numeric if i < len(cells) and not is_missing(cells[i])]
    numbers, width = sum(map(is_number, given)), len(columns)
    if cells[0].startswith("# "):
        return False
    if len(cells) < width or "".join(cells[width:]).strip():
        return len(cells) > width // 2 and numbers > max(1, len(given) / 2)  # but a ragged one
    if width > 2 and not "".join(cells[1:]).strip():
        return is_number(cells[0])
    if width == len(given) == 2 and numbers == 1:  # `Survey,2020`, or a label among numeric ones
        return is_number(cells[0]) or columns[0].count(cells[0]) > 1
    if given:
        return 2 * numbers >= len(given)
    is_rule = not "".join(cells).strip("-=: ")
    return not is_rule and not any(cells[i].strip() == "-" for i in numeric)


def _as_names(cells: list[str], columns: Columns) -> list[str] | None:
    """A row as a header, if it could be one."""
    names, width = [*map(tidy, cells)], len(columns)
    if names[0] == "#" and len(names) > width:  # NumPy writes its header as a comment
        del names[0]
    names[0] = names[0].removeprefix("# ")
    if len(names) == width - 1 > 1:
        # Either the rows end in a separator, or R has left its row names without a heading.
        names.insert(0 if "".join(columns[-1]).strip() else width, "")
    if len(names) < width or any(names[width:]) or (width > 2 and not any(names[1:])):
        return None
    return names[:width]


def _heads(names: list[str], columns: Columns, numeric: list[int]) -> bool:
    """Whether a row that might be data is the header: it has text only, or numbers as names."""
    like_data = 0
    unlike_data = 0
    for position, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if position in numeric[:1] + numeric[-1:]:
            if not is_number(name) and not is_missing(name):
                unlike_data += 1
        elif not name and not any(cells):  # after a separator at the end of each row
            continue
        elif not is_number(name) and len(cells) > 3 and len(set(cells)) <= 1 + len(cells) / 2:
            if [*map(name_key, cells)].count(name_key(name)) > 1:
                like_data += 1
            else:
                unlike_data += 1
    counted = [*filter(is_number, names)]
    if counted[2:] and counted == [*map(str, range(len(counted)))] and not like_data:
        # pandas numbers nameless columns from 0, as a short row of small values might go.
        is_usual = all(names[i] in columns[i][1:] for i in numeric)
        return len(counted) > 4 or (len(columns[0]) > 3 and not is_usual)
    values = [parsed.value for parsed in map(number, counted) if parsed]
    is_series = len(values) > 2 and all(a < b for a, b in pairwise(values))
    return unlike_data > like_data and (is_series or not values)


def _is_footer(rows: list[str], width: int) -> bool:
    """Whether the last row holds totals, or a remark such as a source."""
    text, *rest = rows[-1].split(GAP)
    if text == "```" or (width > 2 and not "".join(rest).strip()):
        return not is_number(text)
    if not _SUMMARY.fullmatch(text.strip()) or any(r.startswith(text + GAP) for r in rows[:-1]):
        return False
    # `average` may also be a category or a label.
    has_gap = not all(map(str.strip, rest))
    return has_gap or is_number(rows[0].partition(GAP)[0]) or "total" in text.lower()


def _ragged(table: Table, index: int, usual: str) -> RvhdError:
    return RvhdError(
        f"{table.name}:{table.lines[index]}: has {table.rows[index].count(GAP) + 1:,} cells, but "
        f"{usual}; fill it in, put cells that hold the separator in quotes, or give --separator if "
        f"it is not {table.separator!r}"
    )
