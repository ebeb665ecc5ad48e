"""Builds a flat netlist from the mapped modules, with clock gates, wires and buffers."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates import wires
from rvhd.rtl_model.gates.hierarchy import Module
from rvhd.rtl_model.gates.liberty_cells import PINS
from rvhd.rtl_model.gates.library import BUFFER_FANOUTS, Library
from rvhd.rtl_model.gates.lookup_tables import Integers
from rvhd.rtl_model.gates.netlist import CLOCK, HYPERVECTOR, NO_CELL, SRAM, Netlist, sinks
from rvhd.rtl_model.gates.synthesis import Mapped
from rvhd.rtl_model.ports import MEMORIES

#: The component for the cells of the top module and of the execute stage, which holds others.
_GLUE = "stages"
_SRAM_INPUTS = ("RD_EN", "RD_ADDR", "WR_EN", "WR_ADDR", "WR_DATA")
#: A heavy net is cut into pieces of about this many typical pins, wires included.
_PIECE = 40
#: Nets 0 and 1 are the constants, in each module and in the netlist.
_CONSTANTS = 2

_Path = tuple[str, ...]


def link(top: Module, mapped: Mapping[str, Mapped], library: Library) -> Netlist:
    netlist = join(top, mapped, library)
    add_buffers(netlist)
    return netlist


def join(top: Module, mapped: Mapping[str, Mapped], library: Library) -> Netlist:
    """The netlist with the wire-load model's lengths, but without buffers."""
    netlist = _Flattener(top, mapped, library).netlist()
    _renumber(netlist, np.flatnonzero(_live(netlist)))
    _undo_inversions(netlist)
    _connect_clocks(netlist)
    netlist.length = wires.estimated_lengths(netlist, [path for _, path in top.walk()])
    return netlist


