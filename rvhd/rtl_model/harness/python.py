"""The harness for Amaranth's own simulator: slow, but it needs nothing installed.

It does in Python, cycle for cycle, what `memory_model.py` and `glue.cpp` do for Verilator.
"""

import struct
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from amaranth.hdl import Cat, ClockDomain, Module
from amaranth.sim import Simulator, SimulatorContext

from rvhd.rtl_model.design import Design
from rvhd.rtl_model.harness import base
from rvhd.rtl_model.harness.base import Harness, Log
from rvhd.rtl_model.harness.memories import Memories
from rvhd.rtl_model.ports import Port
from rvhd.system.hierarchy import Span
from rvhd.system.timing import OffChip

#: One record of `base.ISSUE`.
_ISSUE = struct.Struct("<Q4I")
#: A write further than this from an instruction's first is counted, but its bytes are not kept.
_LONGEST_VECTOR = 1 << 26


class PythonHarness(Harness):
    design: Design
    name = "Amaranth"

    def __init__(self, design: Design, vcd: Path | None = None) -> None:
        super().__init__(design)
        self._logs = {log: bytearray() for log in Log}
        self._commands: deque[int] = deque()
        self._memories = Memories(design, self.memory)
        self._recording = self._idle = False
        self._cycle = self._edges = 0

        top, domain = Module(), ClockDomain("sync")
        top.domains.sync = domain
        top.submodules.core = core = design.build()
        self._ports = {**core.ports, "rst": domain.rst}
        self._inputs = dict.fromkeys(self._ports, 0)
        self._simulator = Simulator(top)
        self._simulator.add_clock(10e-9)
        self._simulator.add_testbench(self._bench)
        self._has_started = False
        self._files = ExitStack()
        if vcd:
            self._files.enter_context(self._simulator.write_vcd(str(vcd)))

    def record_ports(self, enable: bool = True) -> None:
        self._recording = enable

    def set_ranges(self, ranges: Sequence[range]) -> None:
        self._memories.ranges = list(ranges)

    def set_off_chip(self, ranges: Sequence[range], device: OffChip) -> None:
        self._memories.off_chip = ranges
        self._memories.device = device

    def set_wait_states(self, maps: Mapping[str, Sequence[Span]]) -> None:
        self._memories.maps = maps

    def close(self) -> None:
        if not self._has_started:  # Python warns of a test bench that never ran
            self._simulator.advance()
        self._files.close()

    def _command(self, command: int) -> None:
        self._commands.append(command)

    def _clock(self, count: int, cycles: int) -> bool:
        self._idle = False
        for _ in range(cycles):
            if self._idle or (self.issued > count and self.retired >= count):
                return True
            edges = self._edges
            while self._edges == edges:
                self._simulator.advance()
        return False

    def _log_size(self, log: Log) -> int:
        return len(self._logs[log])

    def _read_log(self, log: Log, size: int) -> bytes:
        return bytes(self._logs[log][:size])

    def _drop_log(self, log: Log, size: int) -> None:
        del self._logs[log][:size]

    async def _bench(self, context: SimulatorContext) -> None:
        self._context = context
        command = 0
        self._has_started = True
        synchronous = self.design.core_class.MEMORY_LATENCY
        memories = self._memories
        while True:
            await context.delay(1e-9)  # Python runs here, and may change memory or send commands
            if not synchronous:
                self._drive(self._fetched())
            self._drive(memories.probed(self._get))
            self._drive(memories.data_waits(self._get) | memories.fetch_waits(self._get))
            self._drive({"off_chip_ready": memories.is_ready(self._get)})
            arriving = dict(memories.read(self._get, holding=bool(synchronous)))
            if synchronous:
                arriving |= self._fetched()
            else:
                self._drive(arriving)
                arriving = {}
            command = self._observe(command)
            await context.tick()
            self._drive(arriving | _host_inputs(command))
            self._edges += 1

    def _get(self, name: str) -> int:
        value: int = self._context.get(self._ports[name])
        return value

    def _drive(self, values: Mapping[str, int]) -> None:
        """Set inputs all at once, so that the logic settles only once."""
        if changed := {name: v for name, v in values.items() if v != self._inputs[name]}:
            self._inputs |= changed
            together = position = 0
            for name, value in changed.items():
                together |= value << position
                position += len(self._ports[name])
            self._context.set(Cat(self._ports[name] for name in changed), together)

    def _fetched(self) -> dict[str, int]:
        if not self._get("fetch_read"):
            is_held = self.design.core_class.MEMORY_LATENCY
            return {} if is_held else {"fetch_data": 0, "fetch_absent": 0}
        address = self._get("fetch_address")
        absent = self._memories.is_absent(address, address)
        return {"fetch_data": self._memories.word(address), "fetch_absent": absent}

    def _observe(self, command: int) -> int:
        """Log this cycle and carry out its writes. Gives the next cycle's command."""
        get, commands = self._get, self._commands
        if get("issue"):
            self._logs[Log.ISSUES] += _ISSUE.pack(self._cycle, 0, 0, 0, 0)
        self._cycle = 0 if command & base.RESET else self._cycle + get("running")
        if get("rvfi_valid"):
            self._note(Log.RETIREMENTS, base.RETIRED_PORTS)
        if self._recording:
            self._note(Log.PORTS, base.recorded_ports(self.design))
        if command & base.READ:
            self._logs[Log.READS] += get("host_read_data").to_bytes(4, "little")
        for address, data in self._memories.end_cycle(get):
            self._write(address, data, bool(get("streaming")))
        halted = bool(get("halted"))
        self._idle = halted and not command and not commands
        if commands and (halted or commands[0] & base.RESET):
            return commands.popleft()
        return 0

    def _note(self, log: Log, ports: Iterable[Port]) -> None:
        for port in ports:
            self._logs[log] += self._get(port.name).to_bytes(4 * port.words, "little")

    def _write(self, address: int, data: bytes, is_vector: bool) -> None:
        """Store the bytes, and charge them to the instruction that was issued last."""
        issues = self._logs[Log.ISSUES]
        if not issues:
            return
        cycle, first, size, writes, head = _ISSUE.unpack(issues[-_ISSUE.size :])
        first = first if size else address
        self.memory[address : address + len(data)] = data
        offset = address - first
        if 0 <= offset < _LONGEST_VECTOR:
            if is_vector:
                streamed = self._logs[Log.STREAMED]
                start = len(streamed) - size + offset
                streamed += bytes(max(offset - size, 0))
                streamed[start : start + len(data)] = data
            elif offset < 4:
                head |= int.from_bytes(data[: 4 - offset], "little") << 8 * offset
            size = max(size, offset + len(data))
        issues[-_ISSUE.size :] = _ISSUE.pack(cycle, first, size, writes + len(data), head)


def _host_inputs(command: int) -> dict[str, int]:
    return {
        "host_write_data": command & 0xFFFFFFFF,
        "host_address": command >> 32 & 0x1FFF,
        "host_write": bool(command & base.WRITE),
        "host_resume": bool(command & base.RESUME),
        "rst": bool(command & base.RESET),
    }
