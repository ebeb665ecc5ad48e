"""The registers that extensions keep for themselves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Elaboratable, Module, Mux, Signal, Value

from rvhd.isa import InstructionSet
from rvhd.isa.behaviour import State
from rvhd.rtl_model.modules.decoder import identifier
from rvhd.rtl_model.modules.logic import host_writes_to
from rvhd.rtl_model.ports import HOST_STATES


class StateWrite(NamedTuple):
    state: State
    enable: Value
    value: Value


class PrivateState(Elaboratable):
    def __init__(self, isa: InstructionSet, ports: Mapping[str, Signal]) -> None:
        self._states = isa.states
        self._ports = ports
        self._stored = {s: Signal(s.width, name=f"state_{identifier(s.name)}") for s in isa.states}
        accesses = (i for i in isa if i.is_user_defined and i.effects.access)
        late = {s for i in accesses for s in i.effects.state_writes}
        self.values = self._stored | {
            s: Signal.like(self._stored[s]) for s in isa.states if s in late
        }
        #: Filled in by whoever places the modules that write.
        self.writes: Sequence[StateWrite] = ()
        #: Those from the memory stage, one for each state at most. They are forwarded to `values`.
        self.late_writes: Sequence[StateWrite] = ()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports = self._ports
        newest: dict[State, Value] = dict(self._stored)
        for state, enable, value in self.late_writes:
            newest[state] = Mux(enable, value, self._stored[state])
        for state, value in self.values.items():
            if value is not self._stored[state]:
                m.d.comb += value.eq(newest[state])
        for state, enable, value in (*self.late_writes, *self.writes):
            with m.If(enable):
                m.d.sync += self._stored[state].eq(value)
        for index, state in enumerate(self._states):
            for half, bit in enumerate(range(0, state.width, 32)):
                address = HOST_STATES + 2 * index + half
                with m.If(host_writes_to(ports, address)):
                    m.d.sync += self._stored[state][bit : bit + 32].eq(ports["host_write_data"])
        return m
