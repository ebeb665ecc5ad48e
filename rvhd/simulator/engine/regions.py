"""The flow graph of a region, which is translated into one function; see `code_map`."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property

from rvhd.flow import Flow
from rvhd.isa import Decoded
from rvhd.system.stalls import Charge

#: The share of a block's runs below which one of its edges is not planned for.
_RARE = 0.2


@dataclass
class Profile:
    """What is known about the code so far."""

    #: How often each address ran, and how often it jumped.
    counts: dict[int, tuple[int, int]]
    #: The pairs of source and target seen at indirect jumps and calls.
    jumps: set[tuple[int, int]]
    #: Addresses at which translated code should be enterable.
    entries: set[int]
    #: Blocks whose memory accesses keep failing the quick check, and so call `slow_access`.
    slow_path_blocks: set[int]
    #: Addresses at which a region must start.
    cuts: frozenset[int] = frozenset()
    #: There is RAM all round the program's data, so a check may ask for more than is needed.
    is_roomy: bool = False
    #: Every call has to be made as a call.
    tracks_calls: bool = False

    @cached_property
    def total(self) -> int:
        """How many instructions have run."""
        return sum(count for count, _ in self.counts.values())

    #: The mnemonics that the core lacks.
    lacks: Container[str] = ()


@dataclass(eq=False)
class Edge:
    """None stands for everything outside the region."""

    source: Block | None
    target: Block | None
    #: Where it leads, if that is known before running.
    address: int | None
    weight: int
    taken: bool = False
    #: It closes a loop.
    is_back: bool = False
    #: Only edges off the spanning tree are counted.
    counter: int | None = None
    #: For an exit from the middle of a block: the first instruction that did not run.
    position: int | None = None

    @property
    def cycles(self) -> int:
        """What taking it costs."""
        return self.source.charges[-1].event_cycles if self.taken and self.source else 0


@dataclass(eq=False)
class Block:
    addresses: list[int]
    instructions: list[Decoded]
    charges: list[Charge]
    flow: Flow
    count: int
    takes_slow_path: bool
    #: By position: a note that is in the charge already, and is left only for the interpreter.
    notes: dict[int, int]
    incoming: list[Edge] = field(default_factory=list)
    outgoing: list[Edge] = field(default_factory=list)
    #: It is where an inlined call returns, and the copy of the callee still makes calls.
    follows_nested_call: bool = False
    #: Its place in reverse postorder.
    rank: int = -1

    @property
    def start(self) -> int:
        return self.addresses[0]

    @property
    def end(self) -> int:
        return self.addresses[-1] + self.instructions[-1].size

    @property
    def is_header(self) -> bool:
        return any(edge.is_back for edge in self.incoming)

    def usual_edges(self) -> list[Edge]:
        """The ways on that are not rare, and along which what is known stays true."""
        if self.flow == "call":
            return []
        return [edge for edge in self.outgoing if edge.weight >= _RARE * self.count]


@dataclass
class Region:
    #: The lowest address of its own code, as against that of inlined callees.
    start: int
    #: In reverse postorder.
    blocks: list[Block]
    entries: list[Edge]
    jumps: list[tuple[int, int]]
    #: The words that the translation depends on, by address.
    code: dict[int, int]
    is_roomy: bool

    @property
    def signature(self) -> int:
        """Equal for two regions when translating the second would gain nothing."""
        blocks = sorted((block.start, block.end, block.takes_slow_path) for block in self.blocks)
        entries = sorted(edge.address or 0 for edge in self.entries)
        return hash((*blocks, *entries, *self.jumps))
