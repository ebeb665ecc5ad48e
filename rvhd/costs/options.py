"""`CostOptions`: several fields of a `System` and the level of energy, as one argument."""

from dataclasses import dataclass, replace
from pathlib import Path

from rvhd.costs.sampling import EnergyLevel, Sampling
from rvhd.system import NO_UNIT, System, load_system
from rvhd.system.cost_table import CostTable


@dataclass(frozen=True)
class CostOptions:
    """An option that is None keeps the system's own value."""

    energy: EnergyLevel | Sampling = "sampled"
    clock_mhz: float | None = None
    memory_bytes: int | None = None
    table: str | Path | CostTable | None = None
    #: Whether the chip has the hypervector unit, whatever the program needs.
    unit: bool = True

    def applied_to(self, system: System) -> System:
        system = load_system(
            system, clock_mhz=self.clock_mhz, memory_bytes=self.memory_bytes, cost_table=self.table
        )
        lanes = system.unit_bits if self.unit else NO_UNIT
        return replace(system, lanes=lanes)
