"""The wire-load model: how long each net would be if the netlist were placed.

A tree over n points that are spread over a square grows as its side times (√n - 1). Cells lie near
the others of their module, and modules near the others of their parent, so a net's length is a sum
of such terms. benchmarks/wires.py fits their weights to placements, and checks them on others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rvhd.rtl_model.gates.library import PINS, Floats, Integers

if TYPE_CHECKING:
    from rvhd.rtl_model.gates.netlist import Netlist

#: The share of a block that its cells cover. Wires were placed at it, and areas are given at it.
UTILISATION = 0.65
WEIGHTS = {"neighbours": 2.75, "within": 0.026, "leaving": 0.01, "between": 0.25, "ports": 0.2}


def estimated_lengths(netlist: Netlist, paths: Sequence[tuple[str, ...]]) -> Floats:
    """In µm. `paths` names the instances, parents before their children."""
    terms = length_terms(netlist, paths)
    return np.asarray(np.sum([weight * terms[name] for name, weight in WEIGHTS.items()], axis=0))


def length_terms(netlist: Netlist, paths: Sequence[tuple[str, ...]]) -> dict[str, Floats]:
    count, areas = len(netlist.cell), netlist.by_node("area") / UTILISATION
    cells = np.flatnonzero(netlist.cell >= 0)
    # An end is a net and a cell that drives or reads it. Constants are tied off on the spot.
    nets = np.concatenate([cells, netlist.pins[cells].ravel()])
    nodes = np.concatenate([cells, cells.repeat(PINS)])
    nets, nodes = nets[nets > 1], nodes[nets > 1]

    def by_net(nets: Integers, lengths: Floats) -> Floats:
        return np.bincount(nets, lengths, count).astype(float)

    own_areas = np.bincount(netlist.instance, areas, len(paths))
    touched, ends = np.unique(nets * len(paths) + netlist.instance[nodes], return_counts=True)
    net, instance = np.divmod(touched, len(paths))
    sides, is_crossing = np.sqrt(own_areas)[instance], np.bincount(net)[net] > 1
    terms = {
        "neighbours": by_net(nets, np.sqrt(areas[nodes]) * (1 - 1 / np.bincount(nets)[nets])),
        "within": by_net(net, sides * (np.sqrt(np.maximum(ends - 1, 1)) - 1)),
        "leaving": by_net(net, sides * is_crossing),
        "between": np.zeros(count),
        "ports": np.zeros(count),
    }
    for parent in dict.fromkeys(path[:-1] for path in paths):
        # The parts of a parent are its own cells, and each child with all that is inside it.
        inside = np.array([path[: len(parent)] == parent for path in paths])
        part = np.array([paths.index(path[: len(parent) + 1]) for path in paths])
        reached = np.unique((net * len(paths) + part[instance])[inside[instance]]) // len(paths)
        parts = np.bincount(reached, None, count).clip(1)
        terms["between"] += np.sqrt(own_areas[inside].sum()) * (np.sqrt(parts) - 1)
    ports = np.concatenate([*netlist.inputs.values(), *netlist.outputs.values()])
    terms["ports"][np.intersect1d(ports, nets)] = np.sqrt(areas.sum())
    return terms
