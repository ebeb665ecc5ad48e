"""The cells that rvhd builds with, picked from Liberty files, in ns, pF, pJ, nW and µm².

It keeps one gate for each function of up to four inputs, buffers of a few strengths, a flip-flop
and, if it has them, a clock gate and a flip-flop with an asynchronous reset.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates.liberty_cells import IDEAL_SLEW, PIN_TRUTHS, Cell, Kind, LibertyFile
from rvhd.rtl_model.gates.liberty_syntax import read, reading
from rvhd.rtl_model.gates.lookup_tables import Floats, Tables

#: The loads that each strength of buffer is chosen for, in typical pins.
BUFFER_FANOUTS = (10, 20, 40, 80)
#: The most that any other cell drives.
GATE_FANOUT = 16
#: Gates are chosen, and described to ABC, by their delay with this load.
_TYPICAL_FANOUT = 3

_BUFFER = (1, PIN_TRUTHS[0])
_INVERTER = (1, PIN_TRUTHS[0] ^ 0xFFFF)
#: The truth table of a two-input NAND.
NAND_TRUTH = 0xFFFF ^ (PIN_TRUTHS[0] & PIN_TRUTHS[1])
_NEEDED: dict[str, Kind] = {
    "flip-flop": "flip-flop",
    "buffer": _BUFFER,
    "inverter": _INVERTER,
    "two-input NAND": (2, NAND_TRUTH),
}
#: A slow edge delays the next gate by about this share of its slew.
_SLEW_COST = 0.25
#: A net is buffered at this many times the load at which a buffer starts to save time. Buffering
#: from that load on would gain 1 to 4% of speed, for 2 to 5% of area.
_WORTH_A_BUFFER = 1.5


class Wires(NamedTuple):
    ff_per_um: float
    ohm_per_um: float


class _Process(NamedTuple):
    node_nm: int | None
    wires: Wires


_UNKNOWN_PROCESS = _Process(None, Wires(0.17, 2.0))
#: A Liberty file states neither its node nor its metal, but these words in its name give them away.
#: The wires are the signal wires of the platform's setRC.tcl in OpenROAD-flow-scripts.
_PROCESSES = {
    "sky130": _Process(130, Wires(0.172, 0.893)),
    "sg13g2": _Process(130, Wires(0.173, 2.07)),
    "gf180": _Process(180, Wires(0.142, 0.236)),
    "nangate": _Process(45, Wires(0.0889, 3.57)),
    "osu018": _Process(180, _UNKNOWN_PROCESS.wires),
}


class Library:
    """One library, in one file or in several. The wires' figures default to the process's."""

    def __init__(
        self, *paths: str | Path, ff_per_um: float | None = None, ohm_per_um: float | None = None
    ) -> None:
        self.tables = Tables()
        files, kinds = _read_files(paths, self.tables)
        # Nothing depends on the order of the files.
        names = sorted({file.name for file in files.values()})
        self.name = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
        self.corner = files[min(files)].corner
        self.voltage = files[min(files)].voltage
        joined = "".join(sorted(files))
        self.digest = joined if len(files) == 1 else hashlib.sha256(joined.encode()).hexdigest()
        known = (process for word, process in _PROCESSES.items() if word in str(names).lower())
        self.node_nm, wires = next(known, _UNKNOWN_PROCESS)
        self.wires = Wires(
            wires.ff_per_um if ff_per_um is None else ff_per_um,
            wires.ohm_per_um if ohm_per_um is None else ohm_per_um,
        )
        if not np.isfinite(self.wires).all():
            raise RvhdError("the wires' capacitance and resistance must be numbers")
        with reading(", ".join(map(str, paths))):
            self._choose(kinds)
            self._limit_loads()

    def genlib(self) -> str:
        """The gates as ABC reads them: gate n is `g<n>`, with inputs a to d and output y."""
        lines = ["GATE _const0_ 0 y=CONST0;", "GATE _const1_ 0 y=CONST1;"]
        for number, cell in enumerate(self.cells[: self.buffer + 1]):
            names = "abcd"[: len(cell.inputs)]
            terms = (
                "*".join(name if row >> pin & 1 else f"!{name}" for pin, name in enumerate(names))
                for row in range(1 << len(names))
                if cell.truth >> row & 1
            )
            lines.append(f"GATE g{number} {cell.area:.4f} y={'+'.join(terms)};")
            for name, delay in zip(names, self._delays(cell, _TYPICAL_FANOUT) * 1000, strict=False):
                lines.append(f"  PIN {name} UNKNOWN 1 999 {delay:.1f} 0 {delay:.1f} 0")
        return "\n".join(lines) + "\n"

    def _choose(self, kinds: dict[Kind, list[Cell]]) -> None:
        """`cells` holds the gates, the buffers from the weakest up, then the clocked cells."""
        for name, kind in _NEEDED.items():
            if kind not in kinds:
                raise ValueError(
                    f"it has no {name} with timing and power tables; "
                    "if the library comes in several files, give each with --liberty"
                )
        smallest = (min(cells, key=lambda cell: cell.area) for cells in kinds.values())
        self.pin_load = median(float(cell.capacitance[0].mean()) for cell in smallest)

        def best(kind: Kind, fanout: int) -> Cell:
            return min(kinds[kind], key=lambda c: c.area * self._delays(c, fanout).max())

        gates = [kind for kind in kinds if kind not in (_BUFFER, "flip-flop", "clock gate")]
        self.cells = [best(kind, _TYPICAL_FANOUT) for kind in gates]
        self.inverter = gates.index(_INVERTER)
        self.buffer = len(gates)
        for fanout in BUFFER_FANOUTS:
            load = fanout * self.pin_load
            self.cells.append(min(kinds[_BUFFER], key=lambda c: c.area * self._lag(c, load) ** 2))
        self.flip_flop = len(self.cells)
        self.cells.append(best("flip-flop", _TYPICAL_FANOUT))
        self.clock_gate = len(self.cells) if "clock gate" in kinds else None
        if self.clock_gate:
            self.cells.append(best("clock gate", GATE_FANOUT))
        kinds["resettable"] = [cell for cell in kinds["flip-flop"] if cell.clear]
        self.resettable = len(self.cells) if kinds["resettable"] else None
        if self.resettable:
            self.cells.append(_with_reset(best("resettable", _TYPICAL_FANOUT)))

    def _limit_loads(self) -> None:
        """Find the load above which each cell should drive a buffer."""
        loads = np.arange(1, GATE_FANOUT + 1) * self.pin_load
        buffer = self.cells[self.buffer]
        for cell in self.cells:
            buffered = self._lag(cell, buffer.capacitance[0].mean()) + self._lag(buffer, loads)
            break_even = loads[self._lag(cell, loads) <= buffered].max(initial=loads[0])
            cell.load_limit = min(_WORTH_A_BUFFER * break_even, loads[-1])
        for buffer in self.cells[self.buffer : self.flip_flop]:
            buffer.load_limit = BUFFER_FANOUTS[-1] * self.pin_load

    def _delays(self, cell: Cell, fanout: int) -> Floats:
        delays = self.tables.at(cell.delay, IDEAL_SLEW, fanout * self.pin_load)
        return np.asarray(delays.max(axis=(1, 2)))

    def _lag(self, cell: Cell, loads: ArrayLike) -> Floats:
        """What the cell's slowest arc adds to a path, at each load."""
        delay, slew = (
            self.tables.at(tables.ravel(), IDEAL_SLEW, np.asarray(loads)[..., None])
            for tables in (cell.delay, cell.slew)
        )
        return np.asarray((delay + _SLEW_COST * slew).max(axis=-1))


