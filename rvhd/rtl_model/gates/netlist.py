"""A flat netlist: the mapped modules joined, swept of dead cells, clock-gated, wired and buffered.

Every net is a node, those of the clock tree too. Nodes stand in an order in which each gate follows
its inputs: the two constants, the input ports, then clocked cells, and gates level by level.
Each belongs to a component, such as the ALU or the register file, whose area and energy are summed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates import wires
from rvhd.rtl_model.gates.hierarchy import Module
from rvhd.rtl_model.gates.liberty_cells import PINS
from rvhd.rtl_model.gates.library import BUFFER_FANOUTS, Library
from rvhd.rtl_model.gates.lookup_tables import Floats, Integers
from rvhd.rtl_model.gates.synthesis import Mapped
from rvhd.rtl_model.ports import MEMORIES

#: In place of a cell's number. It indexes the blank row that ends each of `Netlist.by_node`.
NO_CELL = -1
#: The component for the cells of the top module and of the execute stage, which holds others.
GLUE = "stages"
HYPERVECTOR = "hypervector"
CLOCK = "clk"
#: An SRAM inside the design is taken out, and its pins become ports, such as `sram0_RD_DATA`.
SRAM = "sram"
SRAM_INPUTS = ("RD_EN", "RD_ADDR", "WR_EN", "WR_ADDR", "WR_DATA")
#: A heavy net is cut into pieces of about this many typical pins, wires included.
_PIECE = 40


@dataclass
class Netlist:
    library: Library
    cell: Integers
    #: Each node's inputs; 0 where it has none. A clocked cell's are data, clock and reset.
    pins: Integers
    component: Integers
    components: list[str]
    inputs: dict[str, Integers]
    outputs: dict[str, Integers]
    #: The module instance that each node is in. They are numbered as `Module.walk` finds them.
    instance: Integers
    #: Of each net's wire, in µm.
    length: Floats
    #: Where each level of gates starts, and the last ends.
    levels: list[int] = field(default_factory=list)

    def by_node(self, attribute: str) -> NDArray[Any]:
        """An attribute of each node's cell, or zero."""
        values = np.array([getattr(cell, attribute) for cell in self.library.cells])
        return np.concatenate([values, np.zeros_like(values[:1])])[self.cell]

    @property
    def is_clocked(self) -> NDArray[np.bool_]:
        return self.cell >= self.library.flip_flop

    @property
    def is_flip_flop(self) -> NDArray[np.bool_]:
        return np.asarray(self.is_clocked & (self.cell != self.library.clock_gate))

    @property
    def is_buffer(self) -> NDArray[np.bool_]:
        return (self.cell >= self.library.buffer) & ~self.is_clocked

    @property
    def sources(self) -> Integers:
        """The node that each one repeats through buffers, or itself."""
        sources = np.where(self.is_buffer, self.pins[:, 0], np.arange(len(self.cell)))
        while self.is_buffer[sources].any():
            sources = sources[sources]
        return sources

    @property
    def wire_loads(self) -> Floats:
        return self.length * self.library.wires.ff_per_um / 1000

    def by_component(self, values: Floats) -> dict[str, float]:
        sums = np.bincount(self.component, values, len(self.components))
        return dict(zip(self.components, sums.tolist(), strict=True))

    def verilog(self, name: str) -> str:
        """Instances of the library's cells, for other tools."""
        nets = ["1'b0", "1'b1", *(f"n{node}" for node in range(2, len(self.cell)))]
        lines = [f"module {name}({', '.join([*self.inputs, *self.outputs])});"]
        for direction, ports in (("input", self.inputs), ("output", self.outputs)):
            for port, nodes in ports.items():
                bits = "" if port == CLOCK else f"[{len(nodes) - 1}:0] "
                lines.append(f"{direction} {bits}{port};")
        for port, nodes in self.inputs.items():
            for bit, node in enumerate(nodes.tolist()):
                nets[node] = port if port == CLOCK else f"{port}[{bit}]"
        cells = np.flatnonzero(self.cell != NO_CELL).tolist()
        lines += [f"wire n{node};" for node in cells]
        for node in cells:
            cell = self.library.cells[self.cell[node]]
            joined = dict(zip(cell.inputs, self.pins[node], strict=False)) | cell.ties
            pins = "".join(f".{pin}({nets[net]}), " for pin, net in joined.items())
            lines.append(f"{cell.name} c{node}({pins}.{cell.output}(n{node}));")
        for port, nodes in self.outputs.items():
            lines += [f"assign {port}[{bit}] = {nets[node]};" for bit, node in enumerate(nodes)]
        return "\n".join([*lines, "endmodule\n"])


