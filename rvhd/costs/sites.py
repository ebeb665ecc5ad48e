"""The cost of each site, from the price of the row that it shares and the toggles of its own."""

from __future__ import annotations

from collections import defaultdict
from functools import cache, cached_property
from itertools import compress, count
from math import fsum
from operator import mul
from typing import NamedTuple

from rvhd.costs.pricing import Cost, Pricing
from rvhd.costs.samples import Samples, Sums, estimate, summed_by_site
from rvhd.costs.totals import total_of
from rvhd.isa import Instruction
from rvhd.system.packed_tally import PackedTally
from rvhd.system.tally import Site

#: For each site: the energy of the toggles that were sampled, and how many executions made them.
_Sampled = dict[Site, tuple[float, ...]]


class SiteCosts(NamedTuple):
    #: In order of address, with one entry for each site.
    tally: PackedTally
    #: For each entry. Equal sites share one object.
    costs: list[Cost]


class SitePricing:
    """Prices the sites of a run, or those of a part of it that has samples of its own."""

    def __init__(self, pricing: Pricing, samples: Samples) -> None:
        self._pricing = pricing
        self._samples = samples
        self._toggle_prices = cache(pricing.toggle_prices)
        self._typical_pj = cache(pricing.typical_toggles_pj)
        #: For each row that has been priced without activity, by the identity of its events.
        self._plain: dict[int, tuple[Cost, object]] = {}

    def costs(self, tally: PackedTally) -> SiteCosts:
        tally = with_streams_estimated(tally, self._samples.streams).in_order()
        return SiteCosts(tally, self._costs(tally, self._sampled_entries(tally), self._overall))

    def total(self, tally: PackedTally, own: Samples) -> Cost:
        """Of a part. A site that its own samples lack takes those of the whole run."""
        if overall := self._samples.streams:
            streams = {
                site: own.streams.get(site) or overall[site] for site in tally if site in overall
            }
            tally = with_streams_estimated(tally, streams)
        tally = tally.in_order()
        entries = self._sampled_entries(tally)
        own_sampled = self._sampled(own)
        sampled = {site: own_sampled.get(site) or self._overall[site] for site in entries.values()}
        return total_of(self._costs(tally, entries, sampled))

    def _costs(self, tally: PackedTally, entries: dict[int, Site], sampled: _Sampled) -> list[Cost]:
        """A site that no window met takes the mean of the same instruction elsewhere."""
        alike = defaultdict(list)
        for (_, instruction), sums in sampled.items():
            alike[instruction].append(sums)
        usual = {i: tuple(map(fsum, zip(*rows, strict=True))) for i, rows in alike.items()}
        shared = {n: self._cost(tally, n, usual.get(tally.rows[n][0])) for n in set(tally.numbers)}
        costs = list(map(shared.__getitem__, tally.numbers))
        for index, site in entries.items():
            costs[index] = self._cost(tally, tally.numbers[index], sampled[site])
        return costs

    def _cost(self, tally: PackedTally, number: int, sampled: tuple[float, ...] | None) -> Cost:
        instruction, events = tally.rows[number]
        if id(events) not in self._plain:  # keeping the events keeps their identity from reuse
            self._plain[id(events)] = self._pricing.cost(instruction, events), events
        cost, _ = self._plain[id(events)]
        if not sampled or not instruction:
            return cost
        energy_pj, executions = sampled
        beyond_typical = energy_pj / executions - self._typical_pj(instruction)
        return Cost(*cost[:-1], cost.energy_pj + cost.count * beyond_typical)

    def _sampled_entries(self, tally: PackedTally) -> dict[int, Site]:
        indexes = compress(count(), map(self._sampled_addresses.__contains__, tally.addresses))
        sites = ((n, (tally.addresses[n], tally.rows[tally.numbers[n]][0])) for n in indexes)
        return {index: site for index, site in sites if site in self._overall}

    def _sampled(self, samples: Samples) -> _Sampled:
        """A site's rows are added as integers, so that their number cannot change a rounding."""
        return {
            site: (sum(map(mul, self._toggle_prices(site[1]), sums)), sums[0])
            for site, sums in summed_by_site(samples.scalars()).items()
        }

    @cached_property
    def _overall(self) -> _Sampled:
        return self._sampled(self._samples)

    @cached_property
    def _sampled_addresses(self) -> set[int]:
        return {pc for pc, _ in self._overall}


def with_streams_estimated(tally: PackedTally, samples: Sums) -> PackedTally:
    """The same, but the sites of streams, which are few, have rows of their own with activity."""
    if not samples:
        return tally
    streams = tally.where(lambda instruction, _: _is_stream(instruction)).unpacked()
    estimate(streams, samples)
    result = tally.where(lambda instruction, _: not _is_stream(instruction))
    for site in sorted(streams, key=lambda site: site[0]):
        result.add(site, streams[site])
    return result


def _is_stream(instruction: Instruction | None) -> bool:
    return bool(instruction and instruction.effects.stream)
