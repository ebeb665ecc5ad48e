"""A: atomic instructions."""

from collections.abc import Callable

from rvhd.isa.behaviour import RESERVATION, Access, Hart
from rvhd.isa.declaration import Behaviour, BuiltIn, CostClass, Instruction
from rvhd.isa.encoding import AMO, ORDERINGS, encoding
from rvhd.isa.values import Value, maximum, minimum, select

RV32A = BuiltIn(
    "A",
    "Atomic instructions. Each may end in `.aq`, `.rl` or `.aqrl`, which changes nothing, since "
    "accesses are made in order. An address that is not a multiple of 4 traps. A reservation is "
    "for one word, and lasts until the next `lr.w`, `sc.w` or `mret`. An `sc.w` that fails reads "
    "the word and writes nothing.",
)
RV32A.states.append(RESERVATION)


def _atomic(
    syntax: str, funct5: int, cost: CostClass = "atomic"
) -> Callable[[Behaviour], Instruction]:
    match = encoding(AMO, 0b010, funct5 << 2)
    return RV32A.instruction(syntax, match, cost, ignored=ORDERINGS[".aqrl"])


def _modify(x: Hart, change: Callable[[Value], Value]) -> None:
    """Replace the word at rs1 with `change` of it, and give rd what it was."""
    old = Value("loaded", 32)
    x.effects.access = Access(x.rs1, 4, change(old), is_atomic=True, modifies=True)
    x.rd = old


@_atomic("lr.w rd, (rs1)", 0b00010, "load")
def lr_w(x: Hart) -> None:
    """Load a word, and reserve it."""
    x.effects.access = Access(x.rs1, 4, is_atomic=True)
    x[RESERVATION] = x.rs1 | 1
    x.rd = Value("loaded", 32)


@_atomic("sc.w rd, rs2, (rs1)", 0b00011, "store")
def sc_w(x: Hart) -> None:
    """Store a word if it is reserved. rd becomes 0 if so, and otherwise 1."""
    is_reserved = x[RESERVATION] == x.rs1 | 1
    x.effects.access = Access(x.rs1, 4, x.rs2, is_atomic=True, condition=is_reserved)
    x[RESERVATION] = 0
    x.rd = select(is_reserved, 0, 1)


@_atomic("amoswap.w rd, rs2, (rs1)", 0b00001)
def amoswap_w(x: Hart) -> None:
    """Swap a word with rs2. rd gets the old word."""
    _modify(x, lambda old: x.rs2)


@_atomic("amoadd.w rd, rs2, (rs1)", 0b00000)
def amoadd_w(x: Hart) -> None:
    """Add rs2 to a word. rd gets the old word."""
    _modify(x, lambda old: old + x.rs2)


@_atomic("amoxor.w rd, rs2, (rs1)", 0b00100)
def amoxor_w(x: Hart) -> None:
    """Exclusive-or rs2 into a word. rd gets the old word."""
    _modify(x, lambda old: old ^ x.rs2)


@_atomic("amoand.w rd, rs2, (rs1)", 0b01100)
def amoand_w(x: Hart) -> None:
    """And rs2 into a word. rd gets the old word."""
    _modify(x, lambda old: old & x.rs2)


@_atomic("amoor.w rd, rs2, (rs1)", 0b01000)
def amoor_w(x: Hart) -> None:
    """Or rs2 into a word. rd gets the old word."""
    _modify(x, lambda old: old | x.rs2)


@_atomic("amomin.w rd, rs2, (rs1)", 0b10000)
def amomin_w(x: Hart) -> None:
    """Keep the signed minimum of a word and rs2. rd gets the old word."""
    _modify(x, lambda old: minimum(old.signed, x.rs2.signed))


@_atomic("amomax.w rd, rs2, (rs1)", 0b10100)
def amomax_w(x: Hart) -> None:
    """Keep the signed maximum of a word and rs2. rd gets the old word."""
    _modify(x, lambda old: maximum(old.signed, x.rs2.signed))


@_atomic("amominu.w rd, rs2, (rs1)", 0b11000)
def amominu_w(x: Hart) -> None:
    """Keep the unsigned minimum of a word and rs2. rd gets the old word."""
    _modify(x, lambda old: minimum(old, x.rs2))


@_atomic("amomaxu.w rd, rs2, (rs1)", 0b11100)
def amomaxu_w(x: Hart) -> None:
    """Keep the unsigned maximum of a word and rs2. rd gets the old word."""
    _modify(x, lambda old: maximum(old, x.rs2))


ZALRSC = RV32A.part([lr_w, sc_w], "Zalrsc")
ZAAMO = RV32A.part([i for i in RV32A.instructions if i.cost == "atomic"], "Zaamo")
ZAAMO.states = []
