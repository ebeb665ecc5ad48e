"""Turns a behaviour function into a record of its effects.

The function runs once, on a `Hart` whose registers and memory are symbolic. Every read sees the
state before the instruction, and the writes land together after it; an instruction that traps
changes nothing. The inputs of the resulting expression trees are:

| `op` | `detail` | Value |
|---|---|---|
| `register` | operand name | the register's contents |
| `field` | operand name | the operand's own number, extended to 32 bits |
| `pc` | | the instruction's address |
| `state` | a `State` | an extension's private register |
| `loaded` | | what `Effects.access` read |
| `csr` | | the CSR that the `csr` operand names |
| `element` | index into `Stream.sources` | one element of a vector in memory |
| `sum` | | the 64-bit sum of `Stream.summand` over all elements |
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rvhd.isa.encoding import Operand
from rvhd.isa.errors import DeclarationError
from rvhd.isa.values import Value, as_value

SystemAction = Literal["ecall", "ebreak", "mret", "fence.i"]

#: Vectors start on a multiple of this many bytes, a whole beat of the widest unit.
VECTOR_ALIGNMENT = 128
LANE_WIDTHS = (32, 64, 128, 256, 512, 1024)
ELEMENT_WIDTHS = (1, 2, 4, 8, 16, 32)


class State(NamedTuple):
    """A register private to an extension, zero at reset."""

    name: str
    width: int


#: How many elements every streaming instruction processes.
VECTOR_LENGTH = State("length", 24)


class Access(NamedTuple):
    """A scalar load, or a store of `stored`."""

    address: Value
    size: int
    stored: Value | None = None


class Jump(NamedTuple):
    target: Value
    condition: Value | None = None


class Vector(NamedTuple):
    """Elements of `width` bits at the address in the register operand `pointer`."""

    pointer: str
    width: int
    rotated: bool = False


@dataclass
class Stream:
    """A pass over vectors in memory: `result` goes to `destination`, `summand` is added up."""

    sources: list[Vector] = field(default_factory=list)
    destination: Vector | None = None
    result: Value | None = None
    summand: Value | None = None

    @property
    def vectors(self) -> list[Vector]:
        return [*self.sources, self.destination] if self.destination else self.sources

    @property
    def widest(self) -> int:
        """The element width that sets the pace: a beat moves `lanes / widest` elements."""
        return max(vector.width for vector in self.vectors)


@dataclass
class Effects:
    """All that an instruction does."""

    #: Register operands whose contents it needs.
    reads: list[str] = field(default_factory=list)
    writes: dict[str, Value] = field(default_factory=dict)
    state_writes: dict[State, Value] = field(default_factory=dict)
    #: Conditions without which it is an illegal instruction.
    requirements: list[Value] = field(default_factory=list)
    access: Access | None = None
    jump: Jump | None = None
    #: The new value of the CSR, and whether it is written at all.
    csr_write: tuple[Value, Value] | None = None
    system: SystemAction | None = None
    stream: Stream | None = None

    def roots(self) -> Iterator[Value]:
        """The top of every expression tree."""
        yield from self.writes.values()
        yield from self.state_writes.values()
        yield from self.requirements
        stream = (self.stream.result, self.stream.summand) if self.stream else None
        for group in (self.access, self.jump, self.csr_write, stream):
            yield from (part for part in group or () if isinstance(part, Value))


class _RegisterOperand:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, hart: Hart, owner: type) -> Value:
        hart.field(self.name)
        if self.name not in hart.effects.reads:
            hart.effects.reads.append(self.name)
        return Value("register", 32, detail=self.name)

    def __set__(self, hart: Hart, value: Value | int) -> None:
        hart.field(self.name)
        hart.effects.writes[self.name] = as_value(value, 32, self.name)


class Hart:
    """What a behaviour function sees of the machine."""

    __slots__ = ("_operands", "effects")

    rd = _RegisterOperand()
    rs1 = _RegisterOperand()
    rs2 = _RegisterOperand()
    rs3 = _RegisterOperand()

    def __init__(self, operands: Sequence[Operand]) -> None:
        self._operands = {operand.name: operand for operand in operands}
        self.effects = Effects()

    @property
    def pc(self) -> Value:
        return Value("pc", 32)

    @property
    def imm(self) -> Value:
        """The immediate operand, extended to 32 bits; for a target, its distance from pc."""
        names = [o.name for o in self._operands.values() if o.kind in ("immediate", "target")]
        if len(names) != 1:
            raise DeclarationError(f"imm needs one immediate in the syntax, not {len(names)}")
        return self.field(names[0])

    def field(self, name: str) -> Value:
        """The number encoded in an operand: an immediate's value, or a register's index."""
        if name not in self._operands:
            raise DeclarationError(f"{name} is not an operand in this instruction's syntax")
        return Value("field", 32, detail=name)

    def __getitem__(self, state: State) -> Value:
        return Value("state", state.width, detail=state)

    def __setitem__(self, state: State, value: Value | int) -> None:
        self.effects.state_writes[state] = as_value(value, state.width, state.name)

    def require(self, condition: Value) -> None:
        """Trap as an illegal instruction unless the condition holds."""
        self.effects.requirements.append(as_value(condition, 1, "a condition"))

    def load(self, address: Value, width: int) -> Value:
        self._access(address, width, None)
        return Value("loaded", width)

    def store(self, address: Value, value: Value) -> None:
        self._access(address, value.width, value)

    def jump(self, target: Value, when: Value | None = None) -> None:
        condition = None if when is None else as_value(when, 1, "a condition")
        self.effects.jump = Jump(as_value(target, 32, "a jump target"), condition)

    @property
    def csr(self) -> Value:
        self.field("csr")
        return Value("csr", 32)

    def write_csr(self, value: Value, when: Value | int = 1) -> None:
        self.effects.csr_write = (as_value(value, 32, "a CSR"), as_value(when, 1, "a condition"))

    def system(self, action: SystemAction) -> None:
        """Hand over to the execution environment."""
        self.effects.system = action

    def vector(self, pointer: Value, width: int, rotated: bool = False) -> Value:
        """Element i of the vector at `pointer`; rotated, element i - 1, and the last for i = 0."""
        sources = self._stream().sources
        sources.append(self._vector(pointer, width, rotated))
        if len(sources) > 2:
            raise DeclarationError("the unit has two read ports: read at most two vectors")
        return Value("element", width, detail=len(sources) - 1)

    def write_vector(self, pointer: Value, element: Value) -> None:
        """Set element i of the vector at `pointer`, for every i."""
        stream = self._stream()
        if stream.destination:
            raise DeclarationError("the unit has one write port: write at most one vector")
        stream.destination, stream.result = self._vector(pointer, element.width), element

    def sum(self, element: Value) -> Value:
        """The 64-bit sum over all i; signed if the element is."""
        stream = self._stream()
        if stream.summand is not None or element.width > 64:
            raise DeclarationError("the unit has one 64-bit accumulator")
        stream.summand = element
        return Value("sum", 64, is_signed=element.is_signed)

    def _access(self, address: Value, width: int, stored: Value | None) -> None:
        if width not in (8, 16, 32):
            raise DeclarationError(f"a load or store moves 8, 16 or 32 bits, not {width}")
        if self.effects.access:
            raise DeclarationError("the core has one data port: make at most one load or store")
        self.effects.access = Access(as_value(address, 32, "an address"), width // 8, stored)

    def _stream(self) -> Stream:
        self.effects.stream = self.effects.stream or Stream()
        return self.effects.stream

    def _vector(self, pointer: Value, width: int, rotated: bool = False) -> Vector:
        if pointer.op != "register":
            raise DeclarationError("a vector's address must be a register operand, such as x.rs1")
        if width not in ELEMENT_WIDTHS:
            raise DeclarationError(f"elements have 1, 2, 4, 8, 16 or 32 bits, not {width}")
        return Vector(pointer.detail, width, rotated)
