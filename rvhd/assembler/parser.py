"""Runs the Lark grammar, once for each distinct piece of text.

Programs repeat themselves: a hundred thousand lines hold a few thousand different operands. So
lines are cut at their commas, and what Lark made of each piece is remembered. A piece that is a
single token needs only that token's pattern, and pieces that differ only in their names share one
parse.
"""

from __future__ import annotations

import io
import pickle
import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

import lark
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import Argument, Expression, Memory, Relocation, Repeat, combine
from rvhd.assembler.source import QUOTED
from rvhd.cache import fetch, key_for
from rvhd.isa.words import signed

_REMEMBERED = 1 << 16
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_UP_TO_COMMA = re.compile(rf",((?:{QUOTED}|[^,])*+)")

#: A name that is not the end of a number, of `%hi` or of `@plt`.
_NAME = re.compile(r"(?<![\w.$%@])(?!\d)[\w.$]+")
_QUOTE_OR_DOLLAR = re.compile("[$\"']")


class Statement(NamedTuple):
    labels: tuple[str, ...]
    #: The instruction, directive or macro; empty if the line starts with none.
    word: str
    text: str


def parse_statement(text: str) -> Statement:
    first, *rest = text.split(None, 1)
    opening = _statement(first)
    if not rest:
        return opening
    if opening.word == first and rest[0][0] not in ":=":
        return Statement((), first, rest[0])
    if opening.labels and not (opening.word or opening.text or ":" in rest[0]):
        _, word, operands = parse_statement(rest[0])
        return Statement(opening.labels, word, operands)
    return _statement(text)


def split_at_commas(text: str) -> list[str]:
    if '"' in text or "'" in text:
        return [piece[1] for piece in _UP_TO_COMMA.finditer("," + text)]
    return text.split(",")


@lru_cache(_REMEMBERED)
def parse_operands(text: str) -> tuple[Argument, ...]:
    """The operands in a stretch of text without commas: usually one."""
    text = text.strip()
    if not text:
        return ()
    if _terminal("NAME").fullmatch(text) or _terminal("NEARBY_LABEL").fullmatch(text):
        return (text,)
    if _terminal("NUMBER").fullmatch(text) and not _terminal("NEARBY_LABEL").match(text):
        return (_number(text),)
    if not _QUOTE_OR_DOLLAR.search(text) and _NAME.search(text):
        with suppress(Problem):  # the message must quote the text as it was written
            return _parse_by_shape(text)
    try:
        return cast("tuple[Argument, ...]", _lark().parse(text, "operands"))
    except UnexpectedCharacters as error:
        raise _unexpected(text, text[error.pos_in_stream or 0 :]) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise Problem(f"'{text}' is incomplete", text) from None
        raise _unexpected(text, text[error.token.start_pos :]) from None


def _parse_by_shape(text: str) -> tuple[Argument, ...]:
    """Parse it with `$0`, `$1` and so on in place of its names, and then put those back."""
    names: dict[str, str] = {}

    def placeholder(name: re.Match[str]) -> str:
        key = f"${len(names)}"
        names[key] = name[0]
        return key

    return tuple([_renamed(each, names) for each in parse_operands(_NAME.sub(placeholder, text))])


def _renamed(node: Any, names: dict[str, str]) -> Any:
    if isinstance(node, tuple):
        return type(node)(*[_renamed(child, names) for child in node])
    return names.get(node, node)


def parse_one(text: str) -> Argument:
    operands = parse_operands(text)
    if len(operands) != 1:
        found = f", not '{text.strip()}'" if operands else ""
        raise Problem(f"expected one value{found}", text.strip())
    return operands[0]


def parse_string(text: str) -> str:
    """A quoted name or message."""
    string = parse_one(text)
    if not isinstance(string, bytes):
        raise Problem("expected a string in double quotes", text.strip())
    return string.decode(errors="surrogateescape")


@lru_cache(_REMEMBERED)
def _statement(text: str) -> Statement:
    if _terminal("LABEL").fullmatch(text):
        return Statement((text[:-1].rstrip(),), "", "")
    if _terminal("WORD").fullmatch(text):
        return Statement((), text, "")
    return cast(Statement, _lark().parse(text, "statement"))


