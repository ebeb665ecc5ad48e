"""Users' register instructions behind the coprocessor port of another maker's core."""

from collections.abc import Sequence
from typing import ClassVar

from amaranth.hdl import ClockDomain, Const, Elaboratable, Module, Signal, Value

from rvhd.isa import Instruction
from rvhd.isa.coprocessing import coprocessor_cycles
from rvhd.isa.sizes import BASE_SIZE
from rvhd.rtl_model.modules.decoder import Decoder, Operation, core_lines, field, identifier
from rvhd.rtl_model.modules.generated.units import GeneratedUnits, Surroundings
from rvhd.rtl_model.modules.logic import any_of, register, wire
from rvhd.rtl_model.ports import Port

_NO_ADDRESS = Const(0, 32)
_ID_BITS = 4
#: The cycles in which the two instructions ahead of one in decode write their registers.
_DRAIN_CYCLES = 2


class Coprocessor(Elaboratable):
    #: The first two are the clock, and a reset that is active low.
    PORTS: ClassVar[tuple[Port, ...]]

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._instructions = instructions
        self.ports = {port.name: Signal(port.width, name=port.name) for port in self.PORTS}

    def _clocked_module(self) -> Module:
        m = Module()
        clock, reset, *_ = self.ports.values()
        m.domains.sync = domain = ClockDomain()
        m.d.comb += [domain.clk.eq(clock), domain.rst.eq(~reset)]
        return m

    def _place_units(
        self, m: Module, operation: Operation, done: Value, dropped: Value
    ) -> GeneratedUnits:
        """An instruction that is `done` sets its state, unless it is `dropped`."""
        used = dict.fromkeys(state for i in self._instructions for state in i.effects.states())
        states = {s: Signal(s.width, name=f"state_{identifier(s.name)}") for s in used}
        around = Surroundings(
            states=states,
            loans={},
            target=_NO_ADDRESS,
            following_pc=_NO_ADDRESS,
            done=done,
            trap=dropped,
            alignment=BASE_SIZE,
            latency=0,
            cycles_of=coprocessor_cycles,
        )
        units = GeneratedUnits(self._instructions, operation, around)
        for name, module in units.modules.items():
            m.submodules[name] = module
        for state, enable, value in units.state_writes:
            with m.If(enable):
                m.d.sync += states[state].eq(value)
        return units


class Pcpi(Coprocessor):
    """It answers in the cycle in which it is asked, or in the last of its latency."""

    PORTS = (
        Port("clk", "input", 1, ""),
        Port("resetn", "input", 1, "synchronous, active low"),
        Port("pcpi_valid", "input", 1, "the core holds an instruction that it does not know"),
        Port("pcpi_insn", "input", 32, ""),
        Port("pcpi_rs1", "input", 32, ""),
        Port("pcpi_rs2", "input", 32, ""),
        Port("pcpi_wr", "output", 1, "write pcpi_rd to rd"),
        Port("pcpi_rd", "output", 32, ""),
        Port("pcpi_wait", "output", 1, "it is one of these, and needs more cycles"),
        Port("pcpi_ready", "output", 1, "it is done; without this or pcpi_wait, the core traps"),
    )

    def elaborate(self, platform: object) -> Module:
        m = self._clocked_module()
        ports = self.ports
        word, sources = ports["pcpi_insn"], [ports["pcpi_rs1"], ports["pcpi_rs2"]]
        m.submodules.decoder = decoder = Decoder(
            self._instructions, core_lines, word, ports["pcpi_valid"]
        )
        controls, done, unmet = decoder.controls, Signal(), Signal()
        units = self._place_units(
            m, Operation(_NO_ADDRESS, word, controls, [*sources]), done, unmet
        )
        m.d.comb += [
            unmet.eq(units.illegal),
            done.eq(controls["legal"] & ~units.busy),
            ports["pcpi_ready"].eq(done & ~unmet),
            ports["pcpi_wait"].eq(units.busy),
            ports["pcpi_wr"].eq(controls["writes_rd"]),
            ports["pcpi_rd"].eq(units.result),
        ]
        return m


