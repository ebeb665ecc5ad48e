"""Merges matches into candidate instructions: a constant is folded in, or made an immediate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rvhd.isa import DeclarationError
from rvhd.isa.placement import operands_of
from rvhd.isa.words import WORD, signed
from rvhd.suggest import terms
from rvhd.suggest.matching import Match
from rvhd.suggest.terms import Term

#: The bits of a word that registers, immediates and a branch's distance share.
OPERAND_BITS = 22
_REGISTER_BITS = 5
_DISTANCE_BITS = 12
#: So many of a template's commonest sets of constants each start candidates.
_SEEDS = 6


class Immediate(NamedTuple):
    bits: int
    is_signed: bool
    #: The field is shifted left by this.
    scale: int

    @classmethod
    def holding(cls, numbers: set[int]) -> Immediate:
        scale = min((number & -number).bit_length() - 1 for number in numbers if number)
        fields = [signed(number) >> scale for number in numbers]
        is_signed = min(fields) < 0
        return cls(max(max(f, ~f).bit_length() for f in fields) + is_signed, is_signed, scale)

    def term(self, number: int) -> Term:
        """The field, as the hole with this number."""
        return terms.hole(number, 0 if self.is_signed else self.bits)

    def field(self, number: int) -> int | None:
        field = signed(number) >> self.scale
        lowest = -(1 << self.bits - 1) if self.is_signed else 0
        fits = lowest <= field < lowest + (1 << self.bits) and field << self.scale & WORD == number
        return field if fits else None


@dataclass(frozen=True)
class Candidate:
    template: Term
    #: What fills each of its holes.
    holes: tuple[int | Immediate, ...]

    @cached_property
    def term(self) -> Term:
        """Its behaviour. The holes that are left are its immediates."""
        filled = {}
        for number, filling in enumerate(self.holes):
            hole = terms.hole(number)
            if isinstance(filling, Immediate):
                filled[hole] = terms.make("sll", filling.term(number), terms.const(filling.scale))
            else:
                filled[hole] = terms.const(filling)
        return terms.substituted(self.template, filled)

    @cached_property
    def main(self) -> Term:
        """Without the step of a pointer or counter."""
        return self.term.args[1] if self.term.op == "update" else self.term

    @cached_property
    def source_names(self) -> list[str]:
        count = sum(part.op == "input" for part in self.template.walk())
        return ["rs1", "rs2", "rs3"][:count]

    @cached_property
    def immediate_names(self) -> dict[int, str]:
        """By the number of the hole."""
        immediates = {n: h for n, h in enumerate(self.holes) if isinstance(h, Immediate)}
        letters = "abcdefghijklmnopqrstuv" if len(immediates) > 1 else [""]
        return {
            number: f"{'imm' if immediate.is_signed else 'uimm'}{immediate.bits}{letter}"
            for (number, immediate), letter in zip(immediates.items(), letters, strict=False)
        }

    @cached_property
    def syntax(self) -> str:
        result = [] if self.main.op in ("store", "branch") else ["rd"]
        target = ["near"] if self.main.op == "branch" else []
        return ", ".join([*result, *self.source_names, *self.immediate_names.values(), *target])

    @cached_property
    def variable_bits(self) -> int:
        """The mask of its operands in the word, or zero if they do not fit."""
        try:
            return sum(operand.mask for operand in operands_of(self.syntax))
        except DeclarationError:
            return 0

    def immediates(self, constants: Sequence[int]) -> dict[str, int] | None:
        """The fields that give these constants, if any do."""
        fields = {}
        for number, (filling, constant) in enumerate(zip(self.holes, constants, strict=True)):
            if isinstance(filling, Immediate):
                if (field := filling.field(constant)) is None:
                    return None
                fields[self.immediate_names[number]] = field
            elif filling != constant:
                return None
        return fields


def candidates_for(template: Term, matches: list[tuple[Match, float]]) -> Iterator[Candidate]:
    """From matches of one template, each with its weight."""
    weights: Counter[tuple[int, ...]] = Counter()
    for match, weight in matches:
        weights[match.constants] += weight  # type: ignore[assignment]
    ranked = [constants for constants, _ in weights.most_common()]
    main = template.args[1] if template.op == "update" else template
    room = OPERAND_BITS - _REGISTER_BITS * len(matches[0][0].sources)
    room -= {"store": 0, "branch": _DISTANCE_BITS}.get(main.op, _REGISTER_BITS)
    parts = list(template.walk())
    holes = {part.value for part in parts if part.op == "hole"}
    amounts = {p.args[1].value for p in parts if p.op in terms.SHIFTS and p.args[1].op == "hole"}
    offsets = {p.args[1].value for p in parts if p.op in ("load", "store")}
    found: dict[Candidate, None] = {}
    for seed in ranked[:_SEEDS] if room >= 0 else ():
        # An immediate may cost a shifter, or an adder in the address: try with and without.
        for free in (set(), holes - amounts - offsets, holes - amounts, holes):
            found[Candidate(template, _widened(seed, ranked, free, room))] = None
    return (c for c in found if c.variable_bits and _is_new(c))


def _widened(
    seed: tuple[int, ...], others: list[tuple[int, ...]], free: set[int], room: int
) -> tuple[int | Immediate, ...]:
    """Takes in other sets of constants, commonest first, while the immediates fit."""
    taken, holes = [{number} for number in seed], list[int | Immediate](seed)
    for constants in others if free else ():
        differing = [n for n, number in enumerate(constants) if number not in taken[n]]
        if free.issuperset(differing):
            wider = list(holes)
            for hole in differing:
                wider[hole] = Immediate.holding(taken[hole] | {constants[hole]})
            if sum(hole.bits for hole in wider if isinstance(hole, Immediate)) <= room:
                holes = wider
                for hole in differing:
                    taken[hole].add(constants[hole])
    return tuple(holes)


def _is_new(candidate: Candidate) -> bool:
    """Not just a base instruction, which a pattern becomes when it holds a copy or a `li`."""
    term = candidate.term
    inner = term.args[0] if term.op == "branch" else term
    if candidate.main.op == "branch" and candidate.main.args[0].op == "const":
        return False
    if term.op in ("update", "select", "ror", "min", "max", "minu", "maxu", "eq", "ne", "ge"):
        return True
    if not inner.args:
        return False
    if len(inner.args) > (3 if term.op == "store" else 2):
        return True
    has_immediate = term.op in ("add", "xor", "or", "and", "lt", "ltu", "load", "store")
    for index, arg in enumerate(inner.args):
        is_small = arg.op == "hole" or (arg.op == "const" and -2048 <= signed(arg.value) < 2048)
        is_immediate = index == 1 and (has_immediate or term.op in terms.SHIFTS) and is_small
        if arg.op != "input" and arg != terms.ZERO and not is_immediate:
            return True
    return False
