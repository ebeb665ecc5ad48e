"""Reads single-port SRAM macros from their Liberty files, and prices the wires between them.

Open macros' files have holes, such as a write that costs nothing. Where one is found, that figure
is taken for every macro from a smooth rule of its size, fitted to the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.optimize import nnls

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates.liberty_cells import IDEAL_SLEW, Cell, LibertyFile
from rvhd.rtl_model.gates.liberty_syntax import Group, evaluate, numbers, read, reading
from rvhd.rtl_model.gates.library import NAND_TRUTH, Library
from rvhd.rtl_model.gates.lookup_tables import Floats, Tables
from rvhd.system.sram import Macro, Wiring

#: A figure that is this many times above or below the rule is impossible.
_OUTLIER = 1.7
#: The rule has four terms, so it takes more macros than that to judge one.
_ENOUGH_TO_FIT = 6
_REPEATER_SPACING_MM = 0.5
_WRITE_PIN = re.compile(r"(^|_)g?w(e|r)", re.IGNORECASE)
_READ_PIN = re.compile(r"(^|_)re(n|b|_n)?\d*$", re.IGNORECASE)
_ACTIVE_LOW = re.compile(r"(b|_n)\d*$|^g?wen$", re.IGNORECASE)


def macro_entries(paths: Sequence[str | Path], library: Library) -> dict[str, Any]:
    """A cost table's `memory`, for these files, or folders of them, beside these cells."""
    macros: dict[str, Macro] = {}
    for path in map(Path, paths):
        files = sorted([*path.glob("*.lib"), *path.glob("*.lib.gz")]) if path.is_dir() else [path]
        for file in files:
            macros.update(_macros_in(file))
    if not macros:
        raise RvhdError(f"{paths[0]}: has no Liberty file of an SRAM macro")
    columns = np.array(list(macros.values()))
    for field in ("read_pj", "write_pj", "leakage_uw"):
        index = Macro._fields.index(field)
        columns[:, index] = _without_holes(columns[:, 0], columns[:, 1], columns[:, index])
    rows = {}
    for name, (words, bits, *figures) in zip(macros, columns.tolist(), strict=True):
        macro = Macro(int(words), int(bits), *figures)
        if not (macro.read_pj and macro.write_pj):
            raise RvhdError(f"the macro {name!a} states no energy for a read or for a write")
        rows[name] = macro._asdict()
    return {
        "source": "Liberty files",
        "wiring": wiring_of(library)._asdict(),
        "macros": rows,
    }


def wiring_of(library: Library) -> Wiring:
    """A wire has a buffer every half millimetre. A selector is three NANDs, of which two switch."""
    buffer = library.cells[library.flip_flop - 1]  # the strongest
    nand = next(c for c in library.cells if len(c.inputs) == 2 and c.truth == NAND_TRUTH)
    stretch_pf = library.wires.ff_per_um * _REPEATER_SPACING_MM
    wire_pj, wire_ns = _toggle(library, buffer, stretch_pf)
    wire_ns += library.wires.ohm_per_um * _REPEATER_SPACING_MM * stretch_pf / 2
    nand_pj, nand_ns = _toggle(library, nand, 0)
    per_mm = 1 / _REPEATER_SPACING_MM
    return Wiring(wire_pj * per_mm, wire_ns * per_mm, 2 * nand_pj, 2 * nand_ns, 3 * nand.area)


def _toggle(library: Library, cell: Cell, wire_pf: float) -> tuple[float, float]:
    """The energy and the delay of a cell that drives a wire and another of its kind."""
    load = wire_pf + float(cell.capacitance[0].mean())
    inside = library.tables.at(cell.energy[0], IDEAL_SLEW, load).mean()
    delay = library.tables.at(cell.delay[0], IDEAL_SLEW, load).max()
    return float(inside + load * library.voltage**2 / 2), float(delay)


