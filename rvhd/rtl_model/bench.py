"""A self-checking Verilog test bench: a program's memory image, and what each instruction must do.

The expectations come from a run of the simulator, and so does whatever a host call changes. What
the bench prints for the program it takes from the core's own registers and memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from string import Template

import numpy as np

from rvhd.errors import RvhdError
from rvhd.isa.words import WORD
from rvhd.rtl_model.comparison import Expectations
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.handover import (
    fill_cycles,
    memory_pages,
    received_write,
    refreshing_writes,
    refuse_other_devices,
    register_writes,
    state_writes,
    upcoming_wait,
)
from rvhd.rtl_model.harness.memory_model import core_instance, memory_system
from rvhd.simulator import Machine, Outcome
from rvhd.simulator.layout import PAGE_BITS
from rvhd.simulator.records import DEVICE, HOST_CALL, Batch
from rvhd.system import uart

DEFAULT_INSTRUCTIONS = 100_000
MAX_INSTRUCTIONS = 2_000_000
MAX_BYTES = 32 << 20


class _Script:
    """The statements that set memory up and change it, and the pages that they need."""

    def __init__(self) -> None:
        self.pages: set[int] = set()
        self.range_count = 0
        self._bytes = 0
        self._ranges: Sequence[range] = ()

    def use(self, address: int, size: int) -> None:
        self.pages.update(range(address >> PAGE_BITS, ((address + size - 1) >> PAGE_BITS) + 1))
        if max(len(self.pages) << PAGE_BITS, self._bytes) > MAX_BYTES:
            raise RvhdError(f"a test bench holds at most {MAX_BYTES >> 20} MiB; use rvhd cosim")

    def page(self, address: int, contents: memoryview) -> Iterator[str]:
        self.use(address, len(contents))
        for index, word in enumerate(contents.cast("I")):
            if word:
                yield f"put(32'h{address + 4 * index:08x}, 4'hf, 32'h{word:08x});"

    def write(self, address: int, data: bytes) -> Iterator[str]:
        self._bytes += len(data)
        self.use(address, len(data))
        for start in range(-(address % 4), len(data), 4):
            piece, skipped = data[max(start, 0) : start + 4], max(-start, 0)
            mask = ((1 << len(piece)) - 1) << skipped
            word = int.from_bytes(piece, "little") << 8 * skipped
            yield f"put(32'h{address + start:08x}, 4'h{mask:x}, 32'h{word:08x});"

    def ranges(self, ranges: Sequence[range]) -> Iterator[str]:
        if ranges != self._ranges:
            self._ranges = list(ranges)
            self.range_count = max(self.range_count, len(ranges))
            for index, area in enumerate(ranges):
                first, last = area.start >> PAGE_BITS, (area.stop >> PAGE_BITS) - 1
                yield f"first_pages[{index}] = 20'h{first:x}; last_pages[{index}] = 20'h{last:x};"
            yield f"range_count = {len(ranges)};"


def bench_verilog(
    machine: Machine, design: Design, max_instructions: int = DEFAULT_INSTRUCTIONS
) -> str:
    """Run the machine, and give the module `rvhd_bench`, which checks `design` against the run."""
    if not design.retirement_port:
        raise RvhdError("a test bench needs a core with a retirement port")
    if not 0 < max_instructions <= MAX_INSTRUCTIONS:
        raise RvhdError(f"a test bench checks from 1 to {MAX_INSTRUCTIONS:,} instructions")
    machine.bus.uart.hangs_up = False
    script = _Script()
    expectations = Expectations(machine.isa)
    start = [line for page in memory_pages(machine) for line in script.page(*page)]
    start += [*script.ranges(machine.memory.ranges)]
    boot = list(_host_writes(state_writes(machine, design)))
    first_cycle = machine.cycles
    fill = fill_cycles(machine, design)
    rows: list[str] = []
    memory_changes, register_changes, inputs = [], [], []
    machine.stop_at_ebreak()
    for batch in machine.trace(max_instructions):
        for row in _rows(batch, expectations, script, first_cycle):
            rows.append(f"expected[{len(rows)}] = {row};")
        refuse_other_devices(machine, design)
        if batch.host_memory and batch.records["flags"][-1] & DEVICE:
            inputs.append(
                f"while (!running || cycle != {machine.cycles - 1 - first_cycle}) @(negedge clk);"
            )
            inputs += _host_writes([received_write(machine)])
        changes = [line for change in batch.host_memory for line in script.write(*change)]
        memory_changes += _case(len(rows), [*changes, *script.ranges(machine.memory.ranges)])
        refreshing = refreshing_writes(machine, batch.host_memory)
        if refreshing and not batch.records["flags"][-1] & HOST_CALL:
            raise RvhdError(
                "a test bench cannot answer through tohost behind a data cache; use rvhd cosim"
            )
        writes = [*refreshing, *register_writes(batch.host_registers)]
        register_changes += _case(len(rows), _host_writes(writes))
    assert machine.outcome is not None
    if machine.outcome.reason == "interrupt":
        raise KeyboardInterrupt
    is_fault = machine.outcome.reason == "fault"
    calls = machine.program.dialect.calls
    return Template(files(__package__).joinpath("bench.v").read_text("utf-8")).safe_substitute(
        core=core_instance(design),
        memory_system=memory_system(design, "observe;", "if (!streaming) change_memory(issued); "),
        instructions=len(rows),
        cycles=machine.cycles - first_cycle,
        fill=fill,
        ending=_ending(machine.outcome),
        faults=int(is_fault and not machine.is_stuck and machine.host.tohost_address is None),
        call_register=calls.number_register,
        argument_register=calls.first_argument,
        write_call=calls.write,
        ranges=script.range_count,
        off_chip=" || ".join(map(_overlap_test, machine.memory.off_chip)) or "0",
        fetch_waits=_wait_states(machine, "fetch"),
        data_waits=_wait_states(machine, "data"),
        last_wait=upcoming_wait(machine),
        longest_fetch=machine.timing.hierarchy.longest_fetch,
        latency=machine.timing.off_chip.latency,
        bandwidth=machine.timing.off_chip.bandwidth,
        pages=len(script.pages),
        frames=_indented(_frames(script.pages), 4),
        start=_indented([*start, *rows], 4),
        console=_console(design, inputs),
        boot=_indented(boot, 4),
        memory_changes=_indented(memory_changes, 6),
        register_changes=_indented(register_changes, 6),
    )


def _ending(outcome: Outcome) -> str:
    if outcome.reason == "exit":
        return f"exit status {outcome.exit_code}"
    if outcome.reason == "limit":
        return "stopped at the instruction limit"
    fault = "an endless loop" if "endless loop" in outcome.message else "a fault"
    return f"stopped by {fault}, as the simulator is"


def _rows(
    batch: Batch, expectations: Expectations, script: _Script, first_cycle: int
) -> Iterator[str]:
    columns = expectations.columns(batch)
    names = ["start cycle", "pc", "traps", "register written", "value written"]
    names += ["write address", "bytes written", "value stored"]
    for position, row in enumerate(zip(*(columns[name].tolist() for name in names), strict=True)):
        cycle, pc, traps, register, value, address, size, stored = row
        signature = 0
        if size:
            script.use(address, size)
            data = batch.written.get(position) or stored.to_bytes(size, "little")
            signature = _signature(address, data)
        fields = f"{cycle - first_cycle & WORD:08x}_{pc:08x}_{traps:x}_{register:02x}_{value:08x}"
        yield f"140'h{fields}_{signature:08x}"


def _signature(address: int, data: bytes) -> int:
    """A checksum of written bytes and their addresses, which the bench can sum in any order."""
    addresses = np.arange(address, address + len(data), dtype=np.uint64)
    values = np.frombuffer(data, np.uint8).astype(np.uint64)
    return int(((2 * addresses + 1) * (values + 1)).sum()) & WORD


def _console(design: Design, inputs: list[str]) -> str:
    """Verilog that prints what the core sends to its UART, and feeds the UART the run's input."""
    address = dict(design.devices).get("uart")
    if address is None:
        return ""
    return f"""\
  // The UART.

  reg sets_divisor = 0;
  always @(posedge clk) if (rvfi_valid && rvfi_mem_wmask && retired < INSTRUCTIONS) begin
    if (rvfi_mem_addr == 32'h{address + uart.LCR:08x}) sets_divisor <= rvfi_mem_wdata[7];
    if (rvfi_mem_addr == 32'h{address:08x} && !sets_divisor)
      $fwrite(STDOUT, "%c", rvfi_mem_wdata[7:0]);
  end

  initial begin
    @(negedge clk);
{_indented(inputs, 4)}  end

"""


