"""What one cell says: a number in any usual notation, a name, or nothing."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

Mark = Literal[".", ","]

#: A spelling in so many rows is no slip of the hand.
WELL_ATTESTED = 5
#: Turns decimal-comma notation into decimal-point notation.
SWAP_MARKS = str.maketrans(".,", ",.")
_NO_LABEL = {"", "?", "n/a", "nan", "<na>", "null", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
NO_NUMBER = {*_NO_LABEL, *_DASHES, "na", "n.a.", "none", "missing", "#name?", "#null!", "\\n", "."}
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\0\u200b\u200e\u200f\ufeff]")
_NUMBER = re.compile(
    r"""(?P<before>[-+(]?\ ?[$€£¥₹]?\ ?-?)
    (?P<digits>
        [1-9]\d{0,2}(?P<gap>[, '\u2019])(?:\d{2,3}(?P=gap))*\d{3}(?:\.\d*)?
      | (?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)
    \ ?(?P<unit>%|[$€£¥₹]|°?[^\W\d_]{1,12}(?:/[^\W\d_]{1,6})?|°)?
    (?P<after>[-)]?)""",
    re.VERBOSE,
)


class Number(NamedTuple):
    value: float
    unit: str = ""


def tidy(cell: str) -> str:
    """Without what nobody sees: outer and doubled spaces, colour codes, detached accents."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).split())


def is_missing(cell: str) -> bool:
    """Whether the cell stands in for a number that is not known."""
    return tidy(cell).casefold() in NO_NUMBER


@lru_cache(1 << 14)
def number(cell: str, mark: Mark = ".") -> Number | None:
    """Reads 1e3, 1,234.5, (12), 12-, $5, 40% and 3 kg. A missing value is NaN; text is None."""
    text = cell.translate(SWAP_MARKS) if mark == "," else cell
    try:
        if "_" not in text:
            return Number(float(text))
    except ValueError:
        pass
    if is_missing(cell):
        return Number(math.nan)
    parts = _NUMBER.fullmatch(unicodedata.normalize("NFKC", tidy(text)).replace("\u2212", "-"))
    if not parts or ("(" in parts["before"]) != (parts["after"] == ")"):
        return None
    value = float(parts["digits"].replace(parts["gap"] or " ", ""))
    if "-" in parts["before"] or parts["after"]:
        value = -value
    unit = parts["before"].strip("-+( ") + (parts["unit"] or "")
    return Number(value / 100) if unit == "%" else Number(value, unit)


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    parsed = number(cell) or number(cell, ",")
    return parsed is not None and not math.isnan(parsed.value)


def number_share(cells: Iterable[str]) -> float:
    """The share of numbers among the cells that are not missing; a half if all are."""
    kinds = [kind for cell in cells if (kind := is_number(cell)) or not is_missing(cell)]
    return sum(kinds) / len(kinds) if kinds else 0.5


def name_key(name: str) -> str:
    """What two spellings of a column's name share."""
    return re.sub(r"[ _]", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def value_key(value: object) -> str:
    """What two spellings of a label or a category share: Yes and `yes.`, or 1 and 1.0."""
    text = unicodedata.normalize("NFKC", tidy(str(value))).casefold()
    if whole := re.fullmatch(r"\+?(-?)0*(\d+)(?:[.,]0{0,2}|\.0*)?", text[:400]):
        return whole[1] + whole[2]
    if re.fullmatch(r"[-+]?\d+\.\d+e[-+]\d\d", text):  # as NumPy saves whole numbers
        return f"{float(text):.15g}"
    return text.rstrip(".") or text


def spellings(cells: Iterable[str], known: Sequence[str] = ()) -> dict[str, str]:
    """What each distinct cell stands for: itself, or the known or commonest way to spell it."""
    counts, tidied = Counter[str](), {}
    for cell, count in Counter(cells).items():
        tidied[cell] = tidy(cell)
        counts[tidied[cell]] += count
    texts = [text for text, _ in counts.most_common()]
    commonest, chosen = dict[str, str](), {}
    for text, index in zip(texts, match(texts, known), strict=True):
        usual = known[index] if index >= 0 else commonest.setdefault(value_key(text), text)
        # In a small table, a third as many rows are enough, and a tenth for codes such as Aa.
        is_code = len(text) <= 2 and text.isalpha() and text.lower() != "no"
        few = counts[usual] // (10 if is_code else 3) + 1
        enough = WELL_ATTESTED if index >= 0 else min(WELL_ATTESTED, few)
        is_same_number = all(is_number(t) and not re.match(r"0\d", t) for t in (text, usual))
        is_own = min(counts[text], counts[usual]) >= enough and not is_same_number
        chosen[text] = text if is_own else usual
    return {cell: chosen[text] for cell, text in tidied.items()}


def absent_labels(labels: Iterable[str]) -> set[str]:
    """Those that stand for no label. NA does, unless the others are two-letter codes too."""
    distinct = set(labels)
    absent = {label for label in distinct if label.casefold() in _NO_LABEL}
    codes = [label for label in distinct - absent if len(label) == 2 and label.isupper()]
    return absent | ({"NA"} if len(codes) < 2 else set())


def match(values: Iterable[object], known: Iterable[object]) -> list[int]:
    """Each value's index among the known ones, however it is spelled, or -1."""
    texts = [str(value) for value in known]
    exact = {text: index for index, text in enumerate(texts)}
    near: dict[str, int] = {}
    for index, key in enumerate(map(value_key, texts)):
        near[key] = -1 if key in near else index
    given = [str(value) for value in values]
    found = {text: exact.get(tidy(text), near.get(value_key(text), -1)) for text in set(given)}
    return [found[text] for text in given]
