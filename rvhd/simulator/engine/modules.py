"""A module: some regions compiled together, with all that is needed to install and count them."""

from __future__ import annotations

import ctypes
import itertools
import marshal
import operator
from array import array
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rvhd.isa import InstructionSet
from rvhd.isa.sizes import size_of, word_bytes
from rvhd.native import Library, compile_module
from rvhd.simulator.calls import Tracking, call_layout
from rvhd.simulator.engine import counting
from rvhd.system.timing import Timing

if TYPE_CHECKING:
    from rvhd.simulator.calls import CallTracker
    from rvhd.simulator.engine.regions import Region


class Translation(NamedTuple):
    """One region's description, in plain values."""

    function: str
    signature: int
    entries: list[int]
    #: The guest code that it depends on: runs of bytes by address.
    code: list[tuple[int, bytes]]
    #: Instructions that count events in their slots, which must therefore be decoded.
    needs_slots: list[int]
    jumps: list[tuple[int, int]]
    slow_path_blocks: list[int]
    failed_checks: list[tuple[int, int]]
    #: The number of its first counter, and of the one after its last.
    counters: tuple[int, int]
    ledger: counting.Ledger

    def covers(self, address: int) -> bool:
        return any(start <= address < start + len(data) for start, data in self.code)


class Module(NamedTuple):
    """It starts as a draft, with only its IR. Writing that needs the GIL; compiling does not."""

    #: Empty once it has been compiled with the full code generator.
    ir: str
    counter_count: int
    translations: list[Translation]
    object_code: bytes = b""

    def entries(self) -> set[int]:
        return {entry for translation in self.translations for entry in translation.entries}

    def compiled(self) -> Module:
        return self._replace(ir="", object_code=compile_module(self.ir, "none"))

    def compiled_quickly(self) -> Module:
        return self._replace(object_code=compile_module(self.ir, "quick"))

    def to_bytes(self) -> bytes:
        plain = [(*t[:-1], tuple(t.ledger)) for t in self.translations]
        return marshal.dumps((self.ir, self.counter_count, plain, self.object_code))

    @staticmethod
    def from_bytes(data: bytes) -> Module:
        ir, counter_count, plain, object_code = marshal.loads(data)
        translations = [Translation._make((*t[:-1], counting.Ledger(*t[-1]))) for t in plain]
        return Module(ir, counter_count, translations, object_code)


def link(module: Module) -> Library:
    functions = [translation.function for translation in module.translations]
    return Library(module.object_code, [*functions, "counters"])


class LinkedModule:
    def __init__(self, module: Module, tracker: CallTracker | None = None) -> None:
        self._tracker = tracker
        self._counter_count = module.counter_count
        self.translations = module.translations
        #: Its code, and any better code from the same IR. Each has its own set of the counters.
        self.libraries = [link(module)]

    def counters(self) -> list[int]:
        """The sum of each counter over all libraries and contexts."""
        totals, *others = map(self._counters_of, self.libraries.copy())
        for counters in others:
            totals = list(map(operator.add, totals, counters))
        for _, translation, row in self._rows():
            own = slice(*translation.counters)
            totals[own] = map(operator.add, totals[own], row[own])
        return totals

    def counts(self) -> Iterator[counting.Counted]:
        counters = self.counters()
        for translation in self.translations:
            yield from counting.recover(translation.ledger, counters)

    def counts_by_context(self) -> Iterator[tuple[int, Iterator[counting.Counted]]]:
        for context, translation, counters in self._rows():
            yield context, counting.recover(translation.ledger, counters)

    def _counters_of(self, library: Library) -> list[int]:
        return array("q", ctypes.string_at(library["counters"], 8 * self._counter_count)).tolist()

    def _rows(self) -> Iterator[tuple[int, Translation, Sequence[int]]]:
        """Where calls are tracked, each region counts in a row for each context that it ran in."""
        if tracker := self._tracker:
            for library, translation in itertools.product(self.libraries, self.translations):
                first = translation.counters[0]
                for context, row in tracker.rows_of(library["counters"] + 8 * first):
                    start = (row + call_layout.ROW_HEADER) // 8 - first
                    yield context, translation, tracker.longs[start:]


def draft_module(
    regions: list[Region], isa: InstructionSet, timing: Timing, tracking: Tracking | None = None
) -> Module:
    from rvhd.simulator.engine.translator import RegionTranslator, function_name

    counters = itertools.count()
    functions, translations = [], []
    for region in regions:
        translator: RegionTranslator
        if tracking:
            from rvhd.simulator.engine.tracking_translator import TrackingTranslator

            translator = TrackingTranslator(region, isa, timing, counters, tracking)
        else:
            translator = RegionTranslator(region, isa, timing, counters)
        functions.append(translator.translate())
        translations.append(
            Translation(
                function_name(region.start),
                region.signature,
                [edge.address or 0 for edge in region.entries],
                _runs(region.code, isa.alignment),
                _counting_in_slots(region, timing),
                region.jumps,
                [block.start for block in region.blocks if block.takes_slow_path],
                translator.failed_checks,
                (translator.counters.start, translator.counters.stop),
                counting.make_ledger(region, translator.exits, isa),
            )
        )
    count = next(counters) + 1
    header = f"@counters = protected global [{count} x i64] zeroinitializer, align 64\n"
    return Module(header + "".join(functions), count, translations)


def _counting_in_slots(region: Region, timing: Timing) -> list[int]:
    """The addresses of the instructions whose translations count events in their slots."""
    from rvhd.simulator.engine.block_waits import fetching_positions
    from rvhd.simulator.engine.windows import window_of

    addresses = []
    for block in region.blocks:
        fetching = fetching_positions(block, timing)
        for position, decoded in enumerate(block.instructions):
            instruction = decoded.instruction
            may_call_helper = instruction.effects.access and (
                block.takes_slow_path or timing.hierarchy or not window_of(decoded)
            )
            if (
                may_call_helper
                or instruction.effects.stream
                or timing.varies(instruction)
                or block.charges[position].path
                or position in fetching
            ):
                addresses.append(block.addresses[position])
    return addresses


def _runs(words: dict[int, int], alignment: int) -> list[tuple[int, bytes]]:
    """The bytes of these instruction words, joined where they touch."""
    runs: list[tuple[int, list[bytes]]] = []
    end = None
    for address, word in sorted(words.items()):
        if address != end:
            runs.append((address, []))
        runs[-1][1].append(word_bytes(word, alignment))
        end = address + size_of(word, alignment)
    return [(address, b"".join(pieces)) for address, pieces in runs]
