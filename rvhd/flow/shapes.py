"""Recognises the common shapes of control flow and addressing in an instruction's effects."""

from functools import cache
from typing import Literal, NamedTuple

from rvhd.isa import Decoded, Instruction, Value

#: `special` instructions only ever run in the interpreter.
Flow = Literal["next", "branch", "jump", "call", "indirect", "return", "special"]

RA_BIT = 1 << 1
#: ra and t0, which the specification names as link registers.
LINKS = RA_BIT | 1 << 5


class Shape(NamedTuple):
    flow: Flow
    #: The operand that holds a direct jump's distance.
    distance: str | None
    #: The operands of an address of the form register + offset.
    address: tuple[str, str] | None
    #: The operand that a slot keeps ready as its immediate. For a direct jump, it is the distance.
    immediate: str | None
    is_load: bool
    uses_csr: bool
    #: It may wait for an interrupt, which is for the machine to decide.
    sleeps: bool
    #: The register operands that have to wait for what is loaded.
    loaded_into: tuple[str, ...]


@cache
def shape_of(instruction: Instruction) -> Shape:
    effects = instruction.effects
    distance = address = None
    numbers = [operand.name for operand in instruction.operands if operand.kind != "register"]
    flow: Flow = "next"
    if effects.jump:
        terms = _sum_of(effects.jump.target, "pc")
        if terms and terms[1] in numbers:
            distance = terms[1]
        if effects.jump.condition is None:
            flow = "jump" if distance else "indirect"
        else:
            flow = "branch" if distance else "special"
    if effects.access:
        address = _sum_of(effects.access.address, "register")
    uses_csr = any(operand.kind == "csr" for operand in instruction.operands)
    sleeps = instruction.mnemonic == "wfi"
    if uses_csr or sleeps or effects.system:
        flow = "special"
    immediate = distance or next(iter(numbers), None)
    is_load = effects.access is not None and effects.access.stored is None
    loaded_into = tuple(
        name for name, v in effects.writes.items() if any(n.op == "loaded" for n in v.walk())
    )
    return Shape(flow, distance, address, immediate, is_load, uses_csr, sleeps, loaded_into)


def flow_of(decoded: Decoded) -> Flow:
    """Calls and returns are only guesses: translated code checks each return address."""
    flow = shape_of(decoded.instruction).flow
    if flow in ("jump", "indirect") and decoded.writes & LINKS:
        return "call"
    if flow == "indirect" and decoded.reads & LINKS:
        return "return"
    return flow


def direct_target(decoded: Decoded, pc: int) -> int | None:
    distance = shape_of(decoded.instruction).distance
    return (pc + decoded.fields[distance]) & 0xFFFFFFFF if distance else None


def _sum_of(value: Value, first: str) -> tuple[str, str] | None:
    if value.op == "add" and value.args[0].op == first and value.args[1].op == "field":
        return value.args[0].detail, value.args[1].detail
    return None
