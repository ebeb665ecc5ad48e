"""Prices users' instructions on another maker's core, whose RTL rvhd does not change.

They are built into rvhd's pipeline and measured there. What they add to its area and leakage is
added to the other core's. Each costs as much as a similar instruction of that core, plus what it
costs more than that instruction in the pipeline.

A coprocessor neither borrows the core's operators nor waits for its traps. To measure one, the
pipeline is therefore built with plain arithmetic alone.
"""

from copy import deepcopy
from typing import Any

from rvhd.costs.stand_ins import similar
from rvhd.isa import STANDARD_ISA, Extension, InstructionSet
from rvhd.rtl_model.design import Design, without_unit
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.fitting import Fit
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit
from rvhd.rtl_model.gates.measuring import measure
from rvhd.rtl_model.gates.microbenchmarks import Microbenchmarks
from rvhd.rtl_model.modules.controls import core_controls
from rvhd.rtl_model.modules.generated.units import SHARED, module_names


def grafted(entries: dict[str, Any], core: MakerCircuit, effort: float) -> dict[str, Any]:
    """The entries of the core's table, with its users' instructions."""
    is_coprocessor = core.system.core.architecture.custom == "coprocessor"
    host = _host_extensions(is_coprocessor)
    plain, extended = (
        Circuit(Design(isa=without_unit(InstructionSet(extensions))), core.library, core.progress)
        for extensions in (host, [*host, *core.users_extensions])
    )
    entries = deepcopy(entries)
    rows = Fit(measure(extended, Microbenchmarks(extended.system, effort))).rows
    for instruction in module_names(extended.system.isa):
        if own := rows.get(instruction.mnemonic):
            like = similar(instruction) if similar(instruction) in rows else "add"
            beyond = own["each"] + own["typical"] - rows[like]["each"] - rows[like]["typical"]
            row = entries["instructions"][like]
            changes = {"each": max(row["each"] + beyond, 0.0), "declaration": own["declaration"]}
            entries["instructions"][instruction.mnemonic] = row | changes
            entries["implements"].append(instruction.mnemonic)

    area = sum(extended.areas_um2.values()) - sum(plain.areas_um2.values())
    entries["area_um2"]["core"] += area
    entries["leakage_uw"] += extended.leakage_uw - plain.leakage_uw
    paths = entries["paths_ns"]
    if is_coprocessor:
        delay = extended.longest_generated_path()
    else:
        delay = paths["logic"] * extended.longest_paths()[0] / plain.longest_paths()[0]
    entries["units"][SHARED] = {"area_um2": area, "delay_ns": delay}
    paths["logic"] = max(paths["logic"], delay)
    return entries


def _host_extensions(is_coprocessor: bool) -> list[Extension]:
    if not is_coprocessor:
        return list(STANDARD_ISA.extensions)
    plain = {i for i in STANDARD_ISA if i.cost == "alu" and "shift" not in core_controls(i)}
    return [e.part(i for i in e.instructions if i in plain) for e in without_unit().extensions]
