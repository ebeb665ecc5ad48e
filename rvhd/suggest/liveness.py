"""Which registers may still be read, at each instruction of a whole program.

No calling convention is assumed: a call needs what its callee reads, and a return what its callers
read. The convention only adds to that. Each function is summed up first, by what it may read and
what it may leave unwritten, so that one caller's registers are not taken for another's.

A mask has two halves. The upper has every possible read, and the lower leaves out the reads that
are mere guesses: the spare arguments of a variadic function, of an unknown callee or of an unknown
host call. A C compiler never leaves a value for those across a return.
"""

from collections import defaultdict
from collections.abc import Iterable

from rvhd.flow import flow_of, values
from rvhd.isa import REGISTER_NUMBERS, Decoded
from rvhd.isa.registers import A0, A7
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD
from rvhd.simulator.host import argument_count
from rvhd.suggest.control import ControlFlow


def _mask(names: Iterable[str]) -> int:
    return sum(1 << REGISTER_NUMBERS[name] for name in names)


_ALL = WORD - 1
_ARGUMENTS = _mask(f"a{n}" for n in range(8))
_RESULTS = _mask(["a0", "a1"])
_PRESERVED = _mask(["sp", "gp", "tp", *(f"s{n}" for n in range(12))])
#: Handlers use these at any time.
POINTERS = _mask(["sp", "gp", "tp"])
#: `slli zero, zero, 31`
_BEFORE_SEMIHOSTING = 0x01F01013
#: In place of an address: any code that the program points to.
_ANYWHERE = -1


def _surely(registers: int) -> int:
    return registers << 32 | registers


def _perhaps(registers: int) -> int:
    return registers << 32


