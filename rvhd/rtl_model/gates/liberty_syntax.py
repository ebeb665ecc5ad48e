"""The syntax of a Liberty file: nested groups of attributes, and Boolean functions of pins."""

from __future__ import annotations

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import and_, or_, xor
from pathlib import Path

from rvhd.errors import RvhdError

MAX_BYTES = 512 << 20
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|\\\r?\n|^\s*//[^\n]*", re.DOTALL | re.MULTILINE)
_STATEMENT = re.compile(
    r"""[\s;]*+(?:
        (?P<close>\})
      | (?P<name>\w++)\s*+(?:
            :\s*+(?:"(?P<quoted>[^"]*+)"|(?P<plain>[^;\n}]*+))
          | \((?P<arguments>(?:"[^"]*+"|[^")]++)*+)\)\s*+(?P<open>\{)?
        )
    )""",
    re.VERBOSE,
)
#: From the loosest binding to the tightest.
_OPERATORS = ((("|", "+"), or_), (("&", "*"), and_), (("^",), xor))


@dataclass(slots=True)
class Group:
    kind: str
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)

    def all(self, kind: str) -> list[Group]:
        return [group for group in self.groups if group.kind == kind]

    def first(self, kind: str) -> Group | None:
        return next((group for group in self.groups if group.kind == kind), None)


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turns what goes wrong with a file into an error that names it."""
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise RvhdError(f"{name}: cannot read: {reason}") from error
    except KeyError as error:
        raise RvhdError(f"{name}: not a usable Liberty file: {error} is missing") from error
    except (ValueError, IndexError, RecursionError) as error:
        raise RvhdError(f"{name}: not a usable Liberty file: {error}") from error


def read(path: str | Path) -> tuple[Group, str]:
    """The `library` group, and the SHA-256 of the text. Call it while `reading`."""
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    return parse(data.decode("utf-8-sig", "replace")), hashlib.sha256(data).hexdigest()


def parse(text: str) -> Group:
    """The `library` group. Raises ValueError."""
    text = _COMMENT.sub(" ", text)
    stack, position = [Group("", "")], 0
    while found := _STATEMENT.match(text, position):
        close, name, quoted, plain, arguments, opens = found.groups()
        if close and len(stack) == 1:
            break
        position = found.end()
        if close:
            stack.pop()
        elif opens:
            group = Group(name, arguments.strip().strip('"'))
            stack[-1].groups.append(group)
            stack.append(group)
        else:
            stack[-1].attributes[name] = (quoted or plain or arguments or "").strip()
    if rest := text[position:].strip("; \t\r\n"):
        raise ValueError(f"cannot make sense of {rest[:40]!a}")
    if len(stack) > 1:
        raise ValueError(f"it ends inside the group {stack[-1].kind} {stack[-1].name!a}")
    if (library := stack[0].first("library")) is None:
        raise ValueError("it has no library group")
    return library


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace('"', " ").replace(",", " ").split()]


def evaluate(function: str, pins: Mapping[str, int]) -> int:
    """Apply a function to every bit of the pins' values at once."""
    tokens = [*re.findall(r"\w+|\S", function), ""][::-1]

    def expression(level: int = 0) -> int:
        if level == len(_OPERATORS):
            return operand()
        symbols, apply = _OPERATORS[level]
        value = expression(level + 1)
        # Neighbours with no operator between them are ANDed.
        while tokens[-1] in symbols or (apply is and_ and tokens[-1] not in ("", ")", "|", "+")):
            if tokens[-1] in symbols:
                tokens.pop()
            value = apply(value, expression(level + 1))
        return value

    def operand() -> int:
        token = tokens.pop()
        if token == "!":
            return ~operand()
        value = expression() if token == "(" else {"0": 0, "1": -1, **pins}.get(token)
        if value is None or (token == "(" and tokens.pop() != ")"):
            raise ValueError(f"cannot make sense of the function {function!a}")
        while tokens[-1] == "'":
            tokens.pop()
            value = ~value
        return value

    return expression()
