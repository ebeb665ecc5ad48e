"""The registers that extensions keep for themselves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Elaboratable, Module, Signal, Value

from rvhd.isa import InstructionSet
from rvhd.isa.behaviour import State
from rvhd.rtl_model.modules.decoder import identifier
from rvhd.rtl_model.ports import HOST_STATES


class StateWrite(NamedTuple):
    state: State
    enable: Value
    value: Value


class PrivateState(Elaboratable):
    def __init__(self, isa: InstructionSet, ports: Mapping[str, Signal]) -> None:
        self._states, self._ports = isa.states, ports
        self.values = {s: Signal(s.width, name=f"state_{identifier(s.name)}") for s in isa.states}
        #: Filled in by whoever places the modules that write.
        self.writes: Sequence[StateWrite] = ()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ports = self._ports
        for state, enable, value in self.writes:
            with m.If(enable):
                m.d.sync += self.values[state].eq(value)
        for index, state in enumerate(self._states):
            for half, bit in enumerate(range(0, state.width, 32)):
                address = HOST_STATES + 2 * index + half
                with m.If(ports["host_write"] & (ports["host_address"] == address)):
                    m.d.sync += self.values[state][bit : bit + 32].eq(ports["host_write_data"])
        return m
