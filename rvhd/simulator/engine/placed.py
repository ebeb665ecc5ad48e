"""One instruction at its place in a region: its operands, and the check of its access."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rvhd.flow import flow_of
from rvhd.isa import STANDARD_ISA, Instruction
from rvhd.isa.behaviour import Access
from rvhd.native import Term
from rvhd.simulator.calls import call_code
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.block_waits import BlockWaits
from rvhd.simulator.engine.division import BranchingExpressions
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.guards import Guard
from rvhd.simulator.engine.guest_state import GuestState
from rvhd.simulator.engine.regions import Block
from rvhd.simulator.engine.semantics import InstructionLowering
from rvhd.simulator.engine.windows import Window, merge, window_of
from rvhd.simulator.layout import Exit

if TYPE_CHECKING:
    from rvhd.simulator.engine.translator import RegionTranslator

_ADDI = STANDARD_ISA["addi"]


class PlacedInstruction(InstructionLowering):
    """The operands and checks of the instruction at one position in a block."""

    def __init__(
        self,
        translator: RegionTranslator,
        block: Block,
        position: int,
        state: GuestState,
        waits: BlockWaits,
    ) -> None:
        super().__init__(translator.f, translator.isa)
        self.slows_data = bool(translator.timing.hierarchy)
        self._waits = waits
        self._translator = translator
        self._block = block
        self._position = position
        self._decoded = block.instructions[position]
        self._state = state

    def pc(self) -> int:
        return self._block.addresses[self._position]

    def field(self, name: str) -> Term:
        return self._decoded.fields[name] & 0xFFFFFFFF

    def read(self, name: str) -> Term:
        return self._state.read(self._decoded.fields[name])

    def write(self, name: str, value: Term) -> None:
        register = self._decoded.fields[name]
        can_wait = self._translator.plan.can_delay_store(register, self._block, self._position)
        fields, state = self._decoded.fields, self._state
        windows = state.windows.get(fields["rs1"]) if self._decoded.instruction is _ADDI else None
        state.write(register, value, store_now=not can_wait)
        if windows and register:
            state.windows[register] = tuple(w.seen_from(fields["imm12"]) for w in windows)

    def expressions(self) -> Expressions:
        return BranchingExpressions(self.f, self.input, self._state.divisions)

    def stop(self, reason: Term) -> None:
        self._translator.bail_out(self._block, self._position, self._state.copy())

    def stop_at(self, reason: Exit, address: Term) -> None:
        self.stop(reason)

    def may_jump_to_itself(self, instruction: Instruction) -> bool:
        """Checking every return would slow calls, and one that is stuck directly follows a call.

        That call is in this region, or it leads to one of the region's entries.
        """
        block = self._block
        if block.flow == "return":
            may_follow_call = any(
                edge.source is None or flow_of(edge.source.instructions[-1]) in ("call", "return")
                for edge in block.incoming
            )
            if self._position > 0 or not may_follow_call:
                return False
        return super().may_jump_to_itself(instruction)

    def check_callee(self, instruction: Instruction, target: Term) -> None:
        expected = self._block.outgoing[0].address
        if self._block.flow == "jump" and target != expected:  # an inlined call through a pointer
            with self.f.when(self.f.let(f"icmp ne i32 {target}, {expected}")):
                self.stop(Exit.NONE)
        if self._translator.may_call_unmarked(self._block, target):
            call_code.check_callee(self.f, target, lambda: self.stop(Exit.NEW_CONTEXT))

    def serve(self, access: Access, address: Term) -> None:
        self._waits.serve(self.pc(), access, address, is_aligned=self._is_checked())

    def check_access(self, access: Access, lower: Expressions) -> str:
        f, block, state, needed = self.f, self._block, self._state, window_of(self._decoded)
        is_checked = self._is_checked()
        if needed is None:
            return super().check_access(access, lower)
        if block.takes_slow_path and not is_checked:
            return self._check_alone(access, lower)
        register, window = needed
        if not is_checked:
            guard = Guard(f, state, self._translator.region.is_roomy)
            for base, ahead in self._windows_ahead(register).items():
                guard.add_register(base, ahead)
            with f.when(guard.fails()):
                self._translator.fail_check(block, self._position, state.copy())
        return f.at(window.low, self._host_address(state.read(register)))

    def _host_address(self, address: Term) -> str:
        """In a table whose whole range is checked, nothing wraps, so the load can add the index."""
        f, table = self.f, self._translator.plan.table_read_at(self._block, self._position)
        if table is None:
            return f.at(f.wide(address))
        start = self._state.read(table)
        index = f.let(f"sub i32 {address}, {start}")  # LLVM cancels this against the guest's `add`
        return f.at(f.wide(index), f.at(f.wide(start)))

    def _check_alone(self, access: Access, lower: Expressions) -> str:
        """A common reason for the slow path is a variable that shares a page with code."""
        if access.stored is None or not access.stores_rs2:
            return super().check_access(access, lower)
        f, address = self.f, lower(access.address)
        with f.when(runtime.is_unusual_store(f, address, access.size)):
            super().check_access(access, lower)
        return f.at(f.wide(address))

    def _is_checked(self) -> bool:
        if (self._block, self._position) in self._translator.plan.hoisting.covered:
            return True
        needed = window_of(self._decoded)
        return needed is not None and self._state.is_checked(*needed)

    def _windows_ahead(self, register: int) -> dict[int, Window]:
        """What one check can cover from here on, starting with this register's."""
        plan, block = self._translator.plan, self._block
        wanted: dict[int, list[Window]] = {}
        written = 0
        for position in range(self._position, len(block.instructions)):
            needed = plan.unhoisted[block].get(position)
            if needed and not written >> needed[0] & 1 and not self._state.is_checked(*needed):
                wanted.setdefault(needed[0], []).append(needed[1])
            written |= block.instructions[position].writes
        merged = {base: merge(windows) for base, windows in wanted.items()}
        for base, later in plan.windows_after[block].items():
            # A later block may run only if the base is aligned, so its alignment is not asked for.
            if base in merged and not written >> base & 1:
                merged[base] = merge([merged[base], later], merged[base].alignment)
        return {b: w for b, w in merged.items() if w.permission == merged[register].permission}
