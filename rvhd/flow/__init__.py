"""Control flow and register use, for a program's image or a machine's memory.

| Question | Ask |
|---|---|
| Is this instruction a branch, a call or a return? | `flow_of` |
| What is at this address, and what can run after it? | `Code` |
| Where do basic blocks begin? | `basic_blocks` |
| Which function is this address in? | `Functions` |
| Which registers do these instructions use? | `inputs_of`, `written_by` |
| Which constant or address does a register hold? | the module `values` |
| Can this jump only spin? | `is_self_jump` |
| Which instructions and jumps does the program have? | `instructions_in`, `jumps_in` |
"""

from rvhd.flow import values
from rvhd.flow.code import Code, basic_blocks, falls_through
from rvhd.flow.contents import (
    code_spans,
    compressed_uses,
    has_compressed,
    instruction_uses,
    instructions_in,
    jumps_in,
)
from rvhd.flow.functions import Functions, function_starts
from rvhd.flow.registers import inputs_of, registers_in, written_by
from rvhd.flow.self_jumps import changes_only_registers, is_always_taken, is_self_jump
from rvhd.flow.shapes import LINKS, RA_BIT, Flow, direct_target, flow_of, shape_of
from rvhd.flow.values import Symbolic

__all__ = [
    "LINKS",
    "RA_BIT",
    "Code",
    "Flow",
    "Functions",
    "Symbolic",
    "basic_blocks",
    "changes_only_registers",
    "code_spans",
    "compressed_uses",
    "direct_target",
    "falls_through",
    "flow_of",
    "function_starts",
    "has_compressed",
    "inputs_of",
    "instruction_uses",
    "instructions_in",
    "is_always_taken",
    "is_self_jump",
    "jumps_in",
    "registers_in",
    "shape_of",
    "values",
    "written_by",
]
