"""The interpreter's slots: it has them filled as code is first reached, and forgets them again."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Literal

from rvhd.flow import direct_target, is_self_jump
from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.native import Field
from rvhd.simulator import layout
from rvhd.simulator.engine.decoder import Decoder
from rvhd.simulator.engine.harvest import Harvest
from rvhd.simulator.layout import PAGE_BITS, PAGE_SIZE, Arena, PathRow, Slot
from rvhd.simulator.memory import Memory
from rvhd.simulator.stops import GuestFault
from rvhd.system.stalls import Charge, Surroundings
from rvhd.system.tally import Events
from rvhd.system.timing import Timing

#: An instruction, what it costs at its address, and its slot.
Filled = tuple[Decoded, Charge, int]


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
        self._decoder = Decoder(arena, isa, timing, lacks)
        self._page_table = arena.view(layout.CODE_PAGES, 4 << 20).cast("I")
        self._page_size = (PAGE_SIZE + BASE_SIZE) * layout.slot_scale(isa.alignment)
        #: The offsets in SLOTS that pages have. The first page is for addresses without any.
        self.used = range(self._page_size, self._page_size)
        self._bytes = arena.view(layout.SLOTS, layout.SLOTS_SIZE)
        self._halves = self._bytes.cast("H")
        self._longs = self._bytes.cast("q")
        self._site_numbers: dict[int, int] = {}
        self.decoded = _DecodedSlots(arena, self._decoder, self._surroundings)
        self.harvest = Harvest(arena, self._decoder, isa, timing, memory.word_at)
        #: In a checking machine, it is given each address, its instruction and its slot.
        self.on_decode: Callable[[int, Decoded, int], None] | None = None

    def decode_when_reached(self, is_wanted: bool) -> None:
        """Whether the interpreter decodes ordinary code by itself, without stopping for Python."""
        self._decoder.serve_interpreter(is_wanted)

    def decode(self, pc: int) -> bool:
        """Make the instruction at `pc` executable, if there is one."""
        if not self.on_decode:
            self._decoder.decode_unaided(pc)
        if pc not in self.decoded and (decoded := self._runnable_at(pc)):
            self._decode_from(pc, decoded, pc + 1)
        return pc in self.decoded

    def decode_block(self, pc: int, stops: Container[int]) -> None:
        """Decode what is sure to run from `pc` on. Each of `stops` must have its STOP_MARK."""
        # One that may reach into the next page waits its turn, since that page may not exist.
        limit = max((pc | PAGE_SIZE - 1) - SHORT_SIZE, pc + 1)
        decoded = None if pc in self.decoded else self._runnable_at(pc)
        while decoded and (following := self._decode_from(pc, decoded, limit)) is not None:
            pc = following
            decoded = self._runnable_at(following)
            if pc in stops or is_self_jump(decoded, pc):
                break

    def forget(self, pc: int) -> None:
        """Undo `decode`, keeping the counts. The word there may already have changed."""
        if pc not in self.decoded:
            return
        slot = self._slot(pc)
        halves = self._halves
        own, *stalls = (
            halves[slot + field.offset >> 1]
            for field in (Slot.OWN_HANDLER, Slot.STALLS, Slot.EVENT_STALLS)
        )
        site = pc, self._decoder.instructions[own]
        self.harvest.retire_slot(site, (stalls[0], stalls[1]), slot)
        self.decoded.forget(pc, slot)
        self.set_native(pc, 0)

    def instruction_at(self, pc: int) -> Instruction | None:
        """The instruction that the slot holds, even if the word there has changed."""
        if pc not in self.decoded:
            return None
        own = self._halves[self._slot(pc) + Slot.OWN_HANDLER.offset >> 1]
        return self._decoder.instructions[own]

    def set_native(self, pc: int, function: int) -> None:
        """Send execution at `pc` into translated code, or with 0, back to the interpreter."""
        self._longs[(self._slot(pc) + Slot.NATIVE.offset) >> 3] = function
        self._decoder.choose_handlers(pc)

    def count(self, pc: int, instruction: Instruction, charge: Charge, slot: int) -> None:
        """Count an instruction that Python carried out, and that may have overwritten itself."""
        filled = self.decoded.seen.get(pc)
        if filled and filled[1].stalls == charge.stalls:
            self._longs[(slot + Slot.COUNT.offset) >> 3] += 1
        else:
            stalls = self._timing.stall_counts(charge.stalls, 0, 1, 0)
            self.harvest.retired[pc, instruction].add(Events(1, stalls=stalls))

    def profile(self) -> dict[int, tuple[int, int]]:
        """How often each address was interpreted, and jumped. Safe to call from another thread."""
        slots = self._bytes[self.used.start : self.used.stop]
        handlers = _column(slots, Slot.OWN_HANDLER, "H")
        addresses = _column(slots, Slot.PC, "I")
        counts = _column(slots, Slot.COUNT, "q")
        jumps = _column(slots, Slot.TAKEN, "q")
        jumping = {own for own, i in self._decoder.instructions.copy().items() if i.effects.jump}
        return {
            pc: (count, taken if own in jumping else 0)
            for own, pc, count, taken in zip(handlers, addresses, counts, jumps, strict=True)
            if own >= layout.FIRST_INSTRUCTION
        }

    def _runnable_at(self, pc: int) -> Decoded | None:
        decoded = self._isa.decode(self._memory.word_at(pc))
        return None if decoded is None or decoded.instruction.mnemonic in self.lacks else decoded

    def _decode_from(self, pc: int, decoded: Decoded, limit: int) -> int | None:
        """Give the decoder all that one instruction needs. Tells where it next needs help."""
        self._teach(pc, decoded)
        self._slot(pc)
        if (target := direct_target(decoded, pc)) is not None:
            self._slot(target)
        site = (
            self._add_stream(pc, decoded.instruction) if decoded.instruction.effects.stream else 0
        )
        charge = self._timing.charge(decoded, pc, self._surroundings)
        end, needs_help, watched_end = self._decoder.decode(pc, limit, charge, site)
        self._memory.guard(pc, watched_end - pc)
        self._decoder.note_guarded(pc)
        while self.on_decode and pc < end:
            decoded, _, slot = self.decoded[pc]
            self.on_decode(pc, decoded, slot)
            pc += decoded.size
        return end if needs_help else None

    def _teach(self, pc: int, decoded: Decoded | None) -> None:
        """Teach the decoder an instruction, and those after it that its charge may depend on."""
        neighbours = self._timing.reach(decoded.instruction) // BASE_SIZE if decoded else 0
        while decoded:
            self._decoder.teach(decoded)
            pc += decoded.size
            decoded = self._isa.decode(self._memory.word_at(pc)) if neighbours else None
            neighbours -= 1

    def _add_stream(self, pc: int, instruction: Instruction) -> int:
        """Prepare a streaming instruction, and return its `Slot.SITE`."""
        if pc not in self._site_numbers and len(self._site_numbers) >= layout.MAX_STREAM_SITES:
            raise GuestFault(f"more than {layout.MAX_STREAM_SITES:,} streaming instructions")
        self._prepare_stream(instruction)
        number = self._site_numbers.setdefault(pc, len(self._site_numbers))
        self.harvest.streams[pc] = instruction, number
        return number

    def _slot(self, pc: int) -> int:
        """Find the slot for `pc`, first giving slots to its page if that has none."""
        if not self._page_table[pc >> PAGE_BITS]:
            self._add_page(pc & -PAGE_SIZE)
        return self.decoded.slot_of(pc)

    def _add_page(self, address: int) -> None:
        start, end = self.used.stop, self.used.stop + self._page_size
        if end > layout.SLOTS_SIZE:
            limit = len(self.used) // self._page_size * PAGE_SIZE >> 20
            raise GuestFault(f"the program has run code from more than {limit} MiB of memory")
        self._page_table[address >> PAGE_BITS] = start
        self._decoder.fill_page(address)
        self.used = range(self.used.start, end)


class _DecodedSlots(Mapping[int, Filled]):
    """What the slots hold, by address. It makes objects only for the addresses that it is asked."""

    def __init__(self, arena: Arena, decoder: Decoder, code: Surroundings) -> None:
        self._decoder = decoder
        self._code = code
        self._alignment = code.isa.alignment
        self._page_table = arena.view(layout.CODE_PAGES, 4 << 20).cast("I")
        self._slots = arena.view(layout.SLOTS, layout.SLOTS_SIZE)
        self._halves = self._slots.cast("H")
        self._paths = arena.view(layout.PATH_ROWS, layout.SLOTS_SIZE).cast("I")
        #: The slots that have been asked for.
        self.seen: dict[int, Filled] = {}

    def slot_of(self, pc: int) -> int:
        return self._page_table[pc >> PAGE_BITS] + pc % PAGE_SIZE // self._alignment * Slot.SIZE

    def forget(self, pc: int, slot: int) -> None:
        self.seen.pop(pc, None)
        if self._halves[slot + Slot.HAS_PATH.offset >> 1]:
            self._paths[slot + PathRow.PATH.offset >> 2] = 0
        for field in (Slot.OWN_HANDLER, Slot.HAS_PATH):
            self._halves[slot + field.offset >> 1] = 0
        self._decoder.note_forgotten()

    def __contains__(self, pc: object) -> bool:
        if not isinstance(pc, int) or pc % self._alignment or not 0 <= pc < 1 << 32:
            return False
        return self._halves[self.slot_of(pc) + Slot.OWN_HANDLER.offset >> 1] != layout.UNDECODED

    def __getitem__(self, pc: int) -> Filled:
        if filled := self.seen.get(pc):
            return filled
        decoded = self._code.isa.decode(self._code.word_at(pc))
        if decoded is None or pc not in self:
            raise KeyError(pc)
        slot = self.slot_of(pc)
        cycles, *rest, has_path = Slot.CHARGE.unpack_from(self._slots, slot + Slot.CYCLES.offset)
        path = self._paths[slot + PathRow.PATH.offset >> 2] if has_path else 0
        return self.seen.setdefault(pc, (decoded, Charge._make((cycles, *rest, path)), slot))

    def __iter__(self) -> Iterator[int]:
        for page, start in enumerate(self._page_table):
            if start:
                addresses = range(page << PAGE_BITS, page + 1 << PAGE_BITS, self._alignment)
                yield from filter(self.__contains__, addresses)

    def __len__(self) -> int:
        return self._decoder.count


def _column(slots: memoryview, field: Field, format: Literal["H", "I", "q"]) -> list[int]:
    """One field of every slot."""
    cells = slots.cast(format)
    return cells[field.offset // cells.itemsize :: Slot.SIZE // cells.itemsize].tolist()
