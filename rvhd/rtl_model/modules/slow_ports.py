"""The counters and caches between the pipeline and memories that have wait states.

The address map outside says how many wait states an address has. The core holds the address for
that long, and then makes the access as it would to any SRAM.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, DomainRenamer, Elaboratable, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from rvhd.rtl_model.modules.cache import CacheController
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    gate,
    host_writes_to,
    one_hot,
    register,
    wire,
)
from rvhd.rtl_model.modules.memory_switch import MAIN, OFF_CHIP, Request, memory_at
from rvhd.rtl_model.modules.peripherals import ALWAYS_ON
from rvhd.rtl_model.ports import HOST_EMPTY_DATA, HOST_FILL_DATA, HOST_FILL_FETCH
from rvhd.system.hierarchy import Cache, Hierarchy
from rvhd.system.timing import Timing


class SlowMemories(NamedTuple):
    """Which of this logic a core has. The numbers of wait states are not built in."""

    slows_fetch: bool = False
    slows_data: bool = False
    instruction_cache: Cache | None = None
    data_cache: Cache | None = None
    caches_main: bool = False

    @classmethod
    def of(cls, timing: Timing) -> "SlowMemories":
        hierarchy = timing.hierarchy
        caches = hierarchy.instruction_cache, hierarchy.data_cache
        return cls(hierarchy.slows_fetch, hierarchy.slows_data, *caches, timing.caches_main)

    @property
    def hierarchy(self) -> Hierarchy:
        """A hierarchy that needs exactly this logic."""
        data_wait_states = int(self.slows_data and not self.caches_main)
        caches = self.instruction_cache, self.data_cache
        return Hierarchy(int(self.slows_fetch), data_wait_states, None, (), *caches)


def _count_waits(m: Module, asking: Value, wait_states: Value, restart: Value) -> Value:
    """Whether an access has waited its turn. Only the cycles in which it is `asking` count."""
    waited = Signal.like(wait_states, name="waited")
    is_due = wire(m, "is_due", waited == wait_states)
    with m.If(restart):
        m.d.sync += waited.eq(0)
    with m.Elif(asking & ~is_due):
        m.d.sync += waited.eq(waited + 1)
    return is_due


def _host_command(m: Module, ports: Mapping[str, Signal], address: int) -> Value:
    return wire(m, "by_host", host_writes_to(ports, address))


class FetchPort(Elaboratable):
    """A word that is late is waited for only once the pipeline is sure to want it.

    So a word of the wrong path is never read from slow memory, and never brings a line in.
    """

    def __init__(self, ports: Mapping[str, Signal], cache: Cache | None) -> None:
        self._ports = ports
        self._cache = cache
        #: The pipeline's side of the fetch port.
        self.inner = {
            name: Signal.like(ports[name], name=f"inner_{name}")
            for name in ("fetch_read", "fetch_address", "fetch_data", "fetch_absent")
        }
        #: The word that was read last has not come yet.
        self.missing = Signal(name="fetch_missing")
        self.wanted = Signal(name="fetch_wanted")
        self.cancel = Signal(name="fetch_cancel")
        self.fence = Signal(name="fetch_fence")
        #: It is bringing a line in for the host.
        self.busy = Signal(name="fetch_port_busy")

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        ports, inner = self._ports, self.inner
        arriving = Cat(ports["fetch_data"], ports["fetch_absent"])
        if self._cache:
            m.submodules.instruction_cache = cache = CacheController(self._cache, flag_bits=1)
            by_host = _host_command(m, ports, HOST_FILL_FETCH)
            m.d.comb += [
                cache.read.eq(inner["fetch_read"] | by_host),
                cache.address.eq(Mux(by_host, ports["host_write_data"], inner["fetch_address"])),
                cache.proceed.eq(self.wanted),
                cache.cancel.eq(self.cancel),
                cache.empty.eq(self.fence.replicate(self._cache.sets)),
                cache.served.eq(ports["fetch_read"]),
                cache.memory_data.eq(arriving),
                self.missing.eq(cache.missing),
                self.busy.eq(by_host | cache.missing),
            ]
            asking, address, arriving = cache.asking, cache.memory_address, cache.read_data
        else:
            asking = wire(m, "asking", inner["fetch_read"] | self.missing & self.wanted)
            held = register(m, "held_address", inner["fetch_address"], inner["fetch_read"])
            address = Mux(self.missing, held, inner["fetch_address"])
            is_late = (asking | self.missing) & ~ports["fetch_read"] & ~self.cancel
            m.d.sync += self.missing.eq(is_late)
        restart = ports["fetch_read"] | self.cancel
        m.d.comb += [
            ports["fetch_address"].eq(address),
            ports["fetch_read"].eq(
                asking & _count_waits(m, asking, ports["fetch_wait_states"], restart)
            ),
            Cat(inner["fetch_data"], inner["fetch_absent"]).eq(arriving),
        ]
        return DomainRenamer(ALWAYS_ON)(m)


class DataPort(Elaboratable):
    """Takes each word of a load or store to the cache or to its memory, and holds up streams.

    A load's miss shows a cycle later, in the memory stage. Then the whole core is `stalled`.
    """

    def __init__(self, ports: Mapping[str, Signal], cache: Cache | None, caches_main: bool) -> None:
        self._ports = ports
        self._cache = cache
        self._caches_main = caches_main
        #: The load-store unit's request, and whether it may go on to its next word.
        self.request: Request
        self.ready = Signal(name="word_ready")
        self.to_memory = Request("slow_word", 32)
        #: A stream's requests, if there are streams. The last is that of its destination.
        self.lines: Sequence[Request] = ()
        self.holding_stream = Signal(name="holding_stream")
        self.stalled: Value = Signal(name="stalled") if cache else NEVER
        #: It is bringing a line in for the host.
        self.busy = Signal(name="data_port_busy")

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        ports, request, out = self._ports, self.request, self.to_memory
        cache = CacheController(self._cache) if self._cache else None
        is_asked = wire(m, "is_asked", request.at.any())
        is_store = wire(m, "is_store", is_asked & request.write_mask.any())
        address: Value = request.address
        if cache:
            address = Mux(self.stalled, cache.memory_address, address)
        m.d.comb += out.address.eq(address)
        by_line = any_of(line.wants_main for line in self.lines)
        line_address = one_hot(*((line.wants_main, line.address) for line in self.lines))
        m.d.comb += ports["data_map_address"].eq(out.address | line_address)

        memory = memory_at(m, out.address, ports["data_map_off_chip"])
        is_slow = wire(m, "is_slow", ports["data_wait_states"].any() | self._caches_main)
        waits = gate(any_of([memory[MAIN], by_line]), ports["data_wait_states"])
        is_cached, filling = NEVER, NEVER
        if cache:
            is_cached = wire(m, "is_cached", memory[OFF_CHIP] | memory[MAIN] & is_slow)
            filling = cache.asking
            # A store spends its first cycle on the tags, as one of its wait states.
            waits = waits | (is_store & is_cached & ~waits.any())
        to_cache = wire(m, "to_cache", gate(is_cached, is_asked & ~is_store))
        direct = wire(m, "direct", is_asked & ~to_cache | filling)

        asking, finished = wire(m, "asking", direct | by_line), Signal()
        is_due = _count_waits(m, asking, wire(m, "waits", waits), finished)
        off_chip = any_of(user.at[OFF_CHIP] for user in (out, *self.lines))
        m.d.comb += [
            finished.eq(asking & is_due & ~(off_chip & ~ports["off_chip_ready"])),
            out.at.eq(gate(direct & is_due, memory)),
            out.write_mask.eq(gate(is_store, request.write_mask)),
            out.write_data.eq(request.write_data),
            self.ready.eq(~direct | finished),
            self.holding_stream.eq(by_line & ~is_due),
        ]
        if not cache:
            m.d.comb += request.read_data.eq(out.read_data)
            return DomainRenamer(ALWAYS_ON)(m)

        m.submodules.data_cache = cache
        by_host = _host_command(m, ports, HOST_FILL_DATA)
        storing, has_looked = wire(m, "storing", is_store & is_cached), Signal()
        m.d.sync += has_looked.eq(storing & ~finished)
        was_cached = register(m, "was_cached", to_cache, is_asked)
        everything = gate(_host_command(m, ports, HOST_EMPTY_DATA), (1 << len(cache.empty)) - 1)
        m.d.comb += [
            cache.read.eq(to_cache | by_host),
            cache.look_up.eq(storing & ~has_looked),
            cache.address.eq(Mux(by_host, ports["host_write_data"], request.address)),
            cache.write_mask.eq(gate(storing & finished, request.write_mask)),
            cache.write_data.eq(request.write_data),
            cache.proceed.eq(1),
            cache.empty.eq(everything | self._overwritten_sets(m, is_slow)),
            cache.served.eq(filling & finished),
            cache.memory_data.eq(out.read_data),
            request.read_data.eq(Mux(was_cached, cache.read_data, out.read_data)),
            self.stalled.eq(cache.missing),
            self.busy.eq(by_host | cache.missing),
        ]
        return DomainRenamer(ALWAYS_ON)(m)

    def _overwritten_sets(self, m: Module, is_slow: Value) -> Value:
        """A stream writes past the cache, so the sets that could hold its line are emptied."""
        if not (self.lines and self._cache):
            return NEVER
        line, cache = self.lines[-1], self._cache
        writing = wire(m, "overwriting", line.at[OFF_CHIP] | line.at[MAIN] & is_slow)
        together = min(max(len(line.write_mask) // cache.line, 1), cache.sets)
        lowest = cache.line_bits + exact_log2(together)
        group = line.address[lowest : 32 - cache.tag_bits] if together < cache.sets else Const(0, 1)
        groups = wire(m, "overwritten", (writing << group)[: cache.sets // together])
        return Cat(bit.replicate(together) for bit in groups)
