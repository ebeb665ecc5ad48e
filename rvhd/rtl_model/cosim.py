"""Runs the simulator and the RTL side by side, and compares every instruction.

The simulator goes first, a batch of records at a time, and serves the host calls. The RTL follows
on its own memory: it halts at each host call, is given what the call changed, and resumes. At the
start of each run it is reset and given the machine's registers, and what Python wrote to memory.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.assembler.disassembler import disassemble_word
from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.isa import Instruction
from rvhd.rtl_model.comparison import (
    Difference,
    Expectations,
    fault_differences,
    first_difference,
    observed,
    register_differences,
    with_own_waits,
)
from rvhd.rtl_model.cosim_result import Comparison, Mismatch
from rvhd.rtl_model.design import AnyDesign, Design, design_of
from rvhd.rtl_model.handover import (
    fill_cycles,
    memory_pages,
    refreshing_writes,
    refuse_other_devices,
    register_writes,
    state_writes,
    upcoming_wait,
)
from rvhd.rtl_model.harness import Backend, open_harness
from rvhd.rtl_model.modules.slow_ports import SlowMemories
from rvhd.simulator import Machine, Outcome
from rvhd.simulator.machine import Driver
from rvhd.simulator.records import HOST_CALL, Batch
from rvhd.simulator.stops import INTERRUPT_STATUS
from rvhd.simulator.trace import Stretches, counted_rows
from rvhd.suffixes import output_format
from rvhd.system import System
from rvhd.system.timing import Timing

#: The RTL has hung once it takes twice the simulator's cycles, plus this many for each instruction.
_TIMEOUT_CYCLES = 100
#: The RTL skips a longer gap between measured calls. Running this one costs as much as a restart.
_WORTH_SKIPPING = 4096


class Stimulus(NamedTuple):
    """Every clock cycle from reset on. Replaying the inputs drives any netlist of the core."""

    #: A field for each port, sampled just before the rising edge; see `harness.base.port_dtype`.
    ports: NDArray[Any]
    #: Which rows are the cycles that the simulator counts. The rest load registers, and the like.
    counted: NDArray[np.bool_]


class Cosimulation:
    """Inside its `with` block, the machine's `run`, `call` and `trace` are checked on the RTL.

    They raise `Mismatch` at the first difference. The design is by default the machine's own core.
    """

    def __init__(
        self,
        machine: Machine,
        design: AnyDesign | None = None,
        *,
        backend: Backend = "auto",
        vcd: str | Path | None = None,
        record_ports: bool = False,
    ) -> None:
        self.machine = machine
        self.design = design or design_of(machine.system)
        _refuse_other_hardware(self.design, machine.system)
        self._backend = backend
        self._vcd = vcd
        self._record_ports = record_ports
        self._expectations = Expectations(machine.isa)
        self._ignored = [] if isinstance(self.design, Design) else [*self.design.unobserved]
        if not machine.timing.is_exact:
            self._ignored += ["start cycle", "cycles"]
        self._records = 0
        #: The instructions, the traps, and the simulator's and the RTL's cycles, in measured calls.
        self._totals = np.zeros(4, np.int64)
        #: After each reset: the cycles until its first instruction, and those from then on.
        self._fills: list[int] = []
        self._cycles_rtl: list[int] = []
        self._first_cycle = 0
        self._mismatch: Mismatch | None = None
        self._interrupted = False
        self._python_writes: list[tuple[int, bytes]] = []
        #: Another maker's core would lose its hazards and its prefetched words in a reset. So it
        #: runs on if the machine is as the last run left it.
        self._can_pause = not isinstance(self.design, Design)
        self._paused_at: tuple[object, ...] | None = None

    def __enter__(self) -> Cosimulation:
        machine = self.machine
        if machine.memory.journal is not None:
            raise RvhdError("this machine is being co-simulated already")
        with ExitStack() as stack:
            waves = None
            if self._vcd is not None:
                waves = Path(stack.enter_context(replacing(self._vcd, machine.program.inputs)).name)
                output_format(self._vcd, "vcd")
            self._harness = open_harness(self.design, self._backend, waves)
            stack.callback(self._harness.close)
            self._inner = stack.enter_context(machine.driven_by(Driver(self._run, self._trace)))
            self._resources = stack.pop_all()
        self._harness.record_ports(self._record_ports)
        for address, page in memory_pages(machine):
            self._harness.write(address, page)
        machine.memory.journal = self._python_writes
        self._followed = machine.instructions
        return self

    def __exit__(self, *_: object) -> None:
        self.machine.memory.journal = None
        self._resources.close()  # the waves are wanted most after a mismatch

    @property
    def comparison(self) -> Comparison:
        machine = self.machine
        instructions, traps, cycles_simulator, cycles_rtl = self._totals.tolist()
        return Comparison(
            self.design,
            self._harness.name,
            instructions,
            traps,
            cycles_simulator,
            cycles_rtl,
            None if self._mismatch else machine.outcome,
            self._mismatch,
            machine.report().measurement if machine.measured else None,
            machine.timing.is_exact,
        )

    def stimulus(self) -> Stimulus:
        """What `record_ports` has recorded. Ask once, before the `with` block ends."""
        ports = self._harness.take_ports()
        is_counted = np.zeros(len(ports), bool)
        running = np.flatnonzero(ports["running"])
        resets = np.flatnonzero(ports["rst"])
        for reset, fill, cycles in zip(resets, self._fills, self._cycles_rtl, strict=False):
            first = np.searchsorted(running, reset, "right") + fill
            is_counted[running[first : first + cycles]] = True
        return Stimulus(ports, is_counted)

    def _run(self, max_instructions: int | None) -> Outcome:
        for _ in self._trace(max_instructions):
            pass
        assert self.machine.outcome is not None
        return self.machine.outcome

    def _trace(self, max_instructions: int | None) -> Generator[Batch, None, None]:
        machine = self.machine
        if self._mismatch:
            raise self._mismatch
        if self._interrupted:
            raise RvhdError("the RTL was interrupted part way; start a new Cosimulation")
        if machine.outcome and machine.outcome.reason == "exit":
            return
        try:
            if self._paused_at != self._state() or self._python_writes:
                self._restart()
            self._paused_at = None
            machine.memory.journal = None
            for batch in self._inner.trace(max_instructions):
                self._follow(batch)
                yield batch
            if machine.outcome and machine.outcome.reason == "fault" and not machine.is_stuck:
                self._check_fault()
            elif machine.outcome and machine.outcome.reason == "limit" and self._can_pause:
                self._paused_at = self._state()
        except KeyboardInterrupt:
            self._interrupted = True
            machine.outcome = Outcome("interrupt", INTERRUPT_STATUS, "interrupted")
        finally:
            machine.host.flush()
            machine.memory.journal = self._python_writes

    def _state(self) -> tuple[object, ...]:
        """What a restart hands over, apart from the contents of memory."""
        machine = self.machine
        csrs = [machine.csrs[name] for name in machine.csrs.present]
        registers = machine.registers.values.tolist()
        return machine.instructions, machine.pc, registers, csrs, [*machine.memory.ranges]

    def _restart(self) -> None:
        machine, harness = self.machine, self._harness
        for address, size in harness.reset():  # it had run a little ahead
            harness.write(address, machine.memory.raw[address : address + size])
        for address, data in self._python_writes:
            harness.write(address, machine.memory.raw[address : address + len(data)])
        self._python_writes.clear()
        if machine.instructions != self._followed:  # it has run between two measured calls
            for area in machine.memory.touched:
                harness.write(area.start, machine.memory.raw[area.start : area.stop])
            self._followed = machine.instructions
        machine.memory.journal = None
        machine.stop_at_ebreak()
        machine.bus.uart.hangs_up = False
        harness.set_ranges(machine.memory.ranges)
        if machine.waits:
            harness.set_wait_states(machine.waits.maps)
        if isinstance(self.design, Design):
            harness.set_off_chip(machine.memory.off_chip, machine.timing.off_chip)
            harness.resume(state_writes(machine, self.design))
            self._fills.append(fill_cycles(machine, self.design))
        else:
            self.design.refuse_missing_parts(machine)
            machine.forget_hazards()  # as the core does in its reset
            harness.resume(self.design.state_writes(machine))
            self._fills.append(0)
        self._first_cycle = machine.cycles - self._fills[-1]
        self._cycles_rtl.append(0)

    def _follow(self, batch: Batch) -> None:
        """Run the RTL through the batch, and compare."""
        harness, records = self._harness, batch.records
        count = len(records)
        if isinstance(self.design, Design):
            refuse_other_devices(self.machine, self.design)
        else:
            self.design.refuse_missing_parts(self.machine)
        harness.set_off_chip(self.machine.memory.off_chip, self.machine.timing.off_chip)
        self._followed = self.machine.instructions
        timeout = 2 * int(records["cycles"].sum()) + _TIMEOUT_CYCLES * (count + 10)
        timeout += _filling_cycles(self.machine.timing)
        calls = (np.flatnonzero(records["flags"] & HOST_CALL) + 1).tolist()
        registers: list[Difference] = []
        for done in calls:
            harness.advance(done, timeout)
            if (harness.issued, harness.retired) != (done, done):
                break
            if done == count:
                registers = self._serve(batch)
            else:  # a host call that changes anything ends its batch
                harness.resume()
        harness.advance(count, timeout)
        self._compare(batch, registers)
        if batch.host_memory and count not in calls:  # `tohost` or the UART, which halt nothing
            self._python_writes += batch.host_memory
            self._restart()
        elif self.machine.memory.is_filling:  # it may have run ahead into pages without a place
            self._restart()

    def _serve(self, batch: Batch) -> list[Difference]:
        """Give the halted RTL what the batch's last host call changed, and resume it.

        If that changed nothing, as at an exit, returns how the two register files differ.
        """
        machine, harness = self.machine, self._harness
        differences = []
        if batch.host_registers or batch.host_memory:
            for address, data in batch.host_memory:
                harness.write(address, data)
            harness.set_ranges(machine.memory.ranges)
        else:
            differences = register_differences(machine.registers.values, harness.read_registers())
        refreshing = refreshing_writes(machine, batch.host_memory)
        harness.resume([*refreshing, *register_writes(batch.host_registers)])
        return differences

    def _compare(self, batch: Batch, at_end: list[Difference]) -> None:
        executed = self._harness.take(len(batch.records))
        if self.machine.waits and self.machine.timing.is_exact:
            next_wait = self.machine.waits.unrecorded_wait + upcoming_wait(self.machine)
            executed = with_own_waits(executed, batch, next_wait)
        expected = self._expectations.columns(batch)
        actual = observed(executed, self._first_cycle)
        for name in self._ignored:
            del actual[name]
        found = first_difference(batch, expected, executed, actual)
        count = found.position + 1 if found else len(batch.records)
        self._records += count
        traps = expected["traps"][:count] != 0
        columns = ~traps, traps, expected["cycles"][:count], executed.cycles[:count]
        counts = counted_rows(self.machine, batch.records[:count])
        self._totals += [int(column[counts].sum()) for column in columns]
        self._cycles_rtl[-1] += int(executed.cycles[:count].sum())
        pc = self.machine.pc
        if found:
            differences = found.differences
        elif (next_pc := int(executed.retired["rvfi_pc_wdata"][-1])) != pc:
            differences = [Difference("next pc", f"{pc:#010x}", f"{next_pc:#010x}"), *at_end]
        else:
            differences = at_end
        if differences:
            record = batch.records[count - 1]
            self._fail(self._records - 1, int(record["pc"]), int(record["word"]), differences)

    def _check_fault(self) -> None:
        """What stopped the simulator has no record. The hardware must trap likewise, or halt."""
        machine, harness = self.machine, self._harness
        trap = machine.fault_trap
        if trap is None and machine.host.tohost_address is not None:
            return  # the host refused a command, which the RTL cannot know
        harness.advance(1, 10 * _TIMEOUT_CYCLES + _filling_cycles(machine.timing))
        differences = fault_differences(trap, harness.peek())
        if not isinstance(self.design, Design):  # they may halt, or lack the means to say why
            differences = [d for d in differences if d.what in ("finishes", "traps", "halts")]
        if differences:
            word = machine.memory.word_at(machine.pc)
            self._fail(self._records, machine.pc, word, differences)

    def _fail(self, index: int, pc: int, word: int, differences: list[Difference]) -> None:
        program = self.machine.program
        line = program.line_at(pc)
        place = f"{line.file}:{line.number}" if line else program.name
        text = disassemble_word(word, pc, self.machine.isa, program)
        lines = [f"{place}: the simulator and the RTL differ at instruction {index + 1:,}"]
        if line and line.text:
            lines.append(f"    {line.text.strip()}")
        lines.append(f"  at {program.describe_address(pc)}: {text}")
        lines += [f"  {d.what}: simulator {d.simulator}, RTL {d.rtl}" for d in differences]
        if differences[0].what == "instruction word":
            lines.append("  code that has just been stored needs a fence.i before it runs")
        elif decoded := self.machine.isa.decode(word):
            lines += self._hints(decoded.instruction)
        self._mismatch = Mismatch("\n".join(lines), index, pc, differences)
        raise self._mismatch

    def _hints(self, instruction: Instruction) -> list[str]:
        if instruction.is_user_defined and not isinstance(self.design, Design):
            return [f"  the RTL of {self.design.core} is run as its makers give it, without yours"]
        if instruction.cost == "csr" and not self.machine.timing.is_exact:
            return ["  cycles are estimated on this system, so a program must not read their count"]
        return []


def _filling_cycles(timing: Timing) -> int:
    """More cycles than a core takes to fill its caches for the host and fetch an instruction."""
    hierarchy, off_chip = timing.hierarchy, timing.off_chip
    caches = filter(None, (hierarchy.instruction_cache, hierarchy.data_cache))
    waits = max(hierarchy.longest_fetch_wait, hierarchy.longest_data_wait, off_chip.latency)
    return sum(cache.size for cache in caches) * (waits + 4) + hierarchy.longest_fetch


def _refuse_other_hardware(design: AnyDesign, system: System) -> None:
    if design.core != system.core.rtl:
        raise RvhdError(f"the design's core is {design.core}, the machine's {system.core.rtl}")
    if design.isa.alignment != system.isa.alignment:
        raise RvhdError("only one of the design and the machine has compressed instructions")
    if isinstance(design, Design) and design.slow != SlowMemories.of(system.timing):
        raise RvhdError("the design and the machine differ in their wait states or caches")
    if system.lanes and design.has_streams and design.lanes != system.lanes:
        raise RvhdError(f"the design has {design.lanes} lanes, the machine {system.lanes}")


def cosimulate(
    machine: Machine,
    design: AnyDesign | None = None,
    *,
    max_instructions: int | None = None,
    backend: Backend = "auto",
    vcd: str | Path | None = None,
) -> Comparison:
    """Run a machine on from its present state. A mismatch is in the result, and is not raised."""
    with (
        Stretches(machine, _WORTH_SKIPPING) as stretches,
        Cosimulation(machine, design, backend=backend, vcd=vcd) as cosimulation,
    ):
        with suppress(Mismatch):
            for limit in stretches.limits(max_instructions):
                machine.run(limit)
        return cosimulation.comparison
