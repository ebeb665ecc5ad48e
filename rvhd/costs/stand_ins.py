"""Prices for an instruction that a table lacks: its author's, or those of a similar instruction."""

from rvhd.isa import Instruction
from rvhd.system.cost_table import CostTable, Row, shipped_table
from rvhd.system.toggles import multiplies

_BY_CLASS = {
    "alu": "add",
    "load": "lw",
    "store": "sw",
    "branch": "bne",
    "jump": "jal",
    "atomic": "sw",
    "mul": "mul",
    "div": "div",
    "csr": "csrrw",
    "system": "ecall",
}


def similar(instruction: Instruction) -> str:
    """The standard instruction to price it as. A stated energy is added to a cheap one."""
    stream = instruction.effects.stream
    is_stated = instruction.stated.energy_pj is not None
    if not stream:
        is_arithmetic = instruction.cost in ("mul", "div")
        return "add" if is_stated and is_arithmetic else _BY_CLASS.get(instruction.cost, "add")
    if is_stated:
        return "hv.copy.b"
    if stream.widest == 1:
        return "hv.bind.p" if stream.destination else "hv.sim.p"
    if multiplies(instruction):
        return "hv.update.b" if stream.destination else "hv.dot.b"
    return "hv.bundle.h"


def stand_in(instruction: Instruction, table: CostTable, lanes: int) -> Row:
    rows = {**shipped_table(table.core, lanes, table.shipped_technology).rows, **table.rows}
    row = rows.get(instruction.mnemonic) or rows.get(similar(instruction), rows["add"])
    stated = instruction.stated.energy_pj or 0.0
    stream = instruction.effects.stream
    if stream:
        return row._replace(beat=row.beat + stated * lanes / stream.widest)
    return row._replace(each=row.each + stated)
