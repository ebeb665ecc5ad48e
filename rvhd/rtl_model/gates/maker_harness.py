"""Runs a program on the gates of another maker's core, and measures each instruction's energy.

As in `harness`, the simulator goes first, and the gates follow for as many cycles as it counted.
They must fetch each instruction on time, and store the same bytes in the same order. Their memory
grants every request at once and answers in the next cycle.

These cores have no port for a host. They reach the simulator's state by running a boot stub, and
boot again after whatever they cannot do by themselves: a host call, reading a counter, or anything
to do with a device.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.isa.csrs import CSRS, MSTATUS_MIE, MSTATUS_MPIE, MSTATUS_MPP
from rvhd.isa.sizes import BASE_SIZE
from rvhd.native import reserve
from rvhd.rtl_model.gates.harness import Measured, Wait, mismatch
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit
from rvhd.rtl_model.gates.simulator import GateSimulator
from rvhd.rtl_model.handover import memory_pages
from rvhd.rtl_model.makers.design import STUB_WORDS, boot_stub, kept_csrs
from rvhd.simulator import Machine
from rvhd.simulator.records import HOST_CALL, TRAPPED, Batch

#: The cycles from the request for the first instruction until its own cycles start.
_FILL_CYCLES = 3
#: More cycles than a store or a fetch can lag behind its instruction.
_LONGEST_LAG = 4
#: By this cycle without an answer to a fetch, a core has come to rest.
_STILL_CYCLE = 16
#: More cycles than the boot stub takes on any core.
_BOOT_CYCLES = 1000
_MSTATUS = CSRS["mstatus"].number
#: The bit of `mcause` that marks an interrupt.
_INTERRUPTED = 1 << 31


class _Requests(NamedTuple):
    """What a core asks of memory in one cycle. Addresses are those of words."""

    fetch: int | None
    load: int | None
    #: The address, the mask of bytes, and the word.
    store: tuple[int, int, int] | None


class _OpenBus:
    """The ports of Ibex and CV32E40P, one for instructions and one for data."""

    def __init__(self, gates: GateSimulator) -> None:
        self._gates = gates

    def requests(self) -> _Requests:
        gates = self._gates
        fetch = gates["instr_addr_o"] & -4 if gates["instr_req_o"] else None
        if not gates["data_req_o"]:
            return _Requests(fetch, None, None)
        address = gates["data_addr_o"] & -4
        if gates["data_we_o"]:
            return _Requests(fetch, None, (address, gates["data_be_o"], gates["data_wdata_o"]))
        return _Requests(fetch, address, None)

    def answer(self, fetched: int | None, loaded: int | None, has_stored: bool) -> None:
        gates = self._gates
        gates["instr_gnt_i"] = gates["data_gnt_i"] = 1
        gates["instr_rvalid_i"] = fetched is not None
        gates["data_rvalid_i"] = loaded is not None or has_stored
        if fetched is not None:
            gates["instr_rdata_i"] = fetched
        if loaded is not None:
            gates["data_rdata_i"] = loaded

    def withhold(self) -> None:
        self._gates["instr_gnt_i"] = self._gates["instr_rvalid_i"] = 0


class _LookAheadBus:
    """PicoRV32's one port. A read does not say what it is for, so each counts as a fetch."""

    def __init__(self, gates: GateSimulator) -> None:
        self._gates = gates

    def requests(self) -> _Requests:
        gates, address = self._gates, self._gates["mem_la_addr"]
        if gates["mem_la_write"]:
            return _Requests(None, None, (address, gates["mem_la_wstrb"], gates["mem_la_wdata"]))
        return _Requests(address if gates["mem_la_read"] else None, None, None)

    def answer(self, fetched: int | None, loaded: int | None, has_stored: bool) -> None:
        self._gates["mem_ready"] = 1
        if fetched is not None:
            self._gates["mem_rdata"] = fetched

    def withhold(self) -> None:
        self._gates["mem_ready"] = 0


