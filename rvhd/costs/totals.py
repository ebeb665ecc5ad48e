"""Sums of costs."""

from collections.abc import Iterable
from math import fsum
from operator import itemgetter

from rvhd.costs.pricing import Cost

_COUNT, _CYCLES, _DELAY, _ENERGY = map(itemgetter, range(len(Cost._fields)))


def total_of(costs: Iterable[Cost]) -> Cost:
    """The sum is rounded only once, so it does not depend on the order in which code was met."""
    costs = list(costs)
    return Cost(
        sum(map(_COUNT, costs)),
        sum(map(_CYCLES, costs)),
        fsum(map(_DELAY, costs)),
        fsum(map(_ENERGY, costs)),
    )
