"""How figures, tables and users' text are shown in a terminal, a notebook or a spreadsheet."""

import re
from collections.abc import Iterable, Sequence

#: The SI prefixes, by the power of 1000.
_PREFIXES = dict(enumerate((*"yzafpnµm", "", *"kMG"), -8))
#: Where the list separator is a semicolon, a spreadsheet also starts a cell after one.
_FORMULA_START = r'(?:^|(?<=[;,]))(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])'
_PLAIN_NUMBER = r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?"


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that a terminal obeys none."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(cell: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula."""
    if re.fullmatch(_PLAIN_NUMBER, cell):
        return cell
    return re.sub(_FORMULA_START, "'", printable(cell))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quantity(value: float, unit: str) -> str:
    """Four significant digits and an SI prefix, such as `12.35 µJ`."""
    power = int(f"{value:.3e}".partition("e")[2]) // 3
    power = min(max(power, min(_PREFIXES)), max(_PREFIXES))
    digits = f"{value / 1000**power:#.4g}".rstrip(".")
    return f"{digits} {_PREFIXES[power]}{unit}"


def delay(nanoseconds: float) -> str:
    return quantity(nanoseconds * 1e-9, "s")


def energy(picojoules: float) -> str:
    return quantity(picojoules * 1e-12, "J")


def memory_size(size: int) -> str:
    return f"{size / 2**20:g} MiB" if size >= 1 << 20 else f"{size / 2**10:g} KiB"


def table(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,)) -> str:
    """Columns are aligned right, except those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    to_left = set(left)
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index in to_left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def html_table(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,), head: bool = True) -> str:
    """As `table`. It brings no colours or fonts, so it follows the notebook's."""
    from html import escape

    to_left = set(left)
    lines = []
    for number, row in enumerate(rows):
        tag = "th" if head and not number else "td"
        sides = ("left" if index in to_left else "right" for index in range(len(row)))
        cells = zip(sides, map(escape, row), strict=True)
        lines.append("".join(f'<{tag} style="text-align: {s}">{c}</{tag}>' for s, c in cells))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def html_sections(text: str, tables: Iterable[str]) -> str:
    """Tables side by side under some lines. The classes keep `$` from being taken for TeX."""
    from html import escape

    lines = "<br>".join(escape(printable(line)) for line in text.split("\n"))
    side_by_side = "display: flex; flex-wrap: wrap; gap: 0 3em; align-items: flex-start"
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>'
        f'<div style="{side_by_side}">{"".join(tables)}</div></div>'
    )
