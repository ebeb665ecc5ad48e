"""Stores a phase's counts by mnemonic as JSON, and prices them on any core and width of unit."""

from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, NamedTuple

from rvhd.costs.pricing import Pricing
from rvhd.costs.sampling import EnergyLevel, Sampling
from rvhd.costs.waiting import Waiting, waiting_of
from rvhd.experiments.study import Trial
from rvhd.isa.march import march_of, needed_by, widened
from rvhd.simulator import Report
from rvhd.system import NO_UNIT, System
from rvhd.system.core import load_core
from rvhd.system.sram import Footprint
from rvhd.system.tally import Events

Counts = dict[str, Any]
#: The fields of an `Events` as a tuple. `astuple` would deep-copy every count, which is slow.
_as_row = attrgetter(*(field.name for field in fields(Events)))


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
    rows = {mnemonic: _as_row(events) for mnemonic, events in merged.items()}
    return {"footprint": report.pricing.footprint, "events": rows}


def waiting_in(counts: Counts) -> Waiting:
    return waiting_of(Events(*row) for row in counts["events"].values())


@dataclass(frozen=True, eq=False)
class Chip:
    """A system on which counts are priced."""

    system: System
    #: How closely the study has counted toggles.
    energy: EnergyLevel | Sampling

    def __post_init__(self) -> None:
        _ = self.system.table  # refuse an unsuitable cost table before any run

    @property
    def description(self) -> dict[str, Any]:
        """The system as a report describes it, before a run has sized its memories."""
        return Pricing(self.system, Footprint(), self.energy).description

    def pricing(self, counts: Counts) -> Pricing:
        """The prices for these counts, with any standard extension that the kernel has used."""
        system = self.system
        known = widened(system.isa).by_mnemonic
        needed = needed_by(known[name] for name in counts["events"] if name in known)
        if not needed <= march_of(system.isa):
            system = replace(system, isa=widened(system.isa, needed))
        return Pricing(system, Footprint(*counts["footprint"]), self.energy)

    def trial_for(self, trial: Trial, reads_time: bool = False) -> Trial:
        """What must be simulated for this chip. Most chips can share the default one's run."""
        core = self.system.core
        lanes = self.system.unit_bits
        trial = replace(trial, scalar=lanes == NO_UNIT, memory_bytes=self.system.memory_bytes)
        if self.system.hierarchy:  # what it waits for depends on all of its timing
            trial = replace(trial, hierarchy=self.system.hierarchy)
            reads_time = True
        if reads_time:
            trial = replace(trial, lanes=lanes or trial.lanes, off_chip=self.system.timing.off_chip)
        if reads_time or not core.timing.counts_like(load_core(trial.core).timing):
            return replace(trial, core=core.source)
        return trial

    def price(self, counts: Counts) -> Price:
        pricing = self.pricing(counts)
        costs = [
            pricing.cost(pricing.isa.by_mnemonic.get(mnemonic), Events(*row))
            for mnemonic, row in counts["events"].items()
        ]
        return Price(*(sum(getattr(cost, name) for cost in costs) for name in Price._fields))
