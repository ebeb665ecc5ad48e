"""What the checker has found, and the words for it."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

from rvhd.program import Program
from rvhd.simulator.check.survey import Survey
from rvhd.text import printable

FindingKind = Literal[
    "not-restored",
    "clobbered",
    "unset",
    "out-of-bounds",
    "double-free",
    "misaligned",
    "missing-ret",
    "falls-through",
    "main-never-runs",
]


class Finding(NamedTuple):
    kind: FindingKind
    #: The register, array or label that it is about.
    subject: str
    #: The function at fault; empty if that has no label.
    function: str
    message: str
    address: int
    file: str
    #: None, and no source text, where the program does not say.
    line: int | None
    source: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else f"{self.file}, {self.address:#010x}"
        inside = f"in {self.function}: " if self.function else ""
        lines = [f"{place}: {inside}{self.message}"]
        if self.source:
            lines.append(f"    {self.source}")
        return "\n".join(printable(line.expandtabs()) for line in lines)

    def to_json(self) -> dict[str, object]:
        return self._asdict()


class Findings:
    """Keeps the first finding of each kind, subject and place."""

    def __init__(self, program: Program, survey: Survey) -> None:
        self._program, self._survey = program, survey
        self.found: dict[Hashable, Finding] = {}

    def add(
        self,
        kind: FindingKind,
        pc: int,
        subject: str,
        message: str,
        *,
        function: str = "",
        once_a_function: bool = False,
    ) -> None:
        finding = self.make(kind, pc, subject, message, function)
        place = finding.function if once_a_function else (finding.file, finding.line or pc)
        self.found.setdefault((kind, subject, place), finding)

    def make(
        self, kind: FindingKind, pc: int, subject: str, message: str, function: str = ""
    ) -> Finding:
        function = function or self._survey.function_at(pc)
        if line := self._program.line_at(pc):
            message = message.replace(f" {line.file}:", " line ")
            return Finding(kind, subject, function, message, pc, line.file, line.number, line.text)
        return Finding(kind, subject, function, message, pc, self._program.name, None, "")

    def has_overrun_at(self, pc: int) -> bool:
        return any(f.address == pc and f.kind == "out-of-bounds" for f in self.found.values())

    def place(self, pc: int) -> str:
        """The line or address of an instruction, for the middle of a message."""
        line = self._program.line_at(pc)
        return f"{line.file}:{line.number}" if line else f"{pc:#010x}"

    def name(self, address: int) -> str:
        if label := self._program.label_at(address):
            return label
        if address == self._program.entry:
            return "the main program"
        return f"the function at {address:#010x}"
