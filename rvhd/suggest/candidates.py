"""Merges matches into candidate instructions: a constant is folded in, or made an immediate."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase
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
#: Candidates are grown from this many of a template's commonest sets of constants.
_SEEDS = 6


class Immediate(NamedTuple):
    bits: int
    is_signed: bool
    #: The number of bits by which the field is shifted left.
    scale: int

    @classmethod
    def holding(cls, numbers: set[int]) -> Immediate:
        """The narrowest immediate that can give each of the numbers."""
        scale = min((number & -number).bit_length() - 1 for number in numbers if number)
        fields = [signed(number) >> scale for number in numbers]
        is_signed = min(fields) < 0
        magnitude_bits = max(max(field, ~field).bit_length() for field in fields)
        return cls(magnitude_bits + 1 if is_signed else magnitude_bits, is_signed, scale)

    def term(self, number: int) -> Term:
        """The field, as the hole with this number."""
        return terms.hole(number, 0 if self.is_signed else self.bits)

    def field(self, number: int) -> int | None:
        """The field that gives this number, or None if none does."""
        field = signed(number) >> self.scale
        lowest = -(1 << self.bits - 1) if self.is_signed else 0
        fits = lowest <= field < lowest + (1 << self.bits) and field << self.scale & WORD == number
        return field if fits else None


@dataclass(frozen=True)
class Candidate:
    """An instruction that may be suggested: a template whose holes are filled."""

    template: Term
    #: For each hole, the constant that is built in or the immediate that fills it.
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
    def source_names(self) -> list[str]:
        count = sum(part.op == "input" for part in self.template.walk())
        return ["rs1", "rs2", "rs3"][:count]

    @cached_property
    def immediate_names(self) -> dict[int, str]:
        """The immediates' names, by the numbers of their holes."""
        immediates = {n: h for n, h in enumerate(self.holes) if isinstance(h, Immediate)}
        letters = ascii_lowercase if len(immediates) > 1 else [""]
        return {
            number: f"{'imm' if immediate.is_signed else 'uimm'}{immediate.bits}{letter}"
            for (number, immediate), letter in zip(immediates.items(), letters, strict=False)
        }

    @cached_property
    def syntax(self) -> str:
        names = [*self.source_names, *self.immediate_names.values()]
        if self.term.has_result:
            names.insert(0, "rd")
        elif self.term.main.op == "branch":
            names.append("near")
        return ", ".join(names)

    @cached_property
    def variable_bits(self) -> int:
        """The mask of its operands in the word, or zero if they do not fit."""
        try:
            return sum(operand.mask for operand in operands_of(self.syntax))
        except DeclarationError:
            return 0

    def operand_name(self, leaf: Term) -> str:
        """The name of the operand that an input or a hole of `term` stands for."""
        if leaf.op == "hole":
            return self.immediate_names[terms.hole_number(leaf)]
        return f"rs{leaf.value + 1}"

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


def candidates_for(template: Term, matches: list[tuple[Match, float]]) -> list[Candidate]:
    """The instructions that could serve the matches of one template, each given with its weight."""
    immediate_bits = OPERAND_BITS - _REGISTER_BITS * len(matches[0][0].sources)
    if template.has_result:
        immediate_bits -= _REGISTER_BITS
    elif template.main.op == "branch":
        immediate_bits -= _DISTANCE_BITS
    if immediate_bits < 0:
        return []
    weights: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for match, weight in matches:
        weights[match.constants] += weight
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)

    parts = list(template.walk())
    holes = {part.value for part in parts if part.op == "hole"}
    amounts = {p.args[1].value for p in parts if p.op in terms.SHIFTS and p.args[1].op == "hole"}
    offsets = {p.args[1].value for p in parts if p.op in terms.ACCESSES}
    found: dict[Candidate, None] = {}
    for seed in ranked[:_SEEDS]:
        found[Candidate(template, seed)] = None
        # An immediate may cost a shifter, or an adder in the address, so try with and without.
        for free in (holes - amounts - offsets, holes - amounts, holes):
            if free:
                found[Candidate(template, _widened(seed, ranked, free, immediate_bits))] = None
    return [candidate for candidate in found if candidate.variable_bits and _is_new(candidate.term)]


def _widened(
    seed: tuple[int, ...], others: list[tuple[int, ...]], free: set[int], room: int
) -> tuple[int | Immediate, ...]:
    """Make the `free` holes immediates that cover other constants too, within `room` bits."""
    taken = [{number} for number in seed]
    holes: list[int | Immediate] = list(seed)
    for constants in others:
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


def _is_new(term: Term) -> bool:
    """Whether no base instruction does this. A pattern with a `mv` or `li` may reduce to one."""
    inner = term.args[0] if term.op == "branch" else term
    if term.main.op == "branch" and term.main.args[0].op == "const":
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
