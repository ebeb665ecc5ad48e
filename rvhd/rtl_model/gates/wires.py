"""The wire-load model: how long each net would be if the netlist were placed.

A net's length is a weighted sum of the terms below. benchmarks/wires.py fits the weights to
placements, and checks them on others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rvhd.rtl_model.gates.liberty_cells import PINS
from rvhd.rtl_model.gates.lookup_tables import Floats

if TYPE_CHECKING:
    from rvhd.rtl_model.gates.netlist import Netlist

#: The share of a block that its cells cover. Wires were placed at it, and areas are given at it.
UTILISATION = 0.65
WEIGHTS = {
    # A step to a neighbouring cell for each sink.
    "sinks": 1.509,
    # A net with many sinks spans its module.
    "many": 0.072,
    # One with very many, such as a register's select line, spans some of the whole block.
    "very_many": 0.197,
    # A sink is drawn away by its other inputs, the more so the more cells they feed.
    "pull": 0.147,
    # Any net is longer in a larger module.
    "room": 0.013,
    # A tree over n modules in their parent's square grows as its side times (√n - 1).
    "modules": 0.125,
    # A sink is also drawn towards the other modules that it feeds.
    "pull_between": 0.035,
    # A port runs to the side of the block.
    "port": 0.257,
    # An input's sinks are spread over the whole block.
    "input": 0.077,
}
#: The numbers of sinks from which the terms `many` and `very_many` apply.
_MANY = 5
_VERY_MANY = 17
#: Nets with more sinks than this are no more thinly spread.
_WIDEST = 64


def estimated_lengths(netlist: Netlist, paths: Sequence[tuple[str, ...]]) -> Floats:
    """The length of each net, in µm. `paths` names the instances, parents before their children."""
    terms = length_terms(netlist, paths)
    return np.asarray(np.sum([weight * terms[name] for name, weight in WEIGHTS.items()], axis=0))


def length_terms(netlist: Netlist, paths: Sequence[tuple[str, ...]]) -> dict[str, Floats]:
    """The value of each term of `WEIGHTS` for each net, in µm."""
    count = len(netlist.cell)
    areas = netlist.by_node("area") / UTILISATION
    step = np.sqrt(areas[netlist.cell >= 0].mean())
    fanouts = np.bincount(netlist.pins.ravel(), minlength=count)
    fanouts[:2] = 0  # constants are tied off on the spot
    spreads = np.log(fanouts.clip(1, _WIDEST))
    pulls = spreads[netlist.pins].sum(axis=1, keepdims=True) - spreads[netlist.pins]
    # By parent and instance: whether the instance is that parent, or lies inside it.
    inside = np.array([[path[: len(parent)] == parent for path in paths] for parent in paths])
    sides = np.sqrt(inside @ np.bincount(netlist.instance, areas, len(paths)))
    between = _between_modules(netlist, paths, inside, sides)
    is_cell = netlist.cell >= 0
    is_read = fanouts > 0
    is_input = is_read & ~is_cell
    is_output = np.zeros(count, bool)
    is_output[np.concatenate([*netlist.outputs.values()])] = True
    room = sides[netlist.instance] * (is_cell & is_read)

    def over_sinks(by_pin: Floats) -> Floats:
        return np.asarray(np.bincount(netlist.pins.ravel(), by_pin.ravel(), count) * is_read)

    return {
        "sinks": step * fanouts,
        "many": room * np.sqrt(fanouts.clip(0, _WIDEST)) * (fanouts >= _MANY),
        "very_many": sides[0] * (fanouts >= _VERY_MANY),
        "pull": step * over_sinks(pulls),
        "room": room,
        "modules": between,
        "pull_between": over_sinks((between / fanouts.clip(1)).repeat(PINS)),
        "port": sides[0] * (is_input | is_output & is_cell),
        "input": sides[0] * np.sqrt(fanouts) * is_input,
    }


def _between_modules(
    netlist: Netlist, paths: Sequence[tuple[str, ...]], inside: NDArray[np.bool_], sides: Floats
) -> Floats:
    cells = np.flatnonzero(netlist.cell >= 0)
    ends = np.column_stack([cells, netlist.pins[cells]])
    touched = np.unique((ends * len(paths) + netlist.instance[cells, None])[ends > 1])
    nets, instances = np.divmod(touched, len(paths))
    lengths = np.zeros(len(netlist.cell))
    for parent in sorted({paths.index(path[:-1]) for path in paths}):
        # The parts of a parent are its own cells, and each child with all that is inside it.
        part = np.array([paths.index(path[: len(paths[parent]) + 1]) for path in paths])
        reached = np.unique((nets * len(paths) + part[instances])[inside[parent, instances]])
        parts = np.bincount(reached // len(paths), minlength=len(lengths)).clip(1)
        lengths += sides[parent] * (np.sqrt(parts) - 1)
    return lengths
