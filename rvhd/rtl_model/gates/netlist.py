"""A flat netlist of library cells. `linking` builds it.

Every net is a node, those of the clock tree too. Nodes are ordered so that each gate follows its
inputs: first the two constants, the input ports and the clocked cells, then gates level by level.
Each belongs to a component, such as the ALU or the register file, whose area and energy are summed.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.lookup_tables import Floats, Integers

#: The cell of a constant or an input port. As an index, it picks the zeros in `Netlist.by_node`.
NO_CELL = -1
#: The component that holds the hypervector unit.
HYPERVECTOR = "hypervector"
CLOCK = "clk"
#: An SRAM inside the design is taken out, and its pins become ports, such as `sram0_RD_DATA`.
SRAM = "sram"


@dataclass
class Netlist:
    library: Library
    #: The number of each node's cell in the library.
    cell: Integers
    #: Each node's inputs; 0 where it has none. A clocked cell's are data, clock and reset.
    pins: Integers
    component: Integers
    components: list[str]
    inputs: dict[str, Integers]
    outputs: dict[str, Integers]
    #: The module instance that each node is in. They are numbered as `Module.walk` finds them.
    instance: Integers
    #: The length of each net's wire, in µm.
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
        """The capacitance of each net's wire, in pF."""
        return self.length * self.library.wires.ff_per_um / 1000

    def by_component(self, values: Floats) -> dict[str, float]:
        sums = np.bincount(self.component, values, len(self.components))
        return dict(zip(self.components, sums.tolist(), strict=True))

    def verilog(self, name: str) -> str:
        """The netlist as structural Verilog, for other tools."""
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


def sinks(pins: Integers) -> tuple[Integers, Integers]:
    """The flat indices of all pins, sorted by net, and the position of each net's first pin."""
    flat = pins.ravel()
    counts = np.bincount(flat, minlength=len(pins))
    return np.argsort(flat, kind="stable"), np.concatenate([[0], counts.cumsum()])
