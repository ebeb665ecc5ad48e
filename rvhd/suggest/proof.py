"""Proves that new instructions do what a region's old ones did, for every input, with Z3.

It shares nothing with the search: both sides are read from their declarations, as the simulator
reads them. Each new instruction claims to give the same value as some old one. The claim is proved
with its operands as free variables, so every proof is as small as its pattern. The two sides must
also make the same accesses in the same order, branch alike, and agree on the live registers.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import z3

from rvhd.flow import direct_target, registers_in
from rvhd.isa import Decoded, Value

#: Z3's resource limit for one claim. Unlike a time limit, it does not depend on the host.
_SOLVER_LIMIT = 20_000_000
#: A value that is more than this many instructions back is treated as unknown.
_MAX_DEPTH = 64

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "xor": operator.xor,
    "and": operator.and_,
    "or": operator.or_,
    "view": lambda a: a,
    "umin": lambda a, b: z3.If(z3.ULT(a, b), a, b),
    "umax": lambda a, b: z3.If(z3.ULT(a, b), b, a),
    "smin": lambda a, b: z3.If(a < b, a, b),
    "smax": lambda a, b: z3.If(a < b, b, a),
    "select": lambda condition, a, b: z3.If(condition == 1, a, b),
}
_SHIFTS: dict[str, Callable[..., Any]] = {
    "shl": operator.lshift,
    "lshr": z3.LShR,
    "ashr": operator.rshift,
}
_TESTS: dict[str, Callable[..., Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "slt": operator.lt,
    "sle": operator.le,
    "ult": z3.ULT,
    "ule": z3.ULE,
}


class Claim(NamedTuple):
    """A new instruction, and for each operand that it sets, the old address and register."""

    decoded: Decoded
    equals: dict[str, tuple[int, int]]


@dataclass(eq=False)
class _Datum:
    """A value in the symbolic execution. With no field set, it is a free variable."""

    #: The value is what `tree` gives in this execution of an instruction.
    execution: _Execution | None = None
    tree: Value | None = None
    #: If set, `tree` is a branch's condition, and the value is the first of these if it holds.
    either: tuple[_Datum, _Datum] | None = None
    constant: int | None = None


@dataclass(eq=False)
class _Execution:
    decoded: Decoded
    operands: dict[str, _Datum]
    loaded: _Datum = field(default_factory=_Datum)


class _Unproved(Exception):
    pass


class Prover:
    def __init__(self) -> None:
        #: Verdicts by their formulas' ids. Each formula is kept, or Z3 would reuse its id.
        self._verdicts: dict[int, tuple[bool, Any]] = {}

    def proves(
        self,
        code: Mapping[int, Decoded],
        span: range,
        joins: Mapping[int, int],
        claims: Iterable[Claim],
        constants: Mapping[int, int],
        live: Iterable[int],
    ) -> bool:
        """Whether the claims hold, and together do what the old code in `span` does.

        `joins` says where each inner branch's arms meet, `constants` what registers hold at the
        start, and `live` which registers matter at the end.
        """
        start = [_Datum(constant=constants.get(n) if n else 0) for n in range(32)]
        old = _OldCode(code, joins)
        expected = old.execute(span.start, span.stop, start)
        registers = list(start)
        try:
            for claim in claims:
                self._check(claim, registers, old)
        except _Unproved:
            return False
        return not old.effects and all(registers[n] is expected[n] for n in live)

    def _check(self, claim: Claim, registers: list[_Datum], old: _OldCode) -> None:
        execution, effects = (
            _execution_of(claim.decoded, registers),
            claim.decoded.instruction.effects,
        )
        if effects.access or effects.jump:
            if not old.effects:
                raise _Unproved
            counterpart = old.effects.pop(0)
            execution.loaded = counterpart.loaded
            actual, expected = _observable(execution), _observable(counterpart)
            if actual.keys() != expected.keys():
                raise _Unproved
            for role, datum in actual.items():
                self._require_equal(execution, datum, expected[role])
        for name, tree in effects.writes.items():
            datum = old.results[claim.equals[name]]
            self._require_equal(execution, _Datum(execution, tree), datum)
            registers[claim.decoded.fields[name]] = datum

    def _require_equal(self, execution: _Execution, new: _Datum, old: _Datum) -> None:
        if (
            old.execution
            and not old.either
            and _is_same(execution, old.execution)
            and new.tree is old.tree
        ):
            return
        formulas = _Formulas(execution.operands.values())
        differs = formulas.of(new) != formulas.of(old)
        key = differs.get_id()
        if key not in self._verdicts:
            solver = z3.SolverFor("QF_BV")
            solver.set("rlimit", _SOLVER_LIMIT)
            self._verdicts[key] = solver.check(differs) == z3.unsat, differs
        is_proved, _ = self._verdicts[key]
        if not is_proved:
            raise _Unproved


def may_precede(branch: Decoded, others: Iterable[Decoded]) -> bool:
    """Whether a branch can be moved before these instructions, if both its paths then run them."""
    return not any(
        other.writes & (branch.reads | branch.writes) or other.reads & branch.writes
        for other in others
    )


class _OldCode:
    """Executes the old instructions symbolically."""

    def __init__(self, code: Mapping[int, Decoded], joins: Mapping[int, int]) -> None:
        self._code = code
        self._joins = joins
        #: By address and register, what each instruction leaves there.
        self.results: dict[tuple[int, int], _Datum] = {}
        #: The accesses and the closing branch, in order.
        self.effects: list[_Execution] = []

    def execute(self, pc: int, end: int, registers: list[_Datum]) -> list[_Datum]:
        registers = list(registers)
        while pc != end:
            decoded = self._code[pc]
            execution, effects = _execution_of(decoded, registers), decoded.instruction.effects
            target = direct_target(decoded, pc) or 0
            following = pc + decoded.size
            if effects.jump and effects.jump.condition is None:
                following = target
            elif effects.jump and pc in self._joins:
                arms = [
                    self.execute(start, self._joins[pc], registers) for start in (target, following)
                ]
                for register, (taken, skipped) in enumerate(zip(*arms, strict=True)):
                    if taken is not skipped:
                        merged = _Datum(execution, effects.jump.condition, (taken, skipped))
                        registers[register] = self.results[pc, register] = merged
                following = self._joins[pc]
            elif effects.jump or effects.access:
                self.effects.append(execution)
            for register in registers_in(decoded.writes):
                registers[register] = self.results[pc, register] = _Datum(
                    execution, effects.writes["rd"]
                )
            pc = following
        return registers


def _execution_of(decoded: Decoded, registers: list[_Datum]) -> _Execution:
    names = decoded.instruction.effects.reads
    return _Execution(decoded, {name: registers[decoded.fields[name]] for name in names})


def _observable(execution: _Execution) -> dict[str, _Datum]:
    """What an access or a branch shows to the rest of the machine."""
    effects = execution.decoded.instruction.effects
    if effects.jump:
        return {"condition": _Datum(execution, effects.jump.condition)}
    assert effects.access
    parts = {f"address of {effects.access.size} bytes": _Datum(execution, effects.access.address)}
    if effects.access.stored is not None:
        parts["stored"] = _Datum(execution, effects.access.stored)
    return parts


def _is_same(new: _Execution, old: _Execution) -> bool:
    instruction = new.decoded.instruction
    numbers = [o.name for o in instruction.operands if o.kind == "immediate"]
    return (
        instruction is old.decoded.instruction
        and new.operands == old.operands
        and all(new.decoded.fields[name] == old.decoded.fields[name] for name in numbers)
    )


class _Formulas:
    """Gives data as Z3's bit vectors, looking no further back than the operands."""

    def __init__(self, operands: Iterable[_Datum]) -> None:
        self._made: dict[_Datum, Any] = {}
        for datum in operands:
            self._unknown(datum, 32)

    def of(self, datum: _Datum, depth: int = 0) -> Any:
        if (
            datum in self._made
            or datum.execution is None
            or datum.tree is None
            or depth > _MAX_DEPTH
        ):
            return self._unknown(datum, 32)
        made: dict[int, Any] = {}
        for node in _nodes(datum.tree):
            if node.args:
                made[id(node)] = _operation(node, [made[id(arg)] for arg in node.args])
            else:
                made[id(node)] = self._input(node, datum.execution, depth)
        formula = made[id(datum.tree)]
        if datum.either:
            formula = z3.If(formula == 1, *(self.of(arm, depth + 1) for arm in datum.either))
        return self._made.setdefault(datum, formula)

    def _unknown(self, datum: _Datum, width: int) -> Any:
        if datum not in self._made and datum.constant is None:
            self._made[datum] = z3.BitVec(f"v{len(self._made)}", width)
        elif datum not in self._made:
            self._made[datum] = z3.BitVecVal(datum.constant, width)
        return self._made[datum]

    def _input(self, node: Value, execution: _Execution, depth: int) -> Any:
        if node.op == "register":
            return self.of(execution.operands[node.detail], depth + 1)
        if node.op == "loaded":
            return self._unknown(execution.loaded, node.width)
        if node.op not in ("const", "field"):
            raise _Unproved
        number = node.detail if node.op == "const" else execution.decoded.fields[node.detail]
        return z3.BitVecVal(number, node.width)


@cache
def _nodes(tree: Value) -> list[Value]:
    return list(tree.walk())


def _operation(node: Value, args: list[Any]) -> Any:
    if node.op in _OPERATIONS:
        return _OPERATIONS[node.op](*args)
    if node.op in _TESTS:
        return z3.If(_TESTS[node.op](*args), z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
    if node.op in _SHIFTS:
        width = max(arg.size() for arg in args)
        extend = z3.SignExt if node.op == "ashr" else z3.ZeroExt
        shifted = extend(width - node.width, args[0])
        amount = z3.ZeroExt(width - args[1].size(), args[1])
        return z3.Extract(node.width - 1, 0, _SHIFTS[node.op](shifted, amount))
    if node.op in ("zext", "sext"):
        extend = z3.SignExt if node.op == "sext" else z3.ZeroExt
        return extend(node.width - args[0].size(), args[0])
    if node.op == "slice":
        return z3.Extract(node.detail + node.width - 1, node.detail, args[0])
    raise _Unproved