def add_buffers(netlist: Netlist) -> None:
    """Put layers of buffers on each overloaded net, the clock's too, and size each for its load.

    A net's sinks are shared out among its buffers, and so is its wire. A tree's length grows with
    the root of the number of its ends, which gives the length of the new wire to the buffers.
    """
    library = netlist.library
    port_limit = library.cells[library.flip_flop].load_limit  # a memory's output register drives it
    finished = [0, 1]  # constants need no buffer, and a net with a single buffer needs no other
    area = netlist.by_node("area").sum()
    step = np.sqrt(library.cells[library.buffer].area / wires.UTILISATION)  # to the next cell
    while True:
        pin_loads = netlist.by_node("capacitance").mean(axis=2).ravel()
        loads = np.bincount(netlist.pins.ravel(), pin_loads, len(netlist.cell)) + netlist.wire_loads
        fanouts = loads / library.pin_load
        is_buffer = netlist.is_buffer
        strengths = np.searchsorted(BUFFER_FANOUTS[:-1], fanouts[is_buffer])
        netlist.cell[is_buffer] = library.buffer + strengths
        order, starts = sinks(netlist.pins)
        limits = np.where(netlist.cell == NO_CELL, port_limit, netlist.by_node("load_limit"))
        overloaded = (loads > limits) & ~(is_buffer & (np.diff(starts) < 4))
        overloaded[finished] = False
        drivers: list[int] = []
        lengths: list[float] = []
        for net in np.flatnonzero(overloaded).tolist():
            pins = order[starts[net] : starts[net + 1]]
            count = max(min(int(np.ceil(fanouts[net] / _PIECE)), len(pins) // 2), 1)
            first = len(netlist.cell) + len(drivers)
            netlist.pins.flat[pins] = first + np.arange(len(pins)) * count // max(len(pins), 1)
            drivers += [net] * count
            lengths += [netlist.length[net] / count] * count
            netlist.length[net] *= np.sqrt((count - 1) / max(len(pins), 1))
            netlist.length[net] += step
            if count == 1:
                finished.append(net)
                for nodes in netlist.outputs.values():
                    nodes[nodes == net] = first
        if not drivers:
            break
        buffers = _append(netlist, library.buffer, drivers, drivers)
        netlist.length[buffers] = lengths
    # The buffers push the other cells apart.
    netlist.length *= np.sqrt(netlist.by_node("area").sum() / area)
    _levelise(netlist)


class _Flattener:
    """Gives each instance's nets a range of nodes, and connects the instances through their ports.

    The result still has dead cells, and its flip-flops have an enable in place of a clock.
    """

    def __init__(self, top: Module, mapped: Mapping[str, Mapped], library: Library) -> None:
        self._top = top
        self._mapped = mapped
        self._library = library
        self._nodes: dict[_Path, slice] = {}
        count = _CONSTANTS
        for module, path in top.walk():
            self._nodes[path] = slice(count, count + mapped[module.text].nets - _CONSTANTS)
            count = self._nodes[path].stop
        self._cell = np.full(count, NO_CELL)
        self._pins = np.zeros((count, PINS), np.int64)
        #: The node that each one merely repeats, through a port or a copy, or else itself.
        self._source = np.arange(count)
        self._srams: list[dict[str, Integers]] = []

    def netlist(self) -> Netlist:
        count = len(self._cell)
        components = [_GLUE]
        component, instance = np.zeros((2, count), np.int64)
        for index, (module, path) in enumerate(self._top.walk()):
            name = self._component_of(path)
            if name not in components:
                components.append(name)
            component[self._nodes[path]] = components.index(name)
            instance[self._nodes[path]] = index
            self._add_cells(self._mapped[module.text], path)
            self._connect_children(module, path)
        for _ in range(count.bit_length()):  # each round halves every chain of repeats
            self._source = self._source[self._source]

        inputs, outputs = self._ports()
        for name, nodes in inputs.items():
            if HYPERVECTOR in components and name.removesuffix("_read_data") in MEMORIES:
                component[nodes] = components.index(HYPERVECTOR)
        return Netlist(
            library=self._library,
            cell=self._cell,
            pins=self._source[self._pins],
            component=component,
            components=components,
            inputs=inputs,
            outputs=outputs,
            instance=instance,
            length=np.zeros(count),
        )

    def _placed(self, path: _Path, nets: ArrayLike) -> Integers:
        """The nodes for these nets of an instance."""
        local = np.array(nets, np.int64)
        return np.where(local < _CONSTANTS, local, local - _CONSTANTS + self._nodes[path].start)

    def _component_of(self, path: _Path) -> str:
        names = (name.partition("$")[0] for name in path)  # Amaranth numbers names that clash
        name = next((name for name in names if name != "execute"), _GLUE)
        if name == "memory_switch" and "vector_a_probe" in self._top.ports:
            return HYPERVECTOR  # the switch is then as wide as the unit
        return name

    def _add_cells(self, module: Mapped, path: _Path) -> None:
        gates = np.array(module.gates, np.int64).reshape(-1, 2 + PINS)
        outputs = self._placed(path, gates[:, 1])
        self._cell[outputs] = gates[:, 0]
        self._pins[outputs] = self._placed(path, gates[:, 2:])
        for nets in module.flip_flops:
            output, *inputs = self._placed(path, nets)
            has_reset = len(inputs) > 2
            self._cell[output] = self._library.resettable if has_reset else self._library.flip_flop
            self._pins[output, : len(inputs)] = inputs
        for sram in module.srams:
            self._srams.append({pin: self._placed(path, nets) for pin, nets in sram.items()})
        copies = self._placed(path, module.copies).reshape(-1, 2)
        self._source[copies[:, 0]] = copies[:, 1]

    def _connect_children(self, module: Module, path: _Path) -> None:
        connections = self._mapped[module.text].children
        for number, (name, child) in enumerate(module.children.items()):
            inner = self._mapped[child.text]
            for port, nets in connections.get(f"child{number}", {}).items():
                outside = self._placed(path, nets)
                if port in inner.inputs:
                    self._source[self._placed((*path, name), inner.inputs[port])] = outside
                else:
                    self._source[outside] = self._placed((*path, name), inner.outputs[port])

    def _ports(self) -> tuple[dict[str, Integers], dict[str, Integers]]:
        """The nodes of the inputs and of the outputs, by the names that the RTL gave them."""
        top = self._mapped[self._top.text]
        inputs, outputs = {}, {}
        for name, anonymous in sorted(self._top.ports.items()):
            if anonymous in top.inputs and name != CLOCK:
                inputs[name] = self._source[self._placed((), top.inputs[anonymous])]
            elif anonymous in top.outputs:
                outputs[name] = self._source[self._placed((), top.outputs[anonymous])]
        for index, sram in enumerate(self._srams):
            inputs[f"{SRAM}{index}_RD_DATA"] = sram["RD_DATA"]
            outputs |= {f"{SRAM}{index}_{pin}": self._source[sram[pin]] for pin in _SRAM_INPUTS}
        return inputs, outputs


def _live(netlist: Netlist) -> NDArray[np.bool_]:
    """Whether each node is a constant or a port, or leads to an output."""
    live = np.zeros(len(netlist.cell), bool)
    found = np.concatenate([[0, 1], *netlist.inputs.values(), *netlist.outputs.values()])
    while len(found):
        live[found] = True
        found = np.unique(netlist.pins[found])
        found = found[~live[found]]
    return live


def _renumber(netlist: Netlist, order: Integers) -> None:
    number = np.zeros(len(netlist.cell), np.int64)
    number[order] = np.arange(len(order))
    netlist.cell = netlist.cell[order]
    netlist.component = netlist.component[order]
    netlist.instance = netlist.instance[order]
    netlist.length = netlist.length[order]
    netlist.pins = number[netlist.pins[order]]
    for ports in (netlist.inputs, netlist.outputs):
        ports.update({name: number[nodes] for name, nodes in ports.items()})


def _append(
    netlist: Netlist, cell: int, first_pins: Integers | list[int], beside: Integers | list[int]
) -> Integers:
    """New nodes, each in the component and the instance of the node that it is `beside`."""
    first = len(netlist.cell)
    pins = np.zeros((len(first_pins), PINS), np.int64)
    pins[:, 0] = first_pins
    netlist.cell = np.concatenate([netlist.cell, np.full(len(pins), cell)])
    netlist.pins = np.concatenate([netlist.pins, pins])
    netlist.length = np.concatenate([netlist.length, np.zeros(len(pins))])
    netlist.component = np.concatenate([netlist.component, netlist.component[beside]])
    netlist.instance = np.concatenate([netlist.instance, netlist.instance[beside]])
    return np.arange(first, len(netlist.cell))


def _undo_inversions(netlist: Netlist) -> None:
    """A flip-flop that has only an inverted output is followed by an inverter."""
    library = netlist.library
    if library.cells[library.flip_flop].truth:
        stored = np.flatnonzero(netlist.cell == library.flip_flop)
        moved = _append(netlist, library.flip_flop, netlist.pins[stored, 0], stored)
        netlist.pins[moved, 1] = netlist.pins[stored, 1]
        netlist.cell[stored] = library.inverter
        netlist.pins[stored, 0] = moved
        netlist.pins[stored, 1] = 0


def _connect_clocks(netlist: Netlist) -> None:
    """Flip-flops that share an enable share a clock gate. The rest hang on the clock itself."""
    gated = np.flatnonzero(netlist.is_clocked & (netlist.pins[:, 1] != 1))
    if clock_gate := netlist.library.clock_gate:
        enables, first, group = np.unique(
            netlist.pins[gated, 1], return_index=True, return_inverse=True
        )
        gates = _append(netlist, clock_gate, enables, gated[first])
        netlist.pins[gated, 1] = gates[group]
        netlist.pins[gates, 1] = 1
    netlist.inputs[CLOCK] = clock = _append(netlist, NO_CELL, [0], [0])
    netlist.pins[netlist.is_clocked & (netlist.pins[:, 1] == 1), 1] = clock


def _levelise(netlist: Netlist) -> None:
    """Sort the nodes topologically. A gate joins a level once its inputs are in earlier ones."""
    is_gate = (netlist.cell != NO_CELL) & ~netlist.is_clocked
    ports = np.concatenate([[0, 1], *netlist.inputs.values()])
    levels = [np.concatenate([ports, np.setdiff1d(np.flatnonzero(~is_gate), ports)])]
    order, starts = sinks(netlist.pins)
    waiting = np.where(is_gate, PINS, -1)
    while len(ready := levels[-1]):
        counts = starts[ready + 1] - starts[ready]
        within = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        pins = order[starts[ready].repeat(counts) + within]
        fed, times = np.unique(pins // PINS, return_counts=True)
        waiting[fed] -= times
        levels.append(fed[waiting[fed] == 0])
    if (waiting > 0).any():
        raise RvhdError("the synthesised logic has a combinational loop")
    _renumber(netlist, np.concatenate(levels))
    netlist.levels = np.cumsum([len(level) for level in levels[:-1]]).tolist()
