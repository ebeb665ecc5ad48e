"""The five-stage core, on synchronous memories.

| Stage | |
|---|---|
| fetch | presents pc to memory |
| decode | gets the word, aligns and decodes it, and reads registers or takes newer values |
| execute | computes, decides branches and traps, presents data addresses; long operations stay |
| memory | gets a load's data and aligns it |
| write-back | writes the register |

Values are forwarded into the operand registers, so that execute starts each cycle from flip-flops
and not from settling multiplexers. Signals are prefixed with their stage's initial.
"""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.aligner import Aligner
from rvhd.rtl_model.modules.core import Core
from rvhd.rtl_model.modules.decoder import (
    PORT_OPERANDS,
    Controls,
    Operation,
    field,
    read_ports,
    source_number,
)
from rvhd.rtl_model.modules.execute import Execute
from rvhd.rtl_model.modules.load_store import Load, LoadAligner
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    delayed,
    gate,
    is_zero,
    register,
    unless,
    wire,
)
from rvhd.rtl_model.modules.slow_ports import DataPort, FetchPort


class Pending(NamedTuple):
    """A result on its way to a register. Number zero means none."""

    number: Value
    value: Value


def _reads(word: Value, controls: Controls, number: Value) -> Value:
    """Whether an instruction reads that register. The comparisons do not wait for the decoder."""
    same = (gate(controls[f"reads_{name}"], field(word, name) == number) for name in PORT_OPERANDS)
    return number.any() & any_of(same)


