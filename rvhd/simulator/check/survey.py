"""What the checker learns from a program's code without running it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property

from rvhd.flow import RA_BIT, Code, flow_of, function_starts, jumps_in, shape_of, values
from rvhd.isa import Decoded
from rvhd.isa.registers import FP, GP, SP
from rvhd.program import Program
from rvhd.simulator.check_layout import ALL_BITS, Entry

#: So many instructions are searched for those that make an address, or for a call.
_MAX_LOOK_BACK = 12
#: At most so many instructions of a function are read.
_MAX_BODY = 4096
_ALLOCATORS = {
    "malloc": Entry.MALLOC,
    "calloc": Entry.CALLOC,
    "realloc": Entry.REALLOC,
    "reallocf": Entry.REALLOC,
    "free": Entry.FREE,
    **dict.fromkeys(
        ("memalign", "aligned_alloc", "posix_memalign", "mallinfo", "malloc_usable_size"),
        Entry.ALLOCATOR,
    ),
}


class Survey:
    def __init__(self, program: Program, code: Code) -> None:
        self._program, self._code = program, code
        self._typed = sorted(
            (s.address, s.address + s.size) for s in program.symbols if s.kind == "function"
        )
        self._bodies: dict[tuple[int, bool], dict[int, Decoded]] = {}
        #: The C library's allocator. One that the program has written itself may have been inlined.
        self.allocators: dict[int, Entry] = {}
        if any(symbol.name.startswith("__malloc_") for symbol in program.symbols):
            self.allocators = {
                symbol.address: _ALLOCATORS[symbol.name]
                for symbol in program.symbols
                if symbol.name in _ALLOCATORS and symbol.is_global
            }

    def is_handwritten(self, pc: int) -> bool:
        """Compilers know more than the calling convention says, so their code gets fewer checks."""
        program = self._program
        if program.handwritten is not None:
            return any(pc in span for span in program.handwritten)
        if self._assembly_inputs and (line := program.line_at(pc)):
            return line.file.endswith(self._assembly_inputs)
        return self._has_symbols and not self.is_declared(pc) and program.label_at(pc) is not None

    def is_declared(self, pc: int) -> bool:
        """Whether it lies in a function that has a `.type` and a `.size`."""
        index = bisect_right(self._typed, (pc, 1 << 32)) - 1
        return index >= 0 and pc < self._typed[index][1]

    def function_at(self, pc: int) -> str:
        """Its name, or nothing if it has no label."""
        name = self._program.label_at(self._start_of(pc)) or ""
        return "" if "+" in name else name

    def note_callee(self, address: int) -> None:
        """A call through a pointer, or from Python, shows a function that the code does not."""
        if not self.is_declared(address):
            self._starts.add(address)

    def is_jumped_to(self, address: int) -> bool:
        return address in self._sites

    def starts_function(self, pc: int) -> bool:
        """A label that never returns is no function, even if `jal` leads there."""
        if pc not in self._starts or self.function_at(pc) in ("main", "_start"):
            return False
        calls = [site for site in self._sites.get(pc, ()) if self._code.callee(site) == pc]
        if calls and all(map(self._rejoins, calls)) and not self._is_global(pc):
            return False
        return self._returns(pc)

    def is_plain_jump(self, call: int) -> bool:
        """Beginners write `jal` for `j`. What follows it is then another function or branch."""
        following = self._after(call)
        return self._rejoins(call) or (following in self._starts and self._returns(following))

    def body(self, start: int, with_callees: bool = False) -> dict[int, Decoded]:
        """The instructions that can run from here on, up to the returns."""
        if (start, with_callees) not in self._bodies:
            body: dict[int, Decoded] = {}
            waiting = [start]
            while waiting and len(body) < _MAX_BODY:
                pc = waiting.pop()
                if pc in body or not (decoded := self._code.at(pc)):
                    continue
                body[pc] = decoded
                waiting += (
                    following
                    for following in self._code.successors(pc)
                    if following != pc + decoded.size or not self._ends_at(following, decoded)
                )
                if with_callees and (callee := self._code.callee(pc)) is not None:
                    waiting.append(callee)
            self._bodies[start, with_callees] = dict(sorted(body.items()))
        return self._bodies[start, with_callees]

    def writer_of(self, register: int, function: int) -> int | None:
        """The function's first instruction that writes a register."""
        writers = (pc for pc, d in self.body(function).items() if d.writes >> register & 1)
        return next(writers, None)

    def may_write(self, register: int, function: int) -> bool:
        return any(
            decoded.writes >> register & 1 or self._leads_anywhere(pc, decoded)
            for pc, decoded in self.body(function, with_callees=True).items()
        )

    def readers_of(self, register: int, start: int) -> Iterator[Decoded]:
        """The instructions that may get the value that a register has here.

        Returns and indirect jumps count, and so does an `ecall`, since none says what it passes on.
        """
        seen: set[int] = set()
        waiting = [start]
        while waiting and len(seen) < _MAX_BODY:
            pc = waiting.pop()
            if pc in seen or not (decoded := self._code.at(pc)):
                continue
            seen.add(pc)
            is_ecall = decoded.instruction.effects.system == "ecall"
            leaves = flow_of(decoded) == "return" or self._leads_anywhere(pc, decoded)
            if decoded.reads >> register & 1 or is_ecall or leaves:
                yield decoded
            if (callee := self._code.callee(pc)) is not None:
                waiting.append(callee)
                if self.may_write(register, callee):
                    continue
            if not decoded.writes >> register & 1:
                waiting += self._code.successors(pc)

    def is_lost_in_call(self, register: int, call: int, callee: int) -> bool:
        """The caller has just set it, and the callee starts by overwriting it unread."""

        def is_written_first(instructions: Iterable[Decoded]) -> bool:
            for decoded in instructions:
                if flow_of(decoded) != "next" or decoded.reads >> register & 1:
                    return False
                if decoded.writes >> register & 1:
                    return True
            return False

        inside = (decoded for pc, decoded in self.body(callee).items() if pc >= callee)
        before = (decoded for _, decoded in self._before(call))
        return is_written_first(before) and is_written_first(inside)

    def is_never_saved(self, register: int, function: int) -> bool:
        """The function gives it a new value, and has no way to bring back the old one."""
        is_overwritten = False
        for decoded in self.body(function).values():
            is_read, is_written = decoded.reads >> register & 1, decoded.writes >> register & 1
            is_millicode = flow_of(decoded) == "call" and not decoded.writes & RA_BIT
            is_reloaded = is_written and decoded.instruction.effects.access
            if is_millicode or is_reloaded or (is_read and not is_written and not is_overwritten):
                return False
            is_overwritten |= bool(is_written and not is_read)
        return is_overwritten

    def switches_stacks(self, function: int) -> bool:
        """Whether it takes sp from elsewhere, as `longjmp` and a scheduler do."""
        # A compiler may work sp out from any register.
        bases = 1 << SP | 1 << FP if self.is_handwritten(function) else ALL_BITS
        for decoded in self.body(function).values():
            effects = decoded.instruction.effects
            is_adjustment = decoded.reads & bases and not (effects.access or effects.csr_write)
            if decoded.writes >> SP & 1 and not is_adjustment:
                return True
        return False

    def address_made_at(self, pc: int, decoded: Decoded) -> int | None:
        """The constant that an `addi` makes, or that an access uses as its address."""
        if decoded.instruction.mnemonic != "addi" and not shape_of(decoded.instruction).address:
            return None
        steps = []
        wanted = decoded.fields["rs1"]
        for earlier, before in self._before(pc):
            if wanted in (0, SP, GP):
                break
            if before.writes >> wanted & 1:
                steps.append((earlier, before))
                wanted = before.fields["rs1"] if before.instruction.mnemonic == "addi" else 0
        known = {}
        if address := self._program.dialect.memory.global_pointer:
            known[GP] = values.ZERO.plus(address)
        if pointer := self._program.symbols_by_name.get("__global_pointer$"):
            known[GP] = values.ZERO.plus(pointer.address)
        for address, step in reversed(steps):
            known = values.after(known, step, address)
        if decoded.instruction.mnemonic == "addi":
            made = values.after(known, decoded, pc).get(decoded.fields["rd"])
        else:
            made = values.address_of(known, decoded)
        return made.offset if made else None

    def leads_to_call(self, pc: int) -> bool:
        """Whether the next jump from here is a call."""
        for _ in range(_MAX_LOOK_BACK):
            decoded = self._code.at(pc)
            if not decoded or flow_of(decoded) != "next":
                return decoded is not None and flow_of(decoded) == "call"
            pc += decoded.size
        return False

    def call_before(self, pc: int) -> int | None:
        """The nearest call above an instruction of its function."""
        for earlier in reversed(self.body(self._start_of(pc))):
            call = self._code.at(earlier)
            if earlier < pc and call and call.writes & RA_BIT and flow_of(call) == "call":
                return earlier
        return None

    def _after(self, pc: int) -> int:
        decoded = self._code.at(pc)
        return pc + decoded.size if decoded else pc

    def _returns(self, function: int) -> bool:
        return any(flow_of(decoded) == "return" for decoded in self.body(function).values())

    def _rejoins(self, call: int) -> bool:
        """A jump leads to what follows the call, and that shares a path with the callee."""
        callee, following = self._code.callee(call), self._after(call)
        if callee is None or not self.is_jumped_to(following):
            return False
        return following in self.body(callee) or callee in self.body(following)

    def _is_global(self, address: int) -> bool:
        return any(s.is_global and s.address == address for s in self._program.symbols)

    def _before(self, pc: int) -> Iterator[tuple[int, Decoded]]:
        """The few instructions above this one, nearest first."""
        for _ in range(_MAX_LOOK_BACK):
            if not (decoded := self._code.before(pc)):
                return
            pc -= decoded.size
            yield pc, decoded

    def _start_of(self, pc: int) -> int:
        return max((start for start in self._starts if start <= pc), default=pc)

    def _leads_anywhere(self, pc: int, decoded: Decoded) -> bool:
        is_indirect = shape_of(decoded.instruction).flow == "indirect"
        return is_indirect and flow_of(decoded) != "return" and self._code.target(pc) is None

    def _ends_at(self, following: int, decoded: Decoded) -> bool:
        """What follows an exit, or a call that never returns, is another function."""
        may_not_go_on = flow_of(decoded) == "call" or decoded.instruction.effects.system
        return bool(may_not_go_on) and following in self._starts

    @cached_property
    def _assembly_inputs(self) -> tuple[str, ...]:
        paths = (path for path in self._program.inputs if path.endswith((".s", ".S", ".sx")))
        return tuple(path.removeprefix("./") for path in paths)

    @cached_property
    def _has_symbols(self) -> bool:
        """A stripped file may have kept a few, such as `tohost`."""
        return any(symbol.address == self._program.entry for symbol in self._program.symbols)

    @cached_property
    def _jumps(self) -> list[tuple[int, int]]:
        return list(jumps_in(self._program, self._code.isa))

    @cached_property
    def _sites(self) -> dict[int, list[int]]:
        """By target, the jumps and calls that lead there."""
        sites: dict[int, list[int]] = {}
        for pc, target in self._jumps:
            sites.setdefault(target, []).append(pc)
        return sites

    @cached_property
    def _starts(self) -> set[int]:
        sites = [(pc, d.instruction) for pc, _ in self._jumps if (d := self._code.at(pc))]
        main = self._program.symbols_by_name.get("main")
        called = [main.address] if main else []
        return set(function_starts(self._program, self._code.isa, sites, called))
