"""Sums of costs."""

from collections.abc import Iterable
from math import fsum
from operator import itemgetter

from rvhd.costs.pricing import Cost

_COLUMNS = [itemgetter(index) for index in range(len(Cost._fields))]


def total_of(costs: Iterable[Cost]) -> Cost:
    """Rounded only once, so that it does not depend on the order in which code was met."""
    costs = list(costs)
    count, cycles, delay, energy = (map(column, costs) for column in _COLUMNS)
    return Cost(sum(count), sum(cycles), fsum(delay), fsum(energy))
