"""Fills the interpreter's slots as code is first reached, and reads their counters back."""

import struct
from array import array
from collections.abc import Callable, Container

from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.simulator.engine import layout
from rvhd.simulator.engine.layout import PAGE_BITS, PAGE_SIZE, Arena, Slot
from rvhd.simulator.engine.shapes import direct_target, flow_of, shape_of, stalls_next
from rvhd.simulator.engine.tally import Events, Tally, new_tally
from rvhd.simulator.memory import Memory
from rvhd.simulator.stops import GuestFault
from rvhd.simulator.timing import Timing

_SITE = struct.Struct(f"={layout.EXTENT_COUNT + 3}q")


class SlotTable:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        isa: InstructionSet,
        timing: Timing,
        prepare_stream: Callable[[Instruction], None],
    ) -> None:
        self._memory = memory
        self._isa = isa
        self._timing = timing
        self._prepare_stream = prepare_stream
        self._bytes = arena.view(layout.SLOTS, layout.EXTENTS - layout.SLOTS)
        self._halves, self._words = self._bytes.cast("H"), self._bytes.cast("I")
        self._longs = self._bytes.cast("q")
        self._page_table = arena.view(layout.CODE_PAGES, 4 << 20).cast("I")
        self._page_count = 0
        self._sites = arena.view(layout.EXTENTS, layout.CODE_PAGES - layout.EXTENTS)
        self._site_numbers: dict[int, int] = {}
        #: For each decoded address: the instruction, whether it stalls the next, and its slot.
        self.decoded: dict[int, tuple[Decoded, bool, int]] = {}
        #: Counts from code that has since been overwritten or dropped, and from traps.
        self.retired = new_tally()

    def decode(self, pc: int) -> Decoded | None:
        """Make the instruction at `pc` executable, if there is one."""
        if pc in self.decoded:
            return self.decoded[pc][0]
        decoded = self._isa.decode(self._memory.words[pc >> 2])
        if decoded is None:
            return None
        instruction, fields = decoded.instruction, decoded.fields
        shape, slot = shape_of(instruction), self._slot(pc)
        stalls = stalls_next(decoded, pc, self._memory.words, self._isa)
        target = direct_target(decoded, pc)
        site = 0
        if instruction.effects.stream:
            self._prepare_stream(instruction)
            site = self._site_number(pc)
        elif shape.flow == "indirect" and flow_of(decoded) != "return":
            site = layout.JUMP_LOG_SIZE - 1
        own_handler = layout.FIRST_INSTRUCTION + self._isa.index(instruction)
        self._memory.watch(pc, 8 if shape.is_load else 4, layout.WATCH_CODE)
        self.decoded[pc] = decoded, stalls, slot
        Slot.DECODED.pack_into(
            self._bytes,
            slot,
            own_handler,
            own_handler,
            *[fields.get(name, 0) for name in layout.REGISTER_OPERANDS],
            fields[shape.immediate] & 0xFFFFFFFF if shape.immediate else 0,
            pc,
            self._timing.cycles_of(instruction, stalls),
            site,
            0 if target is None else layout.SLOTS + self._slot(target),
        )
        self._choose_handler(pc, slot)
        return decoded

    def decode_block(self, pc: int, stops: Container[int]) -> None:
        """Decode what is sure to run after `pc`, which saves a trip to Python for each."""
        while (decoded := self.decode(pc)) and shape_of(decoded.instruction).flow == "next":
            pc += 4
            if pc % PAGE_SIZE == 0 or pc in self.decoded or pc in stops:
                return
            if is_self_jump(self._isa.decode(self._memory.words[pc >> 2]), pc):
                return

    def forget(self, pc: int) -> None:
        """Undo `decode`, keeping the counts."""
        if pc not in self.decoded:
            return
        self._harvest(pc, self.retired)
        slot = self.decoded.pop(pc)[2]
        self._halves[(slot + Slot.OWN_HANDLER.offset) >> 1] = layout.UNDECODED
        self.set_native(pc, 0)
        Slot.COUNTERS.pack_into(self._bytes, slot + Slot.COUNT.offset, 0, 0, 0, 0)
        if pc in self._site_numbers:
            start = self._site_numbers[pc] * layout.SITE_SIZE
            self._sites[start : start + layout.SITE_SIZE] = bytes(layout.SITE_SIZE)

    def set_native(self, pc: int, function: int) -> None:
        """Send execution at `pc` into translated code, or with 0, back to the interpreter."""
        slot = self._slot(pc)
        self._longs[(slot + Slot.NATIVE.offset) >> 3] = function
        self._choose_handler(pc, slot)

    def count(self, pc: int, instruction: Instruction, slot: int) -> None:
        """Count an instruction that Python carried out, and that may have overwritten itself."""
        if pc in self.decoded:
            self._longs[(slot + Slot.COUNT.offset) >> 3] += 1
        else:
            self.retired[pc, instruction].count += 1

    def profile(self) -> dict[int, tuple[int, int]]:
        """How often each address was interpreted, and jumped. Safe to call from another thread."""
        count, taken, longs = Slot.COUNT.offset, Slot.TAKEN.offset, self._longs
        return {
            pc: (longs[(slot + count) >> 3], longs[(slot + taken) >> 3])
            for pc, (_, _, slot) in self.decoded.copy().items()
        }

    def add_to(self, tally: Tally) -> None:
        for site, events in self.retired.items():
            tally[site].add(events)
        for pc in self.decoded:
            self._harvest(pc, tally)

    def _choose_handler(self, pc: int, slot: int) -> None:
        """For this slot, and for the one before it, which may form a pair with it."""
        self._halves[slot >> 1] = self._handler(pc, slot)
        if pc % PAGE_SIZE and pc - 4 in self.decoded:
            self._halves[(slot - Slot.SIZE) >> 1] = self._handler(pc - 4, slot - Slot.SIZE)

    def _handler(self, pc: int, slot: int) -> int:
        native = (slot + Slot.NATIVE.offset) >> 3
        if self._longs[native]:
            return layout.ENTER
        first, second = self.decoded.get(pc), self.decoded.get(pc + 4)
        if first and second and (pc + 4) % PAGE_SIZE and not self._longs[native + Slot.SIZE // 8]:
            pair = layout.PAIRS.get((first[0].instruction.mnemonic, second[0].instruction.mnemonic))
            if pair is not None:
                return layout.FIRST_PAIR + pair
        return self._halves[(slot + Slot.OWN_HANDLER.offset) >> 1]

    def _harvest(self, pc: int, tally: Tally) -> None:
        decoded, stalls, slot = self.decoded[pc]
        count, taken, crossings, off_chip = Slot.COUNTERS.unpack_from(
            self._bytes, slot + Slot.COUNT.offset
        )
        events = Events(count, taken, count * stalls, crossings, off_chip)
        if decoded.instruction.effects.stream:
            events.stream = _SITE.unpack_from(
                self._sites, self._site_numbers[pc] * layout.SITE_SIZE
            )
        if count or crossings or off_chip or any(events.stream):
            tally[pc, decoded.instruction].add(events)

    def _site_number(self, pc: int) -> int:
        if pc not in self._site_numbers and len(self._site_numbers) >= layout.MAX_STREAM_SITES:
            raise GuestFault(f"more than {layout.MAX_STREAM_SITES:,} streaming instructions")
        return self._site_numbers.setdefault(pc, len(self._site_numbers))

    def _slot(self, pc: int) -> int:
        page = self._page_table[pc >> PAGE_BITS] or self._add_page(pc & -PAGE_SIZE)
        return page + (pc & (PAGE_SIZE - 4)) * (Slot.SIZE // 4)

    def _add_page(self, address: int) -> int:
        if self._page_count >= layout.MAX_CODE_PAGES:
            limit = layout.MAX_CODE_PAGES * PAGE_SIZE >> 20
            raise GuestFault(f"the program has run code from more than {limit} MiB of memory")
        self._page_count += 1
        start = self._page_count * layout.SLOT_PAGE_SIZE
        end = start + layout.SLOT_PAGE_SIZE
        addresses = array("I", range(address, address + PAGE_SIZE, 4))
        addresses.append((address + PAGE_SIZE) & 0xFFFFFFFF)
        self._words[(start + Slot.PC.offset) >> 2 : end >> 2 : Slot.SIZE >> 2] = addresses
        last = (end - Slot.SIZE) >> 1
        self._halves[last] = self._halves[last + 1] = layout.NEXT_PAGE
        self._page_table[address >> PAGE_BITS] = start
        return start


def is_self_jump(decoded: Decoded | None, pc: int) -> bool:
    """It can only spin, unlike a user's instruction that counts down and loops."""
    return (
        decoded is not None
        and direct_target(decoded, pc) == pc
        and not (decoded.reads & decoded.writes or decoded.instruction.effects.state_writes)
    )
