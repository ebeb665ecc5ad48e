"""Carries loads and stores to the devices, and counts them.

No page of a device is present, so native code stops before an access. The bus then writes a pass
for that instruction and address, which holds the answer and says how long it is good for. The
interpreter honours passes by itself, so a polling loop comes back only when something changes.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rvhd.dialects import GNU
from rvhd.isa import Decoded
from rvhd.isa.words import WORD
from rvhd.program import Program
from rvhd.simulator import layout
from rvhd.simulator.devices import missing
from rvhd.simulator.devices.finisher import Finisher
from rvhd.simulator.devices.model import Model, Reading, Unmodelled
from rvhd.simulator.devices.terminal import Terminal
from rvhd.simulator.devices.timer import Timer
from rvhd.simulator.devices.uart import Uart
from rvhd.simulator.engine import Engine
from rvhd.simulator.hart import Registers
from rvhd.simulator.host import Console
from rvhd.simulator.layout import Arena, Pass
from rvhd.simulator.memory import AddressMap, Memory
from rvhd.simulator.stops import DeviceFault
from rvhd.system import System
from rvhd.system.devices import (
    CONSOLE,
    TITLES,
    VIRT,
    VIRT_RAM,
    Device,
    calls_spike,
    is_linked_for_virt,
)
from rvhd.system.tally import Events

_USES = struct.Struct(f"={Pass.USES.offset}xq")
_NO_PASS = bytes(Pass.SIZE)


class Access(NamedTuple):
    """The load or store at pc, which has not run yet."""

    decoded: Decoded
    address: int
    size: int
    is_store: bool

    def __str__(self) -> str:
        verb = "store to" if self.is_store else "load from"
        return f"{self.size}-byte {verb} {self.address:#010x}"


@dataclass(slots=True)
class Route:
    """The way from one load or store, in one context, to one register. It is kept for reuse."""

    access: Access
    device: Device
    model: Model
    offset: int
    #: Where its pass goes in the table, and the first two words of that.
    place: int
    key: int
    context: int
    accounts: tuple[Events, ...] = ()


def attachments(system: System, program: Program) -> AddressMap:
    """Where devices are left open, a program that is linked for `virt` can reach all of them."""
    ram_start, devices = system.ram_start, system.devices or ()
    if system.devices is None and is_linked_for_virt(program):
        devices = VIRT
        if calls_spike(program):
            devices = system.with_devices_for(program).devices or ()
        if not program.foreign:
            ram_start = VIRT_RAM
    memory = program.dialect.memory if ram_start is None else GNU.memory
    if memory.console is not None:
        devices = (*devices, Device(CONSOLE, memory.console))
    suspects = [known.span for known in missing.known_devices(program, memory)]
    return AddressMap(ram_start, devices, suspects, memory)


class Bus:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        engine: Engine,
        program: Program,
        console: Console,
        address_map: AddressMap,
    ) -> None:
        self._control, self._memory, self._engine = arena.control, memory, engine
        self._program = program
        self._registers = Registers(arena).values
        self._passes = arena.view(layout.PASSES, Pass.COUNT * Pass.SIZE)
        #: By pc, address and context.
        self._routes: dict[tuple[int, int, int], Route] = {}
        #: The routes whose passes are out, by their places.
        self._holders: dict[int, Route] = {}
        self.timer, self.uart = Timer(arena.control), Uart(console)
        models: dict[str, Model] = {"finisher": Finisher(), "timer": self.timer, "uart": self.uart}
        models[CONSOLE] = Terminal(console)
        self._attached = [(d.span, d, models[d.kind]) for d in address_map.devices]
        self._timers = {device for _, device, model in self._attached if model is self.timer}
        self._missing = missing.known_devices(program, address_map.memory)
        #: Those that the program has accessed, or been woken by.
        self.used: set[Device] = set()

    def holds(self, address: int) -> bool:
        return any(address in span for span, _, _ in self._attached)

    def note_timer_use(self) -> None:
        self.used |= self._timers

    def route(self, decoded: Decoded, is_store: bool) -> Route | None:
        """The route of the access that native code has stopped before, if it goes to a device."""
        control = self._control
        pc, address, context = control.pc, control.address, control.context
        route = self._routes.get((pc, address, context))
        if route and route.access.decoded is decoded:
            return route
        for span, device, model in self._attached:
            if address in span:
                access = Access(decoded, address, control.size, is_store)
                if address % access.size or not _is_plain(decoded):
                    raise _refusal(access, device, "takes only plain, aligned loads and stores")
                offset = address - span.start
                place = (pc >> 1) % Pass.COUNT * Pass.SIZE
                route = Route(access, device, model, offset, place, pc << 32 | address, context)
                self._routes[pc, address, context] = route
                return route
        return None

    def serve(self, route: Route, retire: Callable[[], bool], arrived: Callable[[], None]) -> None:
        """`retire` runs the instruction and says whether it could. `arrived` reports new input."""
        control, access, model, offset = self._control, route.access, route.model, route.offset
        now = control.cycles + control.event_cycles
        wait = 0
        stored = self._stored(access)
        try:
            if stored is None:
                reading = model.read(offset, access.size, now)
            else:
                reading = Reading(0, until=now + 1)
                wait = model.admit(offset, access.size, stored, now)
        except Unmodelled as reason:
            raise _refusal(access, route.device, str(reason)) from None
        if not self.used:
            self._engine.drop_pairs()
        self.used.add(route.device)
        self._issue_pass(route, reading, wait)
        if not retire():
            self.recall_passes()
        elif stored is not None:
            for holder in list(self._holders.values()):
                if holder.model is model and model.affects(offset, holder.offset):
                    self._recall(holder)
            for account in self._accounts(route):
                account.device_wait += wait
            control.deadline = 0
            model.write(offset, stored, now + wait)
        else:
            has_changed = model.after_read(offset)
            has_input = model.take_input(now)
            if has_changed or has_input:
                self.recall_passes()
            if has_input:
                arrived()

    def peek(self, address: int, size: int) -> bytes:
        """At most a word of a device that it `holds`, for a debugger. It changes nothing."""
        span, _, model = next(entry for entry in self._attached if address in entry[0])
        now = self._control.cycles + self._control.event_cycles
        size = min(size, model.width)
        try:
            value, _, rate, shift = model.read(address - span.start, size, now)
        except Unmodelled as reason:
            raise DeviceFault(f"the device at {address:#010x} {reason}") from None
        return int(value + rate * now >> shift & WORD).to_bytes(4, "little")[:size]

    def refuse_missing(self, access: Access) -> None:
        """Raise if an access that has no memory yet is meant for a device."""
        for known in self._missing:
            if access.address in known.span and missing.is_meant_for(
                known, self._memory, access.address, self._stored(access)
            ):
                raise DeviceFault(
                    f"{access}, which is {known.title}; this system lacks it, and {known.advice}"
                )

    def refuse_overwriting(self, address: int) -> None:
        """Raise if a store to code is meant for the UART."""
        if missing.hides_uart(self._program) and address in missing.UART_REGISTERS:
            raise DeviceFault(f"store to {address:#010x}, {missing.HIDDEN_UART}")

    def refuse_polling(self) -> None:
        """Raise if the program polls a UART that its code hides. Watching loads would be slow."""
        if missing.hides_uart(self._program) and missing.polls_uart(
            self._engine.code, self._control.pc, self._registers
        ):
            raise DeviceFault(f"this loop polls {missing.LINE_STATUS:#010x}, {missing.HIDDEN_UART}")

    def recall_passes(self) -> None:
        """Withdraw all passes, and count the accesses that they let through."""
        for route in list(self._holders.values()):
            self._recall(route)

    def _issue_pass(self, route: Route, reading: Reading, wait: int) -> None:
        if holder := self._holders.get(route.place):
            self._recall(holder)
        self._holders[route.place] = route
        Pass.WHOLE.pack_into(self._passes, route.place, route.key, route.context, *reading, wait, 0)

    def _recall(self, route: Route) -> None:
        place = route.place
        (uses,) = _USES.unpack_from(self._passes, place)
        self._passes[place : place + Pass.SIZE] = _NO_PASS
        del self._holders[place]
        if uses:
            for account in self._accounts(route):
                account.device_accesses += uses

    def _accounts(self, route: Route) -> tuple[Events, ...]:
        """They are opened only once the route's instruction has run."""
        if not route.accounts:
            site = route.key >> 32, route.access.decoded.instruction
            route.accounts = self._engine.accounts(site, route.context)
        return route.accounts

    def _stored(self, access: Access) -> int | None:
        if not access.is_store:
            return None
        scalar = access.decoded.instruction.effects.access
        if scalar and not scalar.is_atomic and not scalar.stores_rs2:
            return int(self._control.stored)
        mask = (1 << 8 * min(access.size, 4)) - 1
        return self._registers[access.decoded.fields.get("rs2", 0)] & mask


def _refusal(access: Access, device: Device, reason: str) -> DeviceFault:
    return DeviceFault(f"{access}: the {TITLES[device.kind]} {reason}")


def _is_plain(decoded: Decoded) -> bool:
    """Neither a stream nor an atomic access."""
    access = decoded.instruction.effects.access
    return access is not None and not access.is_atomic
