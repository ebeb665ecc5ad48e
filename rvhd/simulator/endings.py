"""How a run came to its end: the `Outcome` for whatever stopped it, and the words for a report."""

from bisect import bisect_left
from itertools import compress, islice
from operator import sub
from typing import TYPE_CHECKING, Literal, NamedTuple

from rvhd.flow import Code, Functions, function_starts, shape_of
from rvhd.isa.registers import A0, RA
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.program import Program
from rvhd.simulator.engine import Engine
from rvhd.simulator.execution import Executor, Reached, StreamTooLong, Watched
from rvhd.simulator.hart import CsrFile, Registers
from rvhd.simulator.layout import Arena
from rvhd.simulator.memory import Memory
from rvhd.simulator.stops import (
    FAULT_STATUS,
    INTERRUPT_STATUS,
    LIMIT_STATUS,
    DeviceFault,
    EndlessLoop,
    GuestFault,
    Halt,
    Outcome,
    Parked,
    ProgramExit,
)
from rvhd.simulator.traps import UnhandledTrap
from rvhd.system import System
from rvhd.system.packed_tally import PackedTally
from rvhd.text import printable

if TYPE_CHECKING:
    from rvhd.simulator.debug import Explainer

#: What `ra` holds at the start of a run or a call. No memory is needed there.
RETURN_ADDRESS = 0x7FFFFFF0
#: All that can stop a run before its limit.
STOPS = (
    ProgramExit,
    Reached,
    Watched,
    StreamTooLong,
    UnhandledTrap,
    GuestFault,
    Halt,
    KeyboardInterrupt,
)

EndingKind = Literal["exit call", "return", "end of code", "halt"]


class Ending(NamedTuple):
    kind: EndingKind
    #: The function that ran off the end of the code.
    function: str = ""

    def __str__(self) -> str:
        if self.kind == "end of code":
            return f"running off the end of {self.function}"
        phrases = {"return": "a return from the entry point", "halt": "a jump to itself"}
        return phrases.get(self.kind, "an exit call")


class Endings:
    """Explains each stop of one machine, and remembers the latest."""

    def __init__(
        self,
        arena: Arena,
        program: Program,
        system: System,
        memory: Memory,
        csrs: CsrFile,
        engine: Engine,
        executor: Executor,
    ) -> None:
        self._control = arena.control
        self._registers = Registers(arena)
        self._program = program
        self._system = system
        self._memory = memory
        self._csrs = csrs
        self._engine = engine
        self._executor = executor
        self._kind: EndingKind = "exit call"
        self.fault_trap: tuple[int, int] | None = None
        self.is_stuck = False

    def ends_at(self, pc: int) -> bool:
        return pc == RETURN_ADDRESS or pc in self._program.code_ends

    def outcome(self, stop: BaseException | None) -> Outcome:
        """`stop` is one of `STOPS`, or None if the run has reached its limit."""
        outcome = self._outcome_with_cause(stop)
        pitfalls = self._executor.traps.pitfalls
        if not pitfalls.have_been_met:
            return outcome
        if outcome.reason == "exit":
            pitfalls.forget_progress()
        remarks = pitfalls.remarks(self._system.core.name, self._program)
        return outcome._replace(message="\n".join([outcome.message, *remarks]).lstrip())

    def ending(self) -> Ending:
        """How the run ended, if its outcome is an exit."""
        if self._kind != "end of code":
            return Ending(self._kind)
        executed, end, ra = self._engine.tally(), self._control.pc, self._registers[RA]
        function = _function_at_end(self._program, self._engine.code, executed, end, ra)
        return Ending(self._kind, function)

    def call_stack(self) -> list[int]:
        from rvhd.simulator.debug import Unwinder

        engine = self._engine
        starts = {
            *function_starts(self._program, self._system.isa, engine.tally().jumps()),
            *engine.starts,
        }
        unwinder = Unwinder(self._memory, engine.code, starts, engine.indirect_jumps())
        return unwinder.call_stack(self._control.pc, self._registers.values)

    def _outcome_with_cause(self, stop: BaseException | None) -> Outcome:
        """A handler may be there to expect or emulate an instruction, so it always gets to run.

        Only if the run then ends badly is the instruction named as the cause.
        """
        outcome = self._plain_outcome(stop)
        illegal = self._executor.traps.pending_illegal
        if not illegal or not (outcome.exit_code or isinstance(stop, Halt)):
            return outcome
        cause = self._explainer().absent_extension(*illegal, may_guess=outcome.exit_code != 0)
        if not cause:
            return outcome
        if isinstance(stop, Halt):
            self.is_stuck = True
            return Outcome("fault", FAULT_STATUS, cause)
        return outcome._replace(message=f"{outcome.message}\n{cause}".lstrip())

    def _plain_outcome(self, stop: BaseException | None) -> Outcome:
        pc, instructions = self._control.pc, self._control.instructions
        self._kind = "halt" if isinstance(stop, Halt) else "exit call"
        if isinstance(stop, Parked):
            message = "the run ends at this wfi: no interrupt is enabled, so nothing can wake it"
            return Outcome("exit", stop.code, self._explainer().at_pc(message))
        if isinstance(stop, ProgramExit):
            return Outcome("exit", stop.code)
        if (stop is None or isinstance(stop, Reached)) and self.ends_at(pc):
            has_returned = pc == RETURN_ADDRESS
            if self._executor.checker:
                self._executor.checker.end_run(has_returned=has_returned)
            self._kind = "return" if has_returned else "end of code"
            has_status = has_returned or self._program.dialect.ends_with_a0
            return Outcome("exit", self._registers.signed(A0) if has_status else 0)
        if isinstance(stop, Reached):
            self._executor.passing_breakpoint = pc, instructions
            return Outcome("breakpoint", 0, f"breakpoint at {pc:#010x}")
        explain = self._explainer()
        if isinstance(stop, UnhandledTrap | GuestFault):
            self.fault_trap = (stop.cause, stop.value) if isinstance(stop, UnhandledTrap) else None
            self.is_stuck = isinstance(stop, EndlessLoop | DeviceFault)
            message = explain.fault(stop, self._control, self._engine)
            return Outcome("fault", FAULT_STATUS, message + explain.callers(self.call_stack()))
        if isinstance(stop, Watched):
            return Outcome("watchpoint", 0, explain.at_pc("watchpoint"))
        if isinstance(stop, KeyboardInterrupt):
            return Outcome("interrupt", INTERRUPT_STATUS, explain.at_pc("interrupted"))
        message = f"stopped at the instruction limit, after {instructions:,} instructions"
        return Outcome("limit", LIMIT_STATUS, explain.at_pc(message))

    def _explainer(self) -> "Explainer":
        from rvhd.simulator.debug import Explainer

        return Explainer(
            self._program, self._system, self._memory, self._registers, self._csrs, self._control.pc
        )


