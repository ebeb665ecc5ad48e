"""Macros in GNU's style and in RARS's. Each turns the text of a call into statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from rvhd.assembler import limits
from rvhd.assembler.diagnostics import Fatal, Problem
from rvhd.assembler.object_file import ObjectFile
from rvhd.assembler.parser import parse_statement
from rvhd.assembler.source import QUOTED, Line, statements

_ESCAPED_NAME = re.compile(r"\\(\(\)|@|[\w.$]+)")
_ANY_NAME = re.compile(r"\\(\(\)|@)|[\\&]?((?<![\w.$])[\w.$]+)&?")
_WORDS = re.compile(rf"{QUOTED}|%?[\w.$]+")
_GNU_TOKEN = re.compile(rf"{QUOTED}|[\w.$\\]+|\s+|.")
_RARS_ARGUMENT = re.compile(rf"(?:{QUOTED}|[^\s,])+")


class Macros:
    """The macros that one file has defined so far."""

    def __init__(self, obj: ObjectFile) -> None:
        self._obj = obj
        self._gnu: dict[str, GnuMacro] = {}
        #: RARS tells macros of one name apart by their number of parameters.
        self._rars: dict[str, dict[int, RarsMacro]] = {}
        self._expansions = 0
        #: Whether `.altmacro` is on.
        self.has_alternate_syntax = False

    def __contains__(self, word: object) -> bool:
        return word in self._rars or str(word).lower() in self._gnu

    def names(self) -> list[str]:
        return [*self._gnu, *self._rars]

    def define(self, heading: str, body: Sequence[Line], end: str) -> None:
        """`heading` follows `.macro`, and `end` is the directive that closed the body."""
        match = re.fullmatch(r"((?!\d)[\w.$]+)\s*,?\s*(.*)", heading)
        if not match:
            raise Problem("expected the macro's name", heading)
        name, parameters = match.groups()
        if end == ".end_macro" or parameters.startswith(("%", "(")):
            self._obj.choice.marks.add("rars")
            macro = RarsMacro(parameters, body)
            self._rars.setdefault(name, {}).setdefault(len(macro.parameters), macro)
        elif name.lower() in self._gnu:
            raise Problem(f"the macro '{name}' is already defined", name)
        else:
            self._obj.choice.marks.add("gnu")
            self._gnu[name.lower()] = GnuMacro(name, parameters, body)

    def purge(self, name: str) -> None:
        if not self._gnu.pop(name.lower(), None):
            raise Problem(f"there is no macro '{name}'", name)

    def set_alternate_syntax(self, is_on: bool, text: str) -> None:
        self.has_alternate_syntax = is_on

    def expansion(self, word: str, text: str, is_instruction: bool) -> Iterator[Line] | None:
        """The statements of a call, or None if it means the instruction of the same name."""
        caller = self._obj.line
        if macro := self._gnu.get(word.lower()):
            values = macro.values(text)
            body = self._alternate_body(macro, values) if self.has_alternate_syntax else macro.body
            lines = self.substituted(body, values, caller)
        else:
            overloads = self._rars[word]
            arguments = _rars_arguments(text)
            if len(arguments) not in overloads:
                if is_instruction:
                    return None
                counts = " or ".join(map(str, sorted(overloads)))
                raise Problem(f"'{word}' takes {counts} argument(s), not {len(arguments)}", word)
            lines = overloads[len(arguments)].expand(arguments, self._expansions, caller)
        self._expansions += 1
        return lines

    def substituted(
        self, body: Sequence[Line], values: Mapping[str, str], caller: Line | None
    ) -> Iterator[Line]:
        r"""The body with each `\name` replaced. `\@` is the number of macro calls so far."""
        values = {**values, "@": str(self._expansions)}
        return _substitute(body, values, caller, bare=self.has_alternate_syntax)

    def _alternate_body(self, macro: GnuMacro, values: dict[str, str]) -> list[Line]:
        """`.altmacro`: `%value` is worked out, `<text>` is quoted, and LOCAL makes new names."""
        for name, value in values.items():
            if value.startswith("%"):
                values[name] = str(self._obj.constant(value[1:]))
            elif value.startswith("<") and value.endswith(">"):
                values[name] = value[1:-1]
        body = []
        for line in macro.body:
            _, word, text = parse_statement(line.text)
            if word.lower() == "local":
                names = text.replace(",", " ").split()
                values.update({name: f".L{name}.{self._expansions}" for name in names})
            else:
                body.append(line)
        return body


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
    depth = 0
    spaced = False
    for match in _GNU_TOKEN.finditer(text):
        token = match[0]
        current = found[-1][0]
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


def _substitute(
    body: Sequence[Line], values: Mapping[str, str], caller: Line | None, *, bare: bool
) -> Iterator[Line]:
    """With `bare`, a name needs no backslash before it."""

    def replace(match: re.Match[str]) -> str:
        name = match[match.lastindex or 0]
        return "" if name == "()" else values.get(name, match[0])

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
        values = dict(self.defaults)
        names = list(self.defaults)
        position = 0
        for argument, start in split_arguments(text):
            name, equals, value = argument.partition("=")
            if not (equals and name in values and not value.startswith("=")):
                if position >= len(names):
                    takes = ", ".join(names) or "no arguments"
                    raise Problem(f"too many arguments: '{self.name}' takes {takes}", argument)
                name = names[position]
                value = argument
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
        self.parameters = _rars_arguments(parameters)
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


def _rars_arguments(text: str) -> list[str]:
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    return _RARS_ARGUMENT.findall(text)
