"""The interpreter's handlers where calls are tracked: each also counts for its calling context."""

from collections.abc import Iterable

from rvhd.flow import LINKS, RA_BIT
from rvhd.isa import Instruction
from rvhd.isa.registers import SP
from rvhd.native import Field, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.engine.handler_code import Handler
from rvhd.simulator.engine.handlers import Sized
from rvhd.simulator.layout import NATIVE_MARGIN, Exit, Slot, control

#: Outside a measured call, translated code gets at least this budget, however few are left.
_LEAST_BUDGET = 1 << 16


class TrackingHandler(Handler):
    def execute(
        self,
        instruction: Instruction,
        size: int,
        latencies: dict[str, str],
        then: Sized | None = None,
    ) -> None:
        f, pc = self.f, self.pc()
        with f.when(call_code.is_marked(f, pc)):
            following = call_code.next_context(f, pc, lambda: self.stop_at(Exit.NEW_CONTEXT, pc))
            call_code.arrive(f, following, lambda: None)
        self._context = f.get(call_code.CONTEXT)
        self._measured = call_code.is_measured(f, self._context)
        with f.when(f.let(f"icmp slt i64 {f.get(call_code.MEASURED_LEFT)}, {self._measured}")):
            self.stop(Exit.PAUSE)
        super().execute(instruction, size, latencies, then)

    def check_callee(self, instruction: Instruction, target: Term) -> None:
        with self.f.when(self._names_any(instruction.effects.writes, LINKS), None):
            call_code.check_callee(self.f, target, lambda: self.stop_at(Exit.NEW_CONTEXT, target))

    def take_budget(self, budget: str) -> str:
        """Translated code cannot stop exactly, so it must stay clear of the measured limit.

        Outside a measured call it checks that on entering one, which half of what is left passes.
        """
        f = self.f
        measured = call_code.is_measured(f, f.get(call_code.CONTEXT))
        spare = f.let(f"sub i64 {f.get(call_code.MEASURED_LEFT)}, {NATIVE_MARGIN}")
        half = f.let(
            f"call i64 @llvm.smax(i64 {f.let(f'ashr i64 {spare}, 1')}, i64 {_LEAST_BUDGET})"
        )
        most = f.let(f"select i1 {f.has_bits('i64', measured, 1)}, i64 {spare}, i64 {half}")
        with f.when(f.let(f"icmp sle i64 {most}, 0")):
            self.dispatch("%slot", Slot.OWN_HANDLER)
        budget = f.let(f"call i64 @llvm.umin(i64 {budget}, i64 {most})")
        self.return_budget(f.let(f"sub i64 0, {budget}"))
        return budget

    def return_budget(self, left: str) -> None:
        measured = call_code.is_measured(self.f, self.f.get(call_code.CONTEXT))
        self.f.add_to(call_code.MEASURED_LEFT, self.f.let(f"mul i64 {measured}, {left}"))

    def _count(self, counter: Field) -> None:
        super()._count(counter)
        f = self.f
        if counter is Slot.COUNT:
            self._row = call_code.row_at(f, self.pc(), call_layout.INSTRUCTION, Slot.SIZE)
            with f.when(f.has_bits("i64", self._measured, 1), None):
                f.add_to(call_code.MEASURED_LEFT, -1)
                before = f.let(f"sub i64 {f.get(control('instructions'))}, {self.fuel}")
                f.set(control("last_measured"), f.let(f"add i64 {before}, 1"))
        f.add_to(counter, 1, self._row)

    def _jump(self, target: Term, is_direct: bool) -> None:
        f, effects = self.f, self._instruction.effects
        if effects.jump and effects.jump.condition is None:
            is_call = self._names_any(effects.writes, LINKS)
            with f.when(is_call, None):
                stack_pointer = f.get(Field(layout.REGISTERS + 4 * SP, "i32"))
                following = f.let(f"add i32 {self.pc()}, {self.size}")
                call_code.push(f, following, stack_pointer)
                call_code.enter_callee(f, target)
            if not is_direct:
                with f.when(f.let(f"xor i1 {is_call}, true"), None):
                    call_code.pop(f, target, self._names_any(effects.reads, RA_BIT))
        super()._jump(target, is_direct)

    def _start_record(self, instruction: Instruction) -> None:
        super()._start_record(instruction)
        assert self._record is not None
        self._record.set("context", self.f.let(f"trunc i64 {self._context} to i16"))

    def _names_any(self, operands: Iterable[str], registers: int) -> str:
        """Whether any of these operands is in a mask of registers."""
        return self.f.has_bits("i32", self.registers_named(operands), registers)
