"""What all plots share: their style, their colours and how they are saved."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from rvhd.files import replacing
from rvhd.text import printable

#: Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555")
MARKERS = "osD^vPX"
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
    "savefig.dpi": 110,
    "text.parse_math": False,  # a file's name may hold dollar signs
    "pdf.fonttype": 42,  # TrueType; publishers refuse Type 3
    "svg.hashsalt": "rvhd",
}
_LONGEST_NAME = 70


@contextmanager
def styled_figure(size: tuple[float, float]) -> Iterator[Figure]:
    """An empty figure, with its size in inches. Draw and save it within the block."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(size, layout="constrained")


@contextmanager
def figure_at(path: Path, size: tuple[float, float], inputs: Iterable[str]) -> Iterator[Figure]:
    """An empty figure that is saved to `path` after the block."""
    with styled_figure(size) as figure:
        yield figure
        with replacing(path, inputs) as stream:
            figure.savefig(stream, format=path.suffix[1:])


def shortened(text: str) -> str:
    """Users' text, fit for a title or a legend."""
    text = printable(text)
    return text if len(text) <= _LONGEST_NAME else "…" + text[-_LONGEST_NAME:]


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a series."""
    turn, place = divmod(index, len(COLOURS))
    return {"color": COLOURS[place], "marker": MARKERS[(place + turn) % len(MARKERS)]}
