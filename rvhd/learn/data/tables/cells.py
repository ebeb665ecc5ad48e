"""What one cell says: a number in any usual notation, a name, or nothing."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

Mark = Literal[".", ","]

#: Turns decimal-comma notation into decimal-point notation.
SWAP_MARKS = str.maketrans(".,", ",.")
_NO_LABEL = {"", "?", "n/a", "nan", "<na>", "null", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
_DASHES = {"-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_NO_NUMBER = {*_NO_LABEL, *_DASHES, "na", "n.a.", "none", "missing", "#name?", "#null!", "\\n", "."}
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
    return tidy(cell).casefold() in _NO_NUMBER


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


def name_key(name: str) -> str:
    """What two spellings of a column's name share."""
    text = unicodedata.normalize("NFKC", tidy(name)).casefold()
    return re.sub(r"[ _]", "", text)


def value_key(value: object) -> str:
    """What two spellings of a label or a category share: Yes and `yes.`, or 1 and 1.0."""
    text = unicodedata.normalize("NFKC", tidy(str(value))).casefold()
    if whole := re.fullmatch(r"\+?(-?)0*(\d+)(?:[.,]0{0,2}|\.0*)?", text[:400]):
        return whole[1] + whole[2]
    if re.fullmatch(r"[-+]?\d+\.\d+e[-+]\d\d", text):  # as NumPy saves whole numbers
        return f"{float(text):.15g}"
    return text.rstrip(".") or text


def spellings(cells: Iterable[str]) -> dict[str, str]:
    """Each distinct cell's commonest spelling. Short codes, such as Aa and AA, stay apart."""
    counts, tidied = Counter[str](), {}
    for cell, count in Counter(cells).items():
        tidied[cell] = tidy(cell)
        counts[tidied[cell]] += count
    groups = defaultdict(list)
    for text, _ in counts.most_common():
        groups[value_key(text)].append(text)
    chosen = {}
    for key, texts in groups.items():
        is_code = len(key) <= 2 and key.isalpha() and key != "no"
        for text in texts:
            is_slip = 10 * counts[text] <= counts[texts[0]]
            stays = is_code and not is_slip and text.rstrip(".") != texts[0].rstrip(".")
            chosen[text] = text if stays else texts[0]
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
