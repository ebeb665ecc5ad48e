"""Makes a design's cost table: synthesises it, times it, runs the gates, and fits prices."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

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
#: One calls the host as the other does; one, apart from its sleep, does as little as the other.
_NOT_RUN = {"ebreak": "ecall", "wfi": "fence"}
_HEADER = """\
# A cost table from `rvhd characterize`: logic with its wires and its clock tree.
# docs/energy.md says what each entry means. Instructions' entries are in pJ.
"""


def characterize(
    circuit: Gates,
    node_nm: float | None = None,
    effort: float = 1.0,
    macros: Sequence[str | Path] = (),
) -> CostTable:
    """`effort` scales the number of microbenchmarks.

    SRAM is built from `macros`, or from those shipped for this library. Failing both, it is scaled
    from CACTI's to `node_nm`.
    """
    system, library = circuit.system, circuit.library
    memory = macro_entries(macros, library) if macros else SHIPPED_LIBRARIES.get(library.name)
    if not (node_nm := node_nm or library.node_nm) and not memory:
        raise RvhdError(f"give --macros for {library.name!a}, or --node to scale CACTI's SRAM to")
    areas, microbenchmarks = circuit.areas_um2, Microbenchmarks(system, effort)
    report, energies, idle, wasted_fetches = measure(circuit, microbenchmarks)
    fit = Fit(report, energies, idle)
    for mnemonic, like in _NOT_RUN.items():
        if mnemonic in system.isa.by_mnemonic and like in fit.rows:
            fit.rows.setdefault(mnemonic, fit.rows[like])
    if sleep_pj := sleeping_cycle(circuit):
        fit.events["sleep"] = sleep_pj

    paths = {name: circuit.longest_paths(name) for name in areas}
    unit_area = sum(areas[name] for name in areas if name in circuit.hypervector_components)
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
        "implements": [i.mnemonic for i in system.isa if i.mnemonic in fit.rows],
        "wasted_fetches": wasted_fetches or None,
        "parts": list(system.parts) or None,
        "area_um2": {"core": sum(areas.values()) - unit_area, "unit": unit_area},
        "wires": {**library.wires._asdict(), "utilisation": UTILISATION},
        "paths_ns": dict(zip(PATHS, circuit.longest_paths(), strict=True)),
        "delay_ns": {
            # Only what uses data memory waits for a second access.
            name: max(
                max(paths[u][: 2 + (name in ("memory", "stream"))])
                for u in components
                if u in paths
            )
            for name, components in _CLASSES.items()
            if components[0] in paths
        },
        "units": {u: {"area_um2": areas[u], "delay_ns": max(paths[u])} for u in areas},
        "event_pj": fit.events,
        "toggle_pj": fit.signals,
        "instructions": {
            i.mnemonic: fit.rows[i.mnemonic] for i in system.isa if i.mnemonic in fit.rows
        },
    }
    if isinstance(circuit, MakerCircuit) and circuit.users_extensions:
        entries = grafted(entries, circuit, effort)
    entries["memory"] = memory
    entries = {name: value for name, value in entries.items() if value is not None}
    return checked_table(_rounded(entries), f"the table for {library.name}")


def with_users_instructions(
    table: CostTable, circuit: MakerCircuit, effort: float = 1.0
) -> CostTable:
    """What `characterize` gives, without measuring again the core that `table` describes."""
    return checked_table(_rounded(grafted(table.entries, circuit, effort)), table.name)


def describes(table: CostTable, circuit: Gates) -> bool:
    """Whether it was made from this RTL and library."""
    origin = table.entries.get("library_sha256"), table.entries.get("rtl")
    return origin == (circuit.library.digest, circuit.fingerprint) and table.has_wires


def table_text(table: CostTable) -> str:
    return _HEADER + toml_text(table.entries)


def toml_text(entries: Mapping[str, Any], prefix: str = "") -> str:
    entries = _rounded(dict(entries))
    lines = [*_assignments({k: v for k, v in entries.items() if type(v) is not dict})]
    for name, section in entries.items():
        if type(section) is dict:
            is_nested = name == "memory"  # a line for each macro
            body = toml_text(section, f"{name}.") if is_nested else "".join(_assignments(section))
            lines.append(f"\n[{prefix}{name}]\n{body}")
    return "".join(lines)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _assignments(entries: Mapping[str, Any]) -> Iterator[str]:
    for key, value in entries.items():
        name = key if re.fullmatch(r"\w+", key, re.ASCII) else json.dumps(key)
        if isinstance(value, dict):
            yield f"{name} = {{ {', '.join(map(str.strip, _assignments(value)))} }}\n"
        else:
            yield f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
