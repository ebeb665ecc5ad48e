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
| `index` | | that element's number |
| `sum` | | the 64-bit sum of `Stream.summand` over all elements |

Two more operations look along a stream. `partner` is its argument at the element that pairs with
this one, and `is_second` says that this one is the later of the two. Their `detail` is the pair's
distance or, in a stream that has `parts`, what the length is divided by to give it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NoReturn

from rvhd.isa.encoding import Operand
from rvhd.isa.errors import DeclarationError
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.values import Value, as_value

SystemAction = Literal["ecall", "ebreak", "mret", "fence.i"]

#: Vectors start on a multiple of this many bytes, a whole beat of the widest unit.
VECTOR_ALIGNMENT = 128
#: The widths that the hypervector unit can have, in bits.
UNIT_WIDTHS = (32, 64, 128, 256, 512, 1024)
ELEMENT_WIDTHS = (1, 2, 4, 8, 16, 32)
#: What `Hart.partner` allows. The unit holds elements in registers until their partners come.
PARTNER_DISTANCES = (1, 2, 4, 8, 16, 32, 64)
PART_COUNTS = (2, 4, 8)
#: The distance between a matrix's rows, in bytes, fits in this many bits.
STRIDE_BITS = 22


class State(NamedTuple):
    """A register private to an extension, zero at reset."""

    name: str
    width: int


#: How many elements every streaming instruction processes.
VECTOR_LENGTH = State("length", 24)
#: One more than the address that `lr.w` has reserved, or zero.
RESERVATION = State("lr_reservation", 32)


class Access(NamedTuple):
    """A scalar load, or a store of `stored`."""

    address: Value
    size: int
    stored: Value | None = None
    #: Whether it must be aligned. Only the A extension sets this field and the next two.
    is_atomic: bool = False
    #: Whether it loads the word before it stores it, which makes two accesses.
    modifies: bool = False
    #: Unless this holds, it loads the word in place of storing it.
    condition: Value | None = None

    @property
    def words(self) -> int:
        """How many memory accesses it makes if it is aligned."""
        return 2 if self.modifies else 1

    @property
    def stores_rs2(self) -> bool:
        """Whether it stores the low bytes of rs2 unchanged, as the standard stores do."""
        value = self.stored
        if value is not None and (value.op, value.detail) == ("slice", 0):
            value = value.args[0]
        return value is not None and (value.op, value.detail) == ("register", "rs2")


class Jump(NamedTuple):
    target: Value
    condition: Value | None = None


class Vector(NamedTuple):
    """Elements of `width` bits at the address in the register operand `pointer`.

    A matrix has `rows`, as many bytes apart as the register operand `stride` says. Its `width` is
    that of a column, so that its size and its lines are counted as a vector's are.
    """

    pointer: str
    width: int
    rotated: bool = False
    rows: int = 1
    stride: str | None = None

    def size(self, length: int) -> int:
        """The number of bytes that hold `length` elements."""
        return (length * self.width + 7) // 8


@dataclass
class Stream:
    """A pass over vectors in memory: `result` goes to `destination`, `summand` is added up."""

    sources: list[Vector] = field(default_factory=list)
    destination: Vector | None = None
    result: Value | None = None
    summand: Value | None = None
    #: How many neighbouring elements a result depends on.
    group: int = 1
    #: Into how many parts the vectors are cut, if a result depends on an element of each.
    parts: int = 1
    #: Where the sum over each row of a matrix goes.
    row_sums: tuple[State, ...] = ()

    @property
    def vectors(self) -> list[Vector]:
        return [*self.sources, self.destination] if self.destination else self.sources

    @property
    def widest(self) -> int:
        """The element width that sets the pace: a beat moves `lanes / widest` elements."""
        return max(vector.width for vector in self.vectors)

    @property
    def granule(self) -> int:
        """The length must be a multiple of this: groups are whole, parts and rows aligned."""
        pieces = len(self.row_sums) or self.parts
        return pieces * 8 * VECTOR_ALIGNMENT // self.widest if pieces > 1 else self.group


