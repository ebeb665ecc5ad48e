"""Decides which context follows which: the tree of calls, and what is measured."""

import operator
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

from rvhd.costs.calls import UNRESOLVED, Chain, Counts
from rvhd.errors import RvhdError
from rvhd.flow import Code, function_starts, jumps_in
from rvhd.isa import InstructionSet
from rvhd.program import Program
from rvhd.simulator.calls.call_layout import MEASURED, ROOT, Tracking

#: A call deeper than this is counted with its caller.
MAX_DEPTH = 60
#: Beyond this many chains, a caller's new callees are counted together.
MAX_CHAINS = 10_000
#: Functions that call one another do so in every order, so recursion has a far lower limit.
MAX_CHAINS_FOR_RECURSION = 1000


class Contexts:
    """Tells the measured function's calls from the rest of the run, and no more."""

    def __init__(self, measured: int | None) -> None:
        self.measured = measured
        marks = frozenset(() if measured is None else [measured])
        self.tracking = Tracking(marks, sees_every_call=False)

    def after(self, context: int, address: int) -> int:
        """The context once control has been called to an address, or has reached a marked one."""
        return context | MEASURED if address == self.measured else context

    def is_reported(self, context: int) -> bool:
        return self.measured is None or bool(context & MEASURED)

    def by_chain(self, parts: dict[int, Counts]) -> dict[Chain, Counts] | None:
        return None


class CallTree(Contexts):
    """A context for each chain of calls. With a measured function, chains start there."""

    def __init__(self, program: Program, isa: InstructionSet, measured: int | None) -> None:
        super().__init__(measured)
        code, jumps = Code.of(program.segments, isa), list(jumps_in(program, isa))
        sites = [(pc, decoded.instruction) for pc, _ in jumps if (decoded := code.at(pc))]
        self._starts = sorted({*function_starts(program, isa, sites), *self.tracking.marks})
        starts = {start for start in self._starts if start % isa.alignment == 0}
        #: Where a jump from one function lands in the middle of another.
        self._resumptions = {
            target
            for pc, target in jumps
            if self._start_of(pc) != self._start_of(target) and code.callee(pc) is None
        } - starts
        self.tracking = Tracking(frozenset(starts | self._resumptions), sees_every_call=True)
        self.chains: dict[int, Chain] = {ROOT: ()}
        self._contexts: dict[Chain, int] = {(): ROOT}

    def after(self, context: int, address: int) -> int:
        if not self.is_reported(context) and address != self.measured:
            return context
        chain = self._chain_after(self.chains[context], address)
        is_new = chain not in self._contexts
        if is_new and address in chain[:-1] and len(self.chains) >= MAX_CHAINS_FOR_RECURSION:
            return context
        if is_new and len(self.chains) >= MAX_CHAINS:
            chain = (*chain[:-1], UNRESOLVED)
        if chain not in self._contexts:
            number = ROOT + 2 * len(self.chains) + (0 if self.measured is None else MEASURED)
            self._contexts[chain] = number
            self.chains[number] = chain
        return self._contexts[chain]

    def by_chain(self, parts: dict[int, Counts]) -> dict[Chain, Counts]:
        return {self.chains[context]: counts for context, counts in parts.items()}

    def _chain_after(self, chain: Chain, address: int) -> Chain:
        if address in self._resumptions:
            resumed = (c for c in _prefixes(chain) if c[-1] == self._start_of(address))
            return next(resumed, chain)
        if UNRESOLVED in chain[-1:]:
            return chain
        # Recursion goes back to an earlier link, but only past functions that stay in the chain.
        # So a function is in the chain for exactly as long as a call of it is under way.
        for earlier in _prefixes(chain):
            if earlier[-1] == address:
                return earlier
            if earlier[-1] not in earlier[:-1]:
                break
        return chain if len(chain) >= MAX_DEPTH else (*chain, address)

    def _start_of(self, address: int) -> int:
        return self._starts[bisect_right(self._starts, address) - 1]


def find_function(program: Program, function: str | int, alignment: int) -> tuple[str, int]:
    """The name and address of a function, given either, or `name@address` as reports write it."""
    if isinstance(function, str) and function not in program.symbols_by_name:
        with suppress(ValueError):
            function = int(function.rpartition("@")[2], 16 if "0x" in function else 10)
    if isinstance(function, str):
        name, address = function, _address_of_name(program, function)
    else:
        address = operator.index(function)
        name = program.label_at(address) or f"{address:#010x}"
    is_code = any(s.executable and 0 <= address - s.address < s.size for s in program.segments)
    symbol = program.symbols_by_name.get(name)
    if address % alignment or not is_code or (symbol and symbol.kind == "object"):
        raise RvhdError(f"cannot measure {name}: it is not a function in {program.name}'s code")
    return name, address


def _address_of_name(program: Program, name: str) -> int:
    addresses = sorted({symbol.address for symbol in program.symbols if symbol.name == name})
    if len(addresses) == 1 or (addresses and program.symbol(name).is_global):
        return program.symbol(name).address
    if addresses:
        choices = " or ".join(f"{name}@{address:#x}" for address in addresses)
        raise RvhdError(f"cannot measure {name}: several functions have that name; say {choices}")
    if not program.symbols:
        raise RvhdError(f"cannot measure {name}: {program.name} has no symbols; give an address")
    if copies := [n for n in program.symbols_by_name if n.startswith(f"{name}.")]:
        raise RvhdError(
            f"cannot measure {name}: the compiler has replaced it with {' and '.join(copies)}. "
            "Measure that, or give the function __attribute__((noipa))."
        )
    try:
        return program.symbol(name).address
    except RvhdError as error:
        hint = "If the compiler inlined it, give it __attribute__((noinline))."
        raise RvhdError(f"cannot measure {name}: {error}\n{hint}") from None


def _prefixes(chain: Chain) -> Iterator[Chain]:
    """The chain and its callers' chains, longest first."""
    return (chain[:length] for length in range(len(chain), 0, -1))
