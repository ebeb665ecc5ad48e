"""A file's rows of cells, as a library cuts them: delimited text, ARFF or an Excel workbook."""

import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.learn.data.tables.cells import Mark, is_number, name_key, tidy
from rvhd.learn.data.tables.numbers import check_size
from rvhd.learn.data.tables.table import GAP, Table, listed

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_CHARACTERS = 2 << 30
MAX_LINE = 64 << 20
MAX_SHEET_ROWS = 1 << 20
#: Real workbooks unpack to some ten times their size.
MAX_EXPANSION = 100
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_BLANK = GAP + " \t\xa0\0\x1a"
_SPACED_NUMBERS = re.compile(r"\s*((-?\d+(,\d+)?|[^\s,]+)(\s+|$))*+")
_ARFF_START = re.compile(r"(\s*%.*\n)*+\s*@relation\s", re.IGNORECASE)
_ARFF_CODE = re.compile(r"""([^%'"]|'(\\.|[^'\\])*+'|"(\\.|[^"\\])*+")*+(?=%)""")
_ARFF_TYPE = re.compile(r"""\s((integer)|date(\s+('[^']*'|"[^"]*"|\S+))?)$""", re.IGNORECASE)

#: Each row's line in the file, and its cells with `GAP` between them.
Records = Iterator[tuple[int, str]]


