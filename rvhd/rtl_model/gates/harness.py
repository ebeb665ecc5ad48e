"""Runs a program on the gates, beside the simulator, and measures each instruction's energy.

The simulator goes first and serves the host calls. The gates follow on memory of their own, for as
many cycles as it counted. They must fetch the same instructions and leave the same bytes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE, size_of
from rvhd.native import reserve
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.lookup_tables import Floats
from rvhd.rtl_model.gates.simulator import GateSimulator
from rvhd.rtl_model.handover import (
    fill_cycles,
    memory_pages,
    refreshing_writes,
    register_writes,
    state_writes,
)
from rvhd.rtl_model.harness.memories import Memories
from rvhd.simulator import Machine
from rvhd.simulator.records import HOST_CALL, Batch

#: More cycles than any core takes to drain, or to fill a line of a cache.
_LONGEST_HALTING = 100_000
#: By this cycle of a wait for off-chip memory, all that was under way has come to rest.
STILL_CYCLE = 4


class Wait(NamedTuple):
    """One wait for off-chip memory."""

    in_stream: bool
    #: The energy of its `STILL_CYCLE`, in pJ.
    energy: float


class Measured(NamedTuple):
    """A batch of trace records, and what the gates took for them."""

    records: NDArray[Any]
    #: By record and component, in pJ, summed over the cycles that the record is charged with.
    energies: Floats
    #: The energy of each component's quietest cycle.
    idle: Floats
    waits: list[Wait]


class GateHarness:
    def __init__(self, circuit: Circuit) -> None:
        self._design = circuit.design
        self._gates = GateSimulator(circuit.annotated)
        self._is_pipelined = bool(self._design.core_class.MEMORY_LATENCY)
        self._fetched: deque[int] = deque(maxlen=3)
        self._written: set[tuple[int, int]] = set()
        self._inputs: dict[str, int] = {}
        #: What the memories answer to the latest cycle's reads.
        self._read_data: Mapping[str, int] = {}

    def follow(self, machine: Machine, max_instructions: int | None = None) -> Iterator[Measured]:
        """Run the machine on from its present state, and the gates behind it."""
        self._machine = machine
        gates = self._gates
        self._memory = reserve(1 << 32)
        self._memories = Memories(self._design, self._memory)
        self._memories.device = machine.timing.off_chip
        if machine.waits:
            self._memories.maps = machine.waits.maps
        self._copy_map()
        gates["rst"] = gates["uart_rx"] = 1  # an idle line is high
        gates.settle()
        gates["rst"] = 0
        gates.settle(clock=True)
        for address, page in memory_pages(machine):
            self._memory[address : address + len(page)] = page
        self._resume(state_writes(machine, self._design))
        for _ in range(fill_cycles(machine, self._design)):
            self._cycle()
        self._written.clear()
        machine.stop_at_ebreak()
        for batch in machine.trace(max_instructions):
            self._copy_map()
            yield self._measure(batch)

    def _copy_map(self) -> None:
        memory = self._machine.memory
        self._memories.ranges = memory.ranges
        self._memories.off_chip = memory.off_chip

    def _measure(self, batch: Batch) -> Measured:
        records, gates = batch.records, self._gates
        cycles = records["cycles"].astype(np.int64)
        energies = np.zeros((len(records), len(gates.idle_energy)))
        idle = np.full(len(gates.idle_energy), np.inf)
        waits: list[Wait] = []
        shows_fetches = not self._design.slow.instruction_cache
        rows = records[["pc", "word", "flags", "cycles", "fetch_wait"]].tolist()
        for index, (pc, word, flags, count, fetch_wait) in enumerate(rows):
            last_word = (pc + size_of(word) - SHORT_SIZE) & -BASE_SIZE
            for cycle in range(count):
                gates.totals[:] = 0
                self._cycle(last_word if cycle == 0 else None)
                energies[index] += gates.totals
                if count > 1:
                    np.minimum(idle, gates.totals, out=idle)
                if self._memories.waited == STILL_CYCLE:
                    energy = sum(gates.totals + gates.idle_energy)
                    waits.append(Wait(bool(gates["streaming"]), energy))
                if cycle == fetch_wait:
                    if shows_fetches and pc & -BASE_SIZE not in self._fetched:
                        raise mismatch(self._machine, f"did not reach {pc:#010x}")
                    if flags & HOST_CALL:
                        self._serve(batch if index == len(records) - 1 else None)
        self._store(batch.host_memory)
        expected = self._machine.memory.raw
        for address, size in self._written:
            if self._memory[address : address + size] != expected[address : address + size]:
                raise mismatch(self._machine, f"left other bytes at {address:#010x}")
        self._written.clear()
        idle = np.minimum(idle, (energies / cycles[:, None]).min(axis=0)) + gates.idle_energy
        return Measured(records, energies + cycles[:, None] * gates.idle_energy, idle, waits)

    def _serve(self, batch: Batch | None) -> None:
        """Serve a host call. Only the last of a batch changes anything, and only it gets `batch`.

        The cycles in which the core drains are not charged to the program.
        """
        self._run_until_halted()
        writes = []
        if batch:
            self._store(batch.host_memory)
            writes += refreshing_writes(self._machine, batch.host_memory)
            writes += register_writes(batch.host_registers)
        self._resume(writes)

    def _run_until_halted(self) -> None:
        for _ in range(_LONGEST_HALTING):
            if self._gates["halted"]:
                return
            self._gates["host_write"] = 0
            self._cycle()
        raise mismatch(self._machine, "did not halt")

    def _resume(self, writes: Iterable[tuple[int, int]]) -> None:
        gates = self._gates
        for address, value in writes:
            gates["host_write"] = 1
            gates["host_address"] = address
            gates["host_write_data"] = value
            if any(self._design.slow):  # the write may have a cache read a line
                self._cycle()
                self._run_until_halted()
            else:
                gates.settle(clock=True)
        gates["host_write"] = gates["host_address"] = gates["host_write_data"] = 0
        gates["host_resume"] = 1
        gates.settle(clock=True)
        gates["host_resume"] = 0

    def _store(self, writes: Iterable[tuple[int, bytes]]) -> None:
        for address, data in writes:
            self._memory[address : address + len(data)] = data

    def _cycle(self, needed: int | None = None) -> None:
        """A clock edge, and all that follows from it. Memory keeps its last answer.

        `needed` is the word in which an instruction that starts in this cycle ends.
        """
        gates, memories, get = self._gates, self._memories, self._gates.__getitem__
        if self._is_pipelined:
            if gates["fetch_read"]:
                self._fetch(gates["fetch_address"])
                self._fetched.append(gates["fetch_address"])
            self._drive(self._read_data)
        elif needed is not None:  # the word arrives with its address
            self._fetch(needed)
        gates.settle(clock=True)
        if not self._is_pipelined and gates["fetch_read"]:
            self._fetched.append(gates["fetch_address"])
            if self._fetched[-1] != needed:
                self._fetch(self._fetched[-1])
                gates.settle()
        if self._drive(memories.probed(get)):
            gates.settle()
        if self._drive(memories.data_waits(get) | memories.fetch_waits(get)):
            gates.settle()
        if self._drive({"off_chip_ready": memories.is_ready(get)}):
            gates.settle()
        self._read_data = memories.read(get)
        if not self._is_pipelined and self._drive(self._read_data):
            gates.settle()
        for address, data in memories.end_cycle(get):
            self._store([(address, data)])
            self._written.add((address, len(data)))

    def _fetch(self, address: int) -> None:
        self._gates["fetch_data"] = self._memories.word(address)
        self._gates["fetch_absent"] = not self._machine.memory.contains(address, BASE_SIZE)

    def _drive(self, values: Mapping[str, int]) -> bool:
        """Set these inputs, and return whether any has changed."""
        changed = {name: v for name, v in values.items() if v != self._inputs.get(name, 0)}
        for name, value in changed.items():
            self._gates[name] = self._inputs[name] = value
        return bool(changed)


def mismatch(machine: Machine, what: str) -> RvhdError:
    return RvhdError(f"{machine.program.name}: the gates differ from the simulator: they {what}")
