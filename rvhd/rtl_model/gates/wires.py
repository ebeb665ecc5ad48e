"""The wire-load model: how long each net would be if the netlist were placed.

A net's length is a weighted sum of the terms below. benchmarks/wires.py fits the weights to
placements, and checks them on others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rvhd.rtl_model.gates.library import Floats

if TYPE_CHECKING:
    from rvhd.rtl_model.gates.netlist import Netlist

#: The share of a block that its cells cover. Wires were placed at it, and areas are given at it.
UTILISATION = 0.65
WEIGHTS = {
    # A step to a neighbouring cell for each sink.
    "sinks": 2.017,
    # The more sinks, the further apart they lie.
    "spread": 0.345,
    # A sink is drawn away by its other inputs, the more so the more cells they feed.
    "pull": 0.119,
    # A tree over n modules in their parent's square grows as its side times (√n - 1).
    "modules": 0.186,
    # A port runs to the side of the block.
    "port": 0.233,
}
#: Nets with more sinks than this are no more thinly spread.
_WIDEST = 64


def estimated_lengths(netlist: Netlist, paths: Sequence[tuple[str, ...]]) -> Floats:
    """In µm. `paths` names the instances, parents before their children."""
    terms = length_terms(netlist, paths)
    return np.asarray(np.sum([weight * terms[name] for name, weight in WEIGHTS.items()], axis=0))


def length_terms(netlist: Netlist, paths: Sequence[tuple[str, ...]]) -> dict[str, Floats]:
    count, areas = len(netlist.cell), netlist.by_node("area") / UTILISATION
    step = np.sqrt(areas[netlist.cell >= 0].mean())
    fanouts = np.bincount(netlist.pins.ravel(), minlength=count)
    fanouts[:2] = 0  # constants are tied off on the spot
    spreads = np.log(fanouts.clip(1, _WIDEST))
    from_others = spreads[netlist.pins].sum(axis=1, keepdims=True) - spreads[netlist.pins]
    is_port = np.zeros(count, bool)
    is_port[np.concatenate([*netlist.outputs.values()])] = True
    is_port[np.concatenate([*netlist.inputs.values()])] = True
    is_port &= (fanouts > 0) | (netlist.cell >= 0)
    return {
        "sinks": step * fanouts,
        "spread": step * fanouts * spreads,
        "pull": step
        * np.bincount(netlist.pins.ravel(), from_others.ravel(), count)
        * (fanouts > 0),
        "modules": _between_modules(netlist, paths, areas),
        "port": np.sqrt(areas.sum()) * is_port,
    }


def _between_modules(netlist: Netlist, paths: Sequence[tuple[str, ...]], areas: Floats) -> Floats:
    cells = np.flatnonzero(netlist.cell >= 0)
    ends = np.column_stack([cells, netlist.pins[cells]])
    touched = np.unique((ends * len(paths) + netlist.instance[cells, None])[ends > 1])
    nets, instances = np.divmod(touched, len(paths))
    lengths = np.zeros(len(netlist.cell))
    for parent in dict.fromkeys(path[:-1] for path in paths):
        # The parts of a parent are its own cells, and each child with all that is inside it.
        inside = np.array([path[: len(parent)] == parent for path in paths])
        part = np.array([paths.index(path[: len(parent) + 1]) for path in paths])
        reached = np.unique((nets * len(paths) + part[instances])[inside[instances]]) // len(paths)
        parts = np.bincount(reached, minlength=len(lengths)).clip(1)
        lengths += np.sqrt(areas[inside[netlist.instance]].sum()) * (np.sqrt(parts) - 1)
    return lengths
