"""Macros in GNU's style and in RARS's. Each turns the text of a call into statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Fatal, Problem
from rvhd.assembler.parser import parse_statement
from rvhd.assembler.source import QUOTED, Line, statements

_ESCAPED_NAME = re.compile(r"\\(\(\)|@|[\w.$]+)")
_ANY_NAME = re.compile(r"\\(\(\)|@)|[\\&]?((?<![\w.$])[\w.$]+)&?")
_WORDS = re.compile(rf"{QUOTED}|%?[\w.$]+")
_GNU_TOKEN = re.compile(rf"{QUOTED}|[\w.$\\]+|\s+|.")
_RARS_ARGUMENT = re.compile(rf"(?:{QUOTED}|[^\s,])+")


def replace_words(text: str, replacements: Mapping[str, str]) -> str:
    """Replace whole words, outside strings."""

    def replace(word: re.Match[str]) -> str:
        if word[0] not in replacements and word[0][0] == "%":
            return "%" + replacements.get(word[0][1:], word[0][1:])
        return replacements.get(word[0], word[0])

    return _bounded(_WORDS, replace, text)


def _bounded(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str) -> str:
    room = limits.EXPANDED_STATEMENT_LENGTH

    def counted(match: re.Match[str]) -> str:
        nonlocal room
        replacement = replace(match)
        room -= len(replacement) - len(match[0])
        if room < 0:
            raise Fatal(limits.TOO_LONG)
        return replacement

    return pattern.sub(counted, text)


def split_arguments(text: str) -> list[tuple[str, int]]:
    """GNU's arguments, each with where it starts.

    Commas part them. So does a space between two words, but not one beside an operator.
    """
    found: list[tuple[list[str], int]] = [([], 0)]
    depth, spaced = 0, False
    for match in _GNU_TOKEN.finditer(text):
        token, current = match[0], found[-1][0]
        if token.isspace():
            spaced = True
            continue
        if token == ",":
            found.append(([], match.end()))
            depth = 0
        elif spaced and current and _ends_value(current[-1]) and _starts_value(token):
            if depth:
                current.append(" " + token)
            else:
                found.append(([token], match.start()))
        else:
            current.append(token)
        depth += (token == "(") - (token == ")" and depth > 0)
        spaced = False
    return [("".join(tokens), start) for tokens, start in found] if text else []


def _ends_value(token: str) -> bool:
    return token[-1].isalnum() or token[-1] in "_.$\"')" or token[0] == "'"


def _starts_value(token: str) -> bool:
    return token[0].isalnum() or token[0] in "_.$\"'\\"


def unquoted(argument: str) -> str:
    return argument[1:-1] if len(argument) > 1 and argument[0] == argument[-1] == '"' else argument


def substitute(
    body: Sequence[Line], values: Mapping[str, str], caller: Line | None, *, bare: bool = False
) -> Iterator[Line]:
    r"""The body with each `\name` replaced; under `.altmacro`, `bare` names too."""

    def replace(match: re.Match[str]) -> str:
        name = match[match.lastindex or 0]
        return "" if name == "()" and "@" in values else values.get(name, match[0])

    for line in body:
        text = line.text
        if bare or "\\" in text:
            text = _bounded(_ANY_NAME if bare else _ESCAPED_NAME, replace, text)
        if ";" in text and text != line.text:
            yield from statements(text, line.file, line.number, caller or line.caller)
        elif text := text.strip():
            yield Line(text, line.file, line.number, caller or line.caller, line.after_semicolon)


class GnuMacro:
    r"""`.macro name a, b=1, c:req, rest:vararg` to `.endm`, with `\a` in the body."""

    def __init__(self, name: str, parameters: str, body: Sequence[Line]) -> None:
        self.name = name
        self.body = body
        self.defaults: dict[str, str] = {}
        self.required: list[str] = []
        self.takes_rest = False
        for parameter, _ in split_arguments(parameters):
            match = re.fullmatch(r"([\w.$]+)(?::(req|vararg))?(?:=(.*))?", parameter)
            if not match or match[1] in self.defaults:
                raise Problem(f"'{parameter}' cannot be a parameter of this macro", parameter)
            self.defaults[match[1]] = unquoted(match[3] or "")
            self.takes_rest = match[2] == "vararg"
            if match[2] == "req":
                self.required.append(match[1])

    def values(self, text: str) -> dict[str, str]:
        values, names = dict(self.defaults), list(self.defaults)
        position = 0
        for argument, start in split_arguments(text):
            name, equals, value = argument.partition("=")
            if not (equals and name in values and not value.startswith("=")):
                if position >= len(names):
                    takes = ", ".join(names) or "no arguments"
                    raise Problem(f"too many arguments: '{self.name}' takes {takes}", argument)
                name, value = names[position], argument
                position += 1
                if self.takes_rest and position == len(names):
                    values[name] = text[start:].strip() or values[name]
                    break
            values[name] = unquoted(value) if value else values[name]
        for name in self.required:
            if not values[name]:
                raise Problem(f"'{self.name}' needs a value for '{name}'", self.name)
        return values


class RarsMacro:
    """`.macro name(%a, %b)` to `.end_macro`. Its labels are new in each expansion."""

    def __init__(self, parameters: str, body: Sequence[Line]) -> None:
        self.parameters = rars_arguments(parameters)
        self.body = body
        self.labels = {
            label
            for line in body
            for label in parse_statement(line.text).labels
            if not label[0].isdigit() and label not in self.parameters
        }
        for parameter in self.parameters:
            if parameter[0] not in "%$":
                raise Problem(f"a parameter starts with %, as in '%{parameter}'", parameter)

    def expand(self, arguments: Sequence[str], serial: int, caller: Line) -> Iterator[Line]:
        replacements = {label: f"{label}_M{serial}" for label in self.labels}
        replacements.update(zip(self.parameters, arguments, strict=True))
        for line in self.body:
            text = replace_words(line.text, replacements)
            yield Line(text, line.file, line.number, caller, line.after_semicolon)


def rars_arguments(text: str) -> list[str]:
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    return _RARS_ARGUMENT.findall(text)
