"""A phase's counts for each mnemonic, as plain JSON, and their price on any core and lane width."""

from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from rvhd.costs.pricing import Pricing
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.learn.settings import Hardware
from rvhd.simulator import CostOptions, Report
from rvhd.system.core import load_core
from rvhd.system.sram import Footprint
from rvhd.system.tally import Events

Counts = dict[str, Any]
#: In place of a lane width: a core without the hypervector unit.
NO_UNIT = 0


class Price(NamedTuple):
    cycles: float
    delay_ns: float
    energy_pj: float

    def each(self, samples: int) -> "Price":
        return Price(*(total / samples for total in self))


def counts_of(report: Report) -> Counts:
    merged: dict[str, Events] = {}
    for (_, instruction), events in sorted(report.tally.items(), key=lambda item: item[0][0]):
        merged.setdefault(instruction.mnemonic if instruction else "", Events()).add(events)
    rows = {mnemonic: astuple(events) for mnemonic, events in merged.items()}
    return {"footprint": report.pricing.footprint, "events": rows}


@dataclass(frozen=True, eq=False)
class Chip:
    """What counts are priced on."""

    core: str = "pipeline"
    lanes: int = 256
    isa: InstructionSet = STANDARD_ISA
    #: Its level of energy is not used here: the study's decides what is counted.
    costs: CostOptions = field(default_factory=CostOptions)

    def __post_init__(self) -> None:
        _ = self.bare.table  # one that does not fit is refused before any run

    @cached_property
    def bare(self) -> Pricing:
        """Before a run has said how much memory it needs."""
        costs = replace(self.costs, unit=False) if self.lanes == NO_UNIT else self.costs
        return Pricing(load_core(self.core), self.lanes or Hardware.lanes, self.isa, costs)

    def pricing(self, counts: Counts) -> Pricing:
        return replace(self.bare, footprint=Footprint(*counts["footprint"]))

    def price(self, counts: Counts) -> Price:
        pricing = self.pricing(counts)
        costs = [
            pricing.cost(self.isa.by_mnemonic.get(mnemonic), Events(*fields))
            for mnemonic, fields in counts["events"].items()
        ]
        return Price(*(sum(getattr(cost, name) for cost in costs) for name in Price._fields))
