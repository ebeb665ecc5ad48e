"""The logic of each operation, and operators that several instructions take turns at."""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from amaranth.hdl import Array, Const, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.generated.bits import Bits, Net, number_of, selected, value_of
from rvhd.rtl_model.modules.logic import any_of, gate, total, wire


def _signed(operation: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: operation(a.as_signed(), b.as_signed())


def _shift_left(a: Value, amount: Value) -> Value:
    bits = len(a).bit_length()  # Amaranth widens the result for every bit of the amount
    return Mux(amount[bits:].any(), 0, a << amount[:bits])


def _signed_quotient(a: Value, b: Value) -> Value:
    magnitude = abs(a) // abs(b)
    return Mux(b == 0, -1, Mux(a[-1] ^ b[-1], -magnitude, magnitude))


def _signed_remainder(a: Value, b: Value) -> Value:
    magnitude = abs(a) % abs(b)
    return Mux(b == 0, a, Mux(a[-1], -magnitude, magnitude))


def _funnel(bits: Value, amount: Value) -> Value:
    for step in reversed(range(len(amount))):
        bits = Mux(amount[step], bits[1 << step :], bits[: -(1 << step)])
    return bits


_ORDERED: dict[str, Callable[[Value, Value], Value]] = {
    "min": lambda a, b: Mux(a < b, a, b),
    "max": lambda a, b: Mux(a < b, b, a),
    "lt": operator.lt,
    "le": operator.le,
}
#: Operands come unsigned; the result is cut or extended to the width that is wanted.
_OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", "eq", "ne")},
    **{f"u{name}": operation for name, operation in _ORDERED.items()},
    **{f"s{name}": _signed(operation) for name, operation in _ORDERED.items()},
    "and": operator.and_,
    "or": operator.or_,
    "shl": _shift_left,
    "lshr": operator.rshift,
    "ashr": lambda a, amount: a.as_signed() >> amount,
    "udiv": lambda a, b: Mux(b == 0, -1, a // b),
    "urem": lambda a, b: Mux(b == 0, a, a % b),
    "sdiv": _signed(_signed_quotient),
    "srem": _signed(_signed_remainder),
    "popcount": lambda a: total(list(a)),
    "select": Mux,
    # The datapath makes these of the others.
    "not": operator.invert,
    "adder": lambda a, b, carry: a + b + carry,
    "shifter": _funnel,
    "signed_mul": _signed(operator.mul),
}


class Kind(NamedTuple):
    """An operation, and the width of its result."""

    op: str
    width: int
    #: A table's entries.
    entries: tuple[int, ...] = ()

    def logic(self, operands: Sequence[Value]) -> Value:
        if self.entries:
            return Array(Const(entry, self.width) for entry in self.entries)[operands[0]]
        return _OPERATIONS[self.op](*operands)


#: It takes two words and a carry, and gives the sum and the carry out.
ADDER = Kind("adder", 33)
#: It takes 63 bits and an amount, and gives the 32 bits that start at that position.
SHIFTER = Kind("shifter", 32)
#: The core's multiplier takes two words, whether the high half is wanted, and which are signed.
MULTIPLIER = Kind("multiplier", 64)


class Operator:
    """Shared logic. It sees the operands of the executing instruction, and otherwise zeros."""

    def __init__(self, kind: Kind, arrival: int) -> None:
        self.kind = kind
        self.output = Net(Signal(kind.width, name=f"shared_{kind.op}"), arrival)
        #: The control line of each instruction that uses it, and what that one gives it.
        self.uses: list[tuple[Value, Sequence[Bits]]] = []

    def operand(self, position: int) -> Value:
        choices = [(enable, operands[position]) for enable, operands in self.uses]
        return selected(choices)

    def place(self, m: Module) -> None:
        operands = []
        for position, bits in enumerate(self.uses[0][1]):
            is_fixed = all(others[position] == bits for _, others in self.uses)
            if is_fixed and number_of(bits) is not None:
                operands.append(value_of(bits))
            else:
                operands.append(wire(m, "operand", self.operand(position)))
        m.d.comb += self.output.value.eq(self.kind.logic(operands))


class Loan(Operator):
    """One of the core's own operators. While nothing borrows it, these methods add no logic."""

    def joined(self, *own: Value) -> Sequence[Value]:
        """The operands, given the core's, which are zero while it does not use the operator."""
        if not self.uses:
            return own
        return [value | self.operand(position) for position, value in enumerate(own)]

    def replacing(self, *own: Value) -> Sequence[Value]:
        """As `joined`, for an operator that always sees the core's operands."""
        return self.joined(*map(self.withheld, own))

    def withheld(self, value: Value) -> Value:
        """The value, or zero while the operator is lent."""
        return gate(~any_of(enable for enable, _ in self.uses), value) if self.uses else value

    def answer(self, m: Module, value: Value) -> Value:
        """Give the borrowers the operator's output. The core goes on with what is returned."""
        if not self.uses:
            return value
        m.d.comb += self.output.value.eq(value)
        return self.output.value
