"""Tells native code what to check, and checks what Python itself does to the guest."""

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import filterfalse

from rvhd.flow import RA_BIT, flow_of, shape_of
from rvhd.isa import REGISTER_NUMBERS, Decoded
from rvhd.isa.registers import A0, A1, RA, SP
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import Program
from rvhd.simulator import check_layout as at
from rvhd.simulator.check.arrays import Array, Arrays
from rvhd.simulator.check.findings import Finding, Findings
from rvhd.simulator.check.judge import Judge
from rvhd.simulator.check.state import State
from rvhd.simulator.check.survey import Survey
from rvhd.simulator.check_layout import ALL_BITS, Doubt, Entry, Frame, Kind, Object, Row
from rvhd.simulator.engine import Engine
from rvhd.simulator.hart import Registers
from rvhd.simulator.layout import Arena
from rvhd.simulator.memory import Memory
from rvhd.simulator.stops import Outcome

_ARGUMENTS = range(A0, A0 + 8)
_TEMPORARIES = [REGISTER_NUMBERS[f"t{n}"] for n in range(7)]
#: How many results a function may return, and how many if it has a `.type` and a `.size`.
_RESULTS = 2
_DECLARED_RESULTS = 4
_MUTED_IF_COMPILED = Doubt.READS_UNSET | Doubt.PARTLY_OUT_OF_BOUNDS
#: A pointer in compiled code that takes a longer step than this may be making a new one.
_LONGEST_ELEMENT = 8
#: After it has overrun so many objects, an instruction is no longer checked for that.
_MAX_OVERRUNS = 16


