"""Generates the checks round one instruction of the checking interpreter, from its effects.

`before` may stop for a `Doubt`, and changes nothing that matters if it runs again. `after` brings
the unset bits, tags and frames up to date. Whatever is rare is left to `check_helpers`.
"""

from rvhd.flow import shape_of
from rvhd.isa import VECTOR_LENGTH, Instruction, Value
from rvhd.isa.behaviour import Access, Stream
from rvhd.isa.registers import RA, SP
from rvhd.native import Field, Term
from rvhd.simulator import check_layout as at
from rvhd.simulator.check_layout import Doubt, Frame, Object, Origin, Row
from rvhd.simulator.engine import check_helpers as helpers
from rvhd.simulator.engine.check_flow import Tags, UnsetBits
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered, state_field
from rvhd.simulator.layout import Exit


class CheckCode:
    def __init__(
        self, handler: InstructionLowering, slot: str, instruction: Instruction, size: int
    ) -> None:
        f = self.f = handler.f
        self._handler, self._slot, self._size = handler, slot, size
        self._effects, self._shape = instruction.effects_at(size), shape_of(instruction)
        self._block = f.get(helpers.BLOCK)
        self._row = helpers.row_of(f, self._block, slot)
        reads = self._effects.reads
        self._numbers = {name: handler.field(name) for name in (*reads, *self._effects.writes)}
        self._values = {name: handler.read(name) for name in reads}
        self._unset: dict[str, Term] = {
            name: f.load("i32", self._cell(at.REGISTER_UNSET, name)) for name in reads
        }
        self._tags = {name: f.load("i32", self._cell(at.REGISTER_TAGS, name)) for name in reads}
        self._any_unset: Term = 0
        for mask in self._unset.values():
            self._any_unset = f.let(f"or i32 {self._any_unset}, {mask}")
        self._loaded_unset: Term = 0

    def before(self) -> None:
        f, effects = self.f, self._effects
        with f.when(f.let(f"icmp ne i32 {f.get(Row.ENTRY, self._row)}, 0")):
            self._stop_if("enter", self._handler.pc())
        if effects.reads:
            with f.when(f.let(f"icmp ne i32 {self._any_unset}, 0")):
                self._check_operands()
        if effects.access:
            self._check_access(effects.access)
        if effects.stream:
            self._check_stream(effects.stream)
        if effects.jump and self._shape.flow == "indirect":
            with f.when(f.let(f"xor i1 {self._links()}, true"), None):
                through_ra = f.let(f"zext i1 {self._any_is(effects.reads, RA)} to i32")
                target = self._lowering()(effects.jump.target)
                self._stop_if("may_return", target, through_ra)

    def after(self, lowered: Lowered) -> None:
        f, effects = self.f, self._effects
        loaded_tag: Term = 0
        if (access := effects.access) and lowered.address is not None:
            f.set(Row.LAST_ADDRESS, lowered.address, self._row)
            unset = f.at(f.wide(lowered.address), f.at(at.UNSET, self._block))
            word = f.wide(f.let(f"and i32 {lowered.address}, -4"))
            tag = f.at(word, f.at(at.TAGS, self._block))
            if access.stored is None or access.modifies:
                self._loaded_unset = f.load(f"i{8 * access.size}", unset)
                loaded_tag = f.load("i32", tag)
            if access.stored is not None:
                self._store(access, access.stored, unset, tag, word)
        if effects.stream and effects.stream.destination:
            vector = effects.stream.destination
            helpers.fill(f, self._block, self._values[vector.pointer], self._bytes(vector.width), 0)
        for name, value in effects.writes.items():
            self._write(name, value, lowered.results[name], loaded_tag)
        if lowered.target is not None:
            with f.when("true" if lowered.condition is None else lowered.condition, None):
                f.set(at.LAST_TARGET, lowered.target, self._block)
            if lowered.condition is None:
                self._follow_jump(lowered.target)

    def _check_operands(self) -> None:
        f, effects = self.f, self._effects
        unset = self._unset_bits()
        deciding = [*effects.requirements]
        if effects.access:
            deciding.append(effects.access.address)
        if effects.jump:
            deciding += [part for part in effects.jump if part is not None]
        if effects.stream:
            self._stop_if("doubt", Doubt.DEPENDS_ON_UNSET, 0, 0, 0)
        for value in deciding:
            with f.when(f.let(f"icmp ne i{value.width} {unset(value)}, 0")):
                self._stop_if("doubt", Doubt.DEPENDS_ON_UNSET, 0, 0, 0)
        if effects.access or effects.stream or effects.csr_write:
            return
        for mask in self._unset.values():
            with f.when(f.let(f"icmp eq i32 {mask}, -1"), None):
                self._stop_if("doubt", Doubt.READS_UNSET, 0, 0, 0)

    def _check_access(self, access: Access) -> None:
        f, values = self.f, self._lowering()
        address = values(access.address)
        is_store = int(access.stored is not None)
        if access.size > 1:
            with f.when(f.has_bits("i32", address, access.size - 1)):
                self._stop_if("doubt", Doubt.MISALIGNED, address, access.size, 0)
        tag = self._tag_if_named(address, Tags(values, self._tags, 0)(access.address))
        self._check_bounds(tag, address, access.size, is_store)
        if access.stored is not None and "rs2" in self._unset:
            with f.when(f.let(f"icmp eq i32 {self._unset['rs2']}, -1")):
                state = f.let(f"and i32 {self._tags['rs2']}, {Origin.CAUSE | Origin.WAS_READ}")
                with f.when(f.let(f"icmp eq i32 {state}, {Origin.CLOBBERED}")):
                    self._stop_if("doubt", Doubt.STORES_CLOBBERED, address, access.size, tag)

    def _check_bounds(self, tag: Term, address: Term, size: Term, is_store: int) -> None:
        f = self.f
        entry = helpers.object_of(f, self._block, tag)
        is_below = f.let(f"icmp ult i32 {address}, {f.get(Object.START, entry)}")
        end = f.let(f"add i64 {f.wide(address)}, {f.wide(size)}")
        is_above = f.let(f"icmp ugt i64 {end}, {f.wide(f.get(Object.END, entry))}")
        is_known = f.let(f"icmp eq i32 {f.get(Object.TAG, entry)}, {tag}")
        with f.when(f.let(f"and i1 {is_known}, {f.let(f'or i1 {is_below}, {is_above}')}")):
            self._stop_if("overrun", address, size, tag, is_store)

    def _check_stream(self, stream: Stream) -> None:
        f = self.f
        for index, vector in enumerate(stream.vectors):
            address, tag = self._values[vector.pointer], self._tags[vector.pointer]
            size = self._bytes(vector.width // vector.rows)
            is_store = index == len(stream.sources)
            with f.when(f.let(f"icmp ne i32 {size}, 0"), None):
                for _ in range(vector.rows):
                    self._check_bounds(tag, address, size, int(is_store))
                    if not is_store:
                        self._stop_if("read_vector", address, size, tag)
                    if vector.stride:
                        address = f.let(f"add i32 {address}, {self._values[vector.stride]}")

    def _bytes(self, width: int) -> str:
        """The size of a vector with elements of this width."""
        f = self.f
        bits = f.let(f"mul i64 {f.get(state_field(self._handler.isa, VECTOR_LENGTH))}, {width}")
        rounded = f.let(f"add i64 {bits}, 7")
        return f.let(f"trunc i64 {f.let(f'lshr i64 {rounded}, 3')} to i32")

    def _store(self, access: Access, stored: Value, unset: str, tag: str, word: Term) -> None:
        f, type = self.f, f"i{8 * access.size}"
        f.store(type, 0, unset)
        if access.size == 4:
            f.store("i32", Tags(self._lowering(), self._tags, 0)(stored), tag)
        else:  # the word keeps its origin while any of it is unset
            rest = f.load("i32", f.at(word, f.at(at.UNSET, self._block)))
            with f.when(f.let(f"icmp eq i32 {rest}, 0"), None):
                f.store("i32", 0, tag)
        with f.when(f.let(f"icmp ne i32 {self._any_unset}, 0")):
            mask = self._unset_bits()(stored)
            with f.when(f.let(f"icmp ne {type} {mask}, 0"), None):
                f.store(type, mask, unset)
                f.store("i32", self._origin(), tag)

    def _write(self, name: str, value: Value, result: Term, loaded_tag: Term) -> None:
        f, access = self.f, self._effects.access
        tag = Tags(self._lowering(), self._tags, loaded_tag)(value)
        if value.op == "add" and self._shape.immediate and self._effects.reads:
            kept = f.variable("i32", tag)
            with f.when(f.has_bits("i32", f.get(Row.MAY_LEAVE, self._row), tag)):
                f.store("i32", helpers.tag_if_inside(f, self._block, tag, result), kept)
            tag = self._tag_if_named(result, f.load("i32", kept))
        unset_cell = self._cell(at.REGISTER_UNSET, name)
        tag_cell = self._cell(at.REGISTER_TAGS, name)
        f.store("i32", 0, unset_cell)
        f.store("i32", tag, tag_cell)
        if access and self._loaded_unset != 0:
            with f.when(f.let(f"icmp ne i{8 * access.size} {self._loaded_unset}, 0")):
                origin = helpers.call(f, "i32", "loaded_origin", self._slot, loaded_tag)
                self._leave_unset(value, origin, unset_cell, tag_cell)
        elif self._effects.reads and not self._effects.stream:
            with f.when(f.let(f"icmp ne i32 {self._any_unset}, 0")):
                self._leave_unset(value, self._origin(), unset_cell, tag_cell)
        for table in (at.REGISTER_UNSET, at.REGISTER_TAGS):  # the write may have been to x0
            f.set(Field(table, "i32"), 0, self._block)
        with f.when(f.let(f"icmp eq i32 {self._numbers[name]}, {SP}"), None):
            helpers.call(f, "void", "move_sp", self._slot)

    def _leave_unset(self, value: Value, origin: Term, unset_cell: str, tag_cell: str) -> None:
        f, mask = self.f, self._unset_bits()(value)
        is_constant = f.has_bits("i32", f.get(Row.IS_CONSTANT, self._row), 1)
        mask = f.let(f"select i1 {is_constant}, i32 0, i32 {mask}")
        is_unset = f.let(f"icmp ne i32 {mask}, 0")
        f.store("i32", mask, unset_cell)
        f.store("i32", f.let(f"select i1 {is_unset}, i32 {origin}, i32 0"), tag_cell)

    def _origin(self) -> str:
        """The origin of the first operand with unset bits, once this instruction has read it."""
        f = self.f
        tag: Term = 0
        number: Term = 0
        for name, mask in reversed(self._unset.items()):
            is_unset = f.let(f"icmp ne i32 {mask}, 0")
            tag = f.let(f"select i1 {is_unset}, i32 {self._tags[name]}, i32 {tag}")
            number = f.let(f"select i1 {is_unset}, i32 {self._numbers[name]}, i32 {number}")
        return helpers.call(f, "i32", "read_origin", self._slot, tag, number)

    def _follow_jump(self, target: Term) -> None:
        f, links = self.f, self._links()
        with f.when(links, None):
            following = f.let(f"add i32 {self._handler.pc()}, {self._size}")
            helpers.call(f, "void", "call", self._slot, following, target)
        if self._shape.flow == "indirect":
            expected = f.get(Frame.RETURN_ADDRESS, helpers.top_frame(f, self._block))
            returns = f.let(f"icmp eq i32 {expected}, {target}")
            with f.when(f.let(f"select i1 {links}, i1 false, i1 {returns}"), None):
                helpers.call(f, "void", "pop", self._slot)

    def _links(self) -> str:
        """Only ra makes a call. Routines that link in t0 follow conventions of their own."""
        return self._any_is(list(self._effects.writes), RA)

    def _any_is(self, operands: list[str], register: int) -> str:
        found = "false"
        for name in operands:
            is_it = self.f.let(f"icmp eq i32 {self._numbers[name]}, {register}")
            found = self.f.let(f"or i1 {found}, {is_it}")
        return found

    def _tag_if_named(self, value: Term, tag: Term) -> str:
        f = self.f
        is_named = f.let(f"icmp eq i32 {value}, {f.get(Row.NAMED_ADDRESS, self._row)}")
        return f.let(f"select i1 {is_named}, i32 {f.get(Row.NAMED_TAG, self._row)}, i32 {tag}")

    def _stop_if(self, helper: str, *arguments: Term) -> None:
        """Call a helper, and stop for Python if it has left a doubt."""
        with self.f.when(helpers.call(self.f, "i1", helper, self._slot, *arguments)):
            self._handler.stop(Exit.DOUBT)

    def _cell(self, table: int, name: str) -> str:
        offset = self.f.let(f"shl i64 {self.f.wide(self._numbers[name])}, 2")
        return self.f.at(offset, self.f.at(table, self._block))

    def _lowering(self) -> Expressions:
        """A new one each time, since what it has lowered in one IR block is lost in another."""

        def value_before(value: Value) -> Term:
            if value.op == "register":
                return self._values[value.detail]
            return self._handler.input(value)

        return Expressions(self.f, value_before)

    def _unset_bits(self) -> UnsetBits:
        def of_input(value: Value) -> Term:
            if value.op == "register":
                return self._unset[value.detail]
            return self._loaded_unset if value.op == "loaded" else 0

        return UnsetBits(self._lowering(), of_input)