@dataclass
class Effects:
    """Everything that an instruction does.

    Cost tables store a digest of its `repr`, so renaming a field here, or in a class that it holds,
    makes users' tables stale.
    """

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

    def nodes(self) -> Iterator[Value]:
        """Every node of every tree. One that several trees share comes once for each."""
        for root in self.roots():
            yield from root.walk()

    def uses(self, op: str) -> bool:
        return any(node.op == op for node in self.nodes())

    def states(self) -> Iterator[State]:
        """The private registers that it reads or writes, some more than once."""
        yield from self.state_writes
        if self.stream:
            yield from (VECTOR_LENGTH, *self.stream.row_sums)
        yield from (node.detail for node in self.nodes() if node.op == "state")


#: Inputs that exist only part of the time, and why they cannot be used at another.
_TOO_EARLY = {
    "loaded": "what is loaded, which arrives last; only registers and state can take that",
    "sum": "the sum, which is known only after the last element",
    "element": "a vector's element; pass elements to x.write_vector or x.sum",
    "index": "an element's number; pass elements to x.write_vector or x.sum",
}
#: The inputs that differ from element to element.
VARYING = ("element", "index")


def _available(value: Value, role: str, *allowed: str) -> Value:
    """Return the value, unless it depends on an input that is not yet there in this role."""
    for node in value.walk():
        if node.op in _TOO_EARLY and node.op not in allowed:
            raise DeclarationError(f"{role} cannot depend on {_TOO_EARLY[node.op]}")
    return value


def _operand(value: Value | int, width: int, role: str, *allowed: str) -> Value:
    return _available(as_value(value, width, role), role, *allowed)


def _with_width(value: Value, role: str, *allowed: str) -> Value:
    """A value whose own width says how much is moved."""
    if not isinstance(value, Value):
        raise DeclarationError(f"{role} needs a width; for a number, use constant(number, width)")
    return _available(value, role, *allowed)


def _refuse_reading_back(name: str) -> NoReturn:
    raise DeclarationError(
        f"{name} is read after it was set, but reads see the state before the instruction; "
        "keep the value in a Python variable, and set it last"
    )


class _RegisterOperand:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, hart: Hart, owner: type) -> Value:
        hart.field(self.name)
        if self.name in hart.effects.writes:
            _refuse_reading_back(f"x.{self.name}")
        if self.name not in hart.effects.reads:
            hart.effects.reads.append(self.name)
        return Value("register", 32, detail=self.name)

    def __set__(self, hart: Hart, value: Value | int) -> None:
        hart.field(self.name)
        writes = hart.effects.writes
        writes[self.name] = _operand(value, 32, self.name, "loaded", "sum")
        if len(writes) > 2:
            raise DeclarationError("an instruction writes at most two registers")


_NOT_FOR_USERS = ("csr", "effects", "gave", "rd", "rs1", "rs2", "rs3", "system", "write_csr")


