"""Turns expression trees into logic, of which instructions share all that they can.

Only one instruction executes at a time. So equal expressions are built once, and adders, shifters
and other large operators are taken in turns. An operator serves only uses whose operands arrive
about as late, so sharing makes no loop, and adds only its selectors to the longest path. The core's
own operators serve those whose operands are mere wiring.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Module, Signal, Value

from rvhd import isa
from rvhd.rtl_model.modules.generated.bits import (
    ONE,
    ZERO,
    Bit,
    Bits,
    Net,
    arrival_of,
    number_of,
    resized,
    significant,
    value_of,
    wired,
)
from rvhd.rtl_model.modules.generated.operators import (
    ADDER,
    MULTIPLIER,
    SHIFTER,
    Kind,
    Loan,
    Operator,
)
from rvhd.rtl_model.modules.logic import gate

_WORD = 32
#: On no more bits than this, an adder or shifter is about as small as the selectors for sharing it.
_NARROW = 16
#: An instruction of more operations isolates its inputs, and synthesis merges its logic as a whole.
_MOST_SHARED_OPERATIONS = 16
#: Operands that arrive within this many gates of each other may meet at one operator.
_ARRIVAL_STEP = 4
#: The gates on a path through each operation. One that is not listed adds, or compares by adding.
_DEPTHS = {
    **dict.fromkeys(("and", "or", "xor", "not", "select", "isolate"), 1),
    **dict.fromkeys(("eq", "ne"), 4),
    **dict.fromkeys(("shifter", "shl", "lshr", "ashr", "lookup"), 8),
    **dict.fromkeys(("multiplier", "mul", "signed_mul"), 32),
    **dict.fromkeys(("udiv", "sdiv", "urem", "srem"), 400),
}
ADDING_DEPTH = 12
_COMPARISONS = ("ult", "slt", "ule", "sle")
_EXTREMES = ("umin", "smin", "umax", "smax")
_SHIFTS = ("shl", "lshr", "ashr")


def _depth(kind: Kind) -> int:
    return _DEPTHS.get(kind.op, ADDING_DEPTH)


def core_loans() -> dict[Kind, Loan]:
    return {kind: Loan(kind, _depth(kind)) for kind in (ADDER, SHIFTER, MULTIPLIER)}


class Step(NamedTuple):
    node: isa.Value
    op: str
    args: Sequence[isa.Value]


def steps(*roots: isa.Value, known: Iterable[int] = ()) -> Iterator[Step]:
    """Each node once, operands first. The two shifts that make a word's rotation are one step."""
    seen = set(known)
    stack = [(_step(root), False) for root in reversed(roots)]
    while stack:
        step, is_expanded = stack.pop()
        if is_expanded:
            yield step
        elif id(step.node) not in seen:
            seen.add(id(step.node))
            stack.append((step, True))
            stack.extend((_step(arg), False) for arg in reversed(step.args))


def _step(node: isa.Value) -> Step:
    match node.op, node.width, node.args:
        case "or", 32, (first, second) if {first.op, second.op} == {"shl", "lshr"}:
            (bits, turn), (same_bits, rest) = first.args, second.args
            is_turn = turn.op == "and" and _is_number(turn.args[1], _WORD - 1)
            is_rest = rest.op == "sub" and _is_number(rest.args[0], _WORD) and rest.args[1] is turn
            if bits is same_bits and is_turn and is_rest:
                return Step(
                    node, "rotate_left" if first.op == "shl" else "rotate_right", first.args
                )
    return Step(node, node.op, node.args)


def _is_number(node: isa.Value, number: int) -> bool:
    return node.op == "const" and node.detail == number


def is_large(instruction: isa.Instruction) -> bool:
    """Whether it would lose more by sharing than it gains."""
    operations = [
        op
        for _, op, args in steps(*instruction.effects.roots())
        if args
        and op not in ("slice", "view", "zext", "sext")
        and not (op in _SHIFTS and args[1].op == "const")
    ]
    return len(operations) > _MOST_SHARED_OPERATIONS or operations.count("mul") > 1


