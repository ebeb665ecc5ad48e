"""The translations that the engine uses, which are kept true to guest memory.

Only the engine's thread changes them, between runs of native code. The compiler reads them too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from rvhd.native import Library
from rvhd.simulator import layout
from rvhd.simulator.engine.counting import Counted
from rvhd.simulator.engine.modules import LinkedModule, Translation
from rvhd.simulator.engine.slots import SlotTable
from rvhd.simulator.layout import Arena
from rvhd.simulator.memory import Memory

if TYPE_CHECKING:
    from rvhd.simulator.calls import CallTracker
    from rvhd.simulator.engine.regions import Profile

_FAILED_CHECKS_TOLERATED = 200


class InstalledCode:
    def __init__(self, arena: Arena, memory: Memory, slots: SlotTable) -> None:
        self._jump_log = arena.view(layout.JUMP_LOG, 8 * layout.JUMP_LOG_SIZE).cast("Q")
        self._memory = memory
        self._slots = slots
        self._modules: list[LinkedModule] = []
        #: For each entry that is open: the module that it leads into.
        self._entered: dict[int, LinkedModule] = {}
        #: Addresses that are never translated: rewritten code, and where the engine must stop.
        self.untranslated: set[int] = set()
        #: Addresses at which Python has started the engine.
        self.starts: set[int] = set()
        self.tracker: CallTracker | None = None
        #: Where calls are tracked: dropped modules, whose rows still hold counts.
        self._dropped: list[LinkedModule] = []

    def add(self, module: LinkedModule) -> None:
        """Send execution into it, unless its guest code has changed."""
        if not all(map(self._is_current, module.translations)):
            return
        self._modules.append(module)
        for translation in module.translations:
            for address, data in translation.code:
                self._memory.watch(address, len(data), layout.WATCH_CODE)
            for pc in translation.needs_slots:
                self._slots.decode(pc)
        self._open_entries(module)

    def improve(self, module: LinkedModule, library: Library) -> None:
        """Change to better code from the same IR."""
        module.libraries.append(library)
        self._redirect_entries(module)

    def is_in_use(self, module: LinkedModule) -> bool:
        return module in list(self._entered.values())

    def signatures(self) -> set[int]:
        return {t.signature for module in list(self._modules) for t in module.translations}

    def drop(self, addresses: list[int]) -> None:
        """Stop using translations of these addresses, now and from here on."""
        for module in list(self._modules):
            stale = [a for a in addresses if any(t.covers(a) for t in module.translations)]
            if stale:
                self.untranslated.update(stale)
                self._slots.harvest.retire_translated(module.counts())
                if self.tracker:
                    self._dropped.append(module)
                self._modules.remove(module)
                for translation in module.translations:
                    for entry in translation.entries:
                        self._slots.set_native(entry, 0)
                        self._entered.pop(entry, None)
                for other in self._modules:
                    self._open_entries(other)

    def indirect_jumps(self) -> set[tuple[int, int]]:
        """The sources and targets that have been seen; a few may be missing."""
        jumps = {divmod(pair, 1 << 32) for pair in self._jump_log.tolist()[1:] if pair}
        return jumps.union(
            *(t.jumps for module in list(self._modules) for t in module.translations)
        )

    def counts(self) -> Iterator[Counted]:
        for module in self._modules:
            yield from module.counts()

    def counts_by_context(self) -> Iterator[tuple[int, Iterable[Counted]]]:
        for module in (*self._modules, *self._dropped):
            yield from module.counts_by_context()

    def add_to_profile(self, profile: Profile) -> None:
        """Counts from running translations are slightly off, which does no harm here."""
        if self.tracker:
            profile.cuts = self.tracker.contexts.tracking.marks
            profile.tracks_calls = True
        for module in list(self._modules):
            for pc, _, count, taken, _ in module.counts():
                before = profile.counts.get(pc, (0, 0))
                profile.counts[pc] = before[0] + max(count, 0), before[1] + max(taken, 0)
            counters = module.counters()
            for translation in module.translations:
                profile.entries.update(translation.entries)
                profile.slow_path_blocks.update(translation.slow_path_blocks)
                for counter, block in translation.failed_checks:
                    if counters[counter] > _FAILED_CHECKS_TOLERATED:
                        profile.slow_path_blocks.add(block)
        for pc in self.untranslated.copy():
            profile.counts.pop(pc, None)

    def _open_entries(self, module: LinkedModule) -> None:
        for translation in module.translations:
            self._entered |= dict.fromkeys(translation.entries, module)
        self._redirect_entries(module)

    def _redirect_entries(self, module: LinkedModule) -> None:
        """Have the entries that are still this module's lead into its latest code."""
        for translation in module.translations:
            function = module.libraries[-1][translation.function]
            for entry in translation.entries:
                if self._entered.get(entry) is module:
                    self._slots.set_native(entry, function)

    def _is_current(self, translation: Translation) -> bool:
        raw, blocks = self._memory.raw, translation.ledger.blocks
        is_same = all(raw[start : start + len(data)] == data for start, data in translation.code)
        return is_same and all(self.untranslated.isdisjoint(addresses) for addresses, *_ in blocks)
