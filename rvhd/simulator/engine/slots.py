"""Fills the interpreter's slots as code is first reached, and reads their counters back."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, NamedTuple

from rvhd.flow import direct_target, flow_of, is_self_jump, shape_of
from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE, sizes_for
from rvhd.simulator import layout, records
from rvhd.simulator.calls import call_layout
from rvhd.simulator.engine import handlers
from rvhd.simulator.layout import PAGE_BITS, PAGE_SIZE, Arena, PathRow, Slot
from rvhd.simulator.memory import Memory
from rvhd.simulator.stops import GuestFault
from rvhd.system.stalls import Charge, Surroundings
from rvhd.system.tally import STREAM_ROW, WORD_ROW, Events, Tally, Wait, new_tally
from rvhd.system.timing import Timing, stream_row

if TYPE_CHECKING:
    from rvhd.simulator.calls import CallTracker
    from rvhd.simulator.waits import Waits

_STREAM_ROW = struct.Struct(f"={STREAM_ROW}q")
_WORD_ROW = struct.Struct(f"={WORD_ROW}q")
_WAIT_ROW = struct.Struct(f"={len(Wait)}q")
_COUNT = Slot.COUNT.offset


class _Kind(NamedTuple):
    """What all slots of one instruction share."""

    #: By its size.
    handlers: dict[int, int]
    immediate: str
    goes_on: bool
    is_stream: bool
    #: None where it depends on the operands, or on its surroundings.
    charge: Charge | None
    reach: int


class _Kinds(dict[Instruction, _Kind]):
    def __init__(self, isa: InstructionSet, timing: Timing) -> None:
        self.singles = handlers.singles(isa)
        self._sizes = sizes_for(isa.alignment)
        self._timing = timing

    def __missing__(self, instruction: Instruction) -> _Kind:
        shape = shape_of(instruction)
        kind = self[instruction] = _Kind(
            {size: self.singles.get((instruction.mnemonic, size), 0) for size in self._sizes},
            shape.immediate or "",
            shape.flow == "next",
            instruction.effects.stream is not None,
            self._timing.fixed_charge(instruction),
            self._timing.reach(instruction),
        )
        return kind


class SlotTable:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        isa: InstructionSet,
        timing: Timing,
        prepare_stream: Callable[[Instruction], None],
        lacks: Container[str],
    ) -> None:
        self._memory = memory
        self._isa = isa
        self._timing = timing
        self._prepare_stream = prepare_stream
        #: Mnemonics that are never decoded, since the core lacks them.
        self.lacks = lacks
        self._surroundings = Surroundings(isa, memory.word_at)
        self._path_rows = arena.view(layout.PATH_ROWS, layout.SLOTS_SIZE)
        self._paths = self._path_rows.cast("I")
        #: The slots whose charge has a path, which no pair's handler would follow.
        self._on_path: set[int] = set()
        self._kinds = _Kinds(isa, timing)
        self._scale = layout.slot_scale(isa.alignment)
        singles = self._kinds.singles
        steady = {sized for sized in singles if not timing.varies(isa[sized[0]])}
        self._pairs = {
            (singles[first], singles[second]): number
            for (first, second), number in handlers.pairs(isa).items()
            if first in steady and second in steady
        }
        #: For each own handler: how far it is from its slot to the next instruction's.
        sizes = [BASE_SIZE] * layout.FIRST_INSTRUCTION + [size for _, size in singles]
        self._strides = [size * self._scale for size in sizes]
        self._bytes = arena.view(layout.SLOTS, layout.SLOTS_SIZE)
        self._halves, self._words = self._bytes.cast("H"), self._bytes.cast("I")
        self._longs = self._bytes.cast("q")
        self._page_table = arena.view(layout.CODE_PAGES, 4 << 20).cast("I")
        self._page_count = 0
        self._sites = arena.view(layout.EXTENTS, layout.CODE_PAGES - layout.EXTENTS)
        self._word_rows = arena.view(layout.WORD_ROWS, len(self._bytes))
        self.waits: Waits | None = None
        self._site_numbers: dict[int, int] = {}
        #: For each decoded address: the instruction, what it costs there, and its slot.
        self.decoded: dict[int, tuple[Decoded, Charge, int]] = {}
        #: Counts from code that has since been overwritten or dropped, and from traps.
        self.retired = new_tally()
        self.tracker: CallTracker | None = None
        #: In a checking machine, it is given each address, its instruction and its slot.
        self.on_decode: Callable[[int, Decoded, int], None] | None = None

    def decode(self, pc: int) -> Decoded | None:
        """Make the instruction at `pc` executable, if there is one."""
        if pc in self.decoded:
            return self.decoded[pc][0]
        decoded = self._isa.decode(self._memory.word_at(pc))
        if decoded is None or decoded.instruction.mnemonic in self.lacks:
            return None
        self._fill(pc, [decoded])
        return decoded

    def decode_block(self, pc: int, stops: Container[int]) -> None:
        """Decode what is sure to run after `pc`, which saves a trip to Python for each."""
        block: list[Decoded] = []
        decode, word_at, known = self._isa.decode, self._memory.word_at, self.decoded
        address, last_on_page = pc, pc | PAGE_SIZE - 1
        # One that may reach into the next page waits its turn, since that page may not exist.
        while address < last_on_page - SHORT_SIZE or not block:
            decoded = decode(word_at(address))
            if decoded is None or address in known or (block and address in stops):
                break
            if decoded.instruction.mnemonic in self.lacks:
                break
            goes_on = self._kinds[decoded.instruction].goes_on
            if goes_on or not block or not is_self_jump(decoded, address):
                block.append(decoded)
            if not goes_on:
                break
            address += decoded.size
        if block:
            self._fill(pc, block)

    def _fill(self, start: int, block: list[Decoded]) -> None:
        """Consecutive instructions of a page. Large programs spend their first moments here."""
        kinds, known, slots, pack = self._kinds, self.decoded, self._bytes, Slot.DECODED.pack_into
        first_slot, scale = self._slot(start), self._scale
        pc, slot, looked_at = start, first_slot, start
        for decoded in block:
            instruction, _, size, fields, _, _ = decoded
            own_handlers, immediate, goes_on, is_stream, charge, reach = kinds[instruction]
            handler = own_handlers[size]
            if charge is None:
                charge = self._timing.charge(decoded, pc, self._surroundings)
                if reach:
                    looked_at = pc + size + reach
            site = target = 0
            if is_stream or not goes_on:
                site, target = self._site_and_target(decoded, pc)
            cycles, event_cycles, stalls, event_stalls, path = charge
            if path:
                self._paths[(slot + PathRow.PATH.offset) >> 2] = path
                self._on_path.add(slot)
            field = fields.get
            pack(
                slots,
                slot,
                handler,
                handler,
                field("rd", 0),
                field("rs1", 0),
                field("rs2", 0),
                field("rs3", 0),
                field(immediate, 0) & 0xFFFFFFFF,
                pc,
                cycles,
                site,
                target,
                event_cycles,
                stalls,
                event_stalls,
            )
            known[pc] = decoded, charge, slot
            if self.on_decode:
                self.on_decode(pc, decoded, slot)
            pc += size
            slot += size * scale
        self._memory.watch(start, max(pc, looked_at) - start, layout.WATCH_CODE)
        self._choose_handlers(start, range(first_slot, slot))

    def _site_and_target(self, decoded: Decoded, pc: int) -> tuple[int, int]:
        """For `Slot.SITE` and `Slot.TARGET`."""
        if (target := direct_target(decoded, pc)) is not None:
            return 0, layout.SLOTS + self._slot(target)
        if decoded.instruction.effects.stream:
            self._prepare_stream(decoded.instruction)
            return self._site_number(pc), 0
        if shape_of(decoded.instruction).flow == "indirect" and flow_of(decoded) != "return":
            return layout.JUMP_LOG_SIZE - 1, 0
        return 0, 0

    def forget(self, pc: int) -> None:
        """Undo `decode`, keeping the counts."""
        if pc not in self.decoded:
            return
        self._harvest(pc, self.retired)
        if self.tracker:
            self._harvest_rows(self.tracker, pc, self.tracker.retired)
            self.tracker.clear_rows(pc)
        if row := self._memory_row(pc):
            row[:] = bytes(len(row))
        if self.waits:
            self.waits.clear_counts(self.decoded[pc][2])
        slot = self.decoded.pop(pc)[2]
        if slot in self._on_path:
            self._on_path.remove(slot)
            self._path_rows[slot : slot + Slot.SIZE] = bytes(Slot.SIZE)
        self._halves[(slot + Slot.OWN_HANDLER.offset) >> 1] = layout.UNDECODED
        self.set_native(pc, 0)
        Slot.COUNTERS.pack_into(self._bytes, slot + _COUNT, 0, 0, 0)

    def set_native(self, pc: int, function: int) -> None:
        """Send execution at `pc` into translated code, or with 0, back to the interpreter."""
        slot = self._slot(pc)
        self._longs[(slot + Slot.NATIVE.offset) >> 3] = function
        self._choose_handlers(pc, range(slot, slot + 1))

    def count(self, pc: int, instruction: Instruction, charge: Charge, slot: int) -> None:
        """Count an instruction that Python carried out, and that may have overwritten itself."""
        if pc in self.decoded and self.decoded[pc][1].stalls == charge.stalls:
            self._longs[(slot + _COUNT) >> 3] += 1
        else:
            stalls = self._timing.stall_counts(charge.stalls, 0, 1, 0)
            self.retired[pc, instruction].add(Events(1, stalls=stalls))

    def profile(self) -> dict[int, tuple[int, int]]:
        """How often each address was interpreted, and jumped. Safe to call from another thread."""
        count, taken, longs = Slot.COUNT.offset, Slot.TAKEN.offset, self._longs
        return {
            pc: (
                longs[(slot + count) >> 3],
                longs[(slot + taken) >> 3] if decoded.instruction.effects.jump else 0,
            )
            for pc, (decoded, _, slot) in self.decoded.copy().items()
        }

    def add_to(self, tally: Tally) -> None:
        for site, events in self.retired.items():
            tally[site].add(events)
        for pc in self.decoded:
            self._harvest(pc, tally)

    def add_by_context(self, tracker: CallTracker, tallies: Mapping[int, Tally]) -> None:
        for pc in self.decoded:
            self._harvest_rows(tracker, pc, tallies)

    def _choose_handlers(self, pc: int, slots: range) -> None:
        """For the slots from `pc` on, and for those before them, which may form a pair."""
        halves, longs, strides = self._halves, self._longs, self._strides
        own, native = Slot.OWN_HANDLER.offset, Slot.NATIVE.offset
        on_path = self._on_path
        first = slots.start - min(pc % PAGE_SIZE, BASE_SIZE) * self._scale
        for slot in range(first, slots.stop, Slot.SIZE):
            handler = halves[slot + own >> 1]
            following = slot + strides[handler]
            if longs[slot + native >> 3]:
                handler = layout.ENTER
            elif not (longs[following + native >> 3] or slot in on_path or following in on_path):
                handler = self._pairs.get((handler, halves[following + own >> 1]), handler)
            halves[slot >> 1] = handler

    def _harvest(self, pc: int, tally: Tally) -> None:
        decoded, _, slot = self.decoded[pc]
        self._read_counters(pc, self._bytes, slot, tally)
        if slot in self._on_path:
            self._read_path_row(pc, self._path_rows, slot, tally)
        if self.waits:
            self._add_waits(pc, self.waits.counts_of(slot), tally)
        effects = decoded.instruction.effects
        if (effects.access or effects.stream) and (row := self._memory_row(pc)):
            self._read_memory_row(pc, row, 0, tally)
            self._read_shapes(pc, row[layout.ROW_SIZE :], tally)

    def _read_shapes(self, pc: int, shapes: memoryview, tally: Tally) -> None:
        instruction = self.decoded[pc][0].instruction
        for shape, _, repeats in struct.iter_unpack("=3q", shapes):
            if repeats and (stream := instruction.effects.stream):
                length, places = divmod(shape, 1 << layout.SHAPE_LENGTH_SHIFT)
                row = stream_row(stream, length, records.placement(places, len(stream.vectors)))
                tally[pc, instruction].add(Events(stream=row), repeats)

    def _memory_row(self, pc: int) -> memoryview | None:
        """Where a stream counts its lines, or a load or store its words outside main memory."""
        decoded, _, slot = self.decoded[pc]
        effects = decoded.instruction.effects
        if effects.stream:
            start = self._site_numbers[pc] * layout.SITE_SIZE
            return self._sites[start : start + layout.SITE_SIZE]
        if effects.access and self._longs[(slot + Slot.ELSEWHERE.offset) >> 3]:
            return self._word_rows[slot : slot + _WORD_ROW.size]
        return None

    def _add_waits(self, pc: int, waits: tuple[int, ...], tally: Tally) -> None:
        if any(waits):
            tally[pc, self.decoded[pc][0].instruction].add(Events(waits=waits))

    def _harvest_rows(self, tracker: CallTracker, pc: int, tallies: Mapping[int, Tally]) -> None:
        """A context's rows are laid out as a slot and as a `_memory_row`."""
        for context, row in tracker.rows_of(call_layout.owner(pc, call_layout.INSTRUCTION)):
            self._read_counters(pc, tracker.bytes, row, tallies[context])
        for context, row in tracker.rows_of(call_layout.owner(pc, call_layout.MEMORY)):
            self._read_memory_row(pc, tracker.bytes, row + call_layout.ROW_HEADER, tallies[context])
        for context, row in tracker.rows_of(call_layout.owner(pc, call_layout.WAITS)):
            waits = _WAIT_ROW.unpack_from(tracker.bytes, row + call_layout.ROW_HEADER)
            self._add_waits(pc, waits, tallies[context])
        for context, row in tracker.rows_of(call_layout.owner(pc, call_layout.PATH)):
            self._read_path_row(pc, tracker.bytes, row + call_layout.ROW_HEADER, tallies[context])

    def _read_path_row(self, pc: int, memory: memoryview, row: int, tally: Tally) -> None:
        if any(changes := PathRow.COUNTERS.unpack_from(memory, row)):
            tally[pc, self.decoded[pc][0].instruction].add_stalls(self._timing.corrections(changes))

    def _read_counters(self, pc: int, memory: memoryview, slot: int, tally: Tally) -> None:
        counters = Slot.COUNTERS.unpack_from(memory, slot + _COUNT)
        if not any(counters):
            return
        decoded, charge, _ = self.decoded[pc]
        events = Events(counters[0])
        if decoded.instruction.effects.access:
            events.crossings = counters[2]
        else:
            _, events.taken, events.latency = counters
        if charge.stalls or charge.event_stalls:
            events.stalls = self._timing.stall_counts(
                charge.stalls, charge.event_stalls, events.count, events.taken + events.crossings
            )
        if (earlier := tally.setdefault((pc, decoded.instruction), events)) is not events:
            earlier.add(events)

    def _read_memory_row(self, pc: int, memory: memoryview, row: int, tally: Tally) -> None:
        instruction = self.decoded[pc][0].instruction
        if instruction.effects.access:
            events = Events(elsewhere=_WORD_ROW.unpack_from(memory, row))
        else:
            events = Events(stream=_STREAM_ROW.unpack_from(memory, row))
        if any(events.elsewhere or events.stream):
            tally[pc, instruction].add(events)

    def _site_number(self, pc: int) -> int:
        if pc not in self._site_numbers and len(self._site_numbers) >= layout.MAX_STREAM_SITES:
            raise GuestFault(f"more than {layout.MAX_STREAM_SITES:,} streaming instructions")
        return self._site_numbers.setdefault(pc, len(self._site_numbers))

    def _slot(self, pc: int) -> int:
        page = self._page_table[pc >> PAGE_BITS] or self._add_page(pc & -PAGE_SIZE)
        return page + (pc & (PAGE_SIZE - self._isa.alignment)) * self._scale

    def _add_page(self, address: int) -> int:
        size, alignment = (PAGE_SIZE + BASE_SIZE) * self._scale, self._isa.alignment
        start = (self._page_count + 1) * size
        end = start + size
        if end > layout.SLOTS_SIZE:
            limit = self._page_count * PAGE_SIZE >> 20
            raise GuestFault(f"the program has run code from more than {limit} MiB of memory")
        self._page_count += 1
        next_page = (address + PAGE_SIZE) & 0xFFFFFFFF
        addresses = array("I", range(address, address + PAGE_SIZE, alignment))
        addresses.extend(range(next_page, next_page + BASE_SIZE, alignment))
        self._words[(start + Slot.PC.offset) >> 2 : end >> 2 : Slot.SIZE >> 2] = addresses
        for slot in range(start + PAGE_SIZE * self._scale, end, Slot.SIZE):
            self._halves[slot >> 1] = self._halves[(slot >> 1) + 1] = layout.NEXT_PAGE
        self._page_table[address >> PAGE_BITS] = start
        return start