def _without_holes(words: Floats, bits: Floats, stated: Floats) -> Floats:
    """The rule is a + b·words + c·bits + d·words·bits, fitted to relative errors."""
    terms = np.column_stack([np.ones(len(words)), words, bits, words * bits])
    is_sound = stated > 0
    rule = np.full(len(stated), stated.mean())
    while is_sound.sum() >= _ENOUGH_TO_FIT:
        for _ in range(3):  # weights taken from the figures themselves would favour the holes
            weights = 1 / rule[is_sound]
            fitted = nnls(terms[is_sound] * weights[:, None], stated[is_sound] * weights)[0]
            rule = terms @ fitted
        errors = np.where(is_sound, np.abs(np.log(np.where(is_sound, stated / rule, 1))), 0)
        if errors.max() < np.log(_OUTLIER):
            break
        is_sound[errors.argmax()] = False
    return stated if is_sound.all() or len(stated) < _ENOUGH_TO_FIT else rule


def _macros_in(path: Path) -> list[tuple[str, Macro]]:
    with reading(path):
        library, _ = read(path)
        if not (cells := [cell for cell in library.all("cell") if cell.first("memory")]):
            raise ValueError("no cell has a memory group, as an SRAM macro does")
        return [(cell.name, _macro(cell, LibertyFile(library, Tables()))) for cell in cells]


def _macro(cell: Group, units: LibertyFile) -> Macro:
    shape = cell.all("memory")[0].attributes
    clocks = [pin for pin in cell.all("pin") if pin.attributes.get("clock") == "true"]
    clocks = [pin for pin in clocks if "bist" not in pin.name.lower()]
    if len(clocks) != 1:
        raise ValueError(f"it has {len(clocks)} clocks, and a single-port macro has one")
    charging = float(clocks[0].attributes["capacitance"]) * units.to_pf * units.voltage**2
    read_pj, write_pj = (energy * units.to_pj + charging for energy in _clock_energies(clocks[0]))

    def longest(timing_type: str) -> float:
        arcs = (g for g in _within(cell) if g.attributes.get("timing_type") == timing_type)
        tables = (t for arc in arcs for t in arc.groups if "transition" not in t.kind)
        return max(map(_mean, tables), default=0) * units.to_ns

    if not longest("rising_edge"):
        raise ValueError("it states no delay from its clock to its output")
    return Macro(
        words=1 << int(shape["address_width"]),
        bits=int(shape["word_width"]),
        read_pj=read_pj,
        write_pj=write_pj,
        access_ns=longest("setup_rising") + longest("rising_edge"),
        cycle_ns=longest("minimum_period") or longest("rising_edge"),
        leakage_uw=float(cell.attributes.get("cell_leakage_power", 0)) * units.to_nw / 1000,
        area_um2=float(cell.attributes["area"]),
    )


def _clock_energies(clock: Group) -> tuple[float, float]:
    """The energies of a read and a write: each one's costliest state, summed over the supplies."""
    by_state: dict[str, float] = defaultdict(float)
    for power in clock.all("internal_power"):
        by_state[power.attributes.get("when", "1")] += sum(map(_mean, power.groups))
    reads, writes = [0.0], [0.0]
    for state, energy in by_state.items():
        if _allows(state, _WRITE_PIN, is_active=False):
            reads.append(energy)
        if _allows(state, _WRITE_PIN, is_active=True) and _allows(
            state, _READ_PIN, is_active=False
        ):
            writes.append(energy)
    return max(reads), max(writes)


def _allows(state: str, kind: re.Pattern[str], is_active: bool) -> bool:
    """Whether the condition can hold with the pins of that kind active, or inactive."""
    names = sorted(set(re.findall(r"[A-Za-z_]\w*", state)))[:12]
    for levels in range(1 << len(names)):
        pins = {name: levels >> index & 1 for index, name in enumerate(names)}
        chosen = (name for name in names if kind.search(name))
        if evaluate(state, pins) & 1 and all(
            (pins[name] != bool(_ACTIVE_LOW.search(name))) == is_active for name in chosen
        ):
            return True
    return False


def _within(group: Group) -> Iterator[Group]:
    for inner in group.groups:
        yield inner
        yield from _within(inner)


def _mean(table: Group) -> float:
    return fmean(numbers(table.attributes["values"]))