class PipelinedCore(Core):
    MEMORY_LATENCY = 1
    FILL_CYCLES = 2

    def elaborate(self, platform: object) -> Elaboratable:
        m = Module()
        peripherals = self.peripherals()
        fetch_port, data_port = self._slow_ports()
        ports = {**self.ports, **fetch_port.inner} if fetch_port else self.ports
        fetching = ports["fetch_read"]
        d_missing = fetch_port.missing if fetch_port else NEVER

        # Decode. Memory keeps the word at its output while this stage waits.
        d_valid, d_word = Signal(), ports["fetch_data"]
        d_present = unless(d_missing, d_valid)
        aligner = None
        if self.isa.compressed:  # decode keeps its own pc, and not every instruction takes a read
            fetching, d_halfwords = Signal(name="advancing"), Signal(31)
            d_pc: Value = Cat(0, d_halfwords)
            aligner = Aligner(d_pc, ports["fetch_data"], ports["fetch_absent"])
            d_word, d_controls = aligner.word, self.decode_aligned(m, aligner, d_present)
        else:
            d_pc = register(m, "d_pc", ports["fetch_address"], fetching)
            d_controls = self.decode(m, d_word, ports["fetch_absent"], d_present)
        registers = self.read_registers(m, d_word, d_controls)
        d_ports = read_ports(d_controls)
        d_numbers = [wire(m, "d_number", source_number(d_word, d_controls, p)) for p in d_ports]
        d_leaving = Signal()

        # Execute.
        x_lines = Controls({name: Signal(name=f"x_{name}") for name in d_controls})
        x_controls = peripherals.displace(m, x_lines) if peripherals else x_lines
        x_sources = [
            value if is_zero(value) else Signal(32, name=f"x_source_{port}", reset_less=True)
            for port, value in enumerate(registers.values)
        ]
        x_pc = register(m, "x_pc", d_pc, d_leaving)
        operation = Operation(x_pc, register(m, "x_word", d_word, d_leaving), x_controls, x_sources)
        m.submodules.execute = execute = Execute(
            self.isa, operation, self.ports, self.MEMORY_LATENCY, peripherals, data_port
        )
        x_result = Pending(execute.destination, execute.result)
        x_second = Pending(execute.users.second_destination, execute.users.second_result)

        # Memory and write-back.
        m_valid = delayed(m, "m_valid", execute.done)
        m_loading = delayed(m, "m_loading", x_controls["load"] & execute.done)
        m_result, m_second = self._memory_stage(m, execute, x_controls["load"], m_loading)
        w_result = Pending(
            delayed(m, "w_number", m_result.number),
            register(m, "w_value", m_result.value, m_result.number.any() | m_loading),
        )
        self.write_register(m, registers, *w_result)
        self.write_second_register(m, registers, *m_second)
        newest_first = [x_result, x_second, m_result, m_second, w_result]
        newest_first = [pending for pending in newest_first if not is_zero(pending.number)]

        # Stalls, and the move from decode to execute with forwarded operands.
        x_loading = unless(execute.users.has_first, x_controls["load"])
        load_uses = [
            self.load_use(x_loading, x_result.number, d_numbers),
            gate(execute.users.lacks_second, _reads(d_word, d_controls, x_second.number)),
        ]
        d_waiting = wire(m, "d_waiting", execute.busy | any_of([*load_uses, d_missing]))
        running = unless(execute.stalled, ports["running"])
        m.d.comb += [
            d_leaving.eq(d_controls["valid"] & ~d_waiting & ~execute.redirect),
            fetching.eq(running & ~(d_valid & d_waiting) & ~execute.redirect),
        ]
        m.d.sync += d_valid.eq(fetching | d_valid & d_waiting & ~execute.redirect)
        with m.If(~execute.busy):
            m.d.sync += [x_lines[n].eq(line & d_leaving) for n, line in d_controls.items()]
        for port, number, stored, source in zip(
            d_ports, d_numbers, registers.values, x_sources, strict=True
        ):
            if not is_zero(source):
                with m.If(d_leaving & d_controls.any(*(f"reads_{name}" for name in port))):
                    m.d.sync += source.eq(self.forward(number, stored, newest_first))

        # Fetch.
        x_encoding = operation.word
        if aligner:
            m.d.comb += [
                ports["fetch_read"].eq(fetching & (~d_valid | aligner.next_needs_word)),
                aligner.step.eq(fetching & d_valid),
                aligner.flush.eq(execute.redirect),
            ]
            d_following = d_pc + Mux(aligner.compressed, 2, 4)
            d_next = Mux(execute.redirect, execute.next_pc, d_following)
            self.drive_pc(m, d_halfwords, d_next, d_leaving | execute.redirect)
            x_encoding = register(m, "x_encoding", aligner.encoding, d_leaving)
        next_pc = Mux(execute.redirect, execute.next_pc, ports["fetch_address"] + 4)
        advancing = ports["fetch_read"] | execute.redirect
        self.program_counter(m, ports["fetch_address"], next_pc, advancing)

        filling = [port.busy for port in (fetch_port, data_port) if port]
        draining = m_valid | delayed(m, "w_valid", m_valid)
        self.halt_and_resume(m, execute, any_of([draining, *filling]))
        self.report(m, operation, execute, x_encoding, w_result.value)
        if fetch_port:
            self._place_fetch_port(m, fetch_port, execute, x_controls["refetch"])
        return self.with_clock_enable(m, peripherals, execute.stalled)

    def _slow_ports(self) -> tuple[FetchPort | None, DataPort | None]:
        slow, ports = self.slow, self.ports
        return (
            FetchPort(ports, slow.instruction_cache) if slow.slows_fetch else None,
            DataPort(ports, slow.data_cache, slow.caches_main) if slow.slows_data else None,
        )

    def _place_fetch_port(self, m: Module, port: FetchPort, execute: Execute, fence: Value) -> None:
        """A late word is wanted once the instruction ahead of it leaves execute without a jump."""
        m.submodules.fetch_port = port
        m.d.comb += [
            port.wanted.eq(unless(execute.stalled, ~execute.busy & ~execute.redirect)),
            port.cancel.eq(unless(execute.stalled, execute.redirect)),
            port.fence.eq(unless(execute.stalled, fence)),
        ]

    def forward(self, number: Value, stored: Value, newest_first: Sequence[Pending]) -> Value:
        """The value that a register will have once the instructions ahead have written."""
        value = stored
        for pending in reversed(newest_first):
            value = Mux(number.any() & (pending.number == number), pending.value, value)
        return value

    def load_use(self, loading: Value, destination: Value, needed: Sequence[Value]) -> Value:
        """Whether decode needs a register that the load in execute has yet to get."""
        wanted = any_of(number == destination for number in needed if not is_zero(number))
        return gate(loading, destination.any() & wanted)

    def _memory_stage(
        self, m: Module, execute: Execute, x_load: Value, m_loading: Value
    ) -> tuple[Pending, Pending]:
        """Gives the result, and the second one that a user's instruction may have."""
        access, users = execute.access, execute.users
        m_load = Load(
            *(register(m, f"m_{name}", v, x_load) for name, v in access.load._asdict().items())
        )
        m.submodules.load_aligner = aligner = LoadAligner(
            m_load, access.earlier_word, access.request.read_data
        )
        computed = register(m, "m_computed", execute.result, execute.destination.any() & ~x_load)
        m_number = delayed(m, "m_number", execute.destination)
        second_number, second = users.second_destination, users.second_result
        if not is_zero(second_number):
            second = register(m, "m_second", second, second_number.any())
            second_number = delayed(m, "m_second_number", second_number)
        loaded, second = users.finish_load(m, aligner.value, second)
        m_value = wire(m, "m_value", Mux(m_loading, loaded, computed))
        return Pending(m_number, m_value), Pending(second_number, second)
