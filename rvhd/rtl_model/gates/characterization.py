"""Makes a design's cost table: synthesises it, times it, runs the gates, and fits prices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.rtl_model.gates import synthesis
from rvhd.rtl_model.gates.circuit import Gates
from rvhd.rtl_model.gates.fitting import Fit
from rvhd.rtl_model.gates.grafting import grafted
from rvhd.rtl_model.gates.macros import macro_entries
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit
from rvhd.rtl_model.gates.measuring import measure, sleeping_cycle
from rvhd.rtl_model.gates.microbenchmarks import Microbenchmarks
from rvhd.rtl_model.gates.netlist import HYPERVECTOR
from rvhd.rtl_model.gates.toml_writer import rounded
from rvhd.rtl_model.gates.wires import UTILISATION
from rvhd.system.cost_table import FORMAT, PATHS, SHIPPED_LIBRARIES, CostTable, checked_table

#: The components that each class of instruction passes through.
_CLASSES = {
    "alu": ["alu"],
    "shift": ["shifter"],
    "mul": ["multiplier"],
    "div": ["divider"],
    "memory": ["load_store", "load_aligner"],
    "csr": ["csr_file"],
    "stream": [HYPERVECTOR],
}
#: No microbenchmark runs these, so each takes the price of an instruction that does the same work.
_PRICED_LIKE = {"ebreak": "ecall", "wfi": "fence"}


def characterize(
    circuit: Gates,
    node_nm: float | None = None,
    effort: float = 1.0,
    macros: Sequence[str | Path] = (),
) -> CostTable:
    """Make the circuit's cost table. `effort` scales the number of microbenchmarks.

    SRAM is built from `macros`, or from those shipped for this library. If there are neither,
    CACTI's figures are scaled to `node_nm`.
    """
    system, library = circuit.system, circuit.library
    memory = macro_entries(macros, library) if macros else SHIPPED_LIBRARIES.get(library.name)
    node_nm = node_nm or library.node_nm
    if not node_nm and not memory:
        raise RvhdError(f"give --macros for {library.name!a}, or --node to scale CACTI's SRAM to")
    areas = circuit.areas_um2
    measurements = measure(circuit, Microbenchmarks(system, effort))
    fit = Fit(measurements)
    for mnemonic, like in _PRICED_LIKE.items():
        if mnemonic in system.isa.by_mnemonic and like in fit.rows:
            fit.rows.setdefault(mnemonic, fit.rows[like])
    if sleep_pj := sleeping_cycle(circuit):
        fit.events["sleep"] = sleep_pj

    paths = {name: circuit.longest_paths(name) for name in areas}
    unit_area = sum(areas[name] for name in areas if name in circuit.hypervector_components)
    rows = {i.mnemonic: fit.rows[i.mnemonic] for i in system.isa if i.mnemonic in fit.rows}
    entries = {
        "format": FORMAT,
        "core": system.core.rtl,
        "lanes": system.unit_bits if circuit.has_streams else 0,
        "technology": library.name,
        "corner": library.corner,
        "voltage": library.voltage,
        "node_nm": node_nm,
        "library_sha256": library.digest,
        "tools": [
            synthesis.yosys()[1],
            *(f"{name} {version(name)}" for name in ("amaranth", "rvhd")),
        ],
        "rtl": circuit.fingerprint,
        "cells": int((circuit.netlist.cell >= 0).sum()),
        "clock_gating": library.clock_gate is not None,
        "leakage_uw": circuit.leakage_uw,
        "implements": list(rows),
        "wasted_fetches": measurements.wasted_fetches or None,
        "parts": list(system.parts) or None,
        "area_um2": {"core": sum(areas.values()) - unit_area, "unit": unit_area},
        "wires": {**library.wires._asdict(), "utilisation": UTILISATION},
        "paths_ns": dict(zip(PATHS, circuit.longest_paths(), strict=True)),
        "delay_ns": _class_delays(paths),
        "units": {name: {"area_um2": areas[name], "delay_ns": max(paths[name])} for name in areas},
        "event_pj": fit.events,
        "toggle_pj": fit.signals,
        "instructions": rows,
    }
    if isinstance(circuit, MakerCircuit) and circuit.users_extensions:
        entries = grafted(entries, circuit, effort)
    entries["memory"] = memory
    entries = {name: value for name, value in entries.items() if value is not None}
    return checked_table(rounded(entries), f"the table for {library.name}")


def _class_delays(paths: Mapping[str, list[float]]) -> dict[str, float]:
    """The longest path that each class of instruction uses, given those through each component."""
    delays = {}
    for name, components in _CLASSES.items():
        if components[0] in paths:
            # Only an instruction that uses data memory waits for an access after its fetch.
            most_accesses = 2 if name in ("memory", "stream") else 1
            present = (paths[component] for component in components if component in paths)
            delays[name] = max(max(by_accesses[: most_accesses + 1]) for by_accesses in present)
    return delays


def with_users_instructions(
    table: CostTable, circuit: MakerCircuit, effort: float = 1.0
) -> CostTable:
    """What `characterize` gives, without measuring again the core that `table` describes."""
    return checked_table(rounded(grafted(table.entries, circuit, effort)), table.name)


def describes(table: CostTable, circuit: Gates) -> bool:
    """Whether the table was made from this RTL and library."""
    origin = table.entries.get("library_sha256"), table.entries.get("rtl")
    return origin == (circuit.library.digest, circuit.fingerprint) and table.has_wires
