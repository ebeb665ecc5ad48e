"""Chooses the regions to translate, hottest first, and groups them into modules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rvhd.simulator.engine.code_map import CodeMap
    from rvhd.simulator.engine.regions import Region

#: Instructions in a module: few at first, so that the hottest code arrives soon.
_FIRST_MODULE_SIZE = 150
_MAX_MODULE_SIZE = 2400
#: A region does not wait in one module for another that is this many times cooler.
_HEAT_RANGE = 16


class HotCode:
    """An address's heat is how often it was interpreted since its last translation arrived."""

    def __init__(self) -> None:
        self.module_size = _FIRST_MODULE_SIZE
        #: Each address's interpreted count when its heat was last zero.
        self._cooled: dict[int, int] = {}
        #: By signature: the addresses of each chosen region, until it is seen to be installed.
        self._awaited: dict[int, list[int]] = {}

    def cool(self, interpreted: Mapping[int, tuple[int, int]]) -> None:
        self._cooled = {pc: count for pc, (count, _) in interpreted.items()}

    def stop_waiting(self, interpreted: Mapping[int, tuple[int, int]]) -> None:
        """Nothing is being compiled, so whatever has not been installed never will be."""
        while self._awaited:
            self._cool(self._awaited.popitem()[1], interpreted)

    def batches(
        self,
        code: CodeMap,
        interpreted: Mapping[int, tuple[int, int]],
        installed: Set[int],
        threshold: int,
    ) -> Iterator[list[Region]]:
        """The regions whose mean heat reaches `threshold`. `installed` holds signatures."""
        for signature, group in list(self._awaited.items()):
            self._cool(group, interpreted)
            if signature in installed:
                del self._awaited[signature]
        heat = {pc: count - self._cooled.get(pc, 0) for pc, (count, _) in interpreted.items()}

        def mean(addresses: list[int]) -> float:
            return sum(heat.get(pc, 0) for pc in addresses) / len(addresses)

        def heat_of(group: list[int]) -> float:
            """A caller goes just before the callees that it inlines, while they are still hot."""
            return max([mean(group), *(mean(callee) * 1.01 for callee in code.inlined_in(group))])

        groups = [(heat_of(group), group) for group in code.groups()]
        groups.sort(key=lambda pair: -pair[0])
        batch: list[Region] = []
        size = 0
        hottest = 0.0
        for mean_heat, group in groups:
            if mean_heat < threshold:
                break
            if batch and (size >= self.module_size or mean_heat * _HEAT_RANGE < hottest):
                yield batch
                batch = []
                size = 0
                self.module_size = min(2 * self.module_size, _MAX_MODULE_SIZE)
            addresses = list(chain(group, *code.inlined_in(group)))
            self._cool(addresses, interpreted)
            region = code.region(group)
            if region.signature not in installed:
                self._awaited[region.signature] = addresses
                if not batch:
                    hottest = mean_heat
                batch.append(region)
                size += sum(len(block.addresses) for block in region.blocks)
        if batch:
            yield batch

    def _cool(self, group: list[int], interpreted: Mapping[int, tuple[int, int]]) -> None:
        self._cooled.update((pc, interpreted[pc][0]) for pc in group if pc in interpreted)
