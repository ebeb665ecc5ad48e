"""Sums of costs."""

from collections.abc import Iterable, Mapping

from rvhd.costs.pricing import Cost


def total_of(costs: Iterable[Cost]) -> Cost:
    """Sorted first, so that rounding does not depend on the order in which code was met."""
    return Cost(*(sum(column) for column in zip(*sorted(costs), strict=True)))


def shortened(costs: Mapping[str, Cost], top: int) -> list[tuple[str, Cost]]:
    """The first `top` rows and one for the rest, or all of them if `top` is zero."""
    rows = list(costs.items())
    if top and len(rows) > top + 1:
        rows[top:] = [(f"({len(rows) - top:,} more)", total_of(cost for _, cost in rows[top:]))]
    return rows
