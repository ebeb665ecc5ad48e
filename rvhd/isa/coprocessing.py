"""The ports by which other makers' cores hand an instruction to a coprocessor."""

from typing import NamedTuple

from rvhd.isa.declaration import Instruction

#: A divider of gates alone needs about as long to settle as an iterative one to run.
_DIVISION_CYCLES = 34


def coprocessor_cycles(instruction: Instruction) -> int:
    """What an instruction takes inside a generated coprocessor."""
    return instruction.latency or (_DIVISION_CYCLES if instruction.cost == "div" else 1)


class CoprocessorPort(NamedTuple):
    """Each gives the instruction word and some registers, and takes a value for rd."""

    name: str
    sources: tuple[str, ...]
    can_trap: bool

    def obstacle(self, instruction: Instruction) -> str | None:
        """Why the port cannot carry it, as a phrase after "it"."""
        effects = instruction.effects
        obstacles = {
            "loads or stores": effects.access,
            "streams vectors": effects.stream,
            "jumps": effects.jump,
            **{f"reads {name}": name not in self.sources for name in effects.reads},
            **{f"sets {name}": name != "rd" for name in effects.writes},
            "reads the pc": any(n.op == "pc" for root in effects.roots() for n in root.walk()),
            "may trap": effects.requirements and not self.can_trap,
        }
        return next((obstacle for obstacle, is_found in obstacles.items() if is_found), None)


PCPI = CoprocessorPort("PCPI", ("rs1", "rs2"), can_trap=True)
#: As CV32E40X has it, which takes no exception from a coprocessor.
CV_X_IF = CoprocessorPort("CV-X-IF", ("rs1", "rs2", "rs3"), can_trap=False)
