"""Decides which of a program's instructions may move, and which addresses must keep their meaning.

Code is rewritten where it lies. An address is *pinned* if control may get there by any way but a
direct jump that can be corrected: it then stays the start of an instruction, with all registers
as they were. An instruction is *movable* if it is surely code, and nothing computes with its
address or reads it. Every doubt is settled by pinning more and moving less.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from rvhd.flow import LINKS, RA_BIT, Code, code_spans, flow_of, jumps_in, shape_of
from rvhd.isa import Decoded, InstructionSet
from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.program import Program
from rvhd.suggest.pointers import EXACT, Origin, Pointers
from rvhd.system.tally import Site

#: This string is in the unwinding tables of a program that catches exceptions.
_HAS_LANDING_PADS = b"zPL"


class ControlFlow:
    """A whole program's control flow, from its image and from one run.

    `ran` is what that run executed, and `jumps` has the address and target of its indirect jumps.
    """

    def __init__(
        self,
        program: Program,
        isa: InstructionSet,
        ran: Iterable[Site],
        jumps: set[tuple[int, int]],
    ) -> None:
        self.program = program
        self.isa = isa
        ran = list(ran)
        self.image = Code.of((s for s in program.segments if s.executable), isa)
        self._spans = code_spans(program, isa)
        self._executed = {pc for pc, _ in ran}
        #: Everything that may be an instruction, by address.
        self.code: dict[int, Decoded] = {}
        #: The addresses of those instructions' bytes, other than the first of each.
        self._interior: set[int] = set()
        #: For each jump or call, the targets that are known.
        self.targets: defaultdict[int, set[int]] = defaultdict(set)
        #: The jumps that may also lead to any of `pointers`.
        self.open_jumps: set[int] = set()
        #: The jumps that may be returns.
        self.returns: set[int] = set()
        #: The jumps through an absolute table, whose end is unknown: the rest is in `pointers`.
        self.table_jumps: set[int] = set()
        #: The code that must not move, because the program may compute its addresses.
        self._frozen: set[int] = set()

        functions = (s.address for s in program.symbols if s.kind == "function")
        self._discover([program.entry, *self._executed, *functions])
        self._doubtful = self._possible_constants()
        self._sweep()
        stored = set(self._stored_pointers())
        self._found = found = self._follow_all(stored)
        #: Where a jump table leads within the function that uses it.
        self._cases = {
            target
            for pc, targets in found.targets.items()
            if flow_of(self.code[pc]) == "indirect"
            for target in targets & self._function_around(pc)
        }
        #: The other code whose address the program may hold.
        self.pointers = ((stored - self._cases) | found.constants) & self.code.keys()
        #: The pointers that are written to `mtvec`.
        self.handlers = found.handlers
        #: The instructions that the program reads or writes, and so may have changed as it runs.
        self.accessed = self._accessed_code(ran)
        self._resolve_jumps()
        self._add_observed_jumps(jumps)
        self.movable = self._certain_code() - self._frozen - self.accessed
        #: Where control may arrive with anything in the registers.
        self.entries = self._entries()
        self.pins = self._pins()

    def uses_csr(self, name: str) -> bool:
        return any(decoded.fields.get("csr") == CSRS[name].number for decoded in self.code.values())

    @cached_property
    def catches_exceptions(self) -> bool:
        return any(_HAS_LANDING_PADS in segment.data for segment in self.program.segments)

    @cached_property
    def predecessors(self) -> defaultdict[int, list[int]]:
        """Each address's predecessors in its function. A call precedes its return address."""
        predecessors = defaultdict(list)
        for pc in self.code:
            for successor in self.successors(pc):
                predecessors[successor].append(pc)
        return predecessors

    def successors(self, pc: int) -> list[int]:
        stated = self.image.successors(pc)
        if pc in self.targets and flow_of(self.code[pc]) != "call":
            return [*stated, *self.targets[pc].difference(stated)]
        return stated

    # Finding the code

    def _discover(self, starts: Iterable[int]) -> None:
        """Add what can be reached from these addresses."""
        pending = list(starts)
        while pending:
            pc = pending.pop()
            if pc in self.code or pc % self.isa.alignment or not (decoded := self.image.at(pc)):
                continue
            is_data = any(pc in span for span in self.program.data_in_code)
            if not is_data or pc in self._executed or self._is_in_span(pc):
                self.code[pc] = decoded
                self._interior.update(range(pc + 1, pc + decoded.size))
                pending += self.image.successors(pc)
                if (callee := self.image.callee(pc)) is not None:
                    pending.append(callee)

    def _possible_constants(self) -> list[range]:
        """Without symbols, what follows the last known code in a span may be constants."""
        if not self.program.foreign or any(s.kind == "function" for s in self.program.symbols):
            return []
        return [
            range(max((pc for pc in self.code if pc in span), default=span.start), span.stop)
            for span in self._spans
        ]

    def _sweep(self) -> None:
        """Add whatever else decodes in the spans of code, unless it overlaps known code."""
        for span in self._spans:
            for pc in span[:: self.isa.alignment]:
                if pc in self.code or pc in self._interior or self._is_doubtful(pc):
                    continue
                decoded = self.image.at(pc)
                if decoded and (decoded.size == SHORT_SIZE or pc + SHORT_SIZE not in self.code):
                    self._discover([pc])

    def _follow_all(self, stored: set[int]) -> Pointers:
        """Add the code that pointers lead to, until it yields no new pointers."""
        self._follow(stored)
        while True:
            self.code = dict(sorted(self.code.items()))
            found = Pointers(self.program, self.image, self.code, self._spans)
            if not self._follow(found.addresses.union(*found.targets.values())):
                return found

    def _follow(self, pointers: set[int]) -> bool:
        """Add the code that they point to, and say whether any of it is new."""
        known = len(self.code)
        for pc in sorted(pointers):
            may_be_code = pc not in self._interior and self._is_in_span(pc)
            if may_be_code and (not self._is_doubtful(pc) or self._decodes_cleanly(pc)):
                self._discover([pc])
        return len(self.code) > known

    def _is_in_span(self, address: int) -> bool:
        return any(address in span for span in self._spans)

    def _is_doubtful(self, address: int) -> bool:
        return any(address in span for span in self._doubtful)

    def _decodes_cleanly(self, start: int) -> bool:
        """Whether every path from here decodes. Data soon leads to an illegal instruction."""
        seen = set()
        pending = [start]
        while pending:
            pc = pending.pop()
            if pc in seen or pc in self.code:
                continue
            seen.add(pc)
            decoded = self.image.at(pc)
            if pc in self._interior or not decoded:
                return False
            may_not_return = flow_of(decoded) == "call" or decoded.instruction.effects.system
            if not may_not_return:
                pending += self.image.successors(pc)
            if (callee := self.image.callee(pc)) is not None:
                pending.append(callee)
        return True

    def _is_in_code(self, address: int) -> bool:
        if address in self.code:
            return True
        return self._is_in_span(address) and not self._is_doubtful(address)

    def _accessed_code(self, ran: Iterable[Site]) -> set[int]:
        changed = {
            pc
            for pc, instruction in ran
            if pc in self.code and self.code[pc].instruction is not instruction
        }
        overlapped = {pc for word in self._found.accessed for pc in range(word - 3, word + 4)}
        return (changed | overlapped) & self.code.keys()

    def _stored_pointers(self) -> Iterator[int]:
        """Yield each four bytes that could be an address of code, unless they ran as code."""
        import numpy as np

        low = min([*self.code, *(span.start for span in self._spans)], default=0)
        high = max([*self.code, *(span.stop for span in self._spans)], default=0)
        for address, data, *_ in self.program.segments:
            for skipped in range(min(4, len(data) - 3)):
                words = np.frombuffer(data, "<u4", (len(data) - skipped) // 4, skipped)
                is_near = (low <= words) & (words <= high) & (words % self.isa.alignment == 0)
                for index in np.flatnonzero(is_near).tolist():
                    place, word = address + skipped + 4 * index, int(words[index])
                    has_run = not self._executed.isdisjoint(range(place - 1, place + 4))
                    if not has_run:
                        yield word

    # Jumps through registers

    def _resolve_jumps(self) -> None:
        found = self._found
        has_lost_track = False
        link_readers = set(found.link_readers)
        for pc in self.code:
            if (callee := self.image.callee(pc)) is not None:
                self.targets[pc].add(callee)
        for pc, origins in found.origins.items():
            self.targets[pc] |= found.targets[pc]
            for origin in origins:
                if not self._classify_jump(pc, origin):
                    has_lost_track = True
                    link_readers |= self._freeze_around(pc)
                    self.pointers |= self._freeze_around(pc)
        for pc in self.open_jumps | self.table_jumps:
            if flow_of(self.code[pc]) != "call":  # it may hold a copy of any entry of any table
                self.targets[pc] |= self._cases & self._function_around(pc)
        for address in found.indexed:
            if self._is_in_code(address):
                self.pointers |= self._freeze_around(address)
        if has_lost_track:
            for address in self.pointers.union(*found.targets.values()):
                self.pointers |= self._freeze_around(address)
        for pc, decoded in self.code.items():
            if flow_of(decoded) == "call" and not link_readers.isdisjoint(self.targets[pc]):
                self.pointers |= self._freeze_around(pc)

    def _classify_jump(self, pc: int, origin: Origin) -> bool:
        """Record what a jump to a value of this origin may be. Return False if that is unknown."""
        decoded = self.code[pc]
        has_offset = bool(decoded.fields.get("imm12"))
        if origin.kind in EXACT:
            return True
        if origin.kind in ("entry", "relative") and not has_offset and self._found.table(origin):
            if origin.kind == "relative":
                return True
            if not decoded.writes:
                self.table_jumps.add(pc)
                return True
        if not decoded.writes:
            self.returns.add(pc)
            if origin.kind == "link":
                return True
        if origin.kind == "stacked" and not has_offset and self._is_plain_return(pc):
            return True
        if origin.kind == "indexed" and self._is_in_code(origin.base):
            self.targets[pc] |= self._freeze_around(origin.base)
            return True
        self.open_jumps.add(pc)
        return origin.kind not in ("indexed", "relative", "computed") and not has_offset

    def _is_plain_return(self, pc: int) -> bool:
        """Whether it is a `ret`, in a function that puts no label's address on the stack."""
        decoded = self.code[pc]
        is_return = decoded.reads == RA_BIT and not decoded.writes
        return is_return and self._found.pushed.isdisjoint(self._function_around(pc))

    def _add_observed_jumps(self, seen: set[tuple[int, int]]) -> None:
        """Where the run made a jump that the analysis missed, freeze the target's function."""
        for pc, target in seen:
            is_foreseen = target in self.targets.get(pc, ())
            is_open = pc in self.open_jumps or pc in self.table_jumps
            is_foreseen |= is_open and target in self.pointers
            is_foreseen |= pc in self.returns and self.image.call_before(target) is not None
            if pc in self.code and target in self.code:
                if not is_foreseen:
                    self.open_jumps.add(pc)
                    self.pointers |= self._freeze_around(target)
                if pc not in self.returns:
                    self.targets[pc].add(target)

    def _freeze_around(self, address: int) -> set[int]:
        function = self._function_around(address)
        self._frozen |= function
        return function

    def _function_around(self, address: int) -> set[int]:
        return self._functions[self._function_of(address)]

    def _function_of(self, address: int) -> int:
        """Number the functions by the targets of direct calls, so that no symbols are needed."""
        return bisect_right(self._callees, address)

    @cached_property
    def _functions(self) -> defaultdict[int, set[int]]:
        functions = defaultdict(set)
        for pc in self.code:
            functions[self._function_of(pc)].add(pc)
        return functions

    @cached_property
    def _callees(self) -> list[int]:
        called = {self.image.callee(pc) for pc, d in self.code.items() if d.writes & LINKS}
        return sorted(callee for callee in called if callee is not None)

    # What may move

    def _certain_code(self) -> set[int]:
        """The code that ran and what it leads to, stopping at anything that may be data."""
        marked_data = self.program.data_in_code
        sure: set[int] = set()
        pending = list(self._executed)
        while pending:
            pc = pending.pop()
            if pc in sure or pc not in self.code:
                continue
            may_be_data = pc in self.pointers or any(pc in span for span in marked_data)
            if may_be_data and pc not in self._executed:
                continue
            sure.add(pc)
            pending += self.image.successors(pc)
            function = self._function_of(pc)
            pending += (t for t in self.targets.get(pc, ()) if self._function_of(t) == function)
        overlapping = set()
        for pc in sure & self._interior:
            if pc - SHORT_SIZE in sure:
                overlapping |= {pc - SHORT_SIZE, pc}
        return {pc for pc in sure - overlapping if not self._depends_on_place(pc)}

    def _depends_on_place(self, pc: int) -> bool:
        """Whether moving it would change what it does. `absolute.py` deals with `auipc`."""
        decoded = self.code[pc]
        instruction = decoded.instruction
        if self.catches_exceptions and flow_of(decoded) == "call":
            return True
        around = (self.code.get(pc + offset) for offset in (-BASE_SIZE, 0, BASE_SIZE))
        if any(d and d.instruction.mnemonic == "ebreak" for d in around) and not decoded.writes:
            return True  # the three instructions of a semihosting call must stay adjacent
        if instruction.is_user_defined and shape_of(instruction).flow != "branch":
            return instruction.effects.uses("pc")
        return False

    def _entries(self) -> set[int]:
        program = self.program
        entries = {program.entry, *self.pointers, *self._cases}
        entries.update(s.address for s in program.symbols if s.kind == "function" or s.is_global)
        entries.update(pc + BASE_SIZE for pc in self._executed - self.code.keys())  # emulated
        entries.update(to for pc, to in jumps_in(program, self.isa) if pc not in self.code)
        for pc, decoded in self.code.items():
            if flow_of(decoded) == "call":
                entries |= self.targets[pc]
            if not self.predecessors.get(pc):
                entries.add(pc)
        return entries

    def _pins(self) -> set[int]:
        pins = {*self.program.code_ends, *self.entries}
        for pc, decoded in self.code.items():
            pins |= self.targets.get(pc, set())
            if pc not in self.movable:
                pins.update((pc, pc + decoded.size, *self.image.successors(pc)))
        return pins