class Checker:
    def __init__(
        self, arena: Arena, program: Program, memory: Memory, registers: Registers, engine: Engine
    ) -> None:
        """The machine must be ready to run the program from its entry."""
        self._control = arena.control
        self._program = program
        self._registers = registers.values
        self._engine = engine
        state = self._state = State(arena)
        # No part of a machine may keep itself alive through a cycle.
        checker = weakref.proxy(self)
        state.link(engine.check(lambda pc, decoded, slot: checker.prepare(pc, decoded, slot)))
        memory.witness = checker
        registers.on_write = lambda number: checker.note_register(number)
        self._survey = Survey(program, engine.code)
        self._arrays = Arrays(program)
        self._findings = Findings(program, self._survey)
        self._judge = Judge(
            state, memory, registers, engine.code, self._survey, self._arrays, self._findings
        )
        self._tags: dict[tuple[Array, Kind], int] = {}
        #: The tags of the blocks that the host or `allocate` has handed out, by address.
        self._blocks: dict[int, int] = {}
        #: During a host call: the registers that it reads, and the block that it has handed out.
        self._host_reads: Sequence[int] = ()
        self._new_block: int | None = None
        #: How many objects each instruction has overrun, by its row.
        self._overruns = Counter[int]()
        #: The frames that traps have opened.
        self._traps: list[int] = []
        #: The registers that Python has set since the latest call, and whether there was one.
        self._given: set[int] = set()
        self._was_called = False
        #: The tag of the block that `sbrk` made last.
        self._last_block = 0
        self._describe_start(memory)

    def _describe_start(self, memory: Memory) -> None:
        """Say which registers are set and which words are pointers, and open the first frame."""
        state, program = self._state, self._program
        for number in range(1, 32):
            if not self._registers[number]:
                state.unset_register(number)
        has_arguments = any(memory.raw[self._registers[SP] :][:4])
        if program.foreign or self._registers[A1]:
            state.set_register(A0)
            state.set_register(A1)
        elif self._takes_arguments():  # it has none, which the zero in a0 says
            state.set_register(A0)
        for address, text in self._arrays.pointers():
            target = int.from_bytes(memory.read(address, 4), "little")
            if array := self._arrays.named_in(text, target):
                state.tag_word(address, self._tag(array))
        frame = state.push(self._registers[RA], program.entry)
        state.set(Frame.EXCUSED, at.PRESERVED & ~(1 << SP), frame)  # nobody's values are there
        if has_arguments or not self._registers[SP]:
            self._judge.frame_with_arguments = frame

    def findings(self, outcome: Outcome | None) -> list[Finding]:
        found = list(self._findings.found.values())
        main = self._program.symbols_by_name.get("main")
        if not main or not outcome or self._was_called:
            return found
        if not self._is_skipped(main.address, outcome):
            return found
        start = self._findings.place(self._program.entry)
        message = (
            f"main never runs: the program starts at {start}, and does not get here. "
            "Put main first, or begin with 'j main'"
        )
        return [self._findings.make("main-never-runs", main.address, "main", message), *found]

    def prepare(self, pc: int, decoded: Decoded, slot: int) -> None:
        """Fill the row of an instruction that has just been decoded."""
        state, survey, row = self._state, self._survey, at.ROWS + slot
        is_handwritten = survey.is_handwritten(pc)
        fields = decoded.fields
        entry = survey.allocators.get(pc, Entry.NONE)
        if is_handwritten and survey.starts_function(pc):
            entry = Entry.FUNCTION
        is_constant = _ignores_operands(decoded)
        muted = 0
        if not is_handwritten:
            muted = _MUTED_IF_COMPILED
        elif _is_copy(decoded) or is_constant:
            muted = Doubt.READS_UNSET
        clobbers = 0
        if is_handwritten and flow_of(decoded) == "call" and decoded.writes & RA_BIT:
            clobbers = self._clobbered_by(pc)
        if is_handwritten and flow_of(decoded) == "return" and decoded.reads & RA_BIT:
            self._judge.unsaved(pc, self._engine.slots.decoded)
        may_leave = False
        if not is_handwritten and decoded.instruction.mnemonic == "addi":
            is_step = fields["rd"] == fields["rs1"] and abs(fields["imm12"]) <= _LONGEST_ELEMENT
            may_leave = not is_step and fields["rs1"] not in (0, SP)
        address, tag = self._named(pc, decoded, is_handwritten)
        leaves = ALL_BITS if may_leave else 0
        state.fill_row(row, entry, muted, address, tag, leaves, clobbers, is_constant)

    def judge(self) -> None:
        """Native code has stopped for a doubt. It will not stop for the same one again."""
        state, judge, pc = self._state, self._judge, self._control.pc
        decoded, _, slot = self._engine.slots.decoded[pc]
        doubt = Doubt(state.get(at.DOUBT))
        row = at.ROWS + slot
        value, size, tag = map(state.get, (at.DOUBTED_VALUE, at.DOUBTED_SIZE, at.DOUBTED_TAG))
        if state.frames:
            self._survey.note_callee(state.get(Frame.CALLEE, state.frames[0]))
        match doubt:
            case Doubt.READS_UNSET | Doubt.DEPENDS_ON_UNSET:
                judge.operands(pc, decoded, doubt == Doubt.DEPENDS_ON_UNSET)
            case Doubt.STORES_CLOBBERED:
                judge.clobbered_store(pc, decoded, tag)
            case Doubt.UNSET_VECTOR:
                judge.unset_memory(pc, value, tag, decoded.instruction.mnemonic)
            case Doubt.MISALIGNED:
                judge.misaligned(pc, decoded, value, size)
            case Doubt.OUT_OF_BOUNDS | Doubt.PARTLY_OUT_OF_BOUNDS if bounds := state.bounds(tag):
                judge.overrun(pc, decoded, row, range(value, value + size), bounds)
                self._overruns[row] += 1
                if doubt == Doubt.OUT_OF_BOUNDS and self._overruns[row] < _MAX_OVERRUNS:
                    state.set(Row.JUDGED_TAG, tag, row)
                    return
            case Doubt.FREES_AGAIN:
                back = self._registers[RA]
                call = self._engine.code.call_before(back)
                judge.free(back - call.size if call else pc, value, tag)
                state.set(Row.JUDGED_TAG, tag, row)
                return
            case Doubt.FALLS_IN:
                judge.falls_in(pc)
            case Doubt.NOT_RESTORED:
                judge.not_restored(pc, row, value)
                return
            case Doubt.WRONG_RETURN:
                is_mere_jump = judge.wrong_return(pc, row, value)
                if not is_mere_jump:
                    return
        state.add_bits(Row.MUTED, doubt, row)

    def call_host(self, service: Callable[[], bool | None], reads: Sequence[int]) -> None:
        """`service` says whether it has put a result in a0."""
        state, pc = self._state, self._control.pc
        a1_before = self._registers[A1]
        for number in reads:
            self.note_argument(number)
        entry = state.get(Row.ENTRY, at.ROWS + self._engine.slots.decoded[pc][2])
        if entry == Entry.FUNCTION and state.get(at.LAST_TARGET) != pc:
            self._judge.falls_in(pc)
        self._host_reads = reads
        self._new_block = None
        try:
            has_result = service()
        finally:
            self._host_reads = ()
        if has_result is not False:
            state.set_register(A0, self._new_block or 0)
        if self._registers[A1] != a1_before:
            state.set_register(A1)

    def note_argument(self, number: int) -> None:
        """A host call uses this register."""
        if self._state.unset[number] & 0xFF:  # a character needs no more than these bits
            self._judge.unset_register(self._control.pc, number, " by this ecall")

    def note_write(self, address: int, size: int) -> None:
        self._check_host_access("this ecall writes", address, size)
        self._state.fill(address, size, is_set=True)

    def note_read(self, address: int, size: int, is_text: bool) -> None:
        """Other data may have gaps, as a struct that is written to a file does."""
        tag = self._check_host_access("this ecall reads", address, size)
        if tag is not None and is_text and (unset := self._state.first_unset(address, size)):
            self._judge.unset_memory(self._control.pc, unset, tag, "this ecall")

    def note_block(self, address: int, size: int, is_set: bool) -> None:
        """The host has handed out a heap block."""
        if size:
            tag = self._state.new_object(address, size, Kind.HEAP, self._control.pc)
            self._new_block = self._blocks[address] = tag
            self._state.fill(address, size, is_set)

    def note_sbrk(self, address: int, size: int) -> None:
        """A program that ignores the address is making its last block longer."""
        state, last = self._state, self._state.bounds(self._last_block)
        following = self._control.pc + BASE_SIZE
        if last and size and not any(self._survey.readers_of(A0, following)):
            state.set(Object.END, address + size, state.entry_of(last.tag))
            state.fill(address, size, is_set=False)
        else:
            self.note_block(address, size, is_set=False)
            self._last_block = self._new_block or 0

    def note_copy(self, target: int, source: int, size: int) -> None:
        self._state.copy(target, source, size)

    def note_free(self, address: int) -> None:
        """Venus's allocator is asked to free the pointer in a1, which need not be a block."""
        self._judge.free(self._control.pc, address, self._state.tags[A1])
        if tag := self._blocks.pop(address, 0):
            entry = self._state.entry_of(tag)
            self._state.set(Object.KIND, Kind.FREED, entry)
            self._state.set(Object.END, address, entry)

    def note_array(self, address: int, size: int) -> None:
        """`Machine.allocate` has made an array."""
        array = Array(f"the array allocated at {address:#010x}", address, address + size)
        self._blocks[address] = self._tag(array)

    def note_register(self, number: int) -> None:
        """Python has set this register."""
        self._given.add(number)
        self._state.set_register(number, self._tag_at(self._registers[number]))

    def note_jump(self) -> None:
        """Python has set pc."""
        self._state.set(at.LAST_TARGET, self._control.pc)

    def start_call(self, arguments: int) -> None:
        """Python has called the function at pc, with so many arguments."""
        state = self._state
        for number in {*_TEMPORARIES, *_ARGUMENTS} - self._given:
            state.unset_register(number)
        for number in _ARGUMENTS[:arguments]:
            state.set_register(number, self._tag_at(self._registers[number]))
        state.set_register(RA)
        state.forget_frames()
        state.push(self._registers[RA], self._control.pc)
        self._survey.note_callee(self._control.pc)
        self._given.clear()
        self._traps.clear()
        self._was_called = True
        self._judge.frame_with_arguments = None
        self._judge.is_program = False

    def end_run(self, has_returned: bool) -> None:
        """The outermost function has returned, or else the code has run out."""
        if has_returned:
            self._check_result()
        else:
            self._check_for_missing_ret()

    def _check_result(self) -> None:
        source = self._state.source(self._state.tags[A0])
        if self._state.unset[A0] != ALL_BITS or not source.was_read or source.pc is None:
            return
        if self._survey.is_handwritten(source.pc):
            self._judge.unset_register(source.pc, A0)

    def _check_for_missing_ret(self) -> None:
        state, pc = self._state, self._control.pc
        frames = state.frames if self._was_called else state.frames[:-1]
        frame = next(filterfalse(self._judge.is_from_plain_jump, frames), None)
        if frame and (callee := state.get(Frame.CALLEE, frame)) != pc:
            function = self._findings.name(callee)
            if function != "main" and frame not in self._traps:
                message = (
                    f"{function} runs off the end of the code: a ret is missing after this line"
                )
                last = pc - self._engine.isa.alignment
                self._findings.add("missing-ret", last, function, message, function=function)

    def enter_trap(self, handler: int) -> None:
        """A handler has a frame of its own, and may reach into the one that it has interrupted."""
        state = self._state
        frame = state.push(at.UNKNOWN_RETURN, handler)
        state.set(Object.END, ALL_BITS, state.entry_of(state.get(Frame.TAG, frame)))
        while self._traps and self._traps[-1] >= frame:
            self._traps.pop()
        self._traps.append(frame)

    def leave_trap(self, target: int) -> None:
        state = self._state
        frame = self._traps.pop() if self._traps else 0
        state.set(at.LAST_TARGET, target)
        if (
            frame in state.frames
            and state.registers(frame + Frame.VALUES)[SP] == self._registers[SP]
        ):
            state.set_register(SP, state.registers(frame + at.REGISTER_TAGS)[SP])
            state.set(at.TOP, frame - Frame.SIZE)
        else:
            state.forget_frames()
            self._judge.has_switched = True

    def _takes_arguments(self) -> bool:
        """Whether the program may copy `argv`, or load from it."""
        return any(
            shape_of(decoded.instruction).is_load
            or (_is_copy(decoded) and decoded.fields["rd"] not in _ARGUMENTS)
            for decoded in self._survey.readers_of(A1, self._program.entry)
        )

    def _is_skipped(self, main: int, outcome: Outcome) -> bool:
        if outcome.reason in ("breakpoint", "watchpoint") or not self._survey.is_handwritten(main):
            return False
        is_next = self._control.pc == main and outcome.reason != "exit"
        if is_next or main in self._engine.slots.decoded:
            return False
        is_over = outcome.reason == "exit" or self._program.entry not in self._engine.slots.decoded
        return is_over or not self._survey.is_jumped_to(main)

    def _clobbered_by(self, call: int) -> int:
        """Any register that may be a result is spared, and a0 always is."""
        survey, callee = self._survey, self._engine.code.callee(call)
        is_declared = survey.is_declared(call if callee is None else callee)
        results = _ARGUMENTS[1 : _DECLARED_RESULTS if is_declared else _RESULTS]
        spared = [n for n in results if callee is None or survey.may_write(n, callee)]
        if callee is not None and survey.is_lost_in_call(A1, call, callee):
            spared.clear()
        return sum(1 << n for n in (*_TEMPORARIES, *_ARGUMENTS[1:]) if n not in spared)

    def _named(self, pc: int, decoded: Decoded, is_handwritten: bool) -> tuple[int, int]:
        """The address that an instruction names and the tag of its array, or zeros."""
        if not is_handwritten and decoded.instruction.mnemonic != "addi":
            return 0, 0
        if not (address := self._survey.address_made_at(pc, decoded)):
            return 0, 0
        line = self._program.line_at(pc) if is_handwritten else None
        starting = self._arrays.by_start.get(address)
        if not line or not line.text:
            if starting and not (shape_of(decoded.instruction).address or self._is_setup(address)):
                return address, self._tag(starting, Kind.LIKELY_ARRAY)
            return 0, 0
        if array := self._arrays.named_in(line.text, address):
            return address, self._tag(array)
        # An argument that is worked out from its neighbour's address may mean either array.
        is_argument = decoded.fields.get("rd") in _ARGUMENTS and not decoded.reads & decoded.writes
        if starting and is_argument and not _is_copy(decoded) and self._survey.leads_to_call(pc):
            return address, 0
        return 0, 0

    def _is_setup(self, address: int) -> bool:
        """Start-up code copies and clears whole sections, from the address of their first array."""
        main = self._program.symbols_by_name.get("main")
        has_begun = main is not None and main.address in self._engine.slots.decoded
        return not has_begun and address in self._arrays.group_starts

    def _tag(self, array: Array, kind: Kind = Kind.ARRAY) -> int:
        if (array, kind) not in self._tags:
            tag = self._state.new_object(array.start, array.end - array.start, kind)
            self._tags[array, kind] = tag
            self._judge.names[tag] = array
        return self._tags[array, kind]

    def _tag_at(self, address: int) -> int:
        """The tag of a number from Python, which may be the address of an array."""
        if array := self._arrays.by_start.get(address):
            return self._tag(array)
        return self._blocks.get(address, 0)

    def _check_host_access(self, action: str, address: int, size: int) -> int | None:
        """Gives the tag of the argument that points there, if one does."""
        pointers = (n for n in self._host_reads if self._registers[n] == address)
        if (number := next(pointers, None)) is None:
            return None
        tag = self._state.tags[number]
        bounds = self._state.bounds(tag)
        is_exact = bounds and bounds.kind != Kind.LIKELY_ARRAY
        if bounds and is_exact and not bounds.start <= address <= bounds.end - size:
            self._judge.outside(self._control.pc, action, range(address, address + size), bounds)
        return tag


def _is_copy(decoded: Decoded) -> bool:
    mnemonic, fields = decoded.instruction.mnemonic, decoded.fields
    if mnemonic in ("addi", "ori"):
        return fields["imm12"] == 0
    return mnemonic in ("add", "or") and 0 in (fields["rs1"], fields["rs2"])


def _ignores_operands(decoded: Decoded) -> bool:
    """These are ways to write zero."""
    mnemonic, fields = decoded.instruction.mnemonic, decoded.fields
    if mnemonic in ("xor", "sub"):
        return fields["rs1"] == fields["rs2"]
    if mnemonic in ("and", "mul"):
        return 0 in (fields["rs1"], fields["rs2"])
    return mnemonic == "andi" and fields["imm12"] == 0
