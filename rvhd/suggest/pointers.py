"""Follows addresses through registers, to find which code a program points to and jumps to.

Each register holds a set of `Origin`s: where its value may have come from, on any path. That is
enough to tell a return from a jump table, a function pointer or a jump to a computed address.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Literal, NamedTuple

from rvhd.flow import RA_BIT, Code, flow_of, registers_in, shape_of
from rvhd.isa import Decoded
from rvhd.isa.csrs import CSRS
from rvhd.isa.registers import A0, A1, SP
from rvhd.isa.words import WORD
from rvhd.program import Program

#: How far a 12-bit offset reaches.
OFFSET_REACH = 2048

Kind = Literal[
    "number",
    "upper",
    "address",
    "indexed",
    "entry",
    "relative",
    "link",
    "stacked",
    "copied",
    "computed",
]
#: The kinds whose value is `base` itself.
EXACT = ("number", "upper", "address")


class Origin(NamedTuple):
    """What `base` means depends on the kind.

    | Kind | The value is |
    |---|---|
    | `number` | `base`, from `lui` or `li`: perhaps an address, or the upper part of one |
    | `upper`, `address` | `base`, from `auipc` alone; from both halves |
    | `indexed` | `base` and something more |
    | `entry` | loaded from the table at `base` |
    | `relative` | such an entry, added to `base` |
    | `link` | the return address of the function at `base` |
    | `stacked`, `copied` | loaded from the stack; from elsewhere, or passed in |
    | `computed` | anything else |
    """

    kind: Kind
    base: int = 0


Origins = frozenset[Origin]
_State = tuple[Origins, ...]
_COPIED = frozenset([Origin("copied")])
_COMPUTED = frozenset([Origin("computed")])
_STACKED = frozenset([Origin("stacked")])
_AT_ENTRY: _State = (frozenset([Origin("number")]), *[_COPIED] * 31)


class Pointers:
    """`code` has everything that may be an instruction, and `spans` the ranges that hold code."""

    def __init__(
        self, program: Program, image: Code, code: Mapping[int, Decoded], spans: list[range]
    ) -> None:
        self._program = program
        self._image = image
        self._code = code
        self._spans = spans
        #: The numbers that instructions build, and that may be addresses.
        self.constants: set[int] = set()
        #: Those of them that are built from an upper and a lower half.
        self.addresses: set[int] = set()
        #: The addresses that something is added to.
        self.indexed: set[int] = set()
        #: The addresses that are loaded from or stored to.
        self.accessed: set[int] = set()
        #: The functions that do more with their return address than keep it and return to it.
        self.link_readers: set[int] = set()
        #: For each jump through a register: that register's origins, and the targets they give.
        self.origins: dict[int, Origins] = {}
        self.targets: defaultdict[int, set[int]] = defaultdict(set)
        #: The addresses that are written to `mtvec`.
        self.handlers: set[int] = set()
        #: The members of `addresses` that are stored on the stack.
        self.pushed: set[int] = set()
        self._escaped_uppers: set[int] = set()
        self._unpaired_lowers: set[int] = set()
        self._states: dict[int, _State] = {}
        self._tables: dict[Origin, list[int]] = {}
        self._pending: list[int] = []

        for pc, decoded in code.items():
            if flow_of(decoded) == "call" and (callee := image.target(pc)) is not None:
                link = frozenset([Origin("link", callee)])
                self._merge_into(callee, _assigned(_AT_ENTRY, decoded.writes, link))
        self._propagate()
        for pc in code:
            if pc not in self._states:
                self._merge_into(pc, _assigned(_AT_ENTRY, RA_BIT, frozenset([Origin("link", pc)])))
                self._propagate()
        for upper, lower in product(self._escaped_uppers, self._unpaired_lowers):
            self.constants.add((upper + lower) & WORD)

    def table(self, origin: Origin) -> list[int]:
        """The code that a jump table leads to, up to the first word that leads elsewhere.

        That is all of a relative table. An absolute one may go on, as an array of records does.
        """
        if origin not in self._tables:
            self._tables[origin] = list(self._read_table(origin))
        return self._tables[origin]

    def _read_table(self, origin: Origin) -> Iterator[int]:
        program, start = self._program, origin.base
        is_writable = any(
            s.kind in ("data", "zero") and 0 <= start - s.address < s.size for s in program.sections
        )
        if is_writable and origin.kind == "entry":
            return
        for address, data, *_ in program.segments:
            if start < address:
                continue
            for offset in range(start - address, len(data) - 3, 4):
                word = int.from_bytes(data[offset : offset + 4], "little")
                target = (word + start) & WORD if origin.kind == "relative" else word
                if target in self._code and any(target in span for span in self._spans):
                    yield target
                elif word:
                    return

    def _merge_into(self, pc: int, state: _State) -> None:
        old = self._states.get(pc)
        if old is not None:
            state = tuple(a if a is b or b <= a else a | b for a, b in zip(old, state, strict=True))
        if pc in self._code and state != old:
            self._states[pc] = state
            heapq.heappush(self._pending, pc)

    def _propagate(self) -> None:
        while self._pending:
            pc = heapq.heappop(self._pending)
            if self._pending and self._pending[0] == pc:
                continue
            decoded, state = self._code[pc], self._states[pc]
            successors = self._image.successors(pc)
            if shape_of(decoded.instruction).flow in ("indirect", "special"):
                successors += self._jump(pc, decoded, state)
            if flow_of(decoded) == "call":
                state = _assigned(state, decoded.writes | 1 << A0 | 1 << A1, _COPIED)
            else:
                state = _assigned(state, decoded.writes, self._result(pc, decoded, state))
            for successor in successors:
                self._merge_into(successor, state)

    def _jump(self, pc: int, decoded: Decoded, state: _State) -> list[int]:
        """Record a jump through a register, and return its known targets unless it is a call."""
        if decoded.instruction.effects.jump is None:
            return []
        is_plain = decoded.instruction.mnemonic == "jalr"
        origins = self.origins[pc] = state[decoded.fields["rs1"]] if is_plain else _COMPUTED
        offset = decoded.fields.get("imm12", 0)
        for origin in origins:
            if origin.kind in EXACT:
                self.targets[pc].add((origin.base + offset) & WORD & ~1)
            elif origin.kind in ("entry", "relative"):
                self.targets[pc].update(self.table(origin))
            elif origin.kind == "link" and offset:
                self.link_readers.add(origin.base)
        if flow_of(decoded) == "indirect" and not self.targets[pc]:
            for held in state[1:]:
                self._note_escape(held)
        return [] if flow_of(decoded) == "call" else sorted(self.targets[pc])

    def _result(self, pc: int, decoded: Decoded, state: _State) -> Origins:
        """The origins of the value that an instruction writes."""
        fields, mnemonic = decoded.fields, decoded.instruction.mnemonic
        if mnemonic == "lui":
            return self._constant("number", fields["imm20"] << 12)
        if mnemonic == "auipc":
            return self._constant("upper", pc + (fields["imm20"] << 12))
        if mnemonic in ("jal", "jalr") and decoded.writes:
            return self._constant("address", pc + decoded.size)
        if mnemonic == "addi":
            return self._offset(fields["rs1"], state[fields["rs1"]], fields["imm12"])
        if mnemonic == "add" and not (fields["rs1"] and fields["rs2"]):
            register = fields["rs1"] | fields["rs2"]
            return self._offset(register, state[register], 0)
        if operands := shape_of(decoded.instruction).address:
            base, offset = (fields[name] for name in operands)
            if "rs2" in fields:
                stored = state[fields["rs2"]]
                self._note_escape(stored)
                if base == SP:
                    self.pushed.update(value for kind, value in stored if kind == "address")
            return _STACKED if base == SP else self._access(state[base], offset)
        if fields.get("csr") == CSRS["mtvec"].number and "rs1" in fields:
            self.handlers.update(base for kind, base in state[fields["rs1"]] if kind == "address")
        if decoded.instruction.cost in ("branch", "csr") or not decoded.writes:
            return _COPIED
        return self._arithmetic(mnemonic, [state[n] for n in registers_in(decoded.reads)])

    def _constant(self, kind: Kind, value: int) -> Origins:
        value &= WORD
        if not any(
            -OFFSET_REACH <= value - s.address < s.size + OFFSET_REACH
            for s in self._program.segments
        ):
            return _COMPUTED
        if kind != "upper":
            self.constants.add(value)
        if kind == "address":
            self.addresses.add(value)
        return frozenset([Origin(kind, value)])

    def _offset(self, register: int, origins: Origins, amount: int) -> Origins:
        if register == 0:
            return self._constant("number", amount)
        results: set[Origin] = set()
        for origin in origins:
            if _is_upper_half(origin):
                results |= self._constant("address", origin.base + amount)
                if amount == 0:  # it may be a mere copy, to be completed later
                    results.add(origin)
            elif amount == 0:
                results.add(origin)
            else:
                results |= self._arithmetic("add", [frozenset([origin])])
            if origin.kind in ("stacked", "copied") and register != SP:
                self._unpaired_lowers.add(amount)
        return frozenset(results)

    def _access(self, origins: Origins, offset: int) -> Origins:
        results = set()
        for kind, base in origins:
            address = (base + offset) & WORD
            if kind in EXACT:
                self.accessed.add(address)
            elif kind == "link":
                self.link_readers.add(base)
            results.add(Origin("entry", address) if kind == "indexed" else Origin("copied"))
        return frozenset(results)

    def _arithmetic(self, mnemonic: str, operands: list[Origins]) -> Origins:
        origins = {origin for operand in operands for origin in operand}
        self.link_readers.update(base for kind, base in origins if kind == "link")
        self.indexed.update(base for kind, base in origins if kind in ("upper", "address"))
        if not mnemonic.endswith(("add", "sub", "or")):
            return _COMPUTED
        # The operand that is surely an address is the base. The other is an index, or an entry.
        for operand in operands:
            if all(kind in (*EXACT, "indexed") for kind, _ in operand):
                return frozenset(
                    Origin("relative" if Origin("entry", base) in origins else "indexed", base)
                    for _, base in operand
                )
        return _COMPUTED

    def _note_escape(self, origins: Origins) -> None:
        """An upper half of an address can no longer be tracked, so any lower may complete it."""
        for origin in filter(_is_upper_half, origins):
            self._escaped_uppers.add(origin.base)


def _is_upper_half(origin: Origin) -> bool:
    is_round = origin.base > 0 and origin.base % 4096 == 0
    return origin.kind == "upper" or (origin.kind == "number" and is_round)


def _assigned(state: _State, registers: int, origins: Origins) -> _State:
    changed = list(state)
    for register in registers_in(registers):
        changed[register] = origins
    return tuple(changed)
