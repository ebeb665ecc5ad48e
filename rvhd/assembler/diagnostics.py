"""Errors in source: raised where they are found, collected, and shown together.

A `Problem` knows what is wrong and which text to point at. Whoever catches it knows the line, adds
both to the `Diagnostics`, and goes on with the next statement.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rvhd.assembler import limits
from rvhd.assembler.source import Line, as_unicode
from rvhd.errors import RvhdError

_SHOWN_WIDTH = 160
_SHOWN_CALLERS = 3


class Problem(Exception):
    """What is wrong with one statement. The caret goes under `token`."""

    def __init__(self, message: str, token: str = "") -> None:
        self.message = message
        self.token = token


class Fatal(Problem):
    """A problem after which further messages would only be noise."""


class Abort(Exception):
    """Nothing more is worth reading; the reason is already among the diagnostics."""


class Diagnostic(NamedTuple):
    file: str
    line: int
    message: str
    #: The whole report: place, message, source and caret.
    text: str


class AssemblyError(RvhdError):
    """Everything that is wrong with the source, in the order of its lines."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        reports = [diagnostic.text for diagnostic in self.diagnostics]
        if len(reports) >= limits.ERRORS:
            reports.append(f"stopped after {limits.ERRORS} errors")
        elif len(reports) > 1:
            reports.append(f"{len(reports)} errors")
        return "\n".join(reports)


class Diagnostics:
    def __init__(self) -> None:
        self._found: dict[tuple[str, int, str], tuple[Line, Problem]] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, line: Line, problem: Problem) -> None:
        self._found.setdefault((line.file.name, line.number, problem.message), (line, problem))
        if isinstance(problem, Fatal) or len(self._found) >= limits.ERRORS:
            raise Abort

    def check(self) -> None:
        if not self._found:
            return
        found = list(self._found.values())
        files = list(dict.fromkeys(line.written.file.name for line, _ in found))
        found.sort(key=lambda f: (files.index(f[0].written.file.name), f[0].written.number))
        raise AssemblyError([_describe(line, problem) for line, problem in found])


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion to end a message with, or nothing."""
    from difflib import get_close_matches

    similar = [choice for choice in choices if abs(len(choice) - len(word)) <= 3]
    near = [choice for choice in similar if choice.lower() == word.lower()]
    near = near or [c for c in similar if c[0] == word[:1] and sorted(c) == sorted(word)]
    near = near or get_close_matches(word[:64], similar[:2000], n=1, cutoff=0.7)
    return f"; did you mean '{near[0]}'?" if near else ""


def _describe(line: Line, problem: Problem) -> Diagnostic:
    source = line.file.line(line.number)
    statement = as_unicode(line.text)
    token = as_unicode(problem.token) or statement
    start = max(source.find(statement), 0)
    column = _find(token, source, start)
    if column < 0 and (line.caller or not source):  # show what the macro made of the line
        source = statement
        column = _find(token, statement, 0)
    if column < 0:
        token = source[start:].strip()
        column = source.find(token)
    message, *details = (
        _printable(_shorten(part)) for part in as_unicode(problem.message).split("\n")
    )
    report = [f"{line.place}: error: {message}", *_excerpt(source, column, len(token))]
    report += (f"  {detail}" for detail in details)
    callers = []
    caller = line.caller
    while caller:
        callers.append(f"  in the macro used at {caller.place}: {_printable(caller.text[:100])}")
        caller = caller.caller
    if len(callers) > _SHOWN_CALLERS:
        callers[_SHOWN_CALLERS - 1 : -1] = ["  ..."]
    return Diagnostic(line.file.name, line.number, message, as_unicode("\n".join(report + callers)))


def _find(token: str, source: str, start: int) -> int:
    whole_word = re.compile(rf"(?<![\w.$]){re.escape(token[:_SHOWN_WIDTH])}(?![\w.$])")
    found = whole_word.search(source, start)
    return found.start() if found else source.find(token, start)


def _excerpt(source: str, column: int, length: int) -> list[str]:
    skipped = max(0, column - _SHOWN_WIDTH // 2) if len(source) > _SHOWN_WIDTH else 0
    shown = _printable(source[skipped : skipped + _SHOWN_WIDTH])
    indent = len(shown[: column - skipped].expandtabs(4))
    length = len(shown[: column - skipped + length].expandtabs(4)) - indent
    return [f"    {shown.expandtabs(4)}", f"    {' ' * indent}^{'~' * (length - 1)}"]


def _shorten(text: str) -> str:
    return text if len(text) < 500 else f"{text[:200]} ... {text[-200:]}"


def _printable(text: str) -> str:
    """Keep the source's control characters away from the terminal."""
    return re.sub(r"[\0-\x08\n-\x1f\x7f-\x9f]", "\ufffd", text)
