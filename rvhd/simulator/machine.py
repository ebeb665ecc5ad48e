"""A program loaded on a core: the simulator's Python API."""

from __future__ import annotations

import operator
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from rvhd.costs.calls import Counts, Measurement
from rvhd.costs.options import CostOptions
from rvhd.costs.pricing import Pricing
from rvhd.costs.report import Report
from rvhd.costs.samples import Samples, pooled
from rvhd.costs.sampling import EnergyLevel, Sampling, sampling_of
from rvhd.errors import RvhdError
from rvhd.isa import InstructionSet
from rvhd.isa.registers import A0, GP, RA, SP
from rvhd.isa.stamps import check_stamps
from rvhd.isa.words import WORD, signed
from rvhd.program import Program
from rvhd.simulator import layout, wait_layout
from rvhd.simulator.calls import call_layout
from rvhd.simulator.debug import Breakpoints, Watchpoints
from rvhd.simulator.devices import Bus, attachments
from rvhd.simulator.endings import RETURN_ADDRESS, STOPS, Ending, Endings
from rvhd.simulator.engine import Engine, EngineChoice
from rvhd.simulator.execution import Executor
from rvhd.simulator.footprint import footprint, image_footprint
from rvhd.simulator.hart import CsrFile, ExtensionState, Registers
from rvhd.simulator.host import Host
from rvhd.simulator.memory import Memory, flash_areas
from rvhd.simulator.meter import Meter
from rvhd.simulator.stops import (
    GuestFault,
    InstructionLimit,
    Outcome,
)
from rvhd.system import Lanes, System, load_system
from rvhd.system.core import Core
from rvhd.system.devices import CONSOLE
from rvhd.system.loading import file_of
from rvhd.system.packed_tally import joined
from rvhd.system.system import DEFAULT_LANES
from rvhd.system.tally import Place

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from rvhd.simulator.calls import Contexts
    from rvhd.simulator.check import Checker, Finding
    from rvhd.simulator.records import Batch
    from rvhd.simulator.trace import Recorder

_UNLIMITED = 1 << 62


class Driver(NamedTuple):
    """What carries out a machine's `run` and `trace`, and so its `call` and `step` too."""

    run: Callable[[int | None], Outcome]
    trace: Callable[[int | None], Generator[Batch, None, None]]


