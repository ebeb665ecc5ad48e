"""The costs of a run: in total, and by mnemonic, function and source line."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, get_args

from rvhd.costs.breakdowns import (
    Rows,
    costs_by_address,
    rows_by_function,
    rows_by_instruction,
    rows_by_line,
)
from rvhd.costs.calls import Chain, Counts, Measurement
from rvhd.costs.options import CostOptions
from rvhd.costs.pricing import Area, Cost, Energy, Pricing
from rvhd.costs.samples import Samples, estimate
from rvhd.costs.sites import SiteCosts, SitePricing, with_streams_estimated
from rvhd.costs.summary import Breakdown, summarise, summarise_html
from rvhd.costs.totals import total_of
from rvhd.costs.waiting import Waiting, waiting_of
from rvhd.errors import RvhdError
from rvhd.flow import Functions, shape_of
from rvhd.isa import Instruction, InstructionSet
from rvhd.program import Places, Program
from rvhd.system import Lanes, System, load_system
from rvhd.system.core import OWN_CORES, Core
from rvhd.system.packed_tally import PackedTally
from rvhd.system.tally import Events, Tally
from rvhd.system.timing import DEVICE, INTERRUPT, SLEEP

JSON_FORMAT = 1


class Report:
    """Each breakdown sums to the totals, and is ordered by cycles, most first."""

    def __init__(
        self,
        program: Program,
        isa: InstructionSet,
        counts: PackedTally,
        pricing: Pricing,
        samples: Samples | None = None,
        measurement: Measurement | None = None,
        chains: dict[Chain, Counts] | None = None,
    ):
        self.program = program
        self.isa = isa
        self.pricing = pricing
        #: These hold no activity if there are samples, from which it is estimated instead.
        self.counts = counts
        self._samples = samples
        #: It is None if the report covers the whole run.
        self.measurement = measurement
        self._chains = chains
        self._rows: dict[Breakdown, Rows] = {}

    @cached_property
    def tally(self) -> Tally:
        """The events of each site. This makes an object for each, so it is slow for huge runs."""
        tally = self.counts.unpacked()
        if self._samples is not None:
            estimate(tally, self._samples.unpacked())
        return tally

    @cached_property
    def total(self) -> Cost:
        return total_of(self.by_instruction.values())

    @property
    def instructions(self) -> int:
        return self.total.count

    @property
    def cycles(self) -> int:
        return self.total.cycles

    @property
    def delay_ns(self) -> float:
        return self.total.delay_ns

    @property
    def energy_pj(self) -> float:
        return self.total.energy_pj

    @property
    def cpi(self) -> float:
        return self.cycles / self.instructions if self.instructions else 0.0

    @property
    def edp(self) -> float:
        """The energy-delay product, in joule seconds."""
        return self.energy_pj * self.delay_ns * 1e-21

    @cached_property
    def energy_split(self) -> Energy:
        parts = sorted(self.pricing.energy(*pair) for pair in self.events_by_instruction.items())
        return Energy(*map(sum, zip(*parts, strict=True)))

    @cached_property
    def memory_split(self) -> dict[str, float]:
        """The energy of on-chip memory, in pJ, for `fetch` and for `data`."""
        fetch = sum(sorted(map(self.pricing.fetch_energy, self.events_by_instruction.values())))
        data = self.energy_split.memory - fetch
        return {"fetch": fetch, "data": data if data > fetch * 1e-12 else 0.0}

    @property
    def waiting(self) -> Waiting:
        """Misses, and the cycles lost to them and to wait states."""
        return waiting_of(self.events_by_instruction.values())

    def waiting_by(self, kind: Breakdown) -> dict[str, Waiting]:
        """The waits under each key of `by_instruction`, `by_function` or `by_line`."""
        rows = self.rows(kind)
        return dict(zip(rows.names, rows.waiting or repeat(Waiting()), strict=False))

    @property
    def interrupts(self) -> int:
        return sum(events.interrupts for events in self.events_by_instruction.values())

    @property
    def device_cycles(self) -> dict[str, int]:
        """The cycles spent asleep, on entering interrupts, and waiting for a device."""
        groups = self.events_by_instruction.values()
        return {
            SLEEP: sum(events.sleep for events in groups),
            INTERRUPT: self.pricing.cycles(None, Events(traps=1, interrupts=1)) * self.interrupts,
            DEVICE: sum(events.device_wait for events in groups),
        }

    @property
    def system(self) -> System:
        """What was priced. `description` gives the memories and the clock that it left open."""
        return self.pricing.system

    @property
    def area(self) -> Area:
        return self.pricing.area

    @property
    def description(self) -> dict[str, object]:
        """What was priced. `estimated` names the instructions run that the cost table lacks."""
        lacking = [i for i in self.events_by_instruction if i and not self.pricing.is_measured(i)]
        estimated_for = self.pricing.estimated_for
        if self.system.core.rtl not in OWN_CORES and self._has_met_interrupts:
            estimated_for.append("interrupts")
        return self.pricing.description | {
            "cycles_are_exact": not estimated_for,
            "cycles_estimated_for": estimated_for,
            "estimated": sorted(i.mnemonic for i in lacking),
            "custom": self.pricing.system.core.architecture.custom,
            "own_instructions": sorted(
                i.mnemonic for i in self.events_by_instruction if i and i.is_user_defined
            ),
            "stated": sorted(i.mnemonic for i in lacking if set(i.stated) != {None}),
        }

    @property
    def _has_met_interrupts(self) -> bool:
        return bool(self.interrupts) or any(
            i and shape_of(i).sleeps for i in self.events_by_instruction
        )

    def require_calls(self, ending: str = "") -> None:
        """Refuse the figures of a function that was never called. `ending` may say why."""
        if self.measurement and not self.measurement.calls:
            message = f"{self.program.name}: {self.measurement.describe()}\n{ending}"
            raise RvhdError(message.rstrip())

    def repriced(
        self,
        system: System | str | Path | None = None,
        *,
        timing: Core | str | Path | None = None,
        lanes: Lanes | None = None,
        isa: InstructionSet | None = None,
        options: CostOptions | None = None,
    ) -> Report:
        """The same run on another system, or on its own with another core, unit or options."""
        old = self.pricing
        new = load_system(system or old.system, core=timing, lanes=lanes, isa=isa)
        new = options.applied_to(new) if options else new
        if not new.core.timing.counts_like(old.timing):
            raise RvhdError(f"{new.core.name} has other kinds of stall; run the program on it")
        groups = self.events_by_instruction.values()
        uses_devices = any(e.device_accesses or e.interrupts or e.sleep for e in groups)
        timing_then = replace(old.timing, is_interruptible=new.timing.is_interruptible)
        if uses_devices and (new.timing, new.unit_bits) != (timing_then, old.lanes):
            raise RvhdError("with devices, a run depends on its timing; run the program on it")
        if (old.system.hierarchy or new.hierarchy) and not self._waits_alike(new):
            raise RvhdError(
                "wait states and caches make a run depend on its core, lanes and memories; "
                "run the program on that system"
            )
        if new.memory_bytes != old.system.memory_bytes and (
            old.footprint.spilled or 0 < (new.memory_bytes or 0) < old.footprint.data
        ):
            raise RvhdError("with that memory, other data is off chip; run the program on it")
        if old.isa.compressed:
            new = new.with_compressed()
        new = new.running(filter(None, self.events_by_instruction))
        pricing = Pricing(new, old.footprint, old.energy_level)
        report = Report(self.program, pricing.isa, self.counts, pricing, self._samples)
        report.measurement = self.measurement
        report._chains = self._chains
        report.events_by_instruction = self.events_by_instruction
        return report

    @cached_property
    def by_instruction(self) -> dict[str, Cost]:
        return self.rows("instruction").costs_by_name()

    @cached_property
    def by_function(self) -> dict[str, Cost]:
        """What each function's own instructions cost, without those that it calls."""
        return self.rows("function").costs_by_name()

    @cached_property
    def functions(self) -> Functions:
        if part := self.measurement:
            return Functions(self.program, self.isa, part.executed.jumps(), [part.address])
        return Functions(self.program, self.isa, self.counts.jumps())

    @cached_property
    def by_chain(self) -> dict[Chain, Cost] | None:
        """What the last function of each chain of calls cost there. See `Machine.profile_calls`."""
        if self._chains is None:
            return None
        costs = {chain: self._site_pricing.total(*part) for chain, part in self._chains.items()}
        # Each chain has samples of its own, so the estimates need not quite sum to the whole's.
        scale = self.energy_pj / (total_of(costs.values()).energy_pj or 1)
        return {c: cost._replace(energy_pj=cost.energy_pj * scale) for c, cost in costs.items()}

    @cached_property
    def by_address(self) -> dict[int, Cost]:
        return costs_by_address(self.sites)

    @cached_property
    def by_line(self) -> dict[str, Cost]:
        """Keyed by `file:line`, or by the address where no line is known."""
        return self.rows("line").costs_by_name()

    @cached_property
    def sites(self) -> SiteCosts:
        """Every site that has counted, in order of address, and its cost."""
        return self._site_pricing.costs(self.counts)

    @cached_property
    def site_lines(self) -> Places:
        """The source line of each of `sites`."""
        return self.program.lines.places_of(self.sites.tally.addresses)

    def rows(self, kind: Breakdown) -> Rows:
        """A breakdown as columns, which take less room than a mapping does."""
        if kind not in self._rows:
            has_waits = bool(self.system.hierarchy)
            if kind == "line":
                self._rows[kind] = rows_by_line(self.sites, self.site_lines, has_waits)
            elif kind == "function":
                self._rows[kind] = rows_by_function(self.sites, self.functions, has_waits)
            else:
                self._rows[kind] = rows_by_instruction(
                    self.events_by_instruction, self.pricing, has_waits
                )
        return self._rows[kind]

    def __sub__(self, earlier: Report) -> Report:
        """What was run since an earlier report of the same machine."""
        if self._samples is None or earlier._samples is None:
            tally = _combined(self.tally, earlier.tally, -1)
            samples = None
        else:  # estimates of the whole are too coarse to subtract; the phase's own samples serve
            tally = _combined(self.counts.unpacked(), earlier.counts.unpacked(), -1)
            samples = self._samples.since(earlier._samples)
        report = Report(self.program, self.isa, tally, self.pricing, samples, self.measurement)
        if self.measurement and earlier.measurement:
            calls = self.measurement.calls - earlier.measurement.calls
            report.measurement = self.measurement._replace(calls=calls)
        if self._chains is not None and earlier._chains is not None:
            report._chains = self._chains | {
                chain: _since(before, self._chains[chain])
                for chain, before in earlier._chains.items()
            }
        return report

    def __add__(self, other: Report) -> Report:
        larger = max(
            self.pricing, other.pricing, key=lambda pricing: (pricing.lanes, pricing.footprint.data)
        )
        report = Report(self.program, self.isa, _combined(self.tally, other.tally, 1), larger)
        if self.measurement and other.measurement:
            calls = self.measurement.calls + other.measurement.calls
            report.measurement = other.measurement._replace(calls=calls)
        return report

    def to_json(self) -> dict[str, Any]:
        breakdowns = {f"by_{kind}": self.rows(kind).to_json() for kind in get_args(Breakdown)}
        return self.totals_to_json() | breakdowns

    def totals_to_json(self) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            **self.description,
            **({"measured": self.measurement.to_json()} if self.measurement else {}),
            "instructions": self.instructions,
            "cycles": self.cycles,
            "interrupts": self.interrupts,
            "device_cycles": self.device_cycles,
            "delay_ns": self.delay_ns,
            "energy_pj": self.energy_pj,
            "energy_split_pj": self.energy_split._asdict(),
            "memory_split_pj": self.memory_split,
            "area_mm2": self.area._asdict(),
            "cpi": self.cpi,
            "edp_js": self.edp,
            "waiting": self.waiting._asdict(),
        }

    def _waits_alike(self, other: System) -> bool:
        has_streams = any(events.stream for events in self.events_by_instruction.values())
        is_as_wide = other.unit_bits == self.pricing.lanes or not has_streams
        return other.timing == self.pricing.timing and is_as_wide

    def __repr__(self) -> str:
        return summarise(self)

    def _repr_html_(self) -> str:
        return summarise_html(self)

    @cached_property
    def events_by_instruction(self) -> dict[Instruction | None, Events]:
        """Prices are linear in counts, so the totals need each instruction priced only once."""
        if self._samples is None:
            return self.counts.by_instruction()
        totals = with_streams_estimated(self.counts, self._samples.streams).by_instruction()
        for instruction, activity in self._samples.activities(self.counts).items():
            if instruction in totals:
                totals[instruction].activity = activity
        return totals

    @cached_property
    def _site_pricing(self) -> SitePricing:
        return SitePricing(self.pricing, self._samples or Samples())


def _combined(first: Tally, second: Tally, times: int) -> PackedTally:
    """`first` plus `times` `second`. Events that need no change are shared, and not copied."""
    tally = dict(first)
    for site, events in second.items():
        known = tally.get(site)
        if known is None and times == 1:
            tally[site] = events
        elif known == events and times == -1:
            del tally[site]
        else:
            tally[site] = total = Events()
            total.add(known or Events())
            total.add(events, times)
    return PackedTally.of({site: each for site, each in tally.items() if _has_happened(each)})


def _has_happened(events: Events) -> bool:
    """An instruction that an interrupt displaced has waited for its fetch without running."""
    return bool(events.count + events.traps or any(events.waits))


def _since(earlier: Counts, later: Counts) -> Counts:
    tally = _combined(later.tally.unpacked(), earlier.tally.unpacked(), -1)
    return Counts(tally, later.samples.since(earlier.samples))
