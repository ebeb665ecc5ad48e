"""Static timing, and what each edge of each net costs in time and energy.

Loads are pins and wires. Slews are the worst that any input can cause. The clock tree costs energy,
and is taken to be balanced: it reaches every flip-flop at once, through a clock gate or not.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rvhd.rtl_model.gates.liberty_cells import IDEAL_SLEW, RISE
from rvhd.rtl_model.gates.lookup_tables import Floats, Integers
from rvhd.rtl_model.gates.netlist import CLOCK, Netlist

_NO_PATH = -1e9


class ExternalPath(NamedTuple):
    """How a signal reaches an input from outside the netlist."""

    #: The outputs that it starts from. Without any, it starts at the clock edge.
    causes: Sequence[str]
    #: Whether a memory access lies on the way.
    is_access: bool


class AnnotatedNetlist:
    """Arrays by node, then by input, then by edge."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self._tables, pins, count = netlist.library.tables, netlist.pins, len(netlist.cell)
        capacitance = netlist.by_node("capacitance")
        by_edge = (capacitance[..., edge].ravel() for edge in (0, 1))
        pin_loads = np.stack([np.bincount(pins.ravel(), c, count) for c in by_edge], axis=1)
        self._loads = pin_loads + netlist.wire_loads[:, None]
        # Elmore's delay for a line with its load spread along it. kΩ times pF gives ns.
        half_resistance = netlist.length * netlist.library.wires.ohm_per_um / 1000 / 2
        self._slews = np.full((count, 2), IDEAL_SLEW)
        #: By the input's edge and the output's.
        self.delays = np.full((*pins.shape, 2, 2), _NO_PATH, np.float32)
        delays, slews = netlist.by_node("delay"), netlist.by_node("slew")
        stored = np.flatnonzero(netlist.is_flip_flop)
        for nodes in (stored, *self._levels()):
            node, pin, cause, edge = np.nonzero(delays[nodes])
            arcs = nodes[node], pin, cause, edge
            slew = self._slews[pins[arcs[:2]], cause] if nodes is not stored else IDEAL_SLEW
            load = self._loads[nodes[node], edge]
            in_wire = half_resistance[nodes[node]] * load
            self.delays[arcs] = self._tables.at(delays[arcs], slew, load) + in_wire
            self._slews[nodes] = 0
            np.maximum.at(
                self._slews, (nodes[node], edge), self._tables.at(slews[arcs], slew, load)
            )
        self._stored = stored
        self._add_energies()

    def longest_paths(
        self, external: Mapping[str, ExternalPath], through: Integers | None = None
    ) -> list[float]:
        """The longest path with no memory access on it, with one, and with two; 0 if there is none.

        With `through`, only paths that pass one of these nodes count.
        """
        netlist, clocked = self.netlist, np.flatnonzero(self.netlist.is_clocked)
        # By node, edge, whether the path has passed `through`, and its number of accesses.
        arrival = np.full((len(netlist.cell), 2, 2, 3), _NO_PATH, np.float32)
        marked = np.full(len(netlist.cell), through is None)
        marked[[] if through is None else through] = True
        arrival[self._stored, :, 0, 0] = self.delays[self._stored, 1, RISE]
        for name, (causes, is_access) in external.items():
            if not causes:
                arrival[netlist.inputs[name], :, 0, int(is_access)] = 0
        arrival[marked, :, 1] = arrival[marked, :, 0]
        setup = netlist.by_node("setup")[clocked, None, None, None]
        while True:
            for nodes in self._levels():
                reached = arrival[netlist.pins[nodes]][:, :, :, None]
                latest = (reached + self.delays[nodes][..., None, None]).max(axis=(1, 2))
                latest[marked[nodes], :, 1] = latest[marked[nodes], :, 0]
                arrival[nodes] = np.maximum(latest, _NO_PATH)
            settled = True
            for name, (causes, is_access) in external.items():
                if causes:
                    asked = np.concatenate([netlist.outputs[cause] for cause in causes])
                    answered = arrival[asked].max(axis=(0, 1))
                    if is_access:
                        answered = np.roll(answered, 1, axis=1)
                        answered[:, 0] = _NO_PATH
                    known = arrival[netlist.inputs[name]]
                    settled &= not ((answered > known) & (answered >= 0)).any()
                    arrival[netlist.inputs[name]] = np.maximum(known, answered)
            if settled:
                outputs = arrival[np.concatenate([*netlist.outputs.values()])]
                ends = np.concatenate([arrival[netlist.pins[clocked, 0]] + setup, outputs])
                return [max(float(end), 0.0) for end in ends[:, :, 1].max(axis=(0, 1))]

    def _levels(self) -> list[Integers]:
        return [np.arange(start, end) for start, end in pairwise(self.netlist.levels)]

    def _add_energies(self) -> None:
        netlist, pins, count = self.netlist, self.netlist.pins, len(self.netlist.cell)
        clocked = netlist.is_clocked
        slews = self._slews[pins].mean(axis=2)
        slews[clocked, 1] = IDEAL_SLEW

        def mean_edge(attribute: str, loads: Floats) -> Floats:
            tables, energies = netlist.by_node(attribute), np.zeros((*pins.shape, 2))
            node, pin, _ = used = np.nonzero(tables)
            energies[used] = self._tables.at(tables[used], slews[node, pin], loads[node])
            return np.asarray(energies.mean(axis=2))

        per_pf = netlist.library.voltage**2 / 2
        charging = netlist.by_node("capacitance").mean(axis=2) * per_pf
        at_pins = charging + mean_edge("pin_energy", np.zeros(count))
        at_nets = np.bincount(pins.ravel(), at_pins.ravel(), count) + netlist.wire_loads * per_pf
        #: For an edge of the output that each input causes, with all that it costs its sinks.
        self.energies = mean_edge("energy", self._loads.mean(axis=1)) + at_nets[:, None]

        # A branch of the clock tree switches whenever its source does: a clock gate, or the port.
        sources, clock = netlist.sources, netlist.inputs[CLOCK][0]
        in_branches = np.bincount(sources, self.energies[:, 0] * netlist.is_buffer, count)
        is_gate = netlist.cell == netlist.library.clock_gate
        self.energies[is_gate, 1] += in_branches[is_gate]
        ungated = clocked & (sources[pins[:, 1]] == clock)
        shares = np.where(ungated, at_pins[:, 1], 0.0) / (at_pins[ungated, 1].sum() or 1.0)
        #: For a cycle: the ungated tree, shared among the cells that hang on it.
        self.clock_energies = 2 * (at_nets[clock] + in_branches[clock]) * shares
