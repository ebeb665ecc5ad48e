"""Places cores with Coloquinte, and compares the wire-load model with the placements.

    python -m benchmarks.wires sky130.lib:pipeline-128 ihp130.lib:single-scalar [--fit]

Each netlist is placed before it is buffered. It is then buffered, timed and run twice: with the
model's lengths, and with the placement's. It needs Yosys and the extra `placement`. Placements
are kept in build/placements.
"""

import hashlib
from copy import deepcopy
from pathlib import Path

import click
import coloquinte
import numpy as np
from scipy.optimize import nnls
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from rvhd.rtl_model.gates.liberty_cells import PINS
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.linking import add_buffers, join
from rvhd.rtl_model.gates.netlist import NO_CELL, sinks
from rvhd.rtl_model.gates.programs import bundled_cases
from rvhd.rtl_model.gates.shipping import shipped_circuit
from rvhd.rtl_model.gates.validation import gate_energy
from rvhd.rtl_model.gates.wires import UTILISATION, length_terms

PLACEMENTS = Path("build/placements")
#: Coloquinte counts in whole numbers. A row is this many high.
ROW = 48
#: A row is about twice as high as the smallest gate is wide.
SMALLEST_WIDTH = ROW // 2
#: Nets with more ends, such as the clock, are measured but do not steer the placer.
MOST_ENDS = 200
#: A rectilinear Steiner tree over random points is about this share of their spanning tree.
STEINER = 0.88
#: Of each bundled program.
INSTRUCTIONS = 1000


@click.command()
@click.argument("cores", nargs=-1)
@click.option("--fit", "is_fitting", is_flag=True, help="Print the weights that suit these cores.")
def main(cores, is_fitting):
    samples = []
    for liberty, core in (each.rsplit(":", 1) for each in cores):
        circuit = shipped_circuit(f"{core}.toml", Library(liberty))
        top, mapped = circuit.synthesise()
        netlist = join(top, mapped, circuit.library)
        lengths = placed_lengths(netlist)
        if is_fitting:
            paths = [path for _, path in top.walk()]
            samples.append((length_terms(netlist, paths), lengths))
        else:
            compare(core, circuit, netlist, lengths)
    if is_fitting:
        print(fitted_weights(samples))


def fitted_weights(samples):
    """By least squares, with a net's variance taken to grow with its expected length."""
    terms = np.vstack([np.column_stack([*terms.values()]) for terms, _ in samples])
    lengths = np.concatenate([lengths for _, lengths in samples])
    expected = np.ones(len(lengths))
    for _ in range(4):
        scale = (expected + 1) ** -0.5
        weights = nnls(terms * scale[:, None], lengths * scale)[0]
        expected = terms @ weights
    return dict(zip(samples[0][0], weights.round(3).tolist(), strict=True))


def compare(core, modelled, netlist, lengths):
    placed = deepcopy(modelled)
    placed.netlist = deepcopy(netlist)
    placed.netlist.length = lengths
    add_buffers(placed.netlist)

    def row(name, measure):
        ours, theirs = measure(modelled), measure(placed)
        error = ours / theirs - 1
        print(f"{core}: {name}: model {ours:.4g}, placed {theirs:.4g} ({error:+.1%})", flush=True)

    row("wire, m", lambda circuit: circuit.netlist.length.sum() / 1e6)
    row("area, mm²", lambda circuit: sum(circuit.areas_um2.values()) / 1e6)
    row("longest path, ns", lambda circuit: max(circuit.longest_paths()))
    for case in bundled_cases(modelled.has_streams):

        def energy(circuit, case=case):
            machine = case.prepare(circuit.system, "counts")
            return gate_energy(circuit, machine, INSTRUCTIONS) / 1000

        row(f"{case.name}, nJ", energy)


def placed_lengths(netlist):
    """Each net's length in µm, with the cells placed in a square. Ports go to its nearest side."""
    areas = netlist.by_node("area")
    key = hashlib.sha256(netlist.pins.tobytes() + areas.tobytes()).hexdigest()[:16]
    if (kept := PLACEMENTS / f"{key}.npy").exists():
        return np.load(kept)
    cells = np.flatnonzero(netlist.cell != NO_CELL)
    order, starts = sinks(netlist.pins)
    nets = {}
    for net in range(2, len(netlist.cell)):
        nodes = np.unique([net, *order[starts[net] : starts[net + 1]] // PINS])
        nets[net] = np.searchsorted(cells, nodes[netlist.cell[nodes] != NO_CELL])
    centres, side = place(areas[cells], nets.values())

    ports = set(np.concatenate([*netlist.inputs.values(), *netlist.outputs.values()]).tolist())
    lengths = np.zeros(len(netlist.cell))
    for net, ends in nets.items():
        points = centres[ends]
        if len(points) > 3:
            lengths[net] = STEINER * minimum_spanning_tree(cdist(points, points, "cityblock")).sum()
        elif len(points):
            lengths[net] = np.ptp(points, axis=0).sum()
        if net in ports and len(points):
            lengths[net] += max(min(points.min(), side - points.max()), 0)
    PLACEMENTS.mkdir(parents=True, exist_ok=True)
    np.save(kept, lengths)
    return lengths


def place(areas, nets):
    """The centre of each cell, and the side of the square, in µm."""
    unit_area = areas.min() / (ROW * SMALLEST_WIDTH)
    widths = np.rint(areas / unit_area / ROW).astype(int)
    side = ROW * round(np.sqrt(widths.sum() / ROW / UTILISATION))
    circuit = coloquinte.Circuit(len(areas))
    circuit.cell_width, circuit.cell_height = widths.tolist(), [ROW] * len(areas)
    for ends in nets:
        if 2 <= len(ends) <= MOST_ENDS:
            circuit.add_net(ends.tolist(), (widths[ends] // 2).tolist(), [ROW // 2] * len(ends))
    circuit.setup_rows(coloquinte.Rectangle(0, side, 0, side), ROW, True, True)
    # Otherwise the placer would pack the cells and leave the free space at the rim.
    circuit.expand_cells_to_density(0.9)
    circuit.place(3)
    x = np.array(circuit.cell_x) + np.array(circuit.cell_width) / 2
    centres = np.stack([x, np.array(circuit.cell_y) + ROW / 2], axis=1)
    return centres * np.sqrt(unit_area), side * np.sqrt(unit_area)


if __name__ == "__main__":
    main()
