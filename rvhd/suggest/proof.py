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
from functools import cache, reduce
from typing import Any, NamedTuple

import z3

from rvhd.flow import direct_target, registers_in
from rvhd.isa import Decoded, Value

#: The solver's effort for one claim, in its own units, which do not depend on the host.
_EFFORT = 20_000_000
#: A value that lies further back than this is taken as unknown.
_DEEPEST = 64

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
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
    """What `tree` gives in one execution; or one of two data, by a branch; or else unknown."""

    run: _Run | None = None
    tree: Value | None = None
    either: tuple[_Datum, _Datum] | None = None
    known: int | None = None


@dataclass(eq=False)
class _Run:
    decoded: Decoded
    operands: dict[str, _Datum]
    loaded: _Datum = field(default_factory=_Datum)


class _Unproved(Exception):
    pass


class Prover:
    def __init__(self) -> None:
        #: The formulas are kept, so that their numbers are not given to others.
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
        """`joins` has where each inner branch's arms meet; `constants`, what registers hold."""
        start = [_Datum(known=constants.get(n) if n else 0) for n in range(32)]
        old = _OldCode(code, joins)
        expected, held = old.run(span.start, span.stop, start), list(start)
        try:
            for claim in claims:
                self._check(claim, held, old)
        except _Unproved:
            return False
        return not old.effects and all(held[n] is expected[n] for n in live)

    def _check(self, claim: Claim, held: list[_Datum], old: _OldCode) -> None:
        run, effects = _started(claim.decoded, held), claim.decoded.instruction.effects
        if effects.access or effects.jump:
            if not old.effects:
                raise _Unproved
            counterpart = old.effects.pop(0)
            run.loaded = counterpart.loaded
            mine, theirs = _outward(run), _outward(counterpart)
            if mine.keys() != theirs.keys():
                raise _Unproved
            for role, datum in mine.items():
                self._require_equal(run, datum, theirs[role])
        for name, tree in effects.writes.items():
            datum = old.results[claim.equals[name]]
            self._require_equal(run, _Datum(run, tree), datum)
            held[claim.decoded.fields[name]] = datum

    def _require_equal(self, run: _Run, new: _Datum, old: _Datum) -> None:
        if old.run and not old.either and _is_same(run, old.run) and new.tree is old.tree:
            return
        formulas = _Formulas(run.operands.values())
        differs = formulas.of(new) != formulas.of(old)
        if differs.get_id() not in self._verdicts:
            solver = z3.SolverFor("QF_BV")
            solver.set("rlimit", _EFFORT)
            self._verdicts[differs.get_id()] = solver.check(differs) == z3.unsat, differs
        if not self._verdicts[differs.get_id()][0]:
            raise _Unproved


def may_precede(branch: Decoded, others: Iterable[Decoded]) -> bool:
    """Whether a branch can be done before these, if both of its ways then do them."""
    return not any(
        other.writes & (branch.reads | branch.writes) or other.reads & branch.writes
        for other in others
    )


class _OldCode:
    def __init__(self, code: Mapping[int, Decoded], joins: Mapping[int, int]) -> None:
        self._code, self._joins = code, joins
        #: What each address leaves in each register, and the accesses and the last branch in order.
        self.results: dict[tuple[int, int], _Datum] = {}
        self.effects: list[_Run] = []

    def run(self, pc: int, end: int, held: list[_Datum]) -> list[_Datum]:
        held = list(held)
        while pc != end:
            decoded = self._code[pc]
            run, effects = _started(decoded, held), decoded.instruction.effects
            target, following = direct_target(decoded, pc) or 0, pc + decoded.size
            if effects.jump and effects.jump.condition is None:
                following = target
            elif effects.jump and pc in self._joins:
                arms = [self.run(start, self._joins[pc], held) for start in (target, following)]
                for register, (taken, skipped) in enumerate(zip(*arms, strict=True)):
                    if taken is not skipped:
                        merged = _Datum(run, effects.jump.condition, (taken, skipped))
                        held[register] = self.results[pc, register] = merged
                following = self._joins[pc]
            elif effects.jump or effects.access:
                self.effects.append(run)
            for register in registers_in(decoded.writes):
                held[register] = self.results[pc, register] = _Datum(run, effects.writes["rd"])
            pc = following
        return held


def _started(decoded: Decoded, held: list[_Datum]) -> _Run:
    names = decoded.instruction.effects.reads
    return _Run(decoded, {name: held[decoded.fields[name]] for name in names})


def _outward(run: _Run) -> dict[str, _Datum]:
    """What an access or a branch shows to the rest of the machine."""
    effects = run.decoded.instruction.effects
    if effects.jump:
        return {"condition": _Datum(run, effects.jump.condition)}
    assert effects.access
    outward = {f"address of {effects.access.size} bytes": _Datum(run, effects.access.address)}
    if effects.access.stored is not None:
        outward["stored"] = _Datum(run, effects.access.stored)
    return outward


def _is_same(new: _Run, old: _Run) -> bool:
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
        if datum in self._made or datum.run is None or datum.tree is None or depth > _DEEPEST:
            return self._unknown(datum, 32)
        made: dict[int, Any] = {}
        for node in _nodes(datum.tree):
            if node.args:
                made[id(node)] = _operation(node, [made[id(arg)] for arg in node.args])
            else:
                made[id(node)] = self._input(node, datum.run, depth)
        formula = made[id(datum.tree)]
        if datum.either:
            formula = z3.If(formula == 1, *(self.of(arm, depth + 1) for arm in datum.either))
        return self._made.setdefault(datum, formula)

    def _unknown(self, datum: _Datum, width: int) -> Any:
        if datum not in self._made and datum.known is None:
            self._made[datum] = z3.BitVec(f"v{len(self._made)}", width)
        elif datum not in self._made:
            self._made[datum] = z3.BitVecVal(datum.known, width)
        return self._made[datum]

    def _input(self, node: Value, run: _Run, depth: int) -> Any:
        if node.op == "register":
            return self.of(run.operands[node.detail], depth + 1)
        if node.op == "loaded":
            return self._unknown(run.loaded, node.width)
        if node.op not in ("const", "field"):
            raise _Unproved
        number = node.detail if node.op == "const" else run.decoded.fields[node.detail]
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
        wide = extend(width - node.width, args[0]), z3.ZeroExt(width - args[1].size(), args[1])
        return z3.Extract(node.width - 1, 0, reduce(_SHIFTS[node.op], wide))
    if node.op in ("zext", "sext"):
        extend = z3.SignExt if node.op == "sext" else z3.ZeroExt
        return extend(node.width - args[0].size(), args[0])
    if node.op == "slice":
        return z3.Extract(node.detail + node.width - 1, node.detail, args[0])
    raise _Unproved
