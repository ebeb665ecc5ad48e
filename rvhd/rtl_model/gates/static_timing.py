"""Static timing, and what each edge of each net costs in time and energy.

Loads are pins and wires. Slews are the worst that any input can cause. The clock tree costs energy,
and is taken to be balanced: it reaches every flip-flop at once, through a clock gate or not.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    """A netlist with its delays and energies. Arrays go by node, then by input, then by edge."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self._tables = netlist.library.tables
        pins, count = netlist.pins, len(netlist.cell)
        capacitance = netlist.by_node("capacitance")
        by_edge = (capacitance[..., edge].ravel() for edge in (0, 1))
        pin_loads = np.stack([np.bincount(pins.ravel(), c, count) for c in by_edge], axis=1)
        self._loads = pin_loads + netlist.wire_loads[:, None]
        # Elmore's delay for a line with its load spread along it. kΩ times pF gives ns.
        half_resistance = netlist.length * netlist.library.wires.ohm_per_um / 1000 / 2
        self._slews = np.full((count, 2), IDEAL_SLEW)
        #: In ns, by the input's edge and then by the output's.
        self.delays = np.full((*pins.shape, 2, 2), _NO_PATH, np.float32)
        delays, slews = netlist.by_node("delay"), netlist.by_node("slew")
        self._flip_flops = np.flatnonzero(netlist.is_flip_flop)
        for nodes in (self._flip_flops, *self._levels()):
            node, pin, cause, edge = np.nonzero(delays[nodes])
            arcs = nodes[node], pin, cause, edge
            slew = IDEAL_SLEW if nodes is self._flip_flops else self._slews[pins[arcs[:2]], cause]
            load = self._loads[nodes[node], edge]
            in_wire = half_resistance[nodes[node]] * load
            self.delays[arcs] = self._tables.at(delays[arcs], slew, load) + in_wire
            self._slews[nodes] = 0
            np.maximum.at(
                self._slews, (nodes[node], edge), self._tables.at(slews[arcs], slew, load)
            )
        self._add_energies()

    def longest_paths(
        self, external: Mapping[str, ExternalPath], through: Integers | None = None
    ) -> list[float]:
        """The longest path with no memory access on it, with one, and with two; 0 if there is none.

        With `through`, only paths that pass one of these nodes count.
        """
        netlist = self.netlist
        # By node, edge, whether the path has passed `through`, and its number of accesses.
        arrival = np.full((len(netlist.cell), 2, 2, 3), _NO_PATH, np.float32)
        marked = np.full(len(netlist.cell), through is None)
        if through is not None:
            marked[through] = True
        arrival[self._flip_flops, :, 0, 0] = self.delays[self._flip_flops, 1, RISE]
        for name, (causes, is_access) in external.items():
            if not causes:
                arrival[netlist.inputs[name], :, 0, int(is_access)] = 0
        arrival[marked, :, 1] = arrival[marked, :, 0]
        self._propagate(arrival, marked)
        while self._answer(arrival, external):
            self._propagate(arrival, marked)

        clocked = np.flatnonzero(netlist.is_clocked)
        setup = netlist.by_node("setup")[clocked, None, None, None]
        outputs = arrival[np.concatenate([*netlist.outputs.values()])]
        ends = np.concatenate([arrival[netlist.pins[clocked, 0]] + setup, outputs])
        return [max(float(end), 0.0) for end in ends[:, :, 1].max(axis=(0, 1))]

    def _propagate(self, arrival: NDArray[np.float32], marked: NDArray[np.bool_]) -> None:
        """Carry the arrival times through the gates."""
        for nodes in self._levels():
            reached = arrival[self.netlist.pins[nodes]][:, :, :, None]
            latest = (reached + self.delays[nodes][..., None, None]).max(axis=(1, 2))
            latest[marked[nodes], :, 1] = latest[marked[nodes], :, 0]
            arrival[nodes] = np.maximum(latest, _NO_PATH)

    def _answer(self, arrival: NDArray[np.float32], external: Mapping[str, ExternalPath]) -> bool:
        """Carry the arrival times from outputs back to inputs. Returns whether any got later."""
        is_later = False
        for name, (causes, is_access) in external.items():
            if not causes:
                continue
            asked = np.concatenate([self.netlist.outputs[cause] for cause in causes])
            answered = arrival[asked].max(axis=(0, 1))
            if is_access:  # the path now has one more
                answered = np.roll(answered, 1, axis=1)
                answered[:, 0] = _NO_PATH
            known = arrival[self.netlist.inputs[name]]
            if ((answered > known) & (answered >= 0)).any():
                is_later = True
            arrival[self.netlist.inputs[name]] = np.maximum(known, answered)
        return is_later

    def _levels(self) -> list[Integers]:
        return [np.arange(start, end) for start, end in pairwise(self.netlist.levels)]

    def _add_energies(self) -> None:
        netlist, pins, count = self.netlist, self.netlist.pins, len(self.netlist.cell)
        clocked = netlist.is_clocked
        slews = self._slews[pins].mean(axis=2)
        slews[clocked, 1] = IDEAL_SLEW

        def mean_edge(attribute: str, loads: Floats) -> Floats:
            tables = netlist.by_node(attribute)
            used = np.nonzero(tables)
            node, pin, _ = used
            energies = np.zeros((*pins.shape, 2))
            energies[used] = self._tables.at(tables[used], slews[node, pin], loads[node])
            return np.asarray(energies.mean(axis=2))

        per_pf = netlist.library.voltage**2 / 2
        charging = netlist.by_node("capacitance").mean(axis=2) * per_pf
        at_pins = charging + mean_edge("pin_energy", np.zeros(count))
        at_nets = np.bincount(pins.ravel(), at_pins.ravel(), count) + netlist.wire_loads * per_pf
        #: The energy of an output edge, by the input that causes it. It includes the net's sinks.
        self.energies = mean_edge("energy", self._loads.mean(axis=1)) + at_nets[:, None]

        # A branch of the clock tree switches whenever its source does: a clock gate, or the port.
        sources, clock = netlist.sources, netlist.inputs[CLOCK][0]
        in_branches = np.bincount(sources, self.energies[:, 0] * netlist.is_buffer, count)
        is_gate = netlist.cell == netlist.library.clock_gate
        self.energies[is_gate, 1] += in_branches[is_gate]
        ungated = clocked & (sources[pins[:, 1]] == clock)
        shares = np.where(ungated, at_pins[:, 1], 0.0) / (at_pins[ungated, 1].sum() or 1.0)
        #: The energy of a cycle of the ungated tree, shared among the cells that hang on it.
        self.clock_energies = 2 * (at_nets[clock] + in_branches[clock]) * shares
