"""Places a system's devices between the load-store unit and the memories, and stops the clock.

An access to a device takes one cycle, as one to memory does, and never reaches a memory port. The
devices and `mcycle` are in the domain `ALWAYS_ON`. All else has a clock enable, which is off while
a `wfi` sleeps.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth.hdl import (
    Cat,
    Const,
    DomainRenamer,
    Elaboratable,
    Module,
    Mux,
    Signal,
    Value,
)

from rvhd.isa.csrs import Interrupt
from rvhd.rtl_model.modules.decoder import Controls
from rvhd.rtl_model.modules.logic import NEVER, any_of, delayed, gate, register, unless, wire
from rvhd.rtl_model.modules.memory_switch import Request
from rvhd.rtl_model.modules.timer import Timer
from rvhd.rtl_model.modules.uart import STATE_WORDS, SerialLine, Uart
from rvhd.rtl_model.ports import HOST_TIMER, HOST_UART
from rvhd.system.devices import FINISH_FAIL, SIZES, TIMER_WORDS, Device, has_timer

ALWAYS_ON = "always_on"
#: Control lines that an interrupt leaves alone, by how their names start, which keeps it off the
#: longest paths. A trap drops their result, and a load or store is told that nothing is there.
_HARMLESS_LINES = (
    *(
        "valid",
        "has_",
        "reads_",
        "custom_",
        "immediate",
        "upper",
        "pc_relative",
        "load",
        "store",
        "half",
        "word",
    ),
    *("sum", "subtract", "less", "xor", "and", "shift", "left", "multiply", "high", "signed"),
)


class Peripherals(Elaboratable):
    """`latency` is that of memory."""

    def __init__(
        self,
        devices: Sequence[Device],
        ports: Mapping[str, Signal],
        latency: int,
        serial: SerialLine | None = None,
    ) -> None:
        self._devices, self._ports = devices, ports
        self._latency, self._serial = latency, serial
        self.has_interrupts = has_timer(devices)
        #: The address of the load or store in execute, and whether that is a device's.
        self.address = Signal(32, name="device_address")
        self.selected = Signal(name="device_selected")
        #: There is neither a memory nor a device there, or an interrupt has displaced it.
        self.absent = Signal(name="nothing_there")
        #: The load-store unit's request, and what of it goes on to the memories.
        self.request: Request
        self.to_memory = Request("to_memory", 32)
        self.busy = Signal(name="device_busy")
        self.mtime = Signal(64)
        self.mip = Signal(32)
        # The CSRs drive these: an enabled interrupt is pending, and one may be taken.
        self.wake = Signal()
        self.interrupting = Signal()
        self._taken = Signal(name="interrupt")
        #: There is an instruction in execute, and it will be there in the next cycle too.
        self.is_executing = Signal()
        self.is_staying = Signal()
        #: A `wfi` is in execute, and stays.
        self.waiting = Signal()

    def displace(self, m: Module, controls: Controls) -> Controls:
        """An interrupt takes the place of an instruction that has not begun."""
        if not self.has_interrupts:
            return controls
        was_busy = delayed(m, "has_begun", self.is_staying)
        taken = self._taken
        m.d.comb += taken.eq(self.interrupting & controls["valid"] & ~was_busy)
        acting = [name for name in controls if not name.startswith(_HARMLESS_LINES)]
        kept = {name: wire(m, f"kept_{name}", controls[name] & ~taken) for name in acting}
        legal = controls["legal"] | taken
        return Controls({**controls, **kept, "legal": legal, "interrupt": taken})

    def sleeping(self, m: Module) -> Value:
        """The core sleeps once the stages behind the `wfi` have drained."""
        if not self.has_interrupts:
            return NEVER
        sleeping, quiet = self._ports["sleeping"], self.waiting & ~self._ports["fetch_read"]
        drained = delayed(m, "drained", quiet & delayed(m, "was_quiet", quiet))
        m.d.comb += sleeping.eq(quiet & drained)
        return sleeping

    def elaborate(self, platform: object) -> Any:
        m = Module()
        request, to_memory, running = self.request, self.to_memory, self._ports["running"]
        # Time starts with the first instruction, and waits while the core is halted.
        has_started = Signal()
        m.d.sync += has_started.eq(has_started | self.is_executing)
        tick = wire(m, "tick", running & (has_started | self.is_executing))

        place = {
            "finisher": self._place_finisher,
            "timer": self._place_timer,
            "uart": self._place_uart,
        }
        selects, answers = [], []
        for kind, start in self._devices:
            low_bits = SIZES[kind].bit_length() - 1
            selects.append(wire(m, f"at_{kind}", self.address[low_bits:] == start >> low_bits))
            accessed = wire(m, f"{kind}_accessed", selects[-1] & request.at.any())
            answers += place[kind](m, accessed, request.write_mask.any(), tick)

        was_selected: Value = self.selected
        answer = wire(m, "answer", any_of(answers))
        if self._latency:
            was_selected = register(m, "was_selected", self.selected, request.at.any())
            answer = register(m, "held_answer", answer, self.selected)
        m.d.comb += [
            self.selected.eq(any_of(selects)),
            self.absent.eq(self._ports["data_absent"] & ~self.selected | self._taken),
            to_memory.at.eq(gate(~self.selected, request.at)),
            to_memory.address.eq(request.address),
            to_memory.write_mask.eq(request.write_mask),
            to_memory.write_data.eq(request.write_data),
            request.read_data.eq(Mux(was_selected, answer, to_memory.read_data)),
        ]
        return DomainRenamer(ALWAYS_ON)(m)

    def _place_finisher(
        self, m: Module, accessed: Value, stores: Value, tick: Value
    ) -> list[Value]:
        ports, request = self._ports, self.request
        fails = (request.write_data[:16] == FINISH_FAIL) & request.write_mask[3]
        with m.If(accessed & stores):
            m.d.sync += [
                ports["finished"].eq(1),
                ports["exit_status"].eq(gate(fails, request.write_data[16:])),
            ]
        return []

    def _place_timer(self, m: Module, accessed: Value, stores: Value, tick: Value) -> list[Value]:
        m.submodules.timer = timer = Timer()
        by_core = gate(accessed, Cat(self.address[2:16] == offset >> 2 for offset in TIMER_WORDS))
        by_host = self._host_strobes(m, HOST_TIMER, len(TIMER_WORDS))
        data = Mux(by_host.any(), self._ports["host_write_data"], self.request.write_data)
        m.d.comb += [
            timer.tick.eq(tick),
            timer.select.eq(by_core | by_host),
            timer.write.eq(accessed & stores | by_host.any()),
            timer.write_data.eq(gate(timer.write, data)),
            self.mtime.eq(timer.mtime),
            self.mip[Interrupt.SOFTWARE.number].eq(timer.software_interrupt),
            self.mip[Interrupt.TIMER.number].eq(timer.timer_interrupt),
        ]
        return [timer.read_data]

    def _place_uart(self, m: Module, accessed: Value, stores: Value, tick: Value) -> list[Value]:
        m.submodules.uart = uart = Uart(self._serial)
        if self._serial:  # a whole chip sends its last character to the end, and none after that
            tick, accessed = Const(1), unless(self._ports.get("finished", NEVER), accessed)
        ports, offset = self._ports, wire(m, "uart_offset", gate(accessed, self.address[:3]))
        m.d.comb += [
            ports["uart_tx"].eq(uart.tx),
            uart.rx.eq(ports["uart_rx"]),
            uart.tick.eq(tick),
            uart.address.eq(offset),
            uart.read.eq(accessed & ~stores),
            uart.write.eq(accessed & stores),
            uart.write_data.eq(
                gate(uart.write, self.request.write_data).word_select(offset[:2], 8)
            ),
            uart.load.eq(self._host_strobes(m, HOST_UART, STATE_WORDS)),
            uart.load_data.eq(ports["host_write_data"]),
            self.busy.eq(uart.write & uart.busy),
        ]
        return [Cat(gate(accessed & (offset[:2] == lane), uart.read_data) for lane in range(4))]

    def _host_strobes(self, m: Module, first: int, count: int) -> Value:
        named = Cat(self._ports["host_address"] == first + word for word in range(count))
        return wire(m, "by_host", gate(self._ports["host_write"], named))
