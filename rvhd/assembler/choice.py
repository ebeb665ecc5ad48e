"""The dialect in which a program is being read, and the marks that its text leaves.

Unless the user names a dialect, the first reading is a guess, made as GNU as would read it. If that
consulted a part of the table in which the recognised dialect differs, the program is read again.
Text that means two things needs a *settled* dialect, and is otherwise an error that shows both.
"""

from typing import Literal

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.fields import Field, OutOfRange
from rvhd.dialects import GNU, TABLES, Dialect, Syntax, advice

#: Who takes something that the source has. `gnu` is GNU as alone, and `unlike rars` is GNU as with
#: some course tool. `course` is any course tool, and `ripes` is Ripes and Venus.
Mark = Literal["gnu", "unlike rars", "course", "rars", "venus", "ripes"]
COURSE_MARKS: frozenset[Mark] = frozenset({"course", "rars", "venus", "ripes"})


class Choice:
    def __init__(
        self,
        dialect: Dialect = GNU,
        reason: str = "",
        *,
        settled: bool = False,
        stated: bool = False,
    ) -> None:
        self.dialect = dialect
        #: Why it was chosen; empty for a guess.
        self.reason = reason
        self.settled = settled or stated
        #: The user chose it.
        self.stated = stated
        self.marks: set[Mark] = set()
        #: Something has been read that another dialect may read differently.
        self.mattered = False
        #: Something has been refused or let through that only the final choice can judge.
        self.needs_verdict = False

    @property
    def syntax(self) -> Syntax:
        """Ask only where the answer changes something, since it may cost another reading."""
        self.mattered = True
        return self.dialect.syntax

    @property
    def is_surely_gnu(self) -> bool:
        if self.reason:
            return self.dialect is GNU and self.settled
        return "gnu" in self.marks and not self.marks & COURSE_MARKS

    def reads_as_course(self, token: str, gnu: str, course: str) -> bool:
        """Choose between two readings of `token`, or refuse to."""
        if self.settled or self.is_surely_gnu:
            return self.syntax.is_course
        self.needs_verdict = True
        raise two_readings(token, gnu, course)

    def wrapped_bits(self, field: Field, value: int, problem: OutOfRange) -> int:
        """For a value outside the operand's range, which some tools take modulo its size."""

        def takes(syntax: Syntax) -> bool:
            if field.values == GNU.syntax.immediates:
                return value in syntax.immediates
            return field.values == GNU.syntax.upper_immediates and value in syntax.upper_immediates

        taking = [dialect for dialect in TABLES if takes(dialect.syntax)]
        if not taking or (self.reason and self.dialect not in taking):
            problem.advice = advice(taking, "takes it")
            raise problem
        self.needs_verdict = True
        return field.insert(value)


def two_readings(token: str, gnu: str, course: str) -> Problem:
    return Problem(
        f"tools read '{token}' in two ways, and this file does not settle which is meant\n"
        f"--dialect gnu: {gnu}\n"
        f"--dialect rars, venus or ripes: {course}",
        token,
    )