def _wait_states(machine: Machine, side: str) -> str:
    spans = machine.waits.maps[side] if machine.waits else []
    choices = (f"address <= 32'h{span.stop - 1:08x} ? {span.wait_states} : " for span in spans)
    return f"({''.join(choices)}0)"


def _overlap_test(area: range) -> str:
    return f"last >= 'h{area.start >> PAGE_BITS:x} && first < 'h{area.stop >> PAGE_BITS:x}"


def _host_writes(writes: Iterable[tuple[int, int]]) -> Iterator[str]:
    return (f"write_core(13'h{address:04x}, 32'h{value:08x});" for address, value in writes)


def _case(label: int, statements: Iterable[str]) -> list[str]:
    lines = [f"  {statement}" for statement in statements]
    return [f"{label}: begin", *lines, "end"] if lines else []


def _frames(pages: set[int]) -> Iterator[str]:
    """Place each run of consecutive pages in the bench's array."""
    frame = 0
    for first in sorted(page for page in pages if page - 1 not in pages):
        count = 1
        while first + count in pages:
            count += 1
        yield (
            f"if (address >= 32'h{first << PAGE_BITS:08x} && address[31:12] <= 20'h"
            f"{first + count - 1:x}) place = {frame << 10} + address[31:2] - 30'h{first << 10:x};"
        )
        frame += count


def _indented(lines: Iterable[str], spaces: int) -> str:
    return "".join(f"{' ' * spaces}{line}\n" for line in lines)
