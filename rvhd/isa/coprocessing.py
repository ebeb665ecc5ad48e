"""Describes the ports by which other makers' cores hand an instruction to a coprocessor."""

from typing import NamedTuple

from rvhd.isa.declaration import Instruction

#: A combinational divider needs about as many cycles to settle as an iterative one takes.
_DIVISION_CYCLES = 34


def coprocessor_cycles(instruction: Instruction) -> int:
    """What an instruction takes inside a generated coprocessor."""
    return instruction.latency or (_DIVISION_CYCLES if instruction.cost == "div" else 1)


class CoprocessorPort(NamedTuple):
    """A port passes on the instruction word and some registers, and takes a value for rd."""

    name: str
    sources: tuple[str, ...]
    can_trap: bool

    def obstacle(self, instruction: Instruction) -> str | None:
        """Why the port cannot carry an instruction, as a phrase to follow "it", or None."""
        effects = instruction.effects
        obstacles = {
            "loads or stores": effects.access,
            "streams vectors": effects.stream,
            "jumps": effects.jump,
            **{f"reads {name}": name not in self.sources for name in effects.reads},
            **{f"sets {name}": name != "rd" for name in effects.writes},
            "reads the pc": effects.uses("pc"),
            "may trap": effects.requirements and not self.can_trap,
        }
        return next((obstacle for obstacle, is_found in obstacles.items() if is_found), None)


PCPI = CoprocessorPort("PCPI", ("rs1", "rs2"), can_trap=True)
#: This is CV32E40X's version, which takes no exception from a coprocessor.
CV_X_IF = CoprocessorPort("CV-X-IF", ("rs1", "rs2", "rs3"), can_trap=False)
