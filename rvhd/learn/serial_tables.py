"""The tables with which an exported program reads lines of CSV as `rvhd predict` reads a file.

kernels/export/serial/scaling.inc describes their layout.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.case_folding import foldings
from rvhd.learn.classifier import Image
from rvhd.learn.data.dataset import Array
from rvhd.learn.data.logs import BEYOND_JITTER, BEYOND_MEDIAN, GAP_TOLERANCE
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import MAX_MAGNITUDE
from rvhd.learn.data.tables.schema import Column, Schema
from rvhd.learn.model import Model

#: The bits of a column's kind.
_NUMBER = 1
_OWN_LOW = 2
_OWN_HIGH = 4
_CATEGORY = 8
_TEXT = 16
#: No model has both a text and a clock that it reads, so they share a bit.
_TIME = _TEXT
_GROUP = 32
_LABEL = 64
_UNUSED = 128
_KINDS = {
    "number": _NUMBER,
    "category": _CATEGORY,
    "text": _TEXT,
    "time": _TIME | _UNUSED,
    "subject": _GROUP | _UNUSED,
    "recording": _GROUP | _UNUSED,
    "label": _LABEL,
}

_END_OF_WORDS = b"\xff"
#: Holds a place in a list of words. No text in UTF-8 has this byte.
_NO_WORD = b"\xfe"
#: NumPy's `savetxt` writes the longest numbers that are usual, of 25 characters.
NUMBER_BYTES = 26
#: For a cell that is read at once, and for one that gives no feature.
_CELL_BYTES = 255
#: The longest text that a program takes as input.
TEXT_BYTES = 4096
_GREATEST_SCALED = 1 << 30


def serial_tables(model: Model) -> Image:
    schema, classifier = model.schema, model.classifier
    rounding, scaling = classifier.rounding, classifier.scaling
    if (abs(scaling.weight) * (1 + abs(scaling.centre)) * rounding.gain).max() >= _GREATEST_SCALED:
        raise RvhdError("the model scales its features beyond 30 bits; lower its bandwidth")
    worded = ["category", "text"]
    if schema.window:
        worded += ["time", "subject", "recording"]
    keeps_text = any(column.unit or column.role in worded for column in schema.columns)
    has_angles = classifier.settings.KIND == "onlinehd"
    contents = {
        **_scaling_tables(model),
        "layouts": np.array(_layouts(schema), "<u4").tobytes(),
        "expected_cells": _expected_cells(schema),
        "missing_words": _word_list(sorted(word.encode() for word in cells.NO_NUMBER)),
        "spellings": b"".join(map(_spellings, schema.columns)) if keeps_text else b"",
    }
    if schema.having("text"):
        contents["foldings"] = _foldings()
    if schema.window:
        limits = [schema.window.max_gap or 0, BEYOND_MEDIAN, BEYOND_JITTER]
        contents["gap_limits"] = (np.array(limits, "<f8") * GAP_TOLERANCE).tobytes()
    largest_high, largest_low = divmod(int(np.float64(MAX_MAGNITUDE).view(np.int64)), 1 << 32)
    keys = (cells.value_key(name) for column in schema.columns for name in column.categories)
    defines: dict[str, int | str] = {
        **{f"{name.upper()}_BYTES": len(table) for name, table in contents.items()},
        "COLUMNS": len(schema.columns),
        "LAYOUTS": len(_layouts(schema)),
        "KEEPS_TEXT": int(keeps_text),
        "LINE_BYTES": longest_line(model) if keeps_text else _CELL_BYTES,
        "LONGEST_LINE": longest_line(model),
        "KEY_BYTES": 2 * max((len(key.encode()) for key in keys), default=0) + NUMBER_BYTES,
        "FEATURE_COUNT": len(model.fill),
        "REPEATS": scaling.repeats if has_angles else 1,
        "ELEMENT_BYTES": 2 if has_angles else 1,
        "HAS_CATEGORIES": int(bool(schema.having("category"))),
        "ROUNDS_DOWN": int(rounding.is_downward),
        "LARGEST_HIGH": largest_high,
        "LARGEST_LOW": largest_low,
    }
    if rounding.most < _GREATEST_SCALED:
        defines |= {"LEAST": int(rounding.least), "MOST": int(rounding.most)}
    return Image("export/serial/server.inc", defines, contents)


def longest_line(model: Model) -> int:
    """The bytes of a row whose numbers are written in the longest usual way."""
    return _CELL_BYTES + sum(map(_cell_bytes, model.schema.columns))


def _scaling_tables(model: Model) -> dict[str, bytes]:
    scaling, rounding = model.classifier.scaling, model.classifier.rounding
    usual_low, usual_high = _commonest(scaling.low), _commonest(scaling.high)
    special = np.stack([model.fill, np.zeros_like(model.fill), np.ones_like(model.fill)])
    missing, absent, named = rounding.whole(scaling.normalise(special)).tolist()
    kinds = bytearray()
    coefficients: list[float] = []
    fixed: list[int] = []
    feature = 0
    for column in model.schema.columns:
        kind = _KINDS.get(column.role, _UNUSED)
        if kind == _NUMBER:
            if scaling.low[feature] != usual_low:
                kind |= _OWN_LOW
                coefficients.append(scaling.low[feature])
            if scaling.high[feature] != usual_high:
                kind |= _OWN_HIGH
                coefficients.append(scaling.high[feature])
            coefficients += [scaling.centre[feature], scaling.weight[feature]]
            fixed.append(missing[feature])
        elif kind == _CATEGORY:
            fixed.append(column.features)
            for index in range(feature, feature + column.features):
                fixed += [absent[index], named[index]]
        elif column.role == "time" and len(model.schema.having("time")) > 1:
            kind = _UNUSED  # a date and a time of day mean something only together
        kinds.append(kind)
        feature += column.features
    return {
        "common_coefficients": np.array([usual_low, usual_high, rounding.gain], "<f8").tobytes(),
        "coefficients": np.array(coefficients, "<f8").tobytes(),
        "fixed_values": np.array(fixed, np.int64).astype("<i2").tobytes(),
        "column_kinds": bytes(kinds),
    }


def _commonest(values: Array) -> float:
    return float(Counter(values.tolist()).most_common(1)[0][0])


def _layouts(schema: Schema) -> list[tuple[int, int]]:
    """Each number of cells with the kinds that are absent, as `Schema.locate` prefers them."""
    kinds = [_KINDS.get(column.role, _UNUSED) for column in schema.columns]
    has_unused = any(kind & _UNUSED for kind in kinds)
    choices = (_LABEL, _LABEL | _UNUSED, 0, _UNUSED) if has_unused else (_LABEL, 0)
    return [(sum(not kind & absent for kind in kinds), absent) for absent in choices]


def _expected_cells(schema: Schema) -> bytes:
    *others, most = (str(count) for count in sorted({count for count, _ in _layouts(schema)}))
    return f"a row has {', '.join(others)} or {most} columns, not \0".encode()


def _cell_bytes(column: Column) -> int:
    if column.role == "number":
        return NUMBER_BYTES + len(column.unit.encode())
    if column.categories:
        return NUMBER_BYTES + max(len(name.encode()) for name in column.categories)
    return TEXT_BYTES if column.role == "text" else _CELL_BYTES


def _foldings() -> bytes:
    """The runs as kernels/export/serial/text.inc reads them, where each space is one of its own."""
    runs = []
    for first, change, extent, stride in foldings():
        if stride:
            runs.append([first + extent, first, stride - 1, change])
        else:
            runs += ([code, code, 0, ord(" ") - code] for code in range(first, first + extent + 1))
    return np.array([*runs, [-1, -1, 0, 0]], "<i4").tobytes()


def _word_list(words: Iterable[bytes]) -> bytes:
    return b"".join(word + b"\0" for word in words) + _END_OF_WORDS


def _spellings(column: Column) -> bytes:
    if column.role == "number":
        return _word_list([column.unit.encode()])
    if not column.categories:
        return b""
    namesakes = Counter(map(cells.value_key, column.categories))
    keys = [_keys(n) if namesakes[cells.value_key(n)] == 1 else [] for n in column.categories]
    rounds = range(max(map(len, keys)))
    in_rounds = (own[turn] if turn < len(own) else _NO_WORD for turn in rounds for own in keys)
    return _word_list(name.encode() for name in column.categories) + _word_list(in_rounds)


def _keys(name: str) -> list[bytes]:
    """The chip lowers only ASCII's capitals, so the usual cases of other letters are listed."""
    key = cells.value_key(name)
    spellings = {key, key.upper(), key.title(), key.capitalize(), name.rstrip(".")}
    if key.removeprefix("-").isdecimal() and len(key) < 16:
        spellings.add(f"{int(key):.18e}")  # as NumPy saves it
    return sorted({text.encode().lower() for text in spellings if cells.value_key(text) == key})
