"""Loads and stores. One that spans two words takes a cycle for each, if both exist.

Off chip, each word stays on the port until that is ready.

An atomic instruction that modifies a word is two accesses as well. It reads the word into the
register that a crossing load uses, from where the ALU takes it, and then writes the ALU's result.
"""

from collections.abc import Mapping
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    delayed,
    extend,
    gate,
    register,
    replaced,
    unless,
    wire,
)
from rvhd.rtl_model.modules.memory_switch import OFF_CHIP, Request, memory_at


class Load(NamedTuple):
    """What it takes to pick a load's value out of the words that memory returns."""

    offset: Value
    crossing: Value
    half: Value
    word: Value
    signed: Value


class LoadStore(Elaboratable):
    def __init__(
        self,
        operation: Operation,
        address: Value,
        ports: Mapping[str, Value],
        latency: int,
        settling: Value,
    ) -> None:
        """While a user's instruction is `settling`, its access is checked but not yet made."""
        self._settling = settling
        self._operation = operation
        self._address = address
        self._ports = ports
        self._latency = latency
        self.busy = Signal(name="accessing")
        self.fault = Signal(name="access_fault")
        self.address = Signal(32, name="access_address")
        #: A bit for each byte moved.
        self.size_mask = Signal(4)
        controls, crossing = operation.controls, Signal()
        self.load = Load(
            self.address[:2], crossing, controls["half"], controls["word"], controls["signed"]
        )
        self.earlier_word = Signal(32)
        #: For atomic instructions: the ALU's result, and whether an `sc.w` must not write.
        self.new_word = Signal(32)
        self.refusing = Signal() if "conditional" in controls else NEVER
        self.misaligned = gate(controls["atomic"], self.address[:2].any())
        self.request = Request("word", 32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, ports, load = self._operation.controls, self._ports, self.load
        enable = wire(m, "access", controls.any("load", "store"))
        mask = wire(m, "mask", self.size_mask << load.offset)
        first_word = self.address[2:]
        last_word = wire(m, "last_word", first_word + load.crossing)
        second = Signal()
        request, memory = self.request, memory_at(m, self.address, ports["data_off_chip"])
        waiting = request.at[OFF_CHIP] & ~ports["off_chip_ready"]
        waiting = wire(m, "waiting", any_of([waiting, gate(self._settling, enable & ~self.fault)]))
        modify = controls["modify"]
        has_two_steps = any_of([load.crossing, modify])
        leaving_first = wire(m, "leaving_first", has_two_steps & ~second & ~self.fault & ~waiting)
        # A synchronous memory's word comes a cycle late, and the ALU has to wait for it.
        pausing = NEVER
        if self._latency and "modify" in controls:
            pausing = delayed(m, "pausing", modify & leaving_first)
        m.d.sync += second.eq(any_of([leaving_first | second & waiting, pausing]))

        storing = unless(any_of([gate(modify, ~second), self.refusing]), controls["store"])
        rs2 = self._operation.source("rs2")
        value = wire(m, "stored", gate(storing, replaced(rs2, modify, self.new_word)))
        by_byte = wire(m, "by_byte", Mux(load.offset[0], value.rotate_left(8), value))
        m.d.comb += [
            self.address.eq(
                gate(enable, replaced(self._address, modify, self._operation.source("rs1")))
            ),
            self.size_mask.eq(Cat(enable, load.half | load.word, load.word, load.word)),
            load.crossing.eq(mask[4]),
            self.fault.eq(
                any_of([enable & (ports["data_absent"] | last_word[30]), self.misaligned])
            ),
            self.busy.eq(any_of([has_two_steps & ~second & ~self.fault | waiting, pausing])),
            ports["data_probe"].eq(enable),
            ports["data_first_page"].eq(first_word[10:]),
            ports["data_last_page"].eq(last_word[10:]),
            request.at.eq(
                gate(unless(any_of([self._settling, pausing]), enable & ~self.fault), memory)
            ),
            request.address.eq(Mux(second, last_word, first_word) << 2),
            request.write_mask.eq(gate(storing, Mux(unless(modify, second), mask[4:], mask[:4]))),
            request.write_data.eq(Mux(load.offset[1], by_byte.rotate_left(16), by_byte)),
        ]
        reading = controls.any("load", "modify")
        arriving = delayed(m, "first_arriving", reading & leaving_first, self._latency)
        m.d.comb += self.earlier_word.eq(register(m, "earlier", request.read_data, arriving))
        return m


class LoadAligner(Elaboratable):
    def __init__(self, load: Load, earlier_word: Value, word: Value) -> None:
        self._load = load
        self._earlier_word = earlier_word
        self._word = word
        self.value = Signal(32, name="loaded")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        load = self._load
        words = Cat(Mux(load.crossing, self._earlier_word, self._word), self._word)
        raw = wire(m, "raw", (words >> Cat(Const(0, 3), load.offset))[:32])
        narrow = Mux(load.half, extend(raw[:16], 32, load.signed), extend(raw[:8], 32, load.signed))
        m.d.comb += self.value.eq(Mux(load.word, raw, narrow))
        return m
