"""Fits a cost table's prices to gate-level energy, by least squares.

No price is negative, except that of a spared fetch and some of the toggle terms of streams.

Logic that is dedicated to a few instructions is fitted to its own cells' energy, so that a
multiplier's noise does not blur an adder's price. The pipeline spreads an instruction over its
neighbours' cycles, so the rest of the core is fitted to sums over runs of instructions.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from rvhd.costs.slow_memories import waiting_events
from rvhd.isa import Instruction
from rvhd.rtl_model.gates.lookup_tables import Floats
from rvhd.rtl_model.gates.netlist import HYPERVECTOR
from rvhd.rtl_model.modules.generated.units import SHARED
from rvhd.simulator import Report
from rvhd.system import toggles
from rvhd.system.cost_table import declaration_digest
from rvhd.system.tally import Place
from rvhd.system.timing import OFF_CHIP
from rvhd.system.toggles import (
    DEDICATED,
    FIRST_DEDICATED,
    FIRST_SIGNAL,
    FIRST_STREAM,
    OWN,
    SIGNALS,
    STREAM,
    SURPLUS,
    Traits,
)

#: The number of consecutive instructions in each sum.
_RUN = 10
#: Instructions share their price for `OWN` if they add, load, store, or do none of these.
_OWN_GROUPS: tuple[int, ...] = (Traits.ADDS, Traits.LOADS, Traits.STORES, 0)


def dedicated_component(instruction: Instruction, components: Sequence[str]) -> str | None:
    """The component that serves only such instructions, if there is one."""
    if instruction.effects.stream:
        return HYPERVECTOR
    if instruction.is_user_defined:
        return SHARED
    divider = "divider" if "divider" in components else "multiplier"  # Ibex has one unit for both
    return {"mul": "multiplier", "div": divider}.get(instruction.cost)


class Measurements(NamedTuple):
    """What a run of microbenchmarks counted, and what the gates took for it."""

    report: Report
    #: By address, in pJ above the quietest cycle: that of its dedicated logic, and the rest.
    energies: Mapping[int, Sequence[float]]
    #: The quietest cycle of the core and of the unit, and the extra for waiting off chip.
    idle: Mapping[str, float]
    #: For each taken jump, the words that the gates fetched beyond what the core's rules count.
    wasted_fetches: float


class Fit:
    """The fitted prices are in `events`, `signals` and `rows`, named as in a cost table.

    Every array here has a row for each site, which is an instruction at an address.
    """

    def __init__(self, measurements: Measurements) -> None:
        report, energies = measurements.report, measurements.energies
        sites = sorted((site for site in report.tally if site[0] in energies), key=lambda s: s[0])
        self._lanes = report.pricing.lanes
        self._timing = report.pricing.timing
        self._site_instructions = [instruction for _, instruction in sites]
        self._site_events = [report.tally[site] for site in sites]
        self._waiting = [waiting_events(e, report.system.hierarchy) for e in self._site_events]
        self._counts = self._column("count")
        self._activity = np.array([_padded(e.activity, FIRST_STREAM) for e in self._site_events])
        self._beats = np.zeros(len(sites), int)
        for index, (_, instruction) in enumerate(sites):
            if instruction and (stream := instruction.effects.stream):
                self._beats[index] = self._site_events[index].lines(stream.widest, self._lanes)
        self._dedicated_pj, self._core_pj = np.array([energies[pc] for pc, _ in sites]).T
        self._subtract_waits(measurements.idle)
        self._instructions = [i for i in report.isa if self._counts[self._sites_of(i)].any()]

        self.events = dict(measurements.idle)
        self.signals: dict[str, float] = {}
        self.rows: dict[str, dict[str, Any]] = {}
        families = _families(self._instructions)
        core_beat, overheads = self._fit_core(families)
        for family, overhead in zip(families, overheads, strict=True):
            self._fit_family(family, overhead)
        for instruction in self._instructions:
            if instruction.effects.stream:
                self._fit_stream(instruction, core_beat)
            if instruction.is_user_defined:
                self.rows[instruction.mnemonic]["declaration"] = declaration_digest(instruction)

    def _subtract_waits(self, idle: Mapping[str, float]) -> None:
        """A cycle of waiting was measured directly, so it is left out of the fit."""
        sites = zip(self._site_instructions, self._site_events, strict=True)
        for index, (instruction, events) in enumerate(sites):
            waits = self._timing.cycles_by_cause(instruction, events, self._lanes).get(OFF_CHIP, 0)
            if events.stream:
                self._dedicated_pj[index] -= waits * idle["stream_wait"]
            else:
                self._core_pj[index] -= waits * idle["wait"]
            self._core_pj[index] -= self._waiting[index]["wait"] * idle["wait"]

    def _sites_of(self, *instructions: Instruction) -> NDArray[np.bool_]:
        return np.array([each in instructions for each in self._site_instructions])

    def _column(self, name: str) -> Floats:
        return np.array([getattr(events, name) for events in self._site_events], float)

    def _event_columns(self) -> dict[str, Floats]:
        sites = self._site_events
        spared = np.array([sum(events.spared_fetches[:1]) for events in sites], float)
        return {
            "taken": self._column("taken"),
            "load_use": np.array([self._timing.cycles_with("bubble", events) for events in sites]),
            "crossing": self._column("crossings"),
            "trap": self._column("traps"),
            "latency": self._column("latency"),
            "late_fetch": np.array([waiting["late_fetch"] for waiting in self._waiting]),
            "data_fill": np.array([waiting["data_fill"] for waiting in self._waiting]),
            # The solver finds no negative price, so a price of either sign takes two columns.
            "spared_fetch": -spared,
            "expanding": spared,
            "off_chip": np.array([events.words(Place.OFF_CHIP) for events in sites], float),
        }

    def _fit_core(self, families: list[list[Instruction]]) -> tuple[float, list[float]]:
        """Fit all but the dedicated logic.

        Returns what the core takes in a beat of a stream, and each family's overhead: the pJ that
        its glitches cost the core, for each pJ in its own logic.
        """
        scalars = (i for i in self._instructions if not i.effects.stream)
        group_of = {i: toggles.traits_of(i) & sum(_OWN_GROUPS) for i in scalars}
        groups = np.array([group_of.get(i, -1) if i else -1 for i in self._site_instructions])
        signals = self._activity[:, FIRST_SIGNAL:OWN]
        by_group = [self._activity[:, OWN] * (groups == group) for group in _OWN_GROUPS]
        events = self._event_columns()
        by_family = [self._dedicated_pj * self._sites_of(*family) for family in families]
        counts = [self._counts * self._sites_of(i) for i in self._instructions]
        columns = np.column_stack(
            [signals, *by_group, *events.values(), self._beats, *by_family, *counts, self._core_pj]
        )
        sums = np.pad(columns, [(_RUN, _RUN - 1), (0, 0)]).cumsum(axis=0)
        runs = sums[_RUN:] - sums[:-_RUN]
        # Runs with much dedicated energy weigh less, because its glitches are noise in the core.
        dedicated = np.convolve(np.abs(self._dedicated_pj), np.ones(_RUN))
        trust = 1 / (1 + dedicated / runs[:, -1].mean())

        # The prices come in the order of the columns.
        prices = iter(_solve(runs[:, :-1], runs[:, -1], trust=trust).tolist())
        self.signals = {name: next(prices) for name in SIGNALS}
        own_prices = {group: next(prices) for group in _OWN_GROUPS}
        self.events |= {name: next(prices) for name in events}
        self.events["spared_fetch"] -= self.events.pop("expanding")
        core_beat = next(prices)
        overheads = [next(prices) for _ in families]
        toggled = signals @ list(self.signals.values())
        toggled += np.column_stack(by_group) @ list(own_prices.values())
        for instruction, each in zip(self._instructions, prices, strict=True):
            sites = self._sites_of(instruction)
            typical = toggled[sites].sum() / self._counts[sites].sum()
            self.rows[instruction.mnemonic] = {"each": each, "typical": typical}
            if instruction in group_of:
                self.rows[instruction.mnemonic]["own"] = own_prices[group_of[instruction]]
        return core_beat, overheads

    def _fit_family(self, family: list[Instruction], overhead: float) -> None:
        activity = self._activity[:, FIRST_DEDICATED:]
        counts = (self._counts * self._sites_of(i) for i in family)
        columns = np.column_stack([self._column("latency"), activity, *counts])
        sites = self._sites_of(*family)
        prices = _solve(columns[sites], self._dedicated_pj[sites]) * (1 + overhead)
        (latency,), toggle_prices, fixed_prices = np.split(prices, [1, 1 + len(DEDICATED)])
        self.events["latency"] += latency  # only a divider's latency varies
        for instruction, each in zip(family, fixed_prices, strict=True):
            row, sites = self.rows[instruction.mnemonic], self._sites_of(instruction)
            row["each"] += each
            row["typical"] += (activity[sites] @ toggle_prices).sum() / self._counts[sites].sum()
            row["toggles"] = _named(DEDICATED, toggle_prices)

    def _fit_stream(self, instruction: Instruction, core_beat: float) -> None:
        sites = self._sites_of(instruction)
        parts = [toggles.stream_part(e.activity, self._lanes) for e in self._site_events]
        activity = np.array([_padded(part[1:], len(STREAM)) for part in parts])[sites]
        beats = self._beats[sites]
        # In a product, the two factors' toggles overlap in cost, so any term may be negative.
        may_be_negative = np.isin(STREAM, STREAM if toggles.multiplies(instruction) else SURPLUS)
        negated = -activity * may_be_negative
        columns = np.column_stack([self._counts[sites], beats, activity, negated])
        trust = np.sqrt(beats)  # a short stream is blurred by its neighbours
        solved = _solve(columns, self._dedicated_pj[sites], power=1, ridge=0.1, trust=trust)
        (start, beat), positive, negative = np.split(solved, [2, 2 + len(STREAM)])
        prices = positive - negative
        self.rows[instruction.mnemonic] |= {
            "start": start,
            "beat": beat + core_beat,
            "typical_beat": max((activity @ prices).sum(), 0.0) / beats.sum(),
            "toggles": _named(STREAM, prices),
        }


def _families(instructions: Iterable[Instruction]) -> list[list[Instruction]]:
    """The instructions with dedicated logic, in groups that share the prices of their toggles."""
    families = defaultdict(list)
    for instruction in filter(toggles.has_dedicated_logic, instructions):
        is_alone = instruction.is_user_defined or instruction.mnemonic == "mul"
        families[instruction if is_alone else instruction.cost].append(instruction)
    return list(families.values())


def _named(names: Sequence[str], prices: Iterable[float]) -> dict[str, float]:
    """The prices by name, without optional ones that are zero."""
    pairs = zip(names, prices, strict=True)
    return {name: price for name, price in pairs if price or name not in toggles.OPTIONAL}


def _padded(values: Sequence[float], size: int) -> list[float]:
    """The first `size` values, filled up with zeros."""
    return [*values, *[0.0] * size][:size]


def _solve(
    columns: Floats,
    energies: Floats,
    power: float = 0.5,
    ridge: float = 0.003,
    trust: Floats | float = 1,
) -> Floats:
    """Weighted non-negative least squares. A slight ridge settles ties between columns.

    Noise is taken to grow with that `power` of the energy, and `trust` scales each row's weight.
    The weights follow the fit so far. Taken from the measurements, they would favour the low ones.
    """
    expected = np.ones(len(energies))
    for _ in range(3):
        weights = trust * (np.abs(expected) + expected.mean() / 20 + 1e-9) ** -power
        weighted = columns * weights[:, None]
        scales = np.linalg.norm(weighted, axis=0) + 1e-12
        system = np.vstack([weighted / scales, ridge * np.eye(len(scales))])
        wanted = np.append(energies * weights, np.zeros_like(scales))
        prices = nnls(system, wanted, maxiter=100 * len(scales))[0] / scales
        expected = columns @ prices
    return np.asarray(prices)
