"""Which tool a program was written for.

The grammar takes everything that GNU as, RARS, Venus and Ripes take, so the dialect matters only
where they read the same text differently. Reading a program leaves *marks*: things that only GNU
as accepts, and things that it refuses. If some choice depended on the dialect and the marks then
say otherwise, the program is read again.

Layout and alignment follow the likeliest tool. A choice that changes what a line means needs a
*settled* dialect, and is otherwise an error that shows both readings.
"""

from __future__ import annotations

from typing import Literal, get_args

from rvhd.assembler.diagnostics import Problem
from rvhd.errors import RvhdError

DialectName = Literal["gnu", "rars", "venus", "ripes"]
DIALECTS: tuple[DialectName, ...] = get_args(DialectName)
Mark = Literal["gnu", "course", "rars", "venus"]


class Dialect:
    def __init__(
        self, name: DialectName | None = None, *, settled: bool = False, stated: bool = False
    ) -> None:
        if name not in (None, *DIALECTS):
            raise RvhdError(f"unknown dialect '{name}'; choose from {', '.join(DIALECTS)}")
        self.name = name
        self.settled = settled or stated
        #: The user chose it.
        self.stated = stated
        self.marks: set[Mark] = set()
        #: Reading the program as a course file, or as a settled one, would change something.
        self.mattered = False
        self.is_ambiguous = False

    @property
    def is_course(self) -> bool:
        return self.name not in (None, "gnu")

    @property
    def is_surely_gnu(self) -> bool:
        return self.name == "gnu" or (self.name is None and self.marks == {"gnu"})

    def leans_to_course(self) -> bool:
        """Make a choice on which the likeliest tool may decide."""
        self.mattered = True
        return self.is_course

    def reads_as_course(self, token: str, gnu: str, course: str) -> bool:
        """Choose between two readings of `token`, or refuse to."""
        self.mattered = True
        if self.settled or self.is_surely_gnu:
            return self.is_course
        self.is_ambiguous = True
        raise two_readings(token, gnu, course)

    def verdict(self, calls: DialectName | None) -> Dialect:
        """The dialect that the marks point to, helped by the tool whose host `calls` are used."""
        if self.marks == {"gnu"}:
            return Dialect("gnu", settled=True)
        if not self.marks:
            return Dialect(calls, settled=calls == "venus")
        is_venus = "rars" not in self.marks and ("venus" in self.marks or calls == "venus")
        return Dialect("venus" if is_venus else "rars", settled="gnu" not in self.marks)


def two_readings(token: str, gnu: str, course: str) -> Problem:
    return Problem(
        f"tools read '{token}' in two ways, and this file does not settle which is meant\n"
        f"--dialect gnu: {gnu}\n"
        f"--dialect rars, venus or ripes: {course}",
        token,
    )
