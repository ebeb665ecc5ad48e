"""What a co-simulation found: its totals or its first mismatch, as text and as JSON."""

from dataclasses import dataclass
from typing import Any

from rvhd.costs.calls import Measurement
from rvhd.errors import RvhdError
from rvhd.rtl_model.comparison import Difference
from rvhd.rtl_model.design import AnyDesign
from rvhd.simulator import Outcome
from rvhd.text import counted

JSON_FORMAT = 1


class Mismatch(RvhdError):
    """The first instruction on which simulator and RTL differ. `index` counts from 0, traps too."""

    def __init__(self, message: str, index: int, pc: int, differences: list[Difference]) -> None:
        super().__init__(message)
        self.index = index
        self.pc = pc
        self.differences = differences

    def to_json(self) -> dict[str, Any]:
        differences = [difference._asdict() for difference in self.differences]
        return {"index": self.index, "pc": self.pc, "differences": differences}


@dataclass(frozen=True)
class Comparison:
    """The totals of what was compared: everything, or up to and including the mismatch."""

    design: AnyDesign
    backend: str
    instructions: int
    traps: int
    cycles_simulator: int
    cycles_rtl: int
    outcome: Outcome | None
    mismatch: Mismatch | None
    #: The function whose calls the totals cover, unless they cover the whole run.
    measurement: Measurement | None = None
    #: False where the simulator only estimates this system's cycles, so that they may differ.
    is_exact: bool = True

    @property
    def matches(self) -> bool:
        return self.mismatch is None

    def summary(self) -> str:
        if self.mismatch:
            return str(self.mismatch)
        design, outcome = self.design, self.outcome
        lanes = f", {design.lanes} lanes" if design.has_streams else ", no hypervector unit"
        traps = f" and {counted(self.traps, 'trap')}" if self.traps else ""
        instructions = counted(self.instructions, "instruction")
        cycles = "" if self.is_exact else ", except for their cycles"
        lines = [
            f"The simulator and the RTL agree on {instructions}{traps}{cycles}.",
            f"cycles: simulator {self.cycles_simulator:,}, RTL {self.cycles_rtl:,} "
            f"({design.core} core{lanes}, under {self.backend})",
        ]
        if not self.is_exact and self.cycles_rtl:
            error = self.cycles_simulator / self.cycles_rtl - 1
            lines.append(
                f"This core's wait states are estimated, here with an error of {error:+.2%}."
            )
        if self.measurement:
            lines.append(self.measurement.describe())
        if outcome and outcome.message:
            lines += ["", outcome.message]
        elif outcome and outcome.exit_code:
            lines.append(f"The program exited with status {outcome.exit_code}.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        totals = ("matches", "instructions", "traps", "cycles_simulator", "cycles_rtl", "backend")
        figures: dict[str, Any] = {"format": JSON_FORMAT}
        figures |= {name: getattr(self, name) for name in totals}
        if self.measurement:
            figures["measured"] = self.measurement.to_json()
        return figures | {
            "cycles_are_exact": self.is_exact,
            "core": self.design.core,
            "lanes": self.design.system.lanes,
            "stop": self.outcome.reason if self.outcome else None,
            "exit_code": self.outcome.exit_code if self.outcome else None,
            "mismatch": self.mismatch.to_json() if self.mismatch else None,
        }
