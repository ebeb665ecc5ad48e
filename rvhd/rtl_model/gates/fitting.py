"""Fits a cost table's prices to gate-level energy, by least squares.

No price is below zero, but for a spared fetch and some of the toggle terms of streams.

Logic that is dedicated to a few instructions is fitted to its own cells' energy, so that a
multiplier's noise does not blur an adder's price. The pipeline spreads an instruction over its
neighbours' cycles, so the rest of the core is fitted to sums over runs of instructions.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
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

#: Consecutive instructions in each sum.
_RUN = 10
#: Instructions with the same of these traits share their price for `OWN`.
_OWN_GROUPS: tuple[int, ...] = (Traits.ADDS, Traits.LOADS, Traits.STORES, 0)


def dedicated_component(instruction: Instruction | None, components: Sequence[str]) -> str | None:
    """The component that serves only such instructions, if there is one."""
    if instruction is None:
        return None
    if instruction.effects.stream:
        return HYPERVECTOR
    if instruction.is_user_defined:
        return SHARED
    divider = "divider" if "divider" in components else "multiplier"  # Ibex has one unit for both
    return {"mul": "multiplier", "div": divider}.get(instruction.cost)


class Fit:
    """`energies` has each address's energy: that of its dedicated logic, and the rest.

    Both are without the quietest cycle's. `idle` has that, and the extra for waiting off chip.
    """

    def __init__(
        self, report: Report, energies: Mapping[int, Sequence[float]], idle: Mapping[str, float]
    ) -> None:
        sites = sorted((site for site in report.tally if site[0] in energies), key=lambda s: s[0])
        self._lanes, self._kinds = report.pricing.lanes, [instruction for _, instruction in sites]
        self._timing = report.pricing.timing
        self._events = [report.tally[site] for site in sites]
        self._dedicated, self._rest = np.array([energies[pc] for pc, _ in sites]).T
        self._counts = self._column("count")
        self._activity = np.array([_padded(e.activity, FIRST_STREAM) for e in self._events])
        self._beats = np.array(
            [
                events.lines(kind.effects.stream.widest, self._lanes)
                if kind and kind.effects.stream
                else 0
                for kind, events in zip(self._kinds, self._events, strict=True)
            ]
        )
        self._instructions = [i for i in report.isa if self._counts[self._is(i)].any()]
        self._waiting = [waiting_events(e, report.system.hierarchy) for e in self._events]
        self.events = dict(idle)
        for index, (kind, events) in enumerate(zip(self._kinds, self._events, strict=True)):
            waits = self._timing.cycles_by_cause(kind, events, self._lanes).get(OFF_CHIP, 0)
            if events.stream:
                self._dedicated[index] -= waits * idle["stream_wait"]
            else:
                self._rest[index] -= waits * idle["wait"]
            self._rest[index] -= self._waiting[index]["wait"] * idle["wait"]
        self.rows: dict[str, dict[str, Any]] = {}
        families = defaultdict(list)
        for instruction in filter(toggles.has_dedicated_logic, self._instructions):
            is_alone = instruction.is_user_defined or instruction.mnemonic == "mul"
            families[instruction if is_alone else instruction.cost].append(instruction)
        overheads = self._fit_core([*families.values()])
        for family, overhead in zip(families.values(), overheads, strict=True):
            self._fit_family(family, overhead)
        for instruction in self._instructions:
            if instruction.effects.stream:
                self._fit_stream(instruction)
            if instruction.is_user_defined:
                self.rows[instruction.mnemonic]["declaration"] = declaration_digest(instruction)

    def _is(self, *instructions: Instruction) -> Any:
        return np.array([kind in instructions for kind in self._kinds])

    def _column(self, name: str) -> Floats:
        return np.array([getattr(events, name) for events in self._events], float)

    def _fit_core(self, families: list[list[Instruction]]) -> list[float]:
        """Gives the pJ that each family's glitches cost the core, for each pJ in its own logic."""
        own = [self._dedicated * self._is(*family) for family in families]
        signals = self._activity[:, FIRST_SIGNAL:OWN]
        scalars = (i for i in self._instructions if not i.effects.stream)
        group_of = {i: toggles.traits_of(i) & sum(_OWN_GROUPS) for i in scalars}
        groups = np.array([group_of.get(kind, -1) if kind else -1 for kind in self._kinds])
        by_group = [self._activity[:, OWN] * (groups == group) for group in _OWN_GROUPS]
        counts = [self._counts * self._is(i) for i in self._instructions]
        spared = np.array([sum(events.spared_fetches[:1]) for events in self._events], float)
        extras = {
            "taken": self._column("taken"),
            "load_use": np.array([self._timing.cycles_with("bubble", e) for e in self._events]),
            "crossing": self._column("crossings"),
            "trap": self._column("traps"),
            "latency": self._column("latency"),
            "late_fetch": np.array([waiting["late_fetch"] for waiting in self._waiting]),
            "data_fill": np.array([waiting["data_fill"] for waiting in self._waiting]),
            "spared_fetch": -spared,
            "expanding": spared,
            "off_chip": np.array([events.words(Place.OFF_CHIP) for events in self._events], float),
        }
        columns = np.column_stack(
            [signals, *by_group, *extras.values(), self._beats, *own, *counts, self._rest]
        )
        sums = np.pad(columns, [(_RUN, _RUN - 1), (0, 0)]).cumsum(axis=0)
        runs = sums[_RUN:] - sums[:-_RUN]
        # Dedicated logic's glitches reach the rest, and a single-cycle divider's drown all else.
        dedicated = np.convolve(np.abs(self._dedicated), np.ones(_RUN))
        trust = 1 / (1 + dedicated / runs[:, -1].mean())
        prices = iter(_solve(runs[:, :-1], runs[:, -1], trust=trust).tolist())
        self.signals = dict(zip(SIGNALS, prices, strict=False))
        own_prices = dict(zip(_OWN_GROUPS, prices, strict=False))
        self.events |= zip(extras, prices, strict=False)
        self.events["spared_fetch"] -= self.events.pop("expanding")
        self._core_beat = next(prices)
        overheads = [next(prices) for _ in families]
        toggled = signals @ list(self.signals.values())
        toggled += np.column_stack(by_group) @ list(own_prices.values())
        for instruction, each in zip(self._instructions, prices, strict=True):
            mine = self._is(instruction)
            typical = toggled[mine].sum() / self._counts[mine].sum()
            self.rows[instruction.mnemonic] = {"each": each, "typical": typical}
            if instruction in group_of:
                self.rows[instruction.mnemonic]["own"] = own_prices[group_of[instruction]]
        return overheads

    def _fit_family(self, family: list[Instruction], overhead: float) -> None:
        mine, own = self._is(*family), self._activity[:, FIRST_DEDICATED:]
        counts = (self._counts * self._is(i) for i in family)
        columns = np.column_stack([self._column("latency"), own, *counts])
        solved = _solve(columns[mine], self._dedicated[mine]) * (1 + overhead)
        self.events["latency"] += solved[0]  # only a divider's latency varies
        prices = solved[1:]
        for instruction, each in zip(family, prices[len(DEDICATED) :], strict=True):
            row, mine = self.rows[instruction.mnemonic], self._is(instruction)
            row["each"] += each
            row["typical"] += (own[mine] @ prices[: len(DEDICATED)]).sum() / self._counts[
                mine
            ].sum()
            row["toggles"] = _listed(DEDICATED, prices)

    def _fit_stream(self, instruction: Instruction) -> None:
        mine = self._is(instruction)
        parts = [toggles.stream_part(e.activity, self._lanes) for e in self._events]
        counts = np.array([_padded(part[1:], len(STREAM)) for part in parts])[mine]
        columns = np.column_stack([self._counts[mine], self._beats[mine], counts])
        # Where it multiplies, what one factor's toggles cost, the other's cannot cost again.
        signed = np.isin(STREAM, STREAM if toggles.multiplies(instruction) else SURPLUS)
        both_signs = np.column_stack([columns, -counts * signed])
        trust = np.sqrt(self._beats[mine])  # short streams bear the noise of their neighbours
        solved = _solve(both_signs, self._dedicated[mine], power=1, ridge=0.1, trust=trust)
        positive, negative = np.split(solved, [-len(STREAM)])
        start, beat, *prices = positive - np.pad(negative, (2, 0))
        self.rows[instruction.mnemonic] |= {
            "start": start,
            "beat": beat + self._core_beat,
            "typical_beat": max((counts @ prices).sum(), 0.0) / self._beats[mine].sum(),
            "toggles": _listed(STREAM, prices),
        }


def _listed(names: Sequence[str], prices: Iterable[float]) -> dict[str, float]:
    pairs = zip(names, prices, strict=False)
    return {name: price for name, price in pairs if price or name not in toggles.OPTIONAL}


def _padded(values: Sequence[float], size: int) -> list[float]:
    return [*values, *[0.0] * size][:size]


def _solve(
    columns: Floats,
    energies: Floats,
    power: float = 0.5,
    ridge: float = 0.003,
    trust: Floats | float = 1,
) -> Floats:
    """Noise is taken to grow with that power of the energy. A slight ridge settles ties.

    `trust` scales the weight of each measurement.
    Weights follow the fit so far: taken from the measurements, they would favour the low ones.
    """
    expected = np.ones(len(energies))
    for _ in range(3):
        weights = trust * (np.abs(expected) + expected.mean() / 20 + 1e-9) ** -power
        weighted = columns * weights[:, None]
        scales = np.linalg.norm(weighted, axis=0) + 1e-12
        system = np.vstack([weighted / scales, ridge * np.eye(len(scales))])
        wanted = np.append(energies * weights, 0 * scales)
        prices = nnls(system, wanted, maxiter=100 * len(scales))[0] / scales
        expected = columns @ prices
    return np.asarray(prices)
