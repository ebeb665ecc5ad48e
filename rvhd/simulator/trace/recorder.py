"""Runs the tracing interpreter into a buffer, and hands the buffer out in batches."""

import ctypes
from collections.abc import Callable, Iterator

import numpy as np

from rvhd.isa import InstructionSet
from rvhd.isa.registers import A0
from rvhd.isa.words import WORD
from rvhd.simulator import ctrl_c, records
from rvhd.simulator.engine import Engine
from rvhd.simulator.execution import Executor
from rvhd.simulator.hart import Registers
from rvhd.simulator.layout import Arena
from rvhd.simulator.memory import Memory
from rvhd.simulator.records import Batch

#: Small enough that a batch and its text stay in the host's cache.
BATCH_RECORDS = 4096
#: A batch also ends once its streams have written so many bytes.
_BATCH_BYTES = 16 << 20


class Recorder:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        engine: Engine,
        registers: Registers,
        isa: InstructionSet,
    ) -> None:
        self._control = arena.control
        self._memory = memory
        self._engine = engine
        self._registers = registers.values
        self._isa = isa
        self._destinations = {
            index: instruction.effects.stream.destination
            for index, instruction in enumerate(isa)
            if instruction.effects.stream and instruction.effects.stream.destination
        }
        self._runner = engine.tracing_runner()
        self._buffer = np.zeros(BATCH_RECORDS + 1, records.DTYPE)
        self._start = self._buffer.ctypes.data

    def batch(self, executor: Executor, until: int) -> Iterator[Batch]:
        """Yields one batch, even if the run then raises."""
        executor.check_idle()
        control = self._control
        control.record = self._start
        if self._engine.waits:  # what was waited before now is in no record
            self._engine.waits.take_record()
        self._batch = batch = Batch(self._buffer, {}, {}, [])
        executor.runner, executor.observer = self._runner, self
        stopped = None
        try:
            executor.is_running = True
            ctrl_c.hold()
            written = 0
            while written < _BATCH_BYTES and not (batch.host_registers or batch.host_memory):
                fuel = min(until - control.instructions, BATCH_RECORDS - self._count())
                if fuel <= 0 or ctrl_c.state.is_waiting:
                    break
                written += self._advance(executor, fuel)
        except (Exception, KeyboardInterrupt) as error:
            stopped = error
        finally:
            executor.runner, executor.observer = self._engine.run, None
            executor.is_running = False
            if ctrl_c.release() and not stopped:
                stopped = KeyboardInterrupt()
        try:
            if self._count():
                # As plain bytes: copying an array with fields is slow.
                copied = self._buffer[: self._count()].view(np.uint8).copy()
                yield batch._replace(records=copied.view(self._buffer.dtype))
            if stopped:
                raise stopped
        finally:
            del stopped  # or its traceback and this frame would keep each other, and the memory

    def record(
        self, cycles: int, flags: int, address: int = 0, data: int = 0, stalls: int = 0
    ) -> None:
        control = self._control
        decoded = self._engine.code.at(control.pc)
        waited, served = self._engine.waits.take_record() if self._engine.waits else (0, 0)
        packed = records.pack(
            cycle=control.cycles + control.event_cycles - waited,
            cycles=min(cycles + waited, WORD),
            fetch_wait=waited,
            pc=control.pc,
            word=self._memory.word_at(control.pc),
            instruction=self._isa.index(decoded.instruction) if decoded else records.NO_INSTRUCTION,
            flags=flags | served,
            context=control.context,
            address=address,
            data=data,
            stalls=stalls,
            result=self._registers[A0] if flags & records.HOST_CALL else 0,
        )
        ctypes.memmove(control.record, packed, records.SIZE)
        control.record += records.SIZE

    def call_host(self, service: Callable[[], object]) -> None:
        before, ranges = self._registers.tolist(), self._memory.ranges
        self._memory.journal = self._batch.host_memory
        try:
            service()
        finally:
            self._memory.journal = None
            if self._memory.ranges != ranges:  # new memory is a change too, and ends the batch
                self._batch.host_memory.append((self._memory.brk, b""))
            changes = ((n, v) for n, v in enumerate(self._registers) if v != before[n])
            self._batch.host_registers.update(changes)

    def note_input(self) -> None:
        """Input has reached a device. That is a change by the host, and ends the batch."""
        self._batch.host_memory.append((self._memory.brk, b""))

    def _count(self) -> int:
        return int(self._control.record - self._start) // records.SIZE

    def _advance(self, executor: Executor, fuel: int) -> int:
        """Returns the bytes that a stream wrote. Native code pauses after one, so it is last."""
        before = self._count()
        executor.advance(fuel)
        last = self._count() - 1
        record = self._buffer[last]
        vector = self._destinations.get(int(record["instruction"])) if last >= before else None
        if vector is None or record["flags"] & records.TRAPPED:
            return 0
        size = vector.size(int(record["data"]))
        self._batch.written[last] = self._memory.read(int(record[vector.pointer]), size)
        return size