class Machine:
    def __init__(
        self,
        program: Program,
        *,
        system: System | str | Path | None = None,
        core: Core | str | Path | None = None,
        lanes: Lanes | None = None,
        isa: InstructionSet | None = None,
        engine: EngineChoice = "auto",
        host: Host | None = None,
        energy: EnergyLevel | Sampling | None = None,
        costs: CostOptions | None = None,
        measure: str | int | None = None,
        check: bool = False,
    ) -> None:
        """`core`, `lanes`, `isa` and `costs` set fields of the system.

        With `measure`, reports cover only that function's calls, with all that they call.
        With `check`, the program's mistakes are gathered in `findings`.
        """
        if engine not in get_args(EngineChoice):
            raise RvhdError(f"engine must be one of {', '.join(get_args(EngineChoice))}")
        system = load_system(system, core=core, lanes=lanes, isa=isa)
        system = costs.applied_to(system) if costs else system
        #: Devices that were left open are priced only if the program uses them.
        self._prices_used_devices = system.devices is None
        attached = attachments(system, program)
        self._wanted = system = system.with_devices_for(program)
        self._energy = energy or (costs.energy if costs else "sampled")
        check_stamps(program.name, program.stamps, system.isa)
        #: The smallest that runs the program's code. A report also fits the memories to the run.
        self.system = self._wanted.for_program(program)
        isa = self.system.isa
        self.program, self.isa, self.timing = program, isa, self.system.timing
        self._wanted = replace(self._wanted, isa=isa)
        hierarchy = system.hierarchy
        flash = flash_areas(program) if hierarchy.flash is not None else []
        attached = attached._replace(has_waits=bool(hierarchy), flash=flash)
        self.pricing = Pricing(self.system, image_footprint(program, flash), self._energy)
        # Code that is written while the program runs may yet need the unit.
        lanes = self.system.lanes or self._wanted.unit_bits or DEFAULT_LANES
        self.host = host or Host()
        #: How the latest `run` or `trace` stopped.
        self.outcome: Outcome | None = None
        self._driver: Driver | None = None
        self._checker: Checker | None = None

        arena = self._arena = layout.Arena(wait_layout.LOWEST if hierarchy else layout.WATCHES)
        self._control = arena.control
        self.registers = Registers(arena)
        architecture = self.system.core.architecture
        self.csrs = CsrFile(arena, isa, architecture, self.timing.is_interruptible)
        self.state = ExtensionState(arena, isa)
        self.memory = Memory(arena, program, self.system.memory_bytes, isa.alignment, attached)
        self._engine = Engine(
            arena, self.memory, program, isa, self.timing, lanes, engine, architecture
        )
        #: The instructions in memory, as it is now.
        self.code = self._engine.code
        #: The state of the caches and of fetching; None without wait states or caches.
        self.waits = self._engine.waits
        # No part refers back to the machine, so its memory goes with its last reference.
        self.watchpoints = Watchpoints(self.memory, partial(_address_of, program))
        self._meter = Meter(
            arena, self._engine, sampling_of(self._energy), self.timing.is_interruptible
        )
        #: The devices.
        self.bus = Bus(arena, self.memory, self._engine, program, self.host.console, attached)
        ends = {RETURN_ADDRESS, *program.code_ends}
        self._executor = Executor(
            arena,
            self.memory,
            self._engine,
            self.csrs,
            self.host,
            self.timing,
            self.watchpoints,
            self._meter,
            self.bus,
            ends,
        )
        self._executor.passes_ebreak = program.dialect.passes_ebreak
        self._endings = Endings(
            arena, program, self.system, self.memory, self.csrs, self._engine, self._executor
        )
        self.memory.on_guarded_write(self._engine.invalidate)
        self.memory.on_guarded_write(self.watchpoints.note_write)
        for address in ends:
            self._engine.add_stop(address)
        self.breakpoints = Breakpoints(self._engine, partial(_address_of, program))

        self.pc = program.entry
        self.registers[RA], self.registers[SP] = RETURN_ADDRESS, self.memory.stack_top
        self.registers[GP] = attached.memory.global_pointer
        if pointer := program.symbols_by_name.get("__global_pointer$"):
            self.registers[GP] = pointer.address
        self.host.attach(self)
        self._initial_stack = self.registers[SP] or self.memory.stack_top
        if self.host.tohost_address is not None:
            self.memory.watch(self.host.tohost_address, 8, layout.WATCH_HOST)
        if check:
            from rvhd.simulator.check import Checker

            self._checker = Checker(arena, program, self.memory, self.registers, self._engine)
            self._executor.checker, self._executor.runner = self._checker, self._engine.run
        #: The name and the address of the function that is measured.
        self.measured: tuple[str, int] | None = None
        if measure is not None:
            from rvhd.simulator.calls import Contexts, find_function

            self.measured = find_function(program, measure, isa.alignment)
            self._meter.is_measuring = True
            self._track(Contexts(self.measured[1]))

    def profile_calls(self) -> None:
        """Have reports tell the cost of each chain of calls. Too late once anything has run."""
        from rvhd.simulator.calls import CallTree

        if not self._meter.until:
            self._track(CallTree(self.program, self.isa, self.measured and self.measured[1]))

    def stop_at_ebreak(self) -> None:
        """Have `ebreak` stop the run in any dialect, as a debugger wants and as hardware does."""
        self._executor.passes_ebreak = False

    @property
    def ending(self) -> Ending | None:
        """How the program ended; None unless `outcome` is an exit."""
        if self.outcome is None or self.outcome.reason != "exit":
            return None
        return self._endings.ending()

    @property
    def fault_trap(self) -> tuple[int, int] | None:
        """`mcause` and `mtval` for the latest fault, unless it was in a host call."""
        return self._endings.fault_trap

    @property
    def is_stuck(self) -> bool:
        """The latest fault was a loop or at a device, where hardware neither traps nor halts."""
        return self._endings.is_stuck

    @property
    def findings(self) -> list[Finding]:
        """The mistakes so far, each once, however the runs and calls have ended."""
        if self._checker is None:
            raise RvhdError("this machine looks for no mistakes; make it with check=True")
        return self._checker.findings(self.outcome)

    @property
    def pc(self) -> int:
        return int(self._control.pc)

    @pc.setter
    def pc(self, address: int) -> None:
        if address % self.isa.alignment:
            raise RvhdError(
                f"cannot execute from {address:#x}: it is not a multiple of {self.isa.alignment}"
            )
        self._control.pc, self._control.noted_pc = address & WORD, 0
        self._engine.starts.add(address)
        if self.waits:
            self.waits.redirect()
        if self._checker:
            self._checker.note_jump()
        self.outcome = None

    def forget_hazards(self) -> None:
        """The next instruction is timed as if none had run before it."""
        self._control.noted_pc = 0

    @property
    def instructions(self) -> int:
        return int(self._control.instructions)

    @property
    def interrupts(self) -> int:
        return self._executor.traps.interrupts

    @property
    def translated_instructions(self) -> int:
        """How many of them ran in translated code."""
        return int(self._control.translated)

    @property
    def is_in_measured_call(self) -> bool:
        return bool(self._control.context & call_layout.MEASURED)

    @property
    def cycles(self) -> int:
        return int(self._control.cycles + self._control.event_cycles)

    @property
    def burst(self) -> int:
        """The word that a load or store last moved off chip, plus 2^30 if it was stored."""
        return int(self._control.burst)

    @property
    def seconds(self) -> float:
        """Simulated time, as the guest sees it."""
        self._control.cycle_was_read = 1
        return self.cycles * self.pricing.clock_ns * 1e-9

    def address_of(self, where: str | int) -> int:
        """That of a symbol or of `file:line`, or an address, which `call` may have made signed."""
        return _address_of(self.program, where)

    def allocate(
        self, contents: ArrayLike | int, off_chip: bool = False, scratch: int | None = None
    ) -> int:
        """Room for an array, which is copied there, or for so many zero bytes. Aligned for Xhd.

        It is in main memory if that has room, unless it is asked for off chip or in scratch 0 or 1.
        """
        from rvhd.simulator.arrays import to_bytes

        place = Place.OFF_CHIP if off_chip else Place.MAIN
        if scratch is not None:
            if off_chip or scratch not in (0, 1):
                raise RvhdError("scratch must be 0 or 1, and cannot go with off_chip")
            place = Place(Place.SCRATCH_0 + scratch)
        if hasattr(contents, "__index__") and not getattr(contents, "shape", ()):
            data, size = memoryview(b""), contents.__index__()
        else:
            data = to_bytes(contents)
            size = len(data)
        address = self.memory.allocate(size, place)
        self.memory.write(address, data)
        if self._checker:
            self._checker.note_array(address, size)
        return address

    def write(self, where: str | int, values: ArrayLike) -> None:
        """Store an array as its own type; plain Python integers become 32-bit words."""
        from rvhd.simulator.arrays import to_bytes

        data = to_bytes(values)
        if isinstance(where, str) and 0 < (size := self.program.symbol(where).size) < len(data):
            raise RvhdError(f"{len(data):,} bytes do not fit in '{where}', which has {size:,}")
        self.memory.write(self.address_of(where), data)

    def read(self, where: str | int, dtype: DTypeLike = "int32", count: int = 1) -> NDArray[Any]:
        import numpy as np

        data = self.memory.view(self.address_of(where), count * np.dtype(dtype).itemsize)
        return np.frombuffer(data, dtype).copy()

    def prepare_call(self, function: str | int, *arguments: int | str) -> None:
        """Set up a call by the standard convention, for `run` or `trace` to carry out.

        An argument is an integer, or the name of a symbol for its address.
        """
        registers = self.registers.values
        words = [_address_of(self.program, argument) for argument in arguments]
        stack = self._initial_stack & -16
        if len(words) > 8:
            spilled = b"".join(word.to_bytes(4, "little") for word in words[8:])
            stack = (stack - len(spilled)) & -16
            self.memory.write(stack, spilled)
        for number, word in enumerate(words[:8], A0):
            registers[number] = word
        registers[RA], registers[SP] = RETURN_ADDRESS, stack
        self.pc = _address_of(self.program, function)
        if self._engine.tracker:
            self._engine.tracker.restart()
        if self._checker:
            self._checker.start_call(len(words))

    def call(
        self, function: str | int, *arguments: int | str, max_instructions: int | None = None
    ) -> int:
        """Call one function and return a0, signed. Raises if it does anything but return."""
        self.prepare_call(function, *arguments)
        outcome = self.run(max_instructions)
        if outcome.reason == "exit" and self._control.pc == RETURN_ADDRESS:
            return signed(self.registers.values[A0])
        if outcome.reason == "interrupt":
            raise KeyboardInterrupt
        if outcome.reason in ("breakpoint", "watchpoint"):
            raise RvhdError(f"{outcome.message}; to stop inside a call, use prepare_call and run")
        if outcome.reason == "limit":
            raise InstructionLimit(outcome.message)
        raise GuestFault(outcome.message or f"{function} ended the program instead of returning")

    def run(self, max_instructions: int | None = None) -> Outcome:
        """Run until the program ends or faults, or for at most so many more instructions."""
        return self._driver.run(max_instructions) if self._driver else self._run(max_instructions)

    @contextmanager
    def driven_by(self, driver: Driver) -> Iterator[Driver]:
        """Inside, `run` and `trace` go to `driver`. It is given the one to pass them on to."""
        earlier, self._driver = self._driver, driver
        try:
            yield earlier or Driver(self._run, self._trace)
        finally:
            self._driver = earlier

    def _run(self, max_instructions: int | None) -> Outcome:
        if self.outcome is None or self.outcome.reason != "exit":
            try:
                self._executor.run_until(self._until(max_instructions))
                self.outcome = self._endings.outcome(None)
            except STOPS as stop:
                self.outcome = self._endings.outcome(stop)
            finally:
                self.host.flush()
        return self.outcome

    @contextmanager
    def limiting_beats(self, cycles: int) -> Iterator[None]:
        """Inside, a run stops with `limit` before its streams' beats take so many more cycles."""
        self._control.event_limit = self._control.event_cycles + max(cycles, 1)
        try:
            yield
        finally:
            self._control.event_limit = 0

    def step(self, watching: bool = False) -> Outcome:
        """Run one instruction, or take its trap. `limit` means that the program can go on.

        A breakpoint on it is passed, and unless `watching`, so is a watchpoint.
        """
        here = self.pc, self.instructions
        if self.pc in self.breakpoints and not self._endings.ends_at(self.pc):
            self._executor.passing_breakpoint = here
        if not watching:
            self._executor.passing_watchpoint = here
        handler = self.csrs.handler
        if handler in (0, self.pc) or handler in self._engine.stops:
            return self.run(1)
        self.breakpoints.add(handler)  # a trap is no instruction, so the limit would not stop there
        try:
            outcome = self.run(1)
        finally:
            self.breakpoints.discard(handler)
        self.outcome = self._endings.outcome(None) if outcome.reason == "breakpoint" else outcome
        return self.outcome

    def indirect_jumps(self) -> set[tuple[int, int]]:
        """The jumps through pointers so far, as address and target. A few may be missing."""
        return self._engine.indirect_jumps()

    def call_stack(self) -> list[int]:
        """pc, then the address of each call that has not returned, as far as they can be found."""
        return self._endings.call_stack()

    def trace(self, max_instructions: int | None = None) -> Generator[Batch, None, None]:
        """As `run`, yielding a record of every instruction. `outcome` says how it stopped."""
        return (self._driver.trace if self._driver else self._trace)(max_instructions)

    def _trace(self, max_instructions: int | None) -> Generator[Batch, None, None]:
        if self.outcome is not None and self.outcome.reason == "exit":
            return
        until, self.outcome = self._until(max_instructions), None
        try:
            while self.instructions < until:
                self._executor.traps.pitfalls.refuse_hanging()
                yield from self._recorder.batch(self._executor, until)
            self.outcome = self._endings.outcome(None)
        except STOPS as stop:
            self.outcome = self._endings.outcome(stop)
        finally:
            self.host.flush()

    def report(self) -> Report:
        """The costs of everything run so far, or of the measured function's calls."""
        self.bus.recall_passes()
        tally, samples = self._engine.tally(), self._meter.samples()
        system = self.system
        if not system.lanes:
            system = self._wanted.running(
                {instruction for instruction, _ in tally.rows if instruction}
            )
        devices = tuple(sorted(device for device in self.bus.used if device.kind != CONSOLE))
        if self._prices_used_devices and (system.devices or devices):
            file = system.file or (file_of("virt") if devices else None)
            system = replace(system, devices=devices, file=file)
        used = footprint(self.program, self.memory, self._initial_stack, self.registers[SP])
        pricing = Pricing(system, used, self._energy)
        if self._engine.tracker is None:
            return Report(self.program, self.isa, tally, pricing, samples.get(0) or Samples())
        contexts = self._engine.tracker.contexts
        parts = {
            context: Counts(own, samples.get(context) or Samples())
            for context, own in self._engine.tallies_by_context().items()
            if contexts.is_reported(context)
        }
        measurement = None
        if self.measured:
            measurement = Measurement(*self.measured, self._control.measured_calls, tally)
            tally = joined([part.tally for part in parts.values()])
        reported = pooled(part.samples for part in parts.values())
        chains = contexts.by_chain(parts)
        return Report(self.program, self.isa, tally, pricing, reported, measurement, chains)

    def _track(self, contexts: Contexts) -> None:
        from rvhd.simulator.calls import CallTracker

        tracker = CallTracker(self._arena, contexts)
        self._engine.track_calls(tracker)
        self._executor.runner = self._engine.run
        tracker.restart()

    @cached_property
    def _recorder(self) -> Recorder:
        from rvhd.simulator.trace import Recorder

        return Recorder(self._arena, self.memory, self._engine, self.registers, self.isa)

    def _until(self, max_instructions: int | None) -> int:
        if max_instructions is None or max_instructions >= _UNLIMITED:
            return _UNLIMITED
        return self.instructions + int(max_instructions)  # people write 1e6


def _address_of(program: Program, where: str | int) -> int:
    if isinstance(where, str):
        return program.locate(where)
    try:
        address = operator.index(where)
    except TypeError:
        raise RvhdError(
            f"expected an integer or a symbol's name, not {type(where).__name__}; "
            "`allocate` gives an array an address"
        ) from None
    if not -(1 << 31) <= address <= WORD:
        raise RvhdError(f"{address:,} does not fit in 32 bits")
    return address & WORD