def _function_at_end(program: Program, code: Code, executed: PackedTally, end: int, ra: int) -> str:
    """The one that was called last, or else the entry, if what has run of it leads to `end`."""
    ran = sorted(executed.addresses)

    def has_run(pc: int) -> bool:
        index = bisect_left(ran, pc)
        return ran[index : index + 1] == [pc]

    # Straight code is passed over, as far as the next of these.
    is_before_gap = map(BASE_SIZE.__lt__, map(sub, islice(ran, 1, None), ran))
    turning = executed.where(lambda i, _: not i or shape_of(i).flow != "next").addresses
    before_end = filter(has_run, (end - SHORT_SIZE, end - BASE_SIZE))
    lasts = sorted({*compress(ran, is_before_gap), *ran[-1:], *turning, *before_end})

    def leads_to_end(start: int) -> bool:
        waiting, seen = [start], set()
        while waiting and (pc := waiting.pop()) != end:
            if has_run(pc) and (last := lasts[bisect_left(lasts, pc)]) not in seen:
                seen.add(last)
                waiting += code.successors(last)
        return pc == end

    call = code.call_before(ra)
    for start in (code.callee(ra - call.size) if call else None, program.entry):
        if start is not None and leads_to_end(start):
            return program.label_at(start) or "the program"
    return Functions(program, code.isa, executed.jumps()).name_at(max(end - 1, 0))


def run_to_json(program: Program, ending: Ending | None) -> dict[str, object]:
    how = ending._asdict() if ending else None
    return {"dialect": program.dialect.name, "entry": program.entry, "ending": how}


def describe_run(program: Program, ending: Ending | None) -> str:
    """One line for a report."""
    dialect = f"{program.dialect.name} dialect"
    if program.dialect_reason:
        dialect += f", {program.dialect_reason}"
    entry = program.label_at(program.entry)
    if not entry or "+" in entry:
        line = None if program.elf else program.line_at(program.entry)
        entry = f"{line.file}:{line.number}" if line else f"{program.entry:#010x}"
    return printable(f"{dialect}; entered at {entry}" + (f"; ended by {ending}" if ending else ""))
