"""Finds the patterns in a region that one instruction could replace.

A *cone* is a node with some of the nodes that feed it, however far apart they stand. Cones grow
from those of a node's operands, as in mapping logic to an FPGA's look-up tables. A node that others
need too may be inside a cone: it is then worked out twice, and only its share counts as saved.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rvhd.suggest import terms
from rvhd.suggest.regions import REGISTERS, Region
from rvhd.suggest.terms import Term

MOST_SOURCES = 3
_MOST_MEMBERS = 24
#: Of a node's cones with equally many sources, so many of the smallest and the largest are kept.
_SMALLEST = 2
_LARGEST = 3


class Match(NamedTuple):
    #: The behaviour, with its inputs and its constants numbered in order.
    template: Term
    sources: tuple[int, ...]
    constants: tuple[int, ...]
    #: The nodes that it does the work of, the last being the root.
    members: tuple[int, ...]
    #: The node that gives the first source's register a new value, if it does that too.
    stepped: int | None
    #: The cost that falls away, and the share of each source that only this pattern needs.
    replaced: float
    shares: tuple[float, ...]


class _Cone(NamedTuple):
    sources: frozenset[int]
    members: frozenset[int]
    #: The load that is among them, or zero.
    load: int
    term: Term


_NOTHING = frozenset[int]()


class Matcher:
    """`is_fast` says whether a term fits in the clock; `is_address`, which constants stay out."""

    def __init__(
        self, region: Region, is_fast: Callable[[Term], bool], is_address: Callable[[int], bool]
    ) -> None:
        self._region, self._is_fast, self._is_address = region, is_fast, is_address
        self._uses = region.uses()
        self._inputs = {
            n: sorted({*node.operands.values()} - {0}) for n, node in region.nodes.items()
        }
        self._users = defaultdict(list)
        #: For each value, the last access that it has to wait for.
        self._waits_for = dict.fromkeys(range(REGISTERS), 0)
        for number, node in region.nodes.items():
            for value in self._inputs[number]:
                self._users[value].append(number)
            earlier = (self._waits_for[value] for value in self._inputs[number])
            self._waits_for[number] = number if node.accesses else max(earlier, default=0)
        self._constants = {r: n for r, n in region.constants.items() if not is_address(n)}
        self._cones: dict[int, list[_Cone]] = {
            register: [_Cone(_NOTHING, _NOTHING, 0, terms.const(number))]
            for register, number in self._constants.items()
        }

    def matches(self) -> Iterator[Match]:
        for number, node in self._region.nodes.items():
            self._cones[number] = self._grown(number, node.term) if node.term else []
            for cone in self._cones[number]:
                for pair in (None, *self._steps(number, cone)):
                    if match := self._match(number, cone, pair):
                        yield match

    def _grown(self, number: int, term: Term) -> list[_Cone]:
        may_load = term.op not in ("load", "store", "branch")
        own_load = number if term.op == "load" else 0
        partial: list[tuple[frozenset[int], frozenset[int], int, dict[Term, Term]]]
        partial = [(_NOTHING, frozenset([number]), own_load, {})]
        for value in self._inputs[number]:
            leaf = terms.source(value)
            choices = [_Cone(frozenset([value]), _NOTHING, 0, leaf)]
            choices += (
                cone
                for cone in self._cones.get(value, ())
                if (may_load or not cone.load)
                and not (cone.term.op == "const" and self._is_address(cone.term.value))
            )
            partial = [
                (both, members | cone.members, load or cone.load, {**inner, leaf: cone.term})
                for sources, members, load, inner in partial
                for cone in choices
                if len(both := sources | cone.sources) <= MOST_SOURCES
                and (cone.load in (0, load) or not load)
            ]
        groups = defaultdict(list)
        for sources, members, load, inner in sorted(partial, key=lambda cone: len(cone[1])):
            is_in_order = not load or all(self._waits_for[value] < load for value in sources)
            if is_in_order and sources.isdisjoint(members) and len(members) <= _MOST_MEMBERS:
                groups[len(sources), bool(load)].append((sources, members, load, inner))
        kept = []
        for group in groups.values():
            for part, most in ((group[:_SMALLEST], _SMALLEST), (group[_SMALLEST:][::-1], _LARGEST)):
                cones = (_Cone(s, m, load, terms.substituted(term, i)) for s, m, load, i in part)
                fast = (cone for cone in cones if self._is_fast(cone.term))
                kept += [cone for _, cone in zip(range(most), fast, strict=False)]
        return kept

    def _steps(self, root: int, cone: _Cone) -> Iterator[tuple[int, int]]:
        """Each pointer or counter that this cone reads last, and the node that steps it."""
        nodes = self._region.nodes
        if not cone.load and cone.term.op not in ("store", "branch"):
            yield from self._second_results(root, cone)
            return
        for value in sorted(cone.sources):
            for step in self._users[value]:
                term = nodes[step].term
                is_step = term and term.op in ("add", "sub") and step != root
                if not is_step or (value < REGISTERS and nodes[step].register != value):
                    continue
                last = cone.load or root
                others = {*self._users[value]} - {step} - cone.members
                is_last = all(self._waits_for[user] < last for user in others)
                later = {*self._users[step]} - cone.members
                is_early = all(user > last or not nodes[user].accesses for user in later)
                if cone.term.op == "branch":
                    is_last, is_early = True, not later
                is_apart = all(self._waits_for[source] < last for source in self._inputs[step])
                if is_last and is_early and is_apart and value not in self._region.results.values():
                    yield value, step

    def _second_results(self, root: int, cone: _Cone) -> Iterator[tuple[int, int]]:
        """An inner node that others need too can take the register of a source that is done."""
        nodes, results = self._region.nodes, self._region.results.values()
        for member in sorted(cone.members - {root}):
            outside = {*self._users[member]} - cone.members
            if (not outside and member not in results) or any(user < root for user in outside):
                continue
            done = [
                value
                for value in sorted(cone.sources)
                if value not in results and max(self._users[value]) <= root
            ]
            own = [
                v
                for v in done
                if nodes[member].register == (nodes[v].register if v in nodes else v)
            ]
            for value in (own or [value for value in done if value in nodes])[:1]:
                yield value, member

    def _inner_term(self, value: int, cone: _Cone) -> Term:
        """What a node gives, in terms of the cone's sources."""
        made = {terms.source(r): terms.const(n) for r, n in self._constants.items()}
        made |= {terms.source(source): terms.source(source) for source in cone.sources}
        for member in sorted(member for member in cone.members | {value} if member <= value):
            term = self._region.nodes[member].term
            assert term
            made[terms.source(member)] = terms.substituted(term, made)
        return made[terms.source(value)]

    def _match(self, root: int, cone: _Cone, pair: tuple[int, int] | None) -> Match | None:
        nodes, term, members = self._region.nodes, cone.term, cone.members
        stepped = None
        if pair is not None:
            value, stepped = pair
            term = Term("update", (terms.source(value), term, self._inner_term(stepped, cone)))
            members |= {stepped}
        elif len(members) == 1 and nodes[root].decoded:
            return None
        shares: defaultdict[int, float] = defaultdict(float)
        replaced = 0.0
        for member in sorted(members, reverse=True):
            share = 1.0 if member in (root, stepped) else shares[member]
            replaced += share * nodes[member].cost
            for value in self._inputs[member]:
                shares[value] += share / self._uses[value]
        if cone.load not in (0, root) and shares[cone.load] < 1 - 1e-9:
            return None  # it would have to be loaded twice
        template, sources, constants = _abstracted(term)
        if len(sources) > MOST_SOURCES or not members.isdisjoint(sources):
            return None
        if stepped and (not term.args[2].args or not self._is_fast(term)):
            return None
        ordered = (*sorted(members - {root}), root)
        own = tuple(shares[value] for value in sources)
        return Match(template, sources, constants, ordered, stepped, replaced, own)


def _abstracted(term: Term) -> tuple[Term, tuple[int, ...], tuple[int, ...]]:
    """With inputs numbered as they appear, and a hole for each use of a constant."""
    sources: list[int] = []
    constants: list[int] = []
    made: dict[Term, Term] = {}

    def visit(part: Term) -> Term:
        if part.op == "const":
            constants.append(part.value)
            return terms.hole(len(constants) - 1)
        if part not in made and part.op == "input":
            made[part] = terms.source(len(sources))
            sources.append(part.value)
        elif part not in made:
            made[part] = Term(part.op, tuple(map(visit, part.args)), part.value)
        return made[part]

    return visit(term), tuple(sources), tuple(constants)
