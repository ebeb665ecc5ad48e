"""A set-associative cache of words, for instructions or for data.

A read goes to the tags and the words of every way at once, and the next cycle has the word or is
`missing` it. The line is then read from memory, first word first, into the way that was filled
longest ago. Valid bits and each set's next way are flip-flops, so that they clear in one cycle.
"""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from rvhd.rtl_model.modules.logic import gate, one_hot, register, wire
from rvhd.rtl_model.modules.sram_array import SramArray
from rvhd.system.hierarchy import Cache


class CacheController(Elaboratable):
    """Memory gives `flag_bits` more bits with each word, which are the same for a whole line."""

    def __init__(self, geometry: Cache, flag_bits: int = 0) -> None:
        self._geometry = geometry
        self._flag_bits = flag_bits
        self.address = Signal(32, name="cache_address")
        self.read = Signal(name="cache_read")
        self.read_data = Signal(32 + flag_bits, name="cache_read_data")
        self.missing = Signal(name="cache_missing")
        #: A miss makes progress only while `proceed` holds, and `cancel` drops one before that.
        self.proceed = Signal(name="cache_proceed")
        self.cancel = Signal(name="cache_cancel")
        #: A store first looks its address up. In a later cycle it writes, if that was a hit.
        self.look_up = Signal(name="cache_look_up")
        self.write_mask = Signal(4, name="cache_write_mask")
        self.write_data = Signal(32, name="cache_write_data")
        #: A bit for each set that is to be emptied.
        self.empty = Signal(geometry.sets, name="cache_empty")

        self.asking = Signal(name="fill_asking")
        self.memory_address = Signal(32, name="fill_address")
        #: Memory reads in this cycle, and has the word in the next.
        self.served = Signal(name="fill_served")
        self.memory_data = Signal(32 + flag_bits, name="fill_data")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self._geometry
        line_bits, tag_start = geometry.line_bits, 32 - geometry.tag_bits
        starting = wire(m, "starting", self.read | self.look_up)
        held = register(m, "held_address", self.address, starting)
        index, tag = held[line_bits:tag_start], held[tag_start:]

        # The words of the line that have been asked for, and the one that memory now gives.
        asked = Signal(range(geometry.line_words + 1))
        arriving, checking, filled = Signal(), Signal(), Signal()
        position = register(m, "position", asked[:-1], self.served)
        finishing = wire(m, "finishing", asked[-1] & self.proceed)
        m.d.sync += [
            arriving.eq(self.served),
            asked.eq(gate(~finishing, asked + self.served)),
            checking.eq(self.read | self.missing & ~finishing & ~self.cancel),
            filled.eq(finishing | filled & ~self.read),
        ]
        is_wanted = arriving & (position == held[2:line_bits])
        caught = register(m, "caught", self.memory_data, is_wanted)

        victim = self._victim(m, index, finishing)
        word_index = Mux(arriving, Cat(position, index), held[2:tag_start])
        word_index = wire(m, "word_index", Mux(self.read, self.address[2:tag_start], word_index))
        tag_index = wire(m, "tag_index", Mux(starting, self.address[line_bits:tag_start], index))
        new_word = wire(m, "new_word", Mux(arriving, self.memory_data[:32], self.write_data))
        found = []
        for way in range(geometry.ways):
            tags = SramArray(len(tag) + self._flag_bits, geometry.sets)
            words = SramArray(32, geometry.sets * geometry.line_words, parts=4)
            m.submodules[f"tags{way}_array"], m.submodules[f"words{way}_array"] = tags, words
            valid, is_victim = Signal(geometry.sets, name=f"valid{way}"), victim == way
            hit = valid.bit_select(index, 1) & (tags.read_data[: len(tag)] == tag)
            hit = wire(m, f"hit{way}", hit)
            added = ((finishing & is_victim) << index)[: geometry.sets]
            m.d.sync += valid.eq(valid & ~self.empty | added)
            m.d.comb += [
                tags.address.eq(tag_index),
                tags.read.eq(starting),
                tags.write_mask.eq(finishing & is_victim),
                tags.write_data.eq(Cat(tag, self.memory_data[32:])),
                words.address.eq(word_index),
                words.read.eq(self.read),
                words.write_mask.eq(gate(arriving & is_victim, 0xF) | gate(hit, self.write_mask)),
                words.write_data.eq(new_word),
            ]
            found.append((hit, Cat(words.read_data, tags.read_data[len(tag) :])))
        m.d.comb += [
            self.missing.eq(checking & ~Cat(hit for hit, _ in found).any()),
            self.read_data.eq(Mux(filled, caught, one_hot(*found))),
            self.asking.eq(self.missing & self.proceed & ~asked[-1]),
            self.memory_address.eq(Cat(Const(0, 2), asked[:-1], held[line_bits:])),
        ]
        return m

    def _victim(self, m: Module, index: Value, replaced: Value) -> Value:
        """Each set's ways take turns."""
        geometry = self._geometry
        if geometry.ways == 1:
            return Const(0, 1)
        width = exact_log2(geometry.ways)
        turns = Signal(geometry.sets * width)
        victim = wire(m, "victim", turns.word_select(index, width))
        flipped = wire(m, "flipped", gate(replaced, victim ^ (victim + 1)[:width]))
        m.d.sync += turns.eq(turns ^ flipped << index * Const(width))
        return victim