@cache
def _lark() -> Lark:
    def build() -> bytes:
        grammar = Path(__file__).with_name("grammar.lark").read_text("utf-8")
        saved = io.BytesIO()
        Lark(grammar, parser="lalr", start=["statement", "operands"]).save(saved)
        return saved.getvalue()

    tables = pickle.loads(fetch(key_for("grammar", lark.__version__), build))
    tables["data"]["options"]["transformer"] = _Builder()  # `load` takes no options
    return Lark.load(tables)


@cache
def _terminal(name: str) -> re.Pattern[str]:
    return re.compile(_lark().get_terminal(name).pattern.to_regexp())


def _unexpected(text: str, rest: str) -> Problem:
    from rvhd.assembler.hints import unexpected_text

    return unexpected_text(text.strip(), rest.strip())


def _unescape(text: str) -> bytes:
    def replace(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, code_point, other = match.groups()
        if other:
            return _ESCAPED.get(other, other)
        if code_point:
            return chr(int(code_point, 16)).encode(errors="replace")
        return bytes([(int(octal, 8) if octal else int(hexadecimal[-2:], 16)) & 0xFF])

    return _ESCAPE.sub(replace, text.encode(errors="surrogateescape"))


def _number(text: str) -> int:
    digits = text.rstrip("uUlL")
    is_octal = digits[0] == "0" and digits.isdigit()
    try:
        value = int(digits, 8 if is_octal else 0)
    except ValueError:
        reason = ": a leading zero makes it octal" if is_octal else ""
        raise Problem(f"'{text}' is not a whole number{reason}", text) from None
    if value >> 64:
        raise Problem(f"{text} does not fit in 64 bits", text)
    return signed(value, 64)


def _labels(tokens: list[Token]) -> tuple[str, ...]:
    return tuple([token[:-1].rstrip() for token in tokens if token.type == "LABEL"])


class _Builder(Transformer[Token, Any]):
    """Turns each rule of the grammar into its value, as the parser goes."""

    def command(self, tokens: list[Token]) -> Statement:
        labels = _labels(tokens)
        word, *text = tokens[len(labels) :]
        return Statement(labels, str(word), "".join(text))

    def assignment(self, tokens: list[Token]) -> Statement:
        labels = _labels(tokens)
        name, *text = tokens[len(labels) :]
        return Statement(labels, "=", f"{name.rstrip('=')},{''.join(text)}")

    def bare(self, tokens: list[Token]) -> Statement:
        labels = _labels(tokens)
        return Statement(labels, "", "".join(tokens[len(labels) :]))

    def operands(self, operands: list[Argument]) -> tuple[Argument, ...]:
        return tuple(operands)

    def memory(self, parts: list[Any]) -> Memory:
        return Memory(parts[0], str(parts[1]))

    def repeat(self, parts: list[Expression]) -> Repeat:
        return Repeat(*parts)

    def string(self, tokens: list[Token]) -> bytes:
        return _unescape(tokens[0][1:-1])

    def relocation(self, parts: list[Any]) -> Relocation:
        return Relocation(parts[0][1:].lower(), parts[1])

    def binary(self, parts: list[Any]) -> Expression:
        return combine(str(parts[1]), parts[0], parts[2])

    def unary(self, parts: list[Any]) -> Expression:
        symbol, value = parts
        if symbol == "!":
            return combine("&", combine("==", value, 0), 1)
        if symbol == "~":
            return combine("^", value, -1)
        return combine("-", 0, value) if symbol == "-" else value

    def group(self, parts: list[Expression]) -> Expression:
        inner = parts[0]
        return Memory(None, inner) if isinstance(inner, str) else inner

    def name(self, tokens: list[Token]) -> str:
        return str(tokens[0])

    def character(self, tokens: list[Token]) -> int:
        text = tokens[0][1:]
        if len(text) > (2 if text[0] == "\\" else 1):
            text = text.removesuffix("'")
        stored = _unescape(text)
        return stored[0] if len(stored) == 1 else ord(stored.decode(errors="replace")[0])

    def number(self, tokens: list[Token]) -> int:
        return _number(str(tokens[0]))
