"""Follows unset bits and tags through an instruction's expression trees; see `check_layout`."""

from collections.abc import Callable, Mapping

from rvhd.isa import Value
from rvhd.native import Term
from rvhd.simulator.engine.expressions import COMPARISONS, Expressions

#: These move bits about, and treat all alike.
_MOVES = ("view", "zext", "sext", "slice", "bswap")
_SHIFTS = ("shl", "lshr", "ashr", "rotl", "rotr")


class UnsetBits(Expressions):
    """Lowers a tree to a mask of the result's bits that depend on unset ones.

    It is exact enough for bit fields, and for string routines that read a word at a time.
    """

    def __init__(self, values: Expressions, inputs: Callable[[Value], Term]) -> None:
        super().__init__(values.f, inputs)
        self._values = values

    def lower(self, value: Value) -> Term:
        op, width = value.op, value.width
        if not value.args:
            return self._inputs(value)
        if op in _MOVES:
            return super().lower(value)
        masks = [self(arg) for arg in value.args]
        if all(mask == 0 for mask in masks):
            return 0
        if op in ("and", "or", "xor", "add", "sub", "mul") or op in COMPARISONS:
            return self._binary(value)
        let, type = self.f.let, f"i{width}"
        if op in _SHIFTS:
            held = Value("mask", width)
            shift = Expressions(self.f, lambda v: masks[0] if v is held else self._values(v.detail))
            amount = Value("amount", value.args[1].width, detail=value.args[1])
            shifted = shift(Value(op, width, (held, amount)))
            return let(f"or {type} {shifted}, {self._all_if_any(value.args[1], width)}")
        if op == "select":
            test, yes, no = map(self._values, value.args)
            chosen = self._select(test, width, masks[1], masks[2])
            either = let(f"or {type} {masks[1]}, {masks[2]}")
            differing = let(f"or {type} {let(f'xor {type} {yes}, {no}')}, {either}")
            return self._select(masks[0], width, differing, chosen)
        if op == "cttz":  # only the bits up to the lowest one matter
            number = self._values(value.args[0])
            seen = let(f"xor {type} {number}, {let(f'sub {type} {number}, 1')}")
            return let(f"sext i1 {self.f.has_bits(type, seen, masks[0])} to {type}")
        result: Term = 0
        for arg in value.args:
            result = let(f"or {type} {result}, {self._all_if_any(arg, width)}")
        return result

    def _all_if_any(self, operand: Value, width: int) -> Term:
        has_any = self.f.let(f"icmp ne i{operand.width} {self(operand)}, 0")
        return self._select(has_any, width, -1, 0)

    def _binary(self, value: Value) -> Term:
        op, width = value.op, value.args[0].width

        def apply(operation: str, first: Term, second: Term) -> str:
            return self.f.let(f"{operation} i{width} {first}, {second}")

        a, b = map(self._values, value.args)
        unset_a, unset_b = map(self, value.args)
        either = apply("or", unset_a, unset_b)
        if op == "xor":
            return either
        if op in ("slt", "sle"):
            a, b = (apply("xor", number, 1 << width - 1) for number in (a, b))
        high_a, high_b = apply("or", a, unset_a), apply("or", b, unset_b)
        low_a, low_b = apply("xor", high_a, unset_a), apply("xor", high_b, unset_b)
        if op in ("and", "or"):
            return apply("xor", apply(op, low_a, low_b), apply(op, high_a, high_b))
        if op == "add":
            carried = apply("xor", apply(op, low_a, low_b), apply(op, high_a, high_b))
            return apply("or", either, carried)
        if op == "sub":
            borrowed = apply("xor", apply(op, low_a, high_b), apply(op, high_a, low_b))
            return apply("or", either, borrowed)
        if op == "mul":
            is_zero = self.f.let(
                f"or i1 {apply('icmp eq', high_a, 0)}, {apply('icmp eq', high_b, 0)}"
            )
            return self._select(is_zero, width, 0, apply("or", either, apply("sub", 0, either)))
        if op in ("eq", "ne"):
            may_be_equal = apply("icmp eq", apply("or", a, either), apply("or", b, either))
            return self.f.let(f"and i1 {may_be_equal}, {apply('icmp ne', either, 0)}")
        compare = f"icmp u{op[1:]}"
        return self.f.let(
            f"xor i1 {apply(compare, low_a, high_b)}, {apply(compare, high_a, low_b)}"
        )


class Tags(Expressions):
    """Lowers a tree to the tag of its result, given those of the registers and of what it loads."""

    def __init__(self, values: Expressions, registers: Mapping[str, Term], loaded: Term) -> None:
        super().__init__(values.f, lambda _: 0)
        self._values, self._registers, self._loaded = values, registers, loaded

    def lower(self, value: Value) -> Term:
        op, let = value.op, self.f.let
        if value.width != 32:
            return 0
        if op == "register":
            return self._registers[value.detail]
        if op == "loaded":
            return self._loaded
        tags = [self(arg) for arg in value.args]
        if all(tag == 0 for tag in tags):
            return 0
        if op == "view":
            return tags[0]
        if op in ("add", "or", "sub"):
            return let(f"{'sub' if op == 'sub' else 'add'} i32 {tags[0]}, {tags[1]}")
        if op == "select":
            return self._select(self._values(value.args[0]), 32, tags[1], tags[2])
        if op == "and":  # rounding an address down
            rounds = let(f"icmp uge i32 {self._values(value.args[1])}, -4096")
            return self._select(rounds, 32, tags[0], 0)
        if op == "xor":  # `not p` is -p - 1
            inverts = let(f"icmp eq i32 {self._values(value.args[1])}, -1")
            return self._select(inverts, 32, let(f"sub i32 0, {tags[0]}"), 0)
        return 0
