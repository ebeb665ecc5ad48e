"""The selectors between the core and its four single-port data memories.

Each user names a memory by one bit of `at`. No two name the same one in a cycle: loads and stores
never overlap a stream, and the stream's sequencer makes its own vectors take turns.
"""

from collections.abc import Mapping

from amaranth.hdl import Cat, Const, Elaboratable, Module, Signal, Value

from rvhd.program import SCRATCH
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    gate,
    host_writes_to,
    one_hot,
    register,
    wire,
)
from rvhd.rtl_model.ports import HOST_BURST, MEMORIES, SCRATCH_BITS

#: The bits of `at` for the main memory's port and for the off-chip port.
MAIN = MEMORIES.index("data")
OFF_CHIP = MEMORIES.index("off_chip")


def memory_at(m: Module, address: Value, is_off_chip: Value) -> Value:
    """A bit for each memory, set for the one that holds the address."""
    scratch = [address[SCRATCH_BITS:] == area.start >> SCRATCH_BITS for area in SCRATCH]
    others = wire(m, "outside_main", Cat(*scratch, is_off_chip))
    return wire(m, "memory_at", Cat(~others.any(), others))


class Request:
    """The signals through which one user reads or writes `width` bits of any memory."""

    def __init__(self, name: str, width: int) -> None:
        # Separate wires, since those on chip depend on the answer to the one off chip.
        self.at = Cat(Signal(name=f"{name}_at_{memory}") for memory in MEMORIES)
        self.address = Signal(32, name=f"{name}_address")
        self.read_data = Signal(width, name=f"{name}_read_data")
        self.write_mask = Signal(width // 8, name=f"{name}_write_mask")
        self.write_data = Signal(width, name=f"{name}_write_data")
        #: A stream's line goes on with the burst of the off-chip access before it.
        self.continues = Signal(name=f"{name}_continues")
        #: With wait states: a stream's line is for main memory, and no line may move yet.
        self.wants_main = Signal(name=f"{name}_wants_main")
        self.held: Value = NEVER


class MemorySwitch(Elaboratable):
    """`word` is a load or store. `lines` are a stream's two sources and its destination, if any."""

    def __init__(
        self, word: Request, lines: list[Request], ports: Mapping[str, Signal], latency: int
    ) -> None:
        self._word = word
        self._lines = lines
        self._ports = ports
        self._latency = latency

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, ports = self._word, self._ports
        sources, destinations = self._lines[:2], self._lines[2:]
        words = len(ports["write_data"]) // 32
        index = word.address[2 : 1 + words.bit_length()]
        chosen = wire(m, "chosen_word", Cat(index == number for number in range(words)))
        word_mask = wire(m, "word_mask", Cat(gate(bit, word.write_mask) for bit in chosen))
        loading = wire(m, "loading", gate(~word.write_mask.any(), word.at))

        stored = [word.write_data.replicate(words), *(line.write_data for line in destinations)]
        m.d.comb += ports["write_data"].eq(any_of(stored))
        for bit, name in enumerate(MEMORIES):
            addresses = ((user.at[bit], user.address) for user in (word, *self._lines))
            reads = ((line.at[bit], (1 << words) - 1) for line in sources)
            writes = ((line.at[bit], line.write_mask) for line in destinations)
            m.d.comb += [
                ports[f"{name}_address"].eq(one_hot(*addresses)),
                ports[f"{name}_read"].eq(one_hot((loading[bit], chosen), *reads)),
                ports[f"{name}_write_mask"].eq(one_hot((word.at[bit], word_mask), *writes)),
            ]

        # A load shares the first source's selector, and then picks its word from the line.
        first_at = wire(m, "first_at", any_of([loading, *(line.at for line in sources[:1])]))
        first = self._selected(m, first_at)
        picked = self._held(m, "picked_word", gate(loading.any(), chosen), first_at.any())
        choices = ((bit, first.word_select(number, 32)) for number, bit in enumerate(picked))
        m.d.comb += word.read_data.eq(one_hot(*choices) if sources else first)
        if sources:
            m.d.comb += [
                sources[0].read_data.eq(first),
                sources[1].read_data.eq(self._selected(m, sources[1].at)),
            ]
        else:
            m.d.comb += ports["streaming"].eq(0)
        self._mark_bursts(m)
        return m

    def _selected(self, m: Module, at: Value) -> Value:
        outputs = (self._ports[f"{name}_read_data"] for name in MEMORIES)
        read_at = self._held(m, "read_at", at, at.any())
        return wire(m, "selected_line", one_hot(*zip(read_at, outputs, strict=True)))

    def _held(self, m: Module, name: str, value: Value, reading: Value) -> Value:
        """What was asked for by the read whose data memory now gives."""
        return register(m, name, value, reading) if self._latency else wire(m, name, value)

    def _mark_bursts(self, m: Module) -> None:
        """Loads or stores go on in a burst at the same word or the next. A stream ends theirs."""
        word, ports = self._word, self._ports
        by_word = word.at[OFF_CHIP]
        this = wire(m, "this_word", gate(by_word, Cat(word.address[2:], word.write_mask.any())))
        latest = Signal(len(this), name="latest_word")
        with m.If(host_writes_to(ports, HOST_BURST)):
            m.d.sync += latest.eq(ports["host_write_data"])
        with m.Elif(ports["off_chip_ready"]):
            m.d.sync += latest.eq(this)
        follows = (this == latest) | (this == latest + Const(1))
        by_line = ((line.at[OFF_CHIP], line.continues) for line in self._lines)
        m.d.comb += ports["off_chip_continues"].eq(one_hot((by_word, follows), *by_line))
