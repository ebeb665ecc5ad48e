"""A pipeline diagram for a terminal: a line an instruction, and three characters a cycle."""

from collections.abc import Sequence

from click import style

from rvhd.text import printable
from rvhd.views.stages import Row, Sheet

_CELLS = {
    "IF": ("IF", "blue"),
    "ID": ("ID", "green"),
    "EX": ("EX", "yellow"),
    "MEM": ("ME", "magenta"),
    "WB": ("WB", "cyan"),
    "stall": ("--", "red"),
    "flush": ("xx", "red"),
}
_LONGEST_TEXT = 28
_NOTE_WIDTH = len("  +1 load-use")


def text_columns(rows: Sequence[Row], width: int) -> int:
    """How many cycles fit on a line."""
    return max((width - _label_width(rows) - _NOTE_WIDTH) // 3, 8)


def sheet_text(sheet: Sheet, colour: bool) -> str:
    width = max(_label_width(sheet.rows), len(sheet.caption))
    lines = [sheet.caption.ljust(width) + "".join(f"{h:>3}" for h in sheet.headings(2))]
    for row in sheet.rows:
        line = _label(row).ljust(width)
        column = 0
        for state, first, count in sheet.bars(row):
            cell, hue = _CELLS[state]
            cells = "".join(
                f" {cell}" if len(cycles) == 1 else "  …"
                for cycles in sheet.columns[first : first + count]
            )
            line += "   " * (first - column)
            line += style(cells, fg=hue, dim=row.is_flushed or None) if colour else cells
            column = first + count
        lines.append(f"{line}  {sheet.note(row)}".rstrip())
    return "\n".join(lines)


def text_legend(stages: Sequence[str]) -> str:
    if len(stages) == 1:
        return "EX the whole instruction, from fetch to write-back"
    execute = "execute" if "ID" in stages else "decode and execute"
    jobs = {"IF": "fetch", "ID": "decode", "EX": execute, "MEM": "memory", "WB": "write-back"}
    return "  ".join([*(f"{name[:2]} {jobs[name]}" for name in stages), "-- stall", "xx flushed"])


def _label(row: Row) -> str:
    text = printable(row.text)
    if len(text) > _LONGEST_TEXT:
        text = text[: _LONGEST_TEXT - 1] + "…"
    return f"{row.pc:08x}  {text}"


def _label_width(rows: Sequence[Row]) -> int:
    return max((len(_label(row)) for row in rows), default=0)
