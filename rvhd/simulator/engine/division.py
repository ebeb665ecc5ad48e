"""Divides at once in translated code, and branches aside for the divisors that need care.

Choosing a safe divisor and mending the result would both add to the wait for every quotient.
"""

from collections.abc import Callable

from rvhd.isa import Value
from rvhd.native import RARELY, Function, Term
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.guest_state import Divisions


class BranchingExpressions(Expressions):
    def __init__(self, f: Function, inputs: Callable[[Value], Term], known: Divisions) -> None:
        super().__init__(f, inputs)
        self._known = known

    def divide(self, op: str, width: int, a: Term, b: Term) -> Term:
        if isinstance(b, int):
            return super().divide(op, width, a, b)
        if (op, width, a, b) not in self._known:
            self._divide_once(op.startswith("s"), width, a, b)
        return self._known[op, width, a, b]

    def _divide_once(self, is_signed: bool, width: int, a: Term, b: Term) -> None:
        """The host gives a quotient and a remainder together, and LLVM drops an unused one."""
        f, type, divide_carefully = self.f, self.type(width), super().divide
        ops = ("sdiv", "srem") if is_signed else ("udiv", "urem")
        if is_signed:  # by 0 or -1
            needs_care = f.let(f"icmp ule {type} {f.let(f'add {type} {b}, 1')}, 1")
        else:
            needs_care = f.let(f"icmp eq {type} {b}, 0")
        careful, plain, done = f.label(), f.label(), f.label()
        f.branch(needs_care, careful, plain, RARELY)
        f.start(careful)
        mended = {op: divide_carefully(op, width, a, b) for op in ops}
        f.jump(done)
        f.start(plain)
        direct = {op: f.let(f"{op} {type} {a}, {b}") for op in ops}
        f.jump(done)
        f.start(done)
        for op in ops:
            ways = f"[{mended[op]}, %{careful}], [{direct[op]}, %{plain}]"
            self._known[op, width, a, b] = f.let(f"phi {type} {ways}")
