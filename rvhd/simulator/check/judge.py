"""Decides whether a doubt is a mistake, and says what the mistake is."""

from collections.abc import Container

from rvhd.flow import RA_BIT, Code, flow_of, registers_in, shape_of
from rvhd.isa import REGISTER_NAMES, Decoded
from rvhd.isa.registers import A0, FP, SP
from rvhd.simulator import check_layout as at
from rvhd.simulator.check.arrays import Array, Arrays
from rvhd.simulator.check.findings import Findings
from rvhd.simulator.check.state import Bounds, State
from rvhd.simulator.check.survey import Survey
from rvhd.simulator.check_layout import ALL_BITS, Frame, Kind, Origin, Row
from rvhd.simulator.hart import Registers
from rvhd.simulator.memory import Memory
from rvhd.text import counted

_ARGUMENTS = slice(A0, A0 + 8)
#: A loop that walks out of an array takes steps no longer than this.
_LONGEST_STEP = 64


class Judge:
    def __init__(
        self,
        state: State,
        memory: Memory,
        registers: Registers,
        code: Code,
        survey: Survey,
        arrays: Arrays,
        findings: Findings,
    ) -> None:
        self._state = state
        self._memory = memory
        self._registers = registers
        self._code = code
        self._survey = survey
        self._arrays = arrays
        self._findings = findings
        #: The arrays that have been given tags, by tag.
        self.names: dict[int, Array] = {}
        #: Once the program has changed stacks, a frame's tag may be that of another task's frame.
        self.has_switched = False
        #: The run began at the entry, where a0 counts the arguments even if there are none.
        self.is_program = True
        #: The frame at whose top the program's arguments lie.
        self.frame_with_arguments: int | None = None

    def operands(self, pc: int, decoded: Decoded, is_decisive: bool) -> None:
        """An instruction computes with, or is decided by, a register that has unset bits."""
        state, effects = self._state, decoded.instruction.effects
        numbers = [decoded.fields[name] for name in effects.reads]
        if effects.access:
            used = {node.detail for node in effects.access.address.walk() if node.op == "register"}
            numbers = [decoded.fields[name] for name in effects.reads if name in used]
        for number in numbers:
            source = state.source(state.tags[number])
            if not state.unset[number] or (not is_decisive and state.unset[number] != ALL_BITS):
                continue
            if source.cause == Origin.MEMORY and not is_decisive and _only_moves_bits(decoded):
                continue
            is_argc = self.is_program and number == A0 and source.pc is None
            if not (is_argc and effects.jump and len(state.frames) == 1):
                self.unset_register(pc, number)

    def unset_register(self, pc: int, number: int, use: str = "") -> None:
        findings, source = self._findings, self._state.source(self._state.tags[number])
        read_at, later = pc, ""
        if source.was_read and source.pc is not None:
            read_at, number = source.pc, source.register
            if findings.place(read_at) != findings.place(pc):
                later = f"; the value is used at {findings.place(pc)}"
        name = REGISTER_NAMES[number]
        if source.was_read:
            use = ""
        if source.cause == Origin.MEMORY:
            self._unset_load(read_at, pc, later)
        elif source.cause == Origin.CLOBBERED:
            call = self._survey.call_before(read_at) if source.was_read else source.pc
            callee = None if call is None else self._code.callee(call)
            which = "a call" if callee is None else f"the call to {findings.name(callee)}"
            message = (
                f"{name} is read{use} after {which}, which is free to change it{later}. "
                "Keep the value in a saved register (s0 to s11), or on the stack"
            )
            findings.add("clobbered", read_at, name, message, once_a_function=True)
        else:
            message = f"{name} is read{use} before anything has set it{later}"
            findings.add("unset", read_at, name, message, once_a_function=True)

    def _unset_load(self, load: int, use: int, later: str) -> None:
        findings, decoded = self._findings, self._code.at(load)

        if self._callee_has_moved_sp() or findings.has_overrun_at(load):
            return
        if not self._survey.is_handwritten(load):
            message = "this depends on a variable, or on heap memory, that has not been set"
            findings.add("unset", use, "memory", message, once_a_function=True)
            return
        place = "memory"
        if decoded and (operands := shape_of(decoded.instruction).address):
            base, offset = (decoded.fields[name] for name in operands)
            place = f"{offset}({REGISTER_NAMES[base]})"
        message = f"this loads from {place} before anything has set that memory{later}"
        findings.add("unset", load, place, message)

    def unset_memory(self, pc: int, address: int, tag: int, reader: str) -> None:
        bounds = self._state.bounds(tag)
        subject, described = self._describe(bounds) if bounds else ("memory", "memory")
        message = f"{reader} reads {described} at {address:#010x} before anything has set it"
        self._findings.add("unset", pc, subject, message)

    def clobbered_store(self, pc: int, decoded: Decoded, tag: int) -> None:
        """Saving a register does not use it, whether on the stack or with others in a row."""
        number, bounds = decoded.fields["rs2"], self._state.bounds(tag)
        if decoded.fields["rs1"] == SP or (bounds and bounds.kind == Kind.FRAME):
            return
        for neighbour in (self._code.before(pc), self._code.at(pc + decoded.size)):
            if neighbour and neighbour.instruction is decoded.instruction:
                other = neighbour.fields["rs2"]
                if other != number and neighbour.fields["rs1"] == decoded.fields["rs1"]:
                    return
        if self._state.source(self._state.tags[number]).pc == self._survey.call_before(pc):
            self.unset_register(pc, number)

    def misaligned(self, pc: int, decoded: Decoded, address: int, size: int) -> None:
        if self._arrays.is_misplaced_by_linker(address, size):
            return
        array = self._arrays.containing(address)
        where = f"{address:#010x}"
        if array:
            where += f", which is {array.name}+{address - array.start}"
        message = (
            f"misaligned access: this {_verb(decoded)} {size} bytes at {where}, "
            f"but that address is not a multiple of {size}"
        )
        subject = array.name if array else REGISTER_NAMES[decoded.fields.get("rs1", 0)]
        self._findings.add("misaligned", pc, subject, message)

    def overrun(self, pc: int, decoded: Decoded, row: int, span: range, bounds: Bounds) -> None:
        """An instruction reaches outside the object that its pointer came from."""
        last = self._state.get(Row.LAST_ADDRESS, row)
        walks_out = bounds.start <= last < bounds.end <= span.start <= last + _LONGEST_STEP
        is_load = shape_of(decoded.instruction).is_load
        if bounds.kind == Kind.LIKELY_ARRAY and not walks_out:
            return
        if is_load and self._ends_string(span.start, bounds):
            return
        if bounds.kind == Kind.FRAME and span.stop > bounds.end:
            frame = self._state.frame_of(bounds.tag)
            if frame in self._state.frames and self._may_be_argument(frame, span.start, is_load):
                is_direct = decoded.fields.get("rs1") in (SP, FP)
                is_compiled = not self._survey.is_handwritten(self._state.get(Frame.CALLEE, frame))
                if not is_compiled or is_load or is_direct or not walks_out:
                    return
        self.outside(pc, f"this {_verb(decoded)}", span, bounds)

    def outside(self, pc: int, action: str, span: range, bounds: Bounds) -> None:
        if bounds.kind == Kind.FRAME and self.has_switched:
            return
        subject, described = self._describe(bounds)
        size, offset = bounds.end - bounds.start, span.start - bounds.start
        access = f"{action} {counted(len(span), 'byte')}"
        is_frame = bounds.kind == Kind.FRAME
        if bounds.kind == Kind.FREED:
            message = f"{access} in {described}, which has been freed"
        elif is_frame and self._state.frame_of(bounds.tag) not in self._state.frames:
            message = f"{access} in the stack frame of a function that has returned"
        elif is_frame and offset < 0:
            message = f"{access} below sp, outside {described}. Lower sp first, to make room"
        elif offset < 0:
            message = f"{access} before the start of {described}, at offset {offset}"
        else:
            message = (
                f"{access} at offset {offset:,}, past the end of {described}, "
                f"which has {counted(size, 'byte')}"
            )
        first_outside = span.start if offset < 0 else max(span.start, bounds.end)
        neighbour = self._arrays.containing(first_outside)
        if neighbour and bounds.kind in (Kind.ARRAY, Kind.LIKELY_ARRAY):
            message += f"; {neighbour.name} lies there"
        if not self._survey.is_handwritten(pc):
            message += self._called_from()
        self._findings.add("out-of-bounds", pc, subject, message)

    def free(self, pc: int, address: int, tag: int) -> None:
        """The tag tells a stale pointer from a new block that has got the same address."""
        bounds = self._state.bounds(tag)
        if not bounds or bounds.kind != Kind.FREED or bounds.start != address:
            return
        subject, described = self._describe(bounds)
        message = f"this frees {described}, which has already been freed"
        decoded = self._code.at(pc)
        if decoded and decoded.instruction.effects.system:  # a wrapper usually makes the ecall
            message += self._called_from()
        self._findings.add("double-free", pc, subject, message)

    def _called_from(self) -> str:
        """The end of a message, which is empty in the outermost function."""
        frames = self._state.frames
        if len(frames) < 2:
            return ""
        call = self._state.get(Frame.RETURN_ADDRESS, frames[0]) - 1
        return f" (called from {self._findings.place(call)})"

    def not_restored(self, pc: int, row: int, changed: int) -> None:
        """A function returns with other values in these registers, or with their first ones."""
        state, frame = self._state, self._state.get(at.TOP)
        callee, before = state.get(Frame.CALLEE, frame), state.registers(frame + Frame.VALUES)
        if self._switches(row, callee):
            return
        state.add_bits(Row.REGISTERS, changed, row)
        if shift := self._registers[SP] - before[SP]:
            self._unbalanced(pc, callee, shift)
        is_handwritten = self._survey.is_handwritten(callee)
        for number in registers_in(changed & ~(1 << SP)):
            if shift and self._is_reloaded(number, callee):
                continue  # from the wrong place, which is the same mistake
            is_written = is_handwritten and self._survey.writer_of(number, callee) is not None
            if is_written or self._registers[number] != before[number]:
                self._lost(pc, callee, number)

    def unsaved(self, pc: int, reached: Container[int]) -> None:
        """Judge a `ret` before it first runs, since an unsaved register may be right by chance."""
        state, survey, frame = self._state, self._survey, self._state.get(at.TOP)
        callee = state.get(Frame.CALLEE, frame)
        if state.get(Frame.RETURN_ADDRESS, frame) != self._registers["ra"]:
            return
        for number in registers_in(at.PRESERVED & ~(1 << SP | state.get(Frame.EXCUSED, frame))):
            writer = survey.writer_of(number, callee)
            is_on_the_way = writer is not None and writer in reached and pc in survey.body(writer)
            is_lost = is_on_the_way and survey.is_never_saved(number, callee)
            if is_lost and not survey.switches_stacks(callee):
                self._lost(pc, callee, number)

    def _lost(self, pc: int, callee: int, number: int) -> None:
        name, function = REGISTER_NAMES[number], self._findings.name(callee)
        writer = self._survey.writer_of(number, callee)
        changes = "" if writer is None else f" changes it at {self._findings.place(writer)}, and"
        message = (
            f"{name} is not restored: {function}{changes} returns without the value that "
            "its caller had there. Save it on the stack first, and load it before ret"
        )
        self._findings.add(
            "not-restored", pc, name, message, function=function, once_a_function=True
        )

    def _unbalanced(self, pc: int, callee: int, shift: int) -> None:
        if self._callee_has_moved_sp():
            return
        function = self._findings.name(callee)
        way = "lower" if shift < 0 else "higher"
        message = (
            f"sp is not restored: {function} returns with it "
            f"{counted(abs(shift), 'byte')} {way} than it was at the call"
        )
        self._findings.add(
            "not-restored", pc, "sp", message, function=function, once_a_function=True
        )

    def wrong_return(self, pc: int, row: int, target: int) -> bool:
        """A `ret` does not lead to its caller. Returns whether it is only a jump through ra."""
        state, findings = self._state, self._findings
        top, sp = state.get(at.TOP), self._registers[SP]
        callee = state.get(Frame.CALLEE, top)
        if self._switches(row, callee):
            return False
        made_call = self._code.call_before(target)
        if self._code.target(pc) is not None or (not made_call and self._follows_jump(target)):
            return True
        for frame in state.frames:  # `jal` may have served as a plain jump
            its_sp = state.registers(frame + Frame.VALUES)[SP]
            if its_sp > sp:
                break
            if its_sp == sp and state.get(Frame.RETURN_ADDRESS, frame) == target:
                state.set(at.TOP, frame)
                return False
        state.set(Frame.RETURN_ADDRESS, at.UNKNOWN_RETURN, top)
        if self._callee_has_moved_sp():
            return False
        if sp != state.registers(top + Frame.VALUES)[SP]:
            self.not_restored(pc, row, 1 << SP)
        function = findings.name(callee)
        cause = "; ra no longer holds the address that the call left there"
        if made_call and target - made_call.size in self._survey.body(callee):
            cause = (
                f", because the call at {findings.place(target - 1)} has overwritten ra. "
                "Save ra on the stack before that call, and load it before ret"
            )
        message = f"ra is not restored: {function} does not return to its caller{cause}"
        findings.add("not-restored", pc, "ra", message, function=function, once_a_function=True)
        return False

    def falls_in(self, pc: int) -> None:
        last, entered = pc - self._code.isa.alignment, self._findings.name(pc)
        if self._survey.is_handwritten(last):
            function = self._survey.function_at(last) or "the code"
            message = (
                f"{function} runs on into the function {entered} without calling it. "
                "A ret, a jump or an exit call is missing after this line"
            )
            self._findings.add("falls-through", last, entered, message)

    def is_from_plain_jump(self, frame: int) -> bool:
        back = self._state.get(Frame.RETURN_ADDRESS, frame)
        call = self._code.call_before(back)
        return call is not None and self._survey.is_plain_jump(back - call.size)

    def _callee_has_moved_sp(self) -> bool:
        """That has been reported, and its consequences in the caller are no new mistakes."""
        return bool(self._state.get(Frame.EXCUSED, self._state.get(at.TOP)) >> SP & 1)

    def _ends_string(self, address: int, bounds: Bounds) -> bool:
        """A routine that reads a word at a time gets a little more with the last one."""
        if not bounds.start <= address < bounds.end or address % 4 or bounds.end - address > 3:
            return False
        rest = bytes(self._memory.raw[address : bounds.end])
        return 0 in rest and not self._arrays.holds_numbers(bounds.start)

    def _switches(self, row: int, callee: int) -> bool:
        """Frames mean nothing after `longjmp` or a change of task."""
        if self._survey.switches_stacks(callee):
            self._state.set(Row.SWITCHES, 1, row)
            self.has_switched = True
            return True
        return False

    def _follows_jump(self, address: int) -> bool:
        """A call may be spelt `la ra, back` and `j function`."""
        jumps = (d for d in self._code.ending_at(address) if not d.reads & RA_BIT)
        return any(flow_of(decoded) in ("jump", "indirect") for decoded in jumps)

    def _is_reloaded(self, number: int, function: int) -> bool:
        body = self._survey.body(function).values()
        return any(d.writes >> number & 1 and d.instruction.effects.access for d in body)

    def _may_be_argument(self, frame: int, address: int, is_load: bool) -> bool:
        """Arguments may lie just above a frame. The ninth and later ones always do."""
        state = self._state
        if not self._survey.is_handwritten(state.get(Frame.CALLEE, frame)):
            return True
        if frame == self.frame_with_arguments:  # a store may change argv, but hardly argc
            return is_load or address > state.registers(frame + Frame.VALUES)[SP]
        if not any(state.registers(frame + at.REGISTER_UNSET)[_ARGUMENTS]):
            return True
        callee = state.get(Frame.CALLEE, frame)
        if self.is_from_plain_jump(frame) and not self._survey.starts_function(callee):
            return True  # what lies above is the frame of the function that has jumped
        caller = frame - Frame.SIZE
        if caller == at.FRAMES or address >= state.registers(caller + Frame.VALUES)[SP]:
            return False
        word = int.from_bytes(self._memory.raw[address : address + 4], "little")
        # Without a frame of its own, it may be a part of the caller that `jal` has jumped to.
        has_frame = self._registers[SP] != state.registers(frame + Frame.VALUES)[SP]
        is_saved_ra = has_frame and word == state.get(Frame.RETURN_ADDRESS, caller)
        return is_load and not is_saved_ra and state.first_unset(address, 1) is None

    def _describe(self, bounds: Bounds) -> tuple[str, str]:
        """An object's name as a finding's subject, and as part of a sentence."""
        if bounds.tag in self.names:
            name = self.names[bounds.tag].name
            return name, name
        if bounds.kind == Kind.FRAME:
            callee = self._state.get(Frame.CALLEE, self._state.frame_of(bounds.tag))
            return "sp", f"the stack frame of {self._findings.name(callee)}"
        return "heap", f"the heap block from {self._findings.place(bounds.site)}"


def _verb(decoded: Decoded) -> str:
    access = decoded.instruction.effects.access
    if access is None:
        return "works on"
    return "loads" if access.stored is None else "stores"


def _only_moves_bits(decoded: Decoded) -> bool:
    """Such an instruction may be putting a field into a word that is otherwise unset."""
    effects = decoded.instruction.effects
    arithmetic = ("add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "slt", "ult", "eq", "ne")
    return not any(node.op in arithmetic for root in effects.roots() for node in root.walk())