class Datapath:
    """The logic of one pipeline stage."""

    def __init__(self, loans: Mapping[Kind, Loan] | None = None) -> None:
        self.loans = loans or {}
        #: Sums that the core works out in any case, by their two terms.
        self.known_sums: dict[frozenset[Bits], Bits] = {}
        self._nets: dict[tuple[Kind, Sequence[Bits]], Net] = {}
        self._operators: dict[tuple[object, ...], Operator] = {}
        self._homes: dict[Net | Operator, set[str]] = {}

    def gates(self, kind: Kind, args: Sequence[Bits], home: str) -> Bits:
        key = kind, tuple(args)
        if key not in self._nets:
            signal = Signal(kind.width, name=f"{kind.op}_node")
            self._nets[key] = Net(signal, arrival_of(*args) + _depth(kind))
        self._homes.setdefault(self._nets[key], set()).add(home)
        return self._nets[key].bits

    def operator(
        self, kind: Kind, args: Sequence[Bits], arrival: int, home: str, taken: Counter[object]
    ) -> Operator:
        """An operator of this kind that the instruction has not `taken` yet."""
        step = -(-arrival // _ARRIVAL_STEP)
        group = kind, step, *map(len, args)
        taken[group] += 1
        if kind in self.loans and not step and taken[group] == 1:
            return self.loans[kind]
        key = *group, taken[group]
        if key not in self._operators:
            self._operators[key] = Operator(kind, step * _ARRIVAL_STEP + _depth(kind))
        self._homes.setdefault(self._operators[key], set()).add(home)
        return self._operators[key]

    def place(self, module_for: Callable[[str | None], Module]) -> None:
        """Put each part in the module of its one user, or else in that for None."""

        def module(part: Net | Operator) -> Module:
            first, *others = self._homes[part]
            return module_for(None if others else first)

        for (kind, args), net in self._nets.items():
            operands = [value_of(bits) for bits in args]
            value = gate(*operands) if kind.op == "isolate" else kind.logic(operands)
            module(net).d.comb += net.value.eq(value)
        for shared in self._operators.values():
            shared.place(module(shared))


class Lowering:
    """One instruction's part of a datapath. `home` names the module for what only it uses."""

    def __init__(self, datapath: Datapath, home: str, enable: Value, shares: bool) -> None:
        self._datapath = datapath
        self._home = home
        self.enable = enable
        self._shares = shares
        self._enabling = Net(enable).bits
        self._taken: Counter[object] = Counter()
        self._results: dict[tuple[Kind, Sequence[Bits]], Bits] = {}
        self._before_isolation: dict[Bit, Bit] = {}
        #: By the `id` of each node.
        self.lowered: dict[int, Bits] = {}

    def lower(self, root: isa.Value, inputs: Callable[[isa.Value], Bits]) -> Bits:
        for step in steps(root, known=self.lowered):
            args = [self.lowered[id(arg)] for arg in step.args]
            bits = self.apply(step, args) if args else self.input(inputs(step.node))
            self.lowered[id(step.node)] = bits
        return self.lowered[id(root)]

    def input(self, bits: Bits) -> Bits:
        """Shared operators isolate their own operands. Other logic is isolated here."""
        if self._shares or number_of(bits) is not None:
            return bits
        gated = self._gates(Kind("isolate", len(bits)), self._enabling, bits)
        isolated = tuple(new if old.net else old for new, old in zip(gated, bits, strict=True))
        self._before_isolation.update(zip(isolated, bits, strict=True))
        return isolated

    def apply(self, step: Step, args: Sequence[Bits]) -> Bits:
        node, op, _ = step
        free = wired(op, args, node.width, node.detail)
        if all(free):
            return tuple(bit for bit in free if bit)
        kind = Kind(op, node.width, node.detail if op == "lookup" else ())
        return tuple(bit or made for bit, made in zip(free, self._logic(kind, args), strict=True))

    def _logic(self, kind: Kind, args: Sequence[Bits]) -> Bits:
        """Build an operation from gates of its own, or from the shared operator that suits it."""
        op, first, last = kind.op, args[0], args[-1]
        if op == "add" and (known := self._datapath.known_sums.get(frozenset(args))):
            return known
        if op == "mul":
            return self._product(first, last)
        if op.startswith("rotate"):
            return self._rotation(op, first, last)
        if not self._shares or _depth(kind) <= _ARRIVAL_STEP:
            return self._gates(kind, *args)
        if op not in ("add", "sub", *_COMPARISONS, *_EXTREMES, *_SHIFTS) or len(first) > _WORD:
            return self._operator(kind, *args)
        widest = len(first) if op in _SHIFTS else max(len(significant(bits)) for bits in args)
        has_constant = any(number_of(bits) is not None for bits in args)
        if widest <= _NARROW or (has_constant and op in (*_COMPARISONS, *_EXTREMES)):
            return self._gates(kind, *args)
        if op in _SHIFTS:
            return self._shift(op, first, last)
        return self._on_adder(kind, first, last)

    def _on_adder(self, kind: Kind, first: Bits, last: Bits) -> Bits:
        """A sum, a difference, a comparison, a minimum or a maximum."""
        op = kind.op
        is_signed = op in ("slt", "sle", "smin", "smax")
        a, b = resized(first, _WORD, is_signed), resized(last, _WORD, is_signed)
        if op == "add":
            return self._operator(ADDER, a, b, (ZERO,))[: kind.width]
        if op == "sub":
            return self._difference(a, b)[: kind.width]
        if op.endswith("le"):
            return self._not(self._is_less(b, a, is_signed))
        is_less = self._is_less(a, b, is_signed)
        if op in _COMPARISONS:
            return is_less
        chosen = (first, last) if op.endswith("min") else (last, first)
        return self._gates(Kind("select", kind.width), is_less, *chosen)

    def _difference(self, a: Bits, b: Bits) -> Bits:
        return self._operator(ADDER, a, self._not(b), (ONE,), arrival=arrival_of(a, b))

    def _is_less(self, a: Bits, b: Bits, is_signed: bool) -> Bits:
        borrow = self._not(self._difference(a, b)[_WORD:])
        if not is_signed:
            return borrow
        return self._gates(Kind("xor", 1), borrow, self._gates(Kind("xor", 1), a[-1:], b[-1:]))

    def _shift(self, op: str, value: Bits, amount: Bits) -> Bits:
        """Left by n is right by 31 - n, from 31 places higher."""
        width = len(value)
        is_signed = op == "ashr"
        low = resized(amount, 5)
        arrival = arrival_of(value, amount)
        if op == "shl":
            funnel = (ZERO,) * 31 + resized(value, _WORD)
            low = self._not(low)
        else:
            funnel = resized(value, 63, is_signed)
        shifted = self._operator(SHIFTER, funnel, low, arrival=arrival)[:width]
        high = amount[5:]
        if number_of(high) == 0:
            return shifted
        is_over = self._gates(Kind("ne", 1), high, (ZERO,))
        fill = (value[-1] if is_signed else ZERO,) * width
        return self._gates(Kind("select", width), is_over, fill, shifted)

    def _rotation(self, op: str, value: Bits, amount: Bits) -> Bits:
        arrival = arrival_of(value, amount)
        if op == "rotate_left":
            return self._operator(
                SHIFTER, value[1:] + value, self._not(amount[:5]), arrival=arrival
            )
        return self._operator(SHIFTER, value + value[:-1], amount[:5], arrival=arrival)

    def _product(self, a: Bits, b: Bits) -> Bits:
        width = len(a)
        factors = significant(a), significant(b)
        if any(number_of(bits) and bits.count(ONE) <= 2 for bits in (a, b)):
            return self._gates(Kind("mul", width), a, b)  # a single addition
        if min(map(len, factors)) >= _NARROW and (borrowed := self._core_product(a, b)):
            return borrowed
        kind = Kind("signed_mul", min(width, sum(map(len, factors))))
        return resized(self._operator(kind, *factors), width, is_signed=True)

    def _core_product(self, a: Bits, b: Bits) -> Bits | None:
        """The product from the core's multiplier, if that is free and the factors fit it."""
        width = len(a)
        a, b = (tuple(self._before_isolation.get(bit, bit) for bit in bits) for bits in (a, b))
        loan = self._datapath.loans.get(MULTIPLIER)
        if not loan or any(enable is self.enable for enable, _ in loan.uses) or arrival_of(a, b):
            return None
        are_signed = [len(significant(bits)) <= _WORD for bits in (a, b)]
        if not all(s or number_of(v[_WORD:]) == 0 for s, v in zip(are_signed, (a, b), strict=True)):
            return None
        useful = min(width, len(significant(a)) + len(significant(b)))
        flags = [(ONE if useful > _WORD and flag else ZERO,) for flag in (True, *are_signed)]
        loan.uses.append((self.enable, [resized(a, _WORD, True), resized(b, _WORD, True), *flags]))
        is_signed = any(are_signed) or useful <= _WORD
        return resized(self.input(loan.output.bits[:useful]), width, is_signed)

    def _not(self, bits: Bits) -> Bits:
        inverted = self._gates(Kind("not", len(bits)), bits)
        return tuple(
            new if old.net else Bit(None, 1 - old.position)
            for new, old in zip(inverted, bits, strict=True)
        )

    def _gates(self, kind: Kind, *args: Bits) -> Bits:
        return self._datapath.gates(kind, args, self._home)

    def _operator(self, kind: Kind, *args: Bits, arrival: int | None = None) -> Bits:
        """`arrival` is given where it leaves out an inverter that the core's own path has too."""
        if not self._shares:
            return self._gates(kind, *args)
        if (kind, args) not in self._results:
            arrival = arrival_of(*args) if arrival is None else arrival
            shared = self._datapath.operator(kind, args, arrival, self._home, self._taken)
            shared.uses.append((self.enable, args))
            self._results[kind, args] = shared.output.bits
        return self._results[kind, args]
