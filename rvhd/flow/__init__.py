"""Control flow and register use, for a program's image or a machine's memory.

| Question | Ask |
|---|---|
| Is this instruction a branch, a call or a return? | `flow_of` |
| What stands at this address, and what can run after it? | `Code` |
| Where do basic blocks begin? | `basic_blocks` |
| Which function is this address in? | `Functions` |
| Which registers do these instructions use? | `inputs_of`, `written_by` |
| Which constant or address does a register hold? | the module `values` |
| Which instructions does the program have? | `instructions_in` |
"""

from rvhd.flow.blocks import basic_blocks
from rvhd.flow.code import Code
from rvhd.flow.contents import instruction_uses, instructions_in
from rvhd.flow.functions import Functions, function_starts
from rvhd.flow.registers import inputs_of, registers_in, written_by
from rvhd.flow.shapes import Flow, direct_target, flow_of, shape_of

__all__ = [
    "Code",
    "Flow",
    "Functions",
    "basic_blocks",
    "direct_target",
    "flow_of",
    "function_starts",
    "inputs_of",
    "instruction_uses",
    "instructions_in",
    "registers_in",
    "shape_of",
    "written_by",
]
