"""The control flow of a program: its instructions, their successors, calls and functions.

What one instruction reads and writes is in `Decoded`.
"""

from rvhd.flow.code import Code, falls_through
from rvhd.flow.contents import instruction_uses, instructions_in
from rvhd.flow.functions import Functions, function_starts
from rvhd.flow.shapes import Flow, direct_target, flow_of, shape_of

__all__ = [
    "Code",
    "Flow",
    "Functions",
    "direct_target",
    "falls_through",
    "flow_of",
    "function_starts",
    "instruction_uses",
    "instructions_in",
    "shape_of",
]
