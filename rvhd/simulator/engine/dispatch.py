"""Chooses among known guest addresses: a region's entries, or an indirect jump's targets."""

from collections.abc import Mapping

from rvhd.native import USUALLY, Function, Term, weights

_MAX_COMPARED_TARGETS = 3
#: The most bytes of guest code that a jump table covers.
_MAX_TABLE_SPAN = 0x10000


def by_comparing(f: Function, pc: Term, odds: Mapping[int | None, int]) -> dict[int | None, str]:
    """Ends the IR block, and gives a label for each address. None stands for all others."""
    labels = {address: f.label() for address in odds}
    known = [address for address in odds if address is not None]
    cases = " ".join(f"i32 {address}, label %{labels[address]}" for address in known)
    profile = weights(odds[None], *(odds[address] for address in known))
    f.end(f"switch i32 {pc}, label %{labels[None]} [{cases}]{profile}")
    return labels


def quickest(
    f: Function, pc: Term, odds: Mapping[int | None, int], alignment: int
) -> dict[int | None, str]:
    """As `by_comparing`, for an aligned `pc`. LLVM would make no table of such sparse cases."""
    known = [address for address in odds if address is not None]
    if len(known) <= _MAX_COMPARED_TARGETS or max(known) - min(known) > _MAX_TABLE_SPAN:
        return by_comparing(f, pc, odds)
    labels = {address: f.label() for address in odds}
    addresses = range(min(known), max(known) + alignment, alignment)

    def place(address: int | None) -> str:
        return f"blockaddress({f.symbol}, %{labels[address]})"

    def entry(address: int) -> Term:
        """Distances between labels need no relocation."""
        ends = (f"i64 ptrtoint (ptr {place(end)} to i64)" for end in (address, None))
        return f"trunc (i64 sub ({', '.join(ends)}) to i32)" if address in labels else 0

    table, inside = f.table("i32", list(map(entry, addresses))), f.label()
    offset = f.let(f"sub i32 {pc}, {addresses[0]}")
    is_inside = f.let(f"icmp ule i32 {offset}, {addresses[-1] - addresses[0]}")
    f.branch(is_inside, inside, labels[None], USUALLY)
    f.start(inside)
    cell = f.let(f"getelementptr [{4 // alignment} x i8], ptr {table}, i64 {f.wide(offset)}")
    distance = f.let(f"sext i32 {f.load('i32', cell)} to i64")
    listed = ", ".join(f"label %{label}" for label in labels.values())
    f.end(f"indirectbr ptr {f.at(distance, place(None))}, [{listed}]{weights(*odds.values())}")
    return labels