class _UnclosedQuote(RvhdError):
    pass


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None: as the file itself shows."""

    separator: str | None = None
    decimal: Mark | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


def read_rows(name: str, dialect: Dialect) -> Table:
    """Every row that is not blank, whatever its width. Only ARFF says what its header is."""
    if name.lower().endswith(WORKBOOK_SUFFIXES):
        return _workbook(name, dialect)
    if dialect.sheet is not None:
        raise RvhdError(f"{name}: is not an .xlsx file, so it has no sheets to choose from")
    lines = _lines(name, dialect)
    top = list(islice(lines, 300))
    if name.lower().endswith((".arff", ".arff.gz")) or _ARFF_START.match("".join(top)):
        return _arff(name, chain(top, lines))
    separator = _SEPARATORS.get(dialect.separator or "", dialect.separator)
    if top and (hint := re.fullmatch(r'"?sep=(.)"?\n', top[0])):
        separator = separator or hint[1]
        top[0] = "\n"
    separator = separator or _likeliest_separator(top)
    if len(separator) != 1 or separator in '"\r\n':
        raise RvhdError(f"a separator is one character, `tab` or `space`, not {separator!r}")
    try:
        table = _collect(name, _delimited(name, chain(top, lines), separator))
    except _UnclosedQuote:
        # Collections of texts often come in plain TSV, where a quote is a character like any other.
        if separator != "\t":
            raise
        plain = (line.rstrip("\n").replace(GAP, " ") for line in _lines(name, dialect))
        table = _collect(name, enumerate((line.replace("\t", GAP) for line in plain), 1))
        if len({row.count(GAP) for row in table.rows}) > 1:
            raise
    return replace(table, separator=separator, decimal=dialect.decimal)


def read_list(name: str, dialect: Dialect, heading: str) -> Table | None:
    """A file with only a column of texts, perhaps under this heading. None for any other table.

    Its commas separate nothing, and an empty line is an empty text, so rows keep their numbers.
    """
    plain_name = name.lower().removesuffix(".gz")
    if dialect.separator or plain_name.endswith((*WORKBOOK_SUFFIXES, ".arff")):
        return None
    lines = _lines(name, dialect)
    top = list(islice(lines, 20))
    is_text = plain_name.endswith(".txt")
    names = [[name_key(cell.strip('"\n')) for cell in re.split("[,;|\t]", line)] for line in top]
    has_heading = bool(heading) and names[:1] == [[name_key(heading)]]
    if not has_heading:
        is_named = heading and any(name_key(heading) in row for row in names)
        unquoted = re.sub(r'"[^"]*("|$)', "x", "".join(top)).split("\n")
        separators = "\t" if is_text else ",;|\t"
        if is_named or any(all(mark in row for row in unquoted if row) for mark in separators):
            return None
    if is_text:
        records: Records = enumerate(chain(top, lines), 1)
    else:
        records = _delimited(name, chain(top, lines), GAP)
    texts = [(line, text.replace(GAP, " ")) for line, text in records]
    if dialect.header or (has_heading and dialect.header is None):
        del texts[:1]
    while texts and not texts[-1][1].strip():
        texts.pop()
    if not texts:
        raise RvhdError(f"{name}: has no rows of data")
    return Table(name, [text for _, text in texts], [line for line, _ in texts], 1)


def _collect(name: str, records: Records) -> Table:
    rows, lines, size = [], [], 0
    for line, row in records:
        if (size := size + len(row) + 1) > MAX_CHARACTERS:
            raise RvhdError(f"{name}: a table holds at most {MAX_CHARACTERS >> 30} GiB of text")
        if row.lstrip(_BLANK):
            rows.append(row)
            lines.append(line)
    if not rows:
        raise RvhdError(f"{name}: is empty")
    return Table(name, rows, lines)


def _lines(name: str, dialect: Dialect) -> Iterator[str]:
    return chain.from_iterable(map(io.StringIO, _blocks(name, dialect.encoding)))


def _blocks(name: str, encoding: str) -> Iterator[str]:
    """The text, in whole lines."""
    opener = gzip.open if name.lower().endswith(".gz") else open
    try:
        with reading(name), opener(name, "rt", encoding=encoding) as stream:
            while block := stream.read(1 << 16) + stream.readline(MAX_LINE):
                if block.count("\0", 0, 300) > len(block[:300]) // 3 and block.strip("\0"):
                    raise UnicodeError
                if len(block) > MAX_LINE:
                    raise RvhdError(f"{name}: a line holds at most {MAX_LINE >> 20} MiB")
                yield block.replace("\ufeff", "")
    except UnicodeError as error:
        advice = "save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
        raise RvhdError(f"{name}: is not {encoding} text; {advice}") from error
    except (LookupError, EOFError, zlib.error) as error:
        raise RvhdError(f"{name}: cannot read: {error}") from error


def _likeliest_separator(top: list[str]) -> str:
    """Of those that cut most lines into equally many cells, the one that gives most numbers."""
    lines = [line[:4000] if len(line) > 1 << 20 else line for line in top if line.strip()]
    lines = lines[: max(20, 200_000 // max(map(len, lines), default=1))]
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines)).splitlines()
    scores = {}
    for candidate in "\t;|, ":
        cut = [line.split(candidate.strip(" ") or None) for line in unquoted]
        if widths := Counter(len(cells) for cells in cut if len(cells) > 1):
            cells = [cell for cells in cut[-20:] for cell in cells[:50]]
            scores[candidate] = max(widths.values()), sum(map(is_number, cells)) / len(cells)
    spaced = scores.pop(" ", (0, 0.0))[0]
    best = max((lines for lines, _ in scores.values()), default=0)
    has_decimal_commas = set(scores) == {","} and all(map(_SPACED_NUMBERS.fullmatch, unquoted))
    if spaced > len(unquoted) / 2 and (2 * best < spaced or has_decimal_commas):
        return " "
    fitting = [candidate for candidate, (lines, _) in scores.items() if lines >= 0.8 * best]
    return max(fitting, key=lambda candidate: scores[candidate][1], default=",")


def _delimited(name: str, lines: Iterator[str], separator: str) -> Records:
    if separator != GAP:
        lines = (line.replace(GAP, " ") for line in lines)
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    record: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            is_comment = not record and line.startswith("# ")  # where a quote opens no cell
            record.append(line.replace('"', "") if is_comment else line)
            yield record[-1]

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(recorded(), delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if record[1:] and _hides_rows(record, cells, separator):
                raise csv.Error("it takes in the rows below")
            yield start, GAP.join(cells)
            start = reader.line_num + 1
            record.clear()
    except csv.Error as error:
        raise _UnclosedQuote(f"{name}:{start}: a quote is not closed: {error}") from error


def _hides_rows(record: list[str], cells: list[str], separator: str) -> bool:
    """Whether a row of several lines comes from a stray quote, and is no text with line breaks.

    Then the quotes do not pair up, or every line has a row's separators, and not as prose has them.
    """
    try:
        next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    counts = {line.count(separator) for line in record}
    if separator == "\t":  # which no prose has
        return counts == {len(cells) - 1}
    is_prose = any(f"{separator} " in line for line in record)
    return len(counts) == 1 and counts.pop() >= max(2, len(cells) - 1) and not is_prose


def _arff(name: str, lines: Iterable[str]) -> Table:
    # scikit-learn maintains this copy of liac-arff. The last release hangs on a mistyped header.
    from sklearn.externals import _arff as arff

    text = _collect(name, enumerate(map(_plain_arff, lines), 1))
    number = 0

    def counted_lines() -> Iterator[str]:
        nonlocal number
        for place, line in zip(text.lines, text.rows, strict=True):
            number = place
            yield line

    try:
        found = arff.load(counted_lines(), return_type=arff.DENSE_GEN)
        samples = text.only([i for i, place in enumerate(text.lines) if place > number])
        check_size(samples, len(found["attributes"]))  # sparse rows may stand for any size
        rows = (["?" if value is None else str(value) for value in row] for row in found["data"])
        table = _collect(name, ((number, GAP.join(cells)) for cells in rows))
    except (arff.ArffException, ValueError, TypeError, IndexError, csv.Error) as error:
        reason = re.sub(r",? (at|in) line %d\.?", "", getattr(error, "message", "") or str(error))
        raise RvhdError(f"{name}:{number}: is not valid ARFF: {reason[:200]}") from error
    header, kinds = zip(*found["attributes"], strict=True)
    nominal = {i: [*map(str, kind)] for i, kind in enumerate(kinds) if isinstance(kind, list)}
    return replace(table, header=[*map(tidy, header)], decimal=".", nominal=nominal)


def _plain_arff(line: str) -> str:
    """The decoder knows neither dates nor comments after code, and cuts integers short."""
    code = _ARFF_CODE.match(line) if "%" in line else None
    line = (code[0] if code else line).strip()
    if declared := re.match(r"(@\w+)\s+(.*)", line):
        rest = _ARFF_TYPE.sub(lambda kind: " real" if kind[2] else " string", declared[2])
        return f"{declared[1]} {rest}"
    return line


def _workbook(name: str, dialect: Dialect) -> Table:
    from openpyxl import load_workbook

    mark = dialect.decimal or "."
    try:
        with reading(name), zipfile.ZipFile(name) as archive:
            size = sum(member.file_size for member in archive.infolist())
        most = min(MAX_CHARACTERS, MAX_EXPANSION * max(Path(name).stat().st_size, 1e5))
        if size > most:
            raise RvhdError(f"{name}: unpacks to more than {most / 1e6:,.0f} MB; save it as CSV")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and other things not read
            closing(load_workbook(name, read_only=True, data_only=True)) as results,
            closing(load_workbook(name, read_only=True)) as formulas,
        ):
            title = _sheet_title(name, results, dialect.sheet)
            table = _collect(name, _sheet(name, results[title], formulas[title], mark, size))
    except RvhdError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part causes
        raise RvhdError(f"{name}: is not an Excel workbook, or a damaged one: {error}") from error
    # A sheet stores no empty cells at the end of a row, and its table may start in any column.
    margin = min(len(row) - len(row.lstrip(GAP)) for row in table.rows)
    gaps = max(row.count(GAP) for row in table.rows)
    if gaps * len(table.rows) > 10 * size:
        raise RvhdError(f"{name}: has cells far to the right of its table; clear them")
    rows = [row[margin:] + GAP * (gaps - row.count(GAP)) for row in table.rows]
    return replace(table, rows=rows, decimal=mark)


def _sheet_title(name: str, book: Any, wanted: str | None) -> str:
    """Unless one is named, the only visible sheet that holds a table."""
    titles = list[str]()
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        top = islice(sheet.values, 100)
        is_table = sum(len(row) - row.count(None) > 1 for row in top) > 1
        if sheet.title == wanted or (
            wanted is None and is_table and sheet.sheet_state == "visible"
        ):
            titles.append(sheet.title)
    if len(titles) > 1 or (wanted is not None and not titles):
        problem = "holds several tables" if titles else f"has no sheet {wanted!r}"
        choices = listed(titles or book.sheetnames)
        raise RvhdError(f"{name}: {problem}; give --sheet or --test-sheet with one of {choices}")
    return titles[0] if titles else str(book.sheetnames[0])


def _sheet(name: str, results: Any, formulas: Any, mark: Mark, size: int) -> Records:
    from openpyxl.cell.read_only import EMPTY_CELL

    blank, visited = set[str](), 0
    for line, row in enumerate(results.rows, 1):
        if line > MAX_SHEET_ROWS or (visited := visited + len(row)) > 10 * size + 1e7:
            raise RvhdError(f"{name}:{line}: has cells far from its table; clear them")
        stored = [cell for cell in row if cell is not EMPTY_CELL]
        blank.update(c.coordinate for c in stored if c.value is None and c.data_type == "n")
        cells = [""] * max((cell.column for cell in stored if cell.value is not None), default=0)
        for cell in stored:
            if cell.value is not None:
                text = str(cell.value)
                cells[cell.column - 1] = text.replace(".", mark) if cell.data_type == "n" else text
        yield line, GAP.join(cells)
    formulas.reset_dimensions()
    for cell in chain.from_iterable(formulas.rows if blank else ()):
        if cell.data_type == "f" and cell.coordinate in blank:
            advice = "open the file in a spreadsheet program and save it"
            raise RvhdError(f"{name}: the formula in {cell.coordinate} has no result; {advice}")