class CvXif(Coprocessor):
    """An instruction is held from its issue until it is committed and has had its cycles.

    Its result is then held until the core takes it. So one can be accepted in every cycle.
    """

    PORTS = (
        Port("clk_i", "input", 1, ""),
        Port("rst_ni", "input", 1, "synchronous, active low"),
        Port("ex_ready_i", "input", 1, "the core's execute stage can take an instruction"),
        Port("issue_valid", "input", 1, ""),
        Port("issue_ready", "output", 1, ""),
        Port("issue_instr", "input", 32, ""),
        Port("issue_id", "input", _ID_BITS, ""),
        Port("issue_rs", "input", 96, "rs1, rs2 and rs3, from bit 0 up"),
        Port("issue_rs_valid", "input", 3, ""),
        Port("issue_accept", "output", 1, ""),
        Port("issue_writeback", "output", 1, ""),
        Port("commit_valid", "input", 1, ""),
        Port("commit_id", "input", _ID_BITS, ""),
        Port("commit_kill", "input", 1, ""),
        Port("result_valid", "output", 1, ""),
        Port("result_ready", "input", 1, ""),
        Port("result_id", "output", _ID_BITS, ""),
        Port("result_data", "output", 32, ""),
        Port("result_rd", "output", 5, ""),
        Port("result_we", "output", 1, ""),
    )

    def elaborate(self, platform: object) -> Module:
        m = self._clocked_module()
        ports = self.ports
        is_held, leaving, was_committed = Signal(), Signal(), Signal()
        accepting = self._issue(m, ~is_held | leaving)
        word, number = (register(m, n, ports[f"issue_{n}"], accepting) for n in ("instr", "id"))
        sources = [
            register(m, "rs", ports["issue_rs"].word_select(n, 32), accepting) for n in range(3)
        ]
        m.submodules.decoder = decoder = Decoder(self._instructions, core_lines, word, is_held)

        is_decided = ports["commit_valid"] & (ports["commit_id"] == number) & ~was_committed
        is_killed = wire(m, "is_killed", is_held & is_decided & ports["commit_kill"])
        is_committed = wire(m, "is_committed", was_committed | is_decided)
        operation = Operation(_NO_ADDRESS, word, decoder.controls, [*sources])
        units = self._place_units(m, operation, leaving, is_killed)
        has_room = ~ports["result_valid"] | ports["result_ready"]
        m.d.comb += leaving.eq(is_killed | is_held & is_committed & ~units.settling & has_room)
        with m.If(accepting):  # the commit may come with the issue
            at_once = ports["commit_valid"] & (ports["commit_id"] == ports["issue_id"])
            m.d.sync += [is_held.eq(~(at_once & ports["commit_kill"])), was_committed.eq(at_once)]
        with m.Else():
            m.d.sync += [is_held.eq(is_held & ~leaving), was_committed.eq(is_committed)]

        with m.If(leaving & ~is_killed):
            m.d.sync += [
                ports["result_valid"].eq(1),
                ports["result_id"].eq(number),
                ports["result_data"].eq(units.result),
                ports["result_rd"].eq(field(word, "rd")),
                ports["result_we"].eq(decoder.controls["writes_rd"]),
            ]
        with m.Elif(ports["result_ready"]):
            m.d.sync += ports["result_valid"].eq(0)
        return m

    def _issue(self, m: Module, is_free: Value) -> Value:
        """Gives whether an instruction is accepted at this clock edge.

        CV32E40X 0.6 marks operands as valid too early: all while its execute stage is busy, and
        rs3, which it does not forward, until the instructions ahead have written their registers.
        """
        ports = self.ports
        m.submodules.issue_decoder = decoder = Decoder(
            self._instructions, core_lines, ports["issue_instr"], ports["issue_valid"]
        )
        controls, drained = decoder.controls, Signal(range(_DRAIN_CYCLES + 1))
        is_drained = drained == _DRAIN_CYCLES
        valid = [*ports["issue_rs_valid"][:2], ports["issue_rs_valid"][2] & is_drained]
        is_early = any_of(controls[f"reads_rs{n}"] & ~bit for n, bit in enumerate(valid, 1))
        m.d.comb += [
            ports["issue_ready"].eq(~controls["legal"] | is_free & ports["ex_ready_i"] & ~is_early),
            ports["issue_accept"].eq(controls["legal"]),
            ports["issue_writeback"].eq(controls["writes_rd"]),
        ]
        with m.If(ports["issue_ready"]):
            m.d.sync += drained.eq(0)
        with m.Elif(ports["ex_ready_i"] & ~is_drained):
            m.d.sync += drained.eq(drained + 1)
        return wire(m, "accepting", controls["legal"] & ports["issue_ready"])