class Liveness:
    def __init__(self, flow: ControlFlow, is_compiled: bool) -> None:
        self._flow = flow
        self._has_handler = flow.uses_csr("mtvec")
        self._next: dict[int, list[int]] = {_ANYWHERE: sorted(flow.pointers - flow.handlers)}
        self._callees: dict[int, list[int]] = {}
        for pc, decoded in flow.code.items():
            unknown = [_ANYWHERE] if pc in flow.open_jumps or pc in flow.table_jumps else []
            if flow_of(decoded) == "call":
                self._next[pc] = flow.successors(pc)
                self._callees[pc] = [*flow.targets[pc], *unknown]
            else:
                self._next[pc] = flow.successors(pc) + unknown
        self._own_reads = {pc: self._reads_of(pc, decoded) for pc, decoded in flow.code.items()}
        #: From here to the function's return: what may be read, and what may stay unwritten.
        self._read: defaultdict[int, int] = defaultdict(int)
        self._kept: defaultdict[int, int] = defaultdict(int)
        #: What may be read after that return.
        self._after = dict.fromkeys(self._next, _surely(_RESULTS | _PRESERVED))
        self._sum_up()
        self._pass_down(is_compiled)

    def before(self, pc: int) -> int:
        """The registers whose values matter when the instruction at `pc` is about to run."""
        if pc in self._flow.program.code_ends:
            return POINTERS
        return self._live(pc) >> 32 | POINTERS if pc in self._flow.code else _ALL

    def constant(self, pc: int, register: int, depth: int = 2) -> int | None:
        """What a register holds before `pc`, if every path there has set it to the same."""
        flow, seen, pending, found = self._flow, {pc}, [pc], set[int | None]()
        while pending and register:
            here = pending.pop()
            if here in flow.entries:
                return None
            for earlier in flow.predecessors[here]:
                decoded = flow.code[earlier]
                if flow_of(decoded) == "call" or decoded.instruction.effects.system:
                    return None
                if decoded.writes >> register & 1:
                    found.add(self._constant_from(earlier, decoded, depth))
                elif earlier not in seen:
                    seen.add(earlier)
                    pending.append(earlier)
            if len(found) > 1:
                return None
        return found.pop() if found else None if register else 0

    def _constant_from(self, pc: int, decoded: Decoded, depth: int) -> int | None:
        if pc in self._flow.rewritten or decoded.instruction.mnemonic not in ("lui", "addi"):
            return None
        source = decoded.fields.get("rs1", 0)
        number = self.constant(pc, source, depth - 1) if depth else None
        known = {} if number is None else {source: values.ZERO.plus(number)}
        result = values.after(known, decoded, pc).get(decoded.fields["rd"])
        return result.offset if result else None

    def _live(self, pc: int) -> int:
        return self._read[pc] | self._kept[pc] & self._after.get(pc, 0)

    def _reads_of(self, pc: int, decoded: Decoded) -> int:
        flow, action = self._flow, decoded.instruction.effects.system
        if pc in flow.rewritten or action == "mret":
            return _surely(_ALL)
        if action == "ebreak" and flow.image.fetch(pc - BASE_SIZE) == _BEFORE_SEMIHOSTING:
            return _surely(_RESULTS)
        if action in ("ecall", "ebreak") and self._has_handler:
            return _surely(_ARGUMENTS) | _perhaps(_ALL)
        if action == "ecall":
            return self._host_reads(pc)
        if self._is_spare_argument(pc, decoded):
            return _perhaps(decoded.reads) | _surely(1 << decoded.fields["rs1"])
        reads = _surely(decoded.reads)
        if flow.catches_exceptions and flow_of(decoded) == "call":
            reads |= _surely(_PRESERVED)
        # Code that cannot be seen here, such as an unknown instruction's handler, may read any.
        leads_to = [*self._next[pc], *self._callees.get(pc, ())]
        unseen = {to for to in leads_to if to not in self._next} - {*flow.program.code_ends}
        if unseen and flow_of(decoded) != "call":
            reads |= _perhaps(_ALL & ~decoded.writes)
        elif unseen - {pc + decoded.size}:
            reads |= _perhaps(_ALL)
        return reads | _perhaps(_ARGUMENTS) if pc in flow.open_jumps else reads

    def _host_reads(self, pc: int) -> int:
        is_in_a7 = self._flow.program.dialect.calls.number_register == A7
        number = self.constant(pc, A7) if is_in_a7 else None
        if number is None:
            return _surely(_RESULTS | 1 << A7) | _perhaps(_ARGUMENTS)
        return _surely((1 << argument_count(number)) - 1 << A0 | 1 << A7)

    def _is_spare_argument(self, pc: int, decoded: Decoded) -> bool:
        """A variadic function stores all its argument registers in a row, up to a7."""
        if decoded.instruction.mnemonic != "sw" or not A0 < decoded.fields["rs2"] <= A7:
            return False
        base, register, offset = (decoded.fields[n] for n in ("rs1", "rs2", "offset12"))
        last = {"rs1": base, "rs2": A7, "offset12": offset + 4 * (A7 - register)}
        nearby = (self._flow.code.get(address) for address in range(pc - 64, pc + 64, 2))
        return any(other and other.fields == last for other in nearby)

    def _sum_up(self) -> None:
        dependents = defaultdict(list)
        for pc, successors in self._next.items():
            for other in (*successors, *self._callees.get(pc, ())):
                dependents[other].append(pc)
        pending = dict.fromkeys(self._next)
        while pending:
            pc, _ = pending.popitem()
            summary = self._summary(pc)
            if summary != (self._read[pc], self._kept[pc]):
                self._read[pc], self._kept[pc] = summary
                pending.update(dict.fromkeys(dependents[pc]))

    def _summary(self, pc: int) -> tuple[int, int]:
        read, kept = self._joined(self._next[pc])
        if pc == _ANYWHERE:
            return read & _perhaps(_ALL), _surely(_ALL)
        if pc in self._flow.returns:
            kept = _surely(_ALL)
        if pc in self._callees:
            callee_read, callee_kept = self._joined(self._callees[pc])
            read, kept = callee_read | read & callee_kept, kept & callee_kept
        written = _surely(self._flow.code[pc].writes) if pc not in self._flow.rewritten else 0
        return self._own_reads[pc] | read & ~written, kept & ~written

    def _joined(self, addresses: list[int]) -> tuple[int, int]:
        read = kept = 0
        for address in addresses:
            read |= self._read[address]
            kept |= self._kept[address] if address in self._next else _surely(_ALL)
        return read, kept

    def _pass_down(self, is_compiled: bool) -> None:
        pending = dict.fromkeys(reversed(self._next))
        while pending:
            pc, _ = pending.popitem()
            passed = [(successor, self._after[pc]) for successor in self._next[pc]]
            for callee in self._callees.get(pc, ()):
                live = self._live(pc + self._flow.code[pc].size)
                passed.append((callee, _surely(live & WORD) if is_compiled else live))
            for address, live in passed:
                if live & ~self._after.get(address, live):
                    self._after[address] |= live
                    pending[address] = None