class MakerHarness:
    def __init__(self, circuit: MakerCircuit) -> None:
        self._sources = circuit.design.sources
        self._gates = GateSimulator(circuit.annotated)
        self._has_one_port = "mem_rdata" in self._gates.inputs
        self._bus = _LookAheadBus(self._gates) if self._has_one_port else _OpenBus(self._gates)
        self._fetched: deque[int] = deque(maxlen=8)
        #: Pairs of an address and a byte, which the other side has yet to store.
        self._stored: deque[tuple[int, int]] = deque()
        self._expected: deque[tuple[int, int]] = deque()
        #: The energy of the latest cycle of waiting, by component.
        self._resting = np.zeros(0)
        #: The number of words of code that the core has read, not counting its boots.
        self.fetches = 0
        #: The words of the boot stub by index, while it runs.
        self._stub: dict[int, int] = {}

    def follow(self, machine: Machine, max_instructions: int | None = None) -> Iterator[Measured]:
        """Run the machine on from its present state, and the gates behind it."""
        if machine.waits:
            name = machine.system.core.rtl
            raise RvhdError(f"the gates of {name} are run without wait states, flash or caches")
        self._machine = machine
        self._memory = reserve(1 << 32)
        for address, page in memory_pages(machine):
            self._memory[address : address + len(page)] = page
        self._registers = list(machine.registers.values)
        self._counters = {csr.number for csr in machine.csrs.present.values() if csr.counter}
        self._csrs = kept_csrs(machine)
        self._must_boot = True
        machine.stop_at_ebreak()
        for batch in machine.trace(max_instructions):
            yield self._measure(batch)
        self._finish_stores()

    def _measure(self, batch: Batch) -> Measured:
        records, gates = batch.records, self._gates
        energies = np.zeros((len(records), len(gates.idle_energy)))
        idle = np.full(len(gates.idle_energy), np.inf)
        for index, record in enumerate(records):
            pc = int(record["pc"])
            if self._must_boot:
                self._boot(pc)
            self._keep_up_with(record)
            for _ in range(record["cycles"]):
                gates.totals[:] = 0
                self._cycle()
                energies[index] += gates.totals
                np.minimum(idle, gates.totals, out=idle)
            if pc & -4 not in self._fetched:
                raise mismatch(self._machine, f"did not reach {pc:#010x}")
            if self._must_boot:
                self._finish_stores()
        for number, value in batch.host_registers.items():
            self._registers[number] = value
        for address, data in batch.host_memory:
            self._memory[address : address + len(data)] = data
        energies += records["cycles"][:, None] * gates.idle_energy
        idle = np.minimum(idle, self._resting) + gates.idle_energy
        wait = Wait(in_stream=False, energy=sum(self._resting + gates.idle_energy))
        return Measured(records, energies, idle, [wait])

    def _keep_up_with(self, record: Any) -> None:
        """Note what the instruction stores, and the state that a later boot would need."""
        pc, flags, address, data = record[["pc", "flags", "address", "data"]].tolist()
        decoded = self._machine.isa.decode(int(record["word"]))
        if flags & HOST_CALL:
            self._must_boot = True
        elif flags & TRAPPED or not decoded:
            self._enter_trap(pc, data, address)
            self._must_boot = bool(data & _INTERRUPTED)
        else:
            effects, csr = decoded.instruction.effects, decoded.fields.get("csr")
            if decoded.writes:
                self._registers[decoded.fields["rd"]] = int(record["result"])
            access = effects.access
            if access and access.stored is not None:
                self._expected += enumerate(data.to_bytes(4, "little")[: access.size], address)
            elif access and self._has_one_port:
                self.fetches -= 1  # the bus counts a load as a fetch
            written = _MSTATUS if effects.system == "mret" else csr
            if written in self._csrs:
                self._csrs[written] = data
            devices = self._machine.system.devices or ()
            is_outside = bool(access) and any(address in device.span for device in devices)
            sleeps = decoded.instruction.mnemonic == "wfi"
            self._must_boot = csr in self._counters or is_outside or sleeps

    def _enter_trap(self, pc: int, cause: int, value: int) -> None:
        was_enabled = self._csrs.get(_MSTATUS, 0) & MSTATUS_MIE
        status = MSTATUS_MPP | (MSTATUS_MPIE if was_enabled else 0)
        entered = {"mepc": pc, "mcause": cause, "mtval": value, "mstatus": status}
        for name, new in entered.items():
            if CSRS[name].number in self._csrs:
                self._csrs[CSRS[name].number] = new

    def _boot(self, pc: int) -> None:
        gates, first = self._gates, pc & -BASE_SIZE
        self._stub = dict(enumerate(boot_stub(pc, self._csrs, self._registers)))
        gates.clear()
        for name, value in self._sources.tied.items():
            gates[name] = value
        self._bus.answer(None, None, False)
        gates.settle()
        if not gates.has_asynchronous_reset:
            gates.settle(clock=True)
        gates[self._sources.reset] = 1
        gates.settle()
        self._run_until_it_asks_for(first)
        self._stub = {}
        fetches = self.fetches
        self._keep_waiting_for(first)
        for _ in range(_FILL_CYCLES - 2):
            self._cycle()
        self.fetches = fetches  # the core stays this far ahead, so these never count
        self._stored.clear()
        self._must_boot = False

    def _run_until_it_asks_for(self, address: int) -> None:
        for _ in range(_BOOT_CYCLES):
            if self._bus.requests().fetch == address:
                return
            self._cycle()
        raise mismatch(self._machine, "did not boot")

    def _keep_waiting_for(self, address: int) -> None:
        """Answer its fetch late, to see what a cycle of waiting takes."""
        gates = self._gates
        self._cycle()
        self._bus.withhold()
        gates.settle()
        for _ in range(_STILL_CYCLE):
            gates.totals[:] = 0
            gates.settle(clock=True)
        self._resting = gates.totals.copy()
        self._bus.answer(self._read(address), None, False)
        gates.settle()

    def _finish_stores(self) -> None:
        for _ in range(_LONGEST_LAG):
            if not self._expected:
                return
            self._cycle()
        raise mismatch(self._machine, f"did not store to {self._expected[0][0]:#010x}")

    def _cycle(self) -> None:
        """A clock edge, and all that follows from it."""
        fetch, load, store = self._bus.requests()
        if store:
            address, mask, word = store
            for index, byte in enumerate(word.to_bytes(4, "little")):
                if mask >> index & 1:
                    self._memory[address + index] = byte
                    self._stored.append((address + index, byte))
        while self._stored and self._expected:
            expected = self._expected.popleft()
            if self._stored.popleft() != expected:
                raise mismatch(self._machine, f"left other bytes at {expected[0]:#010x}")
        if fetch is not None:
            self._fetched.append(fetch)
            if not self._stub:
                self.fetches += 1
        self._bus.answer(self._read(fetch), self._read(load), store is not None)
        self._gates.settle(clock=True)

    def _read(self, address: int | None) -> int | None:
        if address is None:
            return None
        if self._stub:  # the stub is mirrored all over the address space
            return self._stub.get(address // BASE_SIZE % STUB_WORDS, 0)
        return int.from_bytes(self._memory[address : address + 4], "little")
