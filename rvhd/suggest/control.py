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
from rvhd.suggest.pointers import EXACT, Pointers
from rvhd.system.tally import Site

#: In the unwinding tables of a program that catches exceptions.
_HAS_LANDING_PADS = b"zPL"


class ControlFlow:
    """`ran` and `jumps` are of a whole run: what it executed, and its jumps through registers."""

    def __init__(
        self,
        program: Program,
        isa: InstructionSet,
        ran: Iterable[Site],
        jumps: set[tuple[int, int]],
    ) -> None:
        self.program, self.isa, ran = program, isa, list(ran)
        self.image = Code.of((s for s in program.segments if s.executable), isa)
        self._spans = code_spans(program, isa)
        self._executed = {pc for pc, _ in ran}
        #: All that may be an instruction, by address.
        self.code: dict[int, Decoded] = {}
        self._inside: set[int] = set()
        #: For each jump or call, the targets that are known.
        self.targets: defaultdict[int, set[int]] = defaultdict(set)
        #: The jumps that may also lead to any of `pointers`, and those that may return.
        self.open_jumps: set[int] = set()
        self.returns: set[int] = set()
        #: The jumps through an absolute table, whose end is unknown: the rest is in `pointers`.
        self.table_jumps: set[int] = set()
        self._frozen: set[int] = set()

        functions = (s.address for s in program.symbols if s.kind == "function")
        self._discover([program.entry, *self._executed, *functions])
        #: Without symbols, the constants after the last function may have been taken for code.
        self._doubtful = [
            span[max((pc for pc in self.code if pc in span), default=span.start) - span.start :]
            for span in (
                self._spans
                if not any(s.kind == "function" for s in program.symbols) and program.foreign
                else ()
            )
        ]
        self._sweep()
        stored = set(self._stored_pointers())
        self._follow(stored)
        while True:
            self.code = dict(sorted(self.code.items()))
            self._found = found = Pointers(program, self.image, self.code, self._spans)
            if not self._follow(found.addresses.union(*found.targets.values())):
                break
        #: Where a jump table leads within the function that uses it.
        self._cases = {
            target
            for pc, targets in found.targets.items()
            if flow_of(self.code[pc]) == "indirect"
            for target in targets & self._extent_around(pc)
        }
        #: The other code whose address the program may hold.
        self.pointers = (stored - self._cases | found.constants) & self.code.keys()
        #: Those of them that go to `mtvec`.
        self.handlers = found.handlers
        #: What stands here may be another instruction by the time that it runs.
        self.rewritten = {pc for pc, was in ran if (d := self.code.get(pc)) and d[0] is not was}
        self.rewritten |= {pc for a in found.accessed for pc in range(a - 3, a + 4)}
        self.rewritten &= self.code.keys()
        self._resolve_jumps(jumps)
        self.movable = self._surely_code() - self._frozen - self.rewritten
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
        """Within functions: a call precedes the instruction after it."""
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
            if not is_data or pc in self._executed or any(pc in span for span in self._spans):
                self.code[pc] = decoded
                self._inside.update(range(pc + 1, pc + decoded.size))
                target = self.image.callee(pc)
                pending += self.image.successors(pc) + ([] if target is None else [target])

    def _sweep(self) -> None:
        for span in self._spans:
            for pc in span[:: self.isa.alignment]:
                is_new = pc not in self.code and pc not in self._inside
                decoded = self.image.at(pc) if is_new and not self._is_doubtful(pc) else None
                if decoded and not (decoded.size > SHORT_SIZE and pc + SHORT_SIZE in self.code):
                    self._discover([pc])

    def _follow(self, pointers: set[int]) -> bool:
        """Add the code that they point to. Says whether any of it is new."""
        known = len(self.code)
        for pc in sorted(pointers):
            if pc not in self._inside and any(pc in span for span in self._spans):
                self._discover([pc] if not self._is_doubtful(pc) or self._is_sound(pc) else [])
        return len(self.code) > known

    def _is_doubtful(self, address: int) -> bool:
        return any(address in span for span in self._doubtful)

    def _is_sound(self, start: int) -> bool:
        """Data that is taken for code soon leads to something that is no instruction."""
        seen, pending = set(), [start]
        while pending:
            if (pc := pending.pop()) in seen or pc in self.code:
                continue
            seen.add(pc)
            if pc in self._inside or not (decoded := self.image.at(pc)):
                return False
            may_end = flow_of(decoded) == "call" or decoded.instruction.effects.system
            pending += self.image.successors(pc) if not may_end else []
            pending += [callee] if (callee := self.image.callee(pc)) is not None else []
        return True

    def _is_in_code(self, address: int) -> bool:
        is_in_span = any(address in span for span in self._spans)
        return address in self.code or (is_in_span and not self._is_doubtful(address))

    def _stored_pointers(self) -> Iterator[int]:
        """Any four bytes that could be the address of code, unless they have run themselves."""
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

    def _resolve_jumps(self, seen: set[tuple[int, int]]) -> None:
        found, has_lost_track = self._found, False
        link_readers = set(found.link_readers)
        for pc in self.code:
            if (callee := self.image.callee(pc)) is not None:
                self.targets[pc].add(callee)
        for pc, origins in found.origins.items():
            decoded = self.code[pc]
            self.targets[pc] |= found.targets[pc]
            for origin in origins:
                is_exact = not decoded.fields.get("imm12")
                is_table = origin.kind in ("entry", "relative") and is_exact and found.table(origin)
                if origin.kind in EXACT or (is_table and origin.kind == "relative"):
                    continue
                if is_table and not decoded.writes:
                    self.table_jumps.add(pc)
                    continue
                if not decoded.writes:
                    self.returns.add(pc)
                if origin.kind == "link" and not decoded.writes:
                    continue
                if origin.kind == "stacked" and is_exact and self._is_plain_return(pc):
                    continue
                if origin.kind == "indexed" and self._is_in_code(origin.base):
                    self.targets[pc] |= self._freeze_around(origin.base)
                    continue
                self.open_jumps.add(pc)
                if origin.kind in ("indexed", "relative", "computed") or not is_exact:
                    has_lost_track = True
                    link_readers |= self._freeze_around(pc)
                    self.pointers |= self._freeze_around(pc)
        for pc in self.open_jumps | self.table_jumps:
            if flow_of(self.code[pc]) != "call":  # it may hold a copy of any entry of any table
                self.targets[pc] |= self._cases & self._extent_around(pc)
        for address in found.indexed:
            if self._is_in_code(address):
                self.pointers |= self._freeze_around(address)
        if has_lost_track:
            for address in self.pointers.union(*found.targets.values()):
                self.pointers |= self._freeze_around(address)
        for pc, decoded in self.code.items():
            if flow_of(decoded) == "call" and not link_readers.isdisjoint(self.targets[pc]):
                self.pointers |= self._freeze_around(pc)
        self._admit_seen(seen)

    def _is_plain_return(self, pc: int) -> bool:
        """Of a jump to an address from the stack, where its function might have put a label."""
        decoded = self.code[pc]
        is_return = decoded.reads == RA_BIT and not decoded.writes
        return is_return and self._found.pushed.isdisjoint(self._extent_around(pc))

    def _admit_seen(self, seen: set[tuple[int, int]]) -> None:
        """Where the run did what the analysis had not foreseen, trust none of the code nearby."""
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
        extent = self._extent_around(address)
        self._frozen |= extent
        return extent

    def _extent_around(self, address: int) -> set[int]:
        return self._extents[self._extent_of(address)]

    def _extent_of(self, address: int) -> int:
        """Functions are told apart by direct calls, so that symbols are not needed."""
        return bisect_right(self._callees, address)

    @cached_property
    def _extents(self) -> defaultdict[int, set[int]]:
        extents = defaultdict(set)
        for pc in self.code:
            extents[self._extent_of(pc)].add(pc)
        return extents

    @cached_property
    def _callees(self) -> list[int]:
        called = {self.image.callee(pc) for pc, d in self.code.items() if d.writes & LINKS}
        return sorted(callee for callee in called if callee is not None)

    # The verdict

    def _surely_code(self) -> set[int]:
        """What has run, and what it leads to, up to anything that the program might read."""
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
            extent = self._extent_of(pc)
            pending += (t for t in self.targets.get(pc, ()) if self._extent_of(t) == extent)
        overlapping = {p for pc in sure & self._inside for p in (pc - 2, pc) if pc - 2 in sure}
        return {pc for pc in sure - overlapping if not self._depends_on_place(pc)}

    def _depends_on_place(self, pc: int) -> bool:
        """All but `auipc`, which `absolute.py` deals with."""
        decoded = self.code[pc]
        instruction = decoded.instruction
        if self.catches_exceptions and flow_of(decoded) == "call":
            return True
        around = (self.code.get(pc + offset) for offset in (-BASE_SIZE, 0, BASE_SIZE))
        if any(d and d.instruction.mnemonic == "ebreak" for d in around) and not decoded.writes:
            return True  # semihosting knows its three instructions by their standing together
        if instruction.is_user_defined and shape_of(instruction).flow != "branch":
            return any(n.op == "pc" for root in instruction.effects.roots() for n in root.walk())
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
