"""Decides what to translate and when.

While the interpreter runs, a second thread reads its counters and compiles the hottest regions. The
engine installs them between runs of native code, once it has seen that the words are unchanged.
As long as the engine is mostly interpreting, it has little to lose by stopping, so it writes the
next module's IR itself while LLVM compiles the one before.

All but the smallest modules are compiled twice from the same IR: quickly at first, and properly
once nothing hotter waits. The cache holds whichever is the latest, so a later run finishes the job.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from rvhd import cache
from rvhd.isa import InstructionSet
from rvhd.native import Library, Lookahead, compile_in_background, is_stopping
from rvhd.simulator import layout
from rvhd.simulator.engine.hot_code import HotCode
from rvhd.simulator.engine.installed import InstalledCode
from rvhd.simulator.engine.modules import LinkedModule, Module, draft_module, link
from rvhd.simulator.engine.slots import SlotTable
from rvhd.simulator.layout import Arena
from rvhd.simulator.memory import Memory
from rvhd.system.timing import Timing

if TYPE_CHECKING:
    from rvhd.simulator.calls import CallTracker

#: Interpreted instructions between looks at the profile; it doubles while they find nothing.
FIRST_LOOK = 2_000_000
#: A region is worth translating once its instructions were interpreted this often on average.
_HOT = 2000
#: The same, while the engine is mostly interpreting. Fewer runs would leave rare paths unseen.
_WARM = 250
#: A look takes time for each decoded instruction, so it waits for so many interpreted ones.
_PATIENCE = 300
#: A look adds little to the cost of a module, unless the code is this many times as large.
_CHEAP_LOOK = 8
#: About how many translated instructions run in the time of an interpreted one.
_SPEED_UP = 5
#: Decoding more instructions than this takes longer than a look in the cache.
_LARGE_PROGRAM = 1000
#: Less IR than this, in characters, compiles so soon that quick code would gain nothing.
_QUICK_SIZE = 30_000
#: With `--engine translator`, new code waits until it is one part in so many of all new code.
_NEWS_SHARE = 8


class _Arrival(NamedTuple):
    """A module that is ready to install, with its key in the cache."""

    key: str
    module: Module
    linked: LinkedModule


class _Improvement(NamedTuple):
    """Better code for a module that has been installed."""

    linked: LinkedModule
    library: Library


class Tiering:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        slots: SlotTable,
        isa: InstructionSet,
        timing: Timing,
        cache_prefix: str,
    ) -> None:
        self._control = arena.control
        self._memory = memory
        self._slots = slots
        self._isa = isa
        self._timing = timing
        self._cache_prefix = cache_prefix
        self.installed = InstalledCode(arena, memory, slots)
        self._finished: deque[_Arrival | _Improvement | BaseException] = deque()
        #: The installed modules that have only quick code.
        self._quick: deque[_Arrival] = deque()
        self._unsaved: deque[tuple[str, Module]] = deque()
        #: The engine has asked for a look, and the worker has yet to take it.
        self._is_look_due = False
        self._worker: threading.Thread | None = None
        #: The modules that the worker has still to compile.
        self._drafts: Lookahead[Module] | None = None
        self._cache_was_read = False
        #: How often `translate_new_code` has been asked, and had been when it last translated.
        self._news = self._news_translated = 0
        self._last_look = 0
        self._interval = FIRST_LOOK
        self._hot_code = HotCode()
        self._is_mostly_interpreting = True
        #: The interpreted and the translated instructions when that was last judged.
        self._judged_at = 0, 0
        #: The interpreted instructions when a translation last arrived.
        self.last_arrival = 0

    def track_calls(self, tracker: CallTracker, cache_prefix: str) -> None:
        self.installed.tracker = tracker
        self._cache_prefix = cache_prefix

    def poll(self) -> None:
        """Install what is ready, and start the compiler if the interpreter has been busy."""
        translated = self._control.translated
        interpreted = self._control.instructions - translated
        if self._finished:
            self._install_finished()
            self.last_arrival = interpreted
            self._judged_at = interpreted, translated
        elif interpreted - self._judged_at[0] >= layout.INTERPRETER_FUEL // 2:
            slow, fast = interpreted - self._judged_at[0], translated - self._judged_at[1]
            self._is_mostly_interpreting = slow * _SPEED_UP > fast
            self._judged_at = interpreted, translated
            if self._is_mostly_interpreting and (drafts := self._drafts):
                drafts.prepare()
                self._save()
        code_size = len(self._slots.decoded)
        if not self._cache_was_read and (code_size > _LARGE_PROGRAM or interpreted >= FIRST_LOOK):
            self._cache_was_read = True
            if self._install_cached():
                self._last_look = interpreted
        is_due = interpreted >= self._last_look + max(self._interval, _PATIENCE * code_size)
        if is_due and not (self._drafts or self._finished):
            self._last_look = interpreted
            self._is_look_due = True
        if (self._is_look_due or self._quick) and not (self._worker and self._worker.is_alive()):
            self._worker = compile_in_background(self._work)

    def translate_new_code(self) -> None:
        """Translate newly reached code, but ever less often, since whole regions are recompiled."""
        self._news += 1
        spacing = max(self._news // _NEWS_SHARE, 1)
        if self._news >= self._news_translated + spacing:
            self._news_translated = self._news
            self.translate_everything()

    def translate_everything(self) -> None:
        """Translate all decoded code now, hot or not."""
        for draft in self._look(self._slots.profile(), threshold=0):
            self.installed.add(LinkedModule(draft.compiled(), self.installed.tracker))

    def _install_finished(self) -> None:
        while self._finished:
            result = self._finished.popleft()
            if isinstance(result, BaseException):
                raise result
            if isinstance(result, _Arrival):
                self._receive(result)
            else:
                self.installed.improve(*result)

    def _receive(self, arrival: _Arrival) -> None:
        self.installed.add(arrival.linked)
        if arrival.module.ir:
            self._quick.append(arrival)

    def _install_cached(self) -> bool:
        """Gives whether there were any modules. Damaged and superseded ones are deleted."""
        modules: list[tuple[str, Module]] = []
        superseded: set[int] = set()
        for key in reversed(cache.keys(self._cache_prefix)):
            data = cache.load(key)
            module = Module.from_bytes(data) if data else None
            if module and not module.entries() <= superseded:
                superseded |= module.entries()
                modules.append((key, module))
            else:
                cache.remove(key)
        for key, module in reversed(modules):
            self._receive(_Arrival(key, module, LinkedModule(module, self.installed.tracker)))
        if modules:
            self._hot_code.cool(self._slots.profile())
        return bool(modules)

    def _work(self) -> None:
        try:
            while not is_stopping() and (self._is_look_due or self._quick):
                if self._is_look_due:
                    self._translate_hot_code()
                else:
                    self._improve(self._quick.popleft())
        except BaseException as error:  # a fault in rvhd: let the engine's thread raise it
            self._finished.append(error)
        finally:
            self._drafts = None

    def _translate_hot_code(self) -> None:
        self._interval *= 2
        self._drafts = Lookahead(self._hot_drafts())
        self._is_look_due = False
        for draft in self._drafts:
            if is_stopping():
                break
            module = draft.compiled_quickly() if len(draft.ir) > _QUICK_SIZE else draft.compiled()
            key = f"{self._cache_prefix}-{time.time_ns():016x}"
            self._interval = FIRST_LOOK
            self._deliver(_Arrival(key, module, LinkedModule(module, self.installed.tracker)))
            self._unsaved.append((key, module))
            if not self._drafts.is_prepared():  # or else LLVM goes on, and the engine saves it
                self._save()
        self._drafts = None
        self._save()

    def _improve(self, arrival: _Arrival) -> None:
        if self.installed.is_in_use(arrival.linked):
            module = arrival.module.compiled()
            self._deliver(_Improvement(arrival.linked, link(module)))
            cache.save(arrival.key, module.to_bytes())

    def _save(self) -> None:
        with suppress(IndexError):  # both threads take from the queue
            while True:
                key, module = self._unsaved.popleft()
                cache.save(key, module.to_bytes())

    def _deliver(self, result: _Arrival | _Improvement) -> None:
        self._finished.append(result)
        self._control.pause_requested = 1

    def _hot_drafts(self) -> Iterator[Module]:
        """Yield modules until nothing is hot. If looks are cheap, each module gets a fresh one."""
        interpreted = self._slots.profile()
        self._hot_code.stop_waiting(interpreted)
        while True:
            drafts = self._look(interpreted, _WARM if self._is_mostly_interpreting else _HOT)
            if (draft := next(drafts, None)) is None:
                return
            while draft:
                yield draft
                is_look_cheap = len(interpreted) <= _CHEAP_LOOK * self._hot_code.module_size
                draft = None if is_look_cheap else next(drafts, None)
            interpreted = self._slots.profile()

    def _look(self, interpreted: dict[int, tuple[int, int]], threshold: int) -> Iterator[Module]:
        """The hot regions, hottest first, grouped into modules."""
        from rvhd.simulator.engine.code_map import CodeMap  # cached runs need neither
        from rvhd.simulator.engine.regions import Profile

        installed = self.installed
        profile = Profile(
            dict(interpreted), installed.indirect_jumps(), installed.starts.copy(), set()
        )
        installed.add_to_profile(profile)
        profile.is_roomy = self._memory.is_roomy
        profile.lacks = self._slots.lacks
        code = CodeMap(profile, self._memory.word_at, self._isa, self._timing)
        tracking = installed.tracker.contexts.tracking if installed.tracker else None
        for regions in self._hot_code.batches(code, interpreted, installed.signatures(), threshold):
            yield draft_module(regions, self._isa, self._timing, tracking)
