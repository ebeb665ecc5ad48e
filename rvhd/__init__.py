"""rvhd: a RISC-V toolchain that counts cycles and energy.

The main names are available here; each is imported when first used, so that start-up stays short.
"""

import time
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rvhd.assembler import assemble, assemble_text
    from rvhd.errors import RvhdError
    from rvhd.program import Program
    from rvhd.simulator import GuestFault, Host, InstructionLimit, Machine, Report, load_program
    from rvhd.system import System, load_system

#: The cache is not used if rvhd's files have changed since this moment.
IMPORTED_NS = time.time_ns()
_HOMES = {
    "GuestFault": "simulator",
    "Host": "simulator",
    "InstructionLimit": "simulator",
    "Machine": "simulator",
    "Program": "program",
    "Report": "simulator",
    "RvhdError": "errors",
    "System": "system",
    "assemble": "assembler",
    "assemble_text": "assembler",
    "load_program": "simulator",
    "load_system": "system",
}
__all__ = [
    "GuestFault",
    "Host",
    "InstructionLimit",
    "Machine",
    "Program",
    "Report",
    "RvhdError",
    "System",
    "assemble",
    "assemble_text",
    "load_program",
    "load_system",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'rvhd' has no attribute '{name}'")
    return getattr(import_module(f"rvhd.{_HOMES[name]}"), name)
