"""A flat netlist: the mapped modules joined, swept of dead cells, clock-gated and buffered.

Every net is a node, and so is every clock gate. Nodes stand in an order in which each gate follows
its inputs: the two constants, the input ports, then flip-flops, and gates level by level.
Each belongs to a component, such as the ALU or the register file, whose area and energy are summed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates.hierarchy import Module
from rvhd.rtl_model.gates.library import BUFFER_FANOUT, GATE_FANOUT, PINS, Floats, Integers, Library
from rvhd.rtl_model.gates.synthesis import Mapped

#: In place of a cell's number. It indexes the blank row that ends each of `Netlist.by_node`.
NO_CELL = -1
#: The component for the cells of the top module and of the execute stage, which holds others.
GLUE = "stages"
HYPERVECTOR = "hypervector"


@dataclass
class Netlist:
    library: Library
    cell: Integers
    #: Each node's inputs; 0 where it has none. A flip-flop's second is its clock gate, or 1.
    pins: Integers
    component: Integers
    components: list[str]
    inputs: dict[str, Integers]
    outputs: dict[str, Integers]
    #: Where each level of gates starts, and the last ends.
    levels: list[int]

    def by_node(self, attribute: str) -> NDArray[Any]:
        """An attribute of each node's cell, or zero."""
        values = np.array([getattr(cell, attribute) for cell in self.library.cells])
        return np.concatenate([values, np.zeros_like(values[:1])])[self.cell]

    @property
    def is_clocked(self) -> NDArray[np.bool_]:
        return self.cell >= self.library.flip_flop

    def by_component(self, values: Floats) -> dict[str, float]:
        sums = np.bincount(self.component, values, len(self.components))
        return dict(zip(self.components, sums.tolist(), strict=True))

    def verilog(self, name: str) -> str:
        """Instances of the library's cells, for other tools."""
        nets = ["1'b0", "1'b1", *(f"n{node}" for node in range(2, len(self.cell)))]
        lines = [f"module {name}({', '.join(['clk', *self.inputs, *self.outputs])});", "input clk;"]
        for direction, ports in (("input", self.inputs), ("output", self.outputs)):
            lines += [f"{direction} [{len(nodes) - 1}:0] {port};" for port, nodes in ports.items()]
        for port, nodes in self.inputs.items():
            for bit, node in enumerate(nodes.tolist()):
                nets[node] = f"{port}[{bit}]"
        cells = np.flatnonzero(self.cell != NO_CELL).tolist()
        lines += [f"wire n{node};" for node in cells]
        for node in cells:
            cell, wires = self.library.cells[self.cell[node]], [nets[n] for n in self.pins[node]]
            if self.cell[node] >= self.library.flip_flop and self.pins[node, 1] < 2:
                wires[1] = "clk"
            pins = "".join(f".{p}({w}), " for p, w in zip(cell.inputs, wires, strict=False))
            lines.append(f"{cell.name} c{node}({pins}.{cell.output}(n{node}));")
        for port, nodes in self.outputs.items():
            lines += [f"assign {port}[{bit}] = {nets[node]};" for bit, node in enumerate(nodes)]
        return "\n".join([*lines, "endmodule\n"])


def link(top: Module, mapped: Mapping[str, Mapped], library: Library) -> Netlist:
    netlist = _flatten(top, mapped, library)
    _renumber(netlist, np.flatnonzero(_live(netlist)))
    _gate_clocks(netlist)
    _buffer(netlist)
    _levelise(netlist)
    return netlist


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

    for module, path in instances:
        own = mapped[module.text]
        parts = (part.partition("$")[0] for part in path)  # Amaranth numbers names that clash
        name = next((part for part in parts if part != "execute"), GLUE)
        if name not in components:
            components.append(name)
        component[starts[path] + 2 : starts[path] + own.nets] = components.index(name)
        gates = np.array(own.gates, np.int64).reshape(-1, 2 + PINS)
        outputs = placed(path, gates[:, 1])
        cell[outputs], pins[outputs] = gates[:, 0], placed(path, gates[:, 2:])
        stored = placed(path, own.flip_flops).reshape(-1, 3)
        cell[stored[:, 0]], pins[stored[:, 0], :2] = library.flip_flop, stored[:, 1:]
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
    inputs, results = (
        {
            old: source[placed((), side[new])]
            for old, new in sorted(top.ports.items())
            if new in side
        }
        for side in (own.inputs, own.outputs)
    )
    inputs.pop("clk", None)
    for name, nodes in inputs.items():
        if name.startswith("vector_"):
            component[nodes] = components.index(HYPERVECTOR)
    return Netlist(library, cell, source[pins], component, components, inputs, results, [])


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
    netlist.pins = number[netlist.pins[order]]
    for ports in (netlist.inputs, netlist.outputs):
        ports.update({name: number[nodes] for name, nodes in ports.items()})


def _append(netlist: Netlist, cell: int, first_pins: Any, components: Any) -> None:
    pins = np.zeros((len(first_pins), PINS), np.int64)
    pins[:, 0] = first_pins
    netlist.cell = np.concatenate([netlist.cell, np.full(len(pins), cell)])
    netlist.pins = np.concatenate([netlist.pins, pins])
    netlist.component = np.concatenate([netlist.component, np.array(components, np.int64)])


def _gate_clocks(netlist: Netlist) -> None:
    """Flip-flops that share an enable share a clock gate."""
    if netlist.library.clock_gate:
        gated = np.flatnonzero(netlist.is_clocked & (netlist.pins[:, 1] != 1))
        enables, first, group = np.unique(netlist.pins[gated, 1], True, True)
        netlist.pins[gated, 1] = len(netlist.cell) + group
        _append(netlist, netlist.library.clock_gate, enables, netlist.component[gated[first]])


def _buffer(netlist: Netlist) -> None:
    """Put a layer of buffers on each overloaded net, until there is none."""
    library = netlist.library
    while True:
        loads = netlist.by_node("capacitance").mean(axis=2).ravel() / library.pin_load
        totals = np.bincount(netlist.pins.ravel(), loads, len(netlist.cell))
        limits = np.where(netlist.cell == library.buffer, 1.5 * BUFFER_FANOUT, GATE_FANOUT)
        order, starts = sinks(netlist.pins)
        overloaded = (totals > limits) & (np.diff(starts) > 2) & (netlist.cell <= library.flip_flop)
        overloaded[:2] = False
        drivers: list[int] = []
        for net in np.flatnonzero(overloaded).tolist():
            pins = order[starts[net] : starts[net + 1]]
            count = min(int(np.ceil(totals[net] / BUFFER_FANOUT)), len(pins) // 2)
            shares = np.arange(len(pins)) * count // len(pins)
            netlist.pins.flat[pins] = len(netlist.cell) + len(drivers) + shares
            drivers += [net] * count
        if not drivers:
            return
        _append(netlist, library.buffer, drivers, netlist.component[drivers])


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
