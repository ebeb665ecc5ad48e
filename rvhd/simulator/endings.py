"""How a run that went well came to its end."""

from typing import Literal, NamedTuple

from rvhd.flow import Code, Functions
from rvhd.isa import Instruction
from rvhd.program import Program
from rvhd.text import printable

EndingKind = Literal["exit call", "return", "end of code", "halt"]


class Ending(NamedTuple):
    kind: EndingKind
    #: The function that ran off the end of the code.
    function: str = ""

    def __str__(self) -> str:
        if self.kind == "end of code":
            return f"running off the end of {self.function}"
        phrases = {"return": "a return from the entry point", "halt": "a jump to itself"}
        return phrases.get(self.kind, "an exit call")


def function_at_end(
    program: Program, code: Code, executed: list[tuple[int, Instruction | None]], end: int, ra: int
) -> str:
    """The one that was called last, or else the entry, if what has run of it leads to `end`."""
    ran = {pc for pc, _ in executed}
    call = code.call_before(ra)
    for start in (code.callee(ra - call.size) if call else None, program.entry):
        if start is not None and end in code.reachable(start, lambda pc: pc not in ran):
            return program.label_at(start) or "the program"
    return Functions(program, code.isa, executed).name_at(max(end - 1, 0))


def run_to_json(program: Program, ending: Ending | None) -> dict[str, object]:
    how = ending._asdict() if ending else None
    return {"dialect": program.dialect.name, "entry": program.entry, "ending": how}


def describe_run(program: Program, ending: Ending | None) -> str:
    """One line for a report."""
    dialect = ", ".join(filter(None, (f"{program.dialect.name} dialect", program.dialect_reason)))
    entry = program.label_at(program.entry)
    if not entry or "+" in entry:
        line = None if program.elf else program.line_at(program.entry)
        entry = f"{line.file}:{line.number}" if line else f"{program.entry:#010x}"
    return printable(f"{dialect}; entered at {entry}" + (f"; ended by {ending}" if ending else ""))
