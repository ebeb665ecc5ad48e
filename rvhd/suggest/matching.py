"""Finds the patterns in a region that one instruction could replace.

A *cone* is a node with some of the nodes that feed it, however far apart they are. Cones grow
from those of a node's operands, as in mapping logic to an FPGA's look-up tables. A node that others
need too may be inside a cone: it is then computed twice, and only its share counts as saved.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from rvhd.suggest import terms
from rvhd.suggest.regions import REGISTERS, Region
from rvhd.suggest.terms import Term

MAX_SOURCES = 3
_MAX_MEMBERS = 24
#: Of a node's cones with equally many sources, this many of the smallest and largest are kept.
_SMALLEST = 2
_LARGEST = 3


class Match(NamedTuple):
    #: The behaviour, with its inputs and its constants numbered in order.
    template: Term
    sources: tuple[int, ...]
    constants: tuple[int, ...]
    #: The nodes whose work it does. The last is the root.
    members: tuple[int, ...]
    #: The node that gives the first source's register a new value, if it does that too.
    stepped: int | None
    #: The cost of the instructions that it makes unnecessary.
    replaced: float
    #: For each source, the share of its uses that are within this pattern.
    shares: tuple[float, ...]


class _Cone(NamedTuple):
    sources: frozenset[int]
    members: frozenset[int]
    #: The load that is among them, or zero.
    load: int
    term: Term


class _PartialCone(NamedTuple):
    """A root with cones for some of its operands, which are not yet put into its term."""

    sources: frozenset[int]
    members: frozenset[int]
    load: int
    operands: dict[Term, Term]

    def completed(self, root: Term) -> _Cone:
        return _Cone(self.sources, self.members, self.load, terms.substituted(root, self.operands))


class _Update(NamedTuple):
    """A source whose register the instruction overwrites, and the node that gives the new value."""

    source: int
    node: int


_EMPTY = frozenset[int]()


class Matcher:
    """`is_fast` says whether a term fits in a cycle. An `is_address` constant is never built in."""

    def __init__(
        self, region: Region, is_fast: Callable[[Term], bool], is_address: Callable[[int], bool]
    ) -> None:
        self._region = region
        self._is_fast = is_fast
        self._is_address = is_address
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
            register: [_Cone(_EMPTY, _EMPTY, 0, terms.const(number))]
            for register, number in self._constants.items()
        }

    def matches(self) -> Iterator[Match]:
        for number, node in self._region.nodes.items():
            self._cones[number] = self._grown(number, node.term) if node.term else []
            for cone in self._cones[number]:
                for update in (None, *self._updates(number, cone)):
                    if match := self._match(number, cone, update):
                        yield match

    def _grown(self, root: int, term: Term) -> list[_Cone]:
        """A few of the smallest and largest cones at this root, of each number of sources."""
        groups = defaultdict(list)
        for cone in sorted(self._combinations(root, term), key=lambda cone: len(cone.members)):
            if self._is_valid(cone):
                groups[len(cone.sources), bool(cone.load)].append(cone)
        kept: list[_Cone] = []
        for group in groups.values():
            kept += self._fast_cones(group[:_SMALLEST], term)
            kept += islice(self._fast_cones(reversed(group[_SMALLEST:]), term), _LARGEST)
        return kept

    def _combinations(self, root: int, term: Term) -> list[_PartialCone]:
        """Every way to take each operand as a source or as one of its cones, with one load."""
        may_load = term.op not in ("load", "store", "branch")
        own_load = root if term.op == "load" else 0
        partial = [_PartialCone(_EMPTY, frozenset([root]), own_load, {})]
        for value in self._inputs[root]:
            leaf = terms.source(value)
            choices = [_Cone(frozenset([value]), _EMPTY, 0, leaf)]
            for cone in self._cones.get(value, ()):
                is_address = cone.term.op == "const" and self._is_address(cone.term.value)
                if (may_load or not cone.load) and not is_address:
                    choices.append(cone)
            extended = []
            for before, cone in product(partial, choices):
                sources = before.sources | cone.sources
                has_two_loads = before.load and cone.load not in (0, before.load)
                if len(sources) <= MAX_SOURCES and not has_two_loads:
                    members = before.members | cone.members
                    operands = {**before.operands, leaf: cone.term}
                    load = before.load or cone.load
                    extended.append(_PartialCone(sources, members, load, operands))
            partial = extended
        return partial

    def _is_valid(self, cone: _PartialCone) -> bool:
        if cone.load and any(self._waits_for[value] >= cone.load for value in cone.sources):
            return False  # the load would have to follow a later access
        return cone.sources.isdisjoint(cone.members) and len(cone.members) <= _MAX_MEMBERS

    def _fast_cones(self, partial: Iterable[_PartialCone], root: Term) -> Iterator[_Cone]:
        cones = (cone.completed(root) for cone in partial)
        return (cone for cone in cones if self._is_fast(cone.term))

    def _updates(self, root: int, cone: _Cone) -> Iterator[_Update]:
        """The second values that the cone's instruction could also write."""
        if not cone.load and cone.term.has_result:
            yield from self._second_results(root, cone)
            return
        for source in sorted(cone.sources):
            for user in self._users[source]:
                if user != root and self._can_step(root, cone, source, user):
                    yield _Update(source, user)

    def _can_step(self, root: int, cone: _Cone, source: int, step: int) -> bool:
        """Whether node `step` advances a pointer or counter, and can join this access or branch."""
        nodes = self._region.nodes
        term = nodes[step].term
        if not term or term.op not in ("add", "sub") or source in self._region.results.values():
            return False
        if source < REGISTERS and nodes[step].register != source:
            return False
        position = cone.load or root
        if any(self._waits_for[value] >= position for value in self._inputs[step]):
            return False
        new_readers = {*self._users[step]} - cone.members
        if cone.term.op == "branch":
            return not new_readers
        old_readers = {*self._users[source]} - {step} - cone.members
        if any(self._waits_for[reader] >= position for reader in old_readers):
            return False
        return all(reader > position or not nodes[reader].accesses for reader in new_readers)

    def _second_results(self, root: int, cone: _Cone) -> Iterator[_Update]:
        """An inner node that others need too can take the register of a source that dies here."""
        nodes = self._region.nodes
        results = self._region.results.values()
        for member in sorted(cone.members - {root}):
            outside = {*self._users[member]} - cone.members
            if (not outside and member not in results) or any(user < root for user in outside):
                continue
            dying = [
                value
                for value in sorted(cone.sources)
                if value not in results and max(self._users[value]) <= root
            ]
            register = nodes[member].register
            choices = [value for value in dying if self._region.register_of(value) == register]
            choices += [value for value in dying if value in nodes]
            if choices:
                yield _Update(choices[0], member)

    def _inner_term(self, value: int, cone: _Cone) -> Term:
        """What a node gives, in terms of the cone's sources."""
        made = {terms.source(r): terms.const(n) for r, n in self._constants.items()}
        made |= {terms.source(source): terms.source(source) for source in cone.sources}
        for member in sorted(member for member in cone.members | {value} if member <= value):
            term = self._region.nodes[member].term
            assert term
            made[terms.source(member)] = terms.substituted(term, made)
        return made[terms.source(value)]

    def _match(self, root: int, cone: _Cone, update: _Update | None) -> Match | None:
        nodes = self._region.nodes
        term, members = cone.term, cone.members
        stepped = None
        if update is not None:
            stepped = update.node
            new_value = self._inner_term(stepped, cone)
            term = Term("update", (terms.source(update.source), term, new_value))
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
        if len(sources) > MAX_SOURCES or not members.isdisjoint(sources):
            return None
        if stepped and (not term.args[2].args or not self._is_fast(term)):
            return None
        ordered = (*sorted(members - {root}), root)
        own = tuple(shares[value] for value in sources)
        return Match(template, sources, constants, ordered, stepped, replaced, own)


def _abstracted(term: Term) -> tuple[Term, tuple[int, ...], tuple[int, ...]]:
    """Return a template, its sources and its constants. Each use of a constant becomes a hole."""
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
