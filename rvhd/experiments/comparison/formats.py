"""Writes a table as text, CSV, Markdown or LaTeX. In each, users' names stay text."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.experiments.comparison.layout import MEAN, MEASURES, Entry, Layout
from rvhd.text import as_text, table

CSV_FORMAT = 1
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&#!@]|:(?! )")
#: With braces, `[` and `*` are no arguments of the line break before them, and `--` is no dash.
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "-": "-{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\`{}",
    "µ": r"$\mu$",
    "²": r"\textsuperscript{2}",
    "·": r"$\cdot$",
    "ß": r"\ss{}",
}
#: The command for each combining accent.
_LATEX_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}


def writer_for(path: str | Path) -> Callable[[Layout], bytes]:
    suffix = Path(path).suffix.lower()
    if suffix in (".png", ".svg", ".pdf"):
        return partial(_chart, suffix[1:])
    texts = {".csv": csv_text, ".md": markdown, ".tex": latex, ".txt": plain_text}
    if suffix not in texts:
        raise RvhdError(
            f"{path}: the suffix chooses the format: .csv, .md, .tex or .txt for the table, and "
            ".png, .svg or .pdf for its chart"
        )
    return lambda layout: (texts[suffix](layout) + "\n").encode()


def _chart(kind: str, layout: Layout) -> bytes:
    from rvhd.experiments.comparison.chart import bar_chart

    return bar_chart(layout, kind)


def plain_text(layout: Layout) -> str:
    parts = [table([list(map(str, row)) for row in s.rows]) for s in layout.sections]
    notes = [f"[{mark}] {note}" for mark, note in layout.notes.items()]
    parts.append("\n".join(filter(None, [layout.legend, *layout.remarks, *notes])))
    return "\n\n".join(filter(None, parts))


def csv_text(layout: Layout) -> str:
    """A row for each program and system, with figures and ratios that are not rounded."""
    results = layout.table
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [name for m in layout.measures for name in (MEASURES[m].key, f"{m}_ratio")]
    writer.writerow(["program", "system", *names, "baseline", "status", "notes", "format"])
    for program in [*results.programs, None]:
        for system in results.systems:
            writer.writerow(_csv_row(layout, program, system))
    return text.getvalue().removesuffix("\n")


def _csv_row(layout: Layout, program: str | None, system: str) -> list[object]:
    results = layout.table
    baseline = results.baselines[system]
    numbers = []
    notes = list(layout.remarks)
    for measure in layout.measures:
        ratio = results.ratio(program, system, measure)
        numbers += [results.figure(program, system, measure), ratio]
        notes += map(str, layout.caveats(program, system, measure))
        if system != baseline and ratio:
            inherited = layout.caveats(program, baseline, measure)
            notes += [f"baseline: {caveat}" for caveat in inherited if str(caveat) not in notes]
    status = "mean" if program is None else results.cells[program, system].status
    names = map(as_text, [MEAN if program is None else program, system])
    texts = map(as_text, [baseline, status, "; ".join(dict.fromkeys(notes))])
    return [*names, *numbers, *texts, CSV_FORMAT]


def markdown(layout: Layout) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)

    def shown(entry: Entry) -> str:
        return escaped(entry.text) + (f"<sup>{','.join(entry.marks)}</sup>" if entry.marks else "")

    parts = []
    for section in layout.sections:
        headings, *rows, means = (list(map(shown, row)) for row in section.rows)
        rule = [":--", *("--:" for _ in headings[1:])]
        lines = headings, rule, *rows, [f"**{means[0]}**", *means[1:]]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    parts.append(escaped(" ".join([layout.legend, *layout.remarks]).strip()))
    parts += [f"<sup>{mark}</sup> {escaped(note)}" for mark, note in layout.notes.items()]
    return "\n\n".join(filter(None, parts))


def latex(layout: Layout) -> str:
    """A `tabular` for the author to include in a float, with a caption of their own."""
    columns = "l" + "r" * len(layout.table.systems)
    lines = [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    for section in layout.sections:
        headings, *rows, means = section.rows
        if section is not layout.sections[0]:
            lines.append(r"\midrule[\heavyrulewidth]")
        lines += [_latex_row(headings, has_figures=False), r"\midrule"]
        lines += [_latex_row(row, has_figures=True) for row in rows]
        lines += [r"\midrule", _latex_row(means, has_figures=True)]
    lines += [r"\bottomrule", r"\end{tabular}"]
    notes = [_latex_text(" ".join([layout.legend, *layout.remarks]).strip())]
    notes += [rf"\textsuperscript{{{m}}}{_latex_text(note)}" for m, note in layout.notes.items()]
    if any(notes):
        lines.append(r"\par\smallskip{\footnotesize\raggedright")
        lines += [*(rf"{note}\par" for note in notes if note), "}"]
    return "\n".join(lines)


def _latex_row(row: list[Entry], has_figures: bool) -> str:
    cells = []
    for index, entry in enumerate(row):
        text = _latex_text(entry.text)
        if has_figures and index and text.endswith("x"):
            text = text.removesuffix("x") + r"$\times$"
        if entry.marks:
            text += rf"\textsuperscript{{{','.join(entry.marks)}}}"
        cells.append(text)
    return " & ".join(cells) + r" \\"


def _latex_text(text: str) -> str:
    """Escape text in ASCII, which every TeX takes. A letter that TeX lacks shows its code."""
    parts = []
    for character in unicodedata.normalize("NFC", text):
        decomposed = unicodedata.normalize("NFD", character)
        base, accent = decomposed[0], decomposed[1:]
        if character in _LATEX or character.isascii():
            parts.append(_LATEX.get(character, character))
        elif base.isascii() and base.isalpha() and accent in _LATEX_ACCENTS:
            parts.append(f"\\{_LATEX_ACCENTS[accent]}{{{base}}}")
        else:
            parts.append(f"{{[}}U+{ord(character):04X}{{]}}")
    return "".join(parts)
