"""Numbers, tables and users' text in C's notation. Text stays text, whatever it holds."""

import re
import unicodedata
from collections.abc import Iterable

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array

MAX_TABLE_VALUES = 1 << 26
#: No compiler need take a longer string literal.
_LONGEST_STRING = 4095
_LINE_WIDTH = 100
_INDENT = "    "
#: A question mark could start a trigraph.
_ESCAPED = b'"\\?'


def identifier(stem: str) -> str:
    """The nearest name that C allows. Accents are dropped, and other letters spelled as codes."""
    letters = [c for c in unicodedata.normalize("NFKD", stem) if not unicodedata.combining(c)]
    spelled = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in letters)
    name = re.sub(r"\W+", "_", spelled, flags=re.ASCII)
    return name if re.match(r"_*[A-Za-z]", name) else f"model_{name.lstrip('_')}".rstrip("_")


def string(text: bytes) -> str:
    if len(text) > _LONGEST_STRING:
        return "(const char[])" + braced(f"'\\{byte:03o}'" for byte in text + b"\0")
    is_plain = [32 <= byte < 127 and byte not in _ESCAPED for byte in range(256)]
    return '"' + "".join(chr(b) if is_plain[b] else f"\\{b:03o}" for b in text) + '"'


def in_comment(text: str) -> str:
    """Quoted, and with nothing that could open, close or continue a comment."""
    escaped = "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)
    return '"' + re.sub(r'"|(?<=\*)/|(?<=/)\*|(?<=\?)\?', r"\\\g<0>", escaped) + '"'


def size(count: int) -> str:
    """Long, so that no sum or product of sizes overflows an `int` of 16 bits."""
    return f"{count}ul"


def double(value: float) -> str:
    """In hexadecimal, which is exact."""
    return float(value).hex()


def record(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def braced(items: Iterable[str]) -> str:
    """An initialiser with an item to a line."""
    lines = "".join(f"\n{item}," for item in items)
    return "{" + lines.replace("\n", "\n" + _INDENT) + "\n}"


def table(values: Array) -> str:
    """The initialiser of an array of integers. Unsigned ones are patterns of bits."""
    if values.size > MAX_TABLE_VALUES:
        raise RvhdError(
            f"the model has a table of {values.size:,} numbers, and C is written for at most "
            f"{MAX_TABLE_VALUES:,}; train a smaller one"
        )
    if values.ndim > 1:
        return braced(map(table, values))
    spell = f"0x{{:0{2 * values.itemsize}x}}" if values.dtype.kind == "u" else "{}"
    numbers = [spell.format(value) for value in values.tolist()]
    step = (_LINE_WIDTH - 3 * len(_INDENT)) // (max(map(len, numbers)) + 2)
    return braced(", ".join(numbers[at : at + step]) for at in range(0, len(numbers), step))
