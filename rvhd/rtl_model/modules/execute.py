"""The execute stage, the same in both cores: the functional units, and the decision to trap.

An instruction stays here until it is `done`, and changes nothing before it is sure not to trap.
Only the modules that the instruction set needs are placed.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from amaranth.hdl import Const, DomainRenamer, Elaboratable, Module, Mux, Signal, Value

from rvhd.isa import InstructionSet
from rvhd.isa.behaviour import RESERVATION
from rvhd.isa.csrs import Cause
from rvhd.rtl_model.modules.alu import Alu
from rvhd.rtl_model.modules.bit_unit import BIT_UNIT_LINES, BitUnit
from rvhd.rtl_model.modules.controls import core_controls
from rvhd.rtl_model.modules.csr_file import CsrFile
from rvhd.rtl_model.modules.decoder import Operation, destination_number
from rvhd.rtl_model.modules.divider import Divider
from rvhd.rtl_model.modules.generated.datapath import core_loans
from rvhd.rtl_model.modules.generated.operators import ADDER, MULTIPLIER, SHIFTER
from rvhd.rtl_model.modules.generated.units import GeneratedUnits, Surroundings, execute_cycles
from rvhd.rtl_model.modules.hypervector import HypervectorUnit
from rvhd.rtl_model.modules.load_store import LoadStore
from rvhd.rtl_model.modules.logic import NEVER, any_of, gate, one_hot, replaced, unless, wire
from rvhd.rtl_model.modules.memory_switch import MemorySwitch, Request
from rvhd.rtl_model.modules.multiplier import Multiplier
from rvhd.rtl_model.modules.peripherals import ALWAYS_ON, Peripherals
from rvhd.rtl_model.modules.private_state import PrivateState
from rvhd.rtl_model.modules.reservation import Reservation
from rvhd.rtl_model.modules.shifter import Shifter
from rvhd.rtl_model.modules.slow_ports import DataPort


class _Trap(NamedTuple):
    condition: Value
    #: What `mcause` and `mtval` are to hold.
    cause: Value | int
    value: Value | int


class Execute(Elaboratable):
    """`latency` is that of memory: 1 in the pipeline, and 0 in the single-cycle core."""

    def __init__(
        self,
        isa: InstructionSet,
        operation: Operation,
        ports: Mapping[str, Signal],
        latency: int,
        peripherals: Peripherals | None = None,
        data_port: DataPort | None = None,
    ) -> None:
        self._isa = isa
        self._operation = operation
        self._ports = ports
        self._latency = latency
        self._results: list[Value] = []
        self._busy: list[Value] = []
        self._illegal: list[Value] = []
        #: No two of these can hold at once.
        self._traps: list[_Trap] = []
        self._lines: list[Request] = []
        self._peripherals = peripherals
        access_ports: Mapping[str, Value] = ports
        if peripherals:  # the address map outside knows only of memories
            refused = gate(operation.controls["atomic"], peripherals.selected)
            absent = any_of([peripherals.absent, refused])
            access_ports = {**ports, "data_absent": absent}
        self._data_port = data_port
        #: An earlier load has missed the data cache, so nothing may happen in this cycle.
        self.stalled = data_port.stalled if data_port else NEVER
        if data_port:  # any word may now have to wait, as one off chip does
            handshake = {"data_off_chip": Const(1), "off_chip_ready": data_port.ready}
            access_ports = {**access_ports, **handshake}

        self.busy = Signal()
        self.done = Signal()
        #: The register to write, or zero, and unless this is a load, its value.
        self.destination = Signal(5)
        self.result = Signal(32)
        self.trap = Signal()
        self.cause = Signal(4)
        self.trap_value = Signal(32)
        #: Whatever was fetched after this instruction is void; fetch from `next_pc`.
        self.redirect = Signal()
        self.next_pc = Signal(32)
        self.halt = Signal()

        self._loans = core_loans()
        self._alu = alu = Alu(operation, self._loans[ADDER])
        has_state = any(i.is_user_defined or "hypervector" in core_controls(i) for i in isa)
        self._state = PrivateState(isa, ports) if has_state else None
        surroundings = Surroundings(
            states=self._state.values if self._state else {},
            loans=self._loans,
            target=alu.target,
            following_pc=alu.following_pc,
            done=self.done,
            trap=self.trap,
            alignment=isa.alignment,
            latency=latency,
            cycles_of=partial(execute_cycles, memory_latency=latency),
        )
        self.users = users = GeneratedUnits(isa, operation, surroundings)
        self.access = LoadStore(
            users.accessing(operation),
            users.address(alu.sum),
            access_ports,
            latency,
            any_of([users.settling, self.stalled]),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pc, word, controls, _ = self._operation
        ports = self._ports
        m.submodules.alu = alu = self._alu
        m.submodules.load_store = access = self.access
        users = self.users
        self._results.append(replaced(alu.result, controls["modify"], access.earlier_word))
        self._busy.append(access.busy)
        self._place_arithmetic(m)
        self._place_atomics(m)
        self._place_extensions(m)
        self._place_memory_switch(m, self._place_peripherals(m))
        csrs = self._place_csrs(m)
        mtvec, mepc = (csrs.mtvec, csrs.mepc) if csrs else (Const(0, 32), Const(0, 32))

        base = mtvec[2:] if "interrupt" in controls else mtvec  # without the bit of the mode
        handled = wire(m, "handled", base.any()) if csrs else NEVER
        is_call: Value = ports["ebreak_is_call"]
        if self._isa.compressed:
            is_call = wire(m, "is_call", is_call & ~controls["compressed"])
        semihosting = controls["ebreak"] & is_call
        host_call = wire(m, "host_call", controls["ecall"] & ~handled | semihosting)
        self._traps += self._exceptions(is_call, handled)
        handler = mtvec
        if csrs and "interrupt" in controls:
            self._traps.append(_Trap(controls["interrupt"], csrs.interrupt_number, 0))
            handler = csrs.handler
        traps = [t._replace(condition=wire(m, "trapping", t.condition)) for t in self._traps]
        taken = any_of([alu.taken, users.taken])
        onward = Mux(taken, users.target, Mux(controls["mret"], mepc, alu.following_pc))
        destination = gate(~self.busy & ~self.trap, destination_number(word, controls))
        m.d.comb += [
            ports["ebreak"].eq(controls["ebreak"]),
            ports["ebreak_address"].eq(gate(controls["ebreak"], pc)),
            self.trap.eq(any_of(trap.condition for trap in traps)),
            self.cause.eq(one_hot(*((trap.condition, trap.cause) for trap in traps))),
            self.trap_value.eq(one_hot(*((trap.condition, trap.value) for trap in traps))),
            self.busy.eq(any_of(self._busy)),
            self.done.eq(controls["valid"] & ~self.busy),
            self.destination.eq(replaced(destination, users.is_overwritten, Const(0, 5))),
            self.result.eq(any_of(self._results)),
            self.redirect.eq(self.trap | taken | host_call | controls.any("mret", "refetch")),
            self.next_pc.eq(Mux(self.trap, Mux(handled, handler, pc), onward)),
            self.halt.eq(host_call | self.trap & ~handled),
        ]
        if csrs:
            m.d.comb += [
                csrs.retiring.eq(self.done & ~self.trap),
                csrs.entering_trap.eq(self.trap & handled),
                csrs.cause.eq(self.cause),
                csrs.trap_value.eq(self.trap_value),
            ]
        return m

    def _exceptions(self, ebreak_is_call: Value, has_handler: Value) -> list[_Trap]:
        """The traps of scalar instructions. Without a handler, an `ecall` is a host call."""
        pc, word, controls, _ = self._operation
        alu, access, users = self._alu, self.access, self.users
        if self._isa.compressed:
            missing = Mux(controls["cut_short"], alu.following_pc, pc)
            misaligned: Value = NEVER
        else:
            missing = pc
            misaligned = alu.taken & alu.target[1]
        undecoded = controls["valid"] & ~controls["legal"] & ~controls["fetch_fault"]
        access_cause = Mux(controls["store"], Cause.STORE_FAULT, Cause.LOAD_FAULT)
        misaligned_cause = Mux(controls["store"], Cause.MISALIGNED_STORE, Cause.MISALIGNED_LOAD)
        access_cause = replaced(access_cause, access.misaligned, misaligned_cause)
        return [
            _Trap(controls["fetch_fault"], Cause.FETCH_FAULT, missing),
            _Trap(any_of([undecoded, *self._illegal]), Cause.ILLEGAL_INSTRUCTION, word),
            _Trap(misaligned, Cause.MISALIGNED_FETCH, alu.target),
            _Trap(users.misaligned, Cause.MISALIGNED_FETCH, users.target),
            _Trap(gate(controls["ebreak"], ~ebreak_is_call), Cause.BREAKPOINT, pc),
            _Trap(gate(controls["ecall"], has_handler), Cause.ECALL, 0),
            _Trap(unless(controls["interrupt"], access.fault), access_cause, access.address),
        ]

    def _place_arithmetic(self, m: Module) -> None:
        operation = self._operation
        if "shift" in operation.controls:
            m.submodules.shifter = shifter = Shifter(
                operation, self._alu.right[:5], self._loans[SHIFTER]
            )
            self._results.append(shifter.result)
        if any(line in operation.controls for line in BIT_UNIT_LINES):
            m.submodules.bit_unit = bit_unit = BitUnit(operation)
            self._results.append(bit_unit.result)
        if "multiply" in operation.controls:
            m.submodules.multiplier = multiplier = Multiplier(operation, self._loans[MULTIPLIER])
            self._results.append(multiplier.result)
        if "divide" in operation.controls:
            m.submodules.divider = divider = Divider(operation, iterative=bool(self._latency))
            self._results.append(divider.result)
            self._busy.append(divider.busy)

    def _place_peripherals(self, m: Module) -> Request:
        """Gives what is left of a load or store for the memories."""
        peripherals = self._peripherals
        if not peripherals:
            return self.access.request
        m.submodules.peripherals = peripherals
        peripherals.request = self.access.request
        m.d.comb += [
            peripherals.address.eq(self.access.address),
            peripherals.waiting.eq(self._operation.controls["wait"] & ~peripherals.wake),
            peripherals.is_executing.eq(self._operation.controls["valid"]),
            peripherals.is_staying.eq(self.busy),
        ]
        self._busy += [peripherals.busy, peripherals.waiting]
        return peripherals.to_memory

    def _place_atomics(self, m: Module) -> None:
        controls, access = self._operation.controls, self.access
        if "modify" in controls:
            m.d.comb += [
                self._alu.old_word.eq(access.earlier_word),
                access.new_word.eq(self._alu.result),
            ]
        if "conditional" in controls:
            index = self._isa.states.index(RESERVATION)
            reservation = Reservation(self._operation, self._ports, index)
            m.submodules.reservation = reservation
            m.d.comb += [
                reservation.retiring.eq(self.done & ~self.trap),
                access.refusing.eq(reservation.refusing),
            ]
            self._results.append(reservation.refusing)

    def _place_memory_switch(self, m: Module, request: Request) -> None:
        port = self._data_port
        if not port:
            switch = MemorySwitch(request, self._lines, self._ports, self._latency)
            m.submodules.memory_switch = switch
            return
        m.submodules.data_port = port
        port.request = request
        port.lines = self._lines
        for line in self._lines:
            line.held = port.holding_stream
        switch = MemorySwitch(port.to_memory, self._lines, self._ports, self._latency)
        m.submodules.memory_switch = DomainRenamer(ALWAYS_ON)(switch)  # it carries the lines in

    def _place_csrs(self, m: Module) -> CsrFile | None:
        controls = self._operation.controls
        if "csr" not in controls and "mret" not in controls:
            return None
        m.submodules.csr_file = csrs = CsrFile(
            self._isa, self._operation, self._ports, self._peripherals, self.stalled
        )
        self._results.append(csrs.result)
        self._illegal.append(csrs.illegal)
        return csrs

    def _place_extensions(self, m: Module) -> None:
        operation, state, users = self._operation, self._state, self.users
        if not state:
            return
        m.submodules.private_state = state
        placed: list[HypervectorUnit | GeneratedUnits] = [users]
        if served := [i for i in self._isa if "hypervector" in core_controls(i)]:
            unit = HypervectorUnit(
                served, operation, state.values, self._ports, self._latency, users
            )
            m.submodules.hypervector = unit
            value = Mux(unit.cause == Cause.ILLEGAL_INSTRUCTION, operation.word, unit.fault_address)
            self._traps.append(_Trap(unit.fault, unit.cause, value))
            self._lines += unit.requests.values()
            placed.append(unit)
        for name, module in users.modules.items():
            m.submodules[name] = module
        self._illegal.append(users.illegal)
        self._results += [module.result for module in placed]
        self._busy += [module.busy for module in placed]
        state.writes = [write for module in placed for write in module.state_writes]
        state.late_writes = users.late_state_writes