def link(top: Module, mapped: Mapping[str, Mapped], library: Library) -> Netlist:
    netlist = join(top, mapped, library)
    add_buffers(netlist)
    return netlist


def join(top: Module, mapped: Mapping[str, Mapped], library: Library) -> Netlist:
    """With the wire-load model's lengths, and as yet without buffers."""
    netlist = _flatten(top, mapped, library)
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
    has_one_buffer, area = [0, 1], netlist.by_node("area").sum()
    step = np.sqrt(library.cells[library.buffer].area / wires.UTILISATION)  # to the next cell
    while True:
        pin_loads = netlist.by_node("capacitance").mean(axis=2).ravel()
        loads = np.bincount(netlist.pins.ravel(), pin_loads, len(netlist.cell)) + netlist.wire_loads
        fanouts, is_buffer = loads / library.pin_load, netlist.is_buffer
        strengths = np.searchsorted(BUFFER_FANOUTS[:-1], fanouts[is_buffer])
        netlist.cell[is_buffer] = library.buffer + strengths
        order, starts = sinks(netlist.pins)
        limits = np.where(netlist.cell == NO_CELL, port_limit, netlist.by_node("load_limit"))
        overloaded = (loads > limits) & ~(is_buffer & (np.diff(starts) < 4))
        overloaded[has_one_buffer] = False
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
                has_one_buffer.append(net)
                for nodes in netlist.outputs.values():
                    nodes[nodes == net] = first
        if not drivers:
            break
        buffers = _append(netlist, library.buffer, drivers, drivers)
        netlist.length[buffers] = lengths
    # The buffers push the other cells apart.
    netlist.length *= np.sqrt(netlist.by_node("area").sum() / area)
    _levelise(netlist)


def sinks(pins: Integers) -> tuple[Integers, Integers]:
    """All pins' flat indices, ordered by their net, and where each net's start."""
    flat = pins.ravel()
    counts = np.bincount(flat, minlength=len(pins))
    return np.argsort(flat, kind="stable"), np.concatenate([[0], counts.cumsum()])