class Hart:
    """What a behaviour function sees of the machine."""

    __slots__ = ("_operands", "_size", "effects")

    rd = _RegisterOperand()
    rs1 = _RegisterOperand()
    rs2 = _RegisterOperand()
    rs3 = _RegisterOperand()

    def __init__(self, operands: Sequence[Operand], size: int = BASE_SIZE) -> None:
        self._size = size
        self._operands = {operand.name: operand for operand in operands}
        self.effects = Effects()

    def __getattr__(self, name: str) -> Value:
        """An immediate by its name in the syntax, such as `x.uimm5`."""
        if name not in self._operands:
            parts = [n for n in dir(Hart) if n[0] != "_" and n not in _NOT_FOR_USERS]
            raise AttributeError(
                f"x has no '{name}'; it has {', '.join([*self._operands, *parts])}"
            )
        return self.field(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in ("rd", "rs1", "rs2", "rs3", *self.__slots__):
            raise DeclarationError(
                f"x.{name} cannot be set; set a register, as in x.rd = ..., or a state, as in "
                "x[state] = ..., or call x.jump(target)"
            )
        super().__setattr__(name, value)

    def gave(self, leaf: Value) -> bool:
        """Whether a `register` or `field` input is one of this instruction's."""
        return leaf.detail in (self.effects.reads if leaf.op == "register" else self._operands)

    @property
    def pc(self) -> Value:
        return Value("pc", 32)

    @property
    def next_pc(self) -> Value:
        """The address of the instruction after this one."""
        return self.pc + self._size

    @property
    def imm(self) -> Value:
        """The immediate operand, extended to 32 bits; for a target, its distance from pc."""
        names = [o.name for o in self._operands.values() if o.kind in ("immediate", "target")]
        if not names:
            raise DeclarationError("x.imm needs an immediate in the syntax, such as imm12 or uimm5")
        if len(names) > 1:
            raise DeclarationError(f"say which immediate: x.{' or x.'.join(names)}")
        return self.field(names[0])

    def field(self, name: str) -> Value:
        """The number encoded in an operand: an immediate's value, or a register's index."""
        if name not in self._operands:
            raise DeclarationError(f"{name} is not an operand in this instruction's syntax")
        return Value("field", 32, detail=name)

    def __getitem__(self, state: State) -> Value:
        if self._state(state) in self.effects.state_writes:
            _refuse_reading_back(f"the state '{state.name}'")
        return Value("state", state.width, detail=state)

    def __setitem__(self, state: State, value: Value | int) -> None:
        width = self._state(state).width
        self.effects.state_writes[state] = _operand(value, width, state.name, "loaded", "sum")

    def require(self, condition: Value) -> None:
        """Trap as an illegal instruction unless the condition holds."""
        self.effects.requirements.append(_operand(condition, 1, "a requirement"))

    def load(self, address: Value, width: int) -> Value:
        self._access(address, width, None)
        return Value("loaded", width)

    def store(self, address: Value, value: Value) -> None:
        self._access(address, _with_width(value, "what is stored", "loaded").width, value)

    def jump(self, target: Value, when: Value | None = None) -> None:
        if self.effects.jump:
            raise DeclarationError("an instruction jumps once; choose the target with select")
        condition = None if when is None else _operand(when, 1, "a jump's condition")
        self.effects.jump = Jump(_operand(target, 32, "a jump's target"), condition)

    @property
    def csr(self) -> Value:
        self.field("csr")
        return Value("csr", 32)

    def write_csr(self, value: Value, when: Value | int = 1) -> None:
        self.field("csr")
        self.effects.csr_write = (as_value(value, 32, "a CSR"), as_value(when, 1, "a condition"))

    def system(self, action: SystemAction) -> None:
        """Hand over to the execution environment."""
        self.effects.system = action

    def vector(self, pointer: Value, width: int, rotated: bool = False) -> Value:
        """Element i of the vector at `pointer`; rotated, element i - 1, and the last for i = 0."""
        return self._element(self._vector(pointer, width, rotated), width)

    def matrix(self, pointer: Value, width: int, rows: int, stride: Value) -> Value:
        """Element i of each row, for `sum_rows`. The rows start `stride` bytes apart."""
        vector = self._vector(pointer, width)
        if type(rows) is not int or rows not in PART_COUNTS or rows * width not in ELEMENT_WIDTHS:
            raise DeclarationError("a matrix has 2, 4 or 8 rows, and at most 32 bits in a column")
        if not isinstance(stride, Value) or stride.op != "register":
            raise DeclarationError("a stride must be a register operand, such as x.rs3")
        length = self[VECTOR_LENGTH].zext(32)
        spare_bits = (length * width) & (8 * VECTOR_ALIGNMENT - 1)
        is_aligned = (spare_bits | (stride & (VECTOR_ALIGNMENT - 1))) == 0
        is_apart = (length * width <= stride << 3) & (stride[STRIDE_BITS:] == 0)
        self.require((length == 0) | (is_aligned & is_apart))
        matrix = vector._replace(width=rows * width, rows=rows, stride=stride.detail)
        return self._element(matrix, width)

    @property
    def index(self) -> Value:
        """The number i of the current element."""
        return Value("index", 32)

    def write_vector(self, pointer: Value, element: Value) -> None:
        """Set element i of the vector at `pointer`, for every i."""
        stream = self._stream()
        if stream.destination:
            raise DeclarationError("the unit has one write port: write at most one vector")
        self._check_elementwise(element, "an element")
        stream.destination = self._vector(pointer, element.width)
        stream.result = element

    def sum(self, element: Value) -> Value:
        """The 64-bit sum over all i; signed if the element is."""
        stream = self._stream()
        if stream.summand is not None:
            raise DeclarationError("the unit has one accumulator: call x.sum once")
        self._check_elementwise(element, "what is summed")
        stream.summand = element
        return Value("sum", 64, is_signed=element.is_signed)

    def sum_rows(self, element: Value, states: Sequence[State]) -> None:
        """As `sum`, for each row of a matrix. Each sum is cut to the width of its state."""
        self.sum(element)
        self._stream().row_sums = tuple(map(self._state, states))

    def partner(
        self, element: Value, *, apart: int | None = None, parts: int | None = None
    ) -> tuple[Value, Value]:
        """The same value at the other element of a pair, and whether this one is the second.

        Element i pairs with i xor `apart`. Or the vectors are cut into equal `parts`, and the first
        pairs with the second, the third with the fourth, and so on.
        """
        stream = self._stream()
        if not any(
            node.op in VARYING for node in _with_width(element, "a partner", *VARYING).walk()
        ):
            raise DeclarationError("x.partner takes a value that is made from a vector's element")
        if parts is None and type(apart) is int and apart in PARTNER_DISTANCES:
            stream.group = max(stream.group, 2 * apart)
        elif apart is None and type(parts) is int and parts in PART_COUNTS:
            stream.parts = max(stream.parts, parts)
        else:
            raise DeclarationError(
                "x.partner takes either apart=1, 2, 4, 8, 16, 32 or 64, or parts=2, 4 or 8"
            )
        self.require((self[VECTOR_LENGTH] & (stream.granule - 1)) == 0)
        return (
            Value("partner", element.width, (element,), apart or parts, element.is_signed),
            Value("is_second", 1, (element,), apart or parts),
        )

    def _state(self, state: State) -> State:
        if not isinstance(state, State):
            raise DeclarationError(
                'x[...] takes a private register, made by total = mine.state("total", 32)'
            )
        return state

    def _check_elementwise(self, element: Value, role: str) -> None:
        widest = max(node.width for node in _with_width(element, role, *VARYING).walk())
        if widest > 64:
            raise DeclarationError(f"{role} is worked out in at most 64 bits, not {widest}")

    def _access(self, address: Value, width: int, stored: Value | None) -> None:
        if type(width) is not int or width not in (8, 16, 32):
            raise DeclarationError(f"a load or store moves 8, 16 or 32 bits, not {width}")
        if self.effects.access:
            raise DeclarationError("the core has one data port: make at most one load or store")
        self.effects.access = Access(_operand(address, 32, "an address"), width // 8, stored)

    def _element(self, source: Vector, width: int) -> Value:
        sources = self._stream().sources
        if source not in sources:
            sources.append(source)
        if len(sources) > 2:
            raise DeclarationError("the unit has two read ports: read at most two vectors")
        return Value("element", width, detail=sources.index(source))

    def _stream(self) -> Stream:
        self.effects.stream = self.effects.stream or Stream()
        return self.effects.stream

    def _vector(self, pointer: Value, width: int, rotated: bool = False) -> Vector:
        if not isinstance(pointer, Value) or pointer.op != "register":
            raise DeclarationError("a vector's address must be a register operand, such as x.rs1")
        if type(width) is not int or width not in ELEMENT_WIDTHS:
            raise DeclarationError(f"elements have 1, 2, 4, 8, 16 or 32 bits, not {width}")
        return Vector(pointer.detail, width, bool(rotated))
