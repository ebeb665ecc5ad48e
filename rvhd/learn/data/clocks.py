"""Tells clocks and counters, which say when a row was recorded, from measurements.

Classes are mostly recorded one after another, so a clock gives the class away. That a column is
in order proves nothing, since a table may be sorted by a measurement. But sorted measurements lie
at random distances from each other, where a clock ticks evenly.
"""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

NOTE = "left out as clocks or counters, which give the class away (--numeric keeps one)"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_UNIT = r"[mnuµμ]?s|(milli|micro|nano)?sec(ond)?s?|millis|micros|nanos|min(ute)?s?|h|utc|local"
_STAMP = re.compile(
    rf"(.* )?((time ?)?stamp|date ?(time)?|epoch|unix ?(time)?|\w+ed at)( ({_UNIT}|of .*|\d+))*"
)
_CLOCK = re.compile(
    r"((start|end|event|log|sample|sensor|device|host|system|gps|rel|abs|elapsed|wall) ?)?"
    r"((up ?)?time|zeit|temps|tiempo|t|ts|clock|elapsed|ms|millis|micros|sec(ond)?s|ticks?|frame"
    r"|step|counter|seq(uence)?|sample|row|packet|recording|session|trial|run)"
    rf"( ?({_UNIT}|id|idx|index|n[or]|num|number|count|counter))?"
)
#: Times of day or year, and what an experiment sets in even steps.
_MEASURE = re.compile(
    r"(.* )?(hour|hr|weekday|month|season|age|dose|temp(erature)?|angle|length|width|height|weight"
    r"|mass|size|depth|distance|speed|pressure|voltage|price|income|wavelength|freq\w*|hz)( .*)?"
)
#: Seconds to nanoseconds since 1970, for 2004 to 2039; and dates written as 20240131, with a time.
_STAMP_RANGES = [(1.1 * 10**n, 2.2 * 10**n) for n in (9, 12, 15, 18)]
_STAMP_RANGES += [(1.99 * 10**n, 2.05 * 10**n) for n in (7, 11, 13)]

Values = NDArray[np.float64]
#: A `clock` has the name or the size of one. A `counter` only behaves like one.
Kind = Literal["clock", "counter", "sorted", "number"]


def is_named(name: str) -> bool:
    """Whether a column has the name of a time stamp or a clock. T is a temperature."""
    words = words_of(name)
    return name != "T" and bool(_STAMP.fullmatch(words) or _CLOCK.fullmatch(words))


def words_of(name: str) -> str:
    """In lower case and with spaces, whether it was written as `start_time` or `startTime`."""
    return " ".join(_WORD.findall(name[:200])).lower()


def kind(name: str, values: Values, labels: NDArray[Any], is_first: bool) -> Kind:
    words = words_of(name)
    if not (given := np.isfinite(values)).all():
        values, labels = values[given], labels[given]
    if len(values) < 3 or _MEASURE.fullmatch(words):
        return "number"
    top = values[:100].tolist()
    spans = (span for span in _STAMP_RANGES if span[0] < top[0] < span[1])
    if any(low < values.min() < values.max() < high for low, high in spans):
        return "clock"
    if _STAMP.fullmatch(words) and len(np.unique(values)) > 2:
        return "clock"
    # A clock may run backwards, start again for each recording, or have a few late rows.
    rises = np.count_nonzero(values[1:] > values[:-1])
    falls = np.count_nonzero(values[1:] < values[:-1])
    has_name = is_named(name) and not _STAMP.fullmatch(words)
    if max(rises, falls) > 3 * min(rises, falls) + 1:
        if has_name:
            return "clock"
        # Ticks at random look like a sorted measurement, but such an even one seldom has no name.
        is_leading = is_first and not name and min(rises, falls) == 0
        is_log = is_leading and _is_flat(values) and _returns(labels) >= 0
        if _ticks_evenly(values) or _returns(labels) > 2 or is_log:
            return "counter"
        return "sorted" if len(values) >= 20 else "number"
    if has_name:
        order = np.argsort(values, kind="stable")
        is_clock = _ticks_evenly(values[order]) or _is_flat(values) or _returns(labels[order]) >= 0
        return "clock" if is_clock and len(np.unique(values)) > 12 else "number"
    may_count = (is_first or all(map(float.is_integer, top))) and len({*top}) == len(top)
    never_repeats = may_count and len(distinct := np.unique(values)) == len(values)
    return "counter" if never_repeats and _ticks_evenly(distinct) else "number"


def _ticks_evenly(values: Values) -> bool:
    """Whether values in order come more evenly than chance would have them."""
    if len(np.unique(values)) < 10:
        return False
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    # Spans of two steps, since single steps of rounded measurements are often equal.
    rows, travelled = starts[2:] - starts[:-2], abs(np.diff(values[starts]))
    lengths = np.log(travelled[1:] + travelled[:-1])
    # By chance, neighbouring spans share their rows binomially, in the ratio of their lengths.
    root = np.exp(np.clip(lengths[2:] - lengths[:-2], -50, 50) / 2)
    z_scores = (rows[:-2] * root - rows[2:] / root) / np.sqrt(rows[:-2] + rows[2:])
    # What the mean comes to by chance, in simulation. Rounding lowers it, and shows as repeats.
    by_chance = 0.8 if len(starts) == len(values) else 0.67
    margin = max(0.07, 2.1 / np.sqrt(len(starts)))
    return bool(np.minimum(abs(z_scores), 1.5).mean() < by_chance - margin)


def _is_flat(values: Values) -> bool:
    """Whether they cover their span evenly, which few measurements do."""
    distances = abs(np.sort(values) - np.linspace(values.min(), values.max(), len(values)))
    most = np.clip(0.8 / np.sqrt(len(values)), 0.01, 0.06) * np.ptp(values)
    return bool(len(values) >= 30 and distances.mean() < most)


def _returns(labels: NDArray[Any]) -> int:
    """How often a class comes back, or -1 unless the classes come in long, unbroken spells.

    Along a measurement, classes mingle where they meet, and hardly ever come back.
    """
    spells = np.diff(np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True]))
    return len(spells) - len(np.unique(labels)) if np.quantile(spells, 0.2) >= 8 else -1