def _flatten(top: Module, mapped: Mapping[str, Mapped], library: Library) -> Netlist:
    instances, starts, count = list(top.walk()), {}, 2
    for module, path in instances:
        starts[path], count = count - 2, count + mapped[module.text].nets - 2
    cell, pins = np.full(count, NO_CELL), np.zeros((count, PINS), np.int64)
    component, components, source = np.zeros(count, np.int64), [GLUE], np.arange(count)

    def placed(path: tuple[str, ...], nets: Any) -> Integers:
        local = np.array(nets, np.int64)
        return np.where(local < 2, local, local + starts[path])

    instance, srams = np.zeros(count, np.int64), []
    for index, (module, path) in enumerate(instances):
        own = mapped[module.text]
        instance[starts[path] + 2 : starts[path] + own.nets] = index
        parts = (part.partition("$")[0] for part in path)  # Amaranth numbers names that clash
        name = next((part for part in parts if part != "execute"), GLUE)
        if name == "memory_switch" and "vector_a_probe" in top.ports:  # it is as wide as the lanes
            name = HYPERVECTOR
        if name not in components:
            components.append(name)
        component[starts[path] + 2 : starts[path] + own.nets] = components.index(name)
        gates = np.array(own.gates, np.int64).reshape(-1, 2 + PINS)
        outputs = placed(path, gates[:, 1])
        cell[outputs], pins[outputs] = gates[:, 0], placed(path, gates[:, 2:])
        for nets in own.flip_flops:
            output, *inputs = placed(path, nets)
            cell[output] = library.resettable if len(inputs) > 2 else library.flip_flop
            pins[output, : len(inputs)] = inputs
        srams += [{pin: placed(path, nets) for pin, nets in sram.items()} for sram in own.srams]
        copies = placed(path, own.copies).reshape(-1, 2)
        source[copies[:, 0]] = copies[:, 1]
        for number, (name, child) in enumerate(module.children.items()):
            inner = mapped[child.text]
            for port, nets in own.children.get(f"child{number}", {}).items():
                outside = placed(path, nets)
                if port in inner.inputs:
                    source[placed((*path, name), inner.inputs[port])] = outside
                else:
                    source[outside] = placed((*path, name), inner.outputs[port])
    for _ in range(count.bit_length()):
        source = source[source]
    own = mapped[top.text]
    ports, results = (
        {
            old: source[placed((), side[new])]
            for old, new in sorted(top.ports.items())
            if new in side
        }
        for side in (own.inputs, own.outputs)
    )
    ports.pop(CLOCK, None)
    for index, sram in enumerate(srams):
        ports[f"{SRAM}{index}_RD_DATA"] = sram["RD_DATA"]
        results |= {f"{SRAM}{index}_{pin}": source[sram[pin]] for pin in SRAM_INPUTS}
    for name, nodes in ports.items():
        if HYPERVECTOR in components and name.removesuffix("_read_data") in MEMORIES:
            component[nodes] = components.index(HYPERVECTOR)
    pins, length = source[pins], np.zeros(count)
    return Netlist(library, cell, pins, component, components, ports, results, instance, length)


def _live(netlist: Netlist) -> NDArray[np.bool_]:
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
    netlist.cell, netlist.component = netlist.cell[order], netlist.component[order]
    netlist.instance, netlist.length = netlist.instance[order], netlist.length[order]
    netlist.pins = number[netlist.pins[order]]
    for ports in (netlist.inputs, netlist.outputs):
        ports.update({name: number[nodes] for name, nodes in ports.items()})


def _append(netlist: Netlist, cell: int, first_pins: Any, beside: Any) -> Integers:
    """New nodes, each in the component and the instance of the node that it is `beside`."""
    pins, first = np.zeros((len(first_pins), PINS), np.int64), len(netlist.cell)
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
        netlist.cell[stored], netlist.pins[stored, 0] = library.inverter, moved
        netlist.pins[stored, 1] = 0


def _connect_clocks(netlist: Netlist) -> None:
    """Flip-flops that share an enable share a clock gate. The rest hang on the clock itself."""
    gated = np.flatnonzero(netlist.is_clocked & (netlist.pins[:, 1] != 1))
    if clock_gate := netlist.library.clock_gate:
        enables, first, group = np.unique(netlist.pins[gated, 1], True, True)
        gates = _append(netlist, clock_gate, enables, gated[first])
        netlist.pins[gated, 1], netlist.pins[gates, 1] = gates[group], 1
    netlist.inputs[CLOCK] = clock = _append(netlist, NO_CELL, [0], [0])
    netlist.pins[netlist.is_clocked & (netlist.pins[:, 1] == 1), 1] = clock


def _levelise(netlist: Netlist) -> None:
    is_gate = (netlist.cell != NO_CELL) & ~netlist.is_clocked
    ports = np.concatenate([[0, 1], *netlist.inputs.values()])
    levels = [np.concatenate([ports, np.setdiff1d(np.flatnonzero(~is_gate), ports)])]
    order, starts = sinks(netlist.pins)
    waiting = np.where(is_gate, PINS, -1)
    while len(ready := levels[-1]):
        counts = starts[ready + 1] - starts[ready]
        within = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        fed, times = np.unique(
            order[starts[ready].repeat(counts) + within] // PINS, False, False, True
        )
        waiting[fed] -= times
        levels.append(fed[waiting[fed] == 0])
    if (waiting > 0).any():
        raise RvhdError("the synthesised logic has a combinational loop")
    _renumber(netlist, np.concatenate(levels))
    netlist.levels = np.cumsum([len(level) for level in levels[:-1]]).tolist()