def _read_files(
    paths: Sequence[str | Path], tables: Tables
) -> tuple[dict[str, LibertyFile], dict[Kind, list[Cell]]]:
    """The files by their digest, and their cells by kind. A file given twice counts once."""
    files: dict[str, LibertyFile] = {}
    cells: dict[str, tuple[Kind, Cell]] = {}
    for path in paths:
        with reading(path):
            group, digest = read(path)
            if digest in files:
                continue
            file = files[digest] = LibertyFile(group, tables)
            first = next(iter(files.values()))
            if not np.isclose(file.voltage, first.voltage):
                raise ValueError(
                    f"it is for {file.voltage:g} V, but {paths[0]} is for {first.voltage:g} V"
                )
            found = {cell.name: (kind, cell) for kind, cell in file.cells()}
            if repeated := found.keys() & cells.keys():
                raise ValueError(f"cell {min(repeated)!a} is in an earlier file too")
            cells |= found
    kinds: dict[Kind, list[Cell]] = {}
    for name in sorted(cells):
        kind, cell = cells[name]
        kinds.setdefault(kind, []).append(cell)
    return files, kinds


def _with_reset(cell: Cell) -> Cell:
    """Its reset becomes the third input. That never toggles, so a typical pin's load will do."""
    assert cell.clear
    ties = {pin: level for pin, level in cell.ties.items() if pin != cell.clear}
    capacitance = cell.capacitance.copy()
    capacitance[2] = capacitance[0]
    return replace(cell, inputs=[*cell.inputs, cell.clear], ties=ties, capacitance=capacitance)
