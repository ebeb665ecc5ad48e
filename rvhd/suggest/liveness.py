"""Which registers may still be read, at each instruction of a whole program.

No calling convention is assumed: a call needs what its callee reads, and a return what its callers
read. The convention only adds to that. Each function is summarised first, by what it may read and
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
#: A trap handler may use these at any time.
ALWAYS_LIVE = _mask(["sp", "gp", "tp"])
#: The word of `slli zero, zero, 31`, which marks the next `ebreak` as a semihosting call.
_BEFORE_SEMIHOSTING = 0x01F01013
#: A pseudo-address, whose successors are all the code that the program points to.
_ANYWHERE = -1


def _definite(registers: int) -> int:
    return registers << 32 | registers


def _possible(registers: int) -> int:
    return registers << 32


class Liveness:
    def __init__(self, flow: ControlFlow, is_compiled: bool) -> None:
        self._flow = flow
        self._has_handler = flow.uses_csr("mtvec")
        self._successors: dict[int, list[int]] = {_ANYWHERE: sorted(flow.pointers - flow.handlers)}
        self._callees: dict[int, list[int]] = {}
        for pc, decoded in flow.code.items():
            unknown = [_ANYWHERE] if pc in flow.open_jumps or pc in flow.table_jumps else []
            if flow_of(decoded) == "call":
                self._successors[pc] = flow.successors(pc)
                self._callees[pc] = [*flow.targets[pc], *unknown]
            else:
                self._successors[pc] = flow.successors(pc) + unknown
        self._own_reads = {pc: self._reads_of(pc, decoded) for pc, decoded in flow.code.items()}
        #: From here to the function's return: what may be read, and what may stay unwritten.
        self._read: defaultdict[int, int] = defaultdict(int)
        self._unwritten: defaultdict[int, int] = defaultdict(int)
        #: What may be read after that return.
        self._live_after_return = dict.fromkeys(self._successors, _definite(_RESULTS | _PRESERVED))
        self._summarise_functions()
        self._propagate_from_callers(is_compiled)

    def before(self, pc: int) -> int:
        """The registers whose values matter when the instruction at `pc` is about to run."""
        if pc in self._flow.program.code_ends:
            return ALWAYS_LIVE
        if pc not in self._flow.code:
            return _ALL
        return (self._live(pc) >> 32) | ALWAYS_LIVE

    def constant(self, pc: int, register: int, depth: int = 2) -> int | None:
        """What a register holds before `pc`, if every path there has set it to the same."""
        if register == 0:
            return 0
        flow = self._flow
        seen = {pc}
        pending = [pc]
        found: set[int | None] = set()
        while pending:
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
        return found.pop() if found else None

    def _constant_from(self, pc: int, decoded: Decoded, depth: int) -> int | None:
        if pc in self._flow.accessed or decoded.instruction.mnemonic not in ("lui", "addi"):
            return None
        source = decoded.fields.get("rs1", 0)
        number = self.constant(pc, source, depth - 1) if depth else None
        known = {} if number is None else {source: values.ZERO.plus(number)}
        result = values.after(known, decoded, pc).get(decoded.fields["rd"])
        return result.offset if result else None

    def _live(self, pc: int) -> int:
        return self._read[pc] | (self._unwritten[pc] & self._live_after_return.get(pc, 0))

    def _reads_of(self, pc: int, decoded: Decoded) -> int:
        flow, action = self._flow, decoded.instruction.effects.system
        if pc in flow.accessed or action == "mret":
            return _definite(_ALL)
        if action == "ebreak" and flow.image.fetch(pc - BASE_SIZE) == _BEFORE_SEMIHOSTING:
            return _definite(_RESULTS)
        if action in ("ecall", "ebreak") and self._has_handler:
            return _definite(_ARGUMENTS) | _possible(_ALL)
        if action == "ecall":
            return self._host_reads(pc)
        if self._is_spare_argument(pc, decoded):
            return _possible(decoded.reads) | _definite(1 << decoded.fields["rs1"])
        reads = _definite(decoded.reads)
        if flow.catches_exceptions and flow_of(decoded) == "call":
            reads |= _definite(_PRESERVED)
        # Code that cannot be seen here, such as an unknown instruction's handler, may read any.
        leads_to = [*self._successors[pc], *self._callees.get(pc, ())]
        unseen = {to for to in leads_to if to not in self._successors} - {*flow.program.code_ends}
        if unseen and flow_of(decoded) != "call":
            reads |= _possible(_ALL & ~decoded.writes)
        elif unseen - {pc + decoded.size}:
            reads |= _possible(_ALL)
        if pc in flow.open_jumps:
            reads |= _possible(_ARGUMENTS)
        return reads

    def _host_reads(self, pc: int) -> int:
        is_in_a7 = self._flow.program.dialect.calls.number_register == A7
        number = self.constant(pc, A7) if is_in_a7 else None
        if number is None:
            return _definite(_RESULTS | 1 << A7) | _possible(_ARGUMENTS)
        arguments = ((1 << argument_count(number)) - 1) << A0
        return _definite(arguments | 1 << A7)

    def _is_spare_argument(self, pc: int, decoded: Decoded) -> bool:
        """A variadic function stores all its argument registers in a row, up to a7."""
        if decoded.instruction.mnemonic != "sw" or not A0 < decoded.fields["rs2"] <= A7:
            return False
        base, register, offset = (decoded.fields[n] for n in ("rs1", "rs2", "offset12"))
        last = {"rs1": base, "rs2": A7, "offset12": offset + 4 * (A7 - register)}
        nearby = (self._flow.code.get(address) for address in range(pc - 64, pc + 64, 2))
        return any(other and other.fields == last for other in nearby)

    def _summarise_functions(self) -> None:
        """Find `_read` and `_unwritten` for every address, by iterating to a fixed point."""
        dependents = defaultdict(list)
        for pc, successors in self._successors.items():
            for other in (*successors, *self._callees.get(pc, ())):
                dependents[other].append(pc)
        pending = dict.fromkeys(self._successors)
        while pending:
            pc, _ = pending.popitem()
            summary = self._summary(pc)
            if summary != (self._read[pc], self._unwritten[pc]):
                self._read[pc], self._unwritten[pc] = summary
                pending.update(dict.fromkeys(dependents[pc]))

    def _summary(self, pc: int) -> tuple[int, int]:
        read, unwritten = self._merged(self._successors[pc])
        if pc == _ANYWHERE:
            return read & _possible(_ALL), _definite(_ALL)
        if pc in self._flow.returns:
            unwritten = _definite(_ALL)
        if pc in self._callees:
            callee_read, callee_unwritten = self._merged(self._callees[pc])
            read = callee_read | (read & callee_unwritten)
            unwritten &= callee_unwritten
        written = _definite(self._flow.code[pc].writes) if pc not in self._flow.accessed else 0
        return self._own_reads[pc] | (read & ~written), unwritten & ~written

    def _merged(self, addresses: list[int]) -> tuple[int, int]:
        read = unwritten = 0
        for address in addresses:
            read |= self._read[address]
            unwritten |= (
                self._unwritten[address] if address in self._successors else _definite(_ALL)
            )
        return read, unwritten

    def _propagate_from_callers(self, is_compiled: bool) -> None:
        """Find `_live_after_return`, from what is live where each function is called."""
        pending = dict.fromkeys(reversed(self._successors))
        while pending:
            pc, _ = pending.popitem()
            passed = [
                (successor, self._live_after_return[pc]) for successor in self._successors[pc]
            ]
            for callee in self._callees.get(pc, ()):
                live = self._live(pc + self._flow.code[pc].size)
                passed.append((callee, _definite(live & WORD) if is_compiled else live))
            for address, live in passed:
                if live & ~self._live_after_return.get(address, live):
                    self._live_after_return[address] |= live
                    pending[address] = None
