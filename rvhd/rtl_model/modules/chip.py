"""A whole chip: a core with its devices, the memories, and the logic that starts the program.

That logic stands in for the host. After a reset it waits for the memories, writes the registers and
pc through the host port, and resumes the core once. A later halt is the end of the program.
"""

from collections.abc import Sequence

from amaranth.hdl import ClockDomain, Elaboratable, Module, Signal, Value
from amaranth.lib.cdc import FFSynchronizer

from rvhd.program import SCRATCH
from rvhd.rtl_model.modules.block_ram import BlockRam, Region
from rvhd.rtl_model.modules.core import Core
from rvhd.rtl_model.modules.logic import any_of, gate, one_hot, register, wire
from rvhd.rtl_model.ports import BASES, HOST_REGISTERS, MEMORIES, Port
from rvhd.simulator.layout import PAGE_BITS

PINS = (
    Port("clk", "input", 1, "everything happens on the rising edge"),
    Port("rst", "input", 1, "high starts the program again; may be asynchronous, or tied low"),
    Port("uart_rx", "input", 1, "8N1, high when idle; may be asynchronous"),
    Port("uart_tx", "output", 1, "8N1, high when idle"),
    Port("stopped", "output", 1, "the program has ended"),
    Port("trapped", "output", 1, "what ended it was a trap that had no handler"),
)


class Chip(Elaboratable):
    """`start` has the first values of the 32 registers, and then of pc.

    With `ebreak_ends`, an `ebreak` is taken for the semihosting call that a C library exits with.
    """

    def __init__(
        self, core: Core, regions: Sequence[Region], start: Sequence[int], ebreak_ends: bool
    ) -> None:
        self._core, self._regions = core, regions
        self._start, self._ebreak_ends = start, ebreak_ends
        self.pins = {pin.name: Signal(name=pin.name) for pin in PINS}

    def elaborate(self, platform: object) -> Module:
        m, pins, ports = Module(), self.pins, self._core.ports
        m.domains.sync = domain = ClockDomain()
        domain.clk.name, domain.rst.name = "clock", "reset"
        m.submodules.reset_synchronizer = FFSynchronizer(pins["rst"], domain.rst, init=1)
        m.submodules.core = self._core
        rams = {region: BlockRam(region, len(ports["write_data"])) for region in self._regions}
        for region, ram in rams.items():
            m.submodules[f"memory_{region.address:08x}"] = ram
        self._connect_fetch(m, {region: ram for region, ram in rams.items() if region.has_code})
        for name in MEMORIES[:-1]:  # nothing lies off chip
            self._connect_data(m, name, {r: ram for r, ram in rams.items() if _port(r) == name})
        for probe in (name for name in ports if name.endswith("_probe")):
            self._answer_probe(m, probe.removesuffix("_probe"))
        has_started = self._boot(m, any_of(ram.restoring for ram in rams.values()))
        finished = ports.get("finished", 0)
        m.d.comb += [
            domain.clk.eq(pins["clk"]),
            ports["ebreak_is_call"].eq(self._ebreak_ends),
            ports["uart_rx"].eq(pins["uart_rx"]),
            pins["uart_tx"].eq(ports["uart_tx"]),
        ]
        m.d.sync += [
            pins["stopped"].eq(has_started & ports["halted"] | finished),
            pins["trapped"].eq(ports["trapped"] & (finished == 0)),
        ]
        return m

    def _connect_fetch(self, m: Module, rams: dict[Region, BlockRam]) -> None:
        ports = self._core.ports
        outputs = []
        address, reading = ports["fetch_address"], ports["fetch_read"]
        for region, ram in rams.items():
            m.d.comb += [ram.fetch_address.eq(address - region.address), ram.fetch.eq(reading)]
            was_there = register(m, "fetched_there", _holds(region, address[PAGE_BITS:]), reading)
            outputs.append((was_there, ram.fetch_data))
        m.d.comb += [
            ports["fetch_data"].eq(_selected(outputs)),
            ports["fetch_absent"].eq(~any_of(was_there for was_there, _ in outputs)),
        ]

    def _connect_data(self, m: Module, name: str, rams: dict[Region, BlockRam]) -> None:
        """The core makes no access that a probe has refused, so a lone memory needs no decoder."""
        ports = self._core.ports
        outputs = []
        address, read, write_mask = (
            ports[f"{name}_{s}"] for s in ("address", "read", "write_mask")
        )
        for region, ram in rams.items():
            chosen = wire(m, "chosen", _holds(region, address[PAGE_BITS:]) | (len(rams) == 1))
            m.d.comb += [
                ram.address.eq(address - (region.address - BASES[name])),
                ram.read.eq(gate(chosen, read)),
                ram.write_mask.eq(gate(chosen, write_mask)),
                ram.write_data.eq(ports["write_data"]),
            ]
            outputs.append((register(m, "was_chosen", chosen, read.any()), ram.read_data))
        if outputs:
            m.d.comb += ports[f"{name}_read_data"].eq(_selected(outputs))

    def _answer_probe(self, m: Module, name: str) -> None:
        ports = self._core.ports
        first, last = ports[f"{name}_first_page"], ports[f"{name}_last_page"]
        is_there = any_of(_holds(region, first) & _holds(region, last) for region in self._regions)
        m.d.comb += ports[f"{name}_absent"].eq(ports[f"{name}_probe"] & ~is_there)

    def _boot(self, m: Module, restoring: Value) -> Value:
        """Gives whether the core has been resumed. pc's address follows those of the registers."""
        ports, count = self._core.ports, len(self._start)
        step = Signal(range(count + 2), name="boot_step")
        has_started = wire(m, "has_started", step == count + 1)
        is_stepping = wire(m, "is_stepping", ~restoring & ~has_started)
        with m.If(is_stepping):
            m.d.sync += step.eq(step + 1)
        values = ((step == index, value) for index, value in enumerate(self._start) if value)
        m.d.sync += [
            ports["host_address"].eq(HOST_REGISTERS | step),
            ports["host_write_data"].eq(one_hot(*values)),
            ports["host_write"].eq(is_stepping & (step < count)),
            ports["host_resume"].eq(is_stepping & (step == count)),
        ]
        return has_started & ~ports["host_resume"]


def _selected(outputs: Sequence[tuple[Value, Value]]) -> Value:
    """The data of the memory that was chosen. A lone memory needs no multiplexer."""
    return one_hot(*outputs) if len(outputs) > 1 else outputs[0][1]


def _port(region: Region) -> str:
    """The core's memory port that reaches it."""
    scratch = (f"scratch{n}" for n, area in enumerate(SCRATCH) if region.address in area)
    return next(scratch, "data")


def _holds(region: Region, page: Value) -> Value:
    """Only the bits that vary within the region go through a comparator's carry chain."""
    first, last = (address >> PAGE_BITS for address in (region.span[0], region.span[-1]))
    varying = (first ^ last).bit_length()
    low, mask = page[:varying], (1 << varying) - 1
    holds = page[varying:] == first >> varying
    if first & mask:
        holds &= low >= first & mask
    if ~last & mask:
        holds &= low <= last & mask
    return holds
